"""A user's CSR matrix, checked and handed to the kernels a slice of rows at a time."""

from bisect import bisect
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.sparse import Csr


def float_type(**dtypes: np.dtype[Any]) -> type[np.floating[Any]]:
    """Return float32 if that is what NumPy would promote the named types to, else float64."""
    for name, dtype in dtypes.items():
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise TypeError(f"{name} must hold real numbers of at most 64 bits, not {dtype}")
    return np.float32 if np.result_type(*dtypes.values()) == np.float32 else np.float64


def as_buffer(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Return the array itself if a kernel can read it as `dtype`, else a copy."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


class CsrInput:
    """A checked CSR matrix. Its slices share its memory, unless their type must be converted."""

    def __init__(self, name: str, matrix: Any) -> None:
        if getattr(matrix, "ndim", 2) != 2:
            raise ValueError(
                f"{name} has shape {matrix.shape}, not two dimensions; X[[i]] is a row"
            )
        if getattr(matrix, "format", None) != "csr":
            raise TypeError(
                f"{name} must be a SciPy CSR matrix or array, not {type(matrix).__name__}; "
                "scipy.sparse.csr_array converts it"
            )
        self.name = name
        self.n_rows, self.n_columns = map(int, matrix.shape)
        starts, columns, self.values = map(np.asarray, (matrix.indptr, matrix.indices, matrix.data))
        if starts.dtype.kind not in "iu" or columns.dtype.kind not in "iu":
            raise ValueError(f"{name}.indptr and {name}.indices must be integers")
        if starts.shape != (self.n_rows + 1,) or columns.ndim != 1 or self.values.ndim != 1:
            raise ValueError(f"{name} has shape {matrix.shape}, which its arrays do not fit")
        self.starts = starts
        self.columns = columns
        self.size = int(starts[-1])
        if starts[0] != 0 or not 0 <= self.size <= min(len(columns), len(self.values)):
            raise ValueError(
                f"{name}.indptr runs from {starts[0]} to {self.size}, but there are "
                f"{len(columns)} indices and {len(self.values)} values"
            )

    def split(self, size: float, multiple: int = 1, row_cost: float = 1) -> list[slice]:
        """Cut the rows into slices of similar work, each with at most about `size` non-zeros.

        The number of slices is rounded up to a `multiple`, so that threads get equal numbers. Each
        row counts as `row_cost` extra non-zeros.
        """
        total = self.size + row_cost * self.n_rows
        parts = min((int(total / size / multiple) + 1) * multiple, self.n_rows)
        if parts <= 1:
            return [slice(0, self.n_rows)]
        rows = range(self.n_rows)
        cuts = [
            bisect(
                rows, part * total / parts, key=lambda row: self.starts.item(row) + row_cost * row
            )
            for part in range(1, parts)
        ]
        return [slice(*ends) for ends in pairwise(sorted({0, *cuts, self.n_rows}))]

    def take(self, rows: slice, dtype: Any) -> Csr:
        """Return some rows. They are checked when they are used."""
        starts = self.starts[rows.start : rows.stop + 1].astype(np.int64)
        begin, end = int(starts[0]), int(starts[-1])
        if not 0 <= begin <= end <= self.size:
            self._raise_invalid_index()
        starts -= begin
        index_type = np.int32 if self.columns.dtype == np.int32 else np.int64
        columns = as_buffer(self.columns[begin:end], index_type)
        values = as_buffer(self.values[begin:end], dtype)
        return Csr(starts, columns, values, self.n_columns, self._raise_invalid_index)

    def _raise_invalid_index(self) -> NoReturn:
        """Raise an error that says which index is invalid, after a kernel has found one."""
        falls = np.flatnonzero(self.starts[1:] < self.starts[:-1])
        if len(falls):
            raise ValueError(f"{self.name}.indptr decreases at row {falls[0]}")
        columns = self.columns[: self.size]
        at = int(np.argmax((columns < 0) | (columns >= self.n_columns)))
        row = np.searchsorted(self.starts, at, "right") - 1
        raise ValueError(
            f"{self.name} has the column index {columns[at]} in row {row}, "
            f"but {self.n_columns} columns"
        )
