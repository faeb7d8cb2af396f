"""Vector files in the word2vec text and binary formats, and GloVe's headerless text."""

import bz2
import gzip
import itertools
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import warn
from fastmlp.io._model_file import begins_as_model
from fastmlp.io._replace import replacing
from fastmlp.io._text import (
    MAX_RUN_BYTES,
    PathLike,
    check_encoding,
    name_of,
    numbered_lines,
    read_chunks,
    to_utf8,
)

# A key, and its numbers as little-endian float32.
Rows = Iterator[tuple[str, bytes]]

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HEADER = r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*"
_NUMBER = re.compile(rb"[-+]?([0-9.,]+(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
# A key may hold spaces, but one that ends like this has swallowed a coordinate.
_ENDS_IN_COORDINATE = re.compile(r"[ \t]-?[0-9]+\.[0-9]{3,}(e[-+]?[0-9]+)?$")
_ENDS_IN_NUMBER = re.compile(r"[ \t]-?[0-9]+(\.[0-9]*)?$")


def write_vectors(
    path: PathLike,
    keys: Sequence[str | int],
    vectors: NDArray[np.float32],
    binary: bool,
    header: bool = True,
) -> None:
    """Write a word2vec file, compressed if its name ends in .gz, .bz2 or .xz."""
    forbidden = re.compile(r"[ \n]" if binary else r"[\r\n]|\s\Z|\A\Z", re.ASCII)
    numbers = b" ".join([b"%.9g"] * vectors.shape[1]) + b"\n"  # nine digits round-trip a float32
    opener = COMPRESSORS.get(Path(path).suffix, open)
    with replacing(path) as temporary, opener(temporary, "wb") as file:
        if header:
            file.write(b"%d %d\n" % vectors.shape)
        for key, row in zip(map(str, keys), vectors.astype("<f4", copy=False), strict=True):
            if forbidden.search(key):
                raise ValueError(
                    f"the key {key!r:.60} would not survive the word2vec "
                    f"{'binary' if binary else 'text'} format, because of its spaces or line "
                    "breaks; save() keeps any key"
                )
            file.write(
                key.encode() + b" " + (row.tobytes() if binary else numbers % (*row.tolist(),))
            )


def read_vectors(
    path: PathLike, encoding: str = "utf-8", errors: str = "strict", limit: int | None = None
) -> tuple[list[str], NDArray[np.float32]]:
    """Return the keys and vectors of a file whose format is told from its content."""
    name, encoding = name_of(path), check_encoding(encoding, errors)
    chunks = read_chunks(path)
    head = next(chunks, b"")
    first_line, _, body = head.partition(b"\n")
    header = re.fullmatch(_HEADER.encode(), first_line)
    count: int | None
    if header and _is_binary(body, int(header[2])):
        count, dim = int(header[1]), int(header[2])
        rows = _binary_rows(itertools.chain([body], chunks), name, dim, encoding, errors)
    elif begins_as_model(head):
        raise ValueError(
            f"{name} is a model file, which fastmlp.load opens, uncompressed and by path"
        )
    elif head.startswith((b"\x80", b"\xba\x16\x4f\x2f")):
        raise ValueError(
            f"{name} is a gensim pickle or a fastText model; give the file that gensim's "
            "wv.save_word2vec_format writes, or fastText's .vec"
        )
    else:
        text = to_utf8(itertools.chain([head], chunks), name, encoding, errors)
        count, dim, rows = _open_text(text, name)
    if not 0 < dim <= MAX_RUN_BYTES // 4:
        raise ValueError(f"{name} is not a vector file: its first line gives {dim} dimensions")

    # Memory grows with the rows found, whatever the header claims.
    keys: dict[str, None] = {}
    data, n_rows = bytearray(), 0
    for key, numbers in itertools.islice(rows, limit):
        n_rows += 1
        if key not in keys:
            keys[key] = None
            data += numbers
    if count is not None and n_rows != count and (n_rows != limit or n_rows > count):
        raise ValueError(f"{name} ends after row {n_rows:,}, but its header promises {count:,}")
    vectors = np.frombuffer(data, "<f4").reshape(-1, dim)
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        raise ValueError(f"{name}, row {row + 1} ({list(keys)[row]!r:.60}): holds nan or infinity")
    if n_rows > len(keys):
        warn(f"{name} repeats a key in {n_rows - len(keys):,} rows; the first of each is kept")
    return list(keys), vectors


def _is_binary(body: bytes, dim: int) -> bool:
    fields = body.lstrip().partition(b"\n")[0].split()[1:]
    if not fields or not _NUMBER.fullmatch(fields[-1]):
        return True
    if len(fields) >= dim and all(map(_NUMBER.fullmatch, fields[-dim:])):
        return False
    return re.search(rb"[\0-\x08\x0e-\x1f]", body[:4096]) is not None


def _binary_rows(chunks: Iterator[bytes], name: str, dim: int, encoding: str, errors: str) -> Rows:
    data, row, damaged = b"", 0, 0
    for chunk in chunks:
        data, at = data + chunk, 0
        while 0 <= (space := data.find(b" ", at)) < len(data) - 4 * dim:
            key = data[at:space].lstrip(b"\n")  # word2vec.c ends each row with a line feed
            at, row = space + 1 + 4 * dim, row + 1
            try:
                text = key.decode(encoding, errors)
            except UnicodeDecodeError as error:
                # word2vec.c cuts long words at a byte count, in mid-character.
                if error.reason != "unexpected end of data":
                    raise ValueError(
                        f"{name}, row {row}: the key is not valid {encoding}; the header's "
                        "dimension is wrong, or the file needs encoding= or --encoding"
                    ) from None
                text, damaged = key.decode(encoding, "replace"), damaged + 1
            yield text, data[space + 1 : at]
        data = data[at:]
        if len(data) > 2 * MAX_RUN_BYTES:
            break
    if data.strip():
        raise ValueError(f"{name}, row {row + 1}: cut short, or the header's dimension is wrong")
    if damaged:
        warn(f"{name}: {damaged:,} keys were cut in mid-character, and now end in U+FFFD")


def _ending_checked(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    last = b"\n"
    for chunk in chunks:
        last = chunk[-1:] or last
        yield chunk
    if not last.isspace():
        warn(f"{name} does not end in a line break, so its last number may be cut short")


def _open_text(chunks: Iterator[bytes], name: str) -> tuple[int | None, int, Rows]:
    """Return the promised row count, if any, the dimension and the rows."""
    lines = numbered_lines(_ending_checked(chunks, name), name)
    first = next(lines, None)
    if first is None:
        raise ValueError(f"{name} is empty")
    if header := re.fullmatch(_HEADER, first[1]):
        return int(header[1]), int(header[2]), _text_rows(lines, name, int(header[2]))
    fields = first[1].encode().split()[1:]
    dim = len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(fields))))
    return None, dim, _text_rows(itertools.chain([first], lines), name, dim)


def _text_rows(lines: Iterator[tuple[int, str]], name: str, dim: int) -> Rows:
    doubtful, n_rows = [], 0
    for number, line in lines:
        # Split as bytes: a key may be or end in a no-break space, which str would strip.
        raw_key, *fields = line.encode().rsplit(None, dim)
        key = raw_key.decode()
        try:
            if len(fields) < dim or _ENDS_IN_COORDINATE.search(key):
                raise ValueError(f"it has {len(line.split())} fields")
            with np.errstate(over="ignore"):
                numbers = np.array(fields, "<f4").tobytes()
        except ValueError as error:
            raise ValueError(
                f"{name}, line {number}: expected a key and {dim} numbers, but {error!s:.100}"
            ) from None
        n_rows += 1
        if _ENDS_IN_NUMBER.search(key):
            doubtful.append(f"line {number}: the key {key!r:.60} ends in a number")
        yield key, numbers
    if len(doubtful) == n_rows > 1:
        raise ValueError(f"{name}, {doubtful[0]}, as all do: rows have more than {dim} numbers")
    if doubtful:
        warn(f"{name}, {doubtful[0]}; check that the row does not have more than {dim} numbers")
