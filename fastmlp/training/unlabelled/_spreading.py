"""Spreads answers over a graph of nearest neighbours.

This is label propagation in which each unlabelled text is also drawn towards a first guess.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._util.threads import run_slices
from fastmlp.network._labels import Array, Floats

# Each text is joined to this many others. This and the next were tuned on banking77 and CLINC150.
_NEIGHBOURS = 10
# An edge weighs this power of its cosine.
_POWER = 3
# Answers are spread for this many steps.
_STEPS = 8
# A thread compares this many rows with all the others at a time.
_ROWS_AT_ONCE = 256


def neighbour_graph(units: Floats, workers: int) -> Any:
    """Return a sparse matrix that averages over each row's neighbours, in either direction."""
    n_rows = len(units)
    count = min(_NEIGHBOURS, len(units) - 1)
    columns = np.empty((n_rows, count), np.int32)
    weights = np.empty((n_rows, count), np.float32)

    def fill(_: int, start: int) -> None:
        part = slice(start, start + _ROWS_AT_ONCE)
        cosines = units[part] @ units.T
        np.fill_diagonal(cosines[:, start:], -1)
        columns[part] = np.argpartition(cosines, -count, axis=1)[:, -count:]
        weights[part] = np.take_along_axis(cosines, columns[part], 1).clip(0) ** _POWER

    run_slices(fill, range(0, n_rows, _ROWS_AT_ONCE), workers)
    starts = count * np.arange(n_rows + 1)
    edges = sparse.csr_array((weights.ravel(), columns.ravel(), starts), (n_rows, n_rows))
    # A text that is like no other keeps its own answer.
    edges = edges + edges.T + np.float32(1e-6) * sparse.eye_array(n_rows, dtype=np.float32)
    return sparse.csr_array(edges.multiply(1 / edges.sum(axis=1)[:, None]))


def spread(graph: Any, first: Array, known: Array, answers: Array, strength: float) -> Array:
    """Return values that are each a mean of a `first` guess and, by `strength`, the neighbours'.

    The `known` rows keep their `answers`.
    """
    values = first.copy()
    anchor = np.float32(1 - strength) * first
    values[known] = answers
    for _ in range(_STEPS if strength else 0):
        values = graph @ values
        values *= np.float32(strength)
        values += anchor
        values[known] = answers
    return values
