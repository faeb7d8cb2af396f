"""Reads a column of numbers or times as keys to sort by. Text is never sorted as text.

A key is two floats, which together hold more digits than one: a number and what rounding took
from it, or a time's seconds and nanoseconds.

Cells of text are read by their shape, which has a 9 for every digit. A column has few shapes, so
each is matched once, and its cells' fields are then read from fixed offsets all at once.
"""

import math
import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import WordTable
from fastmlp._util.frames import Column, Times
from fastmlp.io._tables.numbers import is_number, read_numbers
from fastmlp.text._events.ids import EXACT_IN_FLOAT, MISSING

Keys = NDArray[np.float64]
Integers = NDArray[np.int64]

# The kinds of value. Those of different kinds cannot be compared.
_NUMBER = "a number"
_LOCAL = "a date without a time zone"
_ZONED = "a date with a time zone"
_DAY_MONTH = "a date with the year last"
_ZONED_DAY_MONTH = "a date with the year last and a time zone"
_CLOCK = "a time in hours, minutes and seconds"
_SHORT_CLOCK = "a time without seconds"

_ADVICE = (
    "Write the times as in 2010-12-01 08:26, or convert them, as pandas.to_datetime does, and "
    "pass the data frame or a Parquet file"
)
_DAY_SECONDS = 86_400
# A float keeps any number with this many digits apart from the others.
_FLOAT_DIGITS = 15
# A year of two digits is in the 1900s from this one on, as in POSIX.
_FIRST_OLD_YEAR = 69
_MONTHS = "january february march april may june july august september october november december"

_TO_SHAPE = str.maketrans("012345678", "9" * 9)
_SHORT_INTEGER = re.compile(r"\s*(?P<digits>9{1,18})\s*")
_PLAIN_NUMBER = re.compile(r"\s*[-+]?(9+\.?9*|\.9+)([eE][-+]?9{1,3})?\s*")
_POINTS_MAY_GROUP = re.compile(r"\s*-?9{1,3}(\.999)*\s*")
_SECOND = r"(?P<second>99)([.,](?P<fraction>9{1,9})9*)?"
_HALF = r"(\s?(?P<half>[ap])\.?m\.?)?"
_ZONE = (
    r"\s?(?P<zone>z|utc|gmt|(utc|gmt)?(?P<sign>[-+])(?P<zone_hour>99?)(:?(?P<zone_minute>99))?"
    r"(\s[a-z]+|\s?[(\[][\w/ ]+[)\]])?)"
)
_TIME = rf"(?P<hour>99?):(?P<minute>99)(:{_SECOND})?{_HALF}({_ZONE})?"
_AND_TIME = rf"((t|:|,?\s+){_TIME})?"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_TIME_PATTERNS = [
    re.compile(rf"\s*{pattern}\s*", re.IGNORECASE)
    for pattern in (
        rf"(?P<year>9999)[-/.年](?P<month>99?)[-/.月](?P<day>99?)日?{_AND_TIME}",
        rf"(?P<first>99?)[-/.](?P<middle>99?)[-/.](?P<last>9999|99){_AND_TIME}",
        rf"{_WEEKDAY}(?P<day>99?)[-/ ]{_NAME}[-/ ](?P<year>9999|99){_AND_TIME}",
        rf"{_WEEKDAY}{_NAME}\s(?P<day>99?),?\s(?P<year>9999){_AND_TIME}",
        rf"{_WEEKDAY}{_NAME}\s+(?P<day>99?)\s{_TIME}\s(?P<year>9999)",
        rf"(?P<year>9999)(?P<month>99)(?P<day>99)t(?P<hour>99)(?P<minute>99){_SECOND}({_ZONE})?",
        r"(?P<year>9999)-(?P<month>99)",
        rf"((?P<days>9{{1,6}}) days?,? )?(?P<hour>9{{1,6}}):(?P<minute>99)(:{_SECOND})?{_HALF}",
    )
]


