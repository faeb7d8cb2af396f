"""Judges a tagger on tagged sentences."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from fastmlp.evaluation._confidence import Abstention, Confidences
from fastmlp.evaluation._judge import N_LISTED, QUOTED_CHARACTERS, Judge, class_tables
from fastmlp.evaluation._meter import NO_LABEL, Meter, tagging_scores
from fastmlp.inference._spans import Found, spans_of
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.cut_texts import cut_for_scoring
from fastmlp.io._annotations.tag_names import SpanTags

# A mistake is shown with this many tokens on each side.
_CONTEXT = 5


def _as_text(tags: Iterable[Iterable[Any]]) -> list[list[str]]:
    return [row if isinstance(row, SpanTags) else list(map(str, row)) for row in tags]


def _covering(start: float, end: float) -> tuple[int, int]:
    """Return the whole tokens under a true span, which may begin or end inside one."""
    return math.floor(start), math.ceil(end)


class TagJudge(Judge[TagPredictor]):
    """Compares a tagger's spans with the true ones. If tags mark no spans, each token is one."""

    def __init__(self, model: TagPredictor, n_jobs: int | None) -> None:
        super().__init__(model, n_jobs)
        self.names = list(map(str, model.decoder.classes))
        self.has_spans = model.decoder.span_types is not None
        self.sentences: list[list[str]] = []
        self.tags: list[list[str]] = []
        self.true: list[set[Found]] = []
        # The spans that the model predicts, and all that some minimum confidence would admit.
        self.predicted: list[dict[Found, float]] = []
        self.possible: list[dict[Found, float]] = []

    def add(self, inputs: list[list[str]], truth: Any) -> None:
        """Predict, and note the spans."""
        inputs, truth = cut_for_scoring(inputs, truth, self.model.tokenizer())
        tags = _as_text(truth)
        if set(self.names).isdisjoint(flat := list(chain.from_iterable(tags))):
            raise ValueError(
                f"the model has none of these tags: {flat[0]!r:.40} is not like "
                f"{self.names[0]!r:.40}"
            )
        predicted = self._spans(inputs, None)
        if self.has_spans:
            self.true += map(set, spans_of(tags))
        else:
            self.true += ({(tag, n, n + 1) for n, tag in enumerate(sentence)} for sentence in tags)
        self.possible += self._spans(inputs, 0) if self.has_spans else predicted
        self.sentences += inputs
        self.tags += tags
        self.predicted += predicted

    def _spans(self, sentences: list[list[str]], least: float | None) -> list[dict[Found, float]]:
        rows = self.model.spans(sentences, self.n_jobs, least)
        return [{(str(label), start, end): p for label, start, end, p in row} for row in rows]

    def confidences(self) -> Confidences:
        """Return the spans that any minimum confidence would give."""
        rows = list(zip(self.possible, self.true, strict=True))
        confidence = np.array([p for spans, _ in rows for p in spans.values()], float)
        is_right = np.array([span in true for spans, true in rows for span in spans], bool)
        n_predicted = sum(map(len, self.predicted))
        n_true = sum(map(len, self.true))
        return Confidences(confidence, is_right, n_predicted, n_true, confidence[:0])

    @staticmethod
    def _quote(tokens: list[str], start: float, end: float) -> str:
        """Return the text of a span, without the parts of its end tokens that it leaves out."""
        first, last = _covering(start, end)
        words = tokens[first:last]
        skipped = round((start - first) * len(words[0]))
        words[-1] = words[-1][: round((end - last + 1) * len(words[-1]))]
        words[0] = words[0][skipped:]
        return " ".join(words)

    def _mistake(self, confidence: float, row: int, start: int, end: int) -> dict[str, Any]:
        tokens = self.sentences[row]

        def overlapping(spans: Any) -> str:
            shown = (
                f"{label}: {self._quote(tokens, a, b)}" if self.has_spans else label
                for label, a, b in sorted(spans, key=lambda span: span[1])
                if a < end and start < b
            )
            return "; ".join(shown)[:QUOTED_CHARACTERS] or NO_LABEL

        before = tokens[max(start - _CONTEXT, 0) : start]
        after = tokens[end : end + _CONTEXT]
        return {
            "true": overlapping(self.true[row]),
            "predicted": overlapping(self.predicted[row]),
            "confidence": confidence,
            "text": " ".join([*before, f"[{' '.join(tokens[start:end]):.300}]", *after]),
        }

    def _mistakes(self) -> list[dict[str, Any]]:
        """Return the wrong spans with the highest confidence, and missed ones with the lowest."""
        wrong, missed = [], []
        for row, (true, predicted) in enumerate(zip(self.true, self.predicted, strict=True)):
            wrong += [(p, row, *span[1:]) for span, p in predicted.items() if span not in true]
            covered = {at for _, start, end in predicted for at in range(start, end)}
            for span in true:
                place = _covering(*span[1:])
                if covered.isdisjoint(range(*place)):
                    missed.append((1 - self.possible[row].get(span, 0.0), row, *place))
        # Missed spans are nearly all confident mistakes, and would crowd the wrong ones out.
        wrong = sorted(wrong, reverse=True)
        missed = sorted(missed, reverse=True)
        chosen = wrong[: N_LISTED - len(missed[: N_LISTED // 2])]
        chosen += missed[: N_LISTED - len(chosen)]
        return [self._mistake(*one) for one in sorted(chosen, reverse=True)]

    def scores_of(self, blocks: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """Score blocks of true and predicted tags."""
        truth, found = (_as_text(chain.from_iterable(side)) for side in zip(*blocks, strict=True))
        scores = tagging_scores(truth, found, self.has_spans)
        main = {"span F1": scores["f1"]} if self.has_spans else {}
        return main | {"accuracy": scores["accuracy"]}

    def findings(self, abstention: Abstention, targets: list[str]) -> dict[str, Any]:
        """Return the fields of a `Report`."""
        confidence = abstention.describe(self.confidences())
        curve = {key: [row[key] for row in confidence["curve"]] for key in ("recall", "precision")}
        return {
            "rows": len(self.sentences),
            "scores": self.scores_of(
                [(self.tags, self.model.predict(self.sentences, self.n_jobs))]
            ),
            **class_tables(Meter().add_spans(self.true, self.predicted)),
            "unknown_labels": sorted(set(chain.from_iterable(self.tags)) - set(self.names)),
            "confidence": confidence,
            "precision_recall": [{"label": "(all)", **curve}],
            "mistakes": self._mistakes(),
        }
