"""Tells apart the things a corpus can be made from, and reads the textual ones."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fastmlp.io import _conll, _fasttext
from fastmlp.io._model_file import begins_as_model, is_model_file
from fastmlp.io._source import Layout, Source
from fastmlp.io._tables.columns import Choice
from fastmlp.io._tables.opening import is_table, open_table
from fastmlp.io._tables.table import Table
from fastmlp.io._tables.texts import prose_in
from fastmlp.io._text import CHUNK_BYTES, File, cut_after, is_system_file


class Files(list[File]):
    """A list that is known to hold files, not sentences."""


def _is_file_like(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def _lists_files(items: Sequence[Any]) -> bool:
    """Tell paths from sentences. A mistyped first path must not turn the rest into text."""
    if not isinstance(items[0], str):
        return _is_file_like(items[0])
    names = [item for item in items[: 1 if " " in items[0] else 20] if isinstance(item, str)]
    return any(map(os.path.isfile, names)) or all(
        isinstance(item, str) and os.path.exists(item) for item in items
    )


def as_files(source: Any) -> Files | None:
    """Return the files that `source` names, or None if it is an iterable of sentences."""
    if isinstance(source, Files):
        return source
    if _is_file_like(source):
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


def expand(sources: Iterable[Any]) -> Files:
    """Replace each folder by its visible files, and check that all exist before any is read."""
    files = Files()
    for source in sources:
        if not _is_file_like(source):
            raise TypeError(f"expected a path among the corpus files, not {source!r:.60}")
        if not isinstance(source, str | os.PathLike) or source == "-":
            files.append(source)
        elif os.path.isdir(source):
            found = list(_walk(Path(source), ()))
            if not found:
                raise ValueError(f"the folder {os.fspath(source)} holds no files")
            files += found
        elif os.path.exists(source):
            files.append(source)
        else:
            hint = " (text itself goes in a list of sentences)" if " " in str(source) else ""
            raise FileNotFoundError(2, f"No such file or folder{hint}", os.fspath(source)[:300])
    return files


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # a link back up the tree
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if is_system_file(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, (*ancestors, folder.resolve()))
        elif path.is_file() or not path.exists():  # a broken link fails when it is opened
            yield path


def is_single_use(source: object) -> bool:
    """Return whether reading `source` uses it up, as with a generator or a pipe."""
    if isinstance(source, str | os.PathLike):
        return source == "-" or not (os.path.isfile(source) or os.path.isdir(source))
    return isinstance(source, Iterator) or _is_file_like(source)


def is_saved(source: object) -> bool:
    """Return whether this is the path of a model file, which a saved Corpus is."""
    return isinstance(source, str | os.PathLike) and is_model_file(source)


@dataclass
class Prose:
    """Reads files as text to learn words from. `text` is a table's column, or False for lines.

    `readings` say how each table was read.
    """

    layout: Layout
    text: Choice | Literal[False] = False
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
            is_table(source) or is_labelled or source.start.startswith(_fasttext.PREFIX)
        )

    def rows(self, table: Table) -> Iterator[str]:
        """Return the text of each of a table's rows."""
        reading, texts = prose_in(table, None if self.text is False else self.text)
        self.readings.append(reading)
        return texts

    def _texts(self, source: Source) -> Iterator[str]:
        if self.names_column or self.layout.table is not None or is_table(source):
            return self.rows(open_table(source, self.text if self.text is not False else None))
        if source.suffix in _conll.SUFFIXES:
            file = _conll.ColumnFile(source)
            self.readings.append(f"{source.name}: tokens from column {file.token} (counted from 0)")
            return (" ".join(columns[file.token]) for columns in file.sentences())
        self.readings.append(f"{source.name}: fastText lines, without their labels")
        return map(_fasttext.without_labels, source.lines())

    def _column(self, source: Source) -> Iterator[bytes]:
        try:
            texts = self._texts(source)
            lines = (text.replace("\r", "\n").encode(errors="replace") + b"\n" for text in texts)
            yield from in_full_blocks(lines)
        except ValueError as error:
            advice = "To learn whole lines, use Corpus(path, text=False) or --lines"
            raise ValueError(f"{error}. {advice}") from None

    def blocks(self, files: Files, limit: int | None = None) -> Iterator[bytes]:
        """Yield UTF-8 blocks that end between tokens, with a line feed after each sentence.

        With a `limit`, only that many lines of each file are read.
        """
        for file in files:
            source = Source(file, self.layout)
            if begins_as_model(source.head):
                raise ValueError(
                    f"{source.name} is a model file, not text; fastmlp.load opens it, and a saved "
                    "corpus is given to Word2Vec or embed alone"
                )
            chunks = self._column(source) if self.has_columns(file, source) else source.text()
            blocks = cut_after(b" \n\t", chunks, source.name, "a space or a line break")
            yield from blocks if limit is None else _first_lines(blocks, limit)


def in_full_blocks(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Join short parts, such as rows or small files, since each block costs a thread some time."""
    block: list[bytes] = []
    size = 0
    for part in parts:
        block.append(part)
        if (size := size + len(part)) >= CHUNK_BYTES // 2:
            yield b"".join(block)
            block, size = [], 0
    yield b"".join(block)


def _first_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while count > 0 and (block := next(blocks, None)):
        *lines, rest = block.split(b"\n", count)
        count -= len(lines)
        yield block if count else block[: len(block) - len(rest)]
