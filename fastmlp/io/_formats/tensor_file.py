"""Reads and writes safetensors a block at a time, since the library copies whole arrays."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._formats.array_file import AnyArray, ArrayFile, as_bytes, row_blocks

_MAX_HEADER_BYTES = 100_000_000
_DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"{kind}{8 * n}": np.dtype(f"<{kind.lower()}{n}") for kind in "IU" for n in (1, 2, 4, 8)},
    **{f"F{8 * n}": np.dtype(f"<f{n}") for n in (2, 4, 8)},
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def pack_json(items: Sequence[Any]) -> NDArray[np.uint8]:
    """Return a list as a tensor of JSON, since a safetensors header holds at most 100 MB."""
    text = json.dumps(items, ensure_ascii=False, separators=(",", ":"), default=int)
    return np.frombuffer(text.encode("utf-8", "surrogatepass"), np.uint8)


def _heading(name: str, array: AnyArray) -> bytes:
    return f"{name} {array.dtype.name} {list(array.shape)}".encode()


def checksum(description: str, tensors: Mapping[str, AnyArray]) -> str:
    """Return the checksum that docs/reference/file-formats.md defines."""
    crc = zlib.crc32(description.encode())
    for name, array in sorted(tensors.items()):
        crc = zlib.crc32(_heading(name, array), crc)
        for block in row_blocks(array):
            crc = zlib.crc32(as_bytes(array[block]), crc)
    return f"crc32:{crc:08x}"


def write_tensors(file: IO[bytes], tensors: Mapping[str, AnyArray], description: str) -> None:
    """Write the tensors, then the header before them.

    The checksum is taken of each block as it is written, so the file is whole even if training
    changes the arrays meanwhile.
    """
    layouts = _lay_out(tensors)
    crc = zlib.crc32(description.encode())
    start = len(_header(layouts, description, crc))
    for name, array in sorted(tensors.items()):
        crc = zlib.crc32(_heading(name, array), crc)
        file.seek(start + layouts[name]["data_offsets"][0])
        for block in row_blocks(array):
            data = as_bytes(np.array(array[block], order="C"))
            crc = zlib.crc32(data, crc)
            file.write(data)
    file.seek(0)
    file.write(_header(layouts, description, crc))


def file_size(tensors: Mapping[str, AnyArray], description: str) -> int:
    """Return the bytes that `write_tensors` writes."""
    layouts = _lay_out(tensors)
    end: int = max(layout["data_offsets"][1] for layout in layouts.values())
    return len(_header(layouts, description, 0)) + end


def _lay_out(tensors: Mapping[str, AnyArray]) -> dict[str, Any]:
    """Place the tensors with the widest type first, which keeps each aligned."""
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0]))
    layouts = {}
    end = 0
    for name, array in ordered:
        if array.dtype not in _NAMES:
            raise TypeError(f"a model file cannot hold {name!r}, whose type is {array.dtype}")
        start, end = end, end + array.dtype.itemsize * math.prod(array.shape)
        layout = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": [start, end]}
        layouts[name] = layout
    return layouts


def _header(layouts: dict[str, Any], description: str, crc: int) -> bytes:
    metadata = {"fastmlp": description, "checksum": f"crc32:{crc:08x}"}
    text = json.dumps({"__metadata__": metadata, **layouts}, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    if len(text) > _MAX_HEADER_BYTES:
        raise ValueError("the settings take over 100 MB, which a model file cannot hold; pickle")
    return len(text).to_bytes(8, "little") + text


class TensorFile:
    """An open file that safetensors has checked. Replacing its path does not affect it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
        self.metadata: dict[str, str] = header.pop("__metadata__", None) or {}
        self.header = header
        self.start = 8 + size

    def _layouts(self) -> Iterator[tuple[str, np.dtype[Any], tuple[int, ...], int, int]]:
        for name, entry in self.header.items():
            start, stop = (self.start + at for at in entry["data_offsets"])
            shape = tuple(entry["shape"])
            # The file's size limits the shape of any tensor but an empty one, so that is checked
            # here.
            if not shape or (start == stop and max(shape) >> 31):
                raise ValueError(f"its tensor {name!r} has the impossible shape {shape}")
            yield name, _DTYPES[entry["dtype"]], shape, start, stop

    def mapped(self, mode: Any) -> dict[str, NDArray[Any]]:
        """Map each tensor into memory."""
        data = np.memmap(self.file, np.uint8, mode)
        return {
            name: data[start:stop].view(dtype).reshape(shape)
            for name, dtype, shape, start, stop in self._layouts()
        }

    def unread(self) -> Iterator[tuple[str, ArrayFile]]:
        """Yield each tensor, left in the file."""
        for name, dtype, shape, start, _ in self._layouts():
            yield name, ArrayFile.within(self.file, str(self.file.name), dtype, shape, start)

    def numbers(self, name: str) -> NDArray[Any]:
        """Read one tensor of another program's file. NumPy lacks bfloat16, so that is widened."""
        entry = self.header[name]
        kind, (start, stop) = entry["dtype"], entry["data_offsets"]
        if (dtype := _DTYPES.get("U16" if kind == "BF16" else kind)) is None:
            raise ValueError(f"its tensor {name!r} has the type {kind}, which is not read")
        self.file.seek(self.start + start)
        values = np.fromfile(self.file, dtype, (stop - start) // dtype.itemsize)
        if kind == "BF16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.reshape(entry["shape"])
