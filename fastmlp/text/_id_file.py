"""A stream of 32-bit word ids in a nameless temporary file."""

import os
import tempfile
import threading
import weakref

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._text import PathLike

Ids = NDArray[np.uint32]


class IdFile:
    """Read into memory a piece at a time, never mapped, so the process stays small."""

    def __init__(self, folder: PathLike | None) -> None:
        self.size = 0
        self._folder = tempfile.gettempdir() if folder is None else os.fspath(folder)
        try:
            os.makedirs(self._folder, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._explain(error) from None
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def _explain(self, error: OSError) -> OSError:
        advice = "for the encoded corpus (choose another folder with cache_dir= or --cache-dir)"
        return OSError(error.errno, f"{error.strerror} {advice}", self._folder)

    def write(self, start: int, ids: Ids) -> None:
        """Write ids from position `start` on."""
        data = ids.view(np.uint8).data
        with self._lock:
            try:
                self._file.seek(4 * start)
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                raise self._explain(error) from None
            self.size = max(self.size, start + len(ids))

    def read(self, start: int, stop: int) -> Ids:
        """Return a new array of the ids at start..stop-1. Any thread may call this."""
        if self._file.closed:
            raise ValueError("this Corpus is closed")
        ids = np.empty(min(stop, self.size) - start, np.uint32)
        data, offset = ids.view(np.uint8).data, 4 * start
        while data:
            if hasattr(os, "preadv"):
                # Without seeking, because forked processes share the file position.
                count = os.preadv(self._file.fileno(), [data], offset)
            else:
                with self._lock:
                    self._file.seek(offset)
                    count = self._file.readinto(data)
            if not count:
                raise OSError(f"the encoded corpus in {self._folder} was cut short")
            data, offset = data[count:], offset + count
        return ids
