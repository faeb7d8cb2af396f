"""Checks the texts and sentences that a user gives."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from fastmlp._frames import is_frame, python_values
from fastmlp.io._tables.columns import Remembered, named_columns
from fastmlp.io._tables.frame import FrameTable
from fastmlp.io._tables.table import SAMPLE_ROWS
from fastmlp.io._tables.texts import required_text

Origin = Mapping[str, Any] | None  # how a model's training data were read; None in a new fit


def as_rows(items: Any, name: str, example: str) -> list[Any]:
    """Return a list of the rows, refusing what would be read as something else."""
    if items is None or isinstance(items, str | bytes | Mapping) or is_frame(items):
        raise TypeError(f"{name} must be a list such as {example}, not a {type(items).__name__}")
    return list(python_values(items))


def _joined_columns(table: FrameTable, origin: Origin) -> list[str]:
    trained_on = Remembered((origin or {}).get("text", ()))
    if not (positions := named_columns(table, trained_on, "text")):
        if origin is not None and len(table.columns) > 1:
            raise ValueError(
                f"the model was not trained on the columns {table.columns!r:.200}; pass the one "
                "that holds the text"
            )
        positions = list(range(len(table.columns)))
    return [required_text(table, n, positions, values) for n, values in table.read(positions)]


def read_texts(texts: Any, name: str = "texts", origin: Origin = None) -> list[str]:
    """Return a list of strings. A frame's columns are joined: those of `origin`, or else all."""
    if is_frame(texts):
        return _joined_columns(FrameTable(texts), origin)
    rows = as_rows(texts, name, '["one text", "another"] or a table\'s column')
    if set(map(type, rows)) - {str}:
        for row, text in enumerate(rows):
            if not isinstance(text, str):
                raise ValueError(f"the text in row {row} is {text!r:.60}, not a string")
    return rows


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
        table, first = FrameTable(texts), list(islice(y, SAMPLE_ROWS))
        for n, column in enumerate(table.columns):
            if all(isinstance(own, str) for own in first) and first == [r[n] for r in table.sample]:
                raise ValueError(f"the column {column!r} of {name} is {y_name}; give only the text")
    texts = read_texts(texts, name, origin)
    shape = y.shape if hasattr(y, "shape") else (len(y),)
    if not texts or shape[:1] != (len(texts),):
        found = f"{shape[0]:,}" if shape else "no"
        raise ValueError(f"{name} and {y_name} have {len(texts):,} texts and {found} targets")
    return texts, y
