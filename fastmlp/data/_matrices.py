"""A user's features and weights, checked and put in the form that the kernels read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastmlp._native.network import Examples
from fastmlp._util.csr import CsrInput, as_buffer
from fastmlp.network._design import Design, Layer, Lookup
from fastmlp.network._labels import Array
from fastmlp.network._used_rows import distinct

MAX_COLUMNS = (1 << 31) - 1


def read(
    estimator: BaseEstimator, X: Any, y: Any = "no_validation", *, reset: bool, **options: Any
) -> Any:
    """Return X, or X and y, as arrays or CSR. Values are checked where they are converted."""
    # For a few rows to predict, scikit-learn's checks take longer than the network does.
    plain = type(X) is np.ndarray and X.dtype.char in "fd" and X.size and isinstance(y, str)
    fits = plain and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
    if fits and y == "no_validation" and not hasattr(estimator, "feature_names_in_"):
        return X
    if sparse.issparse(X) and X.format in ("csr", "csc") and X.ndim == 2:
        # SciPy trusts a matrix's indices, and crashes on broken ones.
        matrix = CsrInput("X", X) if X.format == "csr" else CsrInput("X.T", X.T)
        if matrix.values.dtype.kind in "biuf":
            kept = np.float32 if matrix.values.dtype == np.float32 else np.float64
            for rows in matrix.split(1 << 22):
                matrix.take(rows, kept).check()
    options |= {"accept_sparse": "csr", "ensure_all_finite": False}
    return validate_data(estimator, X, y, reset=reset, **options)


def finite(X: Any, name: str = "X", dtype: Any = np.float32) -> Array:
    """Return a dense matrix, or the values of a sparse one, as finite numbers of this type."""
    original = X.data[: X.indptr[-1]] if sparse.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        values = as_buffer(original, dtype)
        # One quick pass: a sum is finite only if every term is.
        if np.isfinite(np.einsum("i->", values.reshape(-1))) or np.isfinite(values).all():
            return values
    at = int(np.argmin(np.isfinite(values)))
    if sparse.issparse(X):
        row = int(np.searchsorted(X.indptr, at, "right")) - 1
        column = X.indices[at]
    else:
        row, column = divmod(at, values.size // len(values))
    found = original.flat[at]
    what = "NaN" if found != found else "infinity" if np.isinf(found) else f"{found:g}"
    advice = "which is too large for float32" if np.isfinite(found) else "and needs finite numbers"
    raise ValueError(f"{name} contains {what} in row {row}, column {column}, {advice}")


def read_weights(weights: Any, n_rows: int, name: str = "sample_weight") -> Array | None:
    """Return a weight for each row, or None for equal ones."""
    if weights is None:
        return None
    values = np.asarray(weights, np.float64)
    values = np.full(n_rows, values) if values.ndim == 0 else values
    if values.shape != (n_rows,):
        raise ValueError(f"{name}.shape == {values.shape}, expected {(n_rows,)}")
    fine = (values >= 0) & (values < 1e30)
    if not fine.all():
        row = int(np.argmin(fine))
        raise ValueError(f"{name} is {values[row]} in row {row}; it must be from 0 to 1e30")
    if not values.max() > 1e-30:
        raise ValueError(f"every weight in {name} is zero; at least one must be non-zero")
    return values


def to_examples(
    X: Any, targets: Array | None = None, weights: Any = None, name: str = "X"
) -> Examples:
    """Return the rows of a matrix that `read` has passed."""
    weights = None if weights is None else as_buffer(weights, np.float32)
    if not sparse.issparse(X):
        return Examples(len(X), finite(X, name), (), targets, weights)
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"{name} has {X.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}")
    values = finite(X, name)
    entries = X.indptr.astype(np.int64), as_buffer(X.indices[: len(values)], np.int32), values
    return Examples(X.shape[0], None, [entries], targets, weights)


def design_for(
    X: Any, layers: tuple[Layer, ...], head: str, dropout: float = 0, **options: Any
) -> Design:
    """Return the network that reads `X`. Either way, its first matrix is ``weights0``."""
    if not sparse.issparse(X):
        return Design(layers, head, X.shape[1], dropout, **options)
    table = Lookup("weights0", X.shape[1], layers[0].width, dropout=dropout)
    return Design(layers, head, lookups=(table,), **options)


def used_columns(examples: Examples, n_columns: int) -> NDArray[np.intp]:
    """Return the columns that hold anything."""
    if examples.dense is None:
        return distinct(n_columns, examples.entries[0][1])
    if examples.dense[:64].any(axis=0).all():
        return np.arange(n_columns)
    return np.flatnonzero(examples.dense.any(axis=0))


def result_type(X: Any) -> Any:
    """Return the type of results for this input, as in scikit-learn."""
    return np.float32 if X.dtype == np.float32 else np.float64
