"""The perceptron, and the delta rule."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_choice, check_real, refuse
from fastmlp._util.public import document
from fastmlp.data._class_targets import check_partial
from fastmlp.estimators._docs import METHOD_DOCS
from fastmlp.estimators._linear import LinearClassifier
from fastmlp.estimators._outputs import ClassOutputs
from fastmlp.network import _settings
from fastmlp.network._design import Design
from fastmlp.network._objective import Coordinates
from fastmlp.network._training import Plan

# Each unit's target for the other classes. For its own class it is 1.
_LOW_TARGETS = {"step": 0, "sign": -1, "logistic": 0, "tanh": -1, "identity": -1}
# Training waits for progress over at least this many rows. On a tiny data set, the error rises and
# falls by chance for many epochs on its way to zero.
_ROWS_OF_PATIENCE = 200


@dataclass(repr=False, eq=False, kw_only=True)
class Perceptron(LinearClassifier):
    """One unit for each class, trained a row at a time.

    Threshold units follow the classic rule, ``w += eta0 * (target - output) * x``. The others
    follow the delta rule, which also multiplies by the unit's derivative.

    Parameters
    ----------
    activation : {"step", "sign", "logistic", "tanh", "identity"}, default="step"
        The unit. Targets are 0 and 1 for "step" and "logistic", and -1 and 1 for the rest.
    penalty : {None, "l2"}, default=None
        Whether the weights decay.
    alpha : float, default=1e-4
        How much, if they do.
    l1_ratio : float, default=0.15
        scikit-learn's argument for an elastic net, which is not supported.
    fit_intercept : bool, default=True
        Whether to learn a bias.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-3
        Training stops when an epoch has no error, or when the error has stopped falling by this
        much. With None, only the first.
    shuffle : bool, default=True
        Whether each epoch has a new order.
    verbose : int, default=0
        Whether to print each epoch's error.
    eta0 : float or "auto", default="auto"
        The rate. "auto" is 1 for threshold units, and otherwise small enough for the longest row.
    n_jobs : int, optional
        Threads for prediction. Training is one row after another.
    random_state : int, RandomState or None, default=0
        Seeds the order and the validation split.
    early_stopping : bool, default=False
        Whether to follow the accuracy on held-out rows, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
        The fraction of rows held out for that.
    n_iter_no_change : int, default=5
        Epochs without progress to wait, or on a tiny data set enough to see 200 rows.
    class_weight : dict or "balanced", optional
        A factor on the steps for each class's rows.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's weights.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in order.
    coef_, intercept_ : float32 ndarray of shape (n_classes, n_features) and (n_classes,)
        The weights. Two classes have one row, for the second.
    loss_curve_ : list of float
        Each epoch's error: half the squared difference of targets and outputs, for a mean row.
    n_iter_, t_ : int
        Epochs in the last call, and rows seen in all.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron().fit(X, [0, 0, 0, 1]).predict(X)
    array([0, 0, 0, 1])
    """

    activation: str = "step"
    penalty: str | None = None
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    eta0: float | str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    class_weight: Any = None
    warm_start: bool = False

    _saved_as = "Perceptron"

    def _unit(self) -> str:
        return check_choice("activation", self.activation, tuple(_LOW_TARGETS))

    def _outputs(self) -> ClassOutputs:
        return ClassOutputs(self._labels(), self.class_weight, _LOW_TARGETS[self._unit()])

    def _plan(self) -> Plan:
        refuse(**{f"penalty={self.penalty!r}": self.penalty in ("l1", "elasticnet")})
        penalty = check_choice("penalty", self.penalty, (None, "l2"))
        plan = self._common_plan(
            "sgd",
            batch_size=1,
            rate=0 if self.eta0 == "auto" else _settings.check_positive("eta0", self.eta0),
            rate_name="eta0",
            alpha=check_real("alpha", self.alpha, 0, 1e30) if penalty else 0,
            alpha_over="row",
            relative_weights=False,
            good_enough=0,
        )
        if plan.stopping.restores:
            plan = replace(plan, stopping=replace(plan.stopping, metric="validation score"))
        return replace(plan, workers=1, rows_of_patience=_ROWS_OF_PATIENCE)

    def _tune(self, plan: Plan, design: Design, examples: Examples) -> tuple[Plan, Coordinates]:
        if plan.rate or self._unit() in ("step", "sign"):
            return replace(plan, rate=plan.rate or 1), Coordinates()
        if examples.dense is None:
            starts, _, values = examples.entries[0]
            squares = np.diff(np.append(0, (np.asarray(values, np.float64) ** 2).cumsum())[starts])
        else:
            squares = np.einsum("ij,ij->i", examples.dense, examples.dense, dtype=np.float64)
        # At this rate no step overshoots its own row's target. A logistic's slope is a quarter.
        longest = ((squares + 1) * (1 if examples.weights is None else examples.weights)).max()
        rate = (8 if self._unit() == "logistic" else 0.5) / longest
        return replace(plan, rate=float(rate)), Coordinates()

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit the weights. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their classes.
        coef_init, intercept_init : array-like, optional
            Weights to start from, rather than zeros.
        sample_weight : array-like of shape (n_samples,), optional
            A factor on each row's steps.

        Returns
        -------
        self
        """
        return self._fit((X, y, sample_weight), start=(coef_init, intercept_init))

    @document(METHOD_DOCS)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, going on from the last call.

        Parameters
        ----------
        {partial_data}

        Returns
        -------
        self
        """
        check_partial(self.__sklearn_is_fitted__(), classes, self.class_weight)
        return self._fit((X, y, sample_weight), classes=classes, one_epoch=True)
