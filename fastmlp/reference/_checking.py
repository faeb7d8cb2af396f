"""Compares gradients with finite differences."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmlp.reference._graph import Float64Array, Gate, Node
from fastmlp.reference._network import mean_loss

_STEP = 1e-6


def check_gradients(
    subject: Any,
    *inputs: Any,
    sample_weight: Any = None,
    tolerance: float | None = None,
    max_entries: int = 40,
    random_state: int = 0,
) -> dict[str, float]:
    """Check a gate's or an estimator's gradients against float64 finite differences.

    For an estimator, the compiled training step runs on the batch, dropout included, and the
    differences are those of the same network built from gates. The L2 penalty is left out.

    Parameters
    ----------
    subject : Gate or estimator
        A gate, or an `MLPClassifier`, `MLPRegressor`, `LogisticRegression` or `Perceptron`. It is
        not changed. One that is not fitted is checked at its starting weights.
    *inputs : array-like
        The gate's inputs, or the batch's ``X`` and ``y``.
    sample_weight : array-like, optional
        The weights of the batch's rows.
    tolerance : float, optional
        The error allowed, as a fraction of the parameter's largest gradient. The default is 1e-5
        for a gate, and 1e-3 for an estimator, which computes in float32.
    max_entries : int, default=40
        Entries to check in each parameter: half those with the largest gradients, half at random.
    random_state : int, default=0
        Seeds those entries, the dropout, and the gradient that arrives at a gate.

    Returns
    -------
    dict of str to float
        The error of each parameter, or of each input by its name in ``forward``.

    Raises
    ------
    AssertionError
        If a gradient is off. The message names each such parameter and its worst entry.

    Examples
    --------
    >>> class Square(Gate):
    ...     def forward(self, x):
    ...         return x * x
    ...
    ...     def backward(self, gradient, x):
    ...         return gradient * x  # the 2 is missing
    >>> check_gradients(Square(), [1.0, 3.0])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: the gradient of x is off by 0.5 of its size: at [1] it is ...
    """
    rng, is_gate = np.random.default_rng(random_state), isinstance(subject, Gate)
    if max_entries < 1:
        raise ValueError(f"max_entries must be at least 1, not {max_entries}")
    if is_gate and inputs and sample_weight is None:
        (loss, values, gradients), rows = _gate_case(subject, inputs, rng), {}
    elif hasattr(subject, "__fastmlp_gradient_case__") and len(inputs) == 2:
        case = subject.__fastmlp_gradient_case__(*inputs, sample_weight, random_state)
        (loss, values, gradients), rows = _estimator_case(case), case.rows
    else:
        raise TypeError(
            "check_gradients takes a Gate and its inputs, or one of fastmlp's networks with X and y"
        )

    tolerance = (1e-5 if is_gate else 1e-3) if tolerance is None else tolerance
    # Where a gradient should be zero, only rounding is left, and it follows the other numbers.
    floor = 1e-4 * max(abs(loss()), *(np.abs(g).max(initial=0) for g in gradients.values()))
    errors, faults = {}, []
    for name, gradient in gradients.items():
        if not gradient.size:
            continue
        places = _choose(gradient, max_entries, rng)
        claimed = gradient.flat[places]
        low, high = np.array([_slopes(loss, values[name], at) for at in places]).T
        size = max(np.abs([claimed, low, high]).max(), floor, 1e-12)
        # At a kink, as ReLU has, anything between the slopes on the two sides is right.
        misses = np.abs(claimed - np.clip(claimed, low, high)) / size
        worst = int(np.argmax(misses))
        errors[name] = float(misses[worst])
        if not errors[name] <= tolerance:
            index = [int(i) for i in np.unravel_index(places[worst], gradient.shape)]
            index[:1] = [int(rows[name][index[0]])] if name in rows else index[:1]
            faults.append(
                f"the gradient of {name} is off by {errors[name]:.2g} of its size: at {index} "
                f"it is {claimed[worst]:.6g}, and differences give {(low + high)[worst] / 2:.6g}"
            )
    if faults:
        raise AssertionError("\n".join(faults))
    return errors


GradientPair = tuple[Callable[[], float], dict[str, Float64Array], dict[str, Float64Array]]


def _gate_case(gate: Gate, inputs: tuple[Any, ...], rng: np.random.Generator) -> GradientPair:
    names = list(inspect.signature(gate.forward).parameters)
    if len(names) < len(inputs):
        names = [f"input {n}" for n in range(len(inputs))]
    given = [Node(value.value if isinstance(value, Node) else value) for value in inputs]
    values = {name: node.value.copy() for name, node in zip(names, given, strict=False)}
    output = gate(*given)
    # Unequal gradients arrive, since a sum would hide some mistakes, such as a softmax's.
    arriving = rng.uniform(0.5, 1.5, output.value.shape)
    output.backward(arriving)
    gradients = {name: node.gradient for name, node in zip(names, given, strict=False)}
    return lambda: float((gate(*values.values()).value * arriving).sum()), values, gradients


def _estimator_case(case: Any) -> GradientPair:
    nodes = {name: Node(value) for name, value in case.parameters.items()}
    expected = float(mean_loss(nodes, case).value)
    if not abs(case.loss - expected) <= 1e-3 * abs(expected) + 1e-6:
        raise AssertionError(f"the loss is {case.loss:.6g}, and the reference gives {expected:.6g}")
    values = {public: nodes[name].value for name, public in case.names.items()}
    gradients = {public: case.gradients[name] for name, public in case.names.items()}
    return lambda: float(mean_loss(nodes, case).value), values, gradients


def _choose(gradient: Float64Array, count: int, rng: np.random.Generator) -> Any:
    if gradient.size <= count:
        return np.arange(gradient.size)
    sizes = np.nan_to_num(np.abs(gradient), nan=np.inf).ravel()
    largest = np.argpartition(-sizes, count // 2)[: (count + 1) // 2]
    return np.union1d(largest, rng.choice(gradient.size, count // 2, replace=False))


def _slopes(loss: Callable[[], float], values: Float64Array, at: int) -> list[float]:
    """Return the loss's slopes on the two sides of one entry, the lower first."""
    here, value = loss(), values.flat[at]
    slopes = []
    for step in _STEP * max(1, abs(value)) * np.array([-1, 1]):
        values.flat[at] = value + step
        slopes.append((loss() - here) / step)
    values.flat[at] = value
    return sorted(slopes)


def numerical_gradient(
    loss: Callable[[], float], parameter: Float64Array, step: float = 1e-6
) -> Float64Array:
    """Return the central-difference gradient of `loss`, nudging `parameter` in place."""
    gradient = np.zeros_like(parameter)
    for index in np.ndindex(parameter.shape):
        value = parameter[index]
        parameter[index] = value + step
        above = loss()
        parameter[index] = value - step
        below = loss()
        parameter[index] = value
        gradient[index] = (above - below) / (2 * step)
    return gradient
