"""Writes one input again in its own format, with answers added to the rows that are kept.

A `Copy` comes in pieces. They are read and written in order, and any threads may convert them.
"""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import IO, Any, NamedTuple

from fastmlp.io._files.paths import is_empty
from fastmlp.io._files.replace import compressed
from fastmlp.io._files.source import BadRow, Source
from fastmlp.io._tables.arrow.reading import ArrowTable
from fastmlp.io._tables.cells import CellTable
from fastmlp.io._tables.json.lines import Block, JsonLines, NameTaken, Scanned
from fastmlp.io._tables.json.rows import JsonTable
from fastmlp.io._tables.output.spool import Added
from fastmlp.io._tables.output.writing import is_formula, without_nan
from fastmlp.io._tables.table import Stored
from fastmlp.io._tables.texts import as_json, as_text
from fastmlp.io._tables.unlabelled import Answering, Batch, Unlabelled

_CONVERT = "give output_format= (--output-format) to write it in another format"


@dataclass(frozen=True)
class Additions:
    """The columns to add to a copy, and the function that computes them.

    `names` maps each column's name to an example of its values, which gives its type. If
    `only_filters`, the user asked only for rows to be filtered, so plain lines get no columns.
    """

    answer: Answering
    names: dict[str, Any]
    only_filters: bool

    def check(self, place: str, fields: Iterable[str]) -> None:
        """Refuse fields that have the answers' names."""
        folded = {name.casefold() for name in self.names}
        for name in fields:
            if name.casefold() in folded:
                raise NameTaken.at(place, name)

    def check_rows(self, place: str, stored: Stored) -> None:
        """Refuse a batch of rows in which a field has the name of an answer."""
        self.check(place, set().union(*stored) if isinstance(stored, list) else stored.schema.names)


class Part(NamedTuple):
    """A converted piece: the data to write, the number of rows predicted, and the number kept."""

    data: Any
    n_rows: int
    n_kept: int
    scanned: Scanned | None = None


class Copy:
    """The base class, which by itself copies an empty file. `compression` is a suffix, or ""."""

    reading = ""  # how a table was read

    def __init__(self, source: Source, additions: Additions, compression: str) -> None:
        self.source = source
        self._additions = additions
        self._compression = compression
        # For each line with cells that were escaped so as not to run as formulas, how many there
        # were. It is a list because any thread may append to it.
        self.guarded: list[int] = []

    def pieces(self) -> Iterator[Any]:
        """Read the input."""
        return iter(())

    def convert(self, piece: Any) -> Part:
        """Answer a piece, and make it ready to be written."""
        raise NotImplementedError

    def fraction_read(self, size: int) -> float:
        """Return about how much of a file of this size has been read."""
        return self.source.bytes_read / max(size, 1)

    def _encoded(self, data: str | bytes | memoryview) -> bytes | memoryview:
        encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        return compressed(encoded, self._compression) if encoded else b""

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Callable[[Part], object]]:
        """Yield the function that writes each part."""
        yield lambda part: file.write(part.data)
        if not file.tell():
            # A compressed file needs some bytes to be valid, and so does an empty JSON array.
            nothing = self.source.head if is_empty(self.source) else b""
            file.write(compressed(nothing, self._compression))


def _json_values(values: Sequence[Any]) -> Iterable[str]:
    """Return each value as JSON. Those of the usual columns take quicker ways."""
    kinds = set(map(type, values))
    if kinds == {float} and math.isfinite(sum(values)):
        return map(repr, values)
    return map(cache(as_json), values) if kinds == {str} else map(as_json, without_nan(values))


