"""Word2Vec's scores beside gensim's, over a seeded grid of the settings that people use.

Each cell is trained on one thread with each seed, so its scores are the same in every run.
"""

import argparse
import importlib
import itertools
import json
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import DATA
from benchmarks.word2vec import LISTS, PAIRS, RARE

PEERS = ["gensim"]

Cell = dict[str, Any]  # Word2Vec's arguments

OBJECTIVES: list[Cell] = [
    {"sg": 1},
    {"sg": 0},
    {"sg": 1, "hs": 1, "negative": 0},
    {"sg": 0, "hs": 1, "negative": 0},
]
CHOICES: dict[str, list[float]] = {
    "sample": [0, 1e-3, 1e-4, 1e-5, 1e-6],
    "epochs": [1, 3, 5, 10, 20, 40, 100],
    "window": [1, 2, 3, 5, 10, 20, 50],
    "min_count": [1, 5, 20, 50],
    "ns_exponent": [-0.5, 0, 0.5, 0.75, 1],
}
# The cells that are drawn for each of OBJECTIVES, on each corpus.
DRAWS = [13, 13, 6, 6]
# A draw is taken only if its number of predictions lies in this range. With fewer, neither library
# learns anything. With more, gensim needs hours for the grid.
LEAST_PREDICTIONS = 500_000
MOST_PREDICTIONS = 25_000_000


class Task(NamedTuple):
    """A corpus, and how to score the word vectors that are trained on it."""

    sentences: list[list[str]]
    score: Callable[[Any], float]


def english(text: Path, n_lines: int) -> Task:
    """Score by the Spearman correlation with people's ratings, averaged over three lists."""
    from scipy.stats import spearmanr

    with text.open(encoding="utf-8") as file:
        sentences = [line.split() for line in itertools.islice(file, n_lines)]
    lists = []
    for name in (*PAIRS.values(), RARE):
        lines = (LISTS / name).read_text("utf-8").lower().splitlines()
        lists.append([line.split("\t")[:3] for line in lines if not line.startswith("#")])

    def score(wv: Any) -> float:
        correlations, sizes = [], []
        for rows in lists:
            known = [row for row in rows if all(word in wv.key_to_index for word in row[:2])]
            cosines = [wv.similarity(first, second) for first, second, _ in known]
            correlations.append(spearmanr(cosines, [float(row[2]) for row in known])[0])
            sizes.append(len(known))
        # A list counts by its known pairs, since the correlation of a few pairs is mostly chance.
        return float(np.average(correlations, weights=sizes))

    return Task(sentences, score)


