"""Phrases, vector files, neighbours and small updates beside gensim; token lists beside a file."""

import argparse
import importlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Figures, in_fresh_process, side_by_side, timed

PEERS = ["gensim"]
_WORDS, _DIM, _QUERIES = 100_000, 300, 1000


def _module(library: str) -> Any:
    return importlib.import_module("gensim.models" if library == "gensim" else library)


def _sentences(text: Path) -> list[list[str]]:
    with text.open(encoding="utf-8") as lines:
        return [line.split() for line in lines]


def phrases(text: Path, library: str) -> Figures:
    sentences, kind = _sentences(text), _module(library).Phrases
    counting, model = timed(lambda: kind(sentences))
    freezing, frozen = timed(model.freeze)
    joining, tokens = timed(lambda: sum(map(len, frozen[sentences])))
    return {
        "Count (s)": counting,
        "Freeze (s)": freezing,
        "Count and freeze (s)": counting + freezing,
        "Join the corpus (s)": joining,
        "Phrases found": len(frozen.phrasegrams),
        "Tokens after joining": tokens,
    }


def files_and_neighbours(folder: Path, library: str) -> Figures:
    load = _module(library).KeyedVectors.load_word2vec_format
    text, _ = timed(lambda: load(str(folder / "random.txt")))
    binary, wv = timed(lambda: load(str(folder / "random.bin"), binary=True))
    queries = wv.index_to_key[:_QUERIES]
    batch = getattr(wv, "most_similar_batch", lambda keys: list(map(wv.most_similar, keys)))
    search, found = timed(lambda: batch(queries))
    return {
        "Load text (s)": text,
        "Load binary (s)": binary,
        f"{_QUERIES:,} neighbourhoods (s)": search,
        "Mean cosine of the neighbours": float(np.mean([c for near in found for _, c in near])),
    }


def small_updates(threads: int, library: str) -> Figures:
    """Train a model of 500,000 words on 1,000 tokens at a time, drawn as Zipf's law has them."""
    words, rng, figures = 500_000, np.random.default_rng(0), {}
    counts = {f"w{rank}": max(5, 10**7 // rank) for rank in range(1, words + 1)}
    texts = (words ** rng.random((21, 50, 20))).astype(int).tolist()
    texts = [[[f"w{rank}" for rank in sentence] for sentence in text] for text in texts]
    for name, sg in (("CBOW", 0), ("Skip-gram", 1)):
        model = _module(library).Word2Vec(sg=sg, workers=threads)
        model.build_vocab_from_freq(dict(counts))
        for epochs in (1, 5):
            train = partial(model.train, total_examples=50, epochs=epochs)
            seconds = [timed(partial(train, text))[0] for text in texts]
            figures[f"{name}, epochs={epochs} (ms)"] = 1000 * float(np.median(seconds))
    updates = (partial(model.build_vocab, [[f"new{n}"] * 5], update=True) for n in range(3))
    figures["Add a word (ms)"] = 1000 * float(np.median([timed(call)[0] for call in updates]))
    return figures


def from_source(text: Path, threads: int, source: str) -> Figures:
    from fastmlp import Word2Vec

    given = _sentences(text) if source == "lists" else text
    return {"Read and train CBOW (s)": timed(lambda: Word2Vec(given, workers=threads))[0]}


def _write_vectors(folder: Path) -> None:
    from gensim.models import KeyedVectors

    wv = KeyedVectors(_DIM)
    values = np.random.default_rng(0).normal(0, 0.2, (_WORDS, _DIM)).astype(np.float32)
    wv.add_vectors([f"word{n}" for n in range(_WORDS)], values)
    wv.save_word2vec_format(str(folder / "random.txt"))
    wv.save_word2vec_format(str(folder / "random.bin"), binary=True)


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    _write_vectors(folder)
    work = {
        "Phrases": ("fastmlp", "gensim", partial(phrases, text)),
        "Vectors": ("fastmlp", "gensim", partial(files_and_neighbours, folder)),
        "Small updates": ("fastmlp", "gensim", partial(small_updates, args.threads)),
        "Source": ("lists", "file", partial(from_source, text, args.threads)),
    }
    return {
        title: side_by_side(title, ours, peer, partial(in_fresh_process, call), args.repeats)
        for title, (ours, peer, call) in work.items()
    }
