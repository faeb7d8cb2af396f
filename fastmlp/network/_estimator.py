"""The base of every estimator that puts a matrix through the network."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastmlp._cores import count_jobs
from fastmlp._csr import as_buffer
from fastmlp._native.network import Examples
from fastmlp.io._estimator_file import SavedEstimator
from fastmlp.network import _inputs
from fastmlp.network._design import Arrays, Design
from fastmlp.network._lbfgs import Coordinates
from fastmlp.network._scoring import forward
from fastmlp.network._training import Plan
from fastmlp.network._watch import Watch

Factors = Callable[[NDArray[Any]], NDArray[Any]]


class NetworkEstimator(SavedEstimator, BaseEstimator):  # type: ignore[misc]
    """Subclasses say what the network is, and under which names users find its weights."""

    n_jobs: int | None
    _also_saved = ("_memory", "_layers")

    def _plan(self) -> tuple[Plan, Watch]:
        """Check the settings, and return how to train."""
        raise NotImplementedError

    def _tune(self, plan: Plan, design: Design, examples: Examples) -> tuple[Plan, Coordinates]:
        """Return the plan as the data suggest it, and the coordinates for L-BFGS."""
        return plan, Coordinates()

    def _read_targets(self, y: Any, name: str, fresh: bool, classes: Any = None) -> NDArray[Any]:
        """Return `y` as the head takes it. If `fresh`, first learn its classes or width."""
        raise NotImplementedError

    def _weigh(self, targets: NDArray[Any], weights: Any) -> tuple[Factors | None, Any]:
        """Return the class weights: a function from targets to row factors, and the positives'."""
        return None, None

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        """Return the groups that a validation split should keep in proportion."""
        return None

    def _score_outputs(self, scores: NDArray[Any], targets: NDArray[Any], weights: Any) -> float:
        """Return what ``score`` would."""
        raise NotImplementedError

    def _design(self, X: Any, training: bool) -> Design:
        """Return the network that the settings ask for if `training`, else the fitted one."""
        raise NotImplementedError

    def _initial(self, design: Design, n_columns: int, rng: np.random.Generator) -> Arrays:
        """Return starting parameters, with only `n_columns` rows of ``weights0``."""
        raise NotImplementedError

    def _named_arrays(self) -> dict[str, tuple[str, Any]]:
        """Return each fitted parameter's public name and value."""
        raise NotImplementedError

    def _publish(self, design: Design, parameters: Arrays) -> None:
        """Set the fitted weights."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _parameters(self, design: Design) -> Arrays:
        """Return the fitted arrays, which users may have replaced, as the kernels need them."""
        named, shapes, parameters = self._named_arrays(), design.shapes(), {}
        if named.keys() != shapes.keys():
            raise ValueError("the fitted weights are for other layers than the settings describe")
        for name, shape in shapes.items():
            public, value = named[name]
            if np.shape(value) != shape:
                raise ValueError(f"{public} has shape {np.shape(value)}, where {shape} is needed")
            parameters[name] = as_buffer(value, np.float32)
        return parameters

    def _check_loaded(self) -> None:
        columns = getattr(self, "n_features_in_", len(self._named_arrays()["weights0"][1]))
        self._parameters(self._design(np.empty((0, columns)), False))

    def _scores(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        X = _inputs.read(self, X, reset=False)
        design, workers = self._design(X, False), count_jobs(self.n_jobs)
        scores, _ = forward(design, self._parameters(design), _inputs.to_examples(X), None, workers)
        if not np.isfinite(scores).all():
            raise ValueError(
                f"the scores of row {np.argmin(np.isfinite(scores).all(axis=1))} are not finite: "
                "its features are too large for float32, or the weights are not finite"
            )
        return scores.astype(_inputs.result_type(X), copy=False)

    def _gradient_case(self, X: Any, y: Any, sample_weight: Any, seed: int) -> Any:
        """Serve `fastmlp.reference.check_gradients`, which imports none of the package."""
        from fastmlp.network._gradient_case import gradient_case

        return gradient_case(self, X, y, sample_weight, seed)
