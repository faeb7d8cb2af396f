"""Reads the columns of a log that name things: its items and its groups."""

import math
import numbers
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import WordTable
from fastmlp._util.frames import Column, Times
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.io._formats.model_file import pack_json, unpack_keys
from fastmlp.text import _counting

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

# What databases, R, pandas and spreadsheets write for a missing value.
MISSING = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "NULL", "null", "\\N"]
)
# From here on, a float64 does not hold every integer.
EXACT_IN_FLOAT = 2**53

# pandas writes 7.0 for 7 if the column has a gap. 007 and +7 are codes, not numbers.
_INTEGER = re.compile(r"\s*(0|-?[1-9][0-9]{0,18})(\.0)?\s*")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0")


def _text_of(value: Any, exact_below: float) -> str:
    if value is None or isinstance(value, str):
        return str(value or "")
    if isinstance(value, float | np.floating):
        if abs(float(value)) >= exact_below:
            raise ValueError(
                "a float that is too large to keep all the digits of an id; read the column as "
                "integers or as text"
            )
        return "" if math.isnan(value) else str(int(value) if value == int(value) else value)
    if isinstance(value, bytes):
        try:
            return value.decode()  # Some programs write Parquet's strings as bytes.
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, list | tuple | dict | np.ndarray):
        raise ValueError("not one value; with group=, each row is one event")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def as_texts(cells: Column, quote: Callable[[int], str]) -> list[str]:
    """Return ids as text, so that 7, 7.0 and "7" are the same in every file. Missing is ""."""
    exact_below = EXACT_IN_FLOAT
    if isinstance(cells, Times):
        return ["" if text == "NaT" else text for text in _time_texts(cells.values)]
    if not isinstance(cells, list):
        if cells.dtype.kind == "f":
            exact_below = 2 ** (np.finfo(cells.dtype).nmant + 1)
            is_gap = np.isnan(cells)
            if (is_gap | ((cells == np.floor(cells)) & (np.abs(cells) < exact_below))).all():
                cells = np.where(is_gap, 0, cells).astype(np.int64).astype(object)
                cells[is_gap] = ""
        cells = list(cells.tolist())
    kinds = set(map(type, cells))
    if kinds <= {str, int}:
        return list(map(str, cells)) if int in kinds else cells
    texts: list[str] = []
    try:
        for value in cells:
            texts.append(_text_of(value, exact_below))
    except ValueError as error:
        raise ValueError(f"{quote(len(texts))}, {error}") from None
    return texts


