"""Decides whether a student beats the supervised fit, on labelled rows that neither has learned."""

from typing import Any, NamedTuple

import numpy as np

from fastmlp.network._labels import Array
from fastmlp.training._blending import network_alone
from fastmlp.training._calibration import Truth
from fastmlp.training.unlabelled._guessing import dense_targets


class Verdict(NamedTuple):
    """The `metric` of the student and of the supervised fit, measured on this many `rows`."""

    helps: bool
    metric: str
    with_guesses: float
    labels_alone: float
    rows: int

    def facts(self) -> dict[str, Any]:
        """Return the figures, for the model to keep."""
        return {name: value for name, value in self._asdict().items() if name != "helps"}

    def reason(self) -> str:
        """Say why the guesses are not used."""
        loss = ", but the loss was no lower" if self.with_guesses >= self.labels_alone else ""
        return (
            f"they did not help: on {self.rows:,} labelled texts, the {self.metric} was "
            f"{self.with_guesses:.3f} with guesses and {self.labels_alone:.3f} without{loss}"
        )


def _score(truth: Truth, scores: Array) -> tuple[str, float]:
    """Return the name and value of a score that needs no threshold."""
    answers = dense_targets(truth.values, scores.shape[1])
    if truth.head == "squared":
        mean = np.average(answers, axis=0, weights=truth.weights)
        return "R²", float(1 - truth.losses(scores).sum() / (truth.prior_loss(mean).sum() + 1e-30))
    if scores.shape[1] == 1:
        scores = np.hstack([0 * scores, scores])
        answers = np.hstack([1 - answers, answers])
    hits = answers[np.arange(len(scores)), scores.argmax(axis=1)]
    name = "precision at 1" if truth.is_multi_label else "accuracy"
    # Against soft labels even the best answer earns only its probability, unlike in `score`.
    if ((answers > 0) & (answers < 1)).any():
        name = f"expected {name}"
    return name, float(np.average(hits, weights=truth.weights))


def compare(truth: Truth, student: Array, alone: Array, prior: Array) -> Verdict:
    """Compare two models on the same rows. The student needs a lower loss and no lower a metric."""
    student, alone = (network_alone(truth, one, prior).scores(one, 0) for one in (student, alone))
    (metric, student_score) = _score(truth, student)
    (_, alone_score) = _score(truth, alone)
    has_lower_loss = truth.losses(student).sum() < truth.losses(alone).sum()
    return Verdict(
        bool(has_lower_loss and student_score >= alone_score),
        metric,
        student_score,
        alone_score,
        len(student),
    )