def retail(_: Path) -> Task:
    """Score by how often a held-out purchase is among the 10 items nearest to the one before."""
    import lzma

    from fastmlp import KeyedVectors, evaluate

    sentences, held_out = [], []
    with lzma.open(DATA / "retail" / "sessions.txt.xz", "rt") as file:
        for items in map(str.split, file):
            cut = len(items) - min(5, len(items) // 2)
            sentences.append(items[:cut])
            held_out.append(items[cut - 1 :])

    def score(wv: Any) -> float:
        vectors = KeyedVectors(wv.vector_size)  # Those given may be gensim's.
        vectors.add_vectors(wv.index_to_key, wv.vectors)
        return float(evaluate(vectors, held_out, quiet=True).hit_rate)

    return Task(sentences, score)


def wiki_graph(_: Path, walks_per_node: int = 5, steps: int = 40) -> Task:
    """Score by the micro-F1 of a logistic regression that is trained on half of the nodes."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_score

    links = np.loadtxt(DATA / "wiki-graph" / "edges.txt", int)
    nodes, classes = np.loadtxt(DATA / "wiki-graph" / "labels.txt", int).T
    sources, targets = np.unique(np.vstack([links, links[:, ::-1]]), axis=0).T
    rng, degrees = np.random.default_rng(0), np.bincount(sources)
    starts = degrees.cumsum() - degrees
    path = [rng.permutation(np.tile(np.flatnonzero(degrees), walks_per_node))]
    for _step in range(steps - 1):
        path.append(targets[starts[path[-1]] + rng.integers(degrees[path[-1]])])

    def score(wv: Any) -> float:
        known = np.array([str(node) in wv.key_to_index for node in nodes])
        vectors = wv[[str(node) for node in nodes[known]]]
        halves = KFold(2, shuffle=True, random_state=0)
        model = LogisticRegression(max_iter=1000)
        return float(cross_val_score(model, vectors, classes[known], cv=halves).mean())

    return Task(np.transpose(path).astype(str).tolist(), score)


TASKS: dict[str, Callable[[Path], Task]] = {
    "longer English": partial(english, n_lines=55_000),
    "retail": retail,
    "wiki-graph": wiki_graph,
    "English": partial(english, n_lines=27_000),
}
# Cells that are run whatever is drawn: well-known recipes, and long runs that no draw reaches.
RECIPES: dict[str, list[Cell]] = {
    "longer English": [{"sg": sg, "sample": 1e-5, "epochs": 20, "min_count": 20} for sg in (1, 0)],
    "retail": [
        *OBJECTIVES,
        {
            "sg": 1,
            "sample": 1e-5,
            "epochs": 40,
            "window": 3,
            "ns_exponent": -0.5,
            "vector_size": 48,
        },
        {"sg": 1, "sample": 0, "epochs": 40, "window": 3, "min_count": 50},
    ],
    "wiki-graph": [*OBJECTIVES, {"sg": 1, "sample": 0, "epochs": 20}],
    "English": [*OBJECTIVES, {"sg": 1, "epochs": 20, "window": 3, "min_count": 50}],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grid-corpora", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument(
        "--peer-scores", type=Path, metavar="FILE", help="keep gensim's scores here between runs"
    )


@cache
def task(name: str, text: Path) -> Task:
    return TASKS[name](text)


def predictions(cell: Cell, counts: np.ndarray, n_sentences: int) -> float:
    """Estimate how many predictions a training makes."""
    counts = counts[counts >= cell["min_count"]]
    ratio = (cell["sample"] or 1) * counts.sum() / counts
    kept = (counts * np.minimum(1, np.sqrt(ratio) + ratio)).sum()
    context = min(cell["window"] + 1, kept / n_sentences)
    return float(cell["epochs"] * kept * (context if cell["sg"] else 1 + context / 6))


def cells(name: str, text: Path) -> Iterator[Cell]:
    yield from RECIPES[name]
    if name == "longer English":
        return
    sentences, rng = task(name, text).sentences, random.Random(name)
    counts = np.array(list(Counter(itertools.chain.from_iterable(sentences)).values()))
    for objective, left in zip(OBJECTIVES, DRAWS, strict=True):
        while left:
            cell = objective | {setting: rng.choice(CHOICES[setting]) for setting in CHOICES}
            if "hs" in cell:
                del cell["ns_exponent"]
            if LEAST_PREDICTIONS <= predictions(cell, counts, len(sentences)) <= MOST_PREDICTIONS:
                left -= 1
                yield cell


def describe(name: str, cell: Cell) -> str:
    return " ".join([f"{name}:", *(f"{setting}={value}" for setting, value in cell.items())])


def measure(library: str, name: str, text: Path, cell: Cell, seed: int) -> float:
    module = importlib.import_module("gensim.models" if library == "gensim" else library)
    sentences, score = task(name, text)
    return score(module.Word2Vec(sentences, seed=seed, workers=1, **cell).wv)


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    path = args.peer_scores or folder / "peer-scores.json"
    saved = json.loads(path.read_text("utf-8")) if path.exists() else {}
    seeds, results = range(max(2, args.repeats)), {}
    print("\n| Cell | fastmlp | gensim | Spread between seeds | |\n|---|---|---|---|---|")
    for name in args.grid_corpora:
        for cell in cells(name, text):
            title = describe(name, cell)
            theirs = saved.setdefault(title, [])
            theirs += [measure("gensim", name, text, cell, seed) for seed in seeds[len(theirs) :]]
            path.write_text(json.dumps(saved, indent=1), "utf-8")
            ours = [measure("fastmlp", name, text, cell, seed) for seed in seeds]
            means = statistics.mean(ours), statistics.mean(theirs)
            spread = max(np.ptp(ours), np.ptp(theirs))
            verdict = "short" if means[0] < means[1] - spread else ""
            figures = " | ".join(f"{figure:.3f}" for figure in (*means, spread))
            print(f"| {title} | {figures} | {verdict} |", flush=True)
            results[title] = {"fastmlp": ours, "gensim": theirs}
    return results
