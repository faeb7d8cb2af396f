"""The TF-IDF vectorizer."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as sklearn_text

from fastmlp._native.tfidf import Rows
from fastmlp._util.checks import warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.public import document
from fastmlp.text._tfidf import counting
from fastmlp.text._tfidf.count_vectorizer import SHARED_DOCS, CountVectorizer, FittedTerms

_CONSTRAINTS = sklearn_text.TfidfVectorizer._parameter_constraints  # noqa: SLF001


def _idf_of(fitted: FittedTerms) -> NDArray[Any]:
    if fitted.idf is None:
        raise NotFittedError("this TfidfVectorizer has no idf_; fit it with use_idf=True")
    return fitted.idf


@document(SHARED_DOCS)
@dataclass(repr=False, eq=False, kw_only=True)
class TfidfVectorizer(CountVectorizer, sklearn_text.TfidfVectorizer):  # type: ignore[misc]
    """Turn documents into a sparse matrix of TF-IDF weights, in compiled code.

    It takes scikit-learn's arguments, and finds terms as `CountVectorizer` does.

    Parameters
    ----------
    {parameters}
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the matrix.
    norm : {"l2", "l1"} or None, default="l2"
        Each row is scaled to one in this norm.
    use_idf : bool, default=True
        Whether to multiply by ln(documents / documents with the term) + 1.
    smooth_idf : bool, default=True
        Whether to add one to both of those counts.
    sublinear_tf : bool, default=False
        Whether a count c becomes 1 + ln(c).
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core. The result is the same for any number.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term.
    idf_ : ndarray of shape (n_terms,)
        Each term's weight, if `use_idf`.
    fixed_vocabulary_ : bool
        Whether `vocabulary` was given.

    Examples
    --------
    >>> vectorizer = TfidfVectorizer()
    >>> vectorizer.fit_transform(["The cat sat.", "The dog."]).shape
    (2, 4)
    >>> vectorizer.get_feature_names_out().tolist()
    ['cat', 'dog', 'sat', 'the']
    """

    dtype: Any = np.float64
    norm: str | None = "l2"
    use_idf: bool = True
    smooth_idf: bool = True
    sublinear_tf: bool = False

    _saved_as = "TfidfVectorizer"
    _parameter_constraints: ClassVar[dict[str, Any]] = {**_CONSTRAINTS, "n_jobs": "no_validation"}

    def _float_type(self) -> type[np.floating[Any]]:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64

    def _idf_for(self, counted: counting.Counted) -> NDArray[Any] | None:
        if np.dtype(self.dtype) not in (np.float32, np.float64):
            warn(f"dtype={np.dtype(self.dtype)} cannot hold TF-IDF weights; using float64")
        if not self.use_idf:
            return None
        extra = int(self.smooth_idf)
        with np.errstate(divide="ignore"):  # transform refuses a term of infinite weight
            ratios = (counted.n_documents + extra) / (counted.frequencies + extra)
        return np.asarray(np.log(ratios) + 1, self._float_type())

    def _arrays(self, batches: list[Rows], fitted: FittedTerms) -> counting.CsrArrays:
        idf = np.ascontiguousarray(_idf_of(fitted), np.float64) if self.use_idf else None

        def weigh(rows: Rows, columns: NDArray[np.int32], values: NDArray[Any]) -> None:
            rows.weigh(columns, values, idf, self.binary, self.sublinear_tf, self.norm)

        arrays = counting.to_arrays(batches, self._float_type(), count_jobs(self.n_jobs), weigh)
        if self.vocabulary is not None and not np.isfinite(arrays[2]).all():
            raise ValueError(
                "a term of the fixed vocabulary was in no document when fitting, so its weight is "
                "infinite; use smooth_idf=True"
            )
        return arrays

    def __sklearn_is_fitted__(self) -> bool:
        fitted = self._fitted
        return fitted.table is not None and (fitted.idf is not None or not self.use_idf)

    @property
    def idf_(self) -> NDArray[Any]:
        """Each term's inverse document frequency."""
        return _idf_of(self._fitted)

    @idf_.setter
    def idf_(self, idf: ArrayLike) -> None:
        if not self.use_idf:
            raise ValueError("idf_ cannot be set when use_idf=False")
        self._for_transform().check(idf)
        if np.isnan(np.asarray(idf, float)).any():
            raise ValueError("idf_ holds nan")
        self._fitted = replace(self._fitted, idf=np.asarray(idf, self._float_type()))
