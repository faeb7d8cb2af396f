"""One epoch on 2M tokens in a model of a million words and dimension 300, beside gensim.

The text is made up, with counts that follow Zipf's law. Each word belongs to a topic and each line
keeps to one, so the score is how often a word's nearest neighbour is of its topic.
"""

import argparse
import importlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import word2vec
from benchmarks.harness import Figures, in_fresh_process, peak_megabytes, side_by_side, timed

PEERS = ["gensim"]
WORDS, TOKENS, LINE_TOKENS, TOPICS = 1_000_000, 2_000_000, 20, 10
# The words whose neighbours are scored. Each occurs about 5 to 150 times.
SCORED = range(1000, 30_000, 11)


def popularity() -> np.ndarray:
    """Return each rank's probability. Word w has rank w // TOPICS within topic w % TOPICS."""
    weights = 1 / np.arange(1, WORDS // TOPICS + 1)
    return weights / weights.sum()


def write_text(path: Path) -> None:
    rng = np.random.default_rng(0)
    ranks = rng.choice(WORDS // TOPICS, (TOKENS // LINE_TOKENS, LINE_TOKENS), p=popularity())
    lines = TOPICS * ranks + rng.integers(TOPICS, size=(len(ranks), 1))
    path.write_text("".join(" ".join(f"w{n}" for n in line) + "\n" for line in lines.tolist()))


def score(wv: Any) -> float:
    words = np.array(SCORED)
    vectors = wv[[f"w{n}" for n in words]]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return float(np.mean(words[cosines.argmax(axis=1)] % TOPICS == words % TOPICS))


def train(library: str, text: Path, settings: dict[str, Any]) -> Figures:
    module = importlib.import_module("gensim.models" if library == "gensim" else library)
    model = module.Word2Vec(**settings)
    counts = np.repeat(1e8 / TOPICS * popularity(), TOPICS).astype(int)
    model.build_vocab_from_freq({f"w{n}": count for n, count in enumerate(counts.tolist())})
    # Both libraries read the file in each call.
    call = partial(model.train, corpus_file=str(text), total_words=TOKENS, epochs=model.epochs)
    figures = {"First call (s)": timed(call)[0], "Peak by then (MB)": peak_megabytes()}
    figures |= {"Second call (s)": timed(call)[0], "Peak memory (MB)": peak_megabytes()}
    return figures | {"Neighbours of the same topic": score(model.wv)}


def run(args: argparse.Namespace, _: Path, folder: Path) -> dict[str, Any]:
    write_text(text := folder / "zipf.txt")
    results = {}
    for mode in args.modes:
        settings = {"sg": word2vec.MODES[mode], "workers": args.threads, "vector_size": 300}
        settings |= {"epochs": 1, **word2vec.given(args)}
        results[mode] = side_by_side(
            f"{mode}, {WORDS:,} words",
            "fastmlp",
            "gensim",
            lambda library, settings=settings: in_fresh_process(train, library, text, settings),
            args.repeats,
            args.peer_repeats,
        )
    return results
