"""What the classifiers with no hidden layer share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fastmlp._util.checks import check_flag
from fastmlp._util.csr import as_buffer
from fastmlp._util.memory import aligned_zeros
from fastmlp.data._matrices import design_for
from fastmlp.estimators._estimator import InitialWeights, NetworkEstimator
from fastmlp.network._design import Arrays, Design, Layer
from fastmlp.network._labels import Array
from fastmlp.network._network import Network


def _zeros(n_columns: int, width: int) -> Arrays:
    return {"weights0": aligned_zeros((n_columns, width)), "bias0": aligned_zeros((width,))}


class LinearClassifier(ClassifierMixin, NetworkEstimator):  # type: ignore[misc]
    """``coef_`` is the transpose of the network's one matrix."""

    fit_intercept: bool
    coef_: Array
    intercept_: Array

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _unit(self) -> str:
        return "identity"

    def _read_targets(self, y: Any, name: str, fresh: bool, classes: Any = None) -> Array:
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(f"{name} should be a 1d array; MLPClassifier takes several labels")
        return super()._read_targets(y, name, fresh, classes)

    def _design(self, X: Any, training: bool) -> Design:
        outputs = self._outputs()
        layer = Layer(outputs.width, self._unit() if training else "identity")
        frozen = training and not check_flag("fit_intercept", self.fit_intercept)
        return design_for(X, (layer,), outputs.head, rates={"bias0": 0} if frozen else {})

    def _initial(self, design: Design, n_columns: int, rng: np.random.Generator) -> Arrays:
        return _zeros(n_columns, design.layers[0].width)

    def _named_arrays(self) -> dict[str, tuple[str, Any]]:
        weights = np.transpose(self.coef_)
        return {"weights0": ("coef_.T", weights), "bias0": ("intercept_", self.intercept_)}

    def _set_network(self, network: Network) -> None:
        self.coef_, self.intercept_ = network.parameters["weights0"].T, network.parameters["bias0"]

    def _start(self, design: Design, resume: bool, given: InitialWeights) -> Arrays | None:
        (coef, intercept), (columns, width) = given or (None, None), design.shapes()["weights0"]
        if given is None or (coef is None and intercept is None and not resume):
            return super()._start(design, resume, given)
        arrays = super()._start(design, resume, given) or _zeros(columns, width)
        if coef is not None:
            if np.shape(np.atleast_2d(coef)) != (width, columns):
                raise ValueError(f"coef_init has shape {np.shape(coef)}, not {(width, columns)}")
            arrays["weights0"] = as_buffer(np.atleast_2d(coef).T, np.float32)
        if intercept is not None:
            if np.shape(np.atleast_1d(intercept)) != (width,):
                raise ValueError(f"intercept_init has shape {np.shape(intercept)}, not {(width,)}")
            if not self.fit_intercept:
                raise ValueError("intercept_init needs fit_intercept=True")
            arrays["bias0"] = as_buffer(intercept, np.float32)
        if not self.fit_intercept:
            arrays["bias0"] = np.zeros(width, np.float32)
        return arrays

    def decision_function(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for the second of two classes
        """
        _, scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores
