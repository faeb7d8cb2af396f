"""Labelled text, in whichever form it was saved."""

import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fastmlp._checks import warn
from fastmlp.io._answers import Answers, Header
from fastmlp.io._columns import Choice, Columns, IfPresent, header_names, is_given
from fastmlp.io._delimited import Delimited
from fastmlp.io._lines import Lines
from fastmlp.io._text import PathLike, is_system_file

Record = tuple[str, str, list[Any]]  # its place, its text, and a value for each label column
Records = tuple[Header, Iterator[Record]]
Block = tuple[list[str], list[int]]  # texts, and the numbers of their answers
Source = Lines | Path  # a file, or a folder

_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S*)\s*")
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum")
_BLOCK_TEXTS, _BLOCK_CHARACTERS = 10_000, 1 << 20


def without_labels(line: str) -> str:
    """Return a fastText line's text."""
    return _LABEL.sub("", line).strip() if _PREFIX in line else line


def _labels_in(line: str) -> str | list[str] | None:
    labels = _LABEL.findall(line)
    return labels[0] if len(labels) == 1 else labels or None


def format_of(lines: Lines, count: int = 50) -> str:
    """Return "json", "fasttext" or "table", judging by the first lines."""
    head = [line.strip() for line in lines.peek(count) if line.strip()]
    if head and (re.match(r'\[?\s*\{\s*("|$)|\[$', head[0]) or lines.suffix in (".json", ".jsonl")):
        return "json"
    marked = [bool(_LABEL.search(line)) for line in head]
    if lines.suffix == ".csv" and head and "," in head[0].split()[0]:
        return "table"
    if any(marked[:1]) or (any(marked) and lines.suffix not in (".csv", ".tsv")):
        return "fasttext"
    return "table"


