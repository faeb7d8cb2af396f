"""Scores with columns beside the text, and with features of each token. Each is a mean of 3 seeds.

Run it as ``python -m benchmarks.columns [tickets] [useless] [chunks]``.
"""

import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

from benchmarks.harness import DATA
from fastmlp import TextClassifier, TextRegressor, WindowTagger
from fastmlp.io import read_conll, read_labeled

SEEDS = range(3)
NUMBERS, CATEGORIES = ["amount", "balance", "days"], ["plan", "is_repeat", "region"]
TEST_TICKETS = 3000
HELD_SENTENCES = 1800


def show(name: str, scores: Iterable[float]) -> None:
    print(f"{name:<60}{100 * np.mean(list(scores)):.1f}", flush=True)


def linear_peer(regress: bool) -> Any:
    """Return a linear model whose penalty is chosen by cross-validation."""
    numbers = make_pipeline(QuantileTransformer(n_quantiles=100), SimpleImputer(add_indicator=True))
    columns = make_column_transformer(
        (TfidfVectorizer(sublinear_tf=True), "text"),
        (numbers, NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
    )
    model = linear_model.Ridge() if regress else linear_model.LogisticRegression(max_iter=1000)
    grid = {"alpha" if regress else "C": [0.1, 0.3, 1, 3, 10]}
    return make_pipeline(columns, GridSearchCV(model, grid, cv=3))


def tree_peer(regress: bool) -> Any:
    """Return boosted trees, which need a dense matrix and so get only the commonest words."""
    columns = make_column_transformer(
        (TfidfVectorizer(max_features=100), "text"),
        ("passthrough", NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
        sparse_threshold=0,
    )
    kind = "Regressor" if regress else "Classifier"
    return make_pipeline(columns, getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0))


def tickets() -> None:
    """Learn made-up tickets' priority, and the hours that they took."""
    made_up = import_module("tests.support.made_up_tickets").made_up_tickets
    for n_rows in (500, 5000):
        sets = [made_up(n_rows + TEST_TICKETS, 100 + seed) for seed in SEEDS]
        for regress, ours in ((False, TextClassifier), (True, TextRegressor)):
            models = {
                "fastmlp, text alone": ours(random_state=0),
                "fastmlp": ours(random_state=0),
                "ColumnTransformer, linear": linear_peer(regress),
                "ColumnTransformer, trees": tree_peer(regress),
            }
            for name, model in models.items():
                scores = []
                for frame, *answers in sets:
                    X, y = frame["text"] if "alone" in name else frame, answers[regress]
                    scores.append(model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]))
                show(f"{n_rows} tickets, {'R2' if regress else 'accuracy'}: {name}", scores)


def with_useless_columns(texts: list[str], rng: np.random.Generator) -> Any:
    pandas = import_module("pandas")
    columns = {f"number {n}": rng.lognormal(0, 2, len(texts)) for n in range(5)}
    for count in (2, 5, 30, 300, 3000):
        columns[f"one of {count}"] = pandas.Categorical(rng.integers(count, size=len(texts)))
    return pandas.DataFrame({"text": texts} | columns)


def useless() -> None:
    """Add ten random columns to real texts."""
    for files in ("banking77/{}.csv", "polarity/{}.txt"):
        (X, y), (X_test, y_test) = (read_labeled(DATA / files.format(n)) for n in ("train", "test"))
        plain, wide = [], []
        for seed in SEEDS:
            model, rng = TextClassifier(random_state=seed), np.random.default_rng(seed)
            plain.append(model.fit(X, y).score(X_test, y_test))
            model.fit(with_useless_columns(X, rng), y)
            wide.append(model.score(with_useless_columns(X_test, rng), y_test))
        show(f"{files.partition('/')[0]}: text alone", plain)
        show(f"{files.partition('/')[0]}: with ten useless columns", wide)


def chunks() -> None:
    """Chunk the last sentences of CoNLL-2000's training file, having learned from the first."""
    (path,) = (DATA / "conll2000").glob("train*")
    for name, columns in (("words alone", None), ("with parts of speech", 1)):
        X, y = read_conll(path, feature_columns=columns)
        for n in (500, len(X) - HELD_SENTENCES):
            models = (WindowTagger(random_state=seed).fit(X[:n], y[:n]) for seed in SEEDS)
            scores = (model.score(X[-HELD_SENTENCES:], y[-HELD_SENTENCES:]) for model in models)
            show(f"{n} sentences, span F1: {name}", scores)


SUITES: dict[str, Callable[[], None]] = {"tickets": tickets, "useless": useless, "chunks": chunks}

if __name__ == "__main__":
    for suite in sys.argv[1:] or SUITES:
        SUITES[suite]()
