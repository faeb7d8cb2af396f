"""What the classifiers among the network's estimators share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from fastmlp.network._estimator import Factors, NetworkEstimator
from fastmlp.network._labels import class_numbers, class_weights, find_classes, read_labels
from fastmlp.network._scoring import log_probabilities, probabilities


class NetworkClassifier(ClassifierMixin, NetworkEstimator):  # type: ignore[misc]
    """Two classes have one output, and more have one each, as do the columns of a label matrix."""

    class_weight: Any
    classes_: NDArray[Any]
    _multilabel = False
    _also_saved = (*NetworkEstimator._also_saved, "_multilabel")  # type: ignore[assignment]

    def _n_outputs(self) -> int:
        return 1 if len(self.classes_) == 2 and not self._multilabel else len(self.classes_)

    def _head(self) -> str:
        return "sigmoid" if self._multilabel or len(self.classes_) == 2 else "softmax"

    def _to_targets(self, numbers: NDArray[np.int32]) -> NDArray[Any]:
        return numbers if self._head() == "softmax" else numbers[:, None].astype(np.float32)

    def _to_numbers(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Return the classes' numbers, or the label matrix, that targets or scores stand for."""
        if outputs.ndim == 1:
            return outputs
        if self._multilabel:
            return (outputs > 0).astype(int)
        return (outputs[:, 0] > 0).astype(int) if outputs.shape[1] == 1 else outputs.argmax(axis=1)

    def _read_targets(self, y: Any, name: str, fresh: bool, classes: Any = None) -> NDArray[Any]:
        y = read_labels(y, name)
        if y.ndim == 2 and not self.__sklearn_tags__().classifier_tags.multi_label:
            raise ValueError(f"{name} should be a 1d array; MLPClassifier takes several labels")
        if fresh:
            self.classes_, self._multilabel = find_classes(y, classes), y.ndim == 2
        elif classes is not None and not np.array_equal(find_classes(y, classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as on the first call")
        needed = (len(self.classes_),) if self._multilabel else ()
        if y.shape[1:] != needed:
            raise ValueError(f"{name} has shape {y.shape}, but the model has {(len(y), *needed)}")
        if self._multilabel:
            return np.ascontiguousarray(y, np.float32)
        return self._to_targets(class_numbers(y, self.classes_, name))

    def _weigh(self, targets: NDArray[Any], weights: Any) -> tuple[Factors | None, Any]:
        if self.class_weight is None:
            return None, None
        each = class_weights(self.class_weight, self.classes_, self._to_numbers(targets), weights)
        if self._multilabel:
            return None, each.astype(np.float32)
        return lambda targets: each[self._to_numbers(targets)], None

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        return None if self._multilabel else self._to_numbers(targets)

    def _score_outputs(self, scores: NDArray[Any], targets: NDArray[Any], weights: Any) -> float:
        right = self._to_numbers(scores) == self._to_numbers(targets)
        return float(np.average(right.reshape(len(right), -1).all(axis=1), weights=weights))

    def _check_partial(self, classes: Any) -> None:
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit")
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight='balanced' is not supported for partial_fit, which sees only part "
                "of the data; pass a dict"
            )

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_labels) if fitted on a label matrix
        """
        numbers = self._to_numbers(self._scores(X))
        return numbers if self._multilabel else np.asarray(self.classes_)[numbers]


class Probabilistic:
    """The methods of a classifier whose scores are log-odds."""

    _scores: Any
    _head: Any

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Estimate each class's probability.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of ``classes_``.
        """
        return probabilities(self._scores(X), self._head())

    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        """Return the logarithms of `predict_proba`, finite even where that rounds to zero.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return log_probabilities(self._scores(X), self._head())
