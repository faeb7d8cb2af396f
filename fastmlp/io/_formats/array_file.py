"""An array that stays in a file."""

import math
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmlp.io._files.text import PathLike

_BLOCK_BYTES = 1 << 22
_MOST_READ = 1 << 30  # macOS refuses 2 GiB at once


class ArrayFile:
    """An array in a file, whose rows are read only when they are sliced.

    `place` names the file or its folder in messages, and `offset` is where the array begins in the
    file.
    """

    def __init__(
        self, file: Any, place: str, dtype: DTypeLike, shape: tuple[int, ...], offset: int = 0
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = shape
        self._file = file
        self._place = place
        self._offset = offset
        self._row_bytes = self.dtype.itemsize * math.prod(shape[1:])
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, file.close)

    @classmethod
    def temporary(cls, folder: PathLike | None, dtype: DTypeLike, *row_shape: int) -> Self:
        """Return an empty array in an anonymous file, which is deleted along with the array."""
        place = tempfile.gettempdir() if folder is None else os.fspath(folder)
        try:
            os.makedirs(place, exist_ok=True)
            return cls(
                tempfile.TemporaryFile(dir=place, buffering=0), place, dtype, (0, *row_shape)
            )
        except OSError as error:
            raise _explain(error, place) from None

    @classmethod
    def within(
        cls, file: IO[bytes], place: str, dtype: DTypeLike, shape: tuple[int, ...], offset: int
    ) -> Self:
        """Return an array that lies in an open file, and can be read after that is closed."""
        duplicate = os.fdopen(os.dup(file.fileno()), "rb", buffering=0)
        return cls(duplicate, place, dtype, shape, offset)

    def __len__(self) -> int:
        return self.shape[0]

    def write(self, start: int, rows: NDArray[Any]) -> None:
        """Write rows from position `start` on."""
        data = as_bytes(np.asarray(rows, self.dtype))
        with self._lock:
            try:
                self._file.seek(self._offset + self._row_bytes * start)
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                raise _explain(error, self._place) from None
            self.shape = (max(len(self), start + len(rows)), *self.shape[1:])

    def append(self, rows: NDArray[Any]) -> int:
        """Write rows at the end, and return where they begin."""
        self.write(start := len(self), rows)
        return start

    def reserve(self, n_rows: int) -> None:
        """Extend the array with zeros, and allocate their disk space, as a writable map needs."""
        first = len(self)
        self.shape = (n_rows, *self.shape[1:])
        if sys.platform == "linux":
            os.posix_fallocate(self._file.fileno(), self._offset, self._row_bytes * n_rows)
        else:
            for block in row_blocks(self):
                start = max(first, block.start)
                self.write(start, np.zeros((max(0, block.stop - start), *self.shape[1:])))

    def mapped(self) -> NDArray[Any]:
        """Return a read-only map, which takes memory only for the rows that are read."""
        return np.asarray(self.memmap("r"))

    def memmap(self, mode: Any) -> NDArray[Any]:
        """Return a map in one of NumPy's modes."""
        if not math.prod(self.shape):
            return self[:]
        return np.memmap(self._file, self.dtype, mode, self._offset, self.shape)

    def __getitem__(self, part: slice) -> NDArray[Any]:
        """Return a new array of these rows. Any thread may call this."""
        if self._file.closed:
            raise ValueError("this Corpus is closed")
        start, stop, _ = part.indices(len(self))
        rows = np.empty((max(0, stop - start), *self.shape[1:]), self.dtype)
        data = as_bytes(rows)
        offset = self._offset + self._row_bytes * start
        while data:
            if hasattr(os, "preadv"):
                # Without seeking, because forked processes share the file position.
                count = os.preadv(self._file.fileno(), [data[:_MOST_READ]], offset)
            else:
                with self._lock:
                    self._file.seek(offset)
                    count = self._file.readinto(data)
            if not count:
                raise OSError(f"the data in {self._place} was cut short")
            data, offset = data[count:], offset + count
        return rows


AnyArray = NDArray[Any] | ArrayFile


def as_bytes(array: NDArray[Any]) -> memoryview:
    """Return an array's elements in order, copied only if they are not contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def row_blocks(array: Any) -> Iterator[slice]:
    """Cut the rows of an array, or of what has a dtype and a shape, into blocks of a few MB."""
    step = max(1, _BLOCK_BYTES // max(1, array.dtype.itemsize * math.prod(array.shape[1:])))
    return (slice(start, min(start + step, len(array))) for start in range(0, len(array), step))


def _explain(error: OSError, folder: str) -> OSError:
    # Not every caller has cache_dir, but all use TMPDIR when no folder is given.
    option = "TMPDIR" if folder == tempfile.gettempdir() else "cache_dir= or --cache-dir"
    advice = f"for a temporary file (choose another folder with {option})"
    return OSError(error.errno, f"{error.strerror} {advice}", folder)
