"""Divides text files among MPI ranks."""

import codecs
import io
import itertools
import os
import re
import zlib
from collections.abc import Iterator

from fastmlp._util.team import Team
from fastmlp.io._files.text import CHUNK_BYTES, File, is_plain, is_regular
from fastmlp.text._sources import FileList, Prose, TextBlock


class ShardReader:
    """Reads this rank's shard of files. `is_divided` is set if all ranks had the same ones."""

    def __init__(self, team: Team) -> None:
        self.team, self.is_divided = team, False

    def blocks(
        self, prose: Prose, files: FileList, limit: int | None = None
    ) -> Iterator[TextBlock]:
        """Yield this rank's part of `prose.blocks`. Ranks with different files read their own."""
        self.is_divided = self.team.size > 1 and all_have(self.team, files)
        if self.is_divided:
            return _read_shard(self.team, prose, files, limit)
        return prose.blocks(files, limit)


def _read_shard(
    team: Team, prose: Prose, files: FileList, limit: int | None
) -> Iterator[TextBlock]:
    assigned, plain, indivisible, encoding = FileList(), [], [], prose.layout.encoding
    can_cut = limit is None and "\n a".encode(encoding) == b"\n a" and not _has_state(encoding)
    for file in files:
        if not is_regular(file):  # standard input and pipes reach rank 0 alone
            assigned += [file] if team.rank == 0 or not isinstance(file, str | os.PathLike) else []
        elif can_cut and is_plain(str(file)) and not prose.has_columns(file):
            plain.append((str(file), os.path.getsize(str(file))))
        else:
            indivisible.append((file, os.path.getsize(str(file))))
    assigned += _ranges(plain, team)
    whole = FileList(file for file, _ in sorted(indivisible, key=lambda item: -item[1]))
    if len(whole) >= team.size:
        return prose.blocks(FileList(assigned + whole[team.rank :: team.size]), limit)
    # There are fewer such files than ranks, and they cannot be entered in the middle. So every
    # rank reads them all, and keeps its turn of the blocks.
    mine = itertools.islice(_whole_lines(prose.blocks(whole, limit)), team.rank, None, team.size)
    return itertools.chain(prose.blocks(assigned, limit), mine)


def all_have(team: Team, files: FileList) -> bool:
    """Return whether every rank was given the same files, or copies of them."""

    def agree(value: object) -> bool:
        return all(other == value for other in team.gather(value))

    paths = [str(file) for file in files if is_regular(file)]
    stats = list(map(os.stat, paths))
    if not agree((len(files), paths, [stat.st_size for stat in stats])):
        return False
    # One name may be a different shard on each machine. Only reading them can tell.
    identities = [(stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    return agree(identities) or agree(list(map(_checksum, paths)))


def _checksum(path: str) -> int:
    crc = 0
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return crc


def _has_state(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("iso2022", "hz", "utf-7"))


def _whole_lines(blocks: Iterator[TextBlock]) -> Iterator[TextBlock]:
    rest = b""
    for block in blocks:
        if not isinstance(block, bytes):
            yield block
            continue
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
            if found := re.search(b"\n", chunk) or re.search(b"\r", chunk):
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
