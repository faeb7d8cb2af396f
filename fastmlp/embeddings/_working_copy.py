"""A weight matrix laid out for training."""

import contextlib
import mmap

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import LINE_FLOATS

Matrix = NDArray[np.float32]


class WorkingCopy:
    """Rows padded to cache lines, then each worker's hot rows (see csrc/train/hot_rows.h)."""

    def __init__(self, matrix: Matrix, workers: int, hot_rows: int) -> None:
        n_rows, dim = matrix.shape
        stride = -(-dim // LINE_FLOATS) * LINE_FLOATS
        size = 4 * (n_rows + 2 * workers * hot_rows) * stride
        try:
            memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        except OSError:
            raise MemoryError(f"no memory to train {n_rows:,} vectors of size {dim}") from None
        # Rows are visited at random, so small pages would mostly miss the TLB.
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        self.rows = np.frombuffer(memory, np.float32).reshape(-1, stride)
        self.shared = self.rows[:n_rows, :dim]
        self.shared[:] = matrix
        self._hot = self.rows[n_rows:].reshape(workers, 2, hot_rows, stride)[..., :dim]
        self._hot[:] = matrix[:hot_rows]

    def largest(self) -> float:
        """Return the largest magnitude, or NaN if there is one."""
        return float(np.maximum(self.rows.max(), -self.rows.min()))

    def copy_to(self, matrix: Matrix) -> None:
        """Write the weights out, with the changes that workers have not merged yet."""
        matrix[:] = self.shared
        for own, base in self._hot:
            matrix[: len(own)] += own - base
