"""Judges a tagger on tagged sentences."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fastmlp.tasks._confidence import Abstention, Confidences
from fastmlp.tasks._label_counts import (
    LISTED,
    NO_LABEL,
    Assessment,
    confusions,
    outcomes_of,
    per_class,
    set_counts,
)
from fastmlp.tasks._spans import Found, span_counts, spans_of, tagging_scores
from fastmlp.tasks._tag_encoder import Sentences
from fastmlp.tasks._tag_predictor import TagPredictor

_CONTEXT = 5  # tokens shown on each side of a mistake


def tag_scores(model: TagPredictor, truth: Sentences, found: Sentences) -> dict[str, float]:
    """Return a report's figures. The main one comes first."""
    scores = tagging_scores(truth, found, model.decoder.span_types is not None)
    return ({"span F1": scores["f1"]} if "f1" in scores else {}) | {"accuracy": scores["accuracy"]}


@dataclass
class TagTally:
    """Compares a model's spans with those of the `truth`. For other tags, each token is a span."""

    model: TagPredictor
    sentences: Sentences
    truth: Sentences
    n_jobs: int | None

    def __post_init__(self) -> None:
        self.truth = [list(map(str, own)) for own in self.truth]
        self.names = list(map(str, self.model.decoder.classes))
        if set(self.names).isdisjoint(tags := list(chain.from_iterable(self.truth))):
            raise ValueError(
                f"the model has none of these tags: {tags[0]!r:.40} is not like "
                f"{self.names[0]!r:.40}"
            )
        self.has_spans = self.model.decoder.span_types is not None
        if self.has_spans:
            self.true = list(map(set, spans_of(self.truth)))
        else:
            self.true = [{(tag, n, n + 1) for n, tag in enumerate(own)} for own in self.truth]
        self.given = self._spans(None)
        self.possible = self._spans(0) if self.has_spans else self.given

    def _spans(self, least: float | None) -> list[dict[Found, float]]:
        rows = self.model.spans(self.sentences, self.n_jobs, least)
        return [{(str(label), start, end): p for label, start, end, p in own} for own in rows]

    def answers(self) -> Confidences:
        """Return the spans that any minimum confidence would give."""
        rows = list(zip(self.possible, self.true, strict=True))
        confidence = np.array([p for own, _ in rows for p in own.values()], float)
        is_right = np.array([span in true for own, true in rows for span in own], bool)
        n_given, n_true = sum(map(len, self.given)), sum(map(len, self.true))
        return Confidences(confidence, is_right, n_given, n_true, confidence[:0])

    def _pairs(self) -> Counter[tuple[str, str]]:
        """Count the true and the given types of spans that have the same tokens."""
        pairs = Counter[tuple[str, str]]()
        for sides in zip(self.true, self.given, strict=True):
            true, given = ({span[1:]: span[0] for span in side} for side in sides)
            for place in sorted(true.keys() | given.keys()):
                pairs[true.get(place, NO_LABEL), given.get(place, NO_LABEL)] += 1
        return pairs

    def _mistake(self, confidence: float, row: int, start: int, end: int) -> dict[str, Any]:
        tokens = self.sentences[row]

        def there(spans: Any) -> str:
            shown = (
                f"{label}: {' '.join(tokens[a:b])}" if self.has_spans else label
                for label, a, b in sorted(spans, key=lambda span: span[1])
                if a < end and start < b
            )
            return "; ".join(shown)[:300] or NO_LABEL

        before, after = tokens[max(start - _CONTEXT, 0) : start], tokens[end : end + _CONTEXT]
        return {
            "true": there(self.true[row]),
            "predicted": there(self.given[row]),
            "confidence": confidence,
            "text": " ".join([*before, f"[{' '.join(tokens[start:end]):.300}]", *after]),
        }

    def _mistakes(self) -> list[dict[str, Any]]:
        """Return the surest wrong spans, and the missed ones that it was surest were none."""
        wrong, missed = [], []
        for row, (true, given) in enumerate(zip(self.true, self.given, strict=True)):
            wrong += [(p, row, *span[1:]) for span, p in given.items() if span not in true]
            covered = {at for _, start, end in given for at in range(start, end)}
            for span in true:
                if covered.isdisjoint(range(*span[1:])):
                    missed.append((1 - self.possible[row].get(span, 0.0), row, *span[1:]))
        # Missed spans are nearly all sure ones, and would crowd the others out.
        wrong, missed = sorted(wrong, reverse=True), sorted(missed, reverse=True)
        chosen = wrong[: LISTED - len(missed[: LISTED // 2])]
        chosen += missed[: LISTED - len(chosen)]
        return [self._mistake(*one) for one in sorted(chosen, reverse=True)]

    def result(self, abstention: Abstention) -> Assessment:
        """Return the assessment."""
        found = [list(map(str, own)) for own in self.model.predict(self.sentences, self.n_jobs)]
        wanted = list(chain.from_iterable(self.truth))
        if self.has_spans:
            counts = span_counts(self.truth, found)
        else:
            counts = set_counts(outcomes_of(wanted, chain.from_iterable(found)))
        confidence = abstention.describe(self.answers())
        curve = {
            name: [row[name] for row in confidence["curve"]] for name in ("recall", "precision")
        }
        return {
            "rows": len(self.sentences),
            "scores": tag_scores(self.model, self.truth, found),
            "classes": per_class(*counts),
            "unknown_labels": sorted(set(wanted) - set(self.names)),
            "confidence": confidence,
            "precision_recall": [{"label": "(all)", **curve}],
            **confusions(self._pairs()),
            "mistakes": self._mistakes(),
        }
