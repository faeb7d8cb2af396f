"""Parquet and Arrow files, a batch of rows at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any

from fastmlp._util.arrow_texts import is_string
from fastmlp._util.frames import Column, typed_values
from fastmlp.io._files.source import Source
from fastmlp.io._tables.arrow.metadata import RangeIndex, features_in, named_range, with_names
from fastmlp.io._tables.table import BATCH_ROWS, SAMPLE_ROWS, Columns, Row, Stored, Table, library

# pyarrow does not report an Arrow file's codec, but each compressed buffer begins with the codec's
# magic number.
_BUFFER_MARKS = {b"\x04\x22\x4d\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class ArrowTable(Table):
    """`kind` is "Parquet", "Arrow" or "Arrow stream". Only the columns asked for are converted.

    `fraction_read` follows the reading of a Parquet file, which states its number of rows.
    """

    def __init__(self, source: Source, kind: str) -> None:
        self.name = source.name
        self.how = self._kind = kind
        self._source = source
        self._arrow = library("pyarrow", self.name)
        with self._opened() as (reader, _):
            self._schema = reader.schema_arrow if kind == "Parquet" else reader.schema
            self._metadata: Any = reader.metadata if kind == "Parquet" else None
            self.columns = list(self._schema.names)
            self._features = features_in(self._schema.metadata)
        if len(set(self.columns)) < len(self.columns):
            raise ValueError(f"{self.name} has two columns of one name")
        self.sample = self._first_rows()
        self.fraction_read = 0.0

    def has_strings(self, name: str) -> bool:
        """Return whether one of the file's columns has this name, and holds strings."""
        return name in self.columns and is_string(self._schema.field(name).type)

    def _first_rows(self) -> list[list[Any]]:
        """Return the sample, with None in columns that cannot be the texts or the labels."""
        types = self._arrow.types
        skipped = types.is_temporal, types.is_binary, types.is_large_binary, types.is_binary_view
        names = [
            field.name for field in self._schema if not any(test(field.type) for test in skipped)
        ]
        rows: list[list[Any]] = []
        for batch in self._record_batches(names or self.columns, SAMPLE_ROWS):
            columns: dict[str, list[Any]] = {name: [None] * len(batch) for name in self.columns}
            for name in names:
                # A column's fault is reported only if that column is read.
                with suppress(ValueError):
                    columns[name] = self._values(batch, name, 1)
            rows += islice(map(list, zip(*columns.values(), strict=True)), SAMPLE_ROWS - len(rows))
            if len(rows) == SAMPLE_ROWS:
                break
        return rows

    @contextmanager
    def _as_file_errors(self, part: str = "") -> Iterator[None]:
        """Turn pyarrow's errors into a ValueError that names the file, and this `part` of it."""
        try:
            yield
        except MemoryError:
            raise
        except (self._arrow.ArrowException, OSError, ValueError, ArithmeticError) as error:
            raise ValueError(
                f"{self.name}{part} cannot be read as {self._kind}; it may be damaged or cut "
                f"short: {error}"
            ) from None

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """Yield a reader and its file."""
        arrow = self._arrow
        path = os.fspath(self._source.path())
        # Mapping lets one huge batch of Arrow be read a part at a time.
        open_file = arrow.OSFile if self._kind == "Parquet" else arrow.memory_map
        with self._as_file_errors(), open_file(path) as file:
            if self._kind == "Parquet":
                yield self._parquet_reader(file), file
            else:
                opener = arrow.ipc.open_file if self._kind == "Arrow" else arrow.ipc.open_stream
                yield opener(file), file

    def _parquet_reader(self, file: Any) -> Any:
        parquet = library("pyarrow.parquet", self.name)
        metadata = parquet.read_metadata(file)
        # Spark stores microseconds as INT96. Read as nanoseconds, the year 9999 would overflow.
        is_from_spark = any(b"org.apache.spark" in key for key in metadata.metadata or ())
        return parquet.ParquetFile(
            file,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us" if is_from_spark else "ns",
        )

    def writer(self, file: IO[bytes], schema: Any) -> Any:
        """Return pyarrow's writer of a file with this one's format and compression."""
        if self._kind != "Parquet":
            head, ipc = self._source.head, self._arrow.ipc
            codec = next((name for mark, name in _BUFFER_MARKS.items() if mark in head), None)
            options = ipc.IpcWriteOptions(compression=codec, use_threads=False)
            opener = ipc.new_file if self._kind == "Arrow" else ipc.new_stream
            return opener(file, schema, options=options)
        metadata, codec = self._metadata, "SNAPPY"
        columns = range(metadata.num_columns)
        if metadata.num_row_groups:
            chunks = map(metadata.row_group(0).column, columns)
            codec = max(chunks, key=lambda chunk: chunk.total_uncompressed_size).compression
        # Spark would give the same times another type if they were stored in the newer way.
        has_int96 = any(metadata.schema.column(n).physical_type == "INT96" for n in columns)
        return library("pyarrow.parquet", self.name).ParquetWriter(
            file,
            schema,
            compression=_CODECS.get(codec, codec),
            use_deprecated_int96_timestamps=has_int96,
        )

    def _record_batches(self, names: list[str], size: int) -> Iterator[Any]:
        """Yield record batches with at least these columns. Their values are not checked yet."""
        with self._opened() as (reader, file):
            if self._kind == "Parquet":
                # pyarrow cannot give a batch of nested dictionaries that spans two row groups.
                batches: Any = chain.from_iterable(
                    reader.iter_batches(size, [group], names, use_threads=False)
                    for group in range(reader.num_row_groups)
                )
            elif self._kind == "Arrow":
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader
            for batch in batches:
                batch.validate()
                yield from (batch.slice(start, size) for start in range(0, len(batch), size))
            if self._kind == "Arrow stream":
                if file.read_at(8, file.size() - 8) != _END_OF_STREAM:
                    raise ValueError("it lacks the mark that a writer adds when it is closed")
                if file.tell() < file.size():
                    raise ValueError("more follows the end of the stream")

    def _values(self, batch: Any, name: str, first_row: int) -> list[Any]:
        from fastmlp.io._tables.arrow.values import python_values, without_views

        with self._as_file_errors(f", column {name!r},"):
            column = batch.column(name)
            column.validate(full=True)  # Converting unchecked offsets could crash.
            kind = without_views(column.type)
            values = python_values(column if kind == column.type else column.cast(kind))
        if name in self._features:
            for n, value in enumerate(values):
                try:
                    values[n] = with_names(value, self._features[name])
                except ValueError as error:
                    raise ValueError(f"{self.place(first_row + n)}, {name!r}: {error}") from None
        return values

    def _numbered(self, names: list[str], loaded: list[str]) -> Iterator[tuple[Iterator[Row], Any]]:
        number = 1
        for batch in self._record_batches(list(dict.fromkeys(loaded)), BATCH_ROWS):
            columns = [self._values(batch, name, number) for name in names]
            yield enumerate(zip(*columns, strict=True), number), batch
            number += len(batch)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        names = [self.columns[n] for n in positions]
        return chain.from_iterable(rows for rows, _ in self._numbered(names, names))

    def read_columns(self, positions: Sequence[int], size: int) -> Iterator[Columns]:
        """Yield up to `size` rows at a time, with numbers and times as arrays."""
        names = [self.columns[n] for n in positions]
        number = 1
        for batch in self._record_batches(list(dict.fromkeys(names)), size):
            columns = [self._column(batch, name, number) for name in names]
            yield range(number, number + len(batch)), columns
            number += len(batch)

    def _column(self, batch: Any, name: str, first_row: int) -> Column:
        # The metadata may have names for a column's integers.
        typed = None if name in self._features else typed_values(batch.column(name))
        return self._values(batch, name, first_row) if typed is None else typed

    @cached_property
    def _index(self) -> RangeIndex | None:
        if (index := named_range(self._schema)) is None:
            return None
        # Other programs keep pandas' metadata when they drop rows, and it is then out of date.
        n_rows = sum(map(len, self._record_batches(self.columns[:1], BATCH_ROWS)))
        return index if len(index.values[: n_rows + 1]) == n_rows else None

    def stored_names(self) -> list[str]:
        """Return the columns, and the name of a pandas index that only the metadata hold."""
        return [*self.columns, self._index.name] if self._index else self.columns

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time: their values in these columns, and a record batch.

        A file with no rows gives one empty batch, which has its columns' types.
        """
        n_rows = 0
        for rows, batch in self._numbered([self.columns[n] for n in positions], self.columns):
            yield list(rows), self._stored(batch, n_rows)
            n_rows += len(batch)
            self.fraction_read = n_rows / max(self._metadata.num_rows, 1) if self._metadata else 0
        if not n_rows:
            nulls = [self._arrow.nulls(0, field.type) for field in self._schema]
            yield [], self._stored(self._arrow.record_batch(nulls, schema=self._schema), 0)

    def _stored(self, batch: Any, start: int) -> Any:
        from fastmlp.io._tables.arrow.values import is_view, with_types, without_views

        for name in self.columns:
            with self._as_file_errors(f", column {name!r},"):
                batch.column(name).validate(full=True)
        if index := self._index:
            ids = self._arrow.array(index.values[start : start + len(batch)], self._arrow.int64())
            batch = batch.append_column(index.name, ids).replace_schema_metadata(index.metadata)
        # pyarrow can write a column of views to Parquet, but not views inside another type.
        types = [kind if is_view(kind) else without_views(kind) for kind in batch.schema.types]
        with self._as_file_errors():
            return with_types(batch, types)