def _time_texts(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind == "m":
        return list(map(str, values))
    # The shortest form does not depend on the unit that a file happens to use.
    return list(np.datetime_as_string(values, unit="auto").tolist())


def _distinct(texts: list[str]) -> tuple[list[Any], NDArray[np.uint32]]:
    table = WordTable()
    ids = table.add(texts)
    return table.keys(np.arange(len(table), dtype=np.uint32)), ids


def _integer(text: str) -> int | None:
    value = int(match[1]) if (match := _INTEGER.fullmatch(text)) else None
    return value if value is not None and -(2**63) <= value < 2**63 else None


class Items:
    """Keeps batches of items on disk, until the whole column has shown whether they are integers.

    `are_integers` holds if every item so far is a typed integer, or digits in a file that has no
    types. Only then is a cell such as NA missing: among names it may be a name.
    """

    def __init__(self, folder: PathLike | None) -> None:
        self.are_integers = True
        # A batch of plain integers is kept as it is. Any other has its distinct items as JSON, and
        # for each row an index into those.
        self._names = ArrayFile.temporary(folder, np.uint8)
        self._numbers = ArrayFile.temporary(folder, np.int64)
        self._batches: list[tuple[slice, slice]] = []

    def add(self, cells: Column, has_types: bool, quote: Callable[[int], str]) -> None:
        """Keep a batch."""
        start, values = len(self._names), _exact_integers(cells)
        if values is None:
            names, indices = _distinct(as_texts(cells, quote))
            if self.are_integers and has_types and isinstance(cells, list):
                self.are_integers = all(map(_may_be_integer, cells))
            if self.are_integers and (integers := _plain_integers(names)) is not None:
                values = integers[indices]
            else:
                self.are_integers = self.are_integers and all(
                    _integer(name) is not None or name.strip() in MISSING for name in names
                )
                self._names.append(pack_json(names))
                values = indices.astype(np.int64)
        rows = slice(self._numbers.append(values), len(self._numbers))
        self._batches.append((slice(start, len(self._names)), rows))

    def batches(self) -> Iterator[tuple[NDArray[Any], Mask]]:
        """Yield each batch's items, and which of them are present."""
        for names_at, rows in self._batches:
            values, packed = self._numbers[rows], self._names[names_at]
            if not len(packed):
                yield (
                    values if self.are_integers else values.astype(str),
                    np.ones(len(values), bool),
                )
                continue
            names: list[Any] = unpack_keys(packed)
            if self.are_integers:
                integers = list(map(_integer, names))
                present = np.array([value is not None for value in integers])
                keys = np.array([value or 0 for value in integers], np.int64)
            else:
                present = np.array([bool(name.strip()) for name in names])
                keys = np.array(names, object)
            yield keys[values], present[values]

    def close(self) -> None:
        """Free the disk space."""
        self._names.close()
        self._numbers.close()


def _exact_integers(cells: Column) -> Integers | None:
    if isinstance(cells, np.ndarray) and np.can_cast(cells.dtype, np.int64):
        return cells.astype(np.int64)
    return None


def _plain_integers(texts: list[str]) -> Integers | None:
    """Return the texts as integers, if they can be spelled again from those."""
    try:
        values = np.array(list(map(int, texts)), np.int64)
    except (ValueError, OverflowError):
        return None
    return values if list(map(str, values.tolist())) == texts else None


def _may_be_integer(value: Any) -> bool:
    return value is None or value == "" or isinstance(value, numbers.Number)


def group_names(columns: list[list[str]]) -> tuple[list[str], Mask]:
    """Return a name for each row's group, and whether the row has a value in every column."""
    present = np.ones(len(columns[0]), bool)
    cleaned = []
    for column in columns:
        names = list(map(str.strip, column))
        if ".0\0" in "\0".join(names) + "\0":
            names = [name[:-2] if _WHOLE_FLOAT.fullmatch(name) else name for name in names]
        if not MISSING.isdisjoint(names):
            present &= [name not in MISSING for name in names]
        cleaned.append(names)
    if len(cleaned) == 1:
        return cleaned[0], present
    return list(map("\0".join, zip(*cleaned, strict=True))), present


class Groups:
    """Numbers each group by the row where it first appears, in bounded memory.

    Rows get provisional numbers from a table in memory, which goes to disk when it is full.
    """

    def __init__(self, folder: PathLike | None) -> None:
        self._spilled = _counting.SpilledTables(folder)
        self._table, self._firsts = WordTable(), list[Integers]()
        self._table_of_batch: list[int] = []
        self._n_rows = 0

    def add(self, names: list[str]) -> NDArray[np.uint32]:
        """Return the provisional numbers of a batch."""
        n_known = len(self._table)
        ids = self._table.add(names)
        # The table numbers names as they arrive, so a new one is above all those before it.
        highest = np.maximum.accumulate(np.append(np.int64(n_known - 1), ids))
        self._firsts.append(self._n_rows + np.flatnonzero(np.diff(highest)))
        self._n_rows += len(ids)
        self._table_of_batch.append(len(self._spilled.tables))
        if self._table.nbytes > _counting.TABLE_BYTES // 4:
            self._spill()
        return ids

    def _spill(self) -> None:
        self._spilled.add(self._table, np.concatenate(self._firsts))
        self._table, self._firsts = WordTable(), []

    def final_numbers(self) -> Iterator[Integers]:
        """Yield, for each batch, the final number of each provisional one."""
        if self._firsts:
            self._spill()
        self._spilled.merge_firsts()
        loaded = None
        for table in self._table_of_batch:
            if table != loaded:
                loaded, firsts = table, self._spilled.firsts_of(table)
            yield firsts
