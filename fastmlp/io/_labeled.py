"""Labelled text, in whichever form it was saved."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

from fastmlp._checks import warn
from fastmlp.io import _fasttext
from fastmlp.io._annotations import VERDICTS
from fastmlp.io._answers import Answers, Block, Header
from fastmlp.io._source import Layout, Source
from fastmlp.io._tables.columns import Choice, Remembered, choose_columns, is_given
from fastmlp.io._tables.opening import format_of, open_table
from fastmlp.io._tables.table import Row, Table
from fastmlp.io._tables.texts import describe, required_text
from fastmlp.io._text import PathLike, is_system_file

_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum")
_BLOCK_TEXTS, _BLOCK_CHARACTERS = 10_000, 1 << 20


def _in_blocks(rows: Iterable[tuple[str, int]]) -> Iterator[Block]:
    texts: list[str] = []
    codes: list[int] = []
    size = 0
    for text, code in rows:
        texts.append(text)
        codes.append(code)
        size += len(text)
        if size >= _BLOCK_CHARACTERS or len(texts) >= _BLOCK_TEXTS:
            yield texts, codes
            texts, codes, size = [], [], 0
    if texts:
        yield texts, codes


def _folder_rows(folder: Path, layout: Layout, answers: Answers) -> Iterator[tuple[str, int]]:
    def wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return not any(map(is_system_file, parts))

    is_empty = True
    for entry in sorted(filter(wanted, folder.iterdir())):
        files = sorted(path for path in entry.rglob("*") if wanted(path) and not path.is_dir())
        if not files:
            why = "it is empty" if entry.is_dir() else "it is in no class's folder"
            warn(f"skipped {entry}: {why}")
        for file in files:
            if not file.is_file():
                raise ValueError(f"{file} is not a regular file")
            text, is_empty = "\n".join(Source(file, layout).lines()).strip(), False
            yield text, answers.code([entry.name], str(file))
    if is_empty:
        raise ValueError(f"{folder} has no folders with a file for each text")


def _accepted(table: Table, positions: list[int]) -> Iterator[Row]:
    """Yield the rows, but for those whose label an annotator turned down in Prodigy."""
    at = table.columns.index("answer") if "answer" in table.columns else None
    if at is None or at in positions or any(row[at] not in VERDICTS for row in table.sample):
        yield from table.read(positions)
        return
    left_out = 0
    for number, (verdict, *values) in table.read([at, *positions]):
        if verdict in VERDICTS[1:]:
            left_out += 1
        else:
            yield number, values
    if left_out:
        warn(f"{table.name}: {left_out:,} rows were rejected or ignored, and were left out")


def _table_rows(
    table: Table, texts: list[int], labels: list[int], answers: Answers
) -> Iterator[tuple[str, int]]:
    width, text, number = len(texts), "", 0
    for number, values in _accepted(table, texts + labels):
        if width == 1 and isinstance(values[0], str):
            text = values[0].strip()
        else:
            text = required_text(table, number, texts, values)
        answer = values[width:]
        code = answers.find(answer)
        yield text, answers.code(answer, table.place(number)) if code is None else code
    if _TOTAL.fullmatch(text):
        answers.totals.append(table.place(number))


class LabeledReader:
    """Reads files or folders once, one after another.

    After `blocks`, it has their `answers`, and `readings` that say how each table was read.
    `first` is the first file's table, if that has been opened.
    """

    answers: Answers

    def __init__(
        self,
        sources: list[Source | Path],
        text: Choice,
        label: Choice,
        separator: str | None,
        layout: Layout,
        first: Table | None = None,
    ) -> None:
        self.sources, self.text, self.label = sources, text, label
        self.separator, self.layout, self.first = separator, layout, first
        self.readings: list[str] = []

    def _begin(self, source: Source | Path, header: Header) -> None:
        """Take the first file's columns as those of the later ones, where these have them."""
        if source is self.sources[0]:
            self.answers = Answers(header, self.separator)
            self.text = self.text if is_given(self.text) else Remembered(header.texts)
            self.label = self.label if is_given(self.label) else Remembered(header.labels)
        first = self.answers.header
        if len(header.labels) != len(first.labels):
            raise ValueError(
                f"{source.name} has the label columns {header.labels}, "
                f"and the first file has {first.labels}"
            )
        self.answers.header = first._replace(semicolons=first.semicolons or header.semicolons)

    def _blocks(self, source: Source | Path) -> Iterator[Block]:
        has_choice = is_given(self.text) or is_given(self.label)
        if isinstance(source, Path):
            if has_choice:
                raise ValueError(f"{source} is a folder, which has no columns to choose")
            self._begin(source, Header([], ["label"]))
            return _in_blocks(_folder_rows(source, self.layout, self.answers))
        table, self.first = self.first, None
        if not has_choice and format_of(source) == "fastText":
            self._begin(source, Header([], ["label"]))
            return _fasttext.labelled_blocks(source, self.answers)
        table = table or open_table(source, self.text, self.label)
        if not table.sample:
            raise ValueError(f"{table.name} has no rows of data ({table.how}; header= overrules)")
        texts, labels = choose_columns(table, self.text, self.label, labelled=True)
        text_names, label_names = ([table.columns[n] for n in own] for own in (texts, labels))
        self._begin(source, Header(text_names, label_names, table.delimiter == ";"))
        self.readings.append(describe(table, text=texts, answers=labels))
        return _in_blocks(_table_rows(table, texts, labels, self.answers))

    def blocks(self) -> Iterator[Block]:
        """Yield some texts at a time, with the number of each one's answer."""
        for source in self.sources:
            yield from self._blocks(source)
        self.answers.finish()