def _json_objects(lines: Lines) -> Iterator[tuple[str, dict[str, Any]]]:
    def parse(text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            place, why = line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
            raise ValueError(f"{lines.name}, line {place}: not valid JSON ({why})") from None

    items: Iterator[tuple[str, Any]]
    if "".join(lines.peek(1)).lstrip().startswith("["):
        items = ((f"item {n}", item) for n, item in enumerate(parse("\n".join(lines), 1), 1))
    else:
        items = ((f"line {n}", parse(line, n)) for n, line in enumerate(lines, 1) if line.strip())
    for place, item in items:
        if not isinstance(item, dict):
            raise ValueError(f"{lines.name}, {place}: expected a JSON object, with named fields")
        yield place, item


def _folder_records(folder: Path, encoding: str) -> Iterator[Record]:
    def wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        return not any(map(is_system_file, parts))

    for entry in sorted(filter(wanted, folder.iterdir())):
        files = sorted(path for path in entry.rglob("*") if wanted(path) and not path.is_dir())
        if not files:
            why = "it is empty" if entry.is_dir() else "it is in no class's folder"
            warn(f"skipped {entry}: {why}")
        for file in files:
            if not file.is_file():
                raise ValueError(f"{file} is not a regular file")
            yield str(file), "\n".join(Lines(file, encoding)).strip(), [entry.name]


def records(lines: Lines, text: Choice, label: Choice, labelled: bool = True) -> Records:
    """Return the columns chosen, and the records: streamed, if not `labelled`."""
    kind = format_of(lines, 50 if labelled else 1)
    rows: Iterator[tuple[str, list[Any]]]
    if kind == "fasttext":
        if is_given(text) or is_given(label):
            raise ValueError(f"{lines.name} holds fastText lines, which have no columns to choose")
        return Header([], ["label"]), (
            (f"{lines.name}, line {n}", without_labels(line), [_labels_in(line)])
            for n, line in enumerate(lines, 1)
            if line.strip()
        )
    if kind == "json":
        objects = _json_objects(lines)
        first = list(islice(objects, 200 if labelled else 1))
        names = list(dict.fromkeys(key for _, item in first for key in item))
        rows = ((place, [item.get(key) for key in names]) for place, item in chain(first, objects))
    else:
        table = Delimited(lines, header_names(text, label), streaming=not labelled)
        names, rows = table.columns, ((f"line {n}", cells) for n, cells in table.rows)
    head = list(islice(rows, 1 if kind == "json" and not labelled else 200))
    if not head and labelled:
        raise ValueError(f"{lines.name} has no rows of data")
    texts, labels = Columns(lines.name, names, [c for _, c in head]).choose(text, label, labelled)

    def record(place: str, cells: list[Any]) -> Record:
        for n in texts:
            if not isinstance(cells[n], str):
                is_column = isinstance(cells[n], dict)
                hint = "; from pandas, save with orient='records'" if is_column else ""
                found = f"{names[n]!r} is {cells[n]!r:.40}"
                raise ValueError(f"{lines.name}, {place}: {found}, not text{hint}")
        joined = "\n".join(cells[n].strip() for n in texts)
        return f"{lines.name}, {place}", joined, [cells[n] for n in labels]

    text_names, label_names = ([names[n] for n in chosen] for chosen in (texts, labels))
    header = Header(text_names, label_names, kind == "table" and table.separator == ";")
    return header, (record(*row) for row in chain(head, rows))


def _fasttext_blocks(lines: Lines, answers: Answers) -> Iterator[Block]:
    """Read as `records` does, but several times sooner where a line begins with its one label."""
    known: dict[str, int] = {}
    before = 0
    for block in lines.blocks():
        texts, codes = [], []
        for number, line in enumerate(block, before + 1):
            if not (parts := line.split(None, 1)):
                continue
            if len(parts) == 2 and parts[0] in known and _PREFIX not in parts[1]:
                texts.append(parts[1].rstrip())
                codes.append(known[parts[0]])
                continue
            labels = _labels_in(line)
            texts.append(without_labels(line))
            codes.append(answers.code(f"{lines.name}, line {number}", [labels]))
            if isinstance(labels, str):
                known[_PREFIX + labels] = codes[-1]
        before += len(block)
        if texts:
            yield texts, codes


def _record_blocks(found: Iterator[Record], answers: Answers) -> Iterator[Block]:
    texts: list[str] = []
    codes: list[int] = []
    size = 0
    for place, text, values in found:
        if size >= _BLOCK_CHARACTERS or len(texts) >= _BLOCK_TEXTS:
            yield texts, codes
            texts, codes, size = [], [], 0
        texts.append(text)
        codes.append(answers.code(place, values))
        size += len(text)
    if _TOTAL.fullmatch(text):
        answers.totals.append(place)
    yield texts, codes


class LabeledReader:
    """Reads files or folders once, one after another. After `blocks`, it has their `answers`."""

    answers: Answers

    def __init__(
        self,
        sources: list[Source],
        text: Choice,
        label: Choice,
        separator: str | None,
        encoding: str,
    ) -> None:
        self.sources, self.text, self.label = sources, text, label
        self.separator, self.encoding = separator, encoding

    def _records(self, source: Source, text: Choice, label: Choice) -> Records:
        if isinstance(source, Lines):
            return records(source, text, label)
        if is_given(text) or is_given(label):
            raise ValueError(f"{source} is a folder, which has no columns to choose")
        found = _folder_records(source, self.encoding)
        if (first := next(found, None)) is None:
            raise ValueError(f"{source} has no folders with a file for each text")
        return Header([], ["label"]), chain([first], found)

    def _later_records(self, source: Source) -> Iterator[Record]:
        """Read the columns that the first file was read by, where this one has them."""
        first = self.answers.header
        text = self.text if is_given(self.text) else IfPresent(first.texts)
        label = self.label if is_given(self.label) else IfPresent(first.labels)
        header, found = self._records(source, text, label)
        if len(header.labels) != len(first.labels):
            raise ValueError(
                f"{source.name} has the label columns {header.labels}, "
                f"and the first file has {first.labels}"
            )
        self.answers.header = first._replace(semicolons=first.semicolons or header.semicolons)
        return found

    def blocks(self) -> Iterator[Block]:
        """Yield some texts at a time, with the number of each one's answer."""
        for source in self.sources:
            is_fasttext = isinstance(source, Lines) and format_of(source) == "fasttext"
            if source is self.sources[0]:
                header, found = self._records(source, self.text, self.label)
                self.answers = Answers(header, self.separator)
            else:
                found = self._later_records(source)
            if is_fasttext and isinstance(source, Lines):
                yield from _fasttext_blocks(source, self.answers)
            else:
                yield from _record_blocks(found, self.answers)
        self.answers.finish()


def open_sources(paths: Sequence[PathLike], encoding: str) -> list[Source]:
    """Return each folder, or each file's lines. A missing one is refused before any is read."""
    is_folder = [path != "-" and stat.S_ISDIR(os.stat(path).st_mode) for path in paths]
    pairs = zip(paths, is_folder, strict=True)
    return [Path(path) if folder else Lines(path, encoding) for path, folder in pairs]


def read_labeled(
    path: PathLike,
    text: Choice = None,
    label: Choice = None,
    *,
    numeric: bool = False,
    label_separator: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], list[Any]]:
    """Read texts and their labels. The format is told from the content.

    Parameters
    ----------
    path : str or path-like
        CSV or TSV, JSON Lines, fastText lines, or a folder with a folder for each class. Files may
        be compressed with gzip, bz2 or xz. "-" is standard input.
    text, label : str, int or a list of them, optional
        The columns or fields, by name or by position from 0. They are found when obvious. Several
        text columns are joined, and several label columns give a list for each text.
    numeric : bool, default=False
        Whether to read the labels as numbers, with a decimal point or comma.
    label_separator : str, optional
        What separates several labels in one cell, such as "|".
    encoding : str, default="utf-8"
        The files' encoding, unless they have a byte order mark.

    Returns
    -------
    texts : list of str
    labels : list
        As written, without surrounding spaces. If any text has a list of labels, each has.

    Raises
    ------
    ValueError
        If the columns are not obvious, or a row is broken or has no label. No row is dropped.
    """
    reader = LabeledReader(open_sources([path], encoding), text, label, label_separator, encoding)
    blocks = list(reader.blocks())
    answers = reader.answers.labels(numeric)
    labels = [answers[code] for _, codes in blocks for code in codes]
    # Rows with the same answer must not share one list.
    labels = list(map(copy, labels)) if isinstance(labels[0], list) else labels
    return [document for texts, _ in blocks for document in texts], labels
