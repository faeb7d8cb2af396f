"""Parquet and Arrow files, a batch of rows at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from fastmlp._checks import warn
from fastmlp.io._source import Source
from fastmlp.io._tables.table import SAMPLE_ROWS, Row, Table, library

_BATCH_ROWS = 2000
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class ArrowTable(Table):
    """`kind` is "Parquet", "Arrow" or "Arrow stream". Only the columns asked for are converted."""

    def __init__(self, source: Source, kind: str) -> None:
        self.name, self.how, self._source = source.name, kind, source
        self._arrow = library("pyarrow", self.name)
        with self._opened() as (reader, _):
            schema = reader.schema_arrow if kind == "Parquet" else reader.schema
            self.columns, self.types = list(schema.names), schema.types
        rows = self._rows(range(len(self.columns)), SAMPLE_ROWS)
        self.sample = [list(values) for values in islice(rows, SAMPLE_ROWS)]

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """Yield a reader and its file. A fault while they are in use is put down to the file."""
        arrow, path = self._arrow, os.fspath(self._source.path())
        try:
            # Mapping lets one huge batch of Arrow be read a part at a time.
            with (arrow.OSFile if self.how == "Parquet" else arrow.memory_map)(path) as file:
                if self.how == "Parquet":
                    options = {"buffer_size": 1 << 20, "page_checksum_verification": True}
                    parquet = library("pyarrow.parquet", self.name)
                    yield parquet.ParquetFile(file, pre_buffer=False, **options), file
                else:
                    opener = arrow.ipc.open_file if self.how == "Arrow" else arrow.ipc.open_stream
                    yield opener(file), file
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise ValueError(
                f"{self.name} cannot be read as {self.how}; it may be damaged or cut short: {error}"
            ) from None

    def _batches(self, names: list[str], size: int) -> Iterator[Any]:
        with self._opened() as (reader, file):
            if self.how == "Parquet":
                batches = reader.iter_batches(size, columns=names, use_threads=False)
            elif self.how == "Arrow":
                batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                batches = reader
            for batch in batches:
                batch.validate(full=True)  # Converting unchecked offsets could crash.
                for start in range(0, len(batch), size):
                    yield [
                        own.to_pylist() for own in batch.slice(start, size).select(names).columns
                    ]
            if self.how == "Arrow stream" and file.read_at(8, file.size() - 8) != _END_OF_STREAM:
                warn(f"{self.name} lacks the mark that ends an Arrow stream, so may be cut short")

    def _rows(self, positions: Sequence[int], size: int) -> Iterator[tuple[Any, ...]]:
        if len(set(self.columns)) < len(self.columns):
            raise ValueError(f"{self.name} has two columns of one name")
        batches = self._batches([self.columns[n] for n in positions], size)
        return chain.from_iterable(zip(*columns, strict=True) for columns in batches)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return enumerate(self._rows(positions, _BATCH_ROWS), 1)
