"""Checks of the settings that several estimators have."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastmlp._checks import check_choice, check_flag, check_integer, check_real
from fastmlp._cores import count_jobs
from fastmlp.network._training import Plan
from fastmlp.network._watch import Watch

SCHEDULES = ("constant", "invscaling", "adaptive", "linear")
MAX_WIDTH, MAX_LAYERS = 1 << 20, 1000


def is_auto(value: Any) -> bool:
    """Return whether a setting is left to the data."""
    return isinstance(value, str) and value == "auto"


def draw_seed(random_state: Any) -> int:
    """Return a seed from scikit-learn's `random_state`."""
    return int(check_random_state(random_state).randint(1 << 31))


def check_positive(name: str, value: Any) -> float:
    """Return a number above zero that float32 can hold."""
    return check_real(name, value, 1e-30, 1e30)


def check_share(name: str, value: Any) -> float:
    """Return a number from 0 to just under 1."""
    return check_real(name, value, 0, 0.9999999)


def hidden_widths(sizes: Any) -> list[int]:
    """Return `hidden_layer_sizes` as a list."""
    sizes = list(sizes) if np.iterable(sizes) else [sizes]
    check_integer("the number of hidden_layer_sizes", len(sizes), 0, MAX_LAYERS)
    return [check_integer("each of hidden_layer_sizes", size, 1, MAX_WIDTH) for size in sizes]


def batch_size(value: Any, auto: int) -> int:
    """Return `batch_size`, given what "auto" means."""
    return auto if is_auto(value) else check_integer("batch_size", value, 1)


def solver_rule(solver: Any, momentum: Any, nesterov: Any) -> tuple[str, float]:
    """Return the update rule for a solver, and its momentum."""
    solver = check_choice("solver", solver, ("adam", "adagrad", "sgd", "lbfgs"))
    momentum, nesterov = (
        check_real("momentum", momentum, 0, 1),
        check_flag("nesterovs_momentum", nesterov),
    )
    if solver == "sgd" and momentum:
        return "nesterov" if nesterov else "momentum", momentum
    return solver, 0


def plan_and_watch(model: Any, rule: str, **options: Any) -> tuple[Plan, Watch]:
    """Check the settings about stopping, threads and output, and add them to `options`."""
    is_flag = isinstance(model.verbose, bool | np.bool_)
    verbose = bool(model.verbose if is_flag else check_integer("verbose", model.verbose, 0))
    plan = Plan(
        rule,
        check_integer("max_iter", model.max_iter, 1),
        workers=count_jobs(model.n_jobs),
        progress=None if verbose else False,
        **options,
    )
    scoring, patience = getattr(model, "scoring", None), model.n_iter_no_change
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be one scorer or its name, not {scoring!r}")
    if patience != math.inf:
        check_integer("n_iter_no_change", patience, 1)
    judge: str | None
    if check_flag("early_stopping", model.early_stopping):
        judge = "validation loss" if scoring is None else "validation score"
    else:
        # L-BFGS has its own test, and a rate that falls to zero must be allowed to get there.
        judge = None if rule == "lbfgs" or plan.schedule == "linear" else "loss"
    if model.tol is None:
        return plan, Watch(judge, verbose=verbose)
    return plan, Watch(judge, check_real("tol", model.tol, 0), patience, verbose)
