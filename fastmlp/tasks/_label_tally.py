"""Judges a classifier on labelled texts."""

import heapq
from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from fastmlp._frames import column_names, is_frame, python_values
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.tasks._confidence import Abstention, Confidences
from fastmlp.tasks._fasttext import FastTextPredictor
from fastmlp.tasks._label_counts import (
    LISTED,
    NO_LABEL,
    Assessment,
    Labels,
    Outcomes,
    confusions,
    label_scores,
    label_set,
    per_class,
    set_counts,
    speller,
)
from fastmlp.tasks._predictor import LabelPredictor

Classifier = LabelPredictor | FastTextPredictor

# Precision and recall are found at these probabilities, whose log-odds are evenly spaced.
_STEPS = 1 / (1 + np.exp(-np.linspace(-7, 12, 58)))
_CURVES = 6


def label_rows(y: Any, labels: LabelEncoder) -> list[list[Any]]:
    """Return each text's labels, from a `y` in the form that the model was fitted on."""
    if labels.form != "matrix" and not (is_frame(y) and y.shape[1] > 1):
        rows = np.asarray(y).ravel().tolist() if is_frame(y) else python_values(y)
        is_several = (list, tuple, set, frozenset, np.ndarray)
        return [list(own) if isinstance(own, is_several) else [own] for own in rows]
    marks, names = y.toarray() if hasattr(y, "toarray") else np.asarray(y), labels.classes
    if is_frame(y) and labels.find(column_names(y)).max() >= 0:
        names = np.array(column_names(y), object)
    if marks.shape[1:] != names.shape:
        raise ValueError(f"y has shape {marks.shape}, and the model {len(names)} labels")
    return [names[row != 0].tolist() for row in marks]


def _curve(counts: Array, n_true: int) -> dict[str, list[float]]:
    """Return precision and recall, from the wrong and right labels at each of the `_STEPS`."""
    wrong, right = counts[:, ::-1].cumsum(axis=1)[:, counts[:, ::-1].any(axis=0)]
    return {"recall": (right / n_true).tolist(), "precision": (right / (right + wrong)).tolist()}


class LabelTally:
    """Tallies a classifier's outcomes and confidences, and keeps its most confident mistakes."""

    def __init__(self, model: Classifier) -> None:
        self.model, self.names = model, list(map(str, model.decoder.classes.tolist()))
        self.columns = {label: n for n, label in enumerate(self.names)}
        self.spell, self.outcomes = speller(self.names), Outcomes()
        self.mistakes: list[tuple[float, str, list[str], list[str]]] = []
        self.steps = np.zeros((len(self.names), 2, len(_STEPS)), np.int32)
        self.parts: list[tuple[Array, Array, Array]] = []

    def _confidence(self, true: Labels, given: Labels, shares: Array) -> float:
        sure = [shares[self.columns[label]] for label in given - true]
        missed = (true - given) & self.columns.keys()
        return float(max(sure or [1 - shares[self.columns[label]] for label in missed], default=0))

    def _note_confidences(self, shares: Array, is_true: Array, is_given: Array) -> None:
        highest = (shares * is_given).max(axis=1)
        self.parts.append((shares[is_given], is_true[is_given], highest[~is_true.any(axis=1)]))
        rows, columns = np.nonzero(shares >= _STEPS[0])
        steps = _STEPS.searchsorted(shares[rows, columns], "right") - 1
        np.add.at(self.steps, (columns, is_true[rows, columns].astype(int), steps), 1)

    def add(self, texts: list[str], truth: list[Any], n_jobs: int | None) -> None:
        """Predict, and note the outcomes."""
        rows = zip(texts, truth, strict=True)

        def judge(choices: list[list[int]], shares: Array) -> None:
            is_true, is_given = np.zeros((2, *shares.shape), bool)
            for row, (chosen, (text, own)) in enumerate(zip(choices, rows, strict=False)):
                true = self.spell(label_set(own))
                given = frozenset(self.names[n] for n in chosen)
                self.outcomes[true, given] += 1
                for label in true & self.columns.keys():
                    is_true[row, self.columns[label]] = True
                for number in chosen:
                    is_given[row, number] = True
                if true != given:
                    confidence = self._confidence(true, given, shares[row])
                    self.mistakes.append((confidence, text[:300], sorted(true), sorted(given)))
            self.mistakes = heapq.nlargest(LISTED, self.mistakes)
            self._note_confidences(shares, is_true, is_given)

        self.model.judged(judge, texts, n_jobs)

    def check_labels(self) -> None:
        """Raise if no text has a label of the model's, which is most often a wrong column."""
        if (wanted := set_counts(self.outcomes)[2].keys()) and wanted.isdisjoint(self.names):
            raise ValueError(
                f"the model has none of these labels: {min(wanted)!r:.40} is not like "
                f"{min(self.names)!r:.40}"
            )

    def answers(self) -> Confidences:
        """Return the labels that were given."""
        confidence, is_right, out_of_scope = map(np.concatenate, zip(*self.parts, strict=True))
        true = set_counts(self.outcomes)[2]
        n_true = sum(true[label] for label in self.names)
        return Confidences(confidence, is_right, len(confidence), n_true, out_of_scope)

    def _curves(self, classes: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return precision against recall, for all classes together and for the weakest."""
        known = [row for row in classes if row["support"] and row["label"] in self.columns]
        if not (total := sum(row["support"] for row in known)):
            return []
        curves = [{"label": "(all)", **_curve(self.steps.sum(axis=0), total)}]
        # A few texts make no curve.
        for row in sorted(known, key=lambda row: (row["support"] < 10, row["f1"]))[:_CURVES]:
            counts = self.steps[self.columns[row["label"]]]
            curves.append({"label": row["label"], **_curve(counts, row["support"])})
        return curves

    def result(self, abstention: Abstention) -> Assessment:
        """Return the assessment."""
        if abstention.least is None:  # with a minimum, a file of only strays is worth scoring
            self.check_labels()
        counts, pairs = set_counts(self.outcomes), Counter[tuple[str, str]]()
        for (true, given), n_rows in self.outcomes.items():
            met = [(label, label) for label in sorted(true & given)]
            if true != given:
                met += product(
                    sorted(true - given) or [NO_LABEL], sorted(given - true) or [NO_LABEL]
                )
            pairs.update(dict.fromkeys(met, n_rows))
        answers, classes = self.answers(), per_class(*counts)
        return {
            "rows": self.outcomes.total(),
            "scores": label_scores(self.outcomes, self.model.decoder.form),
            "classes": classes,
            "unknown_labels": sorted(counts[2].keys() - self.columns.keys()),
            "out_of_scope_rows": len(answers.out_of_scope),
            "in_scope_recall": answers.at([0])[0]["recall"],
            "confidence": abstention.describe(answers),
            "precision_recall": self._curves(classes),
            **confusions(pairs),
            "mistakes": [
                {
                    "true": ", ".join(true) or NO_LABEL,
                    "predicted": ", ".join(given) or NO_LABEL,
                    "confidence": confidence,
                    "text": text,
                }
                for confidence, text, true, given in self.mistakes
            ],
        }
