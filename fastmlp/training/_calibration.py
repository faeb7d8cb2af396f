"""Computes losses on validation rows, and finds the factor that calibrates a model's scores.

The factor is the inverse of the temperature in temperature scaling.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from fastmlp._native.grams import Texts
from fastmlp.data._dataset import TextRows
from fastmlp.data._targets import Targets, with_positive_weights
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._text_predictor import text_scores
from fastmlp.network._labels import Array, softmax
from fastmlp.network._network import Network

# The bounds of the factor. Below them probabilities are nearly uniform, and above them 0 or 1.
_FACTORS = (0.02, 10)
# The centre of the prior on the factor. Measured on samples of 40 to 1,000 texts of seven sets.
_USUAL_FACTOR = 0.6
# Early stopping follows the loss after scaling by the best factor within these bounds.
_STOPPING_FACTORS = (0.02, 4)
# The strength of an L2 penalty that draws that factor towards 1. It is added to the summed loss, so
# it matters only when there are few rows.
_STOPPING_PENALTY = 2
# The strength of an L2 penalty on each class's shift, which keeps a rare class's shift near 0.
_SHIFT_PENALTY = 1


def expected(head: str, scores: Array) -> Array:
    """Return the targets that a head's scores predict: probabilities, or the numbers themselves."""
    if head == "squared":
        return scores
    return softmax(scores) if head == "softmax" else np.asarray(special.expit(scores))


def scores_for(head: str, targets: Array, least: float) -> Array:
    """Undo `expected`. Probabilities are first clipped to be at least `least` from 0 and 1."""
    if head == "squared":
        return targets
    clipped = targets.clip(least, 1 - least)
    return np.asarray(np.log(clipped) if head == "softmax" else special.logit(clipped))


def _best_factor(cost: Callable[[np.float32], float]) -> float:
    """Return the factor that minimises `cost` plus a log-normal prior around the usual factor."""

    def penalised(log_factor: float) -> float:
        return cost(np.exp(np.float32(log_factor))) + (log_factor - math.log(_USUAL_FACTOR)) ** 2

    best = optimize.minimize_scalar(penalised, bounds=np.log(_FACTORS), options={"xatol": 0.01})
    return float(np.exp(best.x))


