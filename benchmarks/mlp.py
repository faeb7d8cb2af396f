"""The MLP beside scikit-learn and PyTorch, and the linear models beside scikit-learn."""

import argparse
import importlib
import json
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness import (
    DATA,
    Figures,
    in_fresh_process,
    installed,
    seeded_side_by_side,
    timed,
)
from benchmarks.limits import work

PEERS = ["scikit-learn"]
EPOCHS = 10
SGD = {"solver": "sgd", "momentum": 0, "batch_size": 32, "learning_rate_init": 0.5, "alpha": 0}
CASES = {
    "Sparse, Adam": ("reuters", {"hidden_layer_sizes": (256,)}, ["scikit-learn", "torch"]),
    "Sparse, SGD": ("reuters", {"hidden_layer_sizes": (256,), **SGD}, ["torch"]),
    "Dense, Adam": ("dense", {"hidden_layer_sizes": (256, 256)}, ["scikit-learn", "torch"]),
}
LINEAR = {
    "LogisticRegression": ("linear_model", {"C": 10, "max_iter": 1000}),
    "Perceptron": ("linear_model", {}),
    "MultinomialNB": ("naive_bayes", {"alpha": 0.01}),
    "BernoulliNB": ("naive_bayes", {"alpha": 0.01}),
}


def load(name: str) -> tuple[Any, Any, Any, Any]:
    """Return training and test features and classes. Float32 is every library's fastest input."""
    if name == "dense":
        from sklearn.datasets import make_classification

        X, y = make_classification(
            25_000, 300, n_informative=60, n_classes=20, class_sep=2, random_state=0
        )
        X = (X / X.std(axis=0)).astype(np.float32)
        return X[:20_000], y[:20_000], X[20_000:], y[20_000:]

    from fastmlp import TfidfVectorizer
    from fastmlp.io._files.text import read_lines

    train, test = (
        [json.loads(line) for _, line in read_lines(DATA / "reuters" / f"{part}.jsonl.gz")]
        for part in ("train", "test")
    )
    vectorizer = TfidfVectorizer(dtype=np.float32)
    X = vectorizer.fit_transform(row["text"] for row in train)
    numbers = {label: n for n, label in enumerate(sorted({row["labels"][0] for row in train}))}
    y, y_test = (
        np.array([numbers.get(r["labels"][0], -1) for r in rows]) for rows in (train, test)
    )
    return X, y, vectorizer.transform(row["text"] for row in test), y_test


class TorchMLP:
    """The same network in PyTorch, with sparse gradients for sparse input."""

    def __init__(self, threads: int, random_state: int, **options: Any) -> None:
        self.torch = torch = importlib.import_module("torch")
        self.options, self.rng = options, np.random.default_rng(random_state)
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)
        torch.manual_seed(random_state)
        torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its first use imports much

    def scores(self, X: Any) -> Any:
        tensor = self.torch.from_numpy
        if not sparse.issparse(X):
            return self.layers(tensor(X))
        sums = self.bag(tensor(X.indices), tensor(X.indptr[:-1]), tensor(X.data))
        return self.layers((sums + self.bias).relu())

    def fit(self, X: Any, y: Any) -> None:
        nn, optim = self.torch.nn, self.torch.optim
        widths = [X.shape[1], *self.options["hidden_layer_sizes"], y.max() + 1]
        linear = [nn.Linear(*pair) for pair in pairwise(widths[sparse.issparse(X) :])]
        self.layers = nn.Sequential(*[part for one in linear for part in (one, nn.ReLU())][:-1])
        dense, tables = list(self.layers.parameters()), []
        if sparse.issparse(X):
            self.bag = nn.EmbeddingBag(*widths[:2], mode="sum", sparse=True)
            self.bias = nn.Parameter(self.torch.zeros(widths[1]))
            dense, tables = [*dense, self.bias], [self.bag.weight]
        for weights in [*tables, *(one.weight for one in linear)]:
            nn.init.xavier_uniform_(weights)
        if self.options.get("solver") == "sgd":
            solvers = [optim.SGD(dense + tables, self.options["learning_rate_init"])]
        else:
            solvers = [optim.Adam(dense, fused=True), *(optim.SparseAdam([t]) for t in tables)]
        batch = self.options.get("batch_size", 200)
        for _ in range(EPOCHS):
            for rows in np.split(self.rng.permutation(len(y)), range(batch, len(y), batch)):
                targets = self.torch.from_numpy(y[rows])
                nn.functional.cross_entropy(self.scores(X[rows]), targets).backward()
                for solver in solvers:
                    solver.step()
                    solver.zero_grad()

    def score(self, X: Any, y: Any) -> float:
        with self.torch.no_grad():
            return float(np.mean(self.scores(X).argmax(1).numpy() == y))


