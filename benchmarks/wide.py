"""Sixteen unlike classification sets, with no settings, beside the best of several linear SVMs.

The SVM is chosen on each test file, so it is a bar to reach rather than a fair rival.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA

PEERS = ["scikit-learn"]
WORDS = {"ngram_range": (1, 2)}
PIECES = {"analyzer": "char_wb", "ngram_range": (2, 5)}
CHARACTERS = {"analyzer": "char", "ngram_range": (1, 2)}
Figures = dict[str, float]
Part = tuple[list[str], list[Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="some of the wide suite's sets")


def quality(chosen: Any, answers: list[Any]) -> Figures:
    """Score each text's first label. With several labels a text, that is precision at 1."""
    from sklearn.metrics import f1_score

    if isinstance(answers[0], list):
        hits = [label in own for label, own in zip(chosen, answers, strict=True)]
        return {"Accuracy": 100 * statistics.mean(hits)}
    return {
        "Accuracy": 100 * float(np.mean(chosen == np.array(answers))),
        "Macro-F1": 100 * float(f1_score(answers, chosen, average="macro")),
    }


def ours(train: Part, test: Part, threads: int, seed: int) -> Figures:
    from fastmlp import TextClassifier

    began = time.process_time()
    model = TextClassifier(n_jobs=threads, random_state=seed).fit(*train)
    seconds = time.process_time() - began
    shares = model.predict_proba(test[0])
    figures = quality(model.classes_[shares.argmax(axis=1)], test[1])
    if "Macro-F1" in figures:
        figures["Confidence gap"] = abs(100 * shares.max(axis=1).mean() - figures["Accuracy"])
    return figures | {"CPU (s)": seconds}


def svm(train: Part, test: Part, analyzers: list[dict[str, Any]], cost: float) -> Figures:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    began, (texts, y) = time.process_time(), train
    features = make_union(*(TfidfVectorizer(sublinear_tf=True, **own) for own in analyzers))
    learner = LinearSVC(C=cost, random_state=0)
    if isinstance(y[0], list):
        labels = MultiLabelBinarizer().fit(y)
        model = make_pipeline(features, OneVsRestClassifier(learner))
        model.fit(texts, labels.transform(y))
        seconds = time.process_time() - began
        chosen = labels.classes_[model.decision_function(test[0]).argmax(axis=1)]
    else:
        model = make_pipeline(features, learner).fit(texts, y)
        seconds = time.process_time() - began
        chosen = model.predict(test[0])
    return {f"SVM {k}": v for k, v in (quality(chosen, test[1]) | {"CPU (s)": seconds}).items()}


def best_svm(name: str, train: Part, test: Part) -> Figures:
    setups: list[Any] = [([WORDS], 1), ([WORDS, PIECES], 1), ([WORDS, PIECES], 0.3)]
    if name.startswith("zh-"):
        setups.append(([CHARACTERS], 1))
    return max((svm(train, test, *own) for own in setups), key=lambda own: own["SVM Accuracy"])


def means(runs: list[Figures]) -> Figures:
    """Average each figure over the runs that have it."""
    names = dict.fromkeys(name for run in runs for name in run)
    return {name: statistics.mean(run[name] for run in runs if name in run) for name in names}


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    from fastmlp.io import read_labeled

    warnings.simplefilter("ignore")
    found = sorted(path.name.split(".")[0] for path in DATA.glob("wide/*.train.jsonl.xz"))
    results = {}
    for name in args.sets or found:
        train, test = (read_labeled(DATA / f"wide/{name}.{n}.jsonl.xz") for n in ("train", "test"))
        seeds = [ours(train, test, args.threads, seed) for seed in range(args.repeats)]
        results[name] = means(seeds) | best_svm(name, train, test)
    results["Mean"] = columns = means(list(results.values()))
    print(f"\n| Set | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, figures in results.items():
        cells = (f"{figures[column]:.1f}" if column in figures else "" for column in columns)
        print(f"| {name} | {' | '.join(cells)} |")
    return results