class _Shaped:
    """The cells that have one shape, and their fields."""

    def __init__(self, match: re.Match[str], characters: NDArray[Any], starts: Integers) -> None:
        self.match, self.characters, self.starts = match, characters, starts
        self.fields = {name: text for name, text in match.groupdict().items() if text}

    def number(self, name: str, default: int = 0) -> Integers:
        """Return a field of digits from every cell."""
        if name not in self.fields:
            return np.full(len(self.starts), default, np.int64)
        values = np.zeros(len(self.starts), np.int64)
        for offset in range(*self.match.span(name)):
            values = 10 * values + (self.characters[self.starts + offset] - ord("0"))
        return values

    def kind(self) -> str:
        """Return what kind of time this is."""
        if "first" in self.fields:
            return _ZONED_DAY_MONTH if "zone" in self.fields else _DAY_MONTH
        if "year" in self.fields:
            return _ZONED if "zone" in self.fields else _LOCAL
        return _CLOCK if "second" in self.fields else _SHORT_CLOCK

    def seconds(self) -> Keys:
        """Return the whole seconds, or NaN. A date that may be read several ways is left out."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        is_valid = (minute < 60) & (second <= 60)
        if half := self.fields.get("half"):
            is_valid &= hour <= 12
            hour = hour % 12 + 12 * (half in "pP")
        if self.kind() not in (_CLOCK, _SHORT_CLOCK):
            is_valid &= hour <= 24
        ahead = 60 * self.number("zone_hour") + self.number("zone_minute")
        minute -= -ahead if self.fields.get("sign") == "-" else ahead
        days: Any = self.number("days")
        if "year" in self.fields:
            month = self.number("month", _month_called(self.fields.get("name", "")))
            year = self.number("year")
            year = _with_century(year) if len(self.fields["year"]) == 2 else year
            days = _days(year, month, self.number("day", 1))
        return np.where(is_valid, _DAY_SECONDS * days + 3600 * hour + 60 * minute + second, np.nan)

    def nanoseconds(self) -> Integers:
        """Return the fraction of a second."""
        scale: int = 10 ** (9 - len(self.fields.get("fraction", "")))
        return self.number("fraction") * scale


def _month_called(name: str) -> int:
    months = enumerate(_MONTHS.split(), 1)
    return next((number for number, month in months if month.startswith(name.lower())), 0)


def _with_century(year: Integers) -> Integers:
    return year + np.where(year < _FIRST_OLD_YEAR, 2000, 1900)


def _days(year: Integers, month: Integers, day: Integers) -> Keys:
    """Return the days since 1970, or NaN where there is no such date."""
    months = 12 * (year - 1970) + month - 1
    start, stop = (
        (months + later).astype("M8[M]").astype("M8[D]").astype(np.int64) for later in (0, 1)
    )
    is_valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= stop - start)
    return np.where(is_valid, start + day - 1, np.nan)


def _readings(dates: Integers) -> dict[str, Keys]:
    """Return the days that dates stand for in every convention.

    Each date's digits are packed into one number, which is negative if its year has only two.
    """
    digits = np.abs(dates)
    first, middle, last = digits // 10**6, digits // 10**4 % 100, digits % 10**4
    year = np.where(dates < 0, _with_century(last), last)
    readings = {"month/day/year": (year, first, middle), "day/month/year": (year, middle, first)}
    if (dates < 0).all():
        readings["year/month/day"] = _with_century(first), middle, last
    return {name: _days(*fields) for name, fields in readings.items()}


def _integer_keys(values: NDArray[Any]) -> Keys:
    high, low = (values >> 32) * 2.0**32, (values & 0xFFFFFFFF).astype(np.float64)
    rounded = high + low
    return np.column_stack([rounded, low - (rounded - high)])


def _rounding_error(text: str, rounded: float) -> float:
    if not math.isfinite(rounded):
        return 0
    # A float stands for its shortest digits, so that 0.1 in text and as a float are equal.
    return float(Decimal(text) - Decimal(repr(rounded) if abs(rounded) < 2**53 else rounded))


def _as_text(value: Any) -> str:
    if isinstance(value, timedelta) and value.days >= 0:
        return f"{value.days} days {timedelta(0, value.seconds, value.microseconds)}"
    return "" if value is None else str(value)


class OrderColumn:
    """Gives keys to a column's cells, a batch at a time. They are complete after `settle`."""

    def __init__(self) -> None:
        self._examples: dict[str, str] = {}  # a cell of each kind
        self._dates: dict[int, str] = {}  # a cell with each date that has its year last
        self._reading = ""

    def keys(self, cells: Column, quote: Callable[[int], str]) -> Keys:
        """Return three numbers for each cell: its key, and any date that is still to be added.

        The first is NaN for a missing value. `quote` says where a cell is and what it holds.
        """
        if isinstance(cells, Times):
            return self._time_keys(cells, quote)
        if isinstance(cells, list):
            kinds = set(map(type, cells))
            if kinds == {int} and -(2**63) <= min(cells) <= max(cells) < 2**63:
                return self.keys(np.array(cells, np.int64), quote)
            return self._text_keys(cells if kinds == {str} else list(map(_as_text, cells)), quote)
        keys = np.zeros((len(cells), 3))
        if cells.dtype.kind == "f":
            keys[:, 0] = cells
        else:
            keys[:, :2] = _integer_keys(cells.astype(f"{cells.dtype.kind}8"))
        for row in np.flatnonzero(~np.isnan(keys[:, 0]))[:1].tolist():
            self._note(_NUMBER, quote(row))
        return keys

    def _note(self, kind: str, example: str) -> None:
        self._examples.setdefault(kind, example)
        for other, earlier in self._examples.items():
            if other != kind:
                raise ValueError(
                    f"{example}, {kind}, but in {earlier}, {other}. These cannot be put in order; "
                    "write the whole column in one way"
                )

    def _time_keys(self, times: Times, quote: Callable[[int], str]) -> Keys:
        values, keys = times.values, np.full((len(times.values), 3), np.nan)
        rows = np.flatnonzero(~np.isnat(values))
        if len(rows):
            is_date = values.dtype.kind == "M"
            self._note(_ZONED if times.has_zone else _LOCAL if is_date else _CLOCK, quote(rows[0]))
            seconds = values[rows].astype(f"{values.dtype.kind}8[s]")
            rest = (values[rows] - seconds).astype("m8[ns]")
            keys[rows, 0], keys[rows, 1] = seconds.astype(np.int64), rest.astype(np.int64)
            keys[rows, 2] = 0
        return keys

    def _text_keys(self, cells: list[str], quote: Callable[[int], str]) -> Keys:
        text, table = "\0".join(cells), WordTable()
        shapes = text.translate(_TO_SHAPE).split("\0")
        if len(shapes) > len(cells):
            raise _unreadable(quote(next(n for n, cell in enumerate(cells) if "\0" in cell)))
        characters = np.frombuffer(text.encode("utf-32-le", "replace"), "<i4")
        starts, ids = np.append(0, np.flatnonzero(characters == 0) + 1), table.add(shapes)
        keys, numbers = np.zeros((len(cells), 3)), dict[str, Integers]()
        for rows in np.split(np.argsort(ids, kind="stable"), np.cumsum(table.counts())[:-1]):
            shape = shapes[rows[0]]
            if shape.strip() in MISSING:
                keys[rows, 0] = np.nan
            elif match := next(filter(None, (p.fullmatch(shape) for p in _TIME_PATTERNS)), None):
                shaped = _Shaped(match, characters, starts[rows])
                keys[rows] = self._shaped_time_keys(shaped, rows, quote)
            elif is_number(shape):
                self._note(_NUMBER, quote(rows[0]))
                numbers[shape] = rows
            else:
                raise _unreadable(quote(rows[0]))
        if _have_separators(list(numbers)):
            rows = np.sort(np.concatenate(list(numbers.values())))
            keys[rows, 0] = _separated_numbers(cells, rows, quote)
            return keys
        for shape, rows in numbers.items():
            if match := _SHORT_INTEGER.fullmatch(shape):
                integers = _Shaped(match, characters, starts[rows]).number("digits")
                keys[rows, :2] = _integer_keys(integers)
            else:
                texts = [cells[row] for row in rows.tolist()]
                keys[rows, 0] = rounded = list(map(float, texts))
                if shape.count("9") > _FLOAT_DIGITS:
                    keys[rows, 1] = list(map(_rounding_error, texts, rounded))
        return keys

    def _shaped_time_keys(
        self, shaped: _Shaped, rows: Integers, quote: Callable[[int], str]
    ) -> Keys:
        self._note(shaped.kind(), quote(rows[0]))
        seconds = shaped.seconds()
        for row in rows[np.isnan(seconds)][:1].tolist():
            raise ValueError(f"{quote(row)}, and there is no such date or time")
        first, middle, last = map(shaped.number, ("first", "middle", "last"))
        dates = first * 10**6 + middle * 10**4 + last
        if "first" in shaped.fields:
            dates = -dates if len(shaped.fields["last"]) == 2 else dates
            for date, at in zip(*np.unique(dates, return_index=True), strict=True):
                if date not in self._dates:
                    self._dates[int(date)] = quote(rows[at])
        return np.column_stack([seconds, shaped.nanoseconds(), dates])

    def settle(self) -> None:
        """Choose the reading of dates such as 12/1/2010 that fits all of them, or raise."""
        if not self._dates:
            return
        examples = list(self._dates.values())
        readings = _readings(np.array(list(self._dates), np.int64))
        misfits = np.isnan(list(readings.values()))
        for at in np.flatnonzero(misfits.all(axis=0))[:1].tolist():
            raise ValueError(f"{examples[at]}, and there is no such date")
        fitting = [name for name, days in readings.items() if not np.isnan(days).any()]
        if not fitting:
            first, second = (examples[at] for at in misfits[:2].argmax(axis=1))
            raise ValueError(
                f"{first}, with the day first, but in {second}, with the month first. {_ADVICE}"
            )
        # If the readings agree on the order, it does not matter which of them is right.
        if len({np.argsort(readings[name]).tobytes() for name in fitting}) > 1:
            raise ValueError(
                f"{examples[0]}, and the column's dates could be {' or '.join(fitting)}, which "
                f"give different orders. {_ADVICE}"
            )
        self._reading = fitting[0]

    def completed(self, keys: Keys) -> Keys:
        """Return the two numbers to sort by, from the three that `keys` gave."""
        if not self._reading or not len(keys):
            return keys[:, :2]
        dates, inverse = np.unique(keys[:, 2].astype(np.int64), return_inverse=True)
        days = _readings(dates)[self._reading][inverse]
        return np.column_stack([keys[:, 0] + _DAY_SECONDS * days, keys[:, 1]])


def _unreadable(example: str) -> ValueError:
    return ValueError(f"{example}, which is no number, nor a time in a known form. {_ADVICE}")


def _have_separators(shapes: list[str]) -> bool:
    """Return whether these numbers may have a decimal comma, a unit or groups of thousands."""
    may_group = all(map(_POINTS_MAY_GROUP.fullmatch, shapes)) and "." in "".join(shapes)
    return may_group or not all(map(_PLAIN_NUMBER.fullmatch, shapes))


def _separated_numbers(cells: list[str], rows: Integers, quote: Callable[[int], str]) -> Keys:
    values = np.array(read_numbers([cells[row] for row in rows], lambda n: quote(rows[n])))
    for row in rows[np.abs(values) >= EXACT_IN_FLOAT][:1].tolist():
        raise ValueError(f"{quote(row)}; write numbers of so many digits without separators")
    return values
