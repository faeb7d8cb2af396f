"""The files that ``predict`` and ``encode`` take, in batches."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from fastmlp._util.arrow_texts import arrow_strings, joined_texts
from fastmlp.io._annotations.conll import ColumnFile, looks_tagged
from fastmlp.io._annotations.tagged_rows import token_column, unpacked
from fastmlp.io._files.source import BadRow, Source
from fastmlp.io._files.text import BAD_BYTES
from fastmlp.io._labels.fasttext_lines import without_labels
from fastmlp.io._tables.arrow.reading import ArrowTable
from fastmlp.io._tables.beside import NO_COLUMNS, Beside, CellReader
from fastmlp.io._tables.columns import Choice, as_list, choose_columns, is_given
from fastmlp.io._tables.json.absent_fields import AbsentFields
from fastmlp.io._tables.json.rows import JsonTable
from fastmlp.io._tables.opening import format_of, is_table, open_table
from fastmlp.io._tables.output.spool import Added, Answered, AnsweredInput
from fastmlp.io._tables.table import Row, Stored, Table, distinct, in_batches
from fastmlp.io._tables.texts import as_json, describe, joined_text

# Texts or sentences, and the whole rows that they are in.
Batch = tuple[Any, Stored]
Answering = Callable[[Any], Answered]


class Unlabelled:
    """One input of ``predict`` or ``encode``, read in `batches`.

    `form` is "lines", "table", "conll", or None to detect it. `text` chooses a table's text
    columns. `tagging` allows the file to hold tokens. With `packed`, Arrow's strings stay in their
    buffers as `Texts`. A model may also need columns `beside` the text, or the `features` of a
    CoNLL file's tokens.
    """

    batches: Iterator[Batch]

    def __init__(
        self,
        source: Source,
        form: str | None,
        text: Choice,
        tagging: bool = False,
        packed: bool = False,
        beside: Beside = NO_COLUMNS,
        features: dict[str, str] | None = None,
    ) -> None:
        self.source = source
        self.table: Table | None = None
        self.positions: list[int] = []  # of the table's text columns
        self.reading = ""  # how the table was read, for the user
        self.names = ["text"]  # the columns that are known before any row is read
        self.has_tokens = False  # whether the batches hold lists of tokens rather than texts
        self.n_rows = 0
        has_options = is_given(text) or source.layout.has_cells or source.layout.table is not None
        if has_options and form in ("lines", "conll"):
            raise ValueError(
                f"text= (--text) and the like are for tables, and format= (--format) is {form}"
            )
        # Looking far ahead would hold up a pipe.
        may_be_conll = tagging and not (form or has_options or (source.eager and not features))
        if form == "conll" or (
            may_be_conll and format_of(source) == "delimited" and looks_tagged(source)
        ):
            self._open_conll(ColumnFile(source), source, features or {})
        elif form == "table" or has_options or (not form and is_table(source)):
            self._open_table(source, text, tagging, packed and not beside.every, beside)
        else:
            beside.refuse(source.name)
            if not form:
                _refuse_header(source, text)
            self.batches = _line_batches(source)

    def _open_conll(self, file: ColumnFile, source: Source, features: dict[str, str]) -> None:
        places = file.feature_columns(features)
        sentences = (file.tokens(columns, places) for columns in file.sentences())
        good = (
            tokens
            for number, tokens in enumerate(sentences, 1)
            if not _has_bad_bytes(source, f"{source.name}, sentence {number}", tokens)
        )
        self.batches = ((batch, _rows("tokens", batch, source)) for batch in in_batches(good))
        self.has_tokens = True
        self.names = ["tokens"]

    def _open_table(
        self, source: Source, text: Choice, tagging: bool, packed: bool, beside: Beside
    ) -> None:
        table = self.table = open_table(source, text, *beside, every_row=True)
        if source.bad_rows.count and not table.sample and not table.columns:
            # Every row was bad, so there is no column to choose.
            self.names = []
            self.batches = iter(())
            return
        cells = CellReader(table, beside)
        tokens = token_column(table, text) if tagging else None
        if tokens is None:
            self.positions = positions = choose_columns(table, text, taken=cells.positions)[0]
        else:
            self.positions = positions = [tokens]
        cells.check_apart(positions)
        self.has_tokens = tokens is not None
        self.reading = describe(table, text=positions, **cells.roles)
        self.names = table.stored_names()
        reader = table.unwrapped()
        names = [table.columns[n] for n in positions]
        if packed and isinstance(reader, ArrowTable) and all(map(reader.has_strings, names)):
            self.batches = (
                (joined_texts([arrow_strings(stored.column(name)) for name in names]), stored)
                for _, stored in table.batches([])
            )
        else:
            self.batches = _table_batches(
                source, table, positions, cells, self.has_tokens, is_given(text)
            )

    @property
    def text_columns(self) -> list[str]:
        """The names of a table's columns of text."""
        if not self.table or self.has_tokens:
            return []
        return [self.table.columns[n] for n in self.positions]

    def look_ahead(self, count: int) -> list[Any]:
        """Return the first batches' texts, until there are `count`. They stay in `batches`."""
        kept = []
        texts: list[Any] = []
        while len(texts) < count and (batch := next(self.batches, None)):
            kept.append(batch)
            texts += batch[0]
        self.batches = chain(kept, self.batches)
        return texts

    def fraction_read(self, size: int) -> float:
        """Return about how much of a regular file of this size has been read."""
        reader = self.table and self.table.unwrapped()
        if isinstance(reader, ArrowTable):
            return reader.fraction_read
        return self.source.bytes_read / max(size, 1)

    def answered(self, answer: Answering) -> AnsweredInput:
        """Return the rows for `write_table`, and count in `n_rows` those that are answered."""
        return AnsweredInput(self.names, self._with_answers(answer), self.sample())

    def sample(self) -> list[tuple[str, list[Any]]]:
        """Return JSON's first values. Other tables hold only strings, or declare their types."""
        reader = self.table and self.table.unwrapped()
        if not isinstance(reader, JsonTable):
            return []
        return [(name, [row[n] for row in reader.sample]) for n, name in enumerate(reader.columns)]

    def _with_answers(self, answer: Answering) -> Iterator[tuple[Stored, Added]]:
        is_empty = True
        for inputs, stored in self.batches:
            is_empty = False
            answers = answer(inputs)
            self.n_rows += len(inputs)
            yield answers.rows_of(stored), answers.added
        if is_empty:
            # Even an answer to no texts shows the width of a column of vectors.
            yield [], answer([]).added


