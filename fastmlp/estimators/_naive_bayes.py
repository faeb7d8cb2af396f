"""Naive Bayes, as linear models whose weights come from counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fastmlp._util.checks import check_flag, check_real, warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.memory import check_memory
from fastmlp._util.public import document
from fastmlp._util.signals import exclusively
from fastmlp.data import _matrices as _inputs
from fastmlp.data._class_targets import check_partial
from fastmlp.data._labels import encode_labels
from fastmlp.estimators._docs import METHOD_DOCS
from fastmlp.estimators._fit_data import read_weighted_rows
from fastmlp.estimators._publishing import Estimator
from fastmlp.network._labels import SCORES_AT_ONCE, LabelEncoder
from fastmlp.sparse import matmul, matvec

Float64s = NDArray[np.float64]

# Up to this many classes are counted in one product, with a column of weights for each.
_FEW_CLASSES = 8
# Stands for the logarithm of zero among linear weights, where 0 times it must be 0.
_IMPOSSIBLE = -1e9


def _non_negative(values: Float64s) -> bool:
    return bool(0 <= values.min() <= values.max() < np.inf)


def _count(
    X: Any, numbers: NDArray[Any], weights: Float64s, n_classes: int, n_jobs: Any
) -> Float64s:
    """Return the weighted sum of each class's rows."""
    counts = np.zeros((n_classes, X.shape[1]))
    if n_classes <= _FEW_CLASSES:
        columns = (numbers[:, None] == np.arange(n_classes)) * weights[:, None]
        if sparse.issparse(X):
            return np.asarray(counts + matmul(X, columns, transpose=True, n_jobs=n_jobs).T)
        return np.asarray(counts + columns.T @ X)
    order = np.argsort(numbers, kind="stable")
    for number, rows in enumerate(np.split(order, np.bincount(numbers).cumsum()[:-1])):
        if sparse.issparse(X) and len(rows):
            counts[number] = matvec(X[rows], weights[rows], transpose=True, n_jobs=n_jobs)
        elif len(rows):
            counts[number] = weights[rows] @ X[rows]
    return counts


