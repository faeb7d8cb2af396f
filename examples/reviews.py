"""Labelled texts for the examples: generated reviews in made-up words, or a file of your own."""

import argparse
from collections.abc import Callable

import numpy as np

from fastmlp.io import read_labeled


def generate(count: int, seed: int = 0) -> tuple[list[str], list[str]]:
    """Return reviews in which one word in five leans good or bad, and mostly as the label does."""
    rng, syllables = np.random.default_rng(seed), [a + b for a in "bdklmnprst" for b in "aeiou"]
    words = np.random.default_rng(0).permutation([a + b for a in syllables for b in syllables])
    vocabularies, texts = (words[:400], words[400:800], words[800:]), []
    labels = rng.integers(2, size=count)
    for label in labels:
        kinds = rng.choice([label, 1 - label, 2], rng.integers(10, 30), p=[0.17, 0.03, 0.8])
        ranks = rng.random(len(kinds)) ** 2  # some words are much commoner than others
        pairs = zip((vocabularies[kind] for kind in kinds), ranks, strict=True)
        texts.append(" ".join(own[int(rank * len(own))] for own, rank in pairs))
    return texts, np.array(["bad", "good"])[labels].tolist()


def load(
    description: str | None, generate: Callable[[int], tuple[list[str], list[str]]] = generate
) -> tuple[list[str], np.ndarray]:
    """Return shuffled texts and labels: those of a file on the command line, or generated ones."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", nargs="?", help="labelled texts (default: generated ones)")
    parser.add_argument("--rows", type=int, default=8000, help="the most rows to use")
    args = parser.parse_args()
    texts, labels = read_labeled(args.file) if args.file else generate(args.rows)
    order = np.random.default_rng(0).permutation(len(texts))[: args.rows]
    print(f"{len(order):,} texts from {args.file or 'a generator of made-up texts'}\n")
    return [texts[row] for row in order], np.array(labels)[order]
