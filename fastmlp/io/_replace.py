"""Writes a file so that a failure leaves the old one as it was."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastmlp.io._text import PathLike


def check_writable(path: PathLike) -> None:
    """Raise the error that writing to `path` would, before long work is spent on it."""
    target = Path(path).resolve()
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, "Is a folder, not a file", os.fspath(path))
    if not target.parent.is_dir() and not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.fspath(Path(path).parent))
    if not _is_stream(path) and not (
        os.access(target.parent, os.W_OK) and (not target.exists() or os.access(target, os.W_OK))
    ):
        raise PermissionError(errno.EACCES, "Cannot write there", os.fspath(path))


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that, once written, is flushed and takes the place of `path`."""
    check_writable(path)
    if _is_stream(path):
        # A pipe or a device is written to, never replaced.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "output")
            with open(Path(folder, "output"), "rb") as written, open(path, "wb") as stream:
                shutil.copyfileobj(written, stream)
        return

    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        temporary.touch(exist_ok=False)
        # Taken now, with the umask applied: some writers leave a mode of their own.
        mode = stat.S_IMODE((target if target.exists() else temporary).stat().st_mode)
        yield temporary
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        temporary.chmod(mode)
        temporary.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
