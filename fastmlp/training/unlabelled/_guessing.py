"""Guesses the answers of unlabelled texts.

Three models score each text, and their scores are called *opinions*. They are a kernel ridge
regression on the texts' vectors, the cosines with each class's mean vector, and the supervised text
model. The opinions are added up, propagated over a graph of neighbours, and calibrated. The
settings of those steps are fitted on labelled rows that none of the three has learned, so a teacher
that knows nothing about these texts gets no weight.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, sparse, special

from fastmlp.network._labels import Array, Floats
from fastmlp.pretrained._pool import unit_rows
from fastmlp.training._calibration import Truth, expected, scores_for
from fastmlp.training.unlabelled._spreading import spread

# The kernel is exp(this * (cosine - 1)). Tuned on samples of banking77, CLINC150, polarity, TREC.
_KERNEL_SCALE = 1.5
# The ridge penalties to choose from. Noisy answers want a large one.
_PENALTIES = (0.1, 0.5, 2.5)
# The penalty is chosen on at most this many rows.
_ROWS_FOR_PENALTY = 1000
# The candidates for the weight of a text's neighbours in its guess.
_STRENGTHS = (0.0, 0.4, 0.6, 0.8)
# A text is off topic if its cosine with the nearest labelled text is below this quantile of the
# same cosine among the labelled texts themselves.
_OUTLIERS = 0.01
# With one label a text, a student learns best from probabilities that are raised to this power.
# Tuned on samples of banking77, CLINC150 and polarity.
_SHARPENING = 2.5
# No probability is taken to be nearer than this to 0 or 1.
_LEAST_PROBABILITY = 1e-5
# A guess keeps at most this many labels.
_MOST_LABELS = 8
# A guess drops the labels that are less likely than this, but always keeps its likeliest.
_LEAST_KEPT = 0.01


def dense_targets(values: Array, width: int) -> Floats:
    """Return targets with a column for each output, even if they are the numbers of classes."""
    if values.ndim == 1:
        values = values[:, None] == np.arange(width)
    return np.asarray(values, np.float32)


def _kernel(cosines: Array) -> Array:
    return np.asarray(np.exp(np.float32(_KERNEL_SCALE) * (cosines - 1)))


def best_penalty(units: Floats, answers: Floats) -> float:
    """Return the penalty whose leave-one-out predictions agree best with the answers."""
    units = units[:_ROWS_FOR_PENALTY]
    answers = answers[:_ROWS_FOR_PENALTY]
    answers = answers - answers.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(_kernel(units @ units.T))

    def agreement(penalty: float) -> float:
        scaled = eigenvectors / (eigenvalues + penalty)
        errors = scaled @ (eigenvectors.T @ answers) / (scaled * eigenvectors).sum(axis=1)[:, None]
        predicted = answers - errors
        return float((predicted * answers).sum() / (np.linalg.norm(predicted) + 1e-30))

    return max(_PENALTIES, key=agreement)


class Probe:
    """Kernel ridge regression and nearest class mean, fitted on labelled texts' unit vectors."""

    def __init__(self, units: Floats, answers: Floats, weights: Array, penalty: float) -> None:
        self._units = units
        cosines = units @ units.T
        system = _kernel(cosines).astype(np.float64)
        relative = weights / weights.mean()
        system[np.diag_indices_from(system)] += penalty / relative.clip(1e-2, 1e2)
        centred = answers - np.average(answers, axis=0, weights=weights)
        solved = linalg.cho_solve(linalg.cho_factor(system, overwrite_a=True), centred)
        self._coefficients = solved.astype(np.float32)
        self._means = unit_rows((centred.T * relative).astype(np.float32) @ units)
        np.fill_diagonal(cosines, -1)
        self._least_cosine = np.quantile(cosines.max(axis=1), _OUTLIERS, method="lower")

    def read(self, units: Floats) -> tuple[list[Array], Array]:
        """Return each opinion's scores, and whether each text is on the labelled ones' topic."""
        cosines = units @ self._units.T
        opinions = [_kernel(cosines) @ self._coefficients, units @ self._means.T]
        return opinions, cosines.max(axis=1) >= self._least_cosine


class Evidence(NamedTuple):
    """What the guesses for the texts of one neighbour graph are computed from."""

    graph: Any
    scores: Array  # (opinions, texts, outputs)
    known: Array  # the texts whose answers may be used
    answers: Floats
    is_on_topic: Array


