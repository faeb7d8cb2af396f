"""Columns and frames of pandas, polars and pyarrow, recognised without importing those."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ROWS_AT_ONCE = 10_000


class Times(NamedTuple):
    """NumPy's dates or durations, with NaT where one is missing. With a zone, they are in UTC."""

    values: NDArray[Any]
    has_zone: bool


# Some of a column's cells: Python's values, an array of integers or floats, or times.
Column = list[Any] | NDArray[Any] | Times


def is_frame(value: object) -> bool:
    """Return whether this is a whole table, which iterates as its columns or their names."""
    return hasattr(type(value), "columns")


def column_names(value: Any) -> list[Any]:
    """Return a frame's column names, or none for anything else."""
    if not is_frame(value):
        return []
    return list(value.column_names if hasattr(type(value), "column_names") else value.columns)


def find_columns(names: list[Any], wanted: list[str]) -> list[Any]:
    """Return the name that matches each wanted one, in any case if need be, or else None."""
    by_name = {str(name).strip().casefold(): name for name in names}
    by_name |= {str(name): name for name in names}
    return [by_name.get(name, by_name.get(name.casefold())) for name in wanted]


def python_values(column: Any) -> Iterable[Any]:
    """Return something that iterates as Python's own strings, numbers and lists."""
    # pyarrow yields wrappers, and polars a Series for each list.
    if hasattr(type(column), "to_pylist"):
        method = "to_pylist"
    elif hasattr(type(column), "to_arrow"):
        method = "to_list"
    else:
        return column  # type: ignore[no-any-return]
    parts = (column[at : at + _ROWS_AT_ONCE] for at in range(0, len(column), _ROWS_AT_ONCE))
    return chain.from_iterable(getattr(part, method)() for part in parts)


def column_values(column: Any) -> Iterable[Any]:
    """Return a frame's column as Python's own values, with None for each that is missing."""
    if hasattr(column, "isna"):  # pandas has several markers of a missing value.
        pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
        return (None if is_missing else value for value, is_missing in pairs)
    return python_values(column)


def typed_values(column: Any) -> NDArray[Any] | Times | None:
    """Return a column as NumPy holds it, if it has numbers or times and that loses nothing."""
    kind = column.type if hasattr(type(column), "to_pylist") else column.dtype
    name = str(kind).lower()
    if name.startswith(("timestamp", "date", "duration", "timedelta")):
        has_zone = bool(getattr(kind, "tz", None) or getattr(kind, "time_zone", None))
        # pandas would give objects for times with a zone, unless it is asked for NumPy's type.
        is_zoned_pandas = has_zone and hasattr(column, "isna")
        values = column.to_numpy(kind.base) if is_zoned_pandas else np.asarray(column)
        return Times(values, has_zone) if values.dtype.kind in "mM" else None
    if name.startswith(("int", "uint", "float", "double")) and "128" not in name:
        values = np.asarray(column)
        # Integers with a gap come as floats, which may have lost digits.
        return values if values.dtype.kind in ("iu" if "int" in name else "f") else None
    return None
