"""Writes vectors in the word2vec text and binary formats, or refuses what would not read back."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.display import log
from fastmlp.io._files.paths import check_outputs
from fastmlp.io._files.replace import writing
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.vectors.reading import (
    ENDS_IN_COORDINATE,
    ENDS_IN_NUMBER,
    FORMAT_BYTES,
    read_counts,
    read_vectors,
)

_UNSAFE_IN_BINARY = re.compile(r"[ \n\ud800-\udfff]")
_UNSAFE_IN_TEXT = re.compile(rf"[\r\n\ud800-\udfff]|\s\Z|{ENDS_IN_COORDINATE.pattern}", re.ASCII)


def write_vectors(
    path: PathLike,
    keys: Sequence[str],
    vectors: NDArray[Any],
    binary: bool,
    header: bool = True,
    counts: tuple[PathLike, NDArray[np.int64]] | None = None,
) -> None:
    """Write a word2vec file, and any `counts` to a second file. A failure replaces neither."""
    check_outputs([path, counts[0] if counts else None])
    check_keys(keys, binary)
    first_line = b"%d %d\n" % vectors.shape if header else b""
    _check_start(first_line, keys, vectors, binary)
    with ExitStack() as files:
        if counts:
            files.enter_context(writing(counts[0])).write(_count_lines(keys, counts[1]))
        file = files.enter_context(writing(path))
        file.write(first_line)
        file.writelines(_rows(keys, vectors, binary))
    log("saved {:,} vectors of size {} to {}", *vectors.shape, path)


def check_keys(keys: Sequence[str], binary: bool) -> None:
    """Raise if a word2vec file could not hold these keys."""
    for key in filter((_UNSAFE_IN_BINARY if binary else _UNSAFE_IN_TEXT).search, keys):
        raise ValueError(
            f"the key {key!r:.60} would not survive the word2vec {'binary' if binary else 'text'} "
            "format, because of its spaces, line breaks or surrogates; save() keeps any key"
        )
    if len(set(keys)) < len(keys):
        raise ValueError(
            f"two keys would both be written as {Counter(keys).most_common(1)[0][0]!r:.60}; "
            "save() keeps integers apart from strings"
        )


def float32_blocks(
    keys: Sequence[str | int], vectors: NDArray[Any]
) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield blocks of the rows and their numbers in float32, which must be finite."""
    for block in row_blocks(vectors):
        with np.errstate(over="ignore"):
            rows = vectors[block].astype("<f4", copy=False)
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            key = keys[block.start + int(finite.argmin())]
            raise ValueError(f"the vector for {key!r:.60} holds nan or infinity as float32")
        yield block, rows


def _rows(keys: Sequence[str], vectors: NDArray[Any], binary: bool) -> Iterator[bytes]:
    # Nine digits round-trip a float32.
    short = b" ".join([b"%.9g"] * vectors.shape[1]) + b"\n"
    # Trailing zeros tell the coordinates from a number that ends the key, as in "route 66".
    padded = b" ".join([b"%.8e"] * vectors.shape[1]) + b"\n"
    for block, rows in float32_blocks(keys, vectors):
        for key, row in zip(keys[block], rows, strict=True):
            if binary:
                yield key.encode() + b" " + row.tobytes()
            else:
                form = padded if ENDS_IN_NUMBER.search(key) else short
                yield key.encode() + b" " + form % (*row.tolist(),)


def _check_start(
    first_line: bytes, keys: Sequence[str], vectors: NDArray[Any], binary: bool
) -> None:
    """Read the first rows back, since a reader tells the format and the dimension from them."""
    # A row takes two bytes or more for each number.
    n_rows = min(len(keys), 2 + FORMAT_BYTES // (2 * vectors.shape[1]))
    start = first_line + b"".join(_rows(keys, vectors[:n_rows], binary))
    try:
        found, numbers = read_vectors(io.BytesIO(start), limit=n_rows)
        if found == keys[:n_rows] and np.array_equal(numbers, vectors[:n_rows].astype(np.float32)):
            return
        why = "its first rows would be misread"
    except ValueError as error:
        why = str(error)
    raise ValueError(f"such a word2vec file would not load ({why}); save() keeps any vectors")


def _count_lines(keys: Sequence[str], counts: NDArray[np.int64]) -> bytes:
    """Return a key and its count on each line."""
    pairs = zip(keys, counts.tolist(), strict=True)
    lines = "".join(f"{key} {count}\n" for key, count in pairs).encode()
    try:
        if np.array_equal(read_counts(io.BytesIO(lines), keys, "utf-8", "strict"), counts):
            return lines
        why = "a key would get another's count"
    except ValueError as error:
        why = str(error)
    raise ValueError(f"such an fvocab file would not load ({why}); save() keeps any counts")
