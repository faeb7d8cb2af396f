"""Sorts a call's labelled files into files of rows, and folders with a file for each text."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from fastmlp._util.checks import warn
from fastmlp.io._annotations.conll import looks_tagged
from fastmlp.io._files.paths import InputFile, find_files, refuse_mixed_splits, split_of
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._tables.columns import Choice
from fastmlp.io._tables.opening import format_of, open_table
from fastmlp.io._tables.table import Table

_SPARK_PART = re.compile(r"part-\d{5}(-.*)?")


class RowFile:
    """A file of rows. It is opened once, when first needed, since it may be a pipe.

    `folder` is its subfolder's name, if that could be the label of its rows.
    """

    def __init__(self, file: InputFile, layout: Layout, folder: str | None = None) -> None:
        self.file = file
        self.layout = layout
        self.folder = folder
        self.name = file.name
        self._table: Table | None = None

    @cached_property
    def source(self) -> Source:
        """The file's bytes."""
        return self.file.open(self.layout)

    @property
    def is_blank(self) -> bool:
        """Whether the file is empty, or has only blank lines."""
        if self.source.head.strip():
            return False
        return not any(map(str.strip, self.source.lines(look=True)))

    def table(self, *wanted: Choice) -> Table:
        """Return the file as a table. The wanted columns help to find its header."""
        if self._table is None:
            self._table = open_table(self.source, *wanted)
        return self._table


@dataclass
class ClassFolders:
    """A folder with a subfolder for each class, and a file in that for each text."""

    name: str
    files: list[InputFile]
    layout: Layout

    def texts(self) -> Iterator[tuple[str, str, str]]:
        """Yield each text, with its class and its file's name."""
        for file in self.files:
            if file.folders:
                yield "\n".join(file.open(self.layout).lines()).strip(), file.folders[0], file.name
            else:
                warn(f"skipped {file.name}: it is in no class's folder")


def _holds_rows(files: list[InputFile], layout: Layout) -> bool:
    """Return whether the files in a folder's subfolders are shards, rather than single texts."""
    shards = [
        file
        for file in files
        if file.is_named_as_table or _SPARK_PART.fullmatch(os.path.basename(file.name))
    ]
    if len(shards) == len(files):
        return True
    # There may be a great many texts, so only one is looked into. It may look like CSV or JSON.
    other = next(file for file in files if not file.is_named_as_table)
    source = other.open(layout)
    if format_of(source) not in ("delimited", "JSON") or looks_tagged(source):
        return True
    if shards:
        raise ValueError(
            f"{other.found_in} holds both tables, such as {shards[0].name}, and other files, such "
            f"as {other.name}; name the files to read, or give a glob that matches them"
        )
    return False


def _inputs_in(name: str, files: list[InputFile], layout: Layout) -> list[RowFile | ClassFolders]:
    nested = [file for file in files if file.folders]
    tops = {file.folders[0] for file in nested}
    if nested and not _holds_rows(nested, layout):
        # A class may be called "test", so the folders count as splits only if one is "train".
        if "train" in {split_of([top]) for top in tops}:
            held = {top for top in tops if split_of([top])}
            refuse_mixed_splits(InputFile(os.path.join(name, top), name) for top in sorted(held))
        return [ClassFolders(name, files, layout)]
    refuse_mixed_splits(files)
    may_label = len(tops) > 1 and len(nested) == len(files) and not files[0].partition
    return [RowFile(file, layout, file.folders[0] if may_label else None) for file in files]


def labeled_inputs(paths: Any, layout: Layout) -> deque[RowFile | ClassFolders]:
    """Return the inputs in a queue. A reader pops each one, so its file closes once it is read."""
    inputs = deque[RowFile | ClassFolders]()
    for name, files in groupby(find_files(paths), lambda file: file.found_in):
        if name is None:
            inputs.extend(RowFile(file, layout) for file in files)
        else:
            inputs.extend(_inputs_in(name, list(files), layout))
    return inputs
