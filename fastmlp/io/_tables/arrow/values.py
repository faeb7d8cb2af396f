"""Arrow arrays as plain Python values, without losing digits or failing on a value's range.

This module needs pyarrow, so it is imported only where that has been found.
"""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

_DECIMAL_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def is_list(kind: Any) -> bool:
    """Return whether a type is any of Arrow's lists, or a map, which is a list of pairs."""
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, (*lists, pa.ListViewType, pa.LargeListViewType))


def item_type(kind: Any) -> Any:
    """Return the type of a list's items."""
    return kind.field(0).type


def list_parts(array: Any) -> tuple[Any, Any]:
    """Return the items of all the lists in an array, and each list's length, which may be null."""
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(array.type.field(0)))
    return array.flatten(), array.value_lengths()


def map_leaves(kind: Any, change: Callable[[Any], Any]) -> Any:
    """Return a type of the same structure, with `change` applied to each innermost type."""

    def changed(field: Any) -> Any:
        return field.with_type(map_leaves(field.type, change))

    if pa.types.is_struct(kind) and kind.num_fields:
        return pa.struct(map(changed, kind))
    if pa.types.is_map(kind):
        return pa.map_(changed(kind.key_field), changed(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(changed(kind.value_field))
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(changed(kind.value_field), getattr(kind, "list_size", -1))
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, map_leaves(kind.value_type, change), kind.ordered)
    return change(kind)


def without_views(kind: Any) -> Any:
    """Return a type with ordinary strings for the string views that polars writes.

    Few of pyarrow's functions take views, and a slice of them keeps all the array's bytes.
    """
    return map_leaves(kind, lambda leaf: _VIEWS[leaf] if is_view(leaf) else leaf)


def is_view(kind: Any) -> bool:
    """Return whether a type is a string view or a binary view."""
    return bool(pa.types.is_string_view(kind) or pa.types.is_binary_view(kind))


def with_types(batch: Any, types: Iterable[Any], names: Mapping[str, str] | None = None) -> Any:
    """Return a record batch with its columns cast and renamed, and all its metadata."""
    fields, columns = [], []
    for field, column, kind in zip(batch.schema, batch.columns, types, strict=True):
        fields.append(field.with_type(kind).with_name(names[field.name] if names else field.name))
        columns.append(column if column.type == kind else column.cast(kind))
    return pa.record_batch(columns, schema=pa.schema(fields, batch.schema.metadata))


def taken(batch: Any, rows: list[int]) -> Any:
    """Return these rows of a record batch, with the same schema."""

    def take(column: Any) -> Any:
        try:
            return column.take(numbers)
        except pa.ArrowNotImplementedError:  # as for views and run lengths
            return pa.concat_arrays([column[:0], *(column[n : n + 1] for n in rows)])

    numbers = pa.array(rows, pa.int64())
    return pa.record_batch(list(map(take, batch.columns)), schema=batch.schema)


def decoded(array: Any) -> Any:
    """Return an array's plain values, without an extension type, a dictionary or run lengths."""
    if isinstance(array, pa.ExtensionArray):
        return decoded(array.storage)
    if pa.types.is_dictionary(array.type):
        return decoded(array.dictionary_decode())
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute

        return decoded(pyarrow.compute.run_end_decode(array))
    return array


def _time_texts(array: Any) -> list[str | None]:
    """Return dates, times and durations as in ISO 8601. Python's own types hold too few of them."""
    kind = array.type
    if pa.types.is_time(kind):
        texts = array.cast(pa.string()).fill_null("").to_pylist()
    else:
        counts = array.view(pa.int64() if kind.bit_width == 64 else pa.int32()).fill_null(0)
        if pa.types.is_duration(kind):
            places = _DECIMAL_PLACES[kind.unit]
            texts = [f"PT{Decimal(f'{n}e-{places}'):f}S" for n in counts.to_pylist()]
        elif pa.types.is_date(kind):
            dates = counts.to_numpy().astype("M8[D]" if kind.bit_width == 32 else "M8[ms]")
            texts = np.datetime_as_string(dates, "D").tolist()
        else:
            moments = np.datetime_as_string(counts.to_numpy().astype(f"M8[{kind.unit}]"))
            texts = [moment.replace("T", " ") for moment in moments.tolist()]
    no_fraction = "." + "0" * _DECIMAL_PLACES[getattr(kind, "unit", "s")]
    # Arrow stores a time that has a zone as UTC.
    zone = "+00:00" if getattr(kind, "tz", None) else ""
    return [
        text.removesuffix(no_fraction) + zone if is_valid else None
        for text, is_valid in zip(texts, array.is_valid().to_pylist(), strict=True)
    ]


def python_values(array: Any) -> list[Any]:
    """Return an array's values. Times are text, and a map is a list of pairs."""
    if getattr(array.type, "extension_name", None) == "arrow.uuid":
        return [value and str(value) for value in array.to_pylist()]
    is_map = pa.types.is_map((array := decoded(array)).type)
    if is_list(array.type):
        flat, lengths = list_parts(array)
        contents = python_values(flat)
        items = (list(pair.values()) for pair in contents) if is_map else iter(contents)
        return [None if n is None else list(islice(items, n)) for n in lengths.to_pylist()]
    if pa.types.is_struct(array.type):
        names = [field.name for field in array.type]
        columns = map(python_values, array.flatten())
        rows = zip(array.is_valid().to_pylist(), *columns, strict=True)
        return [dict(zip(names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    if pa.types.is_temporal(array.type) and not pa.types.is_interval(array.type):
        return _time_texts(array)
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())  # Older versions of pyarrow would give NumPy's scalars.
    values: list[Any] = array.to_pylist()
    return values
