"""A model's answers as ``predict`` gives them: in JSON, on a line, and in a table's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

# An explanation lists this many words.
_EXPLAINED_WORDS = 5


class Answer(NamedTuple):
    """One input's answer: a JSON object, the fields of each printed line, and a table's cells."""

    result: dict[str, Any]
    lines: list[list[Any]]
    cells: list[Any]


@dataclass
class Answerer:
    """Asks a predictor. `targets` are the label columns that it was trained on, where known."""

    model: Any
    targets: list[str]
    top_k: int | None
    explain: bool
    workers: int
    min_confidence: float | None

    def _columns(self) -> list[str]:
        raise NotImplementedError

    def _answers(self, inputs: list[Any]) -> Iterator[Answer]:
        raise NotImplementedError

    def columns(self) -> list[str]:
        """Return the names of an answer's cells."""
        return self._columns() + ["words"] * self.explain

    def answers(self, inputs: list[Any]) -> Iterator[Answer]:
        """Yield an answer for each input."""
        for text, answer in zip(inputs, self._answers(inputs), strict=True):
            if self.explain:
                words = self.model.explain(text, None, _EXPLAINED_WORDS, self.workers)
                shown = " ".join(f"{word}({change:+.3g})" for word, change in words)
                answer.result["words"] = words
                answer.lines[0] = [*answer.lines[0], shown]
                answer.cells.append(shown)
            yield answer

    def cells(self, inputs: list[Any]) -> list[list[Any]]:
        """Return the answers as a list for each column."""
        if not inputs:
            return [[] for _ in self.columns()]
        rows = [answer.cells for answer in self.answers(inputs)]
        return list(map(list, zip(*rows, strict=True)))


class LabelAnswerer(Answerer):
    """Gives a classifier's labels and their probabilities."""

    def _columns(self) -> list[str]:
        ranks = range(2, min(self.top_k or 1, len(self.model.classes)) + 1)
        names = ["label", "confidence"]
        return names + [f"{name}_{rank}" for rank in ranks for name in names]

    def _answers(self, inputs: list[str]) -> Iterator[Answer]:
        # A fastText model can give fewer labels than were asked for, or none.
        is_single, n_cells = self.model.decoder.form == "single", len(self._columns())
        for ranked in self.model.ranked(inputs, self.top_k, self.workers, self.min_confidence):
            pairs = [pair for pair in ranked if pair[1] >= (self.min_confidence or 0)]
            labels, probabilities = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
            result = {"labels": labels, "probabilities": probabilities}
            cells = [*chain.from_iterable(pairs), *[None] * (n_cells - 2 * len(pairs))]
            if is_single and ranked:
                # Even if the label is left out, this shows how near the text came to one.
                cells[1] = ranked[0][1]
            if self.top_k is not None:
                fields = [field for label, p in pairs for field in (label, f"{p:.4f}")]
                yield Answer(result, [fields], cells)
            elif is_single:
                yield Answer({"label": cells[0], "probability": cells[1]}, [labels], cells)
            else:
                yield Answer(result, [labels], [labels, probabilities])


class ValueAnswerer(Answerer):
    """Gives a regressor's numbers."""

    def _columns(self) -> list[str]:
        width = len(self.model.decoder.means)
        known = self.targets if len(self.targets) == width else self.model.decoder.names
        return ["value"] if width == 1 else list(known or map("value_{}".format, range(width)))

    def _answers(self, inputs: list[str]) -> Iterator[Answer]:
        for row in self.model.predict(inputs, self.workers).tolist():
            key, values = ("values", list(row)) if isinstance(row, list) else ("value", [row])
            yield Answer({key: row}, [[f"{value:.7g}" for value in values]], values)


class SpanAnswerer(Answerer):
    """Gives the spans that a tagger finds in raw text."""

    def _columns(self) -> list[str]:
        return ["spans"]

    def _answers(self, inputs: list[str]) -> Iterator[Answer]:
        for spans in self.model.extract(inputs, self.workers, self.min_confidence):
            listed = [span._asdict() | {"confidence": span.confidence} for span in spans]
            yield Answer({"spans": listed}, [[f"{s.label}: {s.text}" for s in spans]], [listed])


class TokenAnswerer(Answerer):
    """Gives a tagger's tags for sentences of tokens, printed as in a CoNLL file."""

    def _columns(self) -> list[str]:
        return ["tags"]

    def _answers(self, inputs: list[list[str]]) -> Iterator[Answer]:
        found = self.model.predict(inputs, self.workers, self.min_confidence)
        for tokens, tags in zip(inputs, found, strict=True):
            lines = [
                [token, "" if tag is None else tag] for token, tag in zip(tokens, tags, strict=True)
            ]
            yield Answer({"tokens": tokens, "tags": tags}, [*lines, []], [tags])


ANSWERERS = {"classify": LabelAnswerer, "regress": ValueAnswerer, "tag": SpanAnswerer}
