"""Reads JSON Lines in blocks that any thread can parse, so that rows can be copied byte for byte.

`JsonTable` reads any JSON, and builds Python objects for every row. This faster reader requires one
object on each line. It scans them in C, and builds Python objects only for unusual rows.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native import json_lines as native
from fastmlp._native.grams import Texts
from fastmlp.io._files.source import BadRow, BadRows, Source
from fastmlp.io._files.text import MAX_RUN_BYTES
from fastmlp.io._tables.columns import Choice, as_list, is_given
from fastmlp.io._tables.json.absent_fields import AbsentFields
from fastmlp.io._tables.json.rows import refuse_better_fields
from fastmlp.io._tables.json.scanner import reason_of
from fastmlp.io._tables.opening import format_of

# A block has about this many bytes. Each is compressed by itself, and this is the span within which
# Zstandard usually looks for repeats.
_BLOCK_BYTES = 1 << 21


class NameTaken(ValueError):
    """An input has a field with the name of an answer."""

    @classmethod
    def at(cls, place: str, name: str) -> Self:
        """Return the error for a file or a row."""
        return cls(
            f"{place}: it has a field {name!r}, which the first rows of the inputs lack, and which "
            "is the name of an answer; give the answers other names with prefix= (--prefix)"
        )


class Block(NamedTuple):
    """Whole lines, and the number of the first. `data` is None for one line that is too long."""

    number: int
    data: bytes | None


class Scanned(NamedTuple):
    """A block's `rows`, the numbers of the `good` ones, and their `texts`."""

    rows: native.Rows
    good: NDArray[np.int64]
    texts: Texts
    bad_rows: BadRows
    absent: AbsentFields | None


def _parsed(row: bytes) -> Any:
    # Python refuses integers of thousands of digits, and the values of numbers do not matter here.
    return json.loads(row.decode(), parse_int=lambda digits: 0 if len(digits) > 99 else int(digits))


def _fault_of(line: bytes) -> str:
    try:
        value = _parsed(line.removeprefix("\ufeff".encode()))
    except UnicodeDecodeError as error:
        return (
            f"byte 0x{line[error.start]:02x} is not valid utf-8 (errors= and encoding=, or "
            "--errors and --encoding, say how to read such bytes)"
        )
    except json.JSONDecodeError as error:
        return f"not valid JSON ({reason_of(error)})"
    except RecursionError:
        value = {}
    if isinstance(value, dict):
        return f"its arrays and objects nest more than {native.DEEPEST} deep"
    return "expected a JSON object, with named fields"


def usual_fields(source: Source, text: Choice) -> list[list[str]] | None:
    """Return the text's fields, if the file is JSON Lines and its first row has the expected ones.

    This shortcut skips the detection of columns, which takes longer than predicting a small file.
    """
    names = as_list(text) or ["text"]
    layout = source.layout
    if layout.has_cells or layout.table is not None or format_of(source) != "JSON":
        return None
    try:
        row = json.loads(source.start.partition("\n")[0])
    except (ValueError, RecursionError):
        return None
    if isinstance(row, dict) and all(isinstance(row.get(name), str) for name in names):
        return [[str(name)] for name in names]
    return None


