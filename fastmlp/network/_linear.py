"""What the classifiers with no hidden layer share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_flag
from fastmlp._csr import as_buffer
from fastmlp._memory import aligned_zeros
from fastmlp.network._classifier import NetworkClassifier
from fastmlp.network._data import NOTHING, Given
from fastmlp.network._design import Arrays, Design, Layer
from fastmlp.network._fitting import Fit
from fastmlp.network._inputs import design_for


class LinearClassifier(NetworkClassifier):
    """``coef_`` is the transpose of the network's one matrix."""

    fit_intercept: bool
    coef_: NDArray[Any]
    intercept_: NDArray[Any]

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def _unit(self) -> str:
        return "identity"

    def _design(self, X: Any, training: bool) -> Design:
        layer = Layer(self._n_outputs(), self._unit() if training else "identity")
        frozen = training and not check_flag("fit_intercept", self.fit_intercept)
        return design_for(X, (layer,), self._head(), rates={"bias0": 0} if frozen else {})

    def _initial(self, design: Design, n_columns: int, rng: np.random.Generator) -> Arrays:
        width = design.layers[0].width
        return {"weights0": aligned_zeros((n_columns, width)), "bias0": aligned_zeros((width,))}

    def _named_arrays(self) -> dict[str, tuple[str, Any]]:
        return {
            "weights0": ("coef_.T", np.transpose(self.coef_)),
            "bias0": ("intercept_", self.intercept_),
        }

    def _publish(self, design: Design, parameters: Arrays) -> None:
        self.coef_, self.intercept_ = parameters["weights0"].T, parameters["bias0"]

    def _fit_from(
        self, fit: Fit, given: Given, coef: Any, intercept: Any, validation: Given = NOTHING
    ) -> None:
        """Fit, starting from whichever of `coef` and `intercept` is given."""

        def start(design: Design) -> Arrays:
            columns, width = design.shapes()["weights0"]
            arrays = (
                self._parameters(design) if fit.resume else self._initial(design, columns, fit.rng)
            )
            if coef is not None:
                if np.shape(np.atleast_2d(coef)) != (width, columns):
                    raise ValueError(
                        f"coef_init has shape {np.shape(coef)}, not {(width, columns)}"
                    )
                arrays["weights0"] = as_buffer(np.atleast_2d(coef).T, np.float32)
            if intercept is not None:
                if np.shape(np.atleast_1d(intercept)) != (width,):
                    raise ValueError(
                        f"intercept_init has shape {np.shape(intercept)}, not {(width,)}"
                    )
                arrays["bias0"] = as_buffer(intercept, np.float32)
            if not self.fit_intercept:
                if intercept is not None:
                    raise ValueError("intercept_init needs fit_intercept=True")
                arrays["bias0"] = np.zeros(width, np.float32)
            return arrays

        usual = coef is None and intercept is None and not fit.resume
        fit.run(given, validation, start=None if usual else start)

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for the second of two classes
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores
