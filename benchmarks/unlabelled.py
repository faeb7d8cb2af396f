"""Few labels and many unlabelled texts, beside a sentence encoder with a logistic regression."""

import argparse
import gzip
import statistics
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.few_labels import read
from benchmarks.harness import DATA, Figures, timed

PEERS = ["onnxruntime"]
# Each set, and the larger one that tells its unlabelled texts' classes, to skew them by.
SETS = {
    "banking": "banking77/train.csv",
    "clinc": "clinc150/train.csv.gz",
    "sst": "polarity/train.txt",
}
OFF_TOPIC = "wide/cooking-tags.train.jsonl.xz"
SKEWED_TEXTS = 3000
OFF_TOPIC_TEXTS = 1000
# The nth class in a random order is drawn in proportion to n to this power.
SKEW = -2
SMALL_MB = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--teacher", default="Xenova/all-MiniLM-L6-v2", metavar="NAME")


class Remembered:
    """A teacher that reads each text once, for the fits that are not timed."""

    def __init__(self, name: str, threads: int) -> None:
        from fastmlp.pretrained._teacher import open_teacher

        self.function, self.known = open_teacher(name, threads).function, {}

    def __call__(self, texts: list[str]) -> Any:
        if new := [text for text in texts if text not in self.known]:
            self.known.update(zip(new, self.function(new), strict=True))
        vectors = np.array([self.known[text] for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def parts(name: str) -> tuple[Any, list[str], Any]:
    """Return a set's labelled rows, unlabelled texts and test rows."""
    with gzip.open(DATA / f"few/{name}.unlabelled.txt.gz", "rt", encoding="utf-8") as file:
        pool = file.read().splitlines()
    return read(f"few/{name}.train.csv.gz"), pool, read(f"few/{name}.test.csv.gz")


def skewed(name: str, pool: list[str], seed: int) -> list[str]:
    """Return a pool in which a few classes are most of the texts, and a quarter is off topic."""
    rng, (texts, y) = np.random.default_rng(seed), read(SETS[name])
    label_of = {" ".join(text.split()): label for text, label in zip(texts, y, strict=True)}
    pool = [text for text in pool if text.strip() in label_of]
    ranks = {label: 1 + n for n, label in enumerate(rng.permutation(sorted(set(y))))}
    chances = np.array([float(ranks[label_of[text.strip()]]) ** SKEW for text in pool])
    chosen = rng.choice(len(pool), SKEWED_TEXTS, replace=False, p=chances / chances.sum())
    return [pool[n] for n in chosen] + read(OFF_TOPIC)[0][:OFF_TOPIC_TEXTS]


def fitted(labelled: Any, pool: Any, **settings: Any) -> Any:
    from fastmlp import TextClassifier

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return TextClassifier(**settings).fit(*labelled, unlabeled=pool)


def accuracies(name: str, table: str, teacher: Remembered, threads: int, seed: int) -> Figures:
    from sklearn.linear_model import LogisticRegression

    labelled, pool, test = parts(name)
    fit = partial(fitted, labelled, embeddings=table, n_jobs=threads, random_state=seed)
    peer = LogisticRegression(C=30 if len(set(labelled[1])) > 2 else 3, max_iter=1000)
    peer.fit(teacher(labelled[0]), labelled[1])
    taught = fit(pool, teacher=teacher)
    return {
        "The labels alone": fit(None).score(*test),
        "The teacher and a logistic regression": peer.score(teacher(test[0]), test[1]),
        "Unlabelled texts, no teacher": fit(pool).score(*test),
        "Unlabelled texts and the teacher": taught.score(*test),
        "Its mean confidence": taught.predict_proba(test[0]).max(axis=1).mean(),
        f"Compressed to {SMALL_MB} MB": taught.compress(SMALL_MB).score(*test),
        "A skewed pool, a quarter off topic": (
            fit(skewed(name, pool, seed), teacher=teacher).score(*test)
        ),
    }


def speeds(name: str, table: str, teacher: str, threads: int) -> Figures:
    """Time a whole fit, and then both models on the test texts with one thread."""
    labelled, pool, (texts, _) = parts(name)
    settings = {"embeddings": table, "teacher": teacher, "n_jobs": threads, "random_state": 0}
    seconds, model = timed(partial(fitted, labelled, pool, **settings))
    ours = timed(partial(model.set_params(n_jobs=1).predict, texts))[0]
    theirs = timed(partial(Remembered(teacher, 1).function, texts))[0]
    return {
        "Fit (s)": seconds,
        "Texts a second": len(texts) / ours,
        "The teacher's texts a second": len(texts) / theirs,
    }


def clustering(name: str, table: str, teacher: Remembered, threads: int, seed: int) -> Figures:
    """Fit encoders on the unlabelled texts, and give the NMI of k-means on the test texts."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import normalized_mutual_info_score

    from fastmlp import TextEncoder

    _, pool, (texts, y) = parts(name)
    taught = TextEncoder(table, teacher=teacher, normalize=True, random_state=seed, n_jobs=threads)
    kinds = {
        "NMI of the teacher": teacher,
        "NMI of the taught encoder": taught.fit(pool).encode,
        "NMI without a teacher": TextEncoder(table).fit(pool).encode,
    }
    means = KMeans(len(set(y)), n_init=3, random_state=seed)
    return {
        kind: normalized_mutual_info_score(y, means.fit(encode(texts)).labels_)
        for kind, encode in kinds.items()
    } | {"Agreement": taught.agreement_}


def show(title: str, runs: dict[str, list[Figures]], form: str) -> dict[str, list[Figures]]:
    """Print each figure's mean over the seeds for each set, and over the sets."""
    print(f"\n| {title} | {' | '.join(runs)} | Mean |\n{'|---' * (len(runs) + 2)}|")
    for figure in next(iter(runs.values()))[0]:
        means = [statistics.fmean(one[figure] for one in own) for own in runs.values()]
        cells = (format(value, form) for value in (*means, statistics.fmean(means)))
        print(f"| {figure} | {' | '.join(cells)} |", flush=True)
    return runs


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not (DATA / "few").exists():
        print("\nUnlabelled texts: the data are missing; set FASTMLP_DATA.")
        return {}
    shared = args.table, Remembered(args.teacher, args.threads), args.threads

    def seeded(measure: Any, names: Any) -> dict[str, list[Figures]]:
        return {n: [measure(n, *shared, seed) for seed in range(args.repeats)] for n in names}

    timings = {name: [speeds(name, args.table, args.teacher, args.threads)] for name in SETS}
    return {
        "speed": show("Speed", timings, ",.0f"),
        "accuracy": show("Accuracy", seeded(accuracies, SETS), ".3f"),
        "clustering": show("Clustering", seeded(clustering, ["banking", "clinc"]), ".3f"),
    }
