"""A model's answers as ``predict`` gives them: in a table's columns, in JSON, and on a line."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._util.checks import check_confidence
from fastmlp.inference._predictor import Likeliest
from fastmlp.io._files.source import LABEL_PREFIX
from fastmlp.io._tables.output.spool import Answered

# An explanation lists this many words.
_EXPLAINED_WORDS = 5
# An error lists this many of the model's labels, which is enough for a model of languages.
_LISTED_LABELS = 300

Columns = list[list[Any]]


class Answer(NamedTuple):
    """One input's answer: a JSON object, and the fields of each printed line."""

    result: dict[str, Any]
    lines: list[list[Any]]


def _label_number(model: Any, label: Any, option: str) -> int:
    """Return a label's place among the classes. It may be given with or without its prefix."""
    spellings = [label]
    if isinstance(label, str):
        spellings += [label.removeprefix(LABEL_PREFIX), model.label_prefix + label]
    for number in model.decoder.find(spellings).tolist():
        if number >= 0:
            return int(number)
    known = ", ".join(map(repr, model.classes[:_LISTED_LABELS].tolist()))
    more = " and more" * (len(model.classes) > _LISTED_LABELS)
    raise ValueError(f"{option}: the model has no label {label!r}. Its labels are {known}{more}")


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def shown_labels(model: Any, probability: Any) -> list[int]:
    """Return the numbers of the labels whose probabilities the user asks for."""
    option = "probability= (--probability)"
    return list(
        dict.fromkeys(_label_number(model, label, option) for label in _listed(probability))
    )


def kept_labels(model: Any, keep: Any) -> dict[int, float]:
    """Return the least probability that keeps a row, by each label's number."""
    option, pairs = "keep= (--keep)", list(keep.items()) if isinstance(keep, Mapping) else []
    for written in () if isinstance(keep, Mapping) else _listed(keep):
        # A label may have a colon, and a number has none.
        label, colon, number = str(written).rpartition(":")
        try:
            pairs.append((label, float(number if colon else "")))
        except ValueError:
            raise ValueError(
                f"{option} must be a label, a colon and a probability, such as 'en:0.5', not "
                f"{written!r:.60}"
            ) from None
    least: dict[int, float] = {}
    for label, value in pairs:
        place = _label_number(model, label, option)
        least[place] = min(check_confidence(value, option), least.get(place, 1))
    return dict(sorted(least.items()))


def _strings(inputs: Any) -> list[Any]:
    return inputs.rows() if isinstance(inputs, Texts) else list(inputs)


def _taken(inputs: Any, kept: list[int] | None) -> Any:
    if kept is None:
        return inputs
    if isinstance(inputs, Texts):
        return inputs.take(np.array(kept, np.int64))
    return [inputs[n] for n in kept]


@dataclass(frozen=True)
class Answerer:
    """Asks a predictor. `targets` are the label columns that it was trained on, where known.

    `shown` and `keep` come from `shown_labels` and `kept_labels`.
    """

    model: Any
    targets: list[str]
    top_k: int | None
    explain: bool
    workers: int
    min_confidence: float | None
    shown: list[int]
    keep: dict[int, float]

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _cells(self, inputs: Any) -> Answered:
        raise NotImplementedError

    def _answer(self, given: Any, cells: list[Any]) -> Answer:
        raise NotImplementedError

    def columns(self) -> dict[str, Any]:
        """Return the names of an answer's cells, each with a value of its type."""
        return self._columns() | ({"words": ""} if self.explain else {})

    def _explained(self, text: str) -> tuple[list[tuple[str, float]], str]:
        words = self.model.explain(text, None, _EXPLAINED_WORDS, self.workers)
        return words, " ".join(f"{word}({change:+.3g})" for word, change in words)

    def cells(self, inputs: Any) -> Answered:
        """Return which inputs are kept, and their answers as a list for each column."""
        if not len(inputs):
            return Answered(None, [[] for _ in self.columns()])
        kept, added = self._cells(inputs)
        if self.explain:
            added = [*added, [self._explained(text)[1] for text in _strings(_taken(inputs, kept))]]
        return Answered(kept, added)

    def answers(self, inputs: list[Any]) -> Iterator[Answer]:
        """Yield an answer for each input that is kept. With `keep`, it has the text too."""
        kept, added = self._cells(inputs)
        for given, *cells in zip(_taken(inputs, kept), *added, strict=True):
            answer = self._answer(given, cells)
            if self.explain:
                answer.result["words"], shown = self._explained(given)
                answer.lines[0].append(shown)
            if self.keep:
                answer.result["text"] = given
                answer.lines[0].append(given)
            yield answer


