"""Writes vectors in the word2vec text and binary formats."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._replace import writing
from fastmlp.io._text import PathLike


def write_counts(path: PathLike, keys: Sequence[str], counts: Sequence[int]) -> None:
    """Write a key and its count on each line."""
    with writing(path) as file:
        file.writelines(f"{key} {n}\n".encode() for key, n in zip(keys, counts, strict=True))


def write_vectors(
    path: PathLike,
    keys: Sequence[str],
    vectors: NDArray[np.float32],
    binary: bool,
    header: bool = True,
) -> None:
    """Write a word2vec file."""
    forbidden = re.compile(r"[ \n]" if binary else r"[\r\n]|\s\Z", re.ASCII)
    numbers = b" ".join([b"%.9g"] * vectors.shape[1]) + b"\n"  # nine digits round-trip a float32
    with writing(path) as file:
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
