"""The gates that layers are made of."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastmlp.reference._graph import Float64Array, Gate


class Sum(Gate):
    """The sum of all elements."""

    def forward(self, x: Float64Array) -> Float64Array:
        return np.asarray(x.sum())

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return np.full_like(x, gradient)


@dataclass
class Reshape(Gate):
    """The same elements in another shape.

    Parameters
    ----------
    shape : tuple of int
        As NumPy takes it.
    """

    shape: tuple[int, ...]

    def forward(self, x: Float64Array) -> Float64Array:
        return x.reshape(self.shape)

    def backward(self, gradient: Float64Array, x: Float64Array) -> Float64Array:
        return gradient.reshape(x.shape)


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
