"""Finds spans in the lists and objects that annotation tools write."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np

# A Label Studio task has its annotations under the first key, or in old exports the second.
TASK_KEYS = ("annotations", "completions")
SPAN_KEYS = ("entities", "ents", "spans", *TASK_KEYS, "label", "labels")

REFUSALS = ("reject", "ignore")  # in the field "answer", from Prodigy

EXPECTED = (
    "a span is [start, end, label], or an object with 'start' and 'end' (or 'span': [start, end]) "
    "and 'label' (or 'type')"
)

# The names of a span's fields, in lower case and without underscores. Earlier ones are preferred.
_FIELD_NAMES = {
    "start": ("start", "startoffset", "startchar", "charstart", "begin", "beginoffset", "offset"),
    "end": ("end", "endoffset", "endchar", "charend"),
    "length": ("length",),
    "pair": ("span", "offsets", "offset"),
    "label": ("label", "labels", "entity", "type", "entitytype", "entitygroup", "tag", "category"),
    "text": ("text",),
    "name": ("name", "word", "value", "mention"),
}


class Marked(NamedTuple):
    """A span as it was given. `quoted` is its text, where the tool repeats that."""

    start: Any
    end: Any
    label: Any
    quoted: Any = None


def is_list(value: Any) -> TypeGuard[Sequence[Any]]:
    """Return whether a value is a list, a tuple or an array."""
    return isinstance(value, (list, tuple, np.ndarray))


def _is_triple(value: Any) -> bool:
    return is_list(value) and len(value) > 2 and isinstance(value[0], (int, float, np.number))


@lru_cache(maxsize=256)
def _field_keys(keys: tuple[Any, ...]) -> dict[str, Any]:
    """Return which of an object's keys holds each of `_FIELD_NAMES` that it has."""
    spelled = {str(key).casefold().replace("_", ""): key for key in reversed(keys)}
    return {
        field: spelled[name]
        for field, names in _FIELD_NAMES.items()
        for name in reversed(names)
        if name in spelled
    }


def _fields_of(value: Mapping[Any, Any]) -> dict[str, Any]:
    return {field: value[key] for field, key in _field_keys(tuple(value)).items()}


def _offsets_in(fields: dict[str, Any]) -> tuple[Any, Any] | None:
    pair = fields.get("pair")
    start = fields.get("start")
    length = fields.get("length")
    if is_list(pair) and len(pair) == 1:
        pair = pair[0]
    if "start" in fields and "end" in fields:
        return start, fields["end"]
    if isinstance(start, int) and isinstance(length, int):
        return start, start + length
    if is_list(pair) and len(pair) == 2 and isinstance(pair[0], Real):
        return pair[0], pair[1]
    return None


def _marked_in_object(value: Mapping[Any, Any], text: str) -> Iterator[Marked]:
    if value.get("answer") in REFUSALS:
        return
    fields = _fields_of(value)
    if offsets := _offsets_in(fields):
        quoted = fields.get("text")
        name = fields.get("name")
        labels = fields.get("label")
        # A name may be a standard form instead of the words in the text.
        if quoted is None and isinstance(name, str) and name in text:
            quoted = name
        for label in labels if is_list(labels) else [labels]:
            yield Marked(*offsets, label, quoted)
    elif isinstance(value.get("value"), Mapping):  # Label Studio's result need not be a span.
        if "labels" in value["value"]:
            yield from marked_in(value["value"], text)
    elif "from_id" not in value:  # That is a relation between spans.
        # spaCy's groups of spans may have any names.
        keys = [key for key in ("result", *SPAN_KEYS) if key in value][:1] or list(value)
        for key in keys:
            if isinstance(value[key], str | Real):
                raise ValueError(f"{dict(value)!r:.80} is not a span; {EXPECTED}")
            yield from marked_in(value[key], text)


def marked_in(value: Any, text: str = "") -> Iterator[Marked]:
    """Yield the spans of a `text` in a list, or in an object around one. Refuse anything else."""
    if hasattr(value, "_asdict"):  # as extract gives them
        value = value._asdict()
    if _is_triple(value):
        yield Marked(*value[:3])
    elif is_list(value):
        for item in value:
            yield from marked_in(item, text)
    elif isinstance(value, Mapping):
        yield from _marked_in_object(value, text)
    elif value is not None:
        raise ValueError(
            f"{value!r:.40} is not a span; {EXPECTED}. Tags need a list of tokens, and extract "
            "takes raw text"
        )


def has_spans(value: Any) -> bool:
    """Return whether a value holds a span with a label."""
    with suppress(ValueError, RecursionError):
        return any(isinstance(span.label, str | int) for span in marked_in(value))
    return False


def is_annotation(key: str, item: Any) -> bool:
    """Return whether an item of the array under a dotted key annotates a text, and is no row."""
    if not isinstance(item, Mapping):
        return _is_triple(item) and has_spans(item)
    is_span = _offsets_in(_fields_of(item)) is not None
    return key.partition(".")[0] in SPAN_KEYS and (is_span or "result" in item)
