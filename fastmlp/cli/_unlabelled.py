"""The files that ``predict`` takes, in batches."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fastmlp._checks import warn
from fastmlp.io._conll import ColumnFile, looks_tagged
from fastmlp.io._fasttext import without_labels
from fastmlp.io._source import Source
from fastmlp.io._tables.columns import Remembered, choose_columns
from fastmlp.io._tables.opening import format_of, is_table, open_table
from fastmlp.io._tables.table import distinct
from fastmlp.io._tables.texts import describe, joined_text
from fastmlp.io._tagged_rows import token_column, unpacked

Batch = tuple[list[Any], list[dict[str, Any]]]  # texts or sentences, and the rows that they are in

_BATCH = 2000


def _in_batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _BATCH)), [])


class Unlabelled:
    """One file's `batches`, of sentences if it `has_tokens` and else of texts.

    `types` has the file's columns, with their Arrow types if it says them. `reading` tells how a
    table was read.
    """

    batches: Iterator[Batch]

    def __init__(
        self, source: Source, args: argparse.Namespace, trained_on: list[str], tagging: bool
    ) -> None:
        self.has_tokens, self.reading = False, ""
        self.types: dict[str, Any] = {"text": None}
        is_told = args.text or source.layout.has_cells or source.layout.table is not None
        if is_told and args.format in ("lines", "conll"):
            raise ValueError(f"--text and the like are for tables, and --format is {args.format}")
        # Looking far ahead would hold up a pipe.
        may_be_conll = tagging and not (args.format or is_told or source.eager)
        if args.format == "conll" or (
            may_be_conll and format_of(source) == "delimited" and looks_tagged(source)
        ):
            self._open_conll(ColumnFile(source))
        elif args.format == "table" or is_told or (not args.format and is_table(source)):
            self._open_table(source, args.text or Remembered(trained_on), tagging)
        else:
            first = source.start.partition("\n")[0].replace(";", ",").replace("\t", ",")
            if not args.format and {"text", *trained_on} & set(first.replace('"', "").split(",")):
                warn(f"{source.name} is read as a text a line; for a table, give --format table")
            self.batches = (
                (list(map(without_labels, lines)), [{"text": line} for line in lines])
                for lines in (source.blocks() if source.head else ())
            )

    def _open_conll(self, file: ColumnFile) -> None:
        sentences = (columns[file.token] for columns in file.sentences())
        self.batches = ((own, [{"tokens": s} for s in own]) for own in _in_batches(sentences))
        self.has_tokens, self.types = True, {"tokens": None}

    def _open_table(self, source: Source, text: list[str], tagging: bool) -> None:
        table = open_table(source, text, every_row=True)
        names = distinct(table.columns)
        self.types = dict.fromkeys(names) | dict(zip(names, table.types, strict=False))
        tokens = token_column(table, text) if tagging else None
        positions = choose_columns(table, text)[0] if tokens is None else [tokens]
        self.has_tokens, self.reading = tokens is not None, describe(table, text=positions)

        def text_in(number: int, row: dict[str, Any]) -> Any:
            if absent := [names[n] for n in positions if names[n] not in row]:
                missing.setdefault(absent[0], table.place(number))
            values = [row.get(names[n]) for n in positions]
            if self.has_tokens:
                return unpacked(values[0]) or []
            return joined_text(table, number, positions, values)

        def batches() -> Iterator[Batch]:
            for rows in _in_batches(table.objects()):
                yield [text_in(*row) for row in rows], [row for _, row in rows]
            for name, place in missing.items():
                warn(f"{place}: {name!r} is missing, here and maybe later, and counts as empty")

        missing: dict[str, str] = {}
        self.batches = batches()