class JsonLines:
    """A JSON Lines file. `fields` has the path of keys to each field of the text.

    `text` is the user's choice of columns. Two kinds of row raise an error even if bad rows are
    being skipped. One has a field with the name of an `added` column. The other has one of the
    `better` fields, which `JsonTable` would have preferred if the first rows had had it.
    """

    def __init__(
        self,
        source: Source,
        fields: list[list[str]],
        text: Choice,
        added: Sequence[str],
        better: Mapping[str, str],
    ) -> None:
        self.source = source
        self._fields = fields
        self._is_named = is_given(text)
        self._added = {name.casefold() for name in added}
        self._better = better
        self._query = native.Query(fields, [*added, *better])

    def _place(self, number: int) -> str:
        return f"{self.source.name}, line {number}"

    def _whole_lines(self) -> Iterator[bytes | None]:
        """Yield blocks of whole lines, and None in place of each line that is too long."""
        parts: list[bytes | memoryview] = []
        size = in_line = 0  # the bytes of all the parts, and of their unfinished line
        for chunk in self.source.unchecked_text():
            end = chunk.find(b"\n")
            if in_line + (len(chunk) if end < 0 else end) > MAX_RUN_BYTES:
                if size > in_line:
                    yield b"".join(parts)[: size - in_line]
                # The long line is discarded. `in_line` stays over the limit until the line ends.
                parts = []
                size = 0
                in_line = MAX_RUN_BYTES + 1
                if end < 0:
                    continue
                yield None
                chunk, in_line = chunk[end + 1 :], 0
            cut = chunk.rfind(b"\n") + 1
            size += len(chunk)
            in_line = len(chunk) - cut if cut else in_line + len(chunk)
            if cut and size >= _BLOCK_BYTES:
                yield b"".join([*parts, memoryview(chunk)[:cut]])
                parts, size = [chunk[cut:]], in_line
            else:
                parts.append(chunk)
        if in_line > MAX_RUN_BYTES:
            yield None
        elif size:
            yield b"".join([*parts, b"\n"])

    def blocks(self) -> Iterator[Block]:
        """Yield the file's blocks."""
        number = 1
        for data in self._whole_lines():
            yield Block(number, data)
            number += int(np.count_nonzero(np.frombuffer(data or b"\n", np.uint8) == ord("\n")))

    def scan(self, block: Block) -> Scanned:
        """Read a block, on any thread. Its bad rows are only counted."""
        rows = native.Rows(block.data or b"\n", self._query)
        bad_rows = BadRows(skip=True)
        if block.data is None:
            too_long = f"a row is over {MAX_RUN_BYTES >> 20} MiB"
            bad_rows.add(BadRow(f"{self._place(block.number)}: {too_long}"))
        is_good, absent = rows.states == native.GOOD, None
        if (rows.states == native.ABSENT).any():
            absent = self._absent_fields(rows)
        for n in np.flatnonzero(~is_good).tolist():
            try:
                self._check(rows, n, block.number + int(rows.lines[n]), absent)
                is_good[n] = True
            except BadRow as error:
                bad_rows.add(error)
        good = np.flatnonzero(is_good)
        texts = Texts(rows.texts, rows.starts)
        return Scanned(rows, good, texts if is_good.all() else texts.take(good), bad_rows, absent)

    def _absent_fields(self, rows: native.Rows) -> AbsentFields:
        """Return the checker for this block's rows that lack a field.

        Parsing is slow, so it is shown complete rows only until it has no suspect row left.
        """
        wanted = {keys[0] for keys in self._fields if len(keys) == 1}
        absent = AbsentFields(wanted, self._is_named, self._place, checks_each=True)
        numbers = np.flatnonzero(rows.states == native.ABSENT).tolist()
        lacking = [_parsed(rows.written(n)) for n in numbers]
        for n in np.flatnonzero(rows.states == native.GOOD).tolist():
            if not lacking:
                break
            absent.note([0], [_parsed(rows.written(n))])
            while lacking and not absent.doubts(lacking[-1]):
                lacking.pop()
        return absent

    def _check(self, rows: native.Rows, n: int, number: int, absent: AbsentFields | None) -> None:
        """Raise the error, if there is one, for a row that the compiled scanner has flagged."""
        state = rows.states[n]
        place = self._place(number)
        if state == native.INVALID:
            raise BadRow(f"{place}: {_fault_of(rows.written(n))}")
        row = _parsed(rows.written(n))
        if state == native.RESERVED:
            refuse_better_fields(self._better, place, row)
            if taken := [name for name in row if name.casefold() in self._added]:
                raise NameTaken.at(place, taken[0])
        for keys in self._fields:
            value = row
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            if not (value is None or isinstance(value, str)):
                raise BadRow(f"{place}: {'.'.join(keys)!r} is {value!r:.40}, not text")
        if absent:
            absent.check(number, row)
