"""The gates that layers are made of."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmlp.reference._graph import Float64Array, Gate, Node

# Pickles of earlier releases look for these two here.
from fastmlp.reference._graph import Reshape as Reshape
from fastmlp.reference._graph import Sum as Sum


@dataclass
class Concatenate(Gate):
    """Any number of inputs, joined along one axis. Pass them one by one, or as a list.

    Parameters
    ----------
    axis : int, default=0
        As in `numpy.concatenate`. 1 puts matrices side by side.
    """

    axis: int = 0

    def __call__(self, *inputs: Any) -> Node:
        """Join the inputs, or the items of a single list, as `numpy.concatenate` does."""
        is_listed = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
        return super().__call__(*(inputs[0] if is_listed else inputs))

    def forward(self, *parts: Float64Array) -> Float64Array:
        return np.concatenate(parts, self.axis)

    def backward(self, gradient: Float64Array, *parts: Float64Array) -> list[Float64Array]:
        ends = np.cumsum([part.shape[self.axis] for part in parts])
        return np.split(gradient, ends[:-1], self.axis)


class Exp(Gate):
    """The exponential function."""

    def forward(self, x: Float64Array) -> Float64Array:
        return np.exp(x)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return np.asarray(gradient * np.exp(x))


class Log(Gate):
    """The natural logarithm. For that of a softmax, use `LogSoftmax`, which cannot underflow."""

    def forward(self, x: Float64Array) -> Float64Array:
        return np.log(x)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return gradient / x


@dataclass
class LogSoftmax(Gate):
    """The logarithm of `Softmax`, which stays finite however small a probability is.

    Parameters
    ----------
    axis : int, default=-1
        The axis of the classes.
    """

    axis: int = -1

    def forward(self, scores: Float64Array) -> Float64Array:
        # Subtracting the largest score changes no probability, and exp then cannot overflow.
        shifted = scores - scores.max(self.axis, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True)))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        probabilities = np.exp(self.forward(scores))
        return np.asarray(gradient - probabilities * gradient.sum(self.axis, keepdims=True))


@dataclass
class Softmax(Gate):
    """Turns scores of any size into probabilities: ``exp(scores) / sum(exp(scores))``.

    Parameters
    ----------
    axis : int, default=-1
        The axis of the classes.
    """

    axis: int = -1

    def forward(self, scores: Float64Array) -> Float64Array:
        return np.exp(LogSoftmax(self.axis).forward(scores))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        return LogSoftmax(self.axis).backward(gradient * self.forward(scores), scores)


class Logistic(Gate):
    """``1 / (1 + exp(-x))``."""

    def forward(self, x: Float64Array) -> Float64Array:
        return np.exp(-np.logaddexp(0, -x))

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return gradient * self.forward(x) * self.forward(-x)


class Tanh(Gate):
    """The hyperbolic tangent."""

    def forward(self, x: Float64Array) -> Float64Array:
        return np.tanh(x)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return np.asarray(gradient * (1 - np.tanh(x) ** 2))


@dataclass
class ReLU(Gate):
    """``x`` above zero, and ``slope * x`` below.

    Parameters
    ----------
    slope : float, default=0
        Above 0, the unit is leaky.
    """

    slope: float = 0.0

    def forward(self, x: Float64Array) -> Float64Array:
        return np.where(x > 0, x, self.slope * x)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return np.where(x > 0, gradient, self.slope * gradient)


@dataclass
class Dropout(Gate):
    """Zeroes some units, and scales the rest up so that the mean stays the same.

    Parameters
    ----------
    kept : array-like of bool
        Which units stay.
    rate : float
        The chance with which each was dropped.
    """

    kept: ArrayLike
    rate: float

    def forward(self, x: Float64Array) -> Float64Array:
        return np.where(self.kept, x / (1 - self.rate), 0)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return self.forward(gradient)


@dataclass
class Normalize(Gate):
    """Gives a matrix mean 0 and variance 1 along one axis.

    Parameters
    ----------
    axis : int
        0 for batch normalisation, and 1 for layer normalisation.
    epsilon : float, default=1e-5
        Added to the variance.
    """

    axis: int
    epsilon: float = 1e-5

    def _mean(self, x: Float64Array) -> Float64Array:
        return np.asarray(x.mean(self.axis, keepdims=True))

    def _deviation(self, x: Float64Array) -> Float64Array:
        return np.sqrt(self._mean((x - self._mean(x)) ** 2) + self.epsilon)

    def forward(self, x: Float64Array) -> Float64Array:
        return (x - self._mean(x)) / self._deviation(x)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        # Moving all of x together, or stretching it, changes nothing: those parts are taken out.
        y = self.forward(x)
        return (gradient - self._mean(gradient) - y * self._mean(gradient * y)) / self._deviation(x)


def scaled_gradient(node: Node, start: Float64Array, factor: ArrayLike) -> Node:
    """Return a node that equals `node` while that has the value `start`, but has a scaled gradient.

    Some kernels step by a multiple of the gradient. Written in this way, such a step is the true
    gradient of a function, which finite differences can check.
    """
    return (node + -start) * factor + start
