"""Writes spooled rows as Parquet. Arrow columns go through as they are, where the inputs agree.

This module needs pyarrow, so it is imported only where that has been found.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmlp.io._files.replace import writing
from fastmlp.io._tables.arrow.values import is_list, item_type
from fastmlp.io._tables.output.arrow_types import TEXT, common_type, converted, type_of
from fastmlp.io._tables.output.spool import Spool
from fastmlp.io._tables.table import Stored
from fastmlp.io._tables.texts import encodable

# Parquet's readers are slow on small groups of rows.
_GROUP_BYTES = 1 << 24
# Readers take these for the file's whole schema, and would not see the added columns.
_OTHER_SCHEMAS = {
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
}


class _DoesNotFit(Exception):
    """The column named by the argument has a value that its type cannot hold exactly."""


def _columns(stored: Stored, added: dict[str, Any]) -> dict[str, Any]:
    """Return a batch's columns, each a list or an Arrow array."""
    if isinstance(stored, list):
        names = dict.fromkeys(chain.from_iterable(stored))
        columns = {name: [row.get(name) for row in stored] for name in names}
    else:
        columns = dict(zip(stored.schema.names, stored.columns, strict=True))
    for name, values in added.items():
        if isinstance(values, np.ndarray):
            values = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        columns[name] = values
    return columns


def _storable(kind: Any) -> Any:
    """Return this type, or the nearest that Parquet has. It has no unions or empty structs."""
    try:
        pq.ParquetWriter(pa.BufferOutputStream(), pa.schema([("column", kind)])).close()
    except pa.ArrowException:
        if pa.types.is_struct(kind) and kind.num_fields:
            return pa.struct([(field.name, _storable(field.type)) for field in kind])
        if pa.types.is_binary_view(kind):
            return pa.large_binary()
        if pa.types.is_run_end_encoded(kind):
            return _storable(kind.value_type)
        return pa.list_(_storable(item_type(kind))) if is_list(kind) else TEXT
    return kind


def _survey(spool: Spool, examples: Sequence[Any]) -> tuple[dict[str, Any], list[Any]]:
    """Return each column's type, and the inputs' distinct schemas, with None for no schema."""
    types = dict.fromkeys(spool.columns, pa.null())
    types |= {name: type_of([value]) for name, value in zip(spool.added, examples, strict=False)}
    schemas: dict[bytes, Any] = {}
    for stored, added in spool:
        schema = None if isinstance(stored, list) else stored.schema
        schemas.setdefault(b"" if schema is None else schema.serialize().to_pybytes(), schema)
        for name, values in _columns(stored, added).items():
            kind = type_of(values) if isinstance(values, list) else values.type
            types[name] = common_type(types[name], kind)
    for name, values in spool.sample.items():
        if pa.types.is_null(types[name]):
            types[name] = type_of(values)
    return {name: _storable(kind) for name, kind in types.items()}, list(schemas.values())


def _field(name: str, kind: Any, schemas: list[Any]) -> Any:
    """Return a column's field, with its metadata if the inputs that have it agree."""
    found = [
        schema.field(name) for schema in schemas if schema is not None and name in schema.names
    ]
    if not found:
        return pa.field(encodable(name), TEXT if pa.types.is_null(kind) else kind)
    if all(field.type == kind and field.metadata == found[0].metadata for field in found):
        is_nullable = len(found) < len(schemas) or any(field.nullable for field in found)
        return found[0].with_nullable(is_nullable)
    return pa.field(name, kind)


def _metadata(types: dict[str, Any], schemas: list[Any]) -> dict[bytes, bytes]:
    """Return the first Arrow input's metadata, as far as it is true of the output."""
    schemas = [schema for schema in schemas if schema is not None]
    if not schemas or any(field.type not in (types[field.name], pa.null()) for field in schemas[0]):
        return {}
    # The shards of one pandas frame differ in their ranges of row numbers, and pandas allows that.
    return {
        key: value
        for key, value in (schemas[0].metadata or {}).items()
        if key not in _OTHER_SCHEMAS
        and (
            key == b"pandas" or all((schema.metadata or {}).get(key) == value for schema in schemas)
        )
    }


def _record_batches(spool: Spool, schema: Any) -> Iterator[Any]:
    for stored, added in spool:
        columns = _columns(stored, added)
        arrays = []
        for name, kind in zip(spool.columns, schema.types, strict=True):
            try:
                arrays.append(converted(columns.get(name, pa.nulls(len(stored))), kind))
            except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
                if kind == TEXT:
                    raise
                raise _DoesNotFit(name) from None
        yield pa.record_batch(arrays, schema=schema)


def _dictionaries(batch: Any) -> list[Any]:
    return [column.dictionary for column in batch.columns if isinstance(column, pa.DictionaryArray)]


class RowGroups:
    """Hands batches to one of pyarrow's writers, a row group at a time."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._group: list[Any] = []
        self._size = 0

    def add(self, batch: Any) -> None:
        """Write a batch, now or later."""
        # A row group keeps the order of a column's dictionary only if all its batches share it.
        if self._group and (
            self._size > _GROUP_BYTES or _dictionaries(batch) != _dictionaries(self._group[0])
        ):
            self.flush()
        self._group.append(batch)
        self._size += batch.get_total_buffer_size()
        self._size -= sum(values.get_total_buffer_size() for values in _dictionaries(batch))

    def flush(self) -> None:
        """Write the buffered batches as one row group."""
        if self._group:
            self._writer.write_table(pa.Table.from_batches(self._group))
        self._group = []
        self._size = 0


def with_columns(batch: Any, examples: dict[str, Any], added: Sequence[Any]) -> Any:
    """Return a record batch with further columns, whose types are those of the examples."""
    for (name, example), values in zip(examples.items(), added, strict=True):
        batch = batch.append_column(encodable(name), converted(values, type_of([example])))
    metadata = (batch.schema.metadata or {}).items()
    return batch.replace_schema_metadata({k: v for k, v in metadata if k not in _OTHER_SCHEMAS})


def write_parquet(path: str, spool: Spool, examples: Sequence[Any]) -> None:
    """Write all the rows. `examples` are values of the added columns."""
    types, schemas = _survey(spool, examples)
    while True:
        fields = [_field(name, kind, schemas) for name, kind in types.items()]
        schema = pa.schema(fields, _metadata(types, schemas))
        try:
            with writing(path) as file, pq.ParquetWriter(file, schema) as writer:
                groups = RowGroups(writer)
                for batch in _record_batches(spool, schema):
                    groups.add(batch)
                groups.flush()
            return
        except _DoesNotFit as error:
            # This is rare: for example, an integer above 2**53 in a column that also has fractions.
            types[error.args[0]] = TEXT
