"""A file that is read once, and may be looked into first to tell its format."""

import os
import re
import tempfile
import weakref
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, islice
from pathlib import PurePath
from typing import IO

from fastmlp.io._files.text import (
    BAD_BYTES,
    CHUNK_BYTES,
    COMPRESSED_SUFFIXES,
    File,
    PathLike,
    check_encoding,
    is_compressed,
    is_regular,
    line_blocks,
    name_of,
    read_chunks,
    to_utf8,
)

LABEL_PREFIX = "__label__"  # fastText's usual mark of a label

# A file's format is detected from this many bytes at its start.
_START_BYTES = 1 << 16
# Looking ahead keeps this many bytes in memory. To look further, the file is read again.
_KEPT_BYTES = 1 << 22
# A summary quotes the errors of this many skipped rows.
_QUOTED_ERRORS = 5
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class Layout:
    """How files are written, as `read_labeled` describes it. What is None is detected."""

    encoding: str = "utf-8"
    errors: str = "strict"
    delimiter: str | None = None
    header: bool | None = None
    quotechar: str | None = None
    table: str | None = None
    label_prefix: str = LABEL_PREFIX  # A fastText model may have been trained with another.

    def __post_init__(self) -> None:
        check_encoding(self.encoding, self.errors)
        if self.header is not None and not isinstance(self.header, bool):
            # To pandas, header=0 means that there is one.
            raise TypeError(f"header must be True, False or None, not {self.header!r:.40}")
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(str(self.delimiter), self.delimiter)
            _check_mark("delimiter", self.delimiter, "one character, or 'tab'")
        if self.quotechar not in (None, ""):
            _check_mark("quotechar", self.quotechar, "one character, or '' for none")
        if self.quotechar and self.quotechar in (self.delimiter, " "):
            raise ValueError("quotechar must be neither a space nor the delimiter")

    @property
    def has_cells(self) -> bool:
        """Whether it says that the files are rows of cells, as CSV is."""
        return (self.delimiter, self.header, self.quotechar) != (None, None, None)


def _check_mark(name: str, mark: object, what: str) -> None:
    if not (isinstance(mark, str) and re.fullmatch(r"[^\r\n\0]", mark)):
        raise ValueError(f"{name} must be {what}, not {mark!r:.40}")


class BadRow(ValueError):
    """One row cannot be read, and the rows after it can. The message begins with its place."""


@dataclass
class BadRows:
    """Handles the rows that cannot be read.

    By default it raises their errors. With `skip`, it keeps their `count` and the `first` few
    messages instead.
    """

    skip: bool = False
    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, error: BadRow) -> None:
        """Deal with one row."""
        if not self.skip:
            raise error from None
        self.include(BadRows(True, 1, [str(error)]))

    def include(self, other: "BadRows") -> None:
        """Count another file's too."""
        self.count += other.count
        self.first = (self.first + other.first)[:_QUOTED_ERRORS]


def suffix_of(name: str) -> str:
    """Return a file name's lower-case suffix, without that of compression."""
    suffixes = reversed(PurePath(name.lower()).suffixes)
    return next((suffix for suffix in suffixes if suffix not in COMPRESSED_SUFFIXES), "")


