"""The multi-layer perceptrons."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastmlp._util.checks import check_choice, check_flag, check_integer, check_real
from fastmlp._util.public import document
from fastmlp.data._class_targets import check_partial
from fastmlp.data._matrices import design_for, finite, result_type
from fastmlp.estimators._decisions import DecidingClassifier
from fastmlp.estimators._docs import METHOD_DOCS, MLP_DOCS
from fastmlp.estimators._estimator import Callbacks, NetworkEstimator
from fastmlp.estimators._outputs import RealOutputs
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.network import _settings
from fastmlp.network._design import Arrays, Design, Initializer, Layer, initial_parameters
from fastmlp.network._labels import SCORES_AT_ONCE, Array
from fastmlp.network._network import Network
from fastmlp.network._training import Plan

_ATTRIBUTES = {
    "weights": "coefs_",
    "bias": "intercepts_",
    "gain": "gains_",
    "mean": "running_means_",
    "variance": "running_variances_",
}
# With more plain ReLU layers than this, initialization="auto" takes He's weights.
_DEEP = 10
_OUT_ACTIVATIONS = {"sigmoid": "logistic", "squared": "identity", "poisson": "exp"}


def _takes_steps(model: "_MLP") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs a mini-batch solver, not 'lbfgs'")
    return True


@dataclass(repr=False, eq=False)
class _MLP(NetworkEstimator):
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    negative_slope: float = 0.01
    dropout: Any = 0.0
    input_dropout: float = 0.0
    normalization: str | None = None
    residual: bool = False
    initialization: str = "auto"
    initialization_std: float | None = None
    scoring: Any = None
    n_jobs: int | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "_layers" in vars(self)

    def _plan(self) -> Plan:
        rule, momentum = _settings.solver_rule(self.solver, self.momentum, self.nesterovs_momentum)
        beta1, beta2 = (_settings.check_fraction(b, getattr(self, b)) for b in ("beta_1", "beta_2"))
        batch = _settings.count_or("batch_size", self.batch_size, 200)
        rates = [layer.dropout for layer in self._hidden_layers()]
        rates.append(_settings.check_fraction("input_dropout", self.input_dropout))
        self._initializer()
        if rule == "lbfgs" and (any(rates) or self.normalization == "batch"):
            raise ValueError(
                "solver='lbfgs' needs a loss that is the same each time, so it takes neither "
                "dropout nor normalization='batch'"
            )
        if batch == 1 and self.normalization == "batch":
            raise ValueError("normalization='batch' needs a batch_size above 1; try 'layer'")
        check_real("validation_fraction", self.validation_fraction, 0, 0.99)
        return self._common_plan(
            rule,
            batch_size=batch,
            rate=_settings.check_positive("learning_rate_init", self.learning_rate_init),
            schedule=check_choice("learning_rate", self.learning_rate, _settings.SCHEDULES),
            power=check_real("power_t", self.power_t, 0),
            alpha=check_real("alpha", self.alpha, 0, 1e30),
            beta1=beta1 if rule == "adam" else momentum,
            beta2=beta2,
            epsilon=_settings.check_positive("epsilon", self.epsilon),
            short_batch_in_full=True,  # as in scikit-learn
            max_fun=check_integer("max_fun", self.max_fun, 1),
        )

    def _initializer(self) -> Initializer:
        uniform = ("auto", "glorot", "he")
        return _settings.initializer_for(self.initialization, self.initialization_std, uniform)

    def _hidden_layers(self) -> list[Layer]:
        widths = _settings.hidden_widths(self.hidden_layer_sizes)
        names = ("relu", "leaky_relu", "tanh", "logistic", "identity")
        activation = check_choice("activation", self.activation, names)
        slope = check_real("negative_slope", self.negative_slope, 0, 1)
        normalization = check_choice("normalization", self.normalization, (None, "batch", "layer"))
        rates = _settings.dropout_rates(self.dropout, len(widths))
        residual = check_flag("residual", self.residual)
        skips = [residual and widths[n - 1 : n] == [width] for n, width in enumerate(widths)]
        if residual and not any(skips):
            raise ValueError(
                f"residual=True needs two hidden layers of equal width in a row, not {widths}"
            )
        if not widths and (np.any(self.dropout) or normalization):
            raise ValueError("dropout and normalization need a hidden layer; see input_dropout")
        activation, slope = ("relu", slope) if activation == "leaky_relu" else (activation, 0)
        return [
            Layer(width, activation, slope, normalization, rate, skip)
            for width, rate, skip in zip(widths, rates, skips, strict=True)
        ]

    def _design(self, X: Any, training: bool) -> Design:
        outputs = self._outputs()
        if training:
            layers = (*self._hidden_layers(), Layer(outputs.width))
            return design_for(X, layers, outputs.head, self.input_dropout)
        return design_for(
            X, tuple(fields_from_plain(Layer, one) for one in self._layers), outputs.head
        )

    def _initial(self, design: Design, n_columns: int, rng: np.random.Generator) -> Arrays:
        # Glorot's weights halve a ReLU's signal in each layer, which harms only a deep stack.
        deep = len(design.layers) > _DEEP + 1 and not (self.residual or self.normalization)
        suits = deep and design.layers[0].activation == "relu"
        he = suits if self.initialization in ("auto", "normal") else self.initialization == "he"
        return initial_parameters(design, rng, self._initializer(), {"weights0": n_columns}, he)

    def _named_arrays(self) -> dict[str, tuple[str, Any]]:
        return {
            f"{kind}{n}": (f"{attribute}[{n}]", array)
            for kind, attribute in _ATTRIBUTES.items()
            for n, array in enumerate(getattr(self, attribute, ()))
        }

    def _set_network(self, network: Network) -> None:
        design, parameters = network.design, network.parameters
        for kind, attribute in _ATTRIBUTES.items():
            names = [f"{kind}{n}" for n in range(len(design.layers))]
            setattr(self, attribute, [parameters[name] for name in names if name in parameters])
        self._layers = [fields_to_plain(layer) for layer in design.layers]
        self.n_layers_, self.n_outputs_ = len(design.layers) + 1, design.layers[-1].width
        self.out_activation_ = _OUT_ACTIVATIONS.get(design.head, design.head)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Callbacks = None,
    ) -> Self:
        """Train the network. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight.
        X_val, y_val, sample_weight_val : optional
            Validation data, scored after each epoch. Early stopping then uses them, not a split.
        callbacks : callable or list of callables, optional
            Called with the model after each epoch. Returning True ends training.

        Returns
        -------
        self

        Raises
        ------
        FloatingPointError
            If training diverges. The error is also a ValueError.
        """
        return self._fit((X, y, sample_weight), (X_val, y_val, sample_weight_val), callbacks)

    def hidden_activations(self, X: Any, layer: int = -1) -> Array:
        """Return what a hidden layer passes to the next one in prediction, so without dropout.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        layer : int, default=-1
            An index into `hidden_layer_sizes`: 0 is the first hidden layer, and -1 the last.

        Returns
        -------
        ndarray of shape (n_samples, n_units)
            The values after any normalisation, the activation function and any residual sum.

        Raises
        ------
        ValueError
            If the model has no such layer.
        """
        model: Self = self._fitted_snapshot()
        X, network = model._read_to_predict(X)
        network, done = network.up_to_hidden(layer), 0
        activations = np.empty((X.shape[0], network.design.layers[-1].width), result_type(X))
        for rows in model._forward(network, X, SCORES_AT_ONCE):
            activations[done : done + len(rows)] = rows
            done += len(rows)
        return activations


@document(MLP_DOCS)
@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, DecidingClassifier, _MLP):  # type: ignore[misc]
    """A multi-layer perceptron for two classes, many classes, or several labels a row.

    Parameters
    ----------
    {parameters}
    class_weight : dict or "balanced", optional
        Each class's weight. With a label matrix, the weight of each column's positives.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in order.
    {attributes}

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> MLPClassifier((16,), solver="lbfgs", random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    _: KW_ONLY
    class_weight: Any = None

    _saved_as = "MLPClassifier"
    _gives_probabilities = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(lambda self: self._offers_decisions())  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return the scores from which `predict` and `predict_proba` follow.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) for two classes, and otherwise (n_samples, n_classes)
            The log-odds of the second of two classes, or of each label in a label matrix. With more
            classes, the logits, shifted in each row so that they are log-probabilities.
        """
        outputs, scores = self._scores(X)
        return np.asarray(outputs.labels.decisions(scores))

    @available_if(_takes_steps)  # type: ignore[untyped-decorator]
    @document(METHOD_DOCS)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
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


@document(MLP_DOCS)
@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, _MLP):  # type: ignore[misc]
    """A multi-layer perceptron for one or several real targets.

    Parameters
    ----------
    {parameters}
    loss : {"squared_error", "poisson"}, default="squared_error"
        Half the squared error, or half the Poisson deviance, summed over the outputs.

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> model = MLPRegressor((), solver="lbfgs", alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2)
    array([7.])
    """

    _: KW_ONLY
    loss: str = "squared_error"

    _saved_as = "MLPRegressor"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _outputs(self) -> RealOutputs:
        head = "poisson" if self.out_activation_ == "exp" else "squared"
        return RealOutputs(head, self.n_outputs_)

    def _read_targets(self, y: Any, name: str, fresh: bool, classes: Any = None) -> Array:
        y = y.toarray() if sparse.issparse(y) else y
        targets = finite(y.reshape(len(y), -1), name)
        # Prediction follows the fitted activation, whatever `loss` is set to later.
        loss = check_choice("loss", self.loss, ("squared_error", "poisson"))
        self.out_activation_ = "exp" if loss == "poisson" else "identity"
        if fresh:
            self.n_outputs_ = targets.shape[1]
        if targets.shape[1] != self.n_outputs_:
            raise ValueError(f"{name} has {targets.shape[1]} columns, not {self.n_outputs_}")
        if loss == "poisson" and targets.min() < 0:
            row = np.argmin(targets.min(axis=1))
            raise ValueError(f"{name} is negative in row {row}, and loss='poisson' needs counts")
        return targets

    @available_if(_takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, going on from the last call.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        return self._fit((X, y, sample_weight), one_epoch=True)
