"""The losses. Each is a gate from a matrix of scores to a loss for each row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastmlp.reference._differences import Array
from fastmlp.reference._gates import Logistic
from fastmlp.reference._graph import Gate


@dataclass
class SoftmaxCrossEntropy(Gate):
    """Minus the log-probability of each row's class.

    Parameters
    ----------
    labels : array-like of int
        The column of each row's class.
    """

    labels: ArrayLike

    def _log_probabilities(self, scores: Array) -> Array:
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))

    def _chosen(self, scores: Array) -> Array:
        return np.asarray(np.arange(scores.shape[1]) == np.reshape(self.labels, (-1, 1)), float)

    def forward(self, scores: Array) -> Array:
        return np.asarray(-(self._chosen(scores) * self._log_probabilities(scores)).sum(axis=1))

    def backward(self, gradient: Array, scores: Array) -> Array:
        return gradient[:, None] * (np.exp(self._log_probabilities(scores)) - self._chosen(scores))


@dataclass
class SigmoidCrossEntropy(Gate):
    """Minus the log-probability of each row's answers, where each column is a yes or a no.

    Parameters
    ----------
    targets : array-like of 0 and 1, in the shape of the scores
        The answers.
    positive_weights : array-like, default=1
        The weight of a yes, in each column.
    """

    targets: ArrayLike
    positive_weights: ArrayLike = 1.0

    def _weights(self) -> tuple[Array, Array]:
        targets = np.asarray(self.targets, float)
        return targets * np.asarray(self.positive_weights, float), 1 - targets

    def forward(self, scores: Array) -> Array:
        yes, no = self._weights()
        return np.asarray((yes * np.logaddexp(0, -scores) + no * np.logaddexp(0, scores)).sum(1))

    def backward(self, gradient: Array, scores: Array) -> Array:
        (yes, no), logistic = self._weights(), Logistic().forward
        return gradient[:, None] * (no * logistic(scores) - yes * logistic(-scores))


@dataclass
class SquaredError(Gate):
    """Half the squared distance of each row from its targets.

    Parameters
    ----------
    targets : array-like, in the shape of the scores
        The values to reach.
    """

    targets: ArrayLike

    def forward(self, scores: Array) -> Array:
        return np.asarray(((scores - np.asarray(self.targets, float)) ** 2).sum(axis=1) / 2)

    def backward(self, gradient: Array, scores: Array) -> Array:
        return np.asarray(gradient[:, None] * (scores - np.asarray(self.targets, float)))


@dataclass
class PoissonDeviance(Gate):
    """Half the Poisson deviance of each row, where a score is the logarithm of a mean count.

    Parameters
    ----------
    targets : array-like, in the shape of the scores
        The counts.
    """

    targets: ArrayLike

    def forward(self, scores: Array) -> Array:
        counts = np.asarray(self.targets, float)
        best = np.log(np.where(counts > 0, counts, 1))
        return np.asarray((np.exp(scores) - counts + counts * (best - scores)).sum(axis=1))

    def backward(self, gradient: Array, scores: Array) -> Array:
        return np.asarray(gradient[:, None] * (np.exp(scores) - np.asarray(self.targets, float)))
