"""Writes rows as CSV, TSV, JSON Lines or Parquet, a batch at a time."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO, Any

from fastmlp._checks import warn
from fastmlp.io._numbers import is_number
from fastmlp.io._replace import writing
from fastmlp.io._source import suffix_of
from fastmlp.io._tables.table import library

Rows = list[dict[str, Any]]

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
# Parquet's readers are slow on small groups of rows.
_GROUP_BYTES = 1 << 24


def output_format(path: str, chosen: str | None) -> str:
    """Return the format to write. One that cannot be written is refused before any work."""
    kind = chosen or suffix_of(path)[1:].replace("ndjson", "jsonl")
    if kind not in FORMATS:
        raise ValueError(f"end {path} in .{', .'.join(FORMATS)}, or give --output-format")
    if kind == "parquet":
        library("pyarrow.parquet", path)
    return kind


def without_nan(value: Any) -> Any:
    """Return a value with None for each number that JSON lacks."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: Any) -> str:
    return json.dumps(without_nan(value), ensure_ascii=False, default=str)


def _cell(value: Any) -> Any:
    """Return a cell that a spreadsheet will not run as a formula."""
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) and not is_number(value) else value
    return _json(value) if isinstance(value, list | tuple | dict) else value


def _in_columns(batches: Iterable[Rows], columns: list[str], path: str) -> Iterator[Rows]:
    """Pass the rows on, and warn at the end if any had more than the columns."""
    known, extra = set(columns), set[str]()
    for rows in batches:
        extra.update(name for row in rows for name in row.keys() - known)
        yield rows
    if extra:
        listed = ", ".join(map(repr, sorted(extra)[:10]))
        warn(f"{path} lacks {listed}, which only later rows have; a .jsonl file would keep them")


def _write_text(file: IO[bytes], kind: str, columns: list[str], batches: Iterable[Rows]) -> None:
    def write(text: str) -> None:
        file.write(text.encode(errors="backslashreplace"))

    def lines(rows: Iterable[Iterable[Any]]) -> str:
        csv.writer(text := io.StringIO(), "excel" if kind == "csv" else "excel-tab").writerows(
            map(_cell, row) for row in rows
        )
        return text.getvalue()

    if kind != "jsonl":
        write(lines([columns]))
    for rows in batches:
        if kind == "jsonl":
            write("".join(_json(row) + "\n" for row in rows))
        else:
            write(lines(map(row.get, columns) for row in rows))


def _groups(arrow: Any, types: Mapping[str, Any], batches: Iterable[Rows]) -> Iterator[Any]:
    """Yield one Arrow table or more, each of many batches."""

    def as_table(rows: Rows) -> Any:
        columns = {name: [row.get(name) for row in rows] for name in types}
        return arrow.table({name: arrow.array(own, types[name]) for name, own in columns.items()})

    group: list[Any] = []
    for rows in batches:
        if sum(table.nbytes for table in group) > _GROUP_BYTES:
            yield arrow.concat_tables(group, promote_options="permissive")
            group = []
        group.append(as_table(rows))
    yield arrow.concat_tables(group or [as_table([])], promote_options="permissive")


def _write_parquet(
    file: IO[bytes], path: str, types: Mapping[str, Any], batches: Iterable[Rows]
) -> None:
    arrow, parquet = library("pyarrow", path), library("pyarrow.parquet", path)
    try:
        first = next(groups := _groups(arrow, types, batches))
        schema = arrow.schema(
            own.with_type(arrow.string()) if own.type == arrow.null() else own
            for own in first.schema
        )
        with parquet.ParquetWriter(file, schema) as writer:
            for group in chain([first], groups):
                writer.write_table(group.cast(schema))
    except (arrow.ArrowException, OverflowError) as error:
        raise ValueError(
            f"{path}: a column's values are not all of one type that Parquet has ({error}); "
            "write CSV or JSON Lines"
        ) from None


def write_table(path: str, kind: str, types: Mapping[str, Any], batches: Iterable[Rows]) -> None:
    """Write the file. `types` has each column's Arrow type, or None to have that found."""
    if kind != "jsonl":
        batches = _in_columns(batches, list(types), path)
    with writing(path) as file:
        if kind == "parquet":
            _write_parquet(file, path, types, batches)
        else:
            _write_text(file, kind, list(types), batches)
