"""Trains word vectors and a classifier on the comments and docstrings of Python's own library."""

import os
import re
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastmlp import Corpus, TextClassifier, Word2Vec

_SKIPPED_FOLDERS = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}
_WORDS = ["file", "socket", "thread", "integer", "error", "month", "unicode", "linux"]
_EPOCHS = 10
_PACKAGES = (
    "asyncio",
    "email",
    "http",
    "importlib",
    "logging",
    "multiprocessing",
    "unittest",
    "xml",
)
_QUESTIONS = [
    "cancel the task and stop the event loop",
    "add an attachment to the MIME message",
    "fail if the mock was not called",
]
# Ordinary strings are matched too, so that a # or a triple quote inside one is ignored.
_PROSE = re.compile(
    r'"""(.*?)"""'
    r"|'''(.*?)'''"
    r"|(\#[^\n]*(?:\n[ \t]*\#[^\n]*)*)"
    r'|"(?:\\.|[^"\\\n])*"'
    r"|'(?:\\.|[^'\\\n])*'",
    re.DOTALL,
)


def _passages(library: str) -> Iterator[tuple[str, str]]:
    """Yield each docstring and each block of comments as one line, with its top package."""
    for folder, subfolders, names in os.walk(library):
        subfolders[:] = sorted(set(subfolders) - _SKIPPED_FOLDERS)
        for name in sorted(names):
            if name.endswith(".py"):
                source = Path(folder, name).read_text("utf-8", "replace")
                package = Path(folder, name).relative_to(library).parts[0]
                for match in _PROSE.finditer(source):
                    if match.lastindex:
                        yield match[match.lastindex].replace("\n", " "), package


def _classify(passages: list[tuple[str, str]]) -> dict[str, Any]:
    """Learn which package a passage is from, and score that on every fifth passage."""
    known = {text: name for text, name in passages if name in _PACKAGES and len(text.split()) > 7}
    texts, labels = list(known), list(known.values())
    held = texts[::5], labels[::5]
    del texts[::5], labels[::5]
    started = time.perf_counter()
    model = TextClassifier(random_state=0, n_jobs=-1).fit(texts, labels)
    seconds = time.perf_counter() - started
    accuracy = model.score(*held)
    majority = held[1].count(max(_PACKAGES, key=labels.count)) / len(held[1])
    guesses = dict(zip(_QUESTIONS, model.predict(_QUESTIONS).tolist(), strict=True))
    result = {"accuracy": accuracy, "majority": majority, "seconds": seconds, "guesses": guesses}
    return result | {"packages": len(model.classes_), "held_out": len(held[0])}


def demo() -> dict[str, Any]:
    """Train both models, as ``fastmlp demo`` does, and return their scores and sample answers."""
    library = sysconfig.get_path("stdlib")
    passages = list(_passages(library))
    corpus = Corpus((text for text, _ in passages), tokenize=True)
    if not corpus.n_tokens:
        raise FileNotFoundError(f"the demo reads Python's .py files, and {library} has none")
    started = time.perf_counter()
    model = Word2Vec(corpus, sg=1, epochs=_EPOCHS)
    seconds = time.perf_counter() - started
    neighbours = {
        word: [str(key) for key, _ in model.wv.most_similar(word, topn=6)]
        for word in _WORDS
        if word in model.wv
    }
    return {
        "classifier": _classify(passages),
        "tokens": corpus.n_tokens,
        "words": len(model.wv),
        "train_seconds": seconds,
        "loss_history": model.loss_history,
        "neighbours": neighbours,
    }
