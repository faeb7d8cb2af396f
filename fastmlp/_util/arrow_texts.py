"""Takes texts from Arrow's memory, where pyarrow, polars and pandas keep them, as UTF-8."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmlp._native.grams import Texts

# What str.strip removes.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def is_string(kind: Any) -> bool:
    """Return whether an Arrow type is one of strings, which may be in a dictionary."""
    arrow = import_module("pyarrow")
    if arrow.types.is_dictionary(kind):
        return kind.value_type in (arrow.string(), arrow.large_string())
    return kind in (arrow.string(), arrow.large_string(), arrow.string_view())


def arrow_strings(column: Any) -> Any:
    """Return a column as one checked array of large strings, or None if Arrow holds no strings."""
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        column = getattr(column, "array", column)
        if getattr(getattr(column, "dtype", None), "storage", None) != "pyarrow":
            return None
    elif library not in ("pyarrow", "polars") or not find_spec("pyarrow"):
        return None
    arrow = import_module("pyarrow")
    if library == "pandas":
        column = arrow.array(column)
    elif library == "polars" and hasattr(column, "dtype") and column.dtype.to_python() is str:
        column = column.to_arrow()
    if not (isinstance(column, arrow.Array | arrow.ChunkedArray) and is_string(column.type)):
        return None
    try:
        column.validate(full=True)
        column = column.cast(arrow.large_string())
    except arrow.ArrowException:
        return None  # The caller's usual way of reading it says what is wrong.
    return column.combine_chunks() if isinstance(column, arrow.ChunkedArray) else column


def as_texts(strings: Any) -> Texts:
    """Return what `arrow_strings` gave, if it has no null, without copying it."""
    if not len(strings):
        return Texts.of([])
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return Texts(np.frombuffer(data or b"", np.uint8), starts)


def joined_texts(columns: Sequence[Any]) -> Texts:
    """Join each row's stripped strings with line breaks, as a table's text columns are joined.

    The columns come from `arrow_strings`. A null counts as empty.
    """
    arrow, compute = import_module("pyarrow"), import_module("pyarrow.compute")
    parts = [compute.utf8_trim(column.fill_null(""), _SPACES) for column in columns]
    if len(parts) == 1:
        return as_texts(parts[0])
    line_break = arrow.scalar("\n", arrow.large_string())
    return as_texts(compute.binary_join_element_wise(*parts, line_break))
