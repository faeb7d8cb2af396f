"""A weight matrix laid out for training."""

import numpy as np
from numpy.typing import NDArray

from fastmlp._memory import aligned_zeros
from fastmlp._native.word2vec import LINE_FLOATS

Matrix = NDArray[np.float32]


class WorkingCopy:
    """Rows padded to cache lines, then each worker's hot rows (see csrc/train/hot_rows.h)."""

    def __init__(self, matrix: Matrix, workers: int, hot_rows: int) -> None:
        n_rows, dim = matrix.shape
        stride = -(-dim // LINE_FLOATS) * LINE_FLOATS
        self.rows = aligned_zeros((n_rows + 2 * workers * hot_rows, stride))
        self.shared = self.rows[:n_rows, :dim]
        self.shared[:] = matrix
        self.rows[n_rows:].reshape(2 * workers, hot_rows, stride)[:] = self.rows[:hot_rows]

    def largest(self) -> float:
        """Return the largest magnitude, or NaN if there is one."""
        return float(np.maximum(self.rows.max(), -self.rows.min()))
