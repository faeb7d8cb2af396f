"""Soft labels: a probability, or a count of votes, for each class of each row.

They are "exclusive" if a row has one class, so that its numbers are a distribution. They are
"independent" if each is the probability of one of a row's several labels.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastmlp.network._labels import Array

KINDS = ("auto", "exclusive", "independent")
# An independent soft label counts as true if its probability is at least this.
TRUE_THRESHOLD = 0.5

# Probabilities in 16 bits sum to 1 only this closely.
_LEAST_TOLERANCE = 0.01
# However coarsely they were rounded, numbers further than this from a sum of 1 are no distribution.
_MOST_TOLERANCE = 0.25
# Rounding to more decimals than this moves a sum by less than the least tolerance.
_MOST_DECIMALS = 4
# The number of decimals is detected from this many of the values.
_SAMPLED_VALUES = 100_000


class Tied(str):
    """The first of several `labels` that are equally likely. Any of them is a right answer."""

    labels: list[str]

    @classmethod
    def among(cls, labels: list[str]) -> Self:
        """Return the tie between these labels."""
        tied = cls(labels[0])
        tied.labels = labels
        return tied


def one_hot(classes: Array, width: int) -> Any:
    """Return a sparse matrix with a row for each of these class numbers, and a 1 in its column."""
    ones = np.ones(len(classes), np.float32)
    starts = np.arange(len(classes) + 1)
    return sparse.csr_array((ones, classes, starts), (len(classes), width))


def entry_rows(matrix: Any) -> Array:
    """Return the row of each entry of a CSR matrix."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def row_maxima(matrix: Any) -> Array:
    """Return the largest entry in each row of a CSR matrix that has no negative ones."""
    maxima = np.zeros(matrix.shape[0], matrix.dtype)
    has_any = np.diff(matrix.indptr) > 0
    maxima[has_any] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][has_any])
    return maxima


def entries_from(matrix: Any, least: Any) -> Any:
    """Return a CSR matrix without the entries under `least`, which is one number or one a row."""
    least = np.repeat(least, np.diff(matrix.indptr)) if np.ndim(least) else least
    kept = np.flatnonzero(matrix.data >= least)
    parts = matrix.data[kept], matrix.indices[kept], kept.searchsorted(matrix.indptr)
    return sparse.csr_array(parts, matrix.shape)


def _tolerance(matrix: Any) -> float:
    """Return how far rounding may have moved a row's sum."""
    values = matrix.data[:_SAMPLED_VALUES]
    for decimals in range(1, _MOST_DECIMALS + 1):
        if (np.abs(values - values.round(decimals)) < 1e-6).all():
            most = matrix.shape[1] * 10.0**-decimals / 2
            return float(np.clip(most + 1e-6, _LEAST_TOLERANCE, _MOST_TOLERANCE))
    return _LEAST_TOLERANCE


def rows_off_one(matrix: Any) -> Array:
    """Return the rows of a CSR matrix whose sums are not 1, even allowing for rounding."""
    return np.flatnonzero(np.abs(matrix.sum(axis=1) - 1) > _tolerance(matrix))


def _refuse_entries(matrix: Any, is_wrong: Array, place: Callable[[int], str], why: str) -> None:
    if is_wrong.any():
        at = int(is_wrong.argmax())
        row = int(matrix.indptr.searchsorted(at, "right")) - 1
        raise ValueError(f"{place(row)}: {matrix.data[at]:g} {why}")


def binary_distributions(matrix: Any, place: Callable[[int], str]) -> Any:
    """Return a no and a yes for each row, given a CSR matrix of the probabilities of a yes."""
    is_wrong = ~((matrix.data >= 0) & (matrix.data <= 1))
    _refuse_entries(matrix, is_wrong, place, "is not a probability, from 0 to 1")
    yes = matrix.toarray()
    return sparse.csr_array(np.hstack([1 - yes, yes]))


def probabilities(matrix: Any, kind: str, place: Callable[[int], str]) -> tuple[Any, bool]:
    """Check a CSR matrix of soft labels. Return their probabilities, and whether they exclude.

    `place` says where a row is, for a message.
    """
    is_wrong = ~((matrix.data >= 0) & (matrix.data < 1e30))
    _refuse_entries(matrix, is_wrong, place, "is neither a probability nor a count")
    sums = matrix.sum(axis=1)
    data = matrix.data
    if kind == "auto" and len(off := rows_off_one(matrix)):
        raise ValueError(
            f"{place(int(off[0]))}: the labels are not only 0 and 1, and they sum to "
            f"{sums[off[0]]:.4g}, not 1. If a text has one class, and these are votes or some of "
            "its probabilities, give soft_labels='exclusive' (--soft-labels exclusive). If each is "
            "the probability of a label of its own, give soft_labels='independent'. If they are "
            "separate classes or amounts, train a model for each column, or a regressor"
        )
    if kind == "independent":
        why = "is not a probability, from 0 to 1; divide votes by the number of voters"
        _refuse_entries(matrix, data > 1, place, why)
    elif not sums.all():
        raise ValueError(
            f"{place(int(sums.argmin()))}: every class has 0, and a text must have one; remove "
            "the row, or give soft_labels='independent' if a text may have no label"
        )
    else:
        data = data / np.repeat(sums, np.diff(matrix.indptr))
    result = sparse.csr_array(
        (data.astype(np.float32), matrix.indices.copy(), matrix.indptr.copy()), matrix.shape
    )
    result.eliminate_zeros()
    return result, kind != "independent"
