"""Writes vectors in the word2vec text and binary formats."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._replace import replacing
from fastmlp.io._text import PathLike

COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file, mtime=0),  # with no name or time
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
}


@contextmanager
def _writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Yield a file that is compressed if its name ends in .gz, .bz2 or .xz."""
    wrap = COMPRESSORS.get(Path(path).suffix, nullcontext)
    with replacing(path) as temporary, open(temporary, "wb") as raw, wrap(raw) as file:
        yield file


def write_counts(path: PathLike, keys: Sequence[str], counts: Sequence[int]) -> None:
    """Write a key and its count on each line."""
    with _writing(path) as file:
        file.writelines(f"{key} {n}\n".encode() for key, n in zip(keys, counts, strict=True))


def write_vectors(
    path: PathLike,
    keys: Sequence[str],
    vectors: NDArray[np.float32],
    binary: bool,
    header: bool = True,
) -> None:
    """Write a word2vec file."""
    forbidden = re.compile(r"[ \n]" if binary else r"[\r\n]|\s\Z|\A\Z", re.ASCII)
    numbers = b" ".join([b"%.9g"] * vectors.shape[1]) + b"\n"  # nine digits round-trip a float32
    with _writing(path) as file:
        if header:
            file.write(b"%d %d\n" % vectors.shape)
        for key, row in zip(keys, vectors.astype("<f4", copy=False), strict=True):
            if forbidden.search(key):
                raise ValueError(
                    f"the key {key!r:.60} would not survive the word2vec "
                    f"{'binary' if binary else 'text'} format, because of its spaces or line "
                    "breaks; save() keeps any key"
                )
            file.write(
                key.encode() + b" " + (row.tobytes() if binary else numbers % (*row.tolist(),))
            )
