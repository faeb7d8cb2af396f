"""Judges a classifier on labelled texts."""

import heapq
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fastmlp.data._labels import read_labels
from fastmlp.data._soft_labels import Tied
from fastmlp.evaluation._confidence import Abstention, Confidences, Goal
from fastmlp.evaluation._judge import N_LISTED, QUOTED_CHARACTERS, Judge, class_tables
from fastmlp.evaluation._meter import NO_LABEL, Meter, Scores
from fastmlp.inference._fasttext_predictor import FastTextPredictor
from fastmlp.inference._text_predictor import LabelPredictor
from fastmlp.network._labels import LEAST_CONFIDENCE, Array, LabelEncoder

Classifier = LabelPredictor | FastTextPredictor

# Precision and recall are found at these probabilities, whose log-odds are evenly spaced.
_THRESHOLDS = 1 / (1 + np.exp(-np.linspace(-7, 12, 58)))
# A report draws the curves of this many of the weakest classes.
_N_CURVES = 6
# A class with fewer texts than this has a very rough curve, so it is chosen last.
_LEAST_SUPPORT = 10


def label_names(y: Any, decoder: LabelEncoder, soft_labels: str = "auto") -> list[list[str]]:
    """Return each row's labels as text, spelled as the model spells those that it has.

    Soft labels give the likeliest, which may be `Tied`.
    """
    known = decoder.classes.tolist()

    def spelled(found: list[Any]) -> list[str]:
        numbers = zip(found, decoder.find(found), strict=True)
        return [str(label if n < 0 else known[n]) for label, n in numbers]

    labels = read_labels(y, "y", decoder, True, soft_labels)
    labels = replace(labels, classes=np.array(spelled(labels.classes.tolist()), object))
    if labels.is_soft:
        return [row if isinstance(row, list) else [row] for row in labels.likeliest()]
    rows = labels.lists()
    for row, answer in enumerate(y if isinstance(y, list) else ()):
        if isinstance(answer, Tied):
            rows[row] = [Tied.among(spelled(answer.labels))]
    return rows


def settled(true: list[str], predicted: list[str]) -> list[str]:
    """Return a row's true labels. A tie between soft labels goes to a predicted one, if any."""
    if true and isinstance(tied := true[0], Tied):
        return [next((label for label in tied.labels if label in predicted), tied.labels[0])]
    return true


def _curve(counts: Array, n_true: int) -> dict[str, list[float]]:
    """Return precision and recall at each threshold, from counts of wrong and right labels."""
    falling = counts[:, ::-1]
    # A threshold that adds no label would only repeat the point before it.
    wrong, right = falling.cumsum(axis=1)[:, falling.any(axis=0)]
    return {"recall": (right / n_true).tolist(), "precision": (right / (right + wrong)).tolist()}


