"""A row's numbers and categories, as the bytes that travel with its text.

csrc/grams/cells.h describes those bytes.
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
# This cell has no term at all, as if the model had no such column.
_LEFT_OUT = b"\xff" * _CELL_BYTES
_TRUTHS = {"true": "1", "false": "0"}
# A program writes whole numbers like this if their column has a gap.
_WHOLE = re.compile(r"(-?[0-9]+)\.0")


class ColumnNames(NamedTuple):
    """The columns beside a text. A row's cells are in this order."""

    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()

    @classmethod
    def of(cls, origin: Mapping[str, Any] | None) -> Self:
        """Return those that a model's `origin_` lists."""
        return cls(*((origin or {}).get(kind, ()) for kind in cls._fields))

    def for_origin(self) -> dict[str, list[str]]:
        """Undo `of`."""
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
        return str(int(value)) if abs(value) != math.inf and value == int(value) else str(value)
    text = "" if value is None else str(value).strip()
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else _TRUTHS.get(text.lower(), text)


def _category_cell(value: Any) -> int:
    if not (text := _spelling(value)):
        return _MISSING
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=_HASH_BYTES).digest()
    return _MISSING | int.from_bytes(digest, "little")


def is_category(value: Any) -> bool:
    """Return whether a value is single, unlike a list or an object with fields."""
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
    packed, size, every = (
        np.column_stack(columns).tobytes(),
        _CELL_BYTES * len(columns),
        names.every,
    )
    return [
        Record(text, packed[row * size : (row + 1) * size], every) for row, text in enumerate(texts)
    ]


def with_text(row: str, text: str) -> str:
    """Return another text, with any cells that the row has."""
    return Record(text, row.cells, row.names) if isinstance(row, Record) else text


def without_each_cell(row: str) -> dict[str, str]:
    """Return the row as it is without each of its cells, by the column's name."""
    if not isinstance(row, Record):
        return {}
    starts = range(0, len(row.cells), _CELL_BYTES)
    others = (row.cells[:at] + _LEFT_OUT + row.cells[at + _CELL_BYTES :] for at in starts)
    return {
        name: Record(row, cells, row.names) for name, cells in zip(row.names, others, strict=True)
    }
