"""Compares gradients with finite differences.

A model takes part through its method ``__fastmlp_gradient_case__(seed, *data)``, whose result
fastmlp/_util/gradient_case.py describes. That holds copies of the weights, which may be changed.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fastmlp.reference import _bags, _network, _word2vec
from fastmlp.reference._graph import Float64Array, Gate, Node

Arrays = Mapping[str, Any]

# For each kernel: given a compiled step, the function of the weights whose gradient it should be.
_OBJECTIVES = {
    "network": _network.objective,
    "word2vec": _word2vec.objective,
    "bags": _bags.objective,
}
# Finite differences move an entry by this much, or by this fraction if it is above 1.
_STEP = 1e-6
# An array of zeros is filled with random numbers of the first of these sizes that suits the data.
_FILL_SIZES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6)
# Below this loss, float32's rounding of a probability near 1 is a visible part of the gradient.
_LEAST_LOSS = 0.05
# The same holds behind a saturated tanh, if a parameter has no gradient larger than this.
_LEAST_GRADIENT = 0.003
# The weights are multiplied by this until the loss and the most gradients are that high,
_SHRINKING = 0.7
# at most this many times.
_MOST_SHRINKINGS = 40
# A failed check is repeated this many times,
_REPEATS = 2
# with each weight moved by about this fraction.
_NUDGE = 0.1


def check_gradients(
    subject: Any,
    *inputs: Any,
    sample_weight: Any = None,
    tolerance: float | None = None,
    max_entries: int = 40,
    random_state: int = 0,
) -> dict[str, float]:
    """Check the gradients of a gate, a function of nodes or a model against finite differences.

    For a model, the compiled training step runs on a small batch drawn from the data, dropout and
    sampling included. Its loss is compared with that of the same model built from gates in float64,
    and the gradients of both with finite differences. The L1 and L2 penalties are left out.

    Where training deliberately scales a gradient, as CBOW, subwords and frozen words do, the step
    is compared with that rule. docs/guides/matrices/gradients.md lists the rules.

    Parameters
    ----------
    subject : Gate, function or model
        A gate, a Python function from nodes to a node, or any fastmlp model that trains by
        gradient. The model need not be fitted, and is not changed.
    *inputs
        The inputs of the gate or function, or the data as the model's training takes them:
        ``X, y`` for an estimator, ``texts, y`` for a text model, ``sentences, tags`` for a tagger,
        a corpus for `Word2Vec`, `FastText` and `Doc2Vec`, texts for a `TextEncoder`, and a file or
        a list of lines for a model of `fastmlp.fasttext`.
    sample_weight : array-like, optional
        The weights of the rows, if the model's ``fit`` takes them.
    tolerance : float, optional
        The error allowed, as a fraction of the parameter's largest gradient. The default is 1e-5
        for gates, and 1e-3 for a model, which computes in float32.
    max_entries : int, default=40
        Entries to check by finite differences in each parameter. They are those where the compiled
        step differs most from the reference, those with the largest gradients, and random ones.
    random_state : int, default=0
        Seeds those entries, the batch, the dropout, and the gradient that arrives at a gate.

    Returns
    -------
    dict of str to float
        The error of each parameter, or of each input by its name in ``forward`` or the function.

    Raises
    ------
    AssertionError
        If a gradient is off. The message names each such parameter and its worst entry.
    ValueError
        If the model has no gradient to check, as Naive Bayes and compressed models have not.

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
    rng = np.random.default_rng(random_state)
    if max_entries < 1:
        raise ValueError(f"max_entries must be at least 1, not {max_entries}")
    weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
    if hasattr(subject, "__fastmlp_gradient_case__"):
        case = _case_of(subject, inputs, weighted, random_state)
        return _check_model(case, 1e-3 if tolerance is None else tolerance, max_entries, rng)
    is_function = inspect.isfunction(subject) or inspect.ismethod(subject)
    if (is_function or isinstance(subject, Gate | partial)) and inputs and not weighted:
        claims = _claims_of_gates(subject, inputs, rng)
        return claims.check(1e-5 if tolerance is None else tolerance, max_entries, rng)
    # scikit-learn's estimators print just as fastmlp's do.
    package = type(subject).__module__.partition(".")[0]
    whose = "" if package in ("builtins", "fastmlp") else f"{package}'s "
    raise TypeError(
        "check_gradients takes a Gate or a function of nodes with its inputs, or one of fastmlp's "
        f"trainable models with its training data, not {whose}{subject!r:.60} with "
        f"{len(inputs)} inputs"
    )


