"""Labelled text, in whichever form it was saved."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike
from fastmlp.io._labels import fasttext_lines as _fasttext
from fastmlp.io._labels.amounts import RowWeights
from fastmlp.io._labels.answers import TOTAL_CHARACTERS, Answers, CodedTexts, Header, Totals
from fastmlp.io._labels.exports import annotated_rows, exported_labels
from fastmlp.io._labels.inputs import ClassFolders, RowFile, labeled_inputs
from fastmlp.io._tables.added_columns import with_partition
from fastmlp.io._tables.beside import NO_COLUMNS, Beside, CellReader
from fastmlp.io._tables.columns import (
    TEXT_NAMES,
    USUAL_NAMES,
    Choice,
    Remembered,
    choose_columns,
    column_error,
    given_names,
    is_given,
    named_columns,
)
from fastmlp.io._tables.numbers import is_number
from fastmlp.io._tables.opening import format_of
from fastmlp.io._tables.table import Row, Table
from fastmlp.io._tables.texts import describe, joined_text, required_text

# A block of rows ends at this many texts.
_BLOCK_TEXTS = 10_000
# A block of long texts ends sooner, at this many characters.
_BLOCK_CHARACTERS = 1 << 20


def _in_blocks(rows: Iterable[tuple[str, int]]) -> Iterator[CodedTexts]:
    texts: list[str] = []
    codes: list[int] = []
    size = 0
    for text, code in rows:
        texts.append(text)
        codes.append(code)
        size += len(text)
        if size >= _BLOCK_CHARACTERS or len(texts) >= _BLOCK_TEXTS:
            yield texts, codes
            texts = []
            codes = []
            size = 0
    if texts:
        yield texts, codes


def _table_blocks(
    table: Table,
    texts: list[int],
    labels: list[int],
    answers: Answers,
    weight: list[int],
    beside: CellReader,
) -> Iterator[tuple[CodedTexts, list[tuple[int, Any]]]]:
    """Yield blocks. If there is a `weight` column, also give each row's number and cell in it."""
    others: list[Row] = []  # the weight and the cells of each row in the block that is being read

    def rows() -> Iterator[tuple[str, int]]:
        # A row's values are its texts up to `width`, its weight and cells up to `end`, then labels.
        width = len(texts)
        end = width + len(weight) + len(beside.positions)
        number = code = None
        # A row with numeric or categorical columns is usable even if its text is missing.
        text_of = joined_text if beside.positions else required_text
        for number, values in annotated_rows(table, texts + weight + beside.positions + labels):
            if width == 1 and isinstance(values[0], str):
                text = values[0].strip()
            else:
                text = text_of(table, number, texts, values)
            if end > width:
                others.append((number, values[width:end]))
                beside.check(others[-1])
            answer = values[end:]
            if (code := answers.find(answer)) is None:
                code = answers.code(answer, table.place(number))
                # A total differs from the values above it, so only a new answer can be one.
                if len(text.strip()) <= TOTAL_CHARACTERS:
                    totals.add_short(text.strip(), code, table.place(number))
            yield text, code
        if number is not None and code is not None:
            totals.add_last(text.strip(), code, table.place(number))

    answers.totals.append(totals := Totals())
    for strings, codes in _in_blocks(rows()):
        totals.counts.update(codes)
        weights = [(number, values[0]) for number, values in others] if weight else []
        yield (beside.records(strings, others), codes), weights
        others.clear()


def _could_be_labels(table: Table, position: int) -> bool:
    """Return whether a column may hold labels, unlike one of ids, addresses or metadata."""
    name = table.columns[position].casefold()
    cells = [row[position] for row in table.sample]
    if name in USUAL_NAMES - TEXT_NAMES:
        return True
    if name in ("", "id") or any(isinstance(cell, dict) for cell in cells):
        return False
    return all(map(is_number, cells)) or len(set(map(repr, cells))) < len(cells)