class LabelAnswerer(Answerer):
    """Gives a classifier's labels and their probabilities."""

    @property
    def _gives_lists(self) -> bool:
        return self.top_k is None and self.model.decoder.form != "single"

    def _shown_names(self) -> list[str]:
        labels = self.model.classes[self.shown].tolist()
        return [f"probability_{str(label).removeprefix(LABEL_PREFIX)}" for label in labels]

    def _columns(self) -> dict[str, Any]:
        classes = self.model.classes
        first = {"label": classes[:1].tolist()[0], "confidence": 0.5}
        columns = {name: [value] if self._gives_lists else value for name, value in first.items()}
        for rank in range(2, min(self.top_k or 1, len(classes)) + 1):
            columns |= {f"{name}_{rank}": value for name, value in first.items()}
        return columns | dict.fromkeys(self._shown_names(), 0.5)

    def _cells(self, inputs: Any) -> Answered:
        wanted = [*self.shown, *self.keep]
        if self._gives_lists and not wanted:
            return Answered(None, self._lists(inputs))
        found, kept = self.model.likeliest(inputs, self.top_k, wanted, self.workers), None
        if self.keep:
            reaches = found.wanted[:, len(self.shown) :] >= list(self.keep.values())
            kept = np.flatnonzero(reaches.any(axis=1)).tolist()
            found = Likeliest(*(part[kept] for part in found))
        labels = self._lists(_taken(inputs, kept)) if self._gives_lists else self._ranks(found)
        return Answered(kept, labels + found.wanted[:, : len(self.shown)].T.tolist())

    def _lists(self, inputs: Any) -> Columns:
        least = self.min_confidence
        rankings = self.model.ranked(inputs, None, self.workers, least)
        rows = [[pair for pair in ranking if pair[1] >= (least or 0)] for ranking in rankings]
        return [[[pair[side] for pair in row] for row in rows] for side in (0, 1)]

    def _ranks(self, found: Likeliest) -> Columns:
        labels = self.model.classes[found.numbers].astype(object)
        confidences = found.confidences.astype(object)
        is_left_out = (found.numbers < 0) | (found.confidences < (self.min_confidence or 0))
        labels[is_left_out] = None
        if self.model.decoder.form == "single":
            # Even if the label is left out, this shows how near the text came to one.
            is_left_out[:, 0] = found.numbers[:, 0] < 0
        confidences[is_left_out] = None
        pairs = zip(labels.T.tolist(), confidences.T.tolist(), strict=True)
        return [column for pair in pairs for column in pair]

    def _answer(self, given: str, cells: list[Any]) -> Answer:
        cut = len(cells) - len(self.shown)
        if self._gives_lists:
            labels, probabilities = cells[:cut]
        else:
            labels = [label for label in cells[:cut:2] if label is not None]
            probabilities = cells[1:cut:2][: len(labels)]
        result, fields = {"labels": labels, "probabilities": probabilities}, list(labels)
        if self.top_k is not None:
            pairs = zip(labels, probabilities, strict=True)
            fields = [field for label, p in pairs for field in (label, f"{p:.4f}")]
        elif not self._gives_lists:
            result = {"label": cells[0], "probability": cells[1]}
        if self.shown or self.keep:
            result |= zip(self._shown_names(), cells[cut:], strict=True)
            fields = [*(fields or [""]), *(f"{p:.4f}" for p in cells[cut:])]
        return Answer(result, [fields])


class ValueAnswerer(Answerer):
    """Gives a regressor's numbers."""

    def _columns(self) -> dict[str, Any]:
        width = len(self.model.decoder.means)
        known = self.targets if len(self.targets) == width else self.model.decoder.names
        names = ["value"] if width == 1 else known or map("value_{}".format, range(width))
        return dict.fromkeys(names, 0.5)

    def _cells(self, inputs: Any) -> Answered:
        values = self.model.predict(inputs, self.workers)
        return Answered(None, values.reshape(len(values), -1).T.tolist())

    def _answer(self, given: str, cells: list[Any]) -> Answer:
        result = {"value": cells[0]} if self.model.decoder.one_column else {"values": cells}
        return Answer(result, [[f"{value:.7g}" for value in cells]])


class SpanAnswerer(Answerer):
    """Gives the spans that a tagger finds in raw text."""

    def _columns(self) -> dict[str, Any]:
        label = (self.model.decoder.span_types or self.model.classes.tolist())[0]
        return {"spans": [{"text": "", "label": label, "start": 0, "end": 0, "confidence": 0.5}]}

    def _cells(self, inputs: Any) -> Answered:
        found = self.model.extract(_strings(inputs), self.workers, self.min_confidence)
        listed = [[s._asdict() | {"confidence": s.confidence} for s in spans] for spans in found]
        return Answered(None, [listed])

    def _answer(self, given: str, cells: list[Any]) -> Answer:
        return Answer({"spans": cells[0]}, [[f"{s['label']}: {s['text']}" for s in cells[0]]])


class TokenAnswerer(Answerer):
    """Gives a tagger's tags for sentences of tokens, printed as in a CoNLL file."""

    def _columns(self) -> dict[str, Any]:
        return {"tags": self.model.classes[:1].tolist()}

    def _cells(self, inputs: Any) -> Answered:
        sentences = self.model.read(inputs, None)
        return Answered(None, [self.model.predict(sentences, self.workers, self.min_confidence)])

    def _answer(self, given: list[Any], cells: list[Any]) -> Answer:
        words = (token["word"] if isinstance(token, dict) else token for token in given)
        pairs = zip(words, cells[0], strict=True)
        lines = [[token, "" if tag is None else tag] for token, tag in pairs]
        return Answer({"tokens": given, "tags": cells[0]}, [*lines, []])


ANSWERERS = {"classify": LabelAnswerer, "regress": ValueAnswerer, "tag": SpanAnswerer}
