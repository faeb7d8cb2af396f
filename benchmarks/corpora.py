"""Word2Vec's scores beside gensim's on other corpora than the English text at its usual length."""

import argparse
import importlib
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import word2vec
from benchmarks.harness import Figures, seeded_side_by_side

PEERS = ["gensim"]
NEIGHBOURS = 5

Grouped = tuple[list[list[int]], np.ndarray]  # sequences, and the group of each item


def walks(
    seed: int, nodes: int, groups: int, inside: float, across: float, n_walks: int, steps: int = 40
) -> Grouped:
    """Return random walks on a graph whose edges are likelier `inside` a community."""
    rng, group = np.random.default_rng(seed), np.arange(nodes) % groups
    edges = np.triu(
        rng.random((nodes, nodes)) < np.where(group[:, None] == group, inside, across), 1
    )
    edges |= edges.T
    edges[np.diag_indices(nodes)] = ~edges.any(axis=1)  # so that no walk is stuck
    degrees, targets = edges.sum(axis=1), edges.nonzero()[1]
    path = [np.arange(n_walks) % nodes]
    for _ in range(steps - 1):
        chosen = (degrees.cumsum() - degrees)[path[-1]] + rng.integers(degrees[path[-1]])
        path.append(targets[chosen])
    return rng.permutation(np.transpose(path)).tolist(), group


def baskets(seed: int, items: int, groups: int, n_baskets: int, stray: float) -> Grouped:
    """Return baskets that keep to one aisle but for a `stray` share, with Zipf's popularity."""
    rng, group = np.random.default_rng(seed), np.arange(items) % groups
    sizes, popularity = 2 + rng.poisson(5, n_baskets), 1 / np.arange(1, items // groups + 1)
    aisles = np.repeat(rng.integers(groups, size=n_baskets), sizes)
    aisles = np.where(
        rng.random(len(aisles)) < stray, rng.integers(groups, size=len(aisles)), aisles
    )
    ranks = rng.choice(len(popularity), len(aisles), p=popularity / popularity.sum())
    return [own.tolist() for own in np.split(ranks * groups + aisles, sizes.cumsum()[:-1])], group


def purity(wv: Any, group: np.ndarray) -> float:
    """Return the share of each item's nearest neighbours that are in its group."""
    own, units = group[list(map(int, wv.index_to_key))], wv.get_normed_vectors()
    cosines = units @ units.T
    np.fill_diagonal(cosines, -2)
    nearest = np.argpartition(-cosines, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    return float((own[nearest] == own[:, None]).mean())


GROUPED: dict[str, Callable[[int], Grouped]] = {
    "small graph": partial(walks, nodes=500, groups=5, inside=0.08, across=0.004, n_walks=5000),
    "large graph": partial(walks, nodes=5000, groups=25, inside=0.03, across=8e-4, n_walks=25_000),
    "baskets": partial(baskets, items=2000, groups=20, n_baskets=15_000, stray=0.55),
}
# The first lines of the text, and the epochs.
TEXTS = {"small text": (27_000, 5), "long training": (55_000, 30)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [*GROUPED, *TEXTS]
    parser.add_argument("--corpora", nargs="+", choices=names, default=names)


def train(
    name: str, text: Path, folder: Path, settings: dict[str, Any], library: str, seed: int
) -> Figures:
    module = importlib.import_module("gensim.models" if library == "gensim" else library)
    if name in GROUPED:
        sequences, group = GROUPED[name](seed)
        model = module.Word2Vec([list(map(str, own)) for own in sequences], seed=seed, **settings)
        return {"Neighbours in the group": purity(model.wv, group)}
    n_lines, epochs = TEXTS[name]
    with text.open(encoding="utf-8") as file:
        sentences = [line.split() for line in itertools.islice(file, n_lines)]
    model = module.Word2Vec(sentences, seed=seed, **{"epochs": epochs} | settings)
    model.wv.save_word2vec_format(str(folder / "vectors.bin"), binary=True)
    return word2vec.score(folder / "vectors.bin")


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    results = {}
    for name, mode in itertools.product(args.corpora, args.modes):
        settings = {"sg": word2vec.MODES[mode], "workers": args.threads, **word2vec.given(args)}
        measure, title = partial(train, name, text, folder, settings), f"{name}, {mode}"
        results[title] = seeded_side_by_side(title, "gensim", measure, args)
    return results
