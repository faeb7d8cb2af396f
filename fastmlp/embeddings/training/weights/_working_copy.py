"""Matrices as the kernels take them, and padded copies of the weights for replicas and scoring."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import LINE_FLOATS
from fastmlp._util.memory import aligned_zeros
from fastmlp.embeddings.training.weights._weights import Weights, split_sums
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.io._formats.array_file import row_blocks

# The rows of each matrix that a call writes. With sums in `wv`, inputs and outputs have the same.
Selection = Mapping[str, NDArray[np.intp]]


class WorkingRows(NamedTuple):
    """A matrix in training, which is the model's own or a copy."""

    rows: VectorMatrix  # contiguous, with any padding
    shared: VectorMatrix  # without it


Copies = dict[str, WorkingRows]


def padded(dim: int) -> int:
    """Return the floats in a row of whole cache lines."""
    return -(-dim // LINE_FLOATS) * LINE_FLOATS


def padded_like(matrix: VectorMatrix, every_row: bool) -> WorkingRows:
    """Return zeros to copy a matrix into. Unless `every_row` is to be, only those take memory."""
    n_rows, dim = matrix.shape
    rows = aligned_zeros((n_rows, padded(dim)), huge_pages=every_row)
    return WorkingRows(rows, rows[:, :dim])


def blocks_of(
    matrix: VectorMatrix, rows: NDArray[np.intp] | None
) -> Iterator[slice | NDArray[np.intp]]:
    """Cut these rows of a matrix, or all, into blocks of a few megabytes."""
    if rows is None:
        return row_blocks(matrix)
    return (rows[block] for block in row_blocks(matrix[: len(rows)]))


def copy_rows(target: VectorMatrix, source: VectorMatrix, rows: NDArray[np.intp] | None) -> None:
    """Copy these rows, or all."""
    for block in blocks_of(target, rows):
        target[block] = source[block]


def check_finite(largest: float) -> float:
    """Return the largest magnitude among some weights, unless that shows them to be unusable."""
    if not math.isfinite(largest):
        raise ValueError("the model's vectors hold nan or infinity")
    return largest


def copy_weights(weights: Weights, names: Iterable[str], selection: Selection | None) -> Copies:
    """Return copies of the selected rows, or of all, with input vectors in place of any sums."""
    copies = {}
    with weights.lock:
        for name in names:
            copy = copies[name] = padded_like(weights[name], not selection)
            for block in blocks_of(copy.shared, selection[name] if selection else None):
                copy.shared[block] = values = weights[name][block]
                check_finite(np.abs(values).max())
        take_sums_apart(weights, copies, selection)
    return copies


def take_sums_apart(
    weights: Weights,
    matrices: Copies,
    selection: Selection | None,
    moving: NDArray[np.bool_] | None = None,
) -> None:
    """Turn any sums in the selected rows of `matrices`, or in all, into input vectors."""
    if weights.sums is None:
        return
    inputs, trained = matrices["inputs"].shared, matrices.get("outputs")
    for block in blocks_of(weights.outputs, selection["inputs"] if selection else None):
        vectors = inputs[block]
        outputs = trained.shared[block] if trained else weights.outputs[block].copy()
        split_sums(vectors, outputs, weights.sums[block], True if moving is None else moving[block])
        if selection:  # These rows were gathered, where a slice is a view.
            inputs[block] = vectors
            if trained:
                trained.shared[block] = outputs