@dataclass
class _Claims:
    """Gradients that are claimed for a `loss`, which reads the arrays in `values`."""

    loss: Callable[[], float]
    values: Arrays
    gradients: Arrays
    floor: float  # Where a gradient should be zero, its rounding is compared with this size.
    of_reference: Arrays = field(default_factory=dict)  # a second claim, beside a compiled one
    rows: Arrays = field(default_factory=dict)  # the numbers of the rows, in the model's own arrays

    def check(self, tolerance: float, count: int, rng: np.random.Generator) -> dict[str, float]:
        """Return each gradient's error, or raise an error that names those above the tolerance."""
        errors, faults, here = {}, [], self.loss()
        for name, gradient in self.gradients.items():
            if not gradient.size:
                continue
            second = self.of_reference.get(name, gradient)
            places = _choose(gradient, second, count, rng)
            low, high = np.array([self._slopes(name, at, here) for at in places]).T
            claimed = np.array([gradient.flat[places], second.flat[places]])
            size = max(np.abs([*claimed, low, high]).max(), self.floor, 1e-12)
            # At a kink, as ReLU has, anything between the slopes on the two sides is right.
            misses = np.abs(claimed - np.clip(claimed, low, high)) / size
            errors[name] = float(misses.max())
            if not errors[name] <= tolerance:
                whose, worst = np.unravel_index(np.argmax(misses), misses.shape)
                slope = (low[worst] + high[worst]) / 2
                index = [int(i) for i in np.unravel_index(places[worst], gradient.shape)]
                index[:1] = [int(self.rows[name][index[0]])] if name in self.rows else index[:1]
                faults.append(
                    f"the {'reference ' * int(whose)}gradient of {name} is off by "
                    f"{errors[name]:.2g} of its size: at {index} it is "
                    f"{claimed[whose, worst]:.6g}, and differences give {slope:.6g}"
                )
        if faults:
            raise AssertionError("\n".join(faults))
        return errors

    def _slopes(self, name: str, at: int, here: float) -> list[float]:
        """Return the loss's slopes on the two sides of one entry, the lower first."""
        values, slopes = self.values[name], []
        value = values.flat[at]
        for step in _STEP * max(1, abs(value)) * np.array([-1, 1]):
            values.flat[at] = value + step
            slopes.append((self.loss() - here) / step)
        values.flat[at] = value
        return sorted(slopes)


