"""Phrases, vector files and neighbours beside gensim, and token lists beside a file."""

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
        "Source": ("lists", "file", partial(from_source, text, args.threads)),
    }
    return {
        title: side_by_side(title, ours, peer, partial(in_fresh_process, call), args.repeats)
        for title, (ours, peer, call) in work.items()
    }
