"""Labelled text, in whichever form it was saved."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from fastmlp._checks import warn
from fastmlp.io._columns import Choice, Columns, header_names, is_given
from fastmlp.io._delimited import Delimited
from fastmlp.io._lines import Lines
from fastmlp.io._numbers import read_numbers
from fastmlp.io._text import PathLike, is_system_file

Record = tuple[str, str, list[Any]]  # its place, its text, and a value for each label column

_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S*)\s*")
_PRINTED_ITEM = r"""'[^'\\]+'|"[^"\\]+"|-?\d+(?:\.\d+)?"""
_PRINTED_LIST = re.compile(rf"\[(?:(?:{_PRINTED_ITEM})(?:, ?(?:{_PRINTED_ITEM}))*)?\]")


class Header(NamedTuple):
    """The columns in use."""

    texts: list[str]
    labels: list[str]
    semicolons: bool = False  # they separate cells where a point groups thousands


def without_labels(line: str) -> str:
    """Return a fastText line's text."""
    return _LABEL.sub("", line).strip() if _PREFIX in line else line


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


def records(
    lines: Lines, text: Choice, label: Choice, labelled: bool = True
) -> tuple[Header, Iterator[Record]]:
    """Return the columns chosen, and the records: streamed, if not `labelled`."""
    kind = format_of(lines, 50 if labelled else 1)
    rows: Iterator[tuple[str, list[Any]]]
    if kind == "fasttext":
        if is_given(text) or is_given(label):
            raise ValueError(f"{lines.name} holds fastText lines, which have no columns to choose")
        return Header([], ["label"]), (
            (f"{lines.name}, line {n}", without_labels(line), [_LABEL.findall(line) or None])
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


@dataclass
class LabeledFile:
    """Texts, where each was, and a list of values for each label column."""

    texts: list[str]
    places: list[str]
    header: Header
    columns: list[list[Any]]

    @classmethod
    def read(
        cls, source: Lines | Path, text: Choice, label: Choice, separator: str | None, encoding: str
    ) -> "LabeledFile":
        """Read an open file, or a folder."""
        fasttext = isinstance(source, Lines) and format_of(source) == "fasttext"
        if isinstance(source, Lines):
            header, found = records(source, text, label)
        elif is_given(text) or is_given(label):
            raise ValueError(f"{source} is a folder, which has no columns to choose")
        else:
            header, found = Header([], ["label"]), _folder_records(source, encoding)
        file = cls([], [], header, [[] for _ in header.labels])
        for place, document, values in found:
            file.places.append(place)
            file.texts.append(document)
            for column, value in zip(file.columns, values, strict=True):
                column.append(_label(value, place, separator))
        if not file.texts:
            raise ValueError(f"{source} has no folders with a file for each text")
        for column in file.columns:
            column[:] = _printed_lists(column) or column
            if fasttext and all(len(labels) == 1 for labels in column):
                column[:] = [labels[0] for labels in column]
            elif any(isinstance(value, list) for value in column):
                column[:] = [value if isinstance(value, list) else [value] for value in column]
        return file

    def labels(self, numeric: bool = False) -> list[Any]:
        """Return each text's label or, with several columns, a list of them."""
        columns = self.columns
        if numeric and all(isinstance(value, list) for value in columns[0]) and len(columns) == 1:
            for place, values in zip(self.places, columns[0], strict=True):
                if len(values) != len(columns[0][0]) or not values:
                    raise ValueError(f"{place}: it has {len(values)} targets, unlike the first row")
            columns = [list(column) for column in zip(*columns[0], strict=True)]
        if numeric:
            if re.fullmatch(r"(?i)(grand )?totals?:?|sum", self.texts[-1]):
                warn(f"{self.places[-1]}: this row is read as data; remove it if it is a total")
            columns = [
                read_numbers(column, self.places.__getitem__, self.header.semicolons)
                for column in columns
            ]
        return columns[0] if len(columns) == 1 else list(map(list, zip(*columns, strict=True)))


def _printed_lists(column: list[Any]) -> list[Any] | None:
    """Return the lists, if every cell holds one as pandas saves it."""
    if not all(isinstance(cell, str) and _PRINTED_LIST.fullmatch(cell) for cell in column):
        return None
    return [
        [item[1:-1] if item[0] in "'\"" else item for item in re.findall(_PRINTED_ITEM, cell)]
        for cell in column
    ]


def _label(value: Any, place: str, separator: str | None) -> Any:
    if isinstance(value, str) and separator:
        return [part.strip() for part in value.split(separator) if part.strip()]
    items = [
        item.strip() if isinstance(item, str) else item
        for item in (value if isinstance(value, list) else [value])
    ]
    for item in items:
        if item is None or item == "" or item != item:
            raise ValueError(f"{place}: the label is missing; fill it in, or remove the row")
        if not isinstance(item, str | int | float):
            raise ValueError(f"{place}: the label {item!r:.40} is neither text nor a number")
    return items if isinstance(value, list) else items[0]


def open_source(path: PathLike, encoding: str) -> Lines | Path:
    """Return a folder, or the lines of a file."""
    return Path(path) if os.path.isdir(path) else Lines(path, encoding)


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
    file = LabeledFile.read(open_source(path, encoding), text, label, label_separator, encoding)
    return file.texts, file.labels(numeric)