@dataclass(repr=False, eq=False, kw_only=True)
class _NaiveBayes(ClassifierMixin, Estimator):  # type: ignore[misc]
    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    n_jobs: int | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.poor_score = True
        return tags

    def _features(self, values: NDArray[Any], training: bool) -> NDArray[Any]:
        """Return a matrix's values as they are counted."""
        raise NotImplementedError

    def _totals(self, smoothed: Float64s, alpha: Any) -> Float64s:
        """Return the denominators that turn each class's smoothed counts into probabilities."""
        raise NotImplementedError

    def _linear(self) -> tuple[Float64s, Float64s]:
        """Return the weights and biases that give each class's joint log-likelihood."""
        raise NotImplementedError

    def _matrix(self, X: Any, training: bool, name: str = "X") -> Any:
        values = self._features(_inputs.finite(X, name, np.float64), training)
        if sparse.issparse(X):
            return sparse.csr_array((values, X.indices[: len(values)], X.indptr), X.shape)
        return values

    def _alpha(self) -> Any:
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.shape not in ((), (self.n_features_in_,)) or not _non_negative(alpha):
            raise ValueError("alpha must be at least 0: one number, or one for each feature")
        if alpha.min() < 1e-10 and not check_flag("force_alpha", self.force_alpha):
            warn("alpha is too small and was raised to 1e-10; force_alpha=True keeps it")
            return np.maximum(alpha, 1e-10)
        return alpha

    def _priors(self) -> Float64s:
        if self.class_prior is not None:
            priors = np.asarray(self.class_prior, np.float64)
            if priors.shape != self.classes_.shape or not _non_negative(priors):
                raise ValueError(f"class_prior must be {len(self.classes_)} probabilities")
            return priors
        counts: Float64s = self.class_count_
        counts = counts if check_flag("fit_prior", self.fit_prior) else np.ones_like(counts)
        return np.asarray(counts / counts.sum())

    def _add(self, X: Any, y: Any, sample_weight: Any, resume: bool, classes: Any) -> None:
        """Add rows to a draft's counts. The arrays that it had are not written to."""
        X, y, weights, _, suffix = read_weighted_rows(self, (X, y, sample_weight), not resume)
        known = self._labels() if resume else None
        labels, numbers = encode_labels(y, f"y{suffix}", known, classes)
        n_classes = len(labels.classes)
        size = 32 * n_classes * X.shape[1]
        check_memory(size, f"counting {n_classes} classes", "use fewer features")
        weights = np.ones(len(y)) if weights is None else weights
        X = self._matrix(X, True, f"X{suffix}")
        counts = _count(X, numbers, weights, n_classes, count_jobs(self.n_jobs))
        sizes: Any = np.bincount(numbers, weights, n_classes)
        if resume:
            sizes += self.class_count_
            counts += self.feature_count_
        self.classes_: Any = labels.classes
        self.class_count_: Float64s = sizes
        self.feature_count_: Float64s = counts
        alpha = self._alpha()
        smoothed = counts + alpha
        totals = self._totals(smoothed, alpha)
        if not np.isfinite(totals).all():
            raise ValueError("the counts overflow; scale X down")
        with np.errstate(divide="ignore"):
            np.divide(smoothed, totals, out=smoothed, where=totals > 0)
            self.feature_log_prob_ = np.log(smoothed, out=smoothed)
            self.class_log_prior_ = np.log(self._priors())

    def _fit(self, X: Any, y: Any, sample_weight: Any, resume: bool, classes: Any = None) -> Self:
        with exclusively(self, "fit"):
            draft: Self = self._draft(resume)
            draft._add(X, y, sample_weight, resume, classes)
            self._publish(draft)
        return self

    def _labels(self) -> LabelEncoder:
        return LabelEncoder(np.asarray(self.classes_))

    def _scored(self, X: Any, most: float) -> Iterator[tuple[LabelEncoder, Float64s]]:
        """Yield the classes and joint log-likelihoods, about `most` at a time, from one fit."""
        model: Self = self._fitted_snapshot()
        X = model._matrix(_inputs.read(model, X, reset=False), False)
        (weights, biases), n_rows = model._linear(), X.shape[0]
        # Each product copies the weights, so it must give at least as many scores.
        step = int(min(max(most, weights.size) / len(biases) + 1, n_rows))
        for start in range(0, n_rows, step):
            rows = X if step == n_rows else X[start : start + step]
            if sparse.issparse(rows):
                yield model._labels(), matmul(rows, weights.T, n_jobs=self.n_jobs) + biases
            else:
                yield model._labels(), np.asarray(rows @ weights.T + biases)

    def _scores(self, X: Any) -> tuple[LabelEncoder, Float64s]:
        return next(self._scored(X, np.inf))

    def __fastmlp_gradient_case__(self, seed: int, *data: Any, **options: Any) -> NoReturn:
        raise ValueError("Naive Bayes is fitted by counting, so it has no gradient to check")

    def _check_loaded(self) -> None:
        shape = (len(self.classes_), self.n_features_in_)
        if {self.feature_count_.shape, self.feature_log_prob_.shape} != {shape}:
            raise ValueError(f"the counts do not have the shape {shape}")

    @document(METHOD_DOCS)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the features of each class.

        Parameters
        ----------
        {training_data}

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, resume=False)

    @document(METHOD_DOCS)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows to the counts.

        Parameters
        ----------
        {partial_data}

        Returns
        -------
        self
        """
        check_partial(fitted := self.__sklearn_is_fitted__(), classes)
        return self._fit(X, y, sample_weight, fitted, classes)

    @property
    def coef_(self) -> Float64s:
        """The model's linear weights, in the shape of `LogisticRegression`'s."""
        model: Self = self._fitted_snapshot()
        weights = model._linear()[0]
        return weights[1:] - weights[:1] if len(weights) == 2 else weights.copy()

    @property
    def intercept_(self) -> Float64s:
        """The biases that go with `coef_`."""
        model: Self = self._fitted_snapshot()
        biases = model._linear()[1]
        return biases[1:] - biases[:1] if len(biases) == 2 else biases

    def predict_joint_log_proba(self, X: Any) -> Float64s:
        """Return log P(row, class).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._scores(X)[1]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class of each row of `X`."""
        parts = self._scored(X, SCORES_AT_ONCE)
        return np.concatenate([labels.decode(scores) for labels, scores in parts])

    def predict_proba(self, X: Any) -> Float64s:
        """Return each class's probability for each row of `X`, in the order of ``classes_``."""
        return LabelEncoder.probabilities(*self._scores(X))

    def predict_log_proba(self, X: Any) -> Float64s:
        """Return the logarithms of `predict_proba`."""
        return LabelEncoder.log_probabilities(*self._scores(X))


