"""TF-IDF weights for a matrix of counts."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.feature_extraction import text as sklearn_text
from sklearn.utils.validation import check_is_fitted, validate_data

from fastmlp._native.tfidf import weigh_counts
from fastmlp._util.cores import count_jobs
from fastmlp._util.csr import CsrInput, as_buffer
from fastmlp._util.threads import run_slices
from fastmlp.io._formats.estimator_file import SavedEstimator
from fastmlp.text._tfidf.count_vectorizer import csr_type

_CONSTRAINTS = sklearn_text.TfidfTransformer._parameter_constraints  # noqa: SLF001
_SLICE_ENTRIES = 1 << 18


@dataclass(repr=False, eq=False, kw_only=True)
class TfidfTransformer(SavedEstimator, sklearn_text.TfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[misc]
    """Turn a matrix of counts into TF-IDF weights, as `TfidfVectorizer` does after counting.

    Parameters
    ----------
    norm, use_idf, smooth_idf, sublinear_tf, n_jobs
        As in `TfidfVectorizer`.

    Attributes
    ----------
    idf_ : ndarray of shape (n_terms,)
        Each term's weight, if `use_idf`.

    Examples
    --------
    >>> TfidfTransformer(norm="l1").fit_transform([[1, 3], [2, 2]]).toarray().tolist()
    [[0.25, 0.75], [0.5, 0.5]]
    """

    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False
    n_jobs: int | None = None

    _saved_as = "TfidfTransformer"
    _parameter_constraints: ClassVar[dict[str, Any]] = {**_CONSTRAINTS, "n_jobs": "no_validation"}

    def transform(self, X: Any, copy: bool = True) -> Any:
        """Weigh counts.

        Parameters
        ----------
        X : sparse matrix or array-like of shape (n_documents, n_terms)
            The counts.
        copy : bool, default=True
            If False, a CSR matrix of floats is changed in place.

        Returns
        -------
        CSR matrix of shape (n_documents, n_terms)
        """
        check_is_fitted(self)
        self._validate_params()
        floats, workers = [np.float64, np.float32], count_jobs(self.n_jobs)
        X = validate_data(self, X, accept_sparse="csr", dtype=floats, copy=copy, reset=False)
        X = X if type(X) is csr_type() else csr_type()(X)
        idf = as_buffer(self.idf_, np.float64) if self.use_idf else None
        X.data, columns = as_buffer(X.data, X.dtype), as_buffer(X.indices, np.int32)

        def weigh(_: int, rows: slice) -> None:
            starts = as_buffer(X.indptr[rows.start : rows.stop + 1], np.int64)
            weigh_counts(starts, columns, X.data, idf, self.sublinear_tf, self.norm)

        run_slices(weigh, CsrInput("X", X).split(_SLICE_ENTRIES), workers)
        if not np.isfinite(X.data).all():
            raise ValueError(
                "a weight is not finite: a count is negative with sublinear_tf=True, or a term was "
                "in no document when fitting with smooth_idf=False"
            )
        return X
