"""Logistic regression."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_choice, check_flag, check_real
from fastmlp._util.public import document
from fastmlp._util.ragged import Ragged
from fastmlp.estimators._docs import METHOD_DOCS
from fastmlp.estimators._estimator import Callbacks
from fastmlp.estimators._linear import LinearClassifier
from fastmlp.network import _settings
from fastmlp.network._design import Design
from fastmlp.network._network import Network
from fastmlp.network._objective import Coordinates, LongVector
from fastmlp.network._training import Plan

Moments = NDArray[np.float64]

_MINI_BATCH_SOLVERS = ("sgd", "adagrad")
# L-BFGS stands in for these solvers of scikit-learn's, since it finds the same minimum.
_SKLEARN_SOLVERS = (
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
)
# One of their iterations does the work of about this many of L-BFGS. Tuned on Reuters and polarity.
_MORE_ITERATIONS = 10
# The same `tol` leaves them nearer to the minimum, so L-BFGS divides it by this. Tuned likewise.
_TOL_DIVISOR = 100


def _given_or(value: Any, default: Any) -> Any:
    """Return a setting, or `default` for the placeholder that scikit-learn's `get_params` gives."""
    return default if isinstance(value, str) and value == "deprecated" else value


def _moments(examples: Examples, columns: int) -> tuple[Moments, Moments]:
    """Return each column's mean and mean square, counting each row by its weight."""
    weights = np.ones(examples.n_rows) if examples.weights is None else examples.weights
    if (X := examples.dense) is None:
        rows = Ragged(*examples.entries[0])
        weighted = np.repeat(weights.astype(np.float64), rows.lengths) * rows.values
        sums = np.bincount(rows.members, weighted, columns)
        squares = np.bincount(rows.members, weighted * rows.values, columns)
    else:
        sums = np.einsum("i,ij->j", weights, X, dtype=np.float64)
        squares = np.einsum("i,ij,ij->j", weights, X, X, dtype=np.float64)
    total = weights.sum(dtype=np.float64)
    return sums / total, squares / total


class _Standardised(Coordinates):
    """The weights that centred and scaled columns would have. The minimum is the same model."""

    def __init__(self, means: Moments, scales: Moments, width: int, of_biases: list[float]) -> None:
        self.means, self.scales = means.astype(np.float32), scales.astype(np.float32)[:, None]
        self.width, self.of_biases = width, of_biases

    def l1_factors(self) -> LongVector:
        factors = np.append(1 / self.scales, self.of_biases).astype(np.float32)
        return factors.repeat(self.width)

    def _parts(self, vector: LongVector) -> tuple[LongVector, LongVector]:
        """Return views of the weights and the biases. Frozen biases are not in the vector."""
        rows = vector.reshape(-1, self.width)
        return rows[: len(self.means)], rows[len(self.means) :]

    def to_point(self, vector: LongVector) -> None:
        weights, biases = self._parts(vector)
        biases += np.einsum("i,ij", self.means, weights)
        weights *= self.scales

    def to_parameters(self, vector: LongVector) -> None:
        weights, biases = self._parts(vector)
        weights /= self.scales
        biases -= np.einsum("i,ij", self.means, weights)

    def to_slope(self, vector: LongVector) -> None:
        weights, biases = self._parts(vector)
        if len(biases):
            weights -= self.means[:, None] * biases
        weights /= self.scales


