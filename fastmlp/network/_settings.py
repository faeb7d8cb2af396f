"""Checks of the settings that several estimators have."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastmlp._util.checks import check_choice, check_flag, check_integer, check_real
from fastmlp.network._design import Initializer

SCHEDULES = ("constant", "invscaling", "adaptive", "linear")
MAX_WIDTH = 1 << 20
MAX_LAYERS = 1000


def is_auto(value: Any) -> bool:
    """Return whether a setting is left to the data."""
    return isinstance(value, str) and value == "auto"


def draw_seed(random_state: Any) -> int:
    """Return a seed from scikit-learn's `random_state`."""
    return int(check_random_state(random_state).randint(1 << 31))


def check_positive(name: str, value: Any) -> float:
    """Return a number above zero that float32 can hold."""
    return check_real(name, value, 1e-30, 1e30)


def check_fraction(name: str, value: Any) -> float:
    """Return a number from 0 to just under 1."""
    return check_real(name, value, 0, 0.9999999)


def hidden_widths(sizes: Any) -> list[int]:
    """Return `hidden_layer_sizes` as a list."""
    sizes = list(sizes) if np.iterable(sizes) else [sizes]
    check_integer("the number of hidden_layer_sizes", len(sizes), 0, MAX_LAYERS)
    return [check_integer("each of hidden_layer_sizes", size, 1, MAX_WIDTH) for size in sizes]


def dropout_rates(dropout: Any, n_layers: int) -> list[float]:
    """Return the rate of each hidden layer, given one rate for all of them or a sequence."""
    if isinstance(dropout, str) or np.ndim(dropout) == 0:
        return [check_fraction("dropout", dropout)] * n_layers
    if len(dropout) != n_layers:
        raise ValueError(
            f"dropout must be a number, or have one rate for each hidden layer ({n_layers}), not "
            f"{dropout!r}; the rate for the input is input_dropout"
        )
    return [check_fraction("each rate in dropout", rate) for rate in dropout]


def initializer_for(
    initialization: Any, std: Any, uniform: tuple[str, ...] = ("uniform",)
) -> Initializer:
    """Check `initialization` and `initialization_std`. `uniform` names the other choices."""
    normal = check_choice("initialization", initialization, (*uniform, "normal")) == "normal"
    if std is None:
        return Initializer(normal)
    if not normal:
        raise ValueError("initialization_std needs initialization='normal'")
    return Initializer(normal, check_real("initialization_std", std, 0, 1e30))


def count_or(name: str, value: Any, auto: float, least: int = 1) -> int:
    """Return a whole number, given what "auto" means."""
    return int(auto) if is_auto(value) else check_integer(name, value, least)


def solver_rule(solver: Any, momentum: Any, nesterov: Any) -> tuple[str, float]:
    """Return the update rule for a solver, and its momentum."""
    solver = check_choice("solver", solver, ("adam", "adagrad", "sgd", "lbfgs"))
    momentum = check_real("momentum", momentum, 0, 1)
    nesterov = check_flag("nesterovs_momentum", nesterov)
    if solver == "sgd" and momentum:
        return "nesterov" if nesterov else "momentum", momentum
    return solver, 0
