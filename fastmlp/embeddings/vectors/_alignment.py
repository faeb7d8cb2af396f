"""Rotates one set of vectors onto another, by solving the orthogonal Procrustes problem."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.embeddings.vectors._keyed_table import (
    AnyTable,
    Key,
    KeyedTable,
    checked_keys,
    untrained_rows,
)
from fastmlp.embeddings.vectors.search._batches import listed_keys, rows_of
from fastmlp.embeddings.vectors.search._nearest import Rows, unit_rows
from fastmlp.io._formats.array_file import row_blocks

# To bound memory, this many pairs of vectors are multiplied at a time.
_PAIRS_AT_ONCE = 8192


def find_rotation(
    source: KeyedTable, target: KeyedTable, anchors: Iterable[Key] | None
) -> NDArray[np.float64]:
    """Return the orthogonal matrix that takes the shared keys' unit vectors nearest to `target`'s.

    It is U Vᵀ, where U S Vᵀ is the singular value decomposition of sourceᵀ target.
    """
    if not hasattr(target, "key_to_index"):
        raise TypeError(f"other must be KeyedVectors, such as a model's wv, not {target!r:.60}")
    size = source.vector_size
    if target.vector_size != size:
        raise ValueError(
            f"vectors of size {size} cannot be rotated onto vectors of size {target.vector_size}; "
            "train both with the same vector_size"
        )
    keys = checked_keys(source)
    if anchors is not None:
        keys = list(dict.fromkeys(listed_keys("anchors", anchors)))
    ours, theirs = _trained_rows(source, keys), _trained_rows(target, keys)
    shared = np.flatnonzero((ours >= 0) & (theirs >= 0))

    products, n_used = np.zeros((size, size)), 0
    for start in range(0, len(shared), _PAIRS_AT_ONCE):
        part = shared[start : start + _PAIRS_AT_ONCE]
        first, second = source.vectors[ours[part]], target.vectors[theirs[part]]
        if not (np.isfinite(first).all() and np.isfinite(second).all()):
            raise ValueError("the vectors hold nan or infinity")
        products += unit_rows(first).T.astype(np.float64) @ unit_rows(second)
        n_used += int((first.any(axis=1) & second.any(axis=1)).sum())
    if n_used < size:
        raise ValueError(
            f"a rotation in {size} dimensions needs at least {size} shared keys, and only "
            f"{n_used:,} of the {len(keys):,} {'keys' if anchors is None else 'anchors'} have a "
            "trained vector in both sets"
        )
    left, _, right = np.linalg.svd(products)
    return np.asarray(left @ right)


def _trained_rows(table: KeyedTable, keys: list[Any]) -> Rows:
    """Return each key's row, or -1 if it has none or its vector is still random."""
    rows = rows_of(table, keys)
    if (untrained := untrained_rows(table)) is not None:
        rows[np.isin(rows, np.flatnonzero(untrained))] = -1
    return rows


def rotated_copy(
    table: AnyTable, matrices: Iterable[NDArray[Any]], rotation: NDArray[np.float64]
) -> AnyTable:
    """Return a deep copy of a table, in which the rows of these `matrices` are rotated."""
    rotated = {}
    for matrix in matrices:
        rotated[id(matrix)] = new = np.empty(matrix.shape, matrix.dtype)
        for block in row_blocks(matrix):
            new[block] = matrix[block] @ rotation
    # deepcopy takes these for the copies that it has already made, so no matrix is copied twice.
    return copy.deepcopy(table, rotated)
