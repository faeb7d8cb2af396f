"""The answers in labelled files. Each different one is kept once, so rows need not be."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from fastmlp._checks import warn
from fastmlp.io._numbers import read_numbers

Block = tuple[list[str], list[int]]  # texts, and the numbers of their answers

# An item as Python, NumPy or JSON prints it. NumPy puts no commas between items.
_ITEM = r"""'(?:[^'\\\n]|\\.)+'|"(?:[^"\\\n]|\\.)+"|-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"""
_TYPED = re.compile(rf"np\.\w+\(({_ITEM})\)")
_PRINTED_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_ITEM})(?:,\s*|\s+|(?=[\])}}])))*[\])}}]")


class Header(NamedTuple):
    """The columns in use."""

    texts: list[str]
    labels: list[str]
    semicolons: bool = False  # they separate cells where a point groups thousands


def _item(printed: str) -> str:
    if printed[0] not in "'\"":
        return printed.removesuffix(".")
    if "\\" not in printed:
        return printed[1:-1]
    with warnings.catch_warnings(action="ignore"):  # about escapes that mean nothing
        return str(json.loads(printed) if '"' in printed[0] else ast.literal_eval(printed))


def printed_list(cell: Any) -> list[str] | None:
    """Return the items, if the cell holds a list, array, tuple or set as pandas saves it."""
    if not isinstance(cell, str) or not _PRINTED_LIST.fullmatch(cell := _TYPED.sub(r"\1", cell)):
        return None
    if cell[0] == "(" and "," not in cell and cell != "()":  # such as (5), which is no tuple
        return None
    try:
        return list(map(_item, re.findall(_ITEM, cell)))
    except (ValueError, SyntaxError):
        return None


def _label(value: Any, place: str, separator: str | None) -> Any:
    if isinstance(value, str) and separator:
        return [part.strip() for part in value.split(separator) if part.strip()]
    items = [
        item.strip()
        if isinstance(item, str)
        else float(item)
        if isinstance(item, Decimal)
        else item
        for item in (value if isinstance(value, list) else [value])
    ]
    for item in items:
        if item is None or item == "" or item != item:
            raise ValueError(f"{place}: the label is missing; fill it in, or remove the row")
        if not isinstance(item, str | int | float):
            raise ValueError(f"{place}: the label {item!r:.40} is neither text nor a number")
    return items if isinstance(value, list) else items[0]


class Answers:
    """Answer n has `columns[k][n]` in label column k, and was first met at `places[n]`."""

    def __init__(self, header: Header, separator: str | None) -> None:
        self.header, self.separator = header, separator
        self.columns: list[list[Any]] = [[] for _ in header.labels]
        self.places: list[str] = []
        self.totals: list[str] = []  # the places of last rows that look like a spreadsheet's total
        self._codes: dict[str, int] = {}

    def find(self, values: Sequence[Any]) -> int | None:
        """Return the number of the answer that has these values, one for each column, if any."""
        # Python takes 1, 1.0 and True to be equal, but they are different labels.
        return self._codes.get(repr(values))

    def code(self, values: Sequence[Any], place: str) -> int:
        """Return the answer's number, adding it if it is new."""
        code = self._codes.setdefault(repr(values), len(self.places))
        if code == len(self.places):
            self.places.append(place)
            for column, value in zip(self.columns, values, strict=True):
                column.append(_label(value, place, self.separator))
        return code

    def finish(self) -> None:
        """Give each column one form, now that all of it is known: labels, or lists of them."""
        self._codes.clear()
        for column in self.columns:
            if all(printed_list(cell) is not None for cell in column):
                column[:] = map(printed_list, column)
            if any(isinstance(value, list) for value in column):
                column[:] = [value if isinstance(value, list) else [value] for value in column]

    def labels(self, numeric: bool = False) -> list[Any]:
        """Return each answer's label or, with several columns, a list of them."""
        columns = self.columns
        if numeric and all(isinstance(value, list) for value in columns[0]) and len(columns) == 1:
            for place, values in zip(self.places, columns[0], strict=True):
                if len(values) != len(columns[0][0]) or not values:
                    raise ValueError(f"{place}: it has {len(values)} targets, unlike the first row")
            columns = [list(column) for column in zip(*columns[0], strict=True)]
        if numeric:
            for place in self.totals:
                warn(f"{place}: this row is read as data; remove it if it is a total")
            columns = [
                read_numbers(column, self.places.__getitem__, self.header.semicolons)
                for column in columns
            ]
        return columns[0] if len(columns) == 1 else list(map(list, zip(*columns, strict=True)))
