"""Threaded, vectorised products of SciPy CSR matrices.

Indices may be unsorted or repeated, and 32 or 64 bits wide. A result is float32 where NumPy would
make it so, and float64 otherwise. It never depends on the number of threads.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._util.checks import check_flag, check_integer
from fastmlp._util.cores import count_jobs
from fastmlp._util.csr import CsrInput, as_buffer, float_type
from fastmlp._util.threads import run_slices

__all__ = ["matmul", "matvec", "top_k"]

# A slice has about this many multiply-adds, which take a few milliseconds.
_SLICE_WORK = 1 << 24
# A thread is worth starting only for at least this many multiply-adds.
_THREAD_WORK = 1 << 21
# Reading one non-zero takes as long as this many vectorised multiply-adds.
_NON_ZERO_COST = 8
# From this width up, the threads of a transposed product divide the result's rows between them.
_WIDE = 16
# The distribution of a matrix's column indices is estimated from a sample of about this many.
_SAMPLED_INDICES = 4096


def matvec(
    X: Any, v: ArrayLike, *, transpose: bool = False, n_jobs: int | None = None
) -> NDArray[Any]:
    """Multiply a sparse matrix by a vector.

    Parameters
    ----------
    X : CSR matrix or array of shape (n, m)
        The sparse matrix.
    v : array-like of shape (m,), or (n,) if `transpose`
        The vector.
    transpose : bool, default=False
        Whether to compute ``X.T @ v`` rather than ``X @ v``.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core. Small products use one anyway.

    Returns
    -------
    ndarray of shape (n,), or (m,) if `transpose`

    Raises
    ------
    ValueError
        If the shapes disagree, or `X` has an index out of range or a broken ``indptr``.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> matvec(csr_array([[1.0, 0.0], [2.0, 3.0]]), [10, 1])
    array([10., 23.])
    """
    return _product(X, "v", v, 1, transpose, n_jobs)[:, 0]


def matmul(
    X: Any, W: ArrayLike, *, transpose: bool = False, n_jobs: int | None = None
) -> NDArray[Any]:
    """Multiply a sparse matrix by a dense one.

    Parameters
    ----------
    X : CSR matrix or array of shape (n, m)
        The sparse matrix.
    W : array-like of shape (m, width), or (n, width) if `transpose`
        The dense matrix. It is copied unless it is C-contiguous and of the result's type.
    transpose : bool, default=False
        Whether to compute ``X.T @ W`` rather than ``X @ W``.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core. Small products use one anyway.

    Returns
    -------
    ndarray of shape (n, width), or (m, width) if `transpose`

    Raises
    ------
    ValueError
        If the shapes disagree, or `X` has an index out of range or a broken ``indptr``.
    """
    return _product(X, "W", W, 2, transpose, n_jobs)


def _product(
    X: Any, name: str, operand: Any, ndim: int, transpose: bool, n_jobs: int | None
) -> NDArray[Any]:
    if hasattr(operand, "tocsr"):
        raise TypeError(f"{name} must be dense; top_k searches the product of two sparse matrices")
    matrix = CsrInput("X", X)
    dense = np.asarray(operand)
    workers = count_jobs(n_jobs)
    dtype = float_type(X=matrix.values.dtype, **{name: dense.dtype})
    inner = matrix.n_rows if check_flag("transpose", transpose) else matrix.n_columns
    if dense.ndim != ndim or len(dense) != inner:
        raise ValueError(
            f"{name} has shape {dense.shape}, but X{'.T' * bool(transpose)} needs "
            f"({inner},{' width' * (ndim - 1)}), since X has shape {X.shape}"
        )
    dense = as_buffer(dense if ndim == 2 else dense[:, None], dtype)
    width = dense.shape[1]
    slice_size = _SLICE_WORK / (width + _NON_ZERO_COST)
    if transpose:
        out = np.zeros((matrix.n_columns, width), dtype)
        add = _add_by_owner if width >= _WIDE else _add_by_partial_sums
        add(out, matrix, dense, slice_size, workers)
        return out

    out = np.empty((matrix.n_rows, width), dtype)
    # Rows are independent here, so the slices can depend on the number of threads without changing
    # the result.
    non_zeros_per_thread = _THREAD_WORK / (width + _NON_ZERO_COST)
    workers = max(1, min(workers, int(matrix.size / non_zeros_per_thread)))
    parts = ((matrix.take(rows, dtype), out[rows]) for rows in matrix.split(slice_size, workers))
    run_slices(lambda _, part: part[0].multiply(part[1], dense), parts, workers)
    return out


def _add_by_partial_sums(
    out: NDArray[Any], matrix: CsrInput, dense: NDArray[Any], slice_size: float, workers: int
) -> None:
    """Add X.T @ dense to a narrow result, by summing a partial result for each slice of rows."""

    def partial_sum(worker: int, rows: slice) -> NDArray[Any]:
        total = np.zeros_like(out) if rows.start else out
        matrix.take(rows, out.dtype).add_transposed(total, dense[rows], 0, len(out))
        return total

    def collect(total: NDArray[Any]) -> None:
        if total is not out:  # The first slice adds to `out` directly.
            np.add(out, total, out)

    # The slices determine the rounding, so they must not depend on the number of threads. Each has
    # several non-zeros for every row of the result, or summing the results would dominate.
    slices = matrix.split(max(slice_size / 4, 8 * len(out)))
    run_slices(partial_sum, slices, workers, collect)


def _add_by_owner(
    out: NDArray[Any], matrix: CsrInput, dense: NDArray[Any], slice_size: float, workers: int
) -> None:
    """Add X.T @ dense to a wide result: each thread reads all of X, and adds only to its rows."""
    workers = min(workers, int(matrix.size / slice_size) + 1)
    cuts = {0, len(out)}
    if workers > 1:
        # Quantiles of the column indices give each thread about as many non-zeros.
        sample = np.sort(matrix.columns[: matrix.size : matrix.size // _SAMPLED_INDICES + 1])
        cuts |= set(sample[len(sample) * np.arange(1, workers) // workers].tolist())

    def add_block(rows: slice) -> None:
        block = matrix.take(rows, out.dtype)
        part = dense[rows]
        owners = pairwise(sorted(cut for cut in cuts if 0 <= cut <= len(out)))
        run_slices(lambda _, bounds: block.add_transposed(out, part, *bounds), owners, workers)

    for rows in matrix.split(16 * workers * slice_size):
        add_block(rows)


def top_k(
    A: Any, B: Any, k: int, *, n_jobs: int | None = None
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Find, for each row of `A`, the `k` rows of `B` with the largest dot product.

    ``A @ B.T`` is never built. The memory used is a transposed copy of `B`, and a number for each
    of its rows on each thread. On TF-IDF rows the dot product is the cosine.

    Parameters
    ----------
    A : CSR matrix or array of shape (n_queries, m)
        The queries.
    B : CSR matrix or array of shape (n_candidates, m)
        The rows to search. Each call transposes it, so pass many queries at once.
    k : int
        How many to find. If `B` has fewer rows, all are returned.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core.

    Returns
    -------
    indices : ndarray of shape (n_queries, min(k, n_candidates))
        Rows of `B`, best first and ties by index. Rows that share no column with the query score
        zero, and are listed when too few score more.
    scores : ndarray of the same shape
        Their dot products.

    Raises
    ------
    ValueError
        If the shapes disagree, a matrix is broken, or a value is not finite.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> top_k(csr_array([[1.0, 0.0]]), csr_array([[0.0, 9.0], [2.0, 0.0], [3.0, 1.0]]), 2)
    (array([[2, 1]]), array([[3., 2.]]))
    """
    queries = CsrInput("A", A)
    candidates = CsrInput("B", B)
    workers = count_jobs(n_jobs)
    dtype = float_type(A=queries.values.dtype, B=candidates.values.dtype)
    k = min(check_integer("k", k, 1), candidates.n_rows)
    if queries.n_columns != candidates.n_columns:
        raise ValueError(f"A has {queries.n_columns} columns and B has {candidates.n_columns}")
    for matrix in (queries, candidates):
        values = matrix.values[: matrix.size]
        if matrix.size and not np.isfinite([values.min(), values.max()]).all():
            raise ValueError(f"{matrix.name} holds nan or infinity")
    indices, scores = np.empty((queries.n_rows, k), np.int64), np.empty((queries.n_rows, k), dtype)
    if not k:
        return indices, scores

    for rows in candidates.split(_SLICE_WORK):  # SciPy would transpose it unchecked
        candidates.take(rows, dtype).check()
    transposed = CsrInput("B", B.tocsc().T)
    index = transposed.take(slice(0, transposed.n_rows), dtype)
    sample = queries.columns[: queries.size : queries.size // _SAMPLED_INDICES + 1]
    # Each non-zero of a query visits every candidate that has its column. This is the mean count.
    visits = 0.0
    if transposed.size and len(sample):
        visits = np.diff(transposed.starts).take(sample, mode="clip").mean()
    cost = _NON_ZERO_COST * (1 + visits)
    sums: dict[int, NDArray[Any]] = {}

    def search(worker: int, rows: slice) -> None:
        if worker not in sums:
            sums[worker] = np.zeros(candidates.n_rows, dtype)
        queries.take(rows, dtype).top_k(indices[rows], scores[rows], index, sums[worker])

    run_slices(search, queries.split(_SLICE_WORK / cost, row_cost=100 * k / cost), workers)
    if scores.size and not np.isfinite([scores.min(), scores.max()]).all():
        raise ValueError(f"a dot product is too large for {dtype.__name__}")
    return indices, scores