class JsonLinesCopy(Copy):
    """Keeps each row's bytes, and puts the answers before its closing brace."""

    def __init__(
        self, lines: JsonLines, reading: str, additions: Additions, compression: str
    ) -> None:
        super().__init__(lines.source, additions, compression)
        self._lines = lines
        self.reading = reading
        self._has_warned = False
        # `_members` is a template for the members that are added to one row.
        names = (as_json(name).replace("%", "%%") for name in self._additions.names)
        self._members = ", ".join(f"{name}: %s" for name in names) + "\n"

    def pieces(self) -> Iterator[Block]:
        """Read the input."""
        return self._lines.blocks()

    def convert(self, piece: Block) -> Part:
        """Answer a piece, and make it ready to be written."""
        scanned = self._lines.scan(piece)
        kept, added = self._additions.answer(scanned.texts)
        chosen = scanned.good if kept is None else scanned.good[kept]
        members = "".join(map(self._members.__mod__, zip(*map(_json_values, added), strict=True)))
        data = scanned.rows.copied(chosen, members.encode(errors="backslashreplace"))
        return Part(self._encoded(data), len(scanned.good), len(chosen), scanned)

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Callable[[Part], object]]:
        """Yield the function that writes each part. Bad rows surface there, the first one first."""

        def checked(part: Part) -> Part:
            assert part.scanned is not None
            found, bad_rows = part.scanned.bad_rows, self.source.bad_rows
            if found.count and not bad_rows.skip:
                raise BadRow(found.first[0])
            bad_rows.include(found)
            if part.scanned.absent and not self._has_warned:
                self._has_warned = part.scanned.absent.report()
            return part

        with super().writer(file) as write:
            yield lambda part: write(checked(part))


class _BatchCopy(Copy):
    """The base of the copies whose rows go through the reader of every table."""

    def __init__(self, file: Unlabelled, additions: Additions, compression: str) -> None:
        super().__init__(file.source, additions, compression)
        self._file = file
        self.reading = file.reading

    def pieces(self) -> Iterator[Batch]:
        return self._file.batches

    def fraction_read(self, size: int) -> float:
        return self._file.fraction_read(size)

    def _data(self, stored: Stored, added: Added) -> Any:
        raise NotImplementedError

    def convert(self, piece: Batch) -> Part:
        inputs, stored = piece
        self._additions.check_rows(self.source.name, stored)
        answers = self._additions.answer(inputs)
        rows = answers.rows_of(stored)
        return Part(self._data(rows, answers.added), len(stored), len(rows))


def _cell(value: Any) -> str:
    return "" if value is None else as_text(value)


def _line_end(source: Source) -> str:
    return "\r\n" if source.start.partition("\n")[0].encode() + b"\r\n" in source.head else "\n"


class _LinesCopy(_BatchCopy):
    """Puts the answers after each line, with tabs, unless it only filters."""

    def _data(self, stored: Stored, added: Added) -> Any:
        columns = () if self._additions.only_filters else (map(_cell, column) for column in added)
        rows = zip((row["text"] for row in stored), *columns, strict=True)
        end = _line_end(self.source)
        return self._encoded("".join(["\t".join(row) + end for row in rows]))


class _DelimitedCopy(_BatchCopy):
    """Keeps the delimiter, the quotes, the ends of lines, and any header."""

    def __init__(
        self, file: Unlabelled, table: CellTable, additions: Additions, compression: str
    ) -> None:
        super().__init__(file, additions, compression)
        self._delimiter = table.delimiter or ""
        self._quote = table.quote
        self._header = table.header
        self._end = _line_end(self.source)
        marks = re.escape(self._delimiter + self._quote)
        self._needs_quotes = re.compile(f"[{marks}\r\n]|^ " if self._quote else f"[{marks}\n]")
        self._additions.check(self.source.name, file.names)

    def _quoted(self, cell: str) -> str:
        if not self._needs_quotes.search(cell):
            return cell
        if not self._quote:
            raise ValueError(
                f"{self.source.name} has no quotes, which {cell!r:.40} would need; {_CONVERT}"
            )
        return self._quote + cell.replace(self._quote, 2 * self._quote) + self._quote

    def _line(self, cells: list[str]) -> str:
        if n_formulas := sum(map(is_formula, cells)):
            self.guarded.append(n_formulas)
            cells = ["'" + cell if is_formula(cell) else cell for cell in cells]
        return self._delimiter.join(map(self._quoted, cells)) + self._end

    def _data(self, stored: Stored, added: Added) -> Any:
        rows = zip(stored, *(map(_cell, column) for column in added), strict=True)
        return self._encoded("".join([self._line([*row.values(), *cells]) for row, *cells in rows]))

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Callable[[Part], object]]:
        if self._header is not None:
            mark = "\ufeff" if self.source.head.startswith("\ufeff".encode()) else ""
            file.write(self._encoded(mark + self._line([*self._header, *self._additions.names])))
        with super().writer(file) as write:
            yield write


