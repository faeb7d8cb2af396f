"""Logistic regression."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_choice, check_flag, refuse
from fastmlp._native.network import Examples
from fastmlp.network import _settings
from fastmlp.network._design import Design
from fastmlp.network._estimator import Callbacks
from fastmlp.network._linear import LinearClassifier
from fastmlp.network._long_vectors import Vector
from fastmlp.network._network import Network
from fastmlp.network._objective import Coordinates
from fastmlp.network._training import Plan

Moments = NDArray[np.float64]

_PEER_SOLVERS = ("liblinear", "newton-cg", "newton-cholesky", "sag", "saga")


def _moments(examples: Examples, columns: int) -> tuple[Moments, Moments]:
    """Return each column's mean and mean square."""
    if examples.dense is None:
        _, ids, values = examples.entries[0]
        numbers = np.asarray(values, np.float64)
        sums, squares = (np.bincount(ids, part, columns) for part in (numbers, numbers**2))
    else:
        sums = examples.dense.sum(axis=0, dtype=np.float64)
        squares = np.einsum("ij,ij->j", examples.dense, examples.dense, dtype=np.float64)
    return sums / examples.n_rows, squares / examples.n_rows


class _Standardised(Coordinates):
    """The weights that centred and scaled columns would have. The minimum is the same model."""

    def __init__(self, means: Moments, scales: Moments, width: int) -> None:
        self.means, self.scales = means.astype(np.float32), scales.astype(np.float32)[:, None]
        self.width = width

    def _parts(self, vector: Vector) -> tuple[Vector, Vector]:
        """Return views of the weights and the biases. Frozen biases are not in the vector."""
        rows = vector.reshape(-1, self.width)
        return rows[: len(self.means)], rows[len(self.means) :]

    def to_point(self, vector: Vector) -> None:
        weights, biases = self._parts(vector)
        biases += np.einsum("i,ij", self.means, weights)
        weights *= self.scales

    def to_parameters(self, vector: Vector) -> None:
        weights, biases = self._parts(vector)
        weights /= self.scales
        biases -= np.einsum("i,ij", self.means, weights)

    def to_slope(self, vector: Vector) -> None:
        weights, biases = self._parts(vector)
        if len(biases):
            weights -= self.means[:, None] * biases
        weights /= self.scales