def _possible(logarithms: Float64s) -> Float64s:
    return logarithms if logarithms.min() > -np.inf else np.maximum(logarithms, _IMPOSSIBLE)


@dataclass(repr=False, eq=False, kw_only=True)
class MultinomialNB(_NaiveBayes):
    """Naive Bayes for counts or TF-IDF weights.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every count.
    force_alpha : bool, default=True
        If False, `alpha` is raised to at least 1e-10.
    fit_prior : bool, default=True
        Whether the classes' priors follow their counts, or are equal.
    class_prior : array-like of shape (n_classes,), optional
        Priors to use instead.
    n_jobs : int, optional
        Threads for sparse products. None means one, and -1 every usable core.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_, feature_count_, feature_log_prob_
        As in scikit-learn.
    coef_, intercept_ : ndarray
        The same model as linear weights, from which `LogisticRegression` can start.

    Examples
    --------
    >>> MultinomialNB().fit([[3, 0], [0, 3]], ["a", "b"]).predict_proba([[1, 0]])
    array([[0.8, 0.2]])
    """

    _saved_as = "MultinomialNB"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _features(self, values: NDArray[Any], training: bool) -> NDArray[Any]:
        if training and values.size and values.min() < 0:
            least = values.min()
            raise ValueError(f"Negative values in data: X holds {least:g}, and must be counts")
        return values

    def _totals(self, smoothed: Float64s, alpha: Any) -> Float64s:
        return np.asarray(smoothed.sum(axis=1, keepdims=True))

    def _linear(self) -> tuple[Float64s, Float64s]:
        return _possible(self.feature_log_prob_), np.maximum(self.class_log_prior_, _IMPOSSIBLE)


@dataclass(repr=False, eq=False, kw_only=True)
class BernoulliNB(_NaiveBayes):
    """Naive Bayes for features that are present or absent.

    Parameters
    ----------
    binarize : float or None, default=0.0
        A feature above this is present. With None, `X` must already hold 0 and 1.
    alpha, force_alpha, fit_prior, class_prior, n_jobs
        As in `MultinomialNB`.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_, feature_count_, feature_log_prob_
        As in scikit-learn.
    coef_, intercept_ : ndarray
        The same model as linear weights on the binarised features.
    """

    binarize: float | None = 0.0

    _saved_as = "BernoulliNB"

    def _matrix(self, X: Any, training: bool, name: str = "X") -> Any:
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return super()._matrix(X, training, name)

    def _features(self, values: NDArray[Any], training: bool) -> NDArray[Any]:
        if self.binarize is not None:
            return (values > check_real("binarize", self.binarize, 0)).astype(np.float64)
        if values.size and not 0 <= values.min() <= values.max() <= 1:
            raise ValueError("with binarize=None, X must hold values from 0 to 1")
        return values

    def _totals(self, smoothed: Float64s, alpha: Any) -> Float64s:
        return np.asarray(self.class_count_[:, None] + 2 * alpha)

    def _linear(self) -> tuple[Float64s, Float64s]:
        with np.errstate(divide="ignore"):
            absent = _possible(np.log1p(-np.exp(np.minimum(self.feature_log_prob_, 0))))
        priors = np.maximum(self.class_log_prior_, _IMPOSSIBLE)
        return _possible(self.feature_log_prob_) - absent, priors + absent.sum(axis=1)
