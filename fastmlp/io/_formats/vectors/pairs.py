"""Writes a matrix and its keys as two files, for NumPy or for TensorBoard's projector."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import write_array_header_1_0
from numpy.typing import NDArray

from fastmlp._util.display import printable
from fastmlp.io._files.replace import STDOUT, check_writable, replacing
from fastmlp.io._files.text import COMPRESSED_SUFFIXES
from fastmlp.io._formats.vectors.writing import float32_blocks

Keys = Sequence[str | int]


def _npy_parts(keys: Keys, vectors: NDArray[Any]) -> Iterator[bytes]:
    header: Any = {"descr": "<f4", "fortran_order": False, "shape": vectors.shape}
    write_array_header_1_0(start := BytesIO(), header)
    yield start.getvalue()
    for _, rows in float32_blocks(keys, vectors):
        yield rows.tobytes()


def _json_keys(keys: Keys) -> bytes:
    # ASCII reads back the same under any locale's default encoding.
    return json.dumps(keys, indent=0).encode("ascii") + b"\n"


def _npy_agrees(matrix: str, keys: str) -> bool:
    listed = json.loads(Path(keys).read_bytes())
    return isinstance(listed, list) and len(listed) == len(np.load(matrix, mmap_mode="r"))


def _tsv_parts(keys: Keys, vectors: NDArray[Any]) -> Iterator[bytes]:
    if vectors.shape[1] < 2:
        raise ValueError("the projector needs vectors of size 2 or more")
    # Nine digits round-trip a float32.
    line = b"\t".join([b"%.9g"] * vectors.shape[1]) + b"\n"
    for _, rows in float32_blocks(keys, vectors):
        yield b"".join(line % (*row,) for row in rows.tolist())


def _projector_labels(keys: Keys) -> bytes:
    """Return a label on each line, with no header, as the projector expects of a single column.

    The projector knows no quoting. It takes a first line with a tab for a header and skips blank
    lines, and either would put the later labels on the wrong points.
    """
    labels = (printable(str(key)) for key in keys)
    # JavaScript also counts the byte order mark as white space.
    shown = (label if label.replace("\ufeff", "").strip() else ascii(label) for label in labels)
    return "".join(label + "\n" for label in shown).encode()


def _tsv_agrees(matrix: str, keys: str) -> bool:
    with open(matrix, "rb") as rows, open(keys, "rb") as labels:
        # Labels that have a tab are a table with further columns, which we never write.
        return all(b"\t" not in label for _, label in zip(rows, labels, strict=True))


class Pair(NamedTuple):
    """A format that keeps the keys in a second file, which is named after the first."""

    suffix: str
    keys_suffix: str
    matrix_parts: Callable[[Keys, NDArray[Any]], Iterator[bytes]]
    keys_text: Callable[[Keys], bytes]
    agrees: Callable[[str, str], bool]  # whether two existing files have the same number of rows

    def keys_path(self, path: str) -> str:
        """Return where the keys go, having checked that no unrelated file would be replaced."""
        is_stream = path == STDOUT or (os.path.exists(path) and not os.path.isfile(path))
        if is_stream or Path(path).suffix in COMPRESSED_SUFFIXES:
            raise ValueError(
                f"this format is two plain files, so it cannot be written to {path}; give a name "
                f"that ends in {self.suffix}"
            )
        stem = path[: -len(self.suffix)] if path.lower().endswith(self.suffix) else path
        check_writable(keys := stem + self.keys_suffix)
        if not os.path.lexists(keys):
            return keys
        with suppress(OSError, ValueError, EOFError, TypeError):
            if os.path.isfile(keys) and self.agrees(path, keys):
                return keys
        raise ValueError(
            f"the keys would replace {keys}, which does not hold the keys of an earlier {path}; "
            "move that file, or choose another output"
        )

    def write(self, path: str, keys: Keys, vectors: NDArray[Any]) -> None:
        """Write both files. Neither is replaced until both are whole and on the disk."""
        contents = {
            self.keys_path(path): iter([self.keys_text(keys)]),
            # The last is renamed first. It is the one that Windows may refuse, if it is mapped.
            path: self.matrix_parts(keys, vectors),
        }
        with ExitStack() as renaming:
            for name, parts in contents.items():
                with open(renaming.enter_context(replacing(name)), "wb") as file:
                    file.writelines(parts)
                    file.flush()
                    os.fsync(file.fileno())


PAIRS = {
    "npy": Pair(".npy", ".keys.json", _npy_parts, _json_keys, _npy_agrees),
    "projector": Pair(".tsv", ".metadata.tsv", _tsv_parts, _projector_labels, _tsv_agrees),
}