@dataclass(repr=False, eq=False)
class LogisticRegression(LinearClassifier):
    """Logistic regression with an L2 penalty: the network with no hidden layer.

    Parameters
    ----------
    penalty : {"l2", None}, default="l2"
        None is the same as ``C=inf``.
    C : float, default=1.0
        The objective is `C` times the summed loss, plus half the squared weights.
    l1_ratio, dual, intercept_scaling
        scikit-learn's arguments. Only their defaults are supported.
    tol : float, default=1e-4
        For L-BFGS, the gradient at which to stop. Otherwise the least improvement that counts.
    fit_intercept : bool, default=True
        Whether to learn a bias, which has no penalty.
    class_weight : dict or "balanced", optional
        Each class's weight.
    random_state : int or RandomState, optional
        Seeds the order of mini-batches and the validation split.
    solver : {"lbfgs", "sgd", "adagrad"}, default="lbfgs"
        The last two take mini-batches, and suit many rows.
    max_iter : int, default=100
        The most L-BFGS iterations or epochs.
    verbose : int, default=0
        Whether to print each iteration's loss.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's weights.
    n_jobs : int, optional
        Threads. None means one, and -1 every usable core.
    batch_size : int or "auto", default="auto"
        Rows in a mini-batch; "auto" is 32.
    learning_rate : {"linear", "constant", "invscaling", "adaptive"}, default="linear"
        As in `MLPClassifier`. "linear" runs all `max_iter` epochs.
    learning_rate_init : float or "auto", default="auto"
        The first rate. "auto" follows the size of the features.
    early_stopping, validation_fraction, n_iter_no_change, scoring
        As in `MLPClassifier`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in order.
    coef_, intercept_ : float32 ndarray of shape (n_classes, n_features) and (n_classes,)
        The weights. Two classes have one row, for the second.
    n_iter_ : ndarray of shape (1,)
        Iterations or epochs run.
    loss_curve_, validation_loss_curve_, validation_scores_
        As in `MLPClassifier`.

    Examples
    --------
    >>> LogisticRegression().fit([[-1], [1]], ["no", "yes"]).predict_proba([[2]]).round(2)
    array([[0.21, 0.79]])
    """

    penalty: str | None = "l2"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    dual: bool = False
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: Any = None
    random_state: Any = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: int = 0
    warm_start: bool = False
    n_jobs: int | None = None
    batch_size: int | str = "auto"
    learning_rate: str = "linear"
    learning_rate_init: float | str = "auto"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: float = 10
    scoring: Any = None

    _saved_as = "LogisticRegression"
    _gives_probabilities = True

    def _plan(self) -> Plan:
        refuse(
            **{f"penalty={self.penalty!r}": self.penalty in ("l1", "elasticnet")},
            l1_ratio=self.l1_ratio,
            dual=check_flag("dual", self.dual),
            intercept_scaling=self.intercept_scaling != 1,
        )
        if self.solver in _PEER_SOLVERS:
            raise NotImplementedError(
                f"fastmlp does not support solver={self.solver!r}; the default, 'lbfgs', fits the "
                "same model, as do 'sgd' and 'adagrad'"
            )
        penalty = check_choice("penalty", self.penalty, ("l2", None, "deprecated"))
        solver = check_choice("solver", self.solver, ("lbfgs", "sgd", "adagrad"))
        rule, momentum = _settings.solver_rule(solver, 0.9, True)
        rate, penalised = self.learning_rate_init, penalty and math.inf != self.C
        return self._common_plan(
            rule,
            batch_size=_settings.count_or("batch_size", self.batch_size, 32),
            rate=0 if rate == "auto" else _settings.check_positive("learning_rate_init", rate),
            schedule=check_choice("learning_rate", self.learning_rate, _settings.SCHEDULES),
            alpha=1 / _settings.check_positive("C", self.C) if penalised else 0,
            alpha_over="all",
            beta1=momentum,
        )

    def _tune(self, plan: Plan, design: Design, examples: Examples) -> tuple[Plan, Coordinates]:
        """Judge the loss's curvature from the columns' moments."""
        columns, width = design.shapes()["weights0"]
        means, squares = _moments(examples, columns)
        weight = examples.n_rows if examples.weights is None else examples.weights.sum(dtype=float)
        decay = plan.alpha / weight
        if not self.fit_intercept:
            means[:] = 0  # only a bias can take up a column's mean
        variances = np.maximum(squares - means**2, 1e-8 * squares)
        # A well-fitted row adds little curvature, so the penalty counts for many times its size.
        scales = np.sqrt(variances + 30 * max(width, 4) * decay)
        coordinates = _Standardised(means, np.where(scales > 1e-15, scales, 1), width)
        if plan.rule == "adagrad":
            rate = 0.5 / max(1, math.sqrt(squares.max()))
        else:
            # The largest rate that is stable, or less if the epochs allow, for less noise.
            steepest = (squares.sum() + (1 if self.fit_intercept else 0)) / 4 + decay + 1e-20
            flattest = np.median(squares) / 50 + decay + 1e-20
            batch = min(plan.batch_size, examples.n_rows)
            steps = plan.epochs * examples.n_rows / batch
            rate = min(min(1, batch / 20) / steepest, 6 / (steps * flattest))
        return replace(plan, rate=plan.rate or rate), coordinates

    def _set_network(self, network: Network) -> None:
        super()._set_network(network)
        self.n_iter_: Any = np.array([getattr(self, "n_iter_", 0)], np.int32)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Callbacks = None,
    ) -> Self:
        """Fit the weights. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight.
        coef_init, intercept_init : array-like, optional
            Weights to start from, such as a Naive Bayes model's ``coef_`` and ``intercept_``.
        X_val, y_val, sample_weight_val, callbacks : optional
            As in `MLPClassifier.fit`.

        Returns
        -------
        self
        """
        given, validation = (X, y, sample_weight), (X_val, y_val, sample_weight_val)
        return self._fit(given, validation, callbacks, (coef_init, intercept_init))
