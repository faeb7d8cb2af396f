"""Arithmetic on vectors of all a network's weights. No result depends on the number of threads."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._native import long_vectors as kernels
from fastmlp._util.threads import run_slices

LongVector = NDArray[np.float32]

# The floats that a thread reads at a time, over all vectors: about half a millisecond.
_PART = 1 << 20


def _parts(length: int, n_vectors: int) -> list[tuple[int, int]]:
    step = (_PART // n_vectors // 1024 + 1) * 1024
    return [(first, min(first + step, length)) for first in range(0, length, step)]


def dots(
    left: Iterable[LongVector], right: Iterable[LongVector], workers: int
) -> NDArray[np.float64]:
    """Return each left vector's dot product with each right one. The longer list goes left."""
    rows, columns = tuple(left), tuple(right)
    total, parts = np.zeros((len(rows), len(columns))), _parts(len(rows[0]), len(rows) + 1)
    with np.errstate(invalid="ignore"):
        run_slices(
            lambda _, part: kernels.dots(rows, columns, *part), parts, workers, total.__iadd__
        )
    return total


def dot(a: LongVector, b: LongVector, workers: int) -> float:
    """Return the dot product."""
    return float(dots([a], [b], workers)[0, 0])


def weighted_sum(
    out: LongVector, weights: ArrayLike, terms: Iterable[LongVector], workers: int
) -> None:
    """Set `out`, which may be one of the terms, to the sum of each weight times its term."""
    factors, vectors = np.array(weights, np.float64), tuple(terms)
    parts = _parts(len(out), len(vectors) + 1)
    run_slices(lambda _, part: kernels.weighted_sum(out, factors, vectors, *part), parts, workers)
