"""The arrays that gensim saves beside its pickle, as NAME.npy or, compressed, NAME.npz."""

import math
import os
import re
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from errno import EINVAL
from typing import IO

from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.io._formats.gensim.values import dtype_of

_MOST_HEADER_BYTES = 1 << 12
# NumPy's own reader evaluates the header as Python.
_HEADER = re.compile(
    rb"\x93NUMPY(?:\x01\0..|[\x02\x03]\0....)\{'descr': '([<>|][biuf]\d)', 'fortran_order': False, "
    rb"'shape': \((\d{1,18}),(?: (\d{1,18}))?\), \} *\n",
    re.DOTALL,
)


def open_side_file(stem: str, compressed: bool) -> tuple[str, ArrayFile]:
    """Return the file's name and its array, unread. The other suffix serves if one is missing."""
    suffixes = (".npz", ".npy") if compressed else (".npy", ".npz")
    paths = [stem + suffix for suffix in suffixes]
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        raise ValueError(
            f"its array in {paths[0]} is missing; gensim saves large arrays in files of their own, "
            "which must be copied and renamed along with the model"
        )
    file: IO[bytes]
    with ExitStack() as on_error:
        if path.endswith(".npz"):
            _unpack(path, file := on_error.enter_context(tempfile.TemporaryFile()))
        else:
            file = on_error.enter_context(open(path, "rb"))
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        array = ArrayFile(file, path, *_layout(path, file, size))
        on_error.pop_all()
    return path, array


def _layout(path: str, file: IO[bytes], size: int) -> tuple[str, tuple[int, ...], int]:
    """Return the array's type, shape and offset, if they account for every byte."""
    if not (header := _HEADER.match(file.read(_MOST_HEADER_BYTES))):
        raise ValueError(f"{path} is not an array of numbers as gensim saves one")
    code = header[1].decode()
    shape = tuple(map(int, filter(None, header.groups()[1:])))
    if size != (wanted := header.end() + math.prod(shape) * dtype_of(code).itemsize):
        raise ValueError(f"{path} is damaged or cut short: it has {size:,} bytes, not {wanted:,}")
    return code, shape, header.end()


def _unpack(path: str, copy: IO[bytes]) -> None:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("val.npy") as packed:
            _layout(path, packed, archive.getinfo("val.npy").file_size)
            packed.seek(0)
            shutil.copyfileobj(packed, copy)
    except Exception as error:  # Each decompressor has error classes of its own.
        # An operating system error is raised as it is, except EINVAL, which comes from seeking to a
        # damaged offset.
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, EINVAL):
            raise
        cause = str(error) if path in str(error) else f"{path} is damaged or cut short ({error})"
        raise ValueError(cause) from None
