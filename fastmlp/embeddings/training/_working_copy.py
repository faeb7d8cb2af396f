"""A weight matrix laid out for training, and the original while it waits."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from fastmlp._memory import aligned_zeros
from fastmlp._native.word2vec import LINE_FLOATS
from fastmlp.io._array_file import AnyArray, ArrayFile, row_blocks
from fastmlp.io._text import PathLike

Matrix = NDArray[np.float32]

# A larger matrix is never in memory twice.
_SET_ASIDE_BYTES = 48 << 20


def padded(dim: int) -> int:
    """Return the floats in a row of whole cache lines."""
    return -(-dim // LINE_FLOATS) * LINE_FLOATS


class WorkingCopy:
    """Rows padded to cache lines, then each worker's hot rows (see csrc/train/hot_rows.h)."""

    def __init__(self, matrix: AnyArray, workers: int = 1, hot_rows: int = 0) -> None:
        n_rows, dim = matrix.shape
        self.rows = aligned_zeros((n_rows + 2 * workers * hot_rows, padded(dim)))
        self.shared = copy_rows(self.rows[:n_rows, :dim], matrix)
        self.rows[n_rows:].reshape(2 * workers, hot_rows, padded(dim))[:] = self.rows[:hot_rows]

    def largest(self) -> float:
        """Return the largest magnitude, or NaN if there is one."""
        return float(np.maximum(self.rows.max(), -self.rows.min()))


def copy_rows(target: Matrix, source: AnyArray) -> Matrix:
    """Fill `target` a block at a time, and return it."""
    for block in row_blocks(source):
        target[block] = source[block]
    return target


def set_aside(matrix: NDArray[np.floating], folder: PathLike | None) -> AnyArray:
    """Return a large matrix's copy on disk if there is room, and otherwise the matrix."""
    if matrix.nbytes > _SET_ASIDE_BYTES:
        with suppress(OSError):
            stored = ArrayFile.temporary(folder, matrix.dtype, matrix.shape[1])
            for block in row_blocks(matrix):
                stored.append(matrix[block])
            return stored
    return matrix
