"""Writes a file so that a failure leaves the old one as it was."""

import errno
import io
import itertools
import os
import shutil
import stat
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from xopen import xopen

from fastmlp.io._files.text import COMPRESSED_SUFFIXES, PathLike

# This path is written through its descriptor, since it may be a file that the shell is appending
# to.
STDOUT = "/dev/stdout"
# A temporary file's name has this many characters of its target's, so that it fits in 255 bytes.
_LONGEST_NAME = 50
# Given no data, Python's Zstandard file writes no bytes, which readers take for a damaged file.
_EMPTY_FRAME = bytes.fromhex("28b52ffd 20 00 010000")


def check_writable(path: PathLike) -> None:
    """Raise the error that writing to `path` would, before long work is spent on it."""
    if path == STDOUT:
        return
    target = Path(path).resolve()
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, "Is a folder, not a file", os.fspath(path))
    if not target.parent.is_dir() and not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.fspath(Path(path).parent))
    if not _is_stream(path) and not (
        os.access(target.parent, os.W_OK) and (not target.exists() or os.access(target, os.W_OK))
    ):
        raise PermissionError(errno.EACCES, "Cannot write there", os.fspath(path))


def check_room(sizes: Iterable[tuple[PathLike | None, int]]) -> None:
    """Refuse files that will not fit on their disks, given the least bytes that each takes."""
    needed = Counter[int]()
    for path, size in sizes:
        if path is None or path == STDOUT or _is_stream(path):
            continue
        folder = Path(path).resolve().parent
        # Vectors are close to random, so no compressor halves them.
        size //= 2 if Path(path).suffix in COMPRESSED_SUFFIXES else 1
        needed[disk := folder.stat().st_dev] += size
        usage = shutil.disk_usage(folder)
        # Some network and FUSE file systems report no size at all.
        if usage.total and needed[disk] > usage.free:
            why = (
                f"{needed[disk] / 1e6:,.2f} MB are needed, and {usage.free / 1e6:,.2f} MB are free"
            )
            raise OSError(errno.ENOSPC, f"No space left on device: {why}", os.fspath(path))
        with suppress(ImportError):
            import resource

            if 0 <= (most := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) < size:
                why = f"it needs {size:,} bytes, and this process may write {most:,}"
                raise OSError(errno.EFBIG, f"File too large: {why}", os.fspath(path))


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that, once written, is flushed and takes the place of `path`."""
    check_writable(path)
    if path == STDOUT or _is_stream(path):
        # A pipe or a device is written to, never replaced.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "output")
            where = os.dup(1) if path == STDOUT else path
            with open(where, "wb") as stream, open(Path(folder, "output"), "rb") as written:
                shutil.copyfileobj(written, stream)
        return

    target = Path(path).resolve()
    try:
        with _temporary_beside(target) as temporary:
            mode = stat.S_IMODE((target if target.exists() else temporary).stat().st_mode)
            # The old file's permissions apply from the start, so private data are never exposed.
            temporary.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
            yield temporary
            with open(temporary, "rb+") as file:
                os.fsync(file.fileno())
            temporary.chmod(mode)
            _move(temporary, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _move(temporary: Path, target: Path) -> None:
    try:
        temporary.replace(target)
    except PermissionError:
        if os.name != "nt":
            raise
        why = "Windows cannot replace a file that is open or mapped; close it, or use another name"
        raise PermissionError(errno.EACCES, why) from None


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a file that replaces `path`. It is compressed if the name's suffix says so."""
    suffix = Path(path).suffix
    with replacing(path) as temporary, open(temporary, "wb") as file:
        if suffix not in COMPRESSED_SUFFIXES:
            yield file
            return
        with xopen(file, "wb", 6, threads=0, format=suffix[1:]) as compressing:
            yield compressing
        if not file.tell():
            file.write(compressed(b"", suffix))


def compressed(data: bytes | memoryview, suffix: str) -> bytes | memoryview:
    """Compress data in the format that the suffix names, at its default level. "" means none.

    Each format allows compressed parts to be concatenated, so threads can compress them separately.
    """
    if not suffix:
        return data
    if suffix == ".zst" and not data:
        return _EMPTY_FRAME
    with xopen(packed := io.BytesIO(), "wb", threads=0, format=suffix[1:]) as compressing:
        compressing.write(data)
    return packed.getvalue()


def scratch_file(path: PathLike) -> IO[bytes]:
    """Return an anonymous temporary file, for data that will end up in `path`.

    It is on the same disk as `path`, since the temporary folder is often small, or held in memory.
    """
    is_stream = path == STDOUT or _is_stream(path)
    return tempfile.TemporaryFile(dir=None if is_stream else Path(path).resolve().parent)


@contextmanager
def _temporary_beside(target: Path) -> Iterator[Path]:
    """Yield a new file beside `target`, and remove it afterwards unless it has been renamed.

    Its name is predictable, so that the next writer finds what a killed one left. It is locked
    while in use, which tells such a leftover from the file of a writer that is still running.
    """
    # The long names of shards often begin alike, so a checksum keeps their temporary names
    # distinct.
    name = target.name
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{zlib.crc32(os.fsencode(name)):08x}"
    for number in itertools.count():
        path = target.with_name(f".{name}.{number}.tmp")
        _remove_if_abandoned(path)
        with suppress(FileExistsError):
            file = open(path, "xb")  # noqa: SIM115
            identity = os.fstat(file.fileno())
            # Another writer may have removed it as a leftover before it was locked.
            if _lock(file) is not False and _is_at(identity, path):
                break
            file.close()
    with file:
        if os.name == "nt":  # Windows cannot rename an open file.
            file.close()
        try:
            yield path
        finally:
            if _is_at(identity, path):
                path.unlink()


def _remove_if_abandoned(path: Path) -> None:
    # Neither follow a link nor wait on a pipe. NFS only locks a file that is open for writing.
    flags = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with suppress(OSError), open(path, "rb+", opener=lambda name, _: os.open(name, flags)) as file:
        if _lock(file) and _is_at(os.fstat(file.fileno()), path):
            path.unlink()


def _lock(file: IO[bytes]) -> bool | None:
    """Return whether the lock was taken, or None where files cannot be locked."""
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (ImportError, OSError):
        return None
    return True


def _is_at(identity: os.stat_result, path: Path) -> bool:
    try:
        return os.path.samestat(identity, path.lstat())
    except FileNotFoundError:
        return False