class LabeledReader:
    """Reads labelled inputs once, one after another.

    `blocks` yields the texts, each with the code of its answer. Afterwards, `answers` has the
    distinct answers, and `readings` says how each table was read.

    With a `weight` column, the codes refer to `weights` instead, and rows whose weight is zero are
    dropped. `soft_labels` is the classifier's setting, or None if the task may be another.
    """

    answers: Answers

    def __init__(
        self,
        inputs: deque[RowFile | ClassFolders],
        text: Choice,
        label: Choice,
        separator: str | None,
        weight: str | int | None = None,
        soft_labels: str | None = None,
        beside: Beside = NO_COLUMNS,
    ) -> None:
        if not isinstance(weight, str | int | None) or isinstance(weight, bool):
            raise TypeError(f"weight must be a column's name or position, not {weight!r:.40}")
        self.weights = None if weight is None else RowWeights(weight)
        self.inputs = inputs
        self.text = text
        self.label = label
        self.separator = separator
        self.soft_labels = soft_labels
        self.beside = beside
        self.readings: list[str] = []
        self._has_begun = False
        self._no_rows = "it is empty"

    @property
    def _has_choice(self) -> bool:
        has_others = self.weights is not None or bool(self.beside.every)
        return is_given(self.text) or is_given(self.label) or has_others

    def _weight_column(self, table: Table) -> list[int]:
        """Return the position of the weights, or none."""
        if not self.weights:
            return []
        found = named_columns(table, self.weights.column, "weight")
        if len(found) > 1:
            raise column_error(table, "only one column can hold the weights", "weight")
        for role, choice in (("text", self.text), ("label", self.label)):
            if (
                is_given(choice)
                and choice != "folder"
                and found[0] in named_columns(table, choice, role)
            ):
                raise column_error(table, f"one column is given as both {role} and weight", role)
        return found

    def _weighted(
        self, table: Table, block: CodedTexts, cells: list[tuple[int, Any]]
    ) -> CodedTexts:
        """Return the block's rows that have any weight, with their codes among the weights."""
        if not self.weights:
            return block
        numbers, values = map(list, zip(*cells, strict=True))
        codes = self.weights.codes(
            block[1], values, lambda row: table.place(numbers[row]), table.delimiter == ";"
        )
        texts = [text for text, code in zip(block[0], codes, strict=True) if code is not None]
        return texts, [code for code in codes if code is not None]

    def _begin(self, name: str, header: Header) -> None:
        """Start a file. The first file's columns become the default for the later ones."""
        if not self._has_begun:
            self.answers = Answers(header, self.separator)
            self._has_begun = True
            self.text = self.text if is_given(self.text) else Remembered(header.texts)
            self.label = self.label if is_given(self.label) else Remembered(header.labels)
            self.beside = Beside.remembered(header.beside)
        first = self.answers.header
        if len(header.labels) != len(first.labels):
            raise ValueError(
                f"{name} has the label columns {header.labels}, "
                f"and the first file has {first.labels}"
            )
        self.answers.header = first._replace(semicolons=first.semicolons or header.semicolons)

    def _folder_blocks(self, folders: ClassFolders) -> Iterator[CodedTexts]:
        if self._has_choice:
            raise ValueError(f"{folders.name} holds a file for each text, and no columns to choose")
        self._begin(folders.name, Header([], ["label"]))
        return _in_blocks(
            (text, self.answers.code([label], place)) for text, label, place in folders.texts()
        )

    def _with_labels(self, shard: RowFile) -> tuple[Table, Choice]:
        """Return a shard's table and its label columns, which may be one for its folder's name."""
        table = shard.table(self.text, self.label)
        with_folder = with_partition(table, {"folder": shard.folder} if shard.folder else {})
        if "folder" in given_names(self.label):
            return with_folder, self.label
        names = {name.casefold() for name in table.columns}
        if names & {"label", "labels"} or named_columns(table, self.label, "label"):
            return table, self.label
        if (exported := exported_labels(table)) or shard.folder is None:
            return table, exported or self.label
        taken = self._weight_column(table) + CellReader(table, self.beside).positions
        taken += choose_columns(table, self.text, taken=taken)[0]
        for n, name in enumerate(table.columns):
            if n not in taken and _could_be_labels(table, n):
                raise ValueError(
                    f"{table.name}: its label may be in the column {name!r}, or be its folder's "
                    f"name; give label={name!r} or label='folder' (--label)"
                )
        return with_folder, "folder"

    def _shard_blocks(self, shard: RowFile) -> Iterator[CodedTexts]:
        source, folder = shard.source, shard.file.found_in
        if shard.is_blank:
            return iter(())
        kind = format_of(source)
        has_choice = self._has_choice
        if kind == "fastText" and self.weights and not is_given(self.label):
            raise ValueError(f"{shard.name} has fastText's lines, and no column of weights")
        if kind == "fastText" and not has_choice:
            self._begin(shard.name, Header([], ["label"]))
            return _fasttext.labelled_blocks(source, self.answers)
        is_table = shard.file.is_named_as_table or has_choice or source.layout.has_cells
        if kind == "delimited" and not is_table and folder and os.path.isdir(folder):
            raise ValueError(
                f"{folder} has no folders with a file for each text, and {shard.name} is not named "
                "as a table; if it is one, give delimiter= or --delimiter"
            )
        weight_name = self.weights.column if self.weights else None
        if not (table := shard.table(self.text, self.label, weight_name, *self.beside)).sample:
            self._no_rows = f"{table.how}; header= overrules"
            return iter(())
        table, label = self._with_labels(shard)
        weight = self._weight_column(table)
        cells = CellReader(table, self.beside)
        taken = weight + cells.positions
        texts, labels = choose_columns(table, self.text, label, labelled=True, taken=taken)
        cells.check_apart(texts + labels)
        text_names = [table.columns[n] for n in texts]
        label_names = [table.columns[n] for n in labels]
        header = Header(text_names, label_names, table.delimiter == ";", cells.names)
        self._begin(shard.name, header)
        roles = {"text": texts, **cells.roles, "answers": labels}
        if weight:
            roles["weights"] = weight
        self.readings.append(describe(table, **roles))
        blocks = _table_blocks(table, texts, labels, self.answers, weight, cells)
        return (self._weighted(table, *block) for block in blocks)

    def blocks(self) -> Iterator[CodedTexts]:
        """Yield some texts at a time, with the number of each one's answer.

        A file with no rows is skipped, since Spark and Dask write such parts.
        """
        name = self.inputs[-1].name
        while self.inputs:
            if isinstance(current := self.inputs.popleft(), ClassFolders):
                yield from self._folder_blocks(current)
                continue
            for block in self._shard_blocks(current):
                if self.soft_labels:
                    self.answers.pack_if_many(declared=self.soft_labels != "auto")
                if block[0]:
                    yield block
        if not self._has_begun:
            raise ValueError(f"{name} has no rows of data ({self._no_rows})")
        if not len(self.answers):
            raise ValueError(f"{name} has no annotated rows")
        if self.weights and not self.weights.answers:
            raise ValueError(f"{name}: every weight in {self.weights.column!r} is zero")
        self.answers.finish()


