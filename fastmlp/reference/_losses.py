"""The losses. Each is a gate from a matrix of scores to a loss for each row or chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmlp.reference._gates import Logistic, LogSoftmax, Softmax
from fastmlp.reference._graph import Float64Array, Gate


@dataclass
class SoftmaxCrossEntropy(Gate):
    """Minus the log-probability of each row's class.

    Parameters
    ----------
    labels : array-like
        The column of each row's class. Or a matrix, in the shape of the scores, with a distribution
        over the classes in each row: the loss is then the mean under it.
    """

    labels: ArrayLike

    def _chosen(self, scores: Float64Array) -> Float64Array:
        if np.shape(self.labels) == scores.shape and np.asarray(self.labels).dtype.kind == "f":
            return np.asarray(self.labels, float)
        return np.asarray(np.arange(scores.shape[1]) == np.reshape(self.labels, (-1, 1)), float)

    def forward(self, scores: Float64Array) -> Float64Array:
        return np.asarray(-(self._chosen(scores) * LogSoftmax().forward(scores)).sum(axis=1))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        return gradient[:, None] * (Softmax().forward(scores) - self._chosen(scores))


@dataclass
class SigmoidCrossEntropy(Gate):
    """Minus the log-probability of each row's answers, where each column is a yes or a no.

    Parameters
    ----------
    targets : array-like, in the shape of the scores
        The answers: 1 for a yes, 0 for a no, or the probability of a yes.
    positive_weights : array-like, default=1
        The weight of a yes, in each column.
    """

    targets: ArrayLike
    positive_weights: ArrayLike = 1.0

    def _weights(self) -> tuple[Float64Array, Float64Array]:
        targets = np.asarray(self.targets, float)
        return targets * np.asarray(self.positive_weights, float), 1 - targets

    def forward(self, scores: Float64Array) -> Float64Array:
        yes, no = self._weights()
        return np.asarray((yes * np.logaddexp(0, -scores) + no * np.logaddexp(0, scores)).sum(1))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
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

    def forward(self, scores: Float64Array) -> Float64Array:
        return np.asarray(((scores - np.asarray(self.targets, float)) ** 2).sum(axis=1) / 2)

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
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

    def forward(self, scores: Float64Array) -> Float64Array:
        counts = np.asarray(self.targets, float)
        best = np.log(np.where(counts > 0, counts, 1))
        return np.asarray((np.exp(scores) - counts + counts * (best - scores)).sum(axis=1))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        return np.asarray(gradient[:, None] * (np.exp(scores) - np.asarray(self.targets, float)))


def forward_backward(
    scores: Float64Array, transitions: Float64Array
) -> tuple[Float64Array, Float64Array, float]:
    """Return one chain's probabilities of states and of pairs of them, and its log-partition."""
    before, after = scores.copy(), np.zeros_like(scores)
    for t in range(1, len(scores)):
        before[t] += np.logaddexp.reduce(before[t - 1][:, None] + transitions, axis=0)
    for t in range(len(scores) - 2, -1, -1):
        after[t] = np.logaddexp.reduce(transitions + scores[t + 1] + after[t + 1], axis=1)
    total = float(np.logaddexp.reduce(before[-1]))
    pairs = before[:-1, :, None] + transitions + (scores + after)[1:, None, :]
    return np.exp(before + after - total), np.exp(pairs - total), total


@dataclass
class ChainLoss(Gate):
    """Minus the log-probability of the `labels`, summed over the chains that `follows` marks.

    This is the loss of the CRF head. csrc/kernels/network/chain.h defines the scores.
    """

    labels: Any
    follows: Any

    def _chains(self) -> list[Any]:
        return np.split(np.arange(len(self.labels)), np.flatnonzero(~self.follows[1:]) + 1)

    def forward(self, scores: Float64Array, transitions: Float64Array) -> Float64Array:
        loss = 0.0
        for rows in self._chains():
            labels = self.labels[rows]
            loss += forward_backward(scores[rows], transitions)[2]
            loss -= scores[rows, labels].sum() + transitions[labels[:-1], labels[1:]].sum()
        return np.asarray(loss)

    def backward(
        self, gradient: Float64Array, scores: Float64Array, transitions: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        of_scores, of_transitions = np.zeros_like(scores), np.zeros_like(transitions)
        for rows in self._chains():
            labels = self.labels[rows]
            of_scores[rows], pairs, _ = forward_backward(scores[rows], transitions)
            of_scores[rows, labels] -= 1
            of_transitions += pairs.sum(axis=0)
            np.subtract.at(of_transitions, (labels[:-1], labels[1:]), 1)
        return gradient * of_scores, gradient * of_transitions