def open_sources(paths: Sequence[PathLike], layout: Layout) -> list[Source | Path]:
    """Return each file, or folder of classes. A missing one is refused before any is read."""
    sources: list[Source | Path] = []
    for path in paths:
        if path == "-" or not stat.S_ISDIR(os.stat(path).st_mode):
            sources.append(Source(path, layout))
        else:  # Spark and Dask save one table as a folder of parts.
            parts = sorted(Path(path).glob("[!._]*.parquet"))
            if next(Path(path).glob("*=*/*.parquet"), None):
                raise ValueError(
                    f"{path} keeps a column in the names of its folders; read it with pandas or "
                    "pyarrow, and save it without partitions"
                )
            sources += [Source(part, layout) for part in parts] or [Path(path)]
    return sources


def read_labeled(
    path: PathLike,
    text: Choice = None,
    label: Choice = None,
    *,
    numeric: bool = False,
    label_separator: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
    quotechar: str | None = None,
    table: str | None = None,
) -> tuple[list[str], list[Any]]:
    """Read texts and their labels. The format is told from the content.

    Parameters
    ----------
    path : str or path-like
        CSV, TSV, JSON, JSON Lines, Parquet, Arrow, .xlsx, fastText lines, or a folder with a folder
        for each class. Files may be in gzip, bz2, xz or Zstandard. "-" is standard input.
    text, label : str, int or a list of them, optional
        The columns or fields, by name or by position from 0. They are found when obvious. Several
        text columns are joined, and several label columns give a list for each text.
    numeric : bool, default=False
        Whether to read the labels as numbers, with a decimal point or comma.
    label_separator : str, optional
        What separates several labels in one cell, such as "|".
    encoding : str, default="utf-8"
        The files' encoding, unless they have a byte order mark.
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
        If the columns are not obvious, or a row is broken or has no label. No row is dropped in
        silence.

    Warns
    -----
    UserWarning
        If the file could be read in two ways. It names the option that settles which.
    """
    layout = Layout(encoding, "strict", delimiter, header, quotechar, table)
    reader = LabeledReader(open_sources([path], layout), text, label, label_separator, layout)
    blocks = list(reader.blocks())
    answers = reader.answers.labels(numeric)
    labels = [answers[code] for _, codes in blocks for code in codes]
    # Rows with the same answer must not share one list.
    labels = list(map(copy, labels)) if isinstance(labels[0], list) else labels
    return [document for texts, _ in blocks for document in texts], labels