class LabelJudge(Judge[Classifier]):
    """Counts a classifier's outcomes and confidences, and keeps its most confident mistakes."""

    def __init__(self, model: Classifier, n_jobs: int | None, soft_labels: str = "auto") -> None:
        super().__init__(model, n_jobs)
        self.soft_labels = soft_labels
        self.names = list(map(str, model.decoder.classes.tolist()))
        self.numbers = {label: n for n, label in enumerate(self.names)}
        self.meter = Meter()
        self._mistakes: list[tuple[float, str, list[str], list[str]]] = []
        # For each class, the wrong and the right labels that fall between two thresholds.
        self._by_threshold = np.zeros((len(self.names), 2, len(_THRESHOLDS)), np.int32)
        self._confidences: list[tuple[Array, ...]] = []

    def _note_mistake(self, text: str, true: set[str], predicted: set[str], row: Array) -> None:
        wrong = [row[self.numbers[label]] for label in predicted - true]
        missed = [
            1 - row[self.numbers[label]] for label in (true - predicted) & self.numbers.keys()
        ]
        confidence = float(max(wrong or missed, default=0))
        self._mistakes.append(
            (confidence, text[:QUOTED_CHARACTERS], sorted(true), sorted(predicted))
        )

    def _note_confidences(self, probabilities: Array, is_true: Array, is_predicted: Array) -> None:
        # In a multilabel model, a low minimum confidence admits labels that are under the
        # threshold.
        is_single = self.model.decoder.form == "single"
        is_possible = is_predicted if is_single else probabilities >= LEAST_CONFIDENCE
        out_of_scope = (probabilities * is_possible).max(axis=1)[~is_true.any(axis=1)]
        places = np.nonzero(is_possible)
        self._confidences.append((probabilities[places], is_true[places], places[1], out_of_scope))
        rows, columns = np.nonzero(probabilities >= _THRESHOLDS[0])
        steps = _THRESHOLDS.searchsorted(probabilities[rows, columns], "right") - 1
        np.add.at(self._by_threshold, (columns, is_true[rows, columns].astype(int), steps), 1)

    def add(self, inputs: list[str], truth: Any) -> None:
        """Predict, and note the outcomes."""
        rows = zip(inputs, label_names(truth, self.model.decoder, self.soft_labels), strict=True)

        def note(choices: list[list[int]], probabilities: Array) -> None:
            is_true, is_predicted = np.zeros((2, *probabilities.shape), bool)
            for row, (text, answer) in enumerate(islice(rows, len(choices))):
                predicted = [self.names[n] for n in choices[row]]
                true = settled(answer, predicted)
                self.meter.add([true], [predicted])
                for label in self.numbers.keys() & true:
                    is_true[row, self.numbers[label]] = True
                for number in choices[row]:
                    is_predicted[row, number] = True
                if set(true) != set(predicted):
                    self._note_mistake(text, set(true), set(predicted), probabilities[row])
            self._mistakes = heapq.nlargest(N_LISTED, self._mistakes)
            self._note_confidences(probabilities, is_true, is_predicted)

        self.model.choices(note, inputs, self.n_jobs)

    def _true_labels(self) -> dict[str, int]:
        return {
            label: scores.true for label, scores in self.meter.by_label().items() if scores.true
        }

    def check_labels(self) -> None:
        """Raise if no text has a label of the model's, which is most often a wrong column."""
        if (true := self._true_labels()) and true.keys().isdisjoint(self.names):
            raise ValueError(
                f"the model has none of these labels: {min(true)!r:.40} is not like "
                f"{min(self.names)!r:.40}"
            )

    def confidences(self) -> Confidences:
        """Return the confidence of each label that some minimum confidence would admit."""
        parts = zip(*self._confidences, strict=True)
        confidence, is_right, _, out_of_scope = map(np.concatenate, parts)
        in_scope = self._in_scope()
        return Confidences(confidence, is_right, in_scope.predicted, in_scope.true, out_of_scope)

    def _in_scope(self) -> Scores:
        """Return the scores over the labels that the model has."""
        rows = [scores for label, scores in self.meter.by_label().items() if label in self.numbers]
        return Scores.summed(rows)

    def min_confidences(self, goal: Goal) -> dict[Any, float]:
        """Return a minimum for each class that meets the goal, or else comes nearest to it."""
        confidence, is_right, numbers, _ = map(np.concatenate, zip(*self._confidences, strict=True))
        scores = self.meter.by_label()
        order = np.argsort(numbers, kind="stable")
        parts = np.split(order, numbers[order].searchsorted(np.arange(1, len(self.names))))
        minimums = {}
        for label, name, rows in zip(self.model.classes.tolist(), self.names, parts, strict=True):
            # The data say nothing about a class that is neither true nor predicted in them.
            if name in scores:
                counts = scores[name].predicted, scores[name].true
                answers = Confidences(confidence[rows], is_right[rows], *counts, confidence[:0])
                minimums[label] = answers.nearest_min_confidence(goal)
        return minimums

    def _curves(self) -> list[dict[str, Any]]:
        """Return precision against recall, for all classes together and for the weakest."""
        scores = self.meter.by_label()
        known = [label for label in self._true_labels() if label in self.numbers]
        if not known:
            return []
        n_true = sum(scores[label].true for label in known)
        curves = [{"label": "(all)", **_curve(self._by_threshold.sum(axis=0), n_true)}]
        known.sort(key=lambda label: (scores[label].true < _LEAST_SUPPORT, scores[label].f1))
        for label in known[:_N_CURVES]:
            counts = self._by_threshold[self.numbers[label]]
            curves.append({"label": label, **_curve(counts, scores[label].true)})
        return curves

    def _scores(self, meter: Meter) -> dict[str, float]:
        overall = meter.overall()
        is_single = self.model.decoder.form == "single" and overall.true == meter.n_cases
        return {"accuracy" if is_single else "micro-F1": overall.f1, "macro-F1": meter.macro_f1()}

    def scores_of(self, blocks: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """Score blocks of true and predicted labels."""
        meter = Meter()
        for block in blocks:
            true, predicted = (label_names(side, self.model.decoder) for side in block)
            meter.add(list(map(settled, true, predicted)), predicted)
        return self._scores(meter)

    def findings(self, abstention: Abstention, targets: list[str]) -> dict[str, Any]:
        """Return the fields of a `Report`."""
        # With a minimum confidence, a file of only out-of-scope texts is worth scoring.
        if abstention.least is None:
            self.check_labels()
        confidences = self.confidences()
        return {
            "rows": self.meter.n_cases,
            "scores": self._scores(self.meter),
            **class_tables(self.meter),
            "unknown_labels": sorted(self._true_labels().keys() - self.numbers.keys()),
            "out_of_scope_rows": len(confidences.out_of_scope),
            "in_scope_recall": self._in_scope().recall,
            "confidence": abstention.describe(confidences),
            "precision_recall": self._curves(),
            "mistakes": [
                {
                    "true": ", ".join(true) or NO_LABEL,
                    "predicted": ", ".join(predicted) or NO_LABEL,
                    "confidence": confidence,
                    "text": text,
                }
                for confidence, text, true, predicted in self._mistakes
            ],
        }