class _JsonCopy(_BatchCopy):
    """Writes objects on lines, for JSON that was indented or whose rows were not objects."""

    def _objects(self, stored: Stored, added: Added) -> Iterator[str]:
        for row, *values in zip(stored, *map(without_nan, added), strict=True):
            yield as_json(row | dict(zip(self._additions.names, values, strict=True)))

    def _data(self, stored: Stored, added: Added) -> Any:
        return self._encoded("".join([row + "\n" for row in self._objects(stored, added)]))


class _JsonArrayCopy(_JsonCopy):
    def _data(self, stored: Stored, added: Added) -> Any:
        return self._encoded(",\n".join(self._objects(stored, added)))

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Callable[[Part], object]]:
        start = file.write(self._encoded("[\n"))

        def write(part: Part) -> None:
            if part.n_kept and file.tell() > start:
                file.write(self._encoded(",\n"))
            file.write(part.data)

        yield write
        file.write(self._encoded("\n]\n"))


class _Compressing(io.RawIOBase):
    """Compresses each write by itself. A buffer in front of it makes those large."""

    def __init__(self, file: IO[bytes], compression: str) -> None:
        self._file = file
        self._compression = compression

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(compressed(data, self._compression))
        return len(data)


class _ArrowCopy(_BatchCopy):
    """Keeps the columns' types, the metadata and the codec."""

    def __init__(
        self, file: Unlabelled, table: ArrowTable, additions: Additions, compression: str
    ) -> None:
        super().__init__(file, additions, compression)
        self._table = table

    def _data(self, stored: Stored, added: Added) -> Any:
        from fastmlp.io._tables.output.parquet import with_columns

        return with_columns(stored, self._additions.names, added)

    @contextmanager
    def writer(self, file: IO[bytes]) -> Iterator[Callable[[Part], object]]:
        from fastmlp.io._tables.output.parquet import RowGroups

        with ExitStack() as closing:
            if self._compression:
                buffer = io.BufferedWriter(_Compressing(file, self._compression), 1 << 21)
                file = closing.enter_context(buffer)
            groups: RowGroups | None = None
            empty: Any = None  # the first batch, for as long as no row has been kept

            def write(part: Part) -> None:
                nonlocal groups, empty
                if groups is None:
                    opened = self._table.writer(file, part.data.schema)
                    groups = RowGroups(closing.enter_context(opened))
                    empty = part.data
                if part.n_kept:
                    groups.add(part.data)
                    empty = None

            yield write
            # Even a file with no rows gives one part, which has the schema.
            assert groups is not None
            if empty is not None:
                # pyarrow 18 cannot read every Parquet file that has no row group.
                groups.add(empty)
            groups.flush()


def copy_of(file: Unlabelled, additions: Additions, compression: str) -> Copy:
    """Return the copy of an open input, or raise if its format cannot be written."""
    table = file.table and file.table.unwrapped()
    if isinstance(table, ArrowTable):
        return _ArrowCopy(file, table, additions, compression)
    if isinstance(table, JsonTable) and table.key is None:
        return (_JsonCopy if table.unit == "line" else _JsonArrayCopy)(file, additions, compression)
    if isinstance(table, CellTable) and table.delimiter and (table.quote or table.delimiter != " "):
        return _DelimitedCopy(file, table, additions, compression)
    if table is None and not file.has_tokens:
        return _LinesCopy(file, additions, compression)
    kind = "CoNLL" if table is None else table.how
    raise ValueError(f"{file.source.name} ({kind}) cannot be written as it is; {_CONVERT}")
