"""A model's answers as ``predict`` gives them: in a table's columns, in JSON, and on a line."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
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
_KEEP_OPTION = "keep= (--keep)"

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
    more = " and more" if len(model.classes) > _LISTED_LABELS else ""
    raise ValueError(f"{option}: the model has no label {label!r}. Its labels are {known}{more}")


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def shown_labels(model: Any, probability: Any) -> list[int]:
    """Return the numbers of the labels whose probabilities the user asks for."""
    option = "probability= (--probability)"
    return list(
        dict.fromkeys(_label_number(model, label, option) for label in _listed(probability))
    )


def kept_labels(model: Any, keep: Any) -> dict[int, float]:
    """Return the minimum probability that keeps a row, by the number of each label in `keep`."""
    if isinstance(keep, Mapping):
        pairs = list(keep.items())
    else:
        pairs = [_parse_keep(written) for written in _listed(keep)]
    minimums: dict[int, float] = {}
    for label, value in pairs:
        number = _label_number(model, label, _KEEP_OPTION)
        minimums[number] = min(check_confidence(value, _KEEP_OPTION), minimums.get(number, 1))
    return dict(sorted(minimums.items()))


def _parse_keep(written: Any) -> tuple[str, float]:
    """Split "en:0.5" at its last colon, since a label may contain one."""
    label, colon, number = str(written).rpartition(":")
    if colon:
        with suppress(ValueError):
            return label, float(number)
    raise ValueError(
        f"{_KEEP_OPTION} must be a label, a colon and a probability, such as 'en:0.5', not "
        f"{written!r:.60}"
    )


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
    """Runs a predictor, and lays out its predictions. Each kind of prediction has a subclass.

    A subclass names its columns in `_columns`, and fills them for a batch in `_cells`. Its
    `_answer` turns one row of those cells into JSON and printed fields.
    """

    model: Any
    targets: list[str]  # the label columns that the model was trained on, if they are known
    top_k: int | None
    explain: bool
    workers: int
    min_confidence: float | None
    shown: list[int]  # from `shown_labels`
    keep: dict[int, float]  # from `kept_labels`

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _cells(self, inputs: Any) -> Answered:
        raise NotImplementedError

    def _answer(self, item: Any, cells: list[Any]) -> Answer:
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
        for item, *cells in zip(_taken(inputs, kept), *added, strict=True):
            answer = self._answer(item, cells)
            if self.explain:
                answer.result["words"], shown = self._explained(item)
                answer.lines[0].append(shown)
            if self.keep:
                answer.result["text"] = item
                answer.lines[0].append(item)
            yield answer


class LabelAnswerer(Answerer):
    """Gives a classifier's labels and their probabilities."""

    @property
    def _gives_lists(self) -> bool:
        """Whether each text gets a list of labels in one cell, rather than a column per rank."""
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
        found = self.model.likeliest(inputs, self.top_k, wanted, self.workers)
        kept = None
        if self.keep:
            reaches = found.wanted[:, len(self.shown) :] >= list(self.keep.values())
            kept = np.flatnonzero(reaches.any(axis=1)).tolist()
            found = Likeliest(*(part[kept] for part in found))
        labels = self._lists(_taken(inputs, kept)) if self._gives_lists else self._ranks(found)
        return Answered(kept, labels + found.wanted[:, : len(self.shown)].T.tolist())

    def _lists(self, inputs: Any) -> Columns:
        """Return a column with each text's list of labels, and one with their probabilities."""
        rankings = self.model.ranked(inputs, None, self.workers, self.min_confidence)
        minimum = self.min_confidence or 0
        rows = [[pair for pair in ranking if pair[1] >= minimum] for ranking in rankings]
        labels = [[label for label, _ in row] for row in rows]
        probabilities = [[probability for _, probability in row] for row in rows]
        return [labels, probabilities]

    def _ranks(self, found: Likeliest) -> Columns:
        """Return a column of labels and a column of probabilities for each rank."""
        labels = self.model.classes[found.numbers].astype(object)
        confidences = found.confidences.astype(object)
        is_left_out = (found.numbers < 0) | (found.confidences < (self.min_confidence or 0))
        labels[is_left_out] = None
        if self.model.decoder.form == "single":
            # The best label's probability is kept even if the label is omitted, to show how close
            # it came to the minimum.
            is_left_out[:, 0] = found.numbers[:, 0] < 0
        confidences[is_left_out] = None
        pairs = zip(labels.T.tolist(), confidences.T.tolist(), strict=True)
        return [column for pair in pairs for column in pair]

    def _answer(self, item: str, cells: list[Any]) -> Answer:
        cut = len(cells) - len(self.shown)  # where the probabilities of the `shown` labels begin
        if self._gives_lists:
            labels, probabilities = cells[:cut]
        else:
            labels = [label for label in cells[:cut:2] if label is not None]
            probabilities = cells[1:cut:2][: len(labels)]
        result = {"labels": labels, "probabilities": probabilities}
        fields = list(labels)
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

    def _answer(self, item: str, cells: list[Any]) -> Answer:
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

    def _answer(self, item: str, cells: list[Any]) -> Answer:
        return Answer({"spans": cells[0]}, [[f"{s['label']}: {s['text']}" for s in cells[0]]])


class TokenAnswerer(Answerer):
    """Gives a tagger's tags for sentences of tokens, printed as in a CoNLL file."""

    def _columns(self) -> dict[str, Any]:
        return {"tags": self.model.classes[:1].tolist()}

    def _cells(self, inputs: Any) -> Answered:
        sentences = self.model.read(inputs, None)
        return Answered(None, [self.model.predict(sentences, self.workers, self.min_confidence)])

    def _answer(self, item: list[Any], cells: list[Any]) -> Answer:
        words = (token["word"] if isinstance(token, dict) else token for token in item)
        pairs = zip(words, cells[0], strict=True)
        lines = [[token, "" if tag is None else tag] for token, tag in pairs]
        return Answer({"tokens": item, "tags": cells[0]}, [*lines, []])


ANSWERERS = {"classify": LabelAnswerer, "regress": ValueAnswerer, "tag": SpanAnswerer}
