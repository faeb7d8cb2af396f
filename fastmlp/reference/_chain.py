"""The CRF head's twin. csrc/kernels/chain.h defines the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmlp.reference._differences import Array
from fastmlp.reference._graph import Gate


def forward_backward(scores: Array, transitions: Array) -> tuple[Array, Array, float]:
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
    """Minus the log-probability of the `labels`, summed over the chains that `follows` marks."""

    labels: Any
    follows: Any

    def _chains(self) -> list[Any]:
        return np.split(np.arange(len(self.labels)), np.flatnonzero(~self.follows[1:]) + 1)

    def forward(self, scores: Array, transitions: Array) -> Array:
        loss = 0.0
        for rows in self._chains():
            own = self.labels[rows]
            loss += forward_backward(scores[rows], transitions)[2]
            loss -= scores[rows, own].sum() + transitions[own[:-1], own[1:]].sum()
        return np.asarray(loss)

    def backward(self, gradient: Array, scores: Array, transitions: Array) -> tuple[Array, Array]:
        of_scores, of_transitions = np.zeros_like(scores), np.zeros_like(transitions)
        for rows in self._chains():
            own = self.labels[rows]
            of_scores[rows], pairs, _ = forward_backward(scores[rows], transitions)
            of_scores[rows, own] -= 1
            of_transitions += pairs.sum(axis=0)
            np.subtract.at(of_transitions, (own[:-1], own[1:]), 1)
        return gradient * of_scores, gradient * of_transitions
