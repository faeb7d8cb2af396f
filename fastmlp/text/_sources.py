"""Tells apart the things a corpus can be made from, and reads files and arrays of integers."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._annotations import conll as _conll
from fastmlp.io._files.paths import find_files, is_file_like, is_glob, refuse_mixed_splits
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._files.text import CHUNK_BYTES, File, cut_after
from fastmlp.io._formats.model_file import begins_as_model, is_model_file
from fastmlp.io._labels import fasttext_lines as _fasttext
from fastmlp.io._tables.columns import Choice
from fastmlp.io._tables.opening import is_table, open_table
from fastmlp.io._tables.table import Table, in_batches
from fastmlp.io._tables.texts import Sentence, sentences_in
from fastmlp.text._segmenter import Segmenter

# UTF-8 that ends between tokens, or some sentences that are lists of tokens.
TextBlock = bytes | list[Sentence]
# Some integers, and the positions among them before which a sequence ends.
IntegerBlock = tuple[NDArray[np.int64], NDArray[np.int64]]

_BLOCK_INTEGERS = 1 << 17


class FileList(list[File]):
    """A list that is known to hold files, not sentences."""


def _names_files(item: object) -> bool:
    if not isinstance(item, str):
        return False
    # A sentence such as "what?" or "*" is a pattern too, so it takes more to be read as one.
    is_pattern = is_glob(item) and "*" in item and any(mark in item for mark in "./\\")
    return os.path.exists(item) or (is_pattern and bool(glob.glob(item, recursive=True)))


def _lists_files(items: Sequence[Any]) -> bool:
    """Tell paths from sentences. A mistyped first path must not turn the rest into text."""
    if not isinstance(items[0], str):
        return is_file_like(items[0])
    names = [item for item in items[: 1 if " " in items[0] else 20] if isinstance(item, str)]
    return any(map(os.path.isfile, names)) or all(map(_names_files, items))


def as_files(source: Any) -> FileList | None:
    """Return the files that `source` names, or None if it is an iterable of sentences."""
    if isinstance(source, FileList):
        return source
    if is_file_like(source):
        return expand([source])
    if isinstance(source, list | tuple) and source and _lists_files(source):
        return expand(source)
    if isinstance(source, bytes | Mapping) or not (
        isinstance(source, Iterable) or hasattr(source, "__getitem__")
    ):
        raise TypeError(
            "a corpus is a path, a list of paths, an open file or an iterable of sentences, "
            f"not {type(source).__name__}"
        )
    return None


def expand(sources: Iterable[Any]) -> FileList:
    """Return the files that these paths, folders and globs stand for."""
    try:
        files = find_files(sources)
    except FileNotFoundError as error:
        if " " not in error.filename:
            raise
        why = f"{error.strerror} (text itself goes in a list of sentences)"
        raise FileNotFoundError(error.errno, why, error.filename) from None
    # The names of files of running text are titles, and say nothing about splits.
    refuse_mixed_splits(file for file in files if file.is_named_as_table)
    return FileList(file.file for file in files)


def is_single_use(source: object) -> bool:
    """Return whether reading `source` uses it up, as with a generator or a pipe."""
    if isinstance(source, str | os.PathLike):
        is_stored = os.path.isfile(source) or os.path.isdir(source) or is_glob(source)
        return source == "-" or not is_stored
    return isinstance(source, Iterator) or is_file_like(source)


def is_saved(source: object) -> bool:
    """Return whether this is the path of a model file, which a saved Corpus is."""
    return isinstance(source, str | os.PathLike) and is_model_file(source)


@dataclass
class Prose:
    """Reads files as text to learn words from. `text` is a table's column, or False for lines.

    With `is_raw`, the text is to be tokenized, and so is a list of tokens in a cell. A
    `segmenter` splits the text here. `readings` say how each table was read.
    """

    layout: Layout
    text: Choice | Literal[False] = False
    is_raw: bool = False
    segmenter: Segmenter | None = None
    readings: list[str] = field(default_factory=list)

    @property
    def names_column(self) -> bool:
        """Whether the user chose a column."""
        return self.text is not None and self.text is not False

    def has_columns(self, file: File, source: Source | None = None) -> bool:
        """Return whether only a part of each row is text. An open file is taken as it comes."""
        if self.text is False:
            return False
        if self.names_column or self.layout.has_cells or self.layout.table is not None:
            return True
        if not isinstance(file, str | os.PathLike):
            return False
        source = source or Source(file, self.layout)
        is_labelled = source.suffix in _conll.SUFFIXES
        return bool(source.head) and (
            is_table(source) or is_labelled or source.start.startswith(source.layout.label_prefix)
        )

    def rows(self, table: Table) -> Iterator[Sentence]:
        """Return the text, or the tokens, of each of a table's rows."""
        reading, rows = sentences_in(table, None if self.text is False else self.text)
        self.readings.append(reading)
        if self.is_raw:
            return (row if isinstance(row, str) else " ".join(map(str, row)) for row in rows)
        return rows

    def _texts(self, source: Source) -> Iterator[Sentence]:
        if self.names_column or self.layout.table is not None or is_table(source):
            return self.rows(open_table(source, self.text if self.text is not False else None))
        if source.suffix in _conll.SUFFIXES:
            file = _conll.ColumnFile(source)
            self.readings.append(f"{source.name}: tokens from column {file.token} (counted from 0)")
            return (" ".join(columns[file.token]) for columns in file.sentences())
        self.readings.append(f"{source.name}: fastText lines, without their labels")
        return map(_fasttext.without_labels, source.lines())

    def _texts_or_advice(self, source: Source) -> Iterator[Sentence]:
        try:
            yield from self._texts(source)
        except ValueError as error:
            advice = "To learn whole lines, use Corpus(path, text=False) or --lines"
            raise ValueError(f"{error}. {advice}") from None

    def _column(self, source: Source) -> Iterator[TextBlock]:
        rows: Iterator[Any] = self._texts_or_advice(source)
        if self.segmenter:
            rows = self.segmenter.texts(f"{source.name}, text", rows, 1)
        for is_text, run in groupby(filter(None, rows), lambda row: isinstance(row, str)):
            if is_text:
                yield from in_full_blocks(row.encode(errors="replace") + b"\n" for row in run)
            else:
                yield from in_batches(run)

    def blocks(self, files: FileList, limit: int | None = None) -> Iterator[TextBlock]:
        """Yield the files' text, with a line feed after each sentence.

        With a `limit`, only that many lines of each file of running text are read.
        """
        for file in files:
            source = Source(file, self.layout)
            if begins_as_model(source.head):
                raise ValueError(
                    f"{source.name} is a model file, not text; fastmlp.load opens it, and a saved "
                    "corpus is given to Word2Vec or embed alone"
                )
            if self.has_columns(file, source):
                yield from self._column(source) if source.head else ()
            else:
                blocks = cut_after(b" \n\t", source.text(), source.name, "a space or a line break")
                blocks = blocks if limit is None else _first_lines(blocks, limit)
                yield from self.segmenter.lines(source.name, blocks) if self.segmenter else blocks


