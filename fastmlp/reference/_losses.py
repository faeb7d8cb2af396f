"""The losses. Each is a gate from a matrix of scores to a loss for each row or chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastmlp.reference._gates import Logistic, LogSoftmax, Softmax
from fastmlp.reference._graph import Float64Array, Gate


@dataclass
class SoftmaxCrossEntropy(Gate):
    """Minus the log-probability of each row's class. The classes are the scores' last axis.

    Parameters
    ----------
    labels : array-like
        The column of each row's class, counted from 0. Or an array in the shape of the scores,
        with a distribution over the classes in each row: the loss is then the mean under it.
    """

    labels: ArrayLike

    def _chosen(self, scores: Float64Array) -> Float64Array:
        """Return the probability that the labels give each class, in the shape of the scores."""
        labels, n_classes = np.asarray(self.labels), scores.shape[-1]
        # With a single class, a column of integers has the shape of the scores too.
        if labels.shape == scores.shape and (n_classes > 1 or labels.dtype.kind == "f"):
            return labels.astype(float)
        if labels.size == 1:  # which the rows share
            labels = np.full(scores.shape[:-1], labels.item())
        if not _same_lengths(labels.shape, scores.shape[:-1]):
            raise ValueError(
                f"scores of shape {scores.shape} need a label for each row, or a distribution in "
                f"their own shape, but the labels have shape {labels.shape}"
            )
        if unknown := [label for label in labels.ravel().tolist() if label not in range(n_classes)]:
            raise ValueError(
                f"each label must be a column of the scores, from 0 to {n_classes - 1}, not "
                f"{unknown[0]!r}; np.unique(labels, return_inverse=True) numbers them"
            )
        return np.asarray(np.arange(n_classes) == labels.reshape(*scores.shape[:-1], 1), float)

    def forward(self, scores: Float64Array) -> Float64Array:
        chosen = self._chosen(scores)
        # A class that is masked with a score of -inf costs nothing unless it is the label.
        logs = np.where(chosen == 0, 0, LogSoftmax().forward(scores))
        return np.asarray(-(chosen * logs).sum(axis=-1))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        chosen = self._chosen(scores)
        total = chosen.sum(axis=-1, keepdims=True)  # 1, unless the labels are counts
        return np.asarray(gradient[..., None] * (total * Softmax().forward(scores) - chosen))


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

    def _weights(self, scores: Float64Array) -> tuple[Float64Array, Float64Array]:
        targets = _one_for_each_score(self.targets, scores)
        if (outside := targets[(targets < 0) | (targets > 1)]).size:
            raise ValueError(
                f"each target must be from 0 (no) to 1 (yes), not {outside[0]:g}; for more than "
                "two classes, use SoftmaxCrossEntropy"
            )
        return targets * np.asarray(self.positive_weights, float), 1 - targets

    def forward(self, scores: Float64Array) -> Float64Array:
        yes, no = self._weights(scores)
        return _row_sums(yes * np.logaddexp(0, -scores) + no * np.logaddexp(0, scores))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        (yes, no), logistic = self._weights(scores), Logistic().forward
        return _times_rows(gradient, no * logistic(scores) - yes * logistic(-scores))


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
        return _row_sums((scores - _one_for_each_score(self.targets, scores)) ** 2 / 2)

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        return _times_rows(gradient, scores - _one_for_each_score(self.targets, scores))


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
        counts = _one_for_each_score(self.targets, scores)
        if (counts < 0).any():
            raise ValueError(f"each target must be a count of at least 0, not {counts.min():g}")
        best = np.log(np.where(counts > 0, counts, 1))
        return _row_sums(np.exp(scores) - counts + counts * (best - scores))

    def backward(self, gradient: Float64Array, scores: Float64Array) -> Float64Array:
        return _times_rows(gradient, np.exp(scores) - _one_for_each_score(self.targets, scores))


def _same_lengths(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Return whether two shapes differ only by axes of length 1, as a vector and a column do."""
    return [n for n in a if n != 1] == [n for n in b if n != 1]


def _one_for_each_score(targets: ArrayLike, scores: Float64Array) -> Float64Array:
    """Return the targets in the shape of the scores.

    Rows may share their targets, but the scores are never broadcast. With a vector of targets and a
    column of scores, that would compare every pair of them.
    """
    values = np.asarray(targets, float)
    if _same_lengths(values.shape, scores.shape):
        return values.reshape(scores.shape)
    try:
        return np.broadcast_to(values, scores.shape)
    except ValueError:
        raise ValueError(
            f"scores of shape {scores.shape} need a target for each score, but the targets have "
            f"shape {values.shape}"
        ) from None


def _row_sums(values: Float64Array) -> Float64Array:
    """Sum each row. In a vector, each value is a row."""
    return np.asarray(values.sum(axis=tuple(range(1, values.ndim))))


def _times_rows(gradient: Float64Array, slopes: Float64Array) -> Float64Array:
    """Multiply each row of slopes by the gradient of that row's loss."""
    return np.asarray((slopes.T * gradient).T)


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
