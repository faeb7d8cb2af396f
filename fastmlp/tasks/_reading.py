"""Checks the texts and sentences that a user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def as_rows(items: Any, name: str, example: str) -> list[Any]:
    """Return a list of the rows, refusing what would be read as something else."""
    if items is None or isinstance(items, str | bytes | Mapping) or hasattr(type(items), "columns"):
        raise TypeError(f"{name} must be a list such as {example}, not a {type(items).__name__}")
    return list(items)


def read_texts(texts: Any, name: str = "texts") -> list[str]:
    """Return a list of strings."""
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


def read_pairs(texts: Any, y: Any, name: str, y_name: str) -> tuple[list[str], Any]:
    """Return texts, and a list or array with an answer for each."""
    texts = read_texts(texts, name)
    y = y if hasattr(y, "shape") else as_rows(y, y_name, '["good", "bad"]')
    shape = y.shape if hasattr(y, "shape") else (len(y),)
    if not texts or shape[:1] != (len(texts),):
        found = f"{shape[0]:,}" if shape else "no"
        raise ValueError(f"{name} and {y_name} have {len(texts):,} texts and {found} targets")
    return texts, y