class Source:
    """A path, an open file or a pipe, whose start can be inspected before it is read.

    It can be read once. A method that is called with ``look=True`` only looks ahead, and consumes
    nothing.

    If `eager`, a pipe's lines are yielded as they arrive, so readers should not look far ahead.
    `partition` has the columns whose values are in the names of the file's folders. Readers of
    tables pass the rows that they cannot read to `bad_rows`.
    """

    def __init__(
        self,
        file: File,
        layout: Layout,
        eager: bool = False,
        partition: Mapping[str, str | None] | None = None,
        skip_bad_rows: bool = False,
    ) -> None:
        self.name = name_of(file)
        self.suffix = suffix_of(self.name)
        self.layout = layout
        self.partition = partition or {}
        self.eager = eager and not is_regular(file)
        self.bad_rows = BadRows(skip_bad_rows)
        self.has_bad_bytes = False
        self._file = file
        self._is_copy = False  # whether `_file` is a temporary copy
        self._encoding = layout.encoding
        self._kept: list[bytes] = []  # the chunks that were looked at, and are still to be read
        # The reader reports its position here. A method of this object would make a reference
        # cycle, which would keep the file open until the garbage collector ran.
        self._position = deque([0], maxlen=1)
        if isinstance(file, str | os.PathLike) or isinstance(file.read(0), bytes):
            self._rest: Iterator[bytes] = read_chunks(file, self.eager, self._position.append)
        else:
            self._rest = _encoded(file, self.name)
            self._encoding = "utf-8"

    @property
    def bytes_read(self) -> int:
        """How far into a regular file the reading has got, before decompression."""
        return self._position[0]

    @cached_property
    def head(self) -> bytes:
        """The first bytes, decompressed."""
        head = b""
        for chunk in self._look():
            head += chunk[: _START_BYTES - len(head)]
            if len(head) == _START_BYTES or self.eager:
                break
        return head

    @cached_property
    def start(self) -> str:
        """The first text. It may end anywhere, even in mid-character."""
        return b"".join(to_utf8(iter([self.head]), self.name, self._encoding, "replace")).decode()

    def text(self, look: bool = False, keep_returns: bool = False) -> Iterator[bytes]:
        """Yield the text as `to_utf8` does. If bad rows are skipped, bad bytes are marked."""
        chunks = self._look() if look else self._read()
        marks = self.bad_rows.skip
        text = to_utf8(chunks, self.name, self._encoding, self.layout.errors, keep_returns, marks)
        return map(self._watch_for_bad_bytes, text) if marks else text

    def _watch_for_bad_bytes(self, chunk: bytes) -> bytes:
        self.has_bad_bytes = self.has_bad_bytes or BAD_BYTES.encode() in chunk
        return chunk

    def unchecked_text(self) -> Iterator[bytes]:
        """Yield the text for a reader that checks the UTF-8 itself, which spares decoding it.

        Byte order marks and carriage returns may be left in it.
        """
        is_utf8 = check_encoding(self._encoding) == "utf-8" and b"\0" not in self.head[:4]
        has_line_feeds = b"\n" in self.head or b"\r" not in self.head
        if is_utf8 and has_line_feeds and self.layout.errors == "strict":
            return self._read()
        return (chunk.replace(BAD_BYTES.encode(), b"\xff") for chunk in self.text())

    def blocks(self, look: bool = False, keep_returns: bool = False) -> Iterator[list[str]]:
        """Yield the lines, as many at a time as have arrived."""
        return line_blocks(self.text(look, keep_returns), self.name)

    def lines(self, look: bool = False, keep_returns: bool = False) -> Iterator[str]:
        """Yield the lines."""
        return chain.from_iterable(self.blocks(look, keep_returns))

    def peek(self, count: int) -> list[str]:
        """Return the first lines."""
        return list(islice(self.lines(look=True), count))

    def path(self) -> PathLike:
        """Return the path of the decompressed bytes, for a reader that must seek."""
        if not is_regular(self._file) or is_compressed(str(self._file)):
            self._copy_to_disk()
        return str(self._file)

    def open(self) -> IO[bytes]:
        """Open `path()`, for a reader that may keep or map the file after this source has gone."""
        path = self.path()
        # Windows cannot remove a file that is open, but with this flag it does so on closing.
        flag = getattr(os, "O_TEMPORARY", 0) if self._is_copy else 0
        return open(path, "rb", opener=lambda name, flags: os.open(name, flags | flag))

    def _read(self) -> Iterator[bytes]:
        while self._kept:
            yield self._kept.pop(0)
        yield from self._rest

    def _look(self) -> Iterator[bytes]:
        """Yield the chunks from the start, without consuming them."""
        size = 0
        for n in count():
            if n == len(self._kept):
                if size > _KEPT_BYTES:
                    break
                if not (chunk := next(self._rest, b"")):
                    return
                self._kept.append(chunk)
            size += len(self._kept[n])
            yield self._kept[n]
        # The rest is too much to keep. The file is opened again, and the `size` bytes that have
        # been yielded are skipped.
        if not is_regular(self._file):
            self._copy_to_disk()
        for chunk in read_chunks(self._file):
            if size < len(chunk):
                yield chunk[max(size, 0) :]
            size -= len(chunk)

    def _copy_to_disk(self) -> None:
        handle, path = tempfile.mkstemp(prefix="fastmlp-")
        chunks = read_chunks(path)
        weakref.finalize(self, _remove_copy, path, chunks)
        with open(handle, "wb") as copy:
            copy.writelines(self._read())
        self._file = path
        self._rest = chunks
        self._is_copy = True


def _remove_copy(path: str, chunks: Generator[bytes, None, None]) -> None:
    chunks.close()
    with suppress(OSError):  # On Windows, a file from `open` removes itself.
        os.unlink(path)


def _encoded(file: IO[str], name: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, iter(lambda: file.read(CHUNK_BYTES), ""))
    except UnicodeError as error:
        raise ValueError(f"{name}: {error}; open it with the right encoding=") from None