def _has_bad_bytes(source: Source, place: str, row: Any) -> bool:
    """Return whether a row is to be skipped for its bytes, and if so count it."""
    if not (source.has_bad_bytes and BAD_BYTES in as_json(row)):
        return False
    source.bad_rows.add(BadRow(f"{place}: its bytes are not valid {source.layout.encoding}"))
    return True


def _line_batches(source: Source) -> Iterator[Batch]:
    n_lines = 0
    for block in source.blocks() if source.head else ():
        lines = block
        if source.has_bad_bytes:
            numbered = enumerate(block, n_lines + 1)
            place = f"{source.name}, line "
            lines = [
                line for n, line in numbered if not _has_bad_bytes(source, f"{place}{n}", line)
            ]
        n_lines += len(block)
        yield list(map(without_labels, lines)), _rows("text", lines, source)


def _table_batches(
    source: Source,
    table: Table,
    positions: list[int],
    cells: CellReader,
    has_tokens: bool,
    is_named: bool,
) -> Iterator[Batch]:
    names = distinct(table.columns)
    stored_names = table.stored_names()
    wanted = {names[n] for n in positions if names[n] in stored_names}
    absent = AbsentFields(wanted, is_named, table.place, source.bad_rows.skip)

    def read(row: Row) -> Any:
        if has_tokens:
            return unpacked(row[1][0]) or []
        if cells.positions:
            cells.check(row)
        return joined_text(table, row[0], positions, row[1])

    for rows, stored in table.batches(positions + cells.positions):
        is_arrow = not isinstance(stored, list)
        if not is_arrow:
            absent.note([number for number, _ in rows], stored)
        if not source.bad_rows.skip:
            yield cells.records(list(map(read, rows)), rows), stored
            continue
        good = {}
        for n, row in enumerate(rows):
            try:
                if not is_arrow:
                    absent.check(row[0], stored[n])
                if is_arrow or not _has_bad_bytes(source, table.place(row[0]), stored[n]):
                    good[n] = read(row)
            except BadRow as error:
                source.bad_rows.add(error)
        inputs = cells.records(list(good.values()), [rows[n] for n in good])
        yield inputs, Answered(list(good), []).rows_of(stored)
    absent.report()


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
