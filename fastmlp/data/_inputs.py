"""Checks the texts and sentences that a user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._util.frames import column_names, column_values, find_columns, is_frame, python_values

Origin = Mapping[str, Any] | None  # how a model's training data were read; None in a new fit


def as_rows(items: Any, name: str, example: str) -> list[Any]:
    """Return a list of the rows, refusing what would be read as something else."""
    if items is None or isinstance(items, str | bytes | Mapping) or is_frame(items):
        raise TypeError(f"{name} must be a list such as {example}, not a {type(items).__name__}")
    return list(python_values(items))


def _has_cells(origin: Origin) -> bool:
    """Return whether a model has numeric or categorical columns beside its text."""
    return bool(origin and (origin.get("numeric") or origin.get("categorical")))


def _text_columns(frame: Any, origin: Origin) -> list[Any]:
    """Return the frame's columns that the model was trained on, or in a new fit all of them."""
    columns = column_names(frame)
    if len(set(map(str, columns))) < len(columns):
        raise ValueError("the data frame has two columns of one name")
    found = find_columns(columns, wanted := (origin or {}).get("text", []))
    if any(name is not None for name in found):
        if None in found:
            raise ValueError(
                f"the data frame has no columns called {wanted[found.index(None)]!r}, as the "
                f"training data have. Its columns are {columns!r:.200}"
            )
        return found
    if origin is not None and len(columns) > 1:
        raise ValueError(
            f"the model was not trained on the columns {columns!r:.200}; pass the one that holds "
            "the text"
        )
    return columns


def _joined_columns(frame: Any, origin: Origin) -> list[str]:
    names = _text_columns(frame, origin)
    texts = []
    for row, values in enumerate(zip(*(column_values(frame[n]) for n in names), strict=True)):
        # A missing part counts as empty, unless all are missing.
        is_missing = all(value is None for value in values)
        for name, value in zip(names, values, strict=True):
            if is_missing or not (value is None or isinstance(value, str)):
                raise ValueError(f"the data frame, row {row}: {name!r} is {value!r:.40}, not text")
        texts.append("\n".join((value or "").strip() for value in values))
    return texts


def read_texts(texts: Any, name: str = "texts", origin: Origin = None) -> list[str]:
    """Return a list of strings. A frame's columns are joined: those of `origin`, or else all.

    If `origin` also has numeric or categorical columns, each string is a `Record` with its cells.
    """
    if origin and _has_cells(origin):
        # The service of a model without such columns does not load this.
        from fastmlp.data._frames import read_records

        return read_records(texts, name, origin)
    if is_frame(texts):
        return _joined_columns(texts, origin)
    rows = as_rows(texts, name, '["one text", "another"] or a table\'s column')
    if set(map(type, rows)) - {str}:
        for row, text in enumerate(rows):
            if not isinstance(text, str):
                place = f"row {row}" if name == "texts" else f"row {row} of {name}"
                raise ValueError(f"the text in {place} is {text!r:.60}, not a string")
    return rows


def read_batch(texts: Any, origin: Origin) -> list[str] | Texts:
    """Do as `read_texts` does, but leave texts that Arrow holds as UTF-8, and make no strings."""
    if not (isinstance(texts, list | tuple) or _has_cells(origin)):
        # A service that is only given lists does not load this.
        from fastmlp._util.arrow_texts import arrow_strings, as_texts, joined_texts

        names = _text_columns(texts, origin) if is_frame(texts) else None
        columns = [texts] if names is None else [texts[name] for name in names]
        arrays = list(map(arrow_strings, columns))
        if arrays and all(array is not None and not array.null_count for array in arrays):
            return as_texts(arrays[0]) if names is None else joined_texts(arrays)
    return read_texts(texts, origin=origin)


def read_one(text: Any, origin: Origin) -> str:
    """Return one text. A model with columns beside its text takes one row that has them."""
    if not _has_cells(origin):
        return read_texts([text])[0]
    if len(rows := read_texts(text, "text", origin)) != 1:
        raise ValueError(f"give one row, not {len(rows):,}")
    return rows[0]


def read_sentences(rows: Any, name: str) -> list[list[Any]]:
    """Return a list for each sentence."""
    rows = as_rows(rows, name, '[["One", "sentence"], ["Another"]]')
    for number, row in enumerate(rows):
        if isinstance(row, str | bytes | Mapping) or not np.iterable(row):
            is_text = name == "sentences" and not isinstance(row, Mapping)
            advice = "; extract takes raw text" if is_text else ""
            raise ValueError(f"row {number} of {name} is {row!r:.40}, not a list{advice}")
    return [row if type(row) is list else list(row) for row in rows]


def read_pairs(
    texts: Any, y: Any, name: str, y_name: str, origin: Origin = None
) -> tuple[list[str], Any]:
    """Return texts, and a list or array with an answer for each."""
    y = y if hasattr(y, "shape") else as_rows(y, y_name, '["good", "bad"]')
    if is_frame(texts) and origin is None:
        from fastmlp.data._frames import origin_of_frame, refuse_answers

        origin = origin_of_frame(texts)
        refuse_answers(texts, origin, y, name, y_name)
    texts = read_texts(texts, name, origin)
    shape = y.shape if hasattr(y, "shape") else (len(y),)
    if not texts or shape[:1] != (len(texts),):
        found = f"{shape[0]:,}" if shape else "no"
        raise ValueError(f"{name} and {y_name} have {len(texts):,} texts and {found} targets")
    return texts, y
