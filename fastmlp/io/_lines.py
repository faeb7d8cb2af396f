"""A text file's lines, read once, with a look ahead to tell its format."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from fastmlp.io._text import PathLike, line_blocks, name_of, read_chunks, to_utf8


def _decoded(lines: list[bytes]) -> list[str]:
    # Files that were joined keep their byte order marks.
    text = b"\n".join([b"", *lines]).decode().replace("\n\ufeff", "\n")
    return text.split("\n")[1:]


class Lines:
    """Works on pipes too. `suffix` is the name's, without that of compression."""

    def __init__(self, path: PathLike, encoding: str = "utf-8", eager: bool = False) -> None:
        self.name, self._path, self._encoding = name_of(path), path, encoding
        suffixes = [
            s for s in PurePath(self.name.lower()).suffixes if s not in (".gz", ".bz2", ".xz")
        ]
        self.suffix = suffixes[-1] if suffixes else ""
        text = to_utf8(read_chunks(path, eager), self.name, encoding)
        self._rest = map(_decoded, line_blocks(text, self.name))
        self._ahead: deque[list[str]] = deque()

    def peek(self, count: int | None = None) -> list[str]:
        """Return the first lines, or all, and keep them to be read."""
        seen = sum(map(len, self._ahead))
        while (count is None or seen < count) and (block := next(self._rest, None)) is not None:
            self._ahead.append(block)
            seen += len(block)
        return [line for block in self._ahead for line in block][:count]

    def preview(self) -> Iterable[str]:
        """Return all lines, to go through any number of times. Only a pipe's are held in memory."""
        return _Preview(self, self._path, self._encoding)

    def blocks(self) -> Iterator[list[str]]:
        """Yield the lines, as many at a time as have arrived."""
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._rest

    def __iter__(self) -> Iterator[str]:
        return (line for block in self.blocks() for line in block)


@dataclass(frozen=True)
class _Preview:
    lines: Lines
    path: PathLike
    encoding: str

    def __iter__(self) -> Iterator[str]:
        can_reopen = self.path != "-" and os.path.isfile(self.path)
        yield from Lines(self.path, self.encoding) if can_reopen else self.lines.peek()
