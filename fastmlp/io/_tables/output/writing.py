"""Writes the rows of some inputs, with columns added, as CSV, TSV, JSON Lines or Parquet."""

import csv
import errno
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

from fastmlp.io._files.replace import scratch_file, writing
from fastmlp.io._files.source import suffix_of
from fastmlp.io._tables.numbers import is_number
from fastmlp.io._tables.output.spool import AnsweredInput, Spool
from fastmlp.io._tables.table import library
from fastmlp.io._tables.texts import as_json, as_text

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")


class Written(NamedTuple):
    """What `write_table` wrote. `n_guarded` cells were escaped so as not to run as formulas."""

    n_rows: int
    added: list[str]
    n_guarded: int


def output_format(path: str, chosen: str | None) -> str:
    """Return the format to write. One that cannot be written is refused before any work."""
    kind = chosen or suffix_of(path)[1:].replace("ndjson", "jsonl")
    if kind not in FORMATS:
        raise ValueError(
            f"end {path} in .{', .'.join(FORMATS)}, or give output_format= (--output-format). "
            "The name of a folder to write ends in /"
        )
    if kind == "parquet":
        library("pyarrow.parquet", path)
    return kind


def is_formula(text: str) -> bool:
    """Return whether a spreadsheet would run a cell. An apostrophe before it keeps it text."""
    return bool(_FORMULA.match(text)) and not is_number(text)


def without_nan(value: Any, quoted: bool = False) -> Any:
    """Replace each number that JSON lacks with None, or if `quoted` with a word like "NaN"."""
    if isinstance(value, float) and not math.isfinite(value):
        return as_json(value) if quoted else None
    if isinstance(value, dict):
        return {key: without_nan(item, quoted) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [without_nan(item, quoted) for item in value]
    return value


def _rows(spool: Spool, for_json: bool) -> Iterator[list[dict[str, Any]]]:
    """Yield each batch as Python's values, with its added columns."""
    for stored, added in spool:
        if not isinstance(stored, list):
            from fastmlp.io._tables.arrow.values import python_values

            names = stored.schema.names
            columns = map(python_values, stored.columns)
            stored = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
            # NaN is not valid JSON, so Arrow's is written as a string. A bare NaN is written only
            # where a JSON input had one.
            stored = without_nan(stored, quoted=True) if for_json else stored
        for name, values in added.items():
            for row, value in zip(stored, without_nan(values), strict=True):
                row[name] = value
        yield stored


def _write_json_lines(file: IO[bytes], spool: Spool) -> None:
    for rows in _rows(spool, for_json=True):
        file.write("".join([as_json(row) + "\n" for row in rows]).encode(errors="backslashreplace"))


def _write_delimited(file: IO[bytes], spool: Spool, dialect: str) -> int:
    """Write the file, and return how many cells a spreadsheet would have run as formulas."""
    n_guarded = 0

    def cell(value: Any) -> Any:
        nonlocal n_guarded
        if isinstance(value, str):
            text = value
        elif value is None or isinstance(value, (int, float)):
            return value
        else:
            text = as_text(value)
        if is_formula(text):
            n_guarded += 1
            return "'" + text
        return text

    def write(rows: Iterable[Iterable[Any]]) -> None:
        csv.writer(text := io.StringIO(), dialect).writerows(map(cell, row) for row in rows)
        file.write(text.getvalue().encode(errors="backslashreplace"))

    write([spool.columns])
    for rows in _rows(spool, for_json=False):
        write(map(row.get, spool.columns) for row in rows)
    return n_guarded


def write_table(
    path: str,
    kind: str,
    parts: Iterable[AnsweredInput],
    added: list[str],
    prefix: str,
    examples: Sequence[Any] = (),
) -> Written:
    """Write the parts' rows one after another, with every column that any of them has.

    The `added` columns come last. If an input has one of their names, each gets `prefix` before it.
    `examples` of their values give them their types in Parquet, even if no row has a value.
    """
    n_guarded = 0
    with scratch_file(path) as pickles, scratch_file(path) as arrow_file:
        try:
            spool = Spool(parts, added, prefix, [pickles, arrow_file])
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EFBIG) and error.filename is None:
                error.filename = path
            raise
        if kind == "parquet":
            from fastmlp.io._tables.output.parquet import write_parquet

            write_parquet(path, spool, examples)
        else:
            with writing(path) as file:
                if kind == "jsonl":
                    _write_json_lines(file, spool)
                else:
                    dialect = "excel" if kind == "csv" else "excel-tab"
                    n_guarded = _write_delimited(file, spool, dialect)
    return Written(spool.n_rows, spool.added, n_guarded)