@dataclass(frozen=True)
class Recipe:
    """How evidence becomes guesses.

    The opinions are added with their `weights` and a `shift`, and spread with a `strength`. The
    result is calibrated by a `factor` and an `offset`.
    """

    head: str
    weights: Array
    shift: float
    strength: float = 0.0
    factor: float = 1.0
    offset: float = 0.0

    def spread_scores(self, evidence: Evidence) -> Array:
        """Return each text's scores, which are not yet calibrated."""
        graph, scores, known, answers, _ = evidence
        first = expected(self.head, np.tensordot(self.weights, scores, 1) + np.float32(self.shift))
        propagated = spread(graph, first, known, answers, self.strength)
        return scores_for(self.head, propagated, _LEAST_PROBABILITY)

    def guesses(self, evidence: Evidence) -> Array:
        """Return each text's expected targets."""
        scores = np.float32(self.factor) * self.spread_scores(evidence) + np.float32(self.offset)
        has_one_label = self.head == "softmax" or (self.head == "sigmoid" and scores.shape[1] == 1)
        return expected(self.head, _SHARPENING * scores if has_one_label else scores)

    @classmethod
    def chosen(cls, trials: list[tuple[Evidence, Array]], truth: Truth) -> Self:
        """Return the best recipe, given evidence and the rows of each that the `truth` is for."""
        opinions = np.concatenate([one.scores[:, rows] for one, rows in trials], axis=1)
        plain = cls(truth.head, *_best_sum(opinions, truth))
        tried = []
        for strength in _STRENGTHS:
            recipe = replace(plain, strength=strength)
            scores = np.concatenate([recipe.spread_scores(one)[rows] for one, rows in trials])
            weights, offset = _best_sum(scores[None], truth)
            loss = truth.losses(weights[0] * scores + np.float32(offset)).sum()
            tried.append((loss, replace(recipe, factor=float(weights[0]), offset=offset)))
        return min(tried, key=lambda pair: pair[0])[1]


def _best_sum(opinions: Array, truth: Truth) -> tuple[Array, float]:
    """Return the weights, none negative, and the shift that give a sum of scores the least loss."""
    head = truth.head
    answers = dense_targets(truth.values, opinions.shape[2])
    # A softmax ignores what all of a text's scores have in common.
    axis = 2 if head == "softmax" else (1, 2)
    sizes = (opinions - opinions.mean(axis=axis, keepdims=True)).std(axis=(1, 2)) + 1e-6
    scaled = opinions / sizes[:, None, None]
    row_weights = truth.weights.astype(np.float32)[:, None]

    def cost(point: Array) -> tuple[float, Array]:
        scores = np.tensordot(point[:-1].astype(np.float32), scaled, 1) + np.float32(point[-1])
        means = expected(head, scores)
        if head == "softmax":
            losses = -answers * special.log_softmax(scores, 1)
        elif head == "sigmoid":
            losses = np.logaddexp(0, scores) - answers * scores
        else:
            losses = (scores - answers) ** 2 / 2
        errors = (means - answers) * row_weights
        gradient = np.append(np.tensordot(scaled, errors, 2), errors.sum())
        # The penalty keeps the weights finite when a few rows are all right.
        loss = (losses * row_weights).sum(dtype=np.float64) + np.square(point).sum() / 8
        return float(loss), gradient + point / 4

    start = np.append(np.full(len(opinions), 0.5), 0)
    bounds = [(0, None)] * len(opinions) + [(None, None)]
    best = optimize.minimize(cost, start, jac=True, bounds=bounds, tol=1e-5).x
    return (best[:-1] / sizes).astype(np.float32), float(best[-1])


def compact(head: str, guesses: Array) -> Any:
    """Return guesses as `Targets` holds them. Unlikely labels are dropped, to bound the memory."""
    if head == "squared" or guesses.shape[1] == 1:
        return guesses
    least = np.minimum(guesses.max(axis=1, keepdims=True), _LEAST_KEPT)
    if head == "softmax" and guesses.shape[1] > _MOST_LABELS:
        last = np.partition(guesses, -_MOST_LABELS, axis=1)[:, [-_MOST_LABELS]]
        least = np.maximum(least, last)
    kept = np.where(guesses >= least, guesses, 0)
    return sparse.csr_array(kept / kept.sum(axis=1, keepdims=True) if head == "softmax" else kept)
