"""A calibration scale for a network's scores, found on validation rows.

Scores become ``prior + scale * (scores - prior)``, where `prior` is the best constant. The loss at
the best scale measures what has been learned, whereas the plain loss starts to rise as soon as the
network is overconfident, long before it stops improving.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from fastmlp.data._dataset import TextRows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._text_predictor import text_scores
from fastmlp.network._labels import Array
from fastmlp.network._monitor import History
from fastmlp.network._network import Network

# The least and the greatest scale.
_SCALES = (0.02, 4)
# The cost, in rows' losses, of a scale far from 1. It matters when there are few rows.
_PENALTY = 2


def _losses(head: str, scores: Array, targets: Array, positive: Array | None) -> Array:
    if head == "squared":
        return np.asarray(((scores - targets) ** 2).sum(axis=1) / 2)
    if head == "softmax":
        top = scores.max(axis=1)
        spread = np.log(np.exp(scores - top[:, None]).sum(axis=1))
        return np.asarray(spread + top - scores[np.arange(len(scores)), targets])
    wrong = np.where(targets > 0, -scores, scores)
    each = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
    each = each if positive is None else np.where(targets > 0, positive, 1) * each
    return np.asarray(each.sum(axis=1))


class Calibrated(NamedTuple):
    """The scale of each output, and the scores with it."""

    scale: Array
    scores: Array


class Validation:
    """Judges a network by some rows after each epoch, and remembers the `best` one's scores."""

    def __init__(
        self, rows: TextRows, targets: Targets, featurizer: GramFeaturizer, prior: Array
    ) -> None:
        self.rows, self.targets, self.featurizer, self.prior = rows, targets, featurizer, prior
        self.values, self.weights = targets.of(rows.codes)

    def _each_loss(self, scores: Array) -> Array:
        losses = _losses(self.targets.head, scores, self.values, self.targets.positive_weights)
        return losses.astype(np.float64)

    def _mean(self, values: Array) -> Any:
        return np.average(values, axis=0, weights=self.weights)

    def _best_scale(self, learned: Array) -> Array:
        penalty = _PENALTY / len(learned)
        if self.targets.head == "squared":
            agreement = self._mean(learned * (self.values - self.prior))
            size = self._mean(learned**2)
            return np.asarray(np.clip((agreement + penalty) / (size + penalty), *_SCALES))

        def cost(scale: float) -> float:
            loss = self._mean(self._each_loss(self.prior + np.float32(scale) * learned))
            return float(loss + penalty / 2 * (scale - 1) ** 2)

        best = optimize.minimize_scalar(cost, bounds=_SCALES, options={"xatol": 0.01})
        return np.full(learned.shape[1], best.x)

    def measure(self, network: Network, workers: int) -> tuple[float, float]:
        """Return the mean loss at the best scale, as `Hooks.validate` does."""
        parts: list[Array] = []
        text_scores(self.featurizer, network, self.rows.texts, workers, parts.append)
        learned = np.concatenate(parts) - self.prior
        scale = self._best_scale(learned).astype(np.float32)
        self.latest = Calibrated(scale, self.prior + scale * learned)
        return float(self._mean(self._each_loss(self.latest.scores))), math.nan

    def note(self, history: History) -> None:
        """Remember the latest scores, unless an earlier epoch is the one that will be kept."""
        if history.best_epoch in (None, len(history.losses) - 1):
            self.best = self.latest

    def gain(self) -> tuple[float, float]:
        """Return the fraction of a constant answer's loss that is saved, and its standard error."""
        constant = self._each_loss(np.broadcast_to(self.prior, self.best.scores.shape))
        gains = (constant - self._each_loss(self.best.scores)) / (self._mean(constant) + 1e-30)
        return float(self._mean(gains)), float(gains.std() / math.sqrt(len(gains)))