@dataclass(repr=False, eq=False)
class LogisticRegression(LinearClassifier):
    """Logistic regression: the network with no hidden layer.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        "l1" is the same as ``l1_ratio=1``, and None as ``C=inf``. Otherwise `l1_ratio` decides.
    alpha : float, default=1.0
        The objective is the summed loss, plus `alpha` times the penalty. 0 means no penalty.
    C : float, default=1.0
        The older name for ``1 / alpha``. Set one of the two, and leave the other at its default.
    l1_ratio : float, default=0
        The penalty is this fraction of the weights' magnitudes, and the rest of half their squares.
        Above 0, many weights are exactly zero.
    dual : bool, default=False
        Has no effect, since both forms have the same minimum.
    intercept_scaling : float, default=1
        With "liblinear", the bias divided by this is penalised as a weight is.
    tol : float, default=1e-4
        For L-BFGS, the gradient at which to stop. Otherwise the least improvement that counts.
    fit_intercept : bool, default=True
        Whether to learn a bias, which only "liblinear" penalises.
    class_weight : dict or "balanced", optional
        Each class's weight.
    random_state : int or RandomState, optional
        Seeds the order of mini-batches and the validation split.
    solver : str, default="lbfgs"
        "sgd" and "adagrad" take mini-batches, and suit many rows. With any of scikit-learn's other
        names, L-BFGS finds the minimum that that solver would. "auto" is the same as "lbfgs".
    max_iter : int, default=100
        The most L-BFGS iterations or epochs. Those other names, and L1, get ten times as many.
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
    solver_ : {"lbfgs", "sgd", "adagrad"}
        The solver that ran.
    loss_curve_, validation_loss_curve_, validation_scores_
        As in `MLPClassifier`.

    Examples
    --------
    >>> LogisticRegression().fit([[-1], [1]], ["no", "yes"]).predict_proba([[2]]).round(2)
    array([[0.21, 0.79]])
    """

    penalty: str | None = "l2"
    _: KW_ONLY
    alpha: float = 1.0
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
        names = ("auto", "lbfgs", *_MINI_BATCH_SOLVERS, *_SKLEARN_SOLVERS)
        solver = check_choice("solver", self.solver, names)
        check_flag("dual", _given_or(self.dual, False))
        _settings.check_positive("intercept_scaling", _given_or(self.intercept_scaling, 1))
        strength, l1_ratio = self._penalty()
        if strength and l1_ratio and solver in _MINI_BATCH_SOLVERS:
            raise ValueError(f"solver={solver!r} has no L1 penalty; leave solver at its default")
        is_sklearn_solver = solver in _SKLEARN_SOLVERS
        rule, momentum = _settings.solver_rule(self._actual_solver(), 0.9, True)
        rate = self.learning_rate_init
        plan = self._common_plan(
            rule,
            batch_size=_settings.count_or("batch_size", self.batch_size, 32),
            rate=0 if rate == "auto" else _settings.check_positive("learning_rate_init", rate),
            schedule=check_choice("learning_rate", self.learning_rate, _settings.SCHEDULES),
            alpha=strength * (1 - l1_ratio),
            l1=strength * l1_ratio,
            alpha_over="all",
            beta1=momentum,
        )
        if not (is_sklearn_solver or plan.l1):
            return plan
        # With L1 the gradient is by the scaled weights, which is a stricter test already.
        stopping = replace(plan.stopping, tol=plan.stopping.tol / (10 if plan.l1 else _TOL_DIVISOR))
        return replace(plan, epochs=_MORE_ITERATIONS * plan.epochs, stopping=stopping)

    def _actual_solver(self) -> str:
        """Return the solver that runs for the one that was named."""
        return self.solver if self.solver in _MINI_BATCH_SOLVERS else "lbfgs"

    def _strength(self) -> float:
        """Return the factor of the penalty, from whichever of `alpha` and `C` was set."""
        alpha, C = check_real("alpha", self.alpha, 0, 1e30), _given_or(self.C, 1)
        if C == 1:
            return alpha
        if alpha != 1:
            raise ValueError(f"set either alpha or C, which is 1 / alpha; got {alpha=} and {C=}")
        return 0 if math.inf == C else 1 / _settings.check_positive("C", C)

    def _penalty(self) -> tuple[float, float]:
        """Return the penalty's strength, and the fraction of it that is L1."""
        kinds = ("l2", "l1", "elasticnet", None, "deprecated")
        if not check_choice("penalty", self.penalty, kinds) or not self._strength():
            return 0, 0
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio between 0 and 1")
        ratio = 1 if self.penalty == "l1" else check_real("l1_ratio", self.l1_ratio or 0, 0, 1)
        return self._strength(), ratio

    def _bias_factor(self) -> float:
        """Return how much of a bias the penalty sees. liblinear's is a constant column's weight."""
        return 1 / _given_or(self.intercept_scaling, 1) if self.solver == "liblinear" else 0

    def _design(self, X: Any, training: bool) -> Design:
        design = super()._design(X, training)
        if not (training and self._bias_factor()):
            return design
        if design.layers[0].width > 1:
            raise ValueError(
                "solver='liblinear' takes two classes, as in scikit-learn; use the default solver, "
                "or OneVsRestClassifier"
            )
        return replace(design, decays={"bias0": self._bias_factor() ** 2})

    def _tune(self, plan: Plan, design: Design, examples: Examples) -> tuple[Plan, Coordinates]:
        """Judge the loss's curvature from the columns' moments."""
        columns, width = design.shapes()["weights0"]
        means, squares = _moments(examples, columns)
        weight = examples.n_rows if examples.weights is None else examples.weights.sum(dtype=float)
        decay = plan.alpha / weight
        if not self.fit_intercept or (plan.l1 and self._bias_factor()):
            means[:] = 0  # only a bias that is free to move can take up a column's mean
        variances = np.maximum(squares - means**2, 1e-8 * squares)
        # A well-fitted row adds little curvature, so the penalty counts for many times its size.
        scales = np.sqrt(variances + 30 * max(width, 4) * decay)
        of_biases = [self._bias_factor()] if self.fit_intercept else []
        coordinates = _Standardised(means, np.where(scales > 1e-15, scales, 1), width, of_biases)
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
        self.solver_ = self._actual_solver()

    @document(METHOD_DOCS)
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
        {training_data}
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
