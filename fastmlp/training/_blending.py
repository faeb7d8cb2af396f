"""Weighs a network's scores against a linear model's on validation rows, and calibrates the sum.

These are separate steps. The mixture decides which label wins. Its weights are bounded, so rows
that cannot be predicted never silence what training taught. Calibration is then one positive factor
for all the scores, which cannot change their order. Only soft labels may also shift each class.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from fastmlp.network._labels import Array
from fastmlp.training._calibration import Truth

# The linear model's parts of the mixture to choose from, about evenly spaced in log-odds.
FRACTIONS = np.array([0.1, 0.2, 0.33, 0.5, 0.67, 0.8, 0.9])
# A margin of 1 is worth about this much in log-odds. Measured on the wide suite.
_MARGIN = 4
# This part of the classes' log-frequencies is taken out of the network's scores, much as rare
# classes cost the linear model more. On the wide suite that raises macro-F1 and costs no accuracy.
_PRIOR_REMOVED = 0.5
# Calibrating many labels takes long, so mixtures are compared at this factor. With a small one, the
# mixture with the largest scores would win. Checked on cooking tags and Reuters.
_MULTI_LABEL_FACTOR = 4
# Each class is shifted only if that leaves at most this fraction of the loss on soft labels. On a
# teacher's probabilities for surnames, a smaller gain cost five points of macro-F1.
_WORTH_SHIFTING = 0.67


class Blend(NamedTuple):
    """A model's scores are ``network * its scores + linear * its scores + offset``."""

    network: Any  # a number, or one for each output
    linear: Any  # likewise
    offset: Array

    def scores(self, network: Array, linear: Array | float) -> Array:
        """Return the blend of the two models' scores."""
        return np.asarray(self.network * network + self.linear * linear + self.offset, np.float32)

    def calibrated(self, truth: Truth, scores: Array, prior: Array) -> Self:
        """Return the blend with the calibration that suits its `scores` for some rows."""
        factor: Any
        shift: Any
        if truth.head == "squared":
            factor = truth.shrinkage(scores - prior, prior)
            shift = (1 - factor) * prior
        else:
            factor, shift = truth.calibration(scores)
        if truth.is_soft:
            # The linear model only ranks the classes. So it takes from a class such as "other" the
            # probability that this has in every text, which a shift of its own gives back.
            by_class = truth.scaling_by_class(scores)
            loss = truth.losses(by_class[0] * scores + by_class[1]).sum()
            if loss < _WORTH_SHIFTING * truth.losses(factor * scores + shift).sum():
                factor, shift = by_class
        return type(self)(factor * self.network, factor * self.linear, factor * self.offset + shift)


def _margin(head: str, width: int) -> float:
    """Return the factor that puts a linear model's scores in the network's units."""
    if head == "squared":
        return 1
    # One output stands for two classes, whose margins are opposite.
    return 2 * _MARGIN if width == 1 else _MARGIN


def linear_losses(truth: Truth, scores: Array) -> Array:
    """Return each row's loss with a linear model alone, once that is calibrated."""
    if truth.head == "squared":
        return truth.losses(scores)
    scores = _margin(truth.head, scores.shape[1]) * scores
    factor, shift = truth.best_scaling(scores)
    return truth.losses(factor * scores + shift)


def best_linear(truth: Truth, scores: Array) -> int:
    """Return the number of the linear model with the least loss: `scores` has a row for each."""
    if len(scores) == 1:
        return 0
    return int(np.argmin([linear_losses(truth, candidate).sum() for candidate in scores]))


def _hits(truth: Truth, scores: Array) -> float:
    """Count the rows whose first label is right. A close call counts in part, to lessen noise.

    The log loss would favour the network, which was trained on it, even where it errs more.
    """
    factor = _MULTI_LABEL_FACTOR if truth.is_multi_label else truth.best_scaling(scores)[0]
    scores = 2 * factor * scores
    if truth.head == "softmax" or truth.is_multi_label:
        right = truth.of_classes(special.softmax(scores, axis=1))
    else:
        right = truth.of_classes(special.expit(np.hstack([-scores, scores])))
    return float((right * truth.weights).sum())


def mixture(head: str, fraction: float, prior: Array) -> Blend:
    """Return the uncalibrated blend of which the linear model has this fraction."""
    is_one_label = head == "softmax" or (head == "sigmoid" and len(prior) == 1)
    offset = -_PRIOR_REMOVED * (1 - fraction) * prior if is_one_label else np.zeros_like(prior)
    return Blend(1 - fraction, fraction * _margin(head, len(prior)), offset)


def best_blend(truth: Truth, network: Array, linear: Array, prior: Array) -> Blend:
    """Return the calibrated blend, given each model's scores for the validation rows."""
    blends = [mixture(truth.head, float(fraction), prior) for fraction in FRACTIONS]
    scores = (blend.scores(network, linear) for blend in blends)
    if truth.head == "squared":
        # This is the log-likelihood of normal errors.
        merits = [-len(network) / 2 * np.log(truth.losses(one).sum() + 1e-30) for one in scores]
    else:
        merits = [_hits(truth, one) for one in scores]
    # An even mixture is left only on evidence: the most uneven must gain about one row.
    best = blends[int(np.argmax(np.array(merits) - special.logit(FRACTIONS) ** 2 / 4))]
    return best.calibrated(truth, best.scores(network, linear), prior)


def network_alone(truth: Truth, network: Array, prior: Array) -> Blend:
    """Return the calibration of a network that has no linear model beside it."""
    return Blend(1, 0, np.zeros_like(prior)).calibrated(truth, network, prior)


def growth(before: Array, after: Array, head: str) -> float:
    """Return how many times larger one set of scores for some texts is than another."""
    if head == "softmax":
        before, after = (scores - scores.mean(axis=1, keepdims=True) for scores in (before, after))
    sizes = [float(np.sqrt(scores.var(axis=0).sum())) for scores in (before, after)]
    return sizes[1] / sizes[0] if all(sizes) else 1.0