def read_labeled(
    path: PathLike | Iterable[PathLike],
    text: Choice = None,
    label: Choice = None,
    *,
    numeric: bool = False,
    label_separator: str | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    delimiter: str | None = None,
    header: bool | None = None,
    quotechar: str | None = None,
    table: str | None = None,
) -> tuple[list[str], list[Any]]:
    """Read texts and their labels. The format is told from the content.

    Parameters
    ----------
    path : str, path-like or a list of them
        CSV, TSV, JSON, JSON Lines, Parquet, Arrow, .xlsx or fastText lines; a folder or glob of
        such files; or a folder with a folder for each class. Files may be in gzip, bz2, xz or
        Zstandard. "-" is standard input.
    text, label : str, int or a list of them, optional
        The columns or fields, by name or by position from 0. They are found when obvious. Several
        text columns are joined, and several label columns give a list for each text.
    numeric : bool, default=False
        Whether to read the labels as numbers, with a decimal point or comma.
    label_separator : str, optional
        What separates several labels in one cell, such as "|". With "", each cell is one label,
        exactly as written.
    encoding : str, default="utf-8"
        The files' encoding, unless they have a byte order mark.
    errors : {"strict", "replace", "ignore"}, default="strict"
        What to do with bytes that are invalid in that encoding.
    delimiter : str, optional
        The character between cells. " " reads lines of a label, a space and a text.
    header : bool, optional
        Whether the first row, below any title, names the columns.
    quotechar : str, optional
        The character that quotes a cell, or "" if there is none.
    table : str, optional
        The sheet of a workbook, or the key of a JSON object, that holds the rows.

    Returns
    -------
    texts : list of str
    labels : list
        As written, without surrounding spaces. If any text has a list of labels, each has.

    Raises
    ------
    ValueError
        If a row is broken or has no label, or if the file could be read in two ways. The message
        names the option that settles which. No row is dropped in silence.
    """
    layout = Layout(encoding, errors, delimiter, header, quotechar, table)
    reader = LabeledReader(labeled_inputs(path, layout), text, label, label_separator)
    blocks = list(reader.blocks())
    answers = reader.answers.labels(numeric)
    labels = [answers[code] for _, codes in blocks for code in codes]
    # Rows with the same answer must not share one list.
    labels = list(map(copy, labels)) if isinstance(labels[0], list) else labels
    return [document for texts, _ in blocks for document in texts], labels
