"""Packs a row's numeric and categorical values into bytes that are attached to its text.

Each value is a cell of 8 bytes. csrc/grams/cells.h describes the format.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.grams import Record

Cells = NDArray[np.uint64]

# A category's hash fills the spare bits of this NaN, which by itself is a missing value.
_MISSING = 0x7FF8 << 48
_HASH_BYTES = 6
_CELL_BYTES = 8
# This cell produces no feature, not even that of a missing value. `explain` uses it to omit a
# column.
_LEFT_OUT = b"\xff" * _CELL_BYTES
_TRUTHS = {"true": "1", "false": "0"}
# pandas writes integers in this form if their column has a missing value.
_WHOLE = re.compile(r"(-?[0-9]+)\.0")


class ColumnNames(NamedTuple):
    """The names of a model's numeric and categorical columns, in the order of a row's cells."""

    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()

    @classmethod
    def of(cls, origin: Mapping[str, Any] | None) -> Self:
        """Return the columns that a model's `origin_` lists."""
        return cls(*((origin or {}).get(kind, ()) for kind in cls._fields))

    def for_origin(self) -> dict[str, list[str]]:
        """Return the entries for a model's `origin_`, which `of` reads back."""
        return {kind: list(names) for kind, names in self._asdict().items() if names}

    @property
    def every(self) -> tuple[str, ...]:
        """The names of both kinds."""
        return *self.numeric, *self.categorical


def is_amount(value: Any) -> bool:
    """Return whether a value is one of Python's or NumPy's numbers or booleans."""
    return isinstance(value, float | int | Real | Decimal | np.bool_)


def number_cells(values: Sequence[Any], place: Callable[[int], str]) -> Cells:
    """Return the cells of a column of numbers. None and NaN are missing."""
    if not set(map(type, values)) <= {float, int, type(None)}:
        for row, value in enumerate(values):
            if not (value is None or is_amount(value)):
                raise ValueError(f"{place(row)} is {value!r:.40}, not a number")
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        numbers = np.array([None if value is None else Decimal(value) for value in values], float)
    # Adding zero makes -0.0 the same cell as 0.0.
    return np.where(np.isnan(numbers), np.uint64(_MISSING), (numbers + 0.0).view(np.uint64))


def _spelling(value: Any) -> str:
    """Return a category as text, so that it is the same in a file as in any kind of frame."""
    if is_amount(value):
        if value != value:
            return ""
        is_whole = abs(value) != math.inf and value == int(value)
        return str(int(value)) if is_whole else str(value)
    text = "" if value is None else str(value).strip()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return _TRUTHS.get(text.lower(), text)


def _category_cell(value: Any) -> int:
    if not (text := _spelling(value)):
        return _MISSING
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=_HASH_BYTES).digest()
    return _MISSING | int.from_bytes(digest, "little")


def is_category(value: Any) -> bool:
    """Return whether a value can be a category, which a list or a dict cannot."""
    return not isinstance(value, list | tuple | set | dict | np.ndarray)


def category_cells(values: Sequence[Any], place: Callable[[int], str]) -> Cells:
    """Return the cells of a column of categories. None, NaN and "" are missing."""
    try:
        cells = {value: _category_cell(value) for value in set(values)}
    except TypeError:
        row = next(row for row, value in enumerate(values) if not is_category(value))
        raise ValueError(f"{place(row)} is {values[row]!r:.40}, not one category") from None
    return np.fromiter(map(cells.__getitem__, values), np.uint64, len(values))


def records(texts: Iterable[str], names: ColumnNames, columns: list[Cells]) -> list[str]:
    """Return the texts, each with its cell of every column."""
    packed = np.column_stack(columns).tobytes()
    size = _CELL_BYTES * len(columns)
    every = names.every
    return [
        Record(text, packed[row * size : (row + 1) * size], every) for row, text in enumerate(texts)
    ]


def with_text(row: str, text: str) -> str:
    """Return `text`, with the row's cells attached if it has any."""
    return Record(text, row.cells, row.names) if isinstance(row, Record) else text


def without_each_cell(row: str) -> dict[str, str]:
    """Return, by each column's name, a copy of the row in which that column is left out."""
    if not isinstance(row, Record):
        return {}
    starts = range(0, len(row.cells), _CELL_BYTES)
    others = (row.cells[:at] + _LEFT_OUT + row.cells[at + _CELL_BYTES :] for at in starts)
    return {
        name: Record(row, cells, row.names) for name, cells in zip(row.names, others, strict=True)
    }
