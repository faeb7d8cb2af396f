"""Divides text files among MPI ranks."""

import codecs
import io
import itertools
import os
import re
from collections.abc import Iterator

from fastmlp._team import Team
from fastmlp.io._text import CHUNK_BYTES, is_plain
from fastmlp.text._sources import File, Files, text_blocks


def share_of_blocks(
    team: Team, files: Files, encoding: str, errors: str, limit: int | None = None
) -> Iterator[bytes]:
    """Yield this rank's part of `text_blocks`. Ranks with different files read their own."""
    sizes = [_size(file) for file in files] if team.size > 1 else []
    listing = [
        (str(file) if size else None, size) for file, size in zip(files, sizes, strict=False)
    ]
    if team.size == 1 or any(other != listing for other in team.gather(listing)):
        return text_blocks(files, encoding, errors, limit)

    own, plain, packed = Files(), [], []
    can_cut = limit is None and "\n a".encode(encoding) == b"\n a" and not _has_state(encoding)
    for file, size in zip(files, sizes, strict=True):
        if size is None:  # standard input and pipes reach rank 0 alone
            own += [file] if team.rank == 0 or not isinstance(file, str | os.PathLike) else []
        elif can_cut and is_plain(str(file)):
            plain.append((str(file), size))
        else:
            packed.append((file, size))
    own += _ranges(plain, team)
    whole = Files(file for file, _ in sorted(packed, key=lambda item: -item[1]))
    if len(whole) >= team.size:
        return text_blocks(Files(own + whole[team.rank :: team.size]), encoding, errors, limit)
    # Too few to go round, and no way into the middle of one: each rank unpacks them all.
    dealt = _whole_lines(text_blocks(whole, encoding, errors, limit))
    mine = itertools.islice(dealt, team.rank, None, team.size)
    return itertools.chain(text_blocks(own, encoding, errors, limit), mine)


def _size(file: File) -> int | None:
    regular = isinstance(file, str | os.PathLike) and file != "-" and os.path.isfile(file)
    return os.path.getsize(str(file)) if regular else None


def _has_state(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("iso2022", "hz", "utf-7"))


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        lines, mark, after = (rest + block).rpartition(b"\n")
        yield lines + mark if mark else after + b"\n"
        rest = after if mark else b""


def _ranges(files: list[tuple[str, int]], team: Team) -> Iterator[File]:
    """Lay the files end to end, and yield what falls in this rank's equal part of the bytes."""
    total = sum(size for _, size in files)
    start, stop = (total * rank // team.size for rank in (team.rank, team.rank + 1))
    for path, size in files:
        if start <= 0 and stop >= size:
            yield path
        elif start < size and stop > 0:
            yield _Range(path, _boundary(path, start, size), _boundary(path, stop, size))  # type: ignore[misc]
        start, stop = start - size, stop - size


def _boundary(path: str, at: int, size: int) -> int:
    """Return where the next line begins, or if none does soon, the next token."""
    if not 0 < at < size:
        return min(max(at, 0), size)
    with open(path, "rb") as file:
        file.seek(at)
        while chunk := file.read(CHUNK_BYTES):
            if found := re.search(rb"[\r\n]", chunk):
                return at + found.end()
            if len(chunk) == CHUNK_BYTES and (found := re.search(rb"[ \t]", chunk)):
                return at + found.end()
            at += len(chunk)
    return size


class _Range(io.RawIOBase):
    """Some bytes of a file, as a file."""

    def __init__(self, path: str, start: int, stop: int) -> None:
        self.path, self.at, self.stop = path, start, max(start, stop)
        self.name = f"{path} (from byte {start:,})" if start else path

    def read(self, size: int = -1) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.at)
            data = file.read(min(size, self.stop - self.at))
        self.at += len(data)
        return data
