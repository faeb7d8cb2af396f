"""Checks the texts and sentences that a user gives."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._util.frames import column_names, column_values, is_frame, python_values

Origin = Mapping[str, Any] | None  # how a model's training data were read; None in a new fit

# A column is taken to be `y` itself if this many first rows are equal.
_COMPARED_ROWS = 200


def as_rows(items: Any, name: str, example: str) -> list[Any]:
    """Return a list of the rows, refusing what would be read as something else."""
    if items is None or isinstance(items, str | bytes | Mapping) or is_frame(items):
        raise TypeError(f"{name} must be a list such as {example}, not a {type(items).__name__}")
    return list(python_values(items))


def _text_columns(frame: Any, origin: Origin) -> list[Any]:
    """Return the frame's columns that the model was trained on, or in a new fit all of them."""
    columns = column_names(frame)
    if len(set(map(str, columns))) < len(columns):
        raise ValueError("the data frame has two columns of one name")
    by_name = {str(name).strip().casefold(): name for name in columns}
    by_name |= {str(name): name for name in columns}
    wanted = (origin or {}).get("text", ())
    found = [by_name.get(name, by_name.get(name.casefold())) for name in wanted]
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
    names, texts = _text_columns(frame, origin), []
    for row, values in enumerate(zip(*(column_values(frame[n]) for n in names), strict=True)):
        # A missing part counts as empty, unless all are missing.
        is_missing = all(value is None for value in values)
        for name, value in zip(names, values, strict=True):
            if is_missing or not (value is None or isinstance(value, str)):
                raise ValueError(f"the data frame, row {row}: {name!r} is {value!r:.40}, not text")
        texts.append("\n".join((value or "").strip() for value in values))
    return texts


def read_texts(texts: Any, name: str = "texts", origin: Origin = None) -> list[str]:
    """Return a list of strings. A frame's columns are joined: those of `origin`, or else all."""
    if is_frame(texts):
        return _joined_columns(texts, origin)
    rows = as_rows(texts, name, '["one text", "another"] or a table\'s column')
    if set(map(type, rows)) - {str}:
        for row, text in enumerate(rows):
            if not isinstance(text, str):
                raise ValueError(f"the text in row {row} is {text!r:.60}, not a string")
    return rows


def read_batch(texts: Any, origin: Origin) -> list[str] | Texts:
    """Do as `read_texts` does, but leave texts that Arrow holds as UTF-8, and make no strings."""
    if not isinstance(texts, list | tuple):
        # A service that is only given lists does not load this.
        from fastmlp._util.arrow_texts import arrow_strings, as_texts, joined_texts

        names = _text_columns(texts, origin) if is_frame(texts) else None
        columns = [texts] if names is None else [texts[name] for name in names]
        arrays = list(map(arrow_strings, columns))
        if arrays and all(array is not None and not array.null_count for array in arrays):
            return as_texts(arrays[0]) if names is None else joined_texts(arrays)
    return read_texts(texts, origin=origin)


def read_sentences(rows: Any, name: str) -> list[list[Any]]:
    """Return a list for each sentence."""
    rows = as_rows(rows, name, '[["One", "sentence"], ["Another"]]')
    for number, row in enumerate(rows):
        if isinstance(row, str | bytes) or not np.iterable(row):
            advice = "; extract takes raw text" if name == "sentences" else ""
            raise ValueError(f"row {number} of {name} is {row!r:.40}, not a list{advice}")
    return [row if type(row) is list else list(row) for row in rows]


def read_pairs(
    texts: Any, y: Any, name: str, y_name: str, origin: Origin = None
) -> tuple[list[str], Any]:
    """Return texts, and a list or array with an answer for each."""
    y = y if hasattr(y, "shape") else as_rows(y, y_name, '["good", "bad"]')
    if is_frame(texts) and origin is None and len(getattr(y, "shape", [0])) == 1:
        first = list(islice(y, _COMPARED_ROWS))
        for column in (
            _text_columns(texts, None) if all(isinstance(own, str) for own in first) else ()
        ):
            if first == list(column_values(texts[column][:_COMPARED_ROWS])):
                raise ValueError(f"the column {column!r} of {name} is {y_name}; give only the text")
    texts = read_texts(texts, name, origin)
    shape = y.shape if hasattr(y, "shape") else (len(y),)
    if not texts or shape[:1] != (len(texts),):
        found = f"{shape[0]:,}" if shape else "no"
        raise ValueError(f"{name} and {y_name} have {len(texts):,} texts and {found} targets")
    return texts, y