class Truth:
    """The true targets and weights of some rows, against which scores for those rows are measured.

    With soft labels, the losses exclude the labels' `entropies`, which no model can reduce. A
    perfect model thus has a loss of 0, as it does with hard labels.
    """

    def __init__(self, targets: Targets, codes: Array) -> None:
        self.head = targets.head
        self.is_soft = targets.is_soft
        self.values, weights = targets.of(codes)
        self.weights = np.ones(len(codes))
        if weights is not None:
            self.weights = weights / weights.mean(dtype=np.float64) * self.weights
        self.is_multi_label = self.head == "sigmoid" and targets.width > 1
        self._loss_targets, self._output_weights = with_positive_weights(
            self.values, targets.positive_weights
        )
        self.entropies = np.zeros(len(codes))
        if self.is_soft:
            each = special.entr(self._loss_targets)
            if self.head == "sigmoid":
                each += special.entr((1 - self._loss_targets).clip(0))
            self.entropies = (self._output_weights * each).sum(axis=1) * self.weights

    def of_classes(self, by_class: Array) -> Array:
        """Pick each row's entry for its true class, or its expected entry under a soft label."""
        if self.values.ndim == 1:
            return np.asarray(by_class[np.arange(len(by_class)), self.values])
        values = self.values
        if self.head == "sigmoid" and not self.is_multi_label:
            values = np.hstack([1 - values, values])
        return np.asarray((by_class * values).sum(axis=1))

    def losses(self, scores: Array) -> Array:
        """Return each row's weighted loss."""
        if self.head == "squared":
            losses = ((scores - self.values) ** 2).sum(axis=1) / 2
        elif self.head == "softmax":
            top = scores.max(axis=1)
            log_sum = np.log(np.exp(scores - top[:, None]).sum(axis=1))
            losses = log_sum + top - self.of_classes(scores)
        else:
            each = (
                np.maximum(scores, 0)
                - self._loss_targets * scores
                + np.log1p(np.exp(-np.abs(scores)))
            )
            losses = (self._output_weights * each).sum(axis=1)
        return np.asarray(losses * self.weights - self.entropies)

    def best_scaling(self, scores: Array) -> tuple[float, float]:
        """Return the factor and the shift that give a classifier's scores the least loss.

        Neither changes the order of a text's labels. The shift is 0 unless the task is multilabel,
        where the decision threshold is chosen afterwards.
        """
        if self.is_multi_label:
            return self._factor_and_shift(scores)
        return _best_factor(lambda factor: self.losses(factor * scores).sum()), 0.0

    def calibration(self, scores: Array) -> tuple[float, float]:
        """Return a factor and shift with a low loss, and a mean confidence near the accuracy.

        Minimising the loss alone leaves confidence and accuracy a point or two apart, however many
        rows there are. The cost therefore includes their squared difference, in standard errors.
        """
        if self.is_multi_label:
            return self.best_scaling(scores)
        by_class = scores if self.head == "softmax" else np.hstack([0 * scores, scores])
        is_right = self.of_classes(by_class.argmax(axis=1)[:, None] == np.arange(by_class.shape[1]))
        accuracy = ((self.weights * is_right).sum() + 0.5) / (len(scores) + 1)
        variance = accuracy * (1 - accuracy) / len(scores)
        below_top = by_class - by_class.max(axis=1, keepdims=True)

        def cost(factor: np.float32) -> float:
            confidence = np.mean(self.weights / np.exp(factor * below_top).sum(axis=1))
            return float(
                self.losses(factor * scores).sum() + (confidence - accuracy) ** 2 / variance
            )

        return _best_factor(cost), 0.0

    def scaling_by_class(self, scores: Array) -> tuple[float, Array]:
        """Return the factor, and a shift for each output, that give the least loss."""
        # The shifts are optimised in these units, which give common and rare classes about the same
        # curvature.
        units = 1 / np.sqrt(1 + self.weights @ self._loss_targets)

        def cost(point: Array) -> tuple[float, Array]:
            log_factor = point[0]
            shifts = (units * point[1:]).astype(np.float32)
            scaled = np.float32(np.exp(log_factor)) * scores
            if self.head == "softmax":
                errors = special.softmax(scaled + shifts, axis=1) - self._loss_targets
            else:
                errors = (
                    special.expit(scaled + shifts) - self._loss_targets
                ) * self._output_weights
            loss = self.losses(scaled + shifts).sum() + _SHIFT_PENALTY * np.square(shifts).sum()
            gradient = units * (self.weights @ errors + 2 * _SHIFT_PENALTY * shifts)
            return float(loss), np.append(self.weights @ (errors * scaled).sum(axis=1), gradient)

        start = np.append(math.log(_USUAL_FACTOR), np.zeros(len(units)))
        bounds = [np.log(_FACTORS)] + [(None, None)] * len(units)
        best = optimize.minimize(cost, start, jac=True, bounds=bounds, tol=1e-4)
        return float(np.exp(best.x[0])), (units * best.x[1:]).astype(np.float32)

    def _factor_and_shift(self, scores: Array) -> tuple[float, float]:
        """Fit Platt scaling, with one factor and one shift for all labels, and an L2 penalty."""

        def cost(point: Array) -> tuple[float, Array]:
            log_factor, shift = point.astype(np.float32)
            scaled = np.exp(log_factor) * scores
            errors = (special.expit(scaled + shift) - self._loss_targets) * self._output_weights
            gradients = np.array([(errors * scaled).sum(axis=1), errors.sum(axis=1)])
            loss = self.losses(scaled + shift).sum() + np.square(point).sum()
            return float(loss), (gradients * self.weights).sum(axis=1) + 2 * point

        bounds = [np.log(_FACTORS), (None, None)]
        best = optimize.minimize(cost, np.zeros(2), jac=True, bounds=bounds, tol=1e-4)
        return float(np.exp(best.x[0])), float(best.x[1])

    def shrinkage(self, learned: Array, prior: Array) -> Array:
        """Return each output's factor that gives ``prior + factor * learned`` least loss."""
        penalty = _STOPPING_PENALTY / len(learned)
        if self.head == "squared":
            agreement = np.average(learned * (self.values - prior), axis=0, weights=self.weights)
            size = np.average(learned**2, axis=0, weights=self.weights)
            factors = np.clip((agreement + penalty) / (size + penalty), *_STOPPING_FACTORS)
            return np.asarray(factors, np.float32)

        def cost(factor: float) -> float:
            loss = self.losses(prior + np.float32(factor) * learned).mean()
            return float(loss + penalty / 2 * (factor - 1) ** 2)

        best = optimize.minimize_scalar(cost, bounds=_STOPPING_FACTORS, options={"xatol": 0.01})
        return np.full(learned.shape[1], best.x, np.float32)

    def prior_loss(self, prior: Array) -> Array:
        """Return each row's loss if the model gives the `prior` to every text."""
        return self.losses(np.broadcast_to(prior, (len(self.weights), len(prior))))

    def gain(self, scores: Array, prior: Array) -> tuple[float, float]:
        """Return the relative fall in loss from the `prior` to `scores`, and its standard error."""
        constant = self.prior_loss(prior)
        shrunk = prior + self.shrinkage(scores - prior, prior) * (scores - prior)
        losses = min(self.losses(scores), self.losses(shrunk), key=np.sum)
        gains = (constant - losses) / (constant.mean() + 1e-30)
        return float(gains.mean()), float(gains.std() / math.sqrt(len(gains)))


def network_scores(
    featurizer: GramFeaturizer, network: Network, texts: Texts, workers: int
) -> Array:
    """Return a network's scores for some texts, as one array."""
    if not len(texts):
        return np.zeros((0, len(network.output_bias)), np.float32)
    parts: list[Array] = []
    text_scores(featurizer, network, texts, workers, parts.append)
    return np.concatenate(parts)


class Validation:
    """Rows that training does not see, and that measure it after each epoch."""

    def __init__(
        self, rows: TextRows, targets: Targets, featurizer: GramFeaturizer, prior: Array
    ) -> None:
        self.rows, self.featurizer, self.prior = rows, featurizer, prior
        self.truth = Truth(targets, rows.codes)

    def measure(self, network: Network, workers: int) -> tuple[float, float]:
        """Return the mean loss after rescaling the scores, and NaN for the score, as a hook does.

        The plain loss starts to rise as soon as the network is overconfident, long before its
        predictions stop improving. Rescaling by the best factor removes that effect.
        """
        learned = network_scores(self.featurizer, network, self.rows.texts, workers) - self.prior
        scores = self.prior + self.truth.shrinkage(learned, self.prior) * learned
        return float((self.truth.losses(scores) + self.truth.entropies).mean()), math.nan
