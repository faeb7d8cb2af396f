"""Numbers as spreadsheets write them, in either convention."""

import math
import numbers
import re
from collections.abc import Callable, Container, Sequence
from typing import Any


def _convention(point: str, groups: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark and this thousands separator."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups} '\u00a0\u202f][0-9]{{3}})+)"
    return re.compile(
        rf"[-+\u2212]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )


_UNIT = re.compile("[$€£¥₹₽₩₺₪₫%]")
_GROUPED_BY_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
# Prices in these currencies are written with a decimal point, so $1,250 is not 1.25.
_POINT_CURRENCIES = set("$£¥₹₩")
# The pattern of a number, for each decimal mark.
_CONVENTIONS = {".": _convention(".", ","), ",": _convention(",", ".")}


def _without_unit(value: str) -> str:
    return _UNIT.sub("", value, count=1).strip().replace("\u2212", "-")


def is_number(value: Any) -> bool:
    """Return whether a value is a number, or could be read as one."""
    if isinstance(value, str):
        return any(pattern.fullmatch(_without_unit(value)) for pattern in _CONVENTIONS.values())
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _read(value: Any, point: str) -> float:
    """Return the value, or NaN if it is not a number with this decimal mark."""
    if isinstance(value, str):
        if not _CONVENTIONS[point].fullmatch(value := _without_unit(value)):
            return math.nan
        value = re.sub(rf"[^-+0-9eE{point}]", "", value).replace(",", ".")
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _points_may_group(column: Sequence[Any], units: Container[str]) -> bool:
    """Return whether something suggests that 1.250 in this column means 1250."""
    cells = [_without_unit(value) for value in column if isinstance(value, str)]
    grouped = list(filter(_GROUPED_BY_POINT.fullmatch, cells))
    whole = [cell.lstrip("-") for cell in cells if cell.lstrip("-").isdigit()]
    # A program that prints 1.250 with its last zero would print 950 as 950.000.
    has_last_zero = any(cell.endswith("0") for cell in grouped)
    is_large = any(len(cell) == 3 for cell in whole)
    return bool(grouped) and ("€" in units or is_large or (has_last_zero and bool(whole)))


def read_numbers(
    column: Sequence[Any], place: Callable[[int], str], points_may_group: bool = False
) -> list[float]:
    """Parse a column of numbers. The whole column decides whether "." or "," is the decimal mark.

    `place` names a row for a message. `points_may_group` says that the file may come from a locale
    in which 1.250 means 1250.
    """
    signs = ((row, _UNIT.search(v)) for row, v in enumerate(column) if isinstance(v, str))
    units = {found[0]: row for row, found in signs if found}
    if len(units) > 1:
        raise ValueError(f"{place(max(units.values()))}: the column mixes {' and '.join(units)}")
    if "%" in units:
        for row, value in enumerate(column):
            if "%" not in str(value) and is_number(value) and _read(value, ".") != 0:
                raise ValueError(f"{place(row)}: {value!r:.60} has no %, and other rows have")
    points_may_group = points_may_group or _points_may_group(column, units)
    with_point = [_read(value, ".") for value in column]
    n_marks = [len(re.findall("[.,]", value)) if isinstance(value, str) else 0 for value in column]
    has_comma = any(isinstance(value, str) and "," in value for value in column)
    if has_comma and units.keys() & _POINT_CURRENCIES and all(map(math.isfinite, with_point)):
        return with_point

    readings = [with_point]
    # A lone point is a decimal point, unless there is a reason to think that it groups thousands.
    if has_comma or max(n_marks) > (0 if points_may_group else 1):
        readings.append([_read(value, ",") for value in column])
    valid = [reading for reading in readings if all(map(math.isfinite, reading))]
    if len(valid) == 2:
        row = n_marks.index(max(n_marks))
        raise ValueError(
            f"{place(row)}: {column[row]!r} could be {valid[0][row]:g} or {valid[1][row]:g}; "
            "leave out thousands separators, or give some number another count of decimals"
        )
    if valid:
        return valid[0]

    # The error names the first bad row of whichever reading got further.
    row = max([*map(math.isfinite, reading)].index(False) for reading in readings)
    if any(math.isfinite(reading[row]) for reading in readings):
        problem = "has another decimal mark than the rows before"
    else:
        problem = "is not a finite number"
    raise ValueError(f"{place(row)}: {column[row]!r:.60} {problem}")
