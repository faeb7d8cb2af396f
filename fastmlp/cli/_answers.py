"""A model's answers as ``predict`` gives them: in JSON, on a line, and in a table's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from fastmlp.tasks._fasttext import FastTextPredictor
from fastmlp.tasks._predictor import LabelPredictor, ValuePredictor
from fastmlp.tasks._tag_predictor import TagPredictor

Model = LabelPredictor | FastTextPredictor | ValuePredictor | TagPredictor


class Answer(NamedTuple):
    """One text's answer. `cells` are in the order of `Answerer.columns`."""

    result: dict[str, Any]
    fields: list[Any]
    cells: list[Any]


@dataclass
class Answerer:
    """Asks a predictor of any task. `targets` are a regressor's label columns, where known."""

    model: Model
    targets: list[str]
    top_k: int | None
    explain: bool
    workers: int
    min_confidence: float | None

    def columns(self) -> list[str]:
        """Return the names of an answer's cells."""
        if isinstance(self.model, TagPredictor):
            names = ["spans"]
        elif isinstance(self.model, ValuePredictor):
            width = self.model.network.design.layers[-1].width
            known = self.targets if len(self.targets) == width else self.model.decoder.names
            names = ["value"] if width == 1 else list(known or map("value_{}".format, range(width)))
        else:
            ranks = range(2, min(self.top_k or 1, len(self.model.decoder.classes)) + 1)
            names = ["label", "confidence"]
            names += [f"{name}_{rank}" for rank in ranks for name in ("label", "confidence")]
        return names + ["words"] * self.explain

    def answers(self, texts: list[str]) -> Iterator[Answer]:
        """Yield an answer for each text."""
        model = self.model
        if isinstance(model, TagPredictor):
            answers = self._spans(model, texts)
        elif isinstance(model, ValuePredictor):
            answers = self._values(model, texts)
        else:
            answers = self._labels(model, texts)
        for text, answer in zip(texts, answers, strict=True):
            if self.explain and isinstance(model, LabelPredictor | ValuePredictor):
                words = model.explain(text, top=5, n_jobs=self.workers)
                shown = " ".join(f"{word}({change:+.3g})" for word, change in words)
                result, fields, cells = answer
                answer = Answer(result | {"words": words}, [*fields, shown], [*cells, shown])
            yield answer

    def tags(self, sentences: list[list[str]]) -> list[list[Any]]:
        """Return a tagger's tags for these tokens."""
        assert isinstance(self.model, TagPredictor)
        return list(self.model.predict(sentences, self.workers, self.min_confidence))

    def _labels(
        self, model: LabelPredictor | FastTextPredictor, texts: list[str]
    ) -> Iterator[Answer]:
        # A fastText model can give fewer labels than were asked for, or none.
        is_single, n_cells = model.decoder.form == "single", len(self.columns()) - self.explain
        for ranked in model.ranked(texts, self.top_k, self.workers):
            pairs = [pair for pair in ranked if pair[1] >= (self.min_confidence or 0)]
            labels, shares = [label for label, _ in pairs], [share for _, share in pairs]
            result = {"labels": labels, "probabilities": shares}
            cells = [*chain.from_iterable(pairs), *[None] * (n_cells - 2 * len(pairs))]
            if is_single and ranked:
                cells[1] = ranked[0][1]  # it shows how near a text that has no label came to one
            if self.top_k is not None:
                fields = [own for label, share in pairs for own in (label, f"{share:.4f}")]
                yield Answer(result, fields, cells)
            elif is_single:
                yield Answer({"label": cells[0], "probability": cells[1]}, labels, cells)
            else:
                yield Answer(result, labels, [labels, shares])

    def _values(self, model: ValuePredictor, texts: list[str]) -> Iterator[Answer]:
        for own in model.predict(texts, self.workers).tolist():
            values = own if isinstance(own, list) else [own]
            result = {"values" if isinstance(own, list) else "value": own}
            yield Answer(result, [f"{value:.7g}" for value in values], values)

    def _spans(self, model: TagPredictor, texts: list[str]) -> Iterator[Answer]:
        for spans in model.extract(texts, self.workers, self.min_confidence):
            listed = [span._asdict() | {"confidence": span.confidence} for span in spans]
            yield Answer({"spans": listed}, [f"{s.label}: {s.text}" for s in spans], [listed])