def _choose(gradient: Any, second: Any, count: int, rng: np.random.Generator) -> Any:
    """Return the entries to check. Every entry is compared with the `second` gradient for that."""
    if gradient.size <= count:
        return np.arange(gradient.size)
    with np.errstate(invalid="ignore"):
        gaps, sizes = (np.nan_to_num(np.abs(x), nan=np.inf) for x in (gradient - second, gradient))
    worst = np.argpartition(-gaps.ravel(), count // 4)[: (count + 3) // 4 * gaps.any()]
    largest = np.argpartition(-sizes.ravel(), count // 2)[: (count + 1) // 2 - len(worst)]
    # A batch leaves most rows of a table alone, and the second gradient shows which.
    touched = np.flatnonzero(second) if second is not gradient else np.arange(gradient.size)
    drawn = rng.choice(touched, min(count // 2, len(touched)), replace=False)
    chosen = np.unique(np.concatenate([worst, largest, drawn]))
    return chosen if len(chosen) else np.zeros(1, int)


def _largest(gradients: Arrays) -> float:
    return float(max(np.abs(gradient).max(initial=0) for gradient in gradients.values()))


def _claims_of_gates(function: Any, inputs: tuple[Any, ...], rng: np.random.Generator) -> _Claims:
    signature = inspect.signature(function.forward if isinstance(function, Gate) else function)
    names = list(signature.parameters)
    if len(names) < len(inputs):
        names = [f"input {n}" for n in range(len(inputs))]
    given = (Node(value.value if isinstance(value, Node) else value) for value in inputs)
    nodes = dict(zip(names, given, strict=False))
    if not isinstance(output := function(*nodes.values()), Node):
        raise TypeError(f"the function must return a Node, not {type(output).__name__}")
    if not np.isfinite(output.value).all():
        raise ValueError("the result is NaN or infinite at these inputs; check it at other values")
    # Unequal gradients arrive, since a sum would hide some mistakes, such as a softmax's.
    arriving = rng.uniform(0.5, 1.5, output.shape)
    output.backward(arriving)

    def loss() -> float:
        return float((function(*map(Node, values.values())).value * arriving).sum())

    values = {name: node.value for name, node in nodes.items()}
    gradients = {name: node.gradient for name, node in nodes.items()}
    return _Claims(loss, values, gradients, 1e-4 * max(abs(loss()), _largest(gradients)))


def _case_of(model: Any, inputs: tuple[Any, ...], weighted: Arrays, seed: int) -> Any:
    kind, hook = type(model).__name__, model.__fastmlp_gradient_case__
    if isinstance(model, type):
        raise TypeError(f"check_gradients takes a model, such as {model.__name__}(), not its class")
    try:
        inspect.signature(hook).bind(seed, *inputs, **weighted)
    except TypeError as error:
        wanted = ", ".join(list(inspect.signature(hook).parameters)[1:])
        raise TypeError(f"for a {kind}, check_gradients takes {wanted}: {error}") from None
    return hook(seed, *inputs, **weighted)


def _check_model(
    case: Any, tolerance: float, count: int, rng: np.random.Generator
) -> dict[str, float]:
    # Float32 is now and then too coarse: a ReLU's input is so near 0 that its sign is wrong, or a
    # saturated tanh has a slope of a few bits. A mistake in the code also shows at nearby weights.
    tried = weights = _informative_weights(case, rng)
    for _ in range(_REPEATS):
        with suppress(AssertionError):
            return _claims_of_step(case, tried).check(tolerance, count, rng)
        tried = {name: x * rng.normal(1, _NUDGE, x.shape) for name, x in weights.items()}
    return _claims_of_step(case, tried).check(tolerance, count, rng)


def _informative_weights(case: Any, rng: np.random.Generator) -> Arrays:
    """Return the model's weights, changed where they would make a gradient vanish.

    Output weights that start at zero pass no gradient back, so that any backward pass would look
    right. Saturated outputs, as on a batch that the model has learned by heart, leave only rounding
    errors to compare.
    """
    weights = dict(case.parameters)
    noise = {name: rng.normal(size=x.shape) for name, x in weights.items() if not x.any()}
    at_zero = case.step(weights)
    for size in _FILL_SIZES if noise else ():
        weights |= {name: size * values for name, values in noise.items()}
        # With large features, large weights would saturate the outputs.
        step = case.step(weights)
        is_steep = _largest(step.gradients) >= _largest(at_zero.gradients) / 10
        if is_steep and step.loss <= 1.5 * at_zero.loss:
            break
    best, most = weights, 0
    for count in range(_MOST_SHRINKINGS):
        step = case.step(smaller := {name: _SHRINKING**count * x for name, x in weights.items()})
        sizes = np.array([np.abs(gradient).max(initial=0) for gradient in step.gradients.values()])
        n_large = 0 if step.loss < _LEAST_LOSS else int((~(sizes < _LEAST_GRADIENT)).sum())
        if n_large > most:
            best, most = smaller, n_large
        if most == len(sizes):
            break
    return best


def _claims_of_step(case: Any, weights: Arrays) -> _Claims:
    step = case.step(weights)
    objective = _OBJECTIVES[case.kernel](step)
    nodes = {name: Node(value) for name, value in step.parameters.items()}
    (output := objective(nodes)).backward()
    if not abs(step.loss - (expected := float(output.value))) <= 1e-3 * abs(expected) + 1e-6:
        raise AssertionError(f"the loss is {step.loss:.6g}, and the reference gives {expected:.6g}")
    names = {case.names.get(name, name): name for name in step.gradients}
    of_reference = {public: nodes[name].gradient for public, name in names.items()}
    return _Claims(
        lambda: float(objective(nodes).value),
        {public: nodes[name].value for public, name in names.items()},
        {public: step.gradients[name] for public, name in names.items()},
        # The kernels' rounding follows the largest gradient, and that of differences the loss.
        max(1e-3 * _largest(of_reference), 1e-5 * abs(expected)),
        of_reference,
        {public: case.rows[name] for public, name in names.items() if name in case.rows},
    )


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
