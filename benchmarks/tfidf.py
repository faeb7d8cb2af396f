"""TF-IDF beside scikit-learn, and sparse products beside SciPy."""

import argparse
import importlib
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import DATA, Figures, in_fresh_process, peak_megabytes, side_by_side, timed
from benchmarks.limits import with_shares, work

PEERS = ["scikit-learn", "scipy"]
REUTERS = DATA / "reuters" / "train.jsonl.gz"
GRAMS = {
    "word 1-2-grams": {"ngram_range": (1, 2)},
    "char_wb 2-5-grams": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}


def read_documents(path: Path) -> list[str]:
    from fastmlp.io._files.text import read_lines

    lines = (line for _, line in read_lines(path))
    return [json.loads(line)["text"] for line in lines] if path == REUTERS else list(lines)


def vectorize(library: str, path: Path, options: dict[str, Any], threads: int) -> Figures:
    if library == "fastmlp":
        vectorizer = importlib.import_module(library).TfidfVectorizer(n_jobs=threads, **options)
    else:
        module = importlib.import_module("sklearn.feature_extraction.text")
        vectorizer = module.TfidfVectorizer(**options)
    documents = read_documents(path)
    seconds, matrix = timed(lambda: vectorizer.fit_transform(documents))
    peak = peak_megabytes()
    # fastmlp builds this dict only when asked, so the time is also given with it.
    with_dict = seconds + timed(lambda: vectorizer.vocabulary_)[0]
    figures = {
        "fit_transform (s)": seconds,
        "fit_transform, then vocabulary_ (s)": with_dict,
        "Peak memory (MB)": peak,
        "Checksum of the matrix": (matrix @ np.cos(np.arange(matrix.shape[1]))).sum(),
    }
    traffic = sum(map(len, documents)) + matrix.data.nbytes + matrix.indices.nbytes
    figures |= work(seconds, traffic=traffic)
    del matrix
    return figures | {"transform (s)": timed(lambda: vectorizer.transform(documents))[0]}


def multiply(library: str, path: Path, threads: int) -> Figures:
    from sklearn.feature_extraction.text import TfidfVectorizer

    from fastmlp import sparse

    def product(X: Any, W: Any, transpose: bool) -> Any:
        if library == "scipy":
            return (X.T if transpose else X) @ W
        ours = sparse.matvec if W.ndim == 1 else sparse.matmul
        return ours(X, W, transpose=transpose, n_jobs=threads)

    def search(X: Any) -> Any:
        if library == "scipy":
            return np.argpartition(-(X[:1000] @ X.T).toarray(), 10)[:, :10]
        return sparse.top_k(X[:1000], X, 10, n_jobs=threads)

    def milliseconds(call: Callable[[], Any], repeats: int) -> float:
        return 1000 * statistics.median(timed(call)[0] for _ in range(repeats))

    X, rng = TfidfVectorizer().fit_transform(read_documents(path)), np.random.default_rng(0)
    figures = {}
    for name, transpose, width, dtype, repeats in [
        ("X @ vector", False, (), np.float64, 301),
        ("X.T @ vector", True, (), np.float64, 301),
        ("X @ 256 wide", False, (256,), np.float64, 15),
        ("X @ 256 wide, float32", False, (256,), np.float32, 15),
        ("X.T @ 256 wide", True, (256,), np.float64, 15),
    ]:
        W = rng.normal(size=(X.shape[not transpose], *width)).astype(dtype)
        typed = X if dtype is np.float64 else X.astype(dtype)
        figures[f"{name} (ms)"] = milliseconds(partial(product, typed, W, transpose), repeats)
        if name == "X @ 256 wide, float32":
            traffic = 8 * X.nnz + 4 * 256 * sum(X.shape)
            figures |= work(figures[f"{name} (ms)"] / 1000, 2 * 256 * X.nnz, traffic)
    return figures | {"Top 10 for 1,000 rows (ms)": milliseconds(partial(search, X), 5)}


def growth(path: Path, threads: int) -> Figures:
    from fastmlp import TfidfVectorizer

    documents, fit = read_documents(path), TfidfVectorizer(n_jobs=threads).fit_transform
    runs = [
        [timed(partial(fit, part))[0] for part in (documents[::10], documents)] for _ in range(7)
    ]
    return dict(zip(("tenth", "all"), np.median(runs, axis=0).tolist(), strict=True))


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    # Without Reuters, the given text stands in for it.
    labelled = REUTERS if REUTERS.exists() else text
    name = "Reuters" if labelled == REUTERS else args.text.name
    cases = {f"{args.text.name}, words": (text, {})}
    cases |= {f"{name}, {grams}": (labelled, options) for grams, options in GRAMS.items()}

    def measure(
        function: Callable[..., Figures], arguments: tuple[Any, ...], library: str
    ) -> Figures:
        figures = in_fresh_process(function, library, *arguments, args.threads)
        return with_shares(figures, args.threads)

    results: dict[str, Any] = {
        title: side_by_side(
            title, "fastmlp", "scikit-learn", partial(measure, vectorize, case), args.repeats
        )
        for title, case in cases.items()
    }
    results["products"] = side_by_side(
        f"{name}, products",
        "fastmlp",
        "scipy",
        partial(measure, multiply, (labelled,)),
        args.repeats,
    )
    times = results["growth"] = in_fresh_process(growth, text, args.threads)
    print(f"\nTen times the documents take {times['all'] / times['tenth']:.1f} times as long.")
    return results
