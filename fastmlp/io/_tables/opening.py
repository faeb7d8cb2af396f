"""Tells a file's format, and opens it if it is a table."""

import re

from fastmlp._util.checks import warn
from fastmlp.io._files.source import Source
from fastmlp.io._labels.fasttext_lines import label_pattern
from fastmlp.io._tables.added_columns import with_inner_fields, with_partition
from fastmlp.io._tables.arrow.reading import ArrowTable
from fastmlp.io._tables.columns import TEXT_NAMES, Choice, given_names
from fastmlp.io._tables.delimited import DELIMITERS, open_delimited
from fastmlp.io._tables.json.rows import JsonTable
from fastmlp.io._tables.table import Table
from fastmlp.io._tables.workbook import open_workbook

_ARROW = {b"PAR1\x15": "Parquet", b"ARROW1\0\0": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
_FORMATS_OF_OPTION = {
    "delimiter": ["delimited"],
    "quotechar": ["delimited"],
    "table": ["JSON", "workbook"],
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*\Z|(\[\s*)?\{\s*("|\Z))')


def format_of(source: Source) -> str:
    """Return "delimited", "fastText", "JSON", "workbook", or a kind of `ArrowTable`."""
    for magic, kind in _ARROW.items():
        if source.head.startswith(magic):
            return kind
    if source.head.startswith(b"PK\3\4") and (b"xl/" in source.head or source.suffix == ".xlsx"):
        return "workbook"
    if not source.start.strip() or (
        source.layout.has_cells and source.suffix not in _JSON_SUFFIXES
    ):
        return "delimited"
    if source.suffix in _JSON_SUFFIXES or _JSON_START.match(source.start):
        return "JSON"
    prefix = source.layout.label_prefix
    if prefix not in source.start or (source.suffix == ".csv" and "," in source.start.split()[0]):
        return "delimited"
    lines = list(filter(None, map(str.strip, source.start.split("\n", 50)[:50])))
    lines = lines[:1] if source.suffix in (".csv", ".tsv") else lines
    return "fastText" if any(map(label_pattern(prefix).search, lines)) else "delimited"


def is_table(source: Source) -> bool:
    """Return whether a file that might be a text on each line shows itself to be a table."""
    if (kind := format_of(source)) != "delimited":
        return kind != "fastText"
    first = re.split("[\r\n]", source.start, maxsplit=1)[0].casefold().replace('"', "")
    is_header = any(
        len(cells := first.split(mark)) > 1 and mark + " " not in first and TEXT_NAMES & set(cells)
        for mark in DELIMITERS
    )
    return source.layout.has_cells or source.suffix in (".csv", ".tsv") or is_header


def open_table(source: Source, *wanted: Choice, every_row: bool = False) -> Table:
    """Open a table. The names of the `wanted` columns help to find its header.

    With `every_row`, rows of empty cells are kept.
    """
    kind = format_of(source)
    names = given_names(*wanted)
    layout = source.layout
    if kind == "fastText":
        raise ValueError(f"{source.name} holds fastText lines, which have no columns to choose")
    # The option may be meant for another of the call's files, and changes nothing in this one.
    for name, kinds in _FORMATS_OF_OPTION.items():
        if getattr(layout, name) is not None and kind not in kinds:
            warn(f"{source.name} is read as {kind}, to which {name}= does not apply")
    table: Table
    if kind == "delimited":
        table = open_delimited(source, names, every_row)
    elif kind == "workbook":
        table = open_workbook(source, names, every_row)
    elif kind == "JSON":
        table = JsonTable(source, names)
    else:
        table = ArrowTable(source, kind)
    return with_partition(with_inner_fields(table, names), source.partition)
