"""A calibration scale for a network's scores, found on validation rows.

Scores become ``prior + scale * (scores - prior)``, where `prior` is the best constant. The loss at
the best scale measures what has been learned, whereas the plain loss starts to rise as soon as the
network is overconfident, long before it stops improving.
"""

from typing import Any

import numpy as np
from scipy import optimize, special

from fastmlp.network._labels import Array
from fastmlp.tasks._targets import Targets

_LEAST, _MOST = 0.02, 4
# The cost, in rows' losses, of a scale far from 1. It matters when there are few rows.
_PENALTY = 2


def prior_scores(given: Targets) -> Array:
    """Return the best scores for a text of which nothing is known."""
    head, targets, weights, width = given.head, given.values, given.weights, given.width
    if head == "squared":
        return np.average(targets, axis=0, weights=weights).astype(np.float32)
    relative = np.ones(len(targets)) if weights is None else weights / weights.mean()
    if head == "softmax":
        return np.log((np.bincount(targets, relative, width) + 1) / len(targets)).astype(np.float32)
    shares = (np.einsum("i,ij", relative, targets) + 0.5) / (len(targets) + 1)
    return np.asarray(special.logit(shares), np.float32)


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


def calibrate(held: Targets, scores: Array, prior: Array) -> tuple[Array, float]:
    """Return the scale of each output, and the mean loss with it."""
    head, targets, weights, learned = held.head, held.values, held.weights, scores - prior

    def loss(scale: Any) -> float:
        losses = _losses(head, prior + np.float32(scale) * learned, targets, held.positive_weights)
        return float(np.average(losses.astype(np.float64), weights=weights))

    if head == "squared":
        penalty = _PENALTY / len(scores)
        agreement = np.average(learned * (targets - prior), axis=0, weights=weights)
        size = np.average(learned**2, axis=0, weights=weights)
        scale = np.clip((agreement + penalty) / (size + penalty), _LEAST, _MOST)
    else:
        best = optimize.minimize_scalar(
            lambda scale: loss(scale) + _PENALTY / 2 * (scale - 1) ** 2 / len(scores),
            bounds=(_LEAST, _MOST),
            options={"xatol": 0.01},
        )
        scale = np.full(scores.shape[1], best.x)
    return scale.astype(np.float32), loss(scale)
