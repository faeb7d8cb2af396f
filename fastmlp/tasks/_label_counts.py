"""Counts of right and wrong labels, and the tables that a report makes of them."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

Assessment = dict[str, Any]
Counts = Counter[str]
Labels = frozenset[str]
Outcomes = Counter[tuple[Labels, Labels]]  # the rows with these true labels, and these found

NO_LABEL = "(none)"
LISTED, _MATRIX_LABELS = 10, 25


def label_set(own: Any) -> Labels:
    """Return a row's labels as strings, since one file may write 1 where another has "1"."""
    return frozenset(map(str, own if isinstance(own, list) else [own]))


def outcomes_of(truth: Iterable[Any], found: Iterable[Any]) -> Outcomes:
    """Count the rows by their true and their found labels."""
    return Counter(zip(map(label_set, truth), map(label_set, found), strict=True))


def set_counts(outcomes: Outcomes) -> list[Counts]:
    """Return how often each label was right, was found, and is true."""
    counts = [Counts() for _ in range(3)]
    for (true, found), n_rows in outcomes.items():
        for counter, labels in zip(counts, (true & found, found, true), strict=True):
            for label in labels:
                counter[label] += n_rows
    return counts


def per_class(right: Counts, given: Counts, true: Counts) -> list[dict[str, Any]]:
    """Return each label's scores."""
    return [
        {
            "label": label,
            "precision": right[label] / max(given[label], 1),
            "recall": right[label] / max(true[label], 1),
            "f1": 2 * right[label] / (given[label] + true[label]),
            "support": true[label],
        }
        for label in sorted(given | true)
    ]


def label_scores(outcomes: Outcomes, form: str) -> dict[str, float]:
    """Return the figures for labels in this form. The main one comes first."""
    right, given, true = counts = set_counts(outcomes)
    macro = [row["f1"] for row in per_class(*counts) if row["support"]] or [0]
    single = form == "single" and true.total() == outcomes.total()
    micro = 2 * right.total() / max(given.total() + true.total(), 1)
    return {"accuracy" if single else "micro-F1": micro, "macro-F1": float(np.mean(macro))}


def confusions(pairs: Counter[tuple[str, str]]) -> Assessment:
    """List the commonest confusions, and tabulate the labels that are most confused."""
    wrong = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    every = dict.fromkeys(chain.from_iterable([*(pair for pair, _ in wrong), *pairs]))
    labels = sorted(list(every)[:_MATRIX_LABELS])
    counts = [[pairs[true, found] for found in labels] for true in labels]
    return {
        "confusions": [{"true": a, "predicted": b, "count": n} for (a, b), n in wrong[:LISTED]],
        "matrix": {"labels": labels, "counts": counts, "labels_left_out": len(every) - len(labels)},
    }


def speller(known: list[str]) -> Callable[[Labels], Labels]:
    """Match 1.0 to 1 and TRUE to True, since tools save the same label differently."""

    def loosely(label: str) -> str:
        return label.lower() if label.lower() in ("true", "false") else label.removesuffix(".0")

    spellings = {loosely(label): label for label in known} | {label: label for label in known}
    return cache(
        lambda own: frozenset(spellings.get(x) or spellings.get(loosely(x), x) for x in own)
    )
