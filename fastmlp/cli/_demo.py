"""Train word vectors on the comments and docstrings of Python's own library."""

import argparse
import os
import re
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from fastmlp.cli._output import show

_SKIPPED_FOLDERS = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}
_WORDS = ["file", "socket", "thread", "integer", "error", "month", "unicode", "linux"]
_EPOCHS = 10
# Ordinary strings are matched too, so that a # or a triple quote inside one is passed over.
_PROSE = re.compile(
    r'"""(.*?)"""'
    r"|'''(.*?)'''"
    r"|(\#[^\n]*(?:\n[ \t]*\#[^\n]*)*)"
    r'|"(?:\\.|[^"\\\n])*"'
    r"|'(?:\\.|[^'\\\n])*'",
    re.DOTALL,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments: there are none."""


def _passages(library: str) -> Iterator[str]:
    """Yield each docstring and each block of comments as one line."""
    for folder, subfolders, names in os.walk(library):
        subfolders[:] = sorted(set(subfolders) - _SKIPPED_FOLDERS)
        for name in sorted(names):
            if name.endswith(".py"):
                source = Path(folder, name).read_text("utf-8", "replace")
                for match in _PROSE.finditer(source):
                    if match.lastindex:
                        yield match[match.lastindex].replace("\n", " ")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._native.dispatch import active_target
    from fastmlp.embeddings import Word2Vec
    from fastmlp.text import Corpus

    library = sysconfig.get_path("stdlib")
    corpus = Corpus(_passages(library), tokenize=True)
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
    result = {
        "tokens": corpus.n_tokens,
        "words": len(model.wv),
        "train_seconds": seconds,
        "loss_history": model.loss_history,
        "neighbours": neighbours,
    }
    lines = [
        f"Read {corpus.n_tokens:,} tokens of comments and docstrings from Python's library.",
        f"Trained {len(model.wv):,} skip-gram vectors for {_EPOCHS} epochs in {seconds:.1f} s "
        f"({active_target()}); the loss fell from {model.loss_history[0]:.2f} "
        f"to {model.loss_history[-1]:.2f}.",
        "",
        *(f"{word:>9}:  {', '.join(nearest)}" for word, nearest in neighbours.items()),
        "",
        "On your own text:  fastmlp embed text.txt --tokenize --sg -o vectors.bin",
    ]
    show(args.json, result, lines)