def in_full_blocks(parts: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Join short texts, such as rows or small files, since each block costs a thread some time."""
    texts: list[bytes] = []
    size = 0
    for part in parts:
        if isinstance(part, bytes):
            texts.append(part)
            size += len(part)
        if size >= CHUNK_BYTES // 2 or (texts and not isinstance(part, bytes)):
            yield b"".join(texts)
            texts, size = [], 0
        if not isinstance(part, bytes):
            yield part
    yield b"".join(texts)


def _first_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while count > 0 and (block := next(blocks, None)):
        *lines, rest = block.split(b"\n", count)
        count -= len(lines)
        yield block if count else block[: len(block) - len(rest)]


class IntegerSequences:
    """The rows of a 2-D array, or the stretches of a 1-D array between offsets."""

    def __init__(self, ids: Any, offsets: Any) -> None:
        self.ids = np.asarray(ids)
        if self.ids.dtype.kind not in "iu" and self.ids.size:
            raise TypeError(f"ids must be integers, not {self.ids.dtype}")
        if self.ids.dtype == np.uint64 and self.ids.max(initial=0) >> np.uint64(63):
            raise ValueError(f"an id must fit in 64 signed bits, and {self.ids.max()} does not")
        if offsets is None:
            self.offsets = np.arange(len(self.ids) + 1, dtype=np.int64) * self.ids.shape[1]
            return
        given = np.asarray(offsets)
        if self.ids.ndim != 1 or given.ndim != 1 or given.dtype.kind not in "iu":
            raise TypeError("with offsets, both ids and offsets are 1-D arrays of integers")
        self.offsets = given.astype(np.int64)
        if not len(given) or given[0] or given[-1] != len(self.ids):
            raise ValueError(
                f"offsets must run from 0 to the number of ids, {len(self.ids):,}, as a CSR "
                "matrix's indptr does: one more than there are sequences"
            )
        if len(falls := np.flatnonzero(np.diff(self.offsets) < 0)):
            raise ValueError(f"offsets must not fall, as they do at index {falls[0] + 1}")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def blocks(self) -> Iterator[IntegerBlock]:
        """Yield the integers a part at a time, so that a mapped array is never copied whole."""
        flat = self.ids.reshape(-1) if self.ids.flags.c_contiguous else self.ids.flat
        for start in range(0, self.ids.size, _BLOCK_INTEGERS):
            first, last = np.searchsorted(
                self.offsets, [start, start + _BLOCK_INTEGERS], side="right"
            )
            values = np.ascontiguousarray(flat[start : start + _BLOCK_INTEGERS], np.int64)
            yield values, self.offsets[first:last] - start


def holds_walks(source: object) -> bool:
    """Return whether this is a 2-D array of integers."""
    return isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "iu"
