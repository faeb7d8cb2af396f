"""The files that ``predict`` and ``encode`` take, in batches."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._annotations.conll import ColumnFile, looks_tagged
from fastmlp.io._annotations.tagged_rows import token_column, unpacked
from fastmlp.io._files.source import Source
from fastmlp.io._labels.fasttext_lines import without_labels
from fastmlp.io._tables.columns import Choice, as_list, choose_columns, is_given
from fastmlp.io._tables.opening import format_of, is_table, open_table
from fastmlp.io._tables.output.spool import Added, AnsweredInput
from fastmlp.io._tables.table import Row, Stored, Table, distinct, in_batches
from fastmlp.io._tables.texts import describe, joined_text

# Texts or sentences, and the whole rows that they are in.
Batch = tuple[list[Any], Stored]


class Unlabelled:
    """One file's `batches`, of sentences if it `has_tokens` and else of texts.

    `form` is "lines", "table", "conll", or None to tell by the file. `text` chooses a table's
    columns. `reading` says how a table was read.
    """

    batches: Iterator[Batch]

    def __init__(
        self, source: Source, form: str | None, text: Choice, tagging: bool = False
    ) -> None:
        self.has_tokens, self.reading, self._names = False, "", ["text"]
        has_options = is_given(text) or source.layout.has_cells or source.layout.table is not None
        if has_options and form in ("lines", "conll"):
            raise ValueError(
                f"text= (--text) and the like are for tables, and format= (--format) is {form}"
            )
        # Looking far ahead would hold up a pipe.
        may_be_conll = tagging and not (form or has_options or source.eager)
        if form == "conll" or (
            may_be_conll and format_of(source) == "delimited" and looks_tagged(source)
        ):
            self._open_conll(ColumnFile(source), source)
        elif form == "table" or has_options or (not form and is_table(source)):
            self._open_table(source, text, tagging)
        else:
            if not form:
                _refuse_header(source, text)
            self.batches = (
                (list(map(without_labels, lines)), _rows("text", lines, source))
                for lines in (source.blocks() if source.head else ())
            )

    def _open_conll(self, file: ColumnFile, source: Source) -> None:
        sentences = (columns[file.token] for columns in file.sentences())
        self.batches = ((batch, _rows("tokens", batch, source)) for batch in in_batches(sentences))
        self.has_tokens, self._names = True, ["tokens"]

    def _open_table(self, source: Source, text: Choice, tagging: bool) -> None:
        table = open_table(source, text, every_row=True)
        tokens = token_column(table, text) if tagging else None
        positions = choose_columns(table, text)[0] if tokens is None else [tokens]
        self.has_tokens, self.reading = tokens is not None, describe(table, text=positions)
        self._names = table.stored_names()
        self.batches = self._table_batches(table, positions, is_given(text))

    def _table_batches(
        self, table: Table, positions: list[int], has_options: bool
    ) -> Iterator[Batch]:
        absent = _AbsentFields(table, positions, has_options)
        for rows, stored in table.batches(positions):
            if isinstance(stored, list):
                absent.check(rows, stored)
            if self.has_tokens:
                yield [unpacked(values[0]) or [] for _, values in rows], stored
            else:
                yield [joined_text(table, n, positions, values) for n, values in rows], stored
        absent.report()

    def look_ahead(self, count: int) -> list[Any]:
        """Return the first batches' texts, until there are `count`. They stay in `batches`."""
        kept, texts = [], list[Any]()
        while len(texts) < count and (batch := next(self.batches, None)):
            kept.append(batch)
            texts += batch[0]
        self.batches = chain(kept, self.batches)
        return texts

    def answered(self, answer: Callable[[list[Any]], Added]) -> AnsweredInput:
        """Return the rows for `write_table`. `answer` gives the added columns of a batch."""
        return AnsweredInput(self._names, self._with_answers(answer))

    def _with_answers(self, answer: Callable[[list[Any]], Added]) -> Iterator[tuple[Stored, Added]]:
        is_empty = True
        for inputs, stored in self.batches:
            is_empty = False
            yield stored, answer(inputs)
        if is_empty:
            # Even an answer to no texts shows the width of a column of vectors.
            yield [], answer([])


def _rows(name: str, values: list[Any], source: Source) -> list[dict[str, Any]]:
    constants = {key: value for key, value in source.partition.items() if key != name}
    return [{name: value, **constants} for value in values]


def _refuse_header(source: Source, trained_on: Choice) -> None:
    """Refuse lines whose first may be a header, since its answer would shift all the others."""
    first = source.start.partition("\n")[0].replace(";", ",").replace("\t", ",")
    names = {"text", *(str(name).casefold() for name in as_list(trained_on))}
    # The columns of a table with no header are named by numbers.
    for cell in first.replace('"', "").rstrip("\r").split(","):
        if cell.casefold() in names and not cell.isdigit():
            raise ValueError(
                f"{source.name}: the first line may be a header, since it has {cell!r}; give "
                "format='table' (--format table), or format='lines' (--format lines) if each line "
                "is a text"
            )


class _AbsentFields:
    """Tells a JSON row that omits a null text from one that may have it under another name."""

    def __init__(self, table: Table, positions: list[int], has_options: bool) -> None:
        names, stored = distinct(table.columns), table.stored_names()
        self._wanted = {names[n] for n in positions if names[n] in stored}
        self._table, self._has_options = table, has_options
        self._beside_text: set[str] = set()
        self._suspects: dict[str, tuple[int, str]] = {}
        self._first: tuple[int, str] | None = None

    def check(self, rows: list[Row], stored: list[dict[str, Any]]) -> None:
        """Note the rows that lack a wanted field, and which fields they have in its place."""
        for (number, _), row in zip(rows, stored, strict=True):
            if row.keys() >= self._wanted:
                self._beside_text.update(row)
                continue
            absent = min(self._wanted.difference(row))
            self._first = self._first or (number, absent)
            for name, value in row.items():
                is_like = name.casefold() == absent.casefold()
                if is_like or (isinstance(value, str) and not self._has_options):
                    self._suspects.setdefault(name, (number, absent))

    def report(self) -> None:
        """Raise if some field only ever comes in place of the text."""
        for name, (number, absent) in self._suspects.items():
            if name not in self._beside_text and name not in self._wanted:
                advice = "rename the field"
                if name.casefold() != absent.casefold():
                    advice += f", or give text={absent!r} (--text) if such rows count as empty"
                raise ValueError(
                    f"{self._table.place(number)}: it lacks {absent!r} and has {name!r}, which "
                    f"may be its text; {advice}"
                )
        if self._first:
            place, absent = self._table.place(self._first[0]), self._first[1]
            warn(f"{place}: {absent!r} is missing, here and maybe later, and counts as empty")
