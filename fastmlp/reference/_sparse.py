"""Products of a CSR matrix, one non-zero at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmlp.reference._graph import Float64Array


def entries(matrix: Any) -> Iterator[tuple[int, int, float]]:
    """Yield the row, column and value of each stored entry."""
    for row in range(matrix.shape[0]):
        for at in range(matrix.indptr[row], matrix.indptr[row + 1]):
            yield row, int(matrix.indices[at]), float(matrix.data[at])


def product(matrix: Any, dense: Float64Array, transpose: bool = False) -> Float64Array:
    """Return matrix @ dense, or matrix.T @ dense, which is the former's backward pass."""
    out = np.zeros((matrix.shape[1 if transpose else 0], *dense.shape[1:]))
    for row, column, value in entries(matrix):
        target, source = (column, row) if transpose else (row, column)
        out[target] += value * np.asarray(dense[source], float)
    return out


def top_k(queries: Any, candidates: Any, k: int) -> tuple[list[list[int]], list[list[float]]]:
    """Return each query's k best candidates, ties by index, and their dot products."""
    scores = product(queries, product(candidates, np.eye(candidates.shape[1])).T)
    best = [np.argsort(-row, kind="stable")[:k].tolist() for row in scores]
    return best, [row[chosen].tolist() for row, chosen in zip(scores, best, strict=True)]
