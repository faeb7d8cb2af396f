"""Finds one Arrow type for all the values of a column, and converts them to it.

Where no other type holds every value exactly, the type is text. This module needs pyarrow, so it
is imported only where that has been found.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from fastmlp.io._tables.arrow.values import decoded, is_list, item_type, list_parts, python_values
from fastmlp.io._tables.texts import as_text, encodable

TEXT = pa.string()
_STRINGS = (TEXT, pa.large_string(), pa.string_view())
# An object with more keys than this is a mapping, such as of words to counts. A struct would
# store every key in every row.
_MOST_FIELDS = 1000
# Parquet's readers refuse schemas that nest much deeper than this.
_DEEPEST = 20
# This is the most that Arrow's decimal128 holds.
_DECIMAL_DIGITS = 38
# This many digits hold any 64-bit integer, signed or not.
_INT64_DIGITS = 20


def type_of(values: Sequence[Any], depth: int = 0) -> Any:
    """Return the type for values such as JSON has."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if not kinds:
        return pa.null()
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        if min(present) >= -(2**63) and max(present) < 2**63:
            return pa.int64()
        return pa.decimal128(_DECIMAL_DIGITS, 0)
    if kinds <= {int, float}:
        return pa.float64()
    if kinds <= {list, tuple} and depth < _DEEPEST:
        return pa.list_(type_of(list(chain.from_iterable(present)), depth + 1))
    if kinds == {dict} and depth < _DEEPEST:
        keys = dict.fromkeys(chain.from_iterable(present))
        if len(keys) <= _MOST_FIELDS and all(key == encodable(key) for key in keys):
            columns = ((key, [value.get(key) for value in present]) for key in keys)
            return pa.struct([(key, type_of(column, depth + 1)) for key, column in columns])
    return TEXT


def _plain(kind: Any) -> Any:
    """Return the type of what `decoded` gives."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    is_encoded = pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind)
    return _plain(kind.value_type) if is_encoded else kind


def common_type(first: Any, second: Any) -> Any:
    """Return a type for the values of both. `converted` refuses those that it cannot hold."""
    types = pa.types
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    both = first, second = _plain(first), _plain(second)
    if all(map(types.is_struct, both)):
        fields = {field.name: field.type for field in first}
        for field in second:
            fields[field.name] = common_type(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields) if len(fields) <= _MOST_FIELDS else TEXT
    if all(map(is_list, both)):
        return pa.list_(common_type(item_type(first), item_type(second)))
    if any(map(types.is_decimal, both)) and any(map(types.is_floating, both)):
        return TEXT
    if first in _STRINGS or second in _STRINGS:
        return pa.large_string() if pa.large_string() in both else TEXT
    if pa.uint64() in both and any(map(types.is_signed_integer, both)):
        return pa.decimal128(_INT64_DIGITS, 0)
    if any(map(types.is_decimal, both)):
        # pyarrow would leave too few digits for the integers.
        both = tuple(pa.decimal128(_INT64_DIGITS) if types.is_integer(t) else t for t in both)
    try:
        schemas = [pa.schema([("column", kind)]) for kind in both]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return TEXT


def converted(values: Any, kind: Any) -> Any:
    """Return a list or an Arrow array as this type, or raise if a value would change."""
    if isinstance(values, list):
        return _from_python(values, kind)
    if values.type == kind:
        return values
    if pa.types.is_null(values.type):
        return pa.nulls(len(values), kind)
    if kind in _STRINGS and _plain(values.type) not in _STRINGS:
        return _from_python(python_values(values), kind)
    values = decoded(values)
    if pa.types.is_struct(kind):
        children = dict(zip([field.name for field in values.type], values.flatten(), strict=True))
        absent = pa.nulls(len(values))
        columns = [converted(children.get(field.name, absent), field.type) for field in kind]
        return pa.StructArray.from_arrays(columns, fields=list(kind), mask=values.is_null())
    if is_list(kind):
        items, lengths = list_parts(values)
        return _lists(converted(items, kind.value_type), lengths, kind)
    return values.cast(kind)


def _lists(items: Any, lengths: Any, kind: Any) -> Any:
    offsets = pa.array(np.cumsum([0, *lengths.fill_null(0).to_pylist()]), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, kind, mask=lengths.is_null())


def _from_python(values: list[Any], kind: Any) -> Any:
    if all(value is None for value in values):
        return pa.nulls(len(values), kind)
    if kind in _STRINGS:
        if set(map(type, values)) <= {str, NoneType}:
            # Plain strings need no conversion, unless one has a lone surrogate.
            with suppress(UnicodeEncodeError):
                return pa.array(values, kind)
        return pa.array([None if v is None else encodable(as_text(v)) for v in values], kind)
    if pa.types.is_struct(kind):
        columns = [
            _from_python([None if v is None else v.get(field.name) for v in values], field.type)
            for field in kind
        ]
        mask = pa.array([value is None for value in values])
        return pa.StructArray.from_arrays(columns, fields=list(kind), mask=mask)
    if is_list(kind):
        items = _from_python([item for value in values for item in value or ()], kind.value_type)
        lengths = pa.array([None if value is None else len(value) for value in values], pa.int32())
        return _lists(items, lengths, kind)
    return pa.array(values, kind)
