"""Blends a network's scores with a linear model's on validation rows, and calibrates the sum.

These are separate steps. The mixture decides which label wins. Neither model's weight in it can
fall to zero, so validation rows that cannot be predicted never erase what training taught.
Calibration then multiplies all the scores by one positive factor, which cannot change their order.
Only with soft labels may calibration also shift each class separately.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from fastmlp.network._labels import Array
from fastmlp.training._calibration import Truth

# The candidates for the linear model's weight in the mixture, about evenly spaced in log-odds.
FRACTIONS = np.array([0.1, 0.2, 0.33, 0.5, 0.67, 0.8, 0.9])
# An SVM margin of 1 corresponds to about this much in log-odds. Measured on the wide suite.
_MARGIN = 4
# This fraction of each class's log-frequency is subtracted from the network's scores. That favours
# rare classes, as the linear model's class weights do. On the wide suite it raises macro-F1 and
# costs no accuracy.
_PRIOR_REMOVED = 0.5
# Calibrating a multilabel model is slow, so its mixtures are all compared with their scores
# multiplied by this factor. A small factor would favour the mixture with the largest scores.
# Checked on cooking tags and Reuters.
_MULTI_LABEL_FACTOR = 4
# With soft labels, a shift for each class is used only if it lowers the loss to this fraction. On a
# teacher's probabilities for surnames, accepting a smaller gain cost five points of macro-F1.
_WORTH_SHIFTING = 0.67


class Blend(NamedTuple):
    """The blended scores are ``network * network scores + linear * linear scores + offset``."""

    network: Any  # a number, or one for each output
    linear: Any  # likewise
    offset: Array

    def scores(self, network: Array, linear: Array | float) -> Array:
        """Return the blend of the two models' scores."""
        return np.asarray(self.network * network + self.linear * linear + self.offset, np.float32)

    def calibrated(self, truth: Truth, scores: Array, prior: Array) -> Self:
        """Return this blend calibrated, given its `scores` for the rows of `truth`."""
        factor: Any
        shift: Any
        if truth.head == "squared":
            factor = truth.shrinkage(scores - prior, prior)
            shift = (1 - factor) * prior
        else:
            factor, shift = truth.calibration(scores)
        if truth.is_soft:
            # The linear model only ranks the classes. It therefore underestimates a class such as
            # "other", which has some probability in every text. A shift for each class corrects
            # that.
            other_factor, class_shifts = truth.scaling_by_class(scores)
            loss = truth.losses(other_factor * scores + class_shifts).sum()
            if loss < _WORTH_SHIFTING * truth.losses(factor * scores + shift).sum():
                factor, shift = other_factor, class_shifts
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


def _soft_hits(truth: Truth, scores: Array) -> float:
    """Count the rows whose top label is right. Close calls count in part, to reduce noise.

    The log loss is not used, because it favours the network, which was trained on it, even where
    the network makes more mistakes.
    """
    factor = _MULTI_LABEL_FACTOR if truth.is_multi_label else truth.best_scaling(scores)[0]
    scores = 2 * factor * scores
    if truth.head == "softmax" or truth.is_multi_label:
        right = truth.of_classes(special.softmax(scores, axis=1))
    else:
        right = truth.of_classes(special.expit(np.hstack([-scores, scores])))
    return float((right * truth.weights).sum())


def mixture(head: str, fraction: float, prior: Array) -> Blend:
    """Return the uncalibrated blend in which the linear model's weight is `fraction`."""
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
        merits = [_soft_hits(truth, one) for one in scores]
    # An even mixture is preferred. The most uneven one must get about one more row right to win.
    penalties = special.logit(FRACTIONS) ** 2 / 4
    best = blends[int(np.argmax(np.array(merits) - penalties))]
    return best.calibrated(truth, best.scores(network, linear), prior)


def network_alone(truth: Truth, network: Array, prior: Array) -> Blend:
    """Return the calibration of a network that has no linear model beside it."""
    return Blend(1, 0, np.zeros_like(prior)).calibrated(truth, network, prior)


def growth(before: Array, after: Array, head: str) -> float:
    """Return the spread of the scores `after` divided by that `before`, for the same texts."""
    if head == "softmax":
        before, after = (scores - scores.mean(axis=1, keepdims=True) for scores in (before, after))
    sizes = [float(np.sqrt(scores.var(axis=0).sum())) for scores in (before, after)]
    return sizes[1] / sizes[0] if all(sizes) else 1.0