def fit(case: str, threads: int, library: str, seed: int) -> Figures:
    from threadpoolctl import threadpool_limits

    warnings.simplefilter("ignore")
    if case in LINEAR:
        data, (module, options), name = "reuters", LINEAR[case], case
    else:
        (data, options, _), module, name = CASES[case], "neural_network", "MLPClassifier"
        options = options | {"max_iter": EPOCHS, "random_state": seed}
    X, y, X_test, y_test = load(data)
    if library == "torch":
        model = TorchMLP(threads, **options)
    elif library == "fastmlp":
        model = getattr(importlib.import_module(library), name)(n_jobs=threads, **options)
    else:
        model = getattr(importlib.import_module(f"sklearn.{module}"), name)(**options)
        model.set_params(**{"n_jobs": threads} if case == "Perceptron" else {})
    with threadpool_limits(threads):
        seconds, _ = timed(partial(model.fit, X, y))
    figures = {"fit (s)": seconds, "Test accuracy": model.score(X_test, y_test)}
    return figures | (mlp_work(model, X, seconds) if library == "fastmlp" and case in CASES else {})


def mlp_work(model: Any, X: Any, seconds: float) -> Figures:
    """Count three products a layer (two for the first), and each batch's pass over its weights."""
    first, rest = model.coefs_[0], sum(weights.size for weights in model.coefs_[1:])
    flops = 4 * X.size * first.shape[1] + 6 * X.shape[0] * rest
    size = 200 if model.batch_size == "auto" else model.batch_size
    batches = (X[start : start + size] for start in range(0, X.shape[0], size))
    rows = [len(np.unique(part.indices)) if sparse.issparse(X) else len(first) for part in batches]
    weights = sum(rows) * first.shape[1] + len(rows) * rest
    return work(seconds, EPOCHS * flops, EPOCHS * weights * (24 if model.solver == "adam" else 8))


_THIS_THREAD = threading.local()


def median_epoch(fit: Callable[[], object]) -> float:
    """Return the median time from one epoch's end to the next, which leaves set-up out."""
    from fastmlp.network._monitor import Monitor

    # A callback would time the copying of the weights for it, too. The process ends with the run.
    Monitor.record = lambda *_: _THIS_THREAD.ends.append(time.perf_counter())
    _THIS_THREAD.ends = []
    fit()
    return float(np.median(np.diff(_THIS_THREAD.ends)))


def epoch_seconds(X: Any, y: Any, threads: int, options: dict[str, Any]) -> float:
    from fastmlp import MLPClassifier

    model = MLPClassifier(max_iter=EPOCHS, n_jobs=threads, random_state=0, **options)
    return median_epoch(partial(model.fit, X, y))


def widening(threads: int, repeats: int) -> Figures:
    warnings.simplefilter("ignore")
    ratios: dict[str, list[float]] = {}
    X, y = load("reuters")[:2]
    shifts = {"kept together": 0, "scattered": np.random.default_rng(0).integers(100, size=X.nnz)}
    for _ in range(repeats):
        for how, shift in shifts.items():
            shape, options = (X.shape[0], 100 * X.shape[1]), CASES["Sparse, Adam"][1]
            wide = sparse.csr_array((X.data, 100 * X.indices + shift, X.indptr), shape)
            usual, widened = (epoch_seconds(matrix, y, threads, options) for matrix in (X, wide))
            title = f"Epoch time in 100 times the columns, each word's entries {how}"
            ratios.setdefault(title, []).append(widened / usual)
    return {name: float(np.median(values)) for name, values in ratios.items()}


def lazy_and_dense_adam(threads: int) -> Figures:
    """Return the accuracy of the same network on sparse input, and on the same rows made dense."""
    from fastmlp import MLPClassifier

    warnings.simplefilter("ignore")
    X, y, X_test, y_test = load("reuters")
    scores = {}
    for name, matrix in (("Lazy", X), ("Dense", X.toarray())):
        model = MLPClassifier((256,), max_iter=EPOCHS, n_jobs=threads, random_state=0)
        scores[f"{name} Adam's test accuracy"] = model.fit(matrix, y).score(X_test, y_test)
    return scores


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not (DATA / "reuters").exists():
        print("\nThe MLP benchmarks need Reuters; set FASTMLP_DATA.")
        return {}
    results: dict[str, Any] = {"torch": installed("torch")}
    print(f"\ntorch: {results['torch'] or 'not installed, so it is skipped'}")
    peers = {case: peers for case, (_, _, peers) in CASES.items()}
    for case, libraries in (peers | dict.fromkeys(LINEAR, ("scikit-learn",))).items():
        for peer in filter(installed, libraries):
            measure = partial(fit, case, args.threads)
            results[f"{case}, {peer}"] = seeded_side_by_side(case, peer, measure, args)
    results["scaling"] = in_fresh_process(widening, args.threads, max(3, args.repeats))
    results["scaling"] |= in_fresh_process(lazy_and_dense_adam, args.threads)
    print("", *(f"{name}: {value:.3f}" for name, value in results["scaling"].items()), sep="\n")
    return results
