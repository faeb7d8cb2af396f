"""How far to trust a network's scores, judged on validation rows.

Scores become ``prior + trust * (scores - prior)``, where `prior` is the best constant. The loss at
the best trust measures what has been learned, whereas the plain loss starts to rise as soon as the
network is overconfident, long before it stops improving.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Array = NDArray[Any]

_LEAST, _MOST = 0.02, 4
# The cost, in rows' losses, of a trust far from 1. It matters when there are few rows.
_DOUBT = 2


def prior_scores(head: str, targets: Array, weights: Array | None, width: int) -> Array:
    """Return the best scores for a text of which nothing is known."""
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
    return np.asarray(
        (each if positive is None else np.where(targets > 0, positive, 1) * each).sum(axis=1)
    )


def calibrate(
    head: str,
    scores: Array,
    prior: Array,
    targets: Array,
    weights: Array | None,
    positive: Array | None,
) -> tuple[Array, float]:
    """Return the trust in each output, and the mean loss with it."""
    learned = scores - prior

    def loss(trust: Any) -> float:
        losses = _losses(head, prior + np.float32(trust) * learned, targets, positive)
        return float(np.average(losses.astype(np.float64), weights=weights))

    if head == "squared":
        doubt = _DOUBT / len(scores)
        agreement = np.average(learned * (targets - prior), axis=0, weights=weights)
        size = np.average(learned**2, axis=0, weights=weights)
        trust = np.clip((agreement + doubt) / (size + doubt), _LEAST, _MOST)
    else:
        best = optimize.minimize_scalar(
            lambda trust: loss(trust) + _DOUBT / 2 * (trust - 1) ** 2 / len(scores),
            bounds=(_LEAST, _MOST),
            options={"xatol": 0.01},
        )
        trust = np.full(scores.shape[1], best.x)
    return trust.astype(np.float32), loss(trust)
