"""Reads vector files: the word2vec text and binary formats, and GloVe's headerless text."""

import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.vector_rows import Rows
from fastmlp._util.checks import warn
from fastmlp._util.cores import count_workers
from fastmlp._util.display import log
from fastmlp._util.errors import CutShortError
from fastmlp._util.threads import run_slices
from fastmlp.io._files.text import (
    MAX_RUN_BYTES,
    File,
    check_encoding,
    cut_after,
    name_of,
    read_chunks,
    read_lines,
    to_utf8,
)
from fastmlp.io._formats.model_file import begins_as_model, foreign_model

_HEADER = r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*"
_NUMBER = re.compile(rb"[-+]?([0-9.,]+(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
# A key may hold spaces, but one that ends like this has swallowed a coordinate.
ENDS_IN_COORDINATE = re.compile(r"[ \t]-?[0-9]+(\.[0-9]{3,}(e[-+]?[0-9]+)?|(\.[0-9]*)?e-[0-9]{2})$")
ENDS_IN_NUMBER = re.compile(r"[ \t]-?[0-9]+(\.[0-9]*)?$")
# word2vec.c cuts long words at a byte count. This is the start of a UTF-8 character at a key's end.
# A first byte alone, after ASCII, is more often a Latin-1 letter as in "café", unless the key is as
# long as those that the C tools cut: 58 bytes in word2phrase, and 98 in word2vec.
_CUT_CHARACTER = re.compile(
    rb"[\xc2-\xf4](?:(?<=[\xc2-\xdf])|(?<=[\x80-\xbf].)|(?<=[^ ]{58})"
    rb"|(?<=[\xe0-\xf4])[\x80-\xbf]|(?<=[\xf0-\xf4])[\x80-\xbf]{2}) "
)
# Text is told from binary by this many bytes after the header.
FORMAT_BYTES = 4096
# A file's last number is compared with the numbers in this many bytes before it.
_TAIL_BYTES = 1 << 16
# Numbers with this many decimals or more were written by a program, and not typed.
_LONG_DECIMALS = 4
# A first column of numbers this many times larger than the others holds keys, such as masses.
_MOST_SIZE_RATIO = 10
# More threads than this would wait for the one that reads the file.
_MAX_PARSERS = 4


class _Reader:
    """Gathers rows. It reserves no more than the file can hold, whatever the header claims."""

    def __init__(self, name: str, limit: int | None, file_bytes: int) -> None:
        self.name, self.limit = name, min(limit or sys.maxsize, sys.maxsize)
        self.file_bytes = file_bytes
        self.promised: int | None = None
        self.dim = 0
        self.keys: list[str] = []

    @property
    def wanted(self) -> int:
        return self.limit - len(self.keys)

    def expect(self, promised: int | None, dim: int) -> None:
        if not 0 < dim <= MAX_RUN_BYTES // 4:
            raise ValueError(
                f"{self.name} is not a vector file: its first line gives {dim} dimensions"
            )
        self.promised, self.dim = promised, dim
        rows = min(promised or 0, self.limit, self.file_bytes // (4 * dim))
        self.vectors = np.empty((rows, dim), np.float32)

    def add(self, keys: list[str], numbers: NDArray[np.float32]) -> None:
        if not np.isfinite(numbers).all():
            row = int(np.isfinite(numbers).all(axis=1).argmin())
            raise ValueError(
                f"{self.name}, row {len(self.keys) + row + 1} ({keys[row]!r:.60}): holds nan or "
                "infinity"
            )
        start, stop = len(self.keys), len(self.keys) + len(keys)
        if stop > len(self.vectors):
            self.vectors.resize((stop + stop // 16, self.dim), refcheck=False)
        self.vectors[start:stop] = numbers
        self.keys += keys

    def finish(self) -> tuple[list[str], NDArray[np.float32]]:
        keys, promised = self.keys, self.promised
        if promised not in (None, len(keys)) and (self.wanted or len(keys) > (promised or 0)):
            raise CutShortError(
                f"{self.name} ends after row {len(keys):,}, but its header promises {promised:,}"
            )
        vectors = self.vectors
        vectors.resize((len(keys), self.dim), refcheck=False)
        if repeats := len(keys) - len(set(keys)):
            warn(f"{self.name} repeats a key in {repeats:,} rows; the first of each is kept")
            first = {key: row for row, key in reversed(list(enumerate(keys)))}
            return list(dict.fromkeys(keys)), vectors[sorted(first.values())]
        return keys, vectors


def read_vectors(
    path: File, encoding: str = "utf-8", errors: str = "strict", limit: int | None = None
) -> tuple[list[str], NDArray[np.float32]]:
    """Return the keys and vectors of a file whose format is told from its content."""
    name, encoding = name_of(path), check_encoding(encoding, errors)
    size = os.path.getsize(path) if isinstance(path, str | os.PathLike) and path != "-" else 0
    reader, chunks = _Reader(name, limit, size), read_chunks(path)
    head = next(chunks, b"")
    first_line, _, body = head.partition(b"\n")
    header = re.fullmatch(_HEADER.encode(), first_line)
    if header and _is_binary(body, int(header[2])):
        reader.expect(int(header[1]), int(header[2]))
        _read_binary(reader, itertools.chain([body], chunks), encoding, errors)
    elif begins_as_model(head):
        raise ValueError(f"{name} is a model file, which fastmlp.load opens by its path")
    elif head.startswith(np.lib.format.MAGIC_PREFIX):
        raise ValueError(
            f"{name} is a NumPy array, which has no keys; open it with numpy.load, and pass it to "
            "KeyedVectors.add_vectors"
        )
    elif head.startswith(b"PAR1\x15"):
        raise ValueError(
            f"{name} is a Parquet table; read it with pandas, and pass its keys and vectors to "
            "KeyedVectors.add_vectors"
        )
    elif foreign := foreign_model(head):
        raise ValueError(f"{name} is {foreign}")
    else:
        _read_text(reader, to_utf8(itertools.chain([head], chunks), name, encoding, errors))
    keys, vectors = reader.finish()
    log("loaded {:,} vectors of size {} from {}", *vectors.shape, name)
    return keys, vectors


def _is_binary(body: bytes, dim: int) -> bool:
    fields = body.lstrip().partition(b"\n")[0].split()[1:]
    if not fields or not _NUMBER.fullmatch(fields[-1]):
        return True
    if len(fields) >= dim and all(map(_NUMBER.fullmatch, fields[-dim:])):
        return False
    return re.search(rb"[\0-\x08\x0e-\x1f]", body[:FORMAT_BYTES]) is not None


def _read_binary(reader: _Reader, chunks: Iterator[bytes], encoding: str, errors: str) -> None:
    rest, damaged = b"", 0
    for chunk in chunks:
        rest += chunk
        rows = Rows(rest, reader.dim, True, reader.wanted)
        rest, spelt, keys = rest[rows.used :], rows.keys, list[str]()
        if (encoding, errors) == ("utf-8", "strict"):
            spelt, n_cut = _CUT_CHARACTER.subn("\ufffd ".encode(), spelt)
            damaged += n_cut
        try:
            keys.extend(key.decode(encoding, errors) for key in spelt.split(b" ")[:-1])
        except UnicodeError:
            raise ValueError(
                f"{reader.name}, row {len(reader.keys) + len(keys) + 1}: the key is not valid "
                f"{encoding}; the header's dimension is wrong, or the file needs encoding= "
                "(--encoding) or unicode_errors='replace'"
            ) from None
        reader.add(keys, rows.numbers)
        if not reader.wanted or len(rest) > 2 * MAX_RUN_BYTES:
            break
    if reader.wanted and rest.strip():
        raise CutShortError(
            f"{reader.name}, row {len(reader.keys) + 1}: cut short, or the header's dimension is "
            "wrong"
        )
    if damaged:
        warn(f"{reader.name}: {damaged:,} keys were cut in mid-character, and now end in U+FFFD")


def _ending_checked(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Pass text on, and refuse it if it stops inside its last number.

    Many whole files lack the last line break, so the sign of a cut is a number that has fewer
    decimals than those before it.
    """
    tail = b""
    for chunk in chunks:
        tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        yield chunk
    if not tail or tail[-1:].isspace():
        return
    *others, last = tail.split()
    decimals = [len(field.partition(b".")[2]) for field in others if _NUMBER.fullmatch(field)]
    # Whole numbers tell nothing, since they may be keys, the header, or zeros.
    if (least := min(filter(None, decimals), default=0)) >= _LONG_DECIMALS:
        # Where numbers differ in length, one that is a digit or two shorter is no surprise.
        leeway = min(2, max(decimals) - least)
        if len(last.partition(b".")[2]) < least - leeway:
            raise CutShortError(
                f"{name} is cut short: its last row stops at {last.decode()!r:.60}, which has "
                "fewer digits than the numbers before it. If it is whole, add a line break"
            )


def _key_has_own_number(key: str, line: bytes, dim: int) -> bool:
    """Return whether the number that ends a key is written unlike the coordinates after it."""
    decimals = _LONG_DECIMALS if "." in key.split()[-1] else 1
    return any(len(field.partition(b".")[2]) >= decimals for field in line.split()[-dim:])


def _after_header(reader: _Reader, blocks: Iterator[bytes]) -> tuple[int, Iterator[bytes]]:
    """Learn the sizes from the first line. Return the next line's number, and the text from it."""
    line = 1
    for block in blocks:
        if block.strip():
            start = block.rfind(b"\n", 0, len(block) - len(block.lstrip())) + 1
            end = block.index(b"\n", start)
            if header := re.fullmatch(_HEADER.encode(), block[start:end]):
                reader.expect(int(header[1]), int(header[2]))
                block, line = block[end:], line + block.count(b"\n", 0, end)
            else:
                fields = reversed(block[start:end].split()[1:])
                reader.expect(None, len(list(itertools.takewhile(_NUMBER.fullmatch, fields))))
            return line, itertools.chain([block], blocks)
        line += block.count(b"\n")
    raise ValueError(f"{reader.name} is empty")


def _read_text(reader: _Reader, chunks: Iterator[bytes]) -> None:
    name, doubtful = reader.name, []
    chunks = _ending_checked(chunks, name)
    line, blocks = _after_header(reader, cut_after(b"\n", chunks, name, "a line break"))

    def unexpected(number: int, found: str) -> ValueError:
        return ValueError(
            f"{name}, line {number}: expected a key and {reader.dim} numbers, but {found}"
        )

    def parse(worker: int, block: bytes) -> tuple[bytes, Rows]:
        return block, Rows(block, reader.dim, False, reader.wanted)

    def collect(parsed: tuple[bytes, Rows]) -> None:
        nonlocal line
        block, rows = parsed
        keys = rows.keys.decode().split("\n")[:-1]
        if re.search(rb"[ \t]", rows.keys):
            lines = block.split(b"\n")
            for key, at in zip(keys, rows.lines.tolist(), strict=True):
                if ends_in_number := ENDS_IN_NUMBER.search(key):
                    doubtful.append(f"line {line + at}: the key {key!r:.60} ends in a number")
                if ENDS_IN_COORDINATE.search(key) or (
                    ends_in_number and not _key_has_own_number(key, lines[at], reader.dim)
                ):
                    raise unexpected(
                        line + at,
                        f"it has {len(key.split()) + reader.dim} fields. If {key!r:.60} is one "
                        "key, join its parts with _",
                    )
        reader.add(keys, rows.numbers)
        line += rows.n_lines
        if reader.wanted and rows.used < len(block):
            raise unexpected(line, _fault(block[rows.used :].partition(b"\n")[0], reader.dim))

    def while_wanted() -> Iterator[bytes]:
        while reader.wanted and (block := next(blocks, None)):
            yield block

    # With a limit, nothing is read ahead: what lies past it need not be whole.
    workers = min(count_workers(None), _MAX_PARSERS) if reader.limit == sys.maxsize else 1
    run_slices(parse, while_wanted(), workers, collect)
    if len(doubtful) == len(reader.keys) > 1:
        raise ValueError(
            f"{name}, {doubtful[0]}, as all do: rows have more than {reader.dim} numbers"
        )
    if reader.promised is None and _are_coordinates(reader.keys, reader.vectors):
        raise ValueError(
            f"{name} is a matrix with no keys, like the file that TensorBoard's projector reads. "
            "If its first column does hold keys, add a first line with the number of rows and "
            "the vector size"
        )


def _are_coordinates(keys: list[str], vectors: NDArray[np.float32]) -> bool:
    """Return whether the keys are fractions of about the same size as the numbers after them."""
    if len(keys) < 2 or not all(_NUMBER.fullmatch(key.encode()) for key in keys):
        return False
    if not any(len(key.partition(".")[2]) >= _LONG_DECIMALS for key in keys):
        return False
    try:
        largest = max(abs(float(key)) for key in keys)
    except ValueError:
        return False
    return bool(largest <= _MOST_SIZE_RATIO * np.abs(vectors[: len(keys)]).max())


def _fault(line: bytes, dim: int) -> str:
    fields = line.split()
    for field in fields[-dim:] if len(fields) > dim else ():
        if not len(Rows(b"key " + field + b"\n", 1, False, 1).numbers):
            return f"found {field.decode()!r:.60}"
    return f"it has {len(fields)} fields"


def read_counts(path: File, keys: Sequence[str], encoding: str, errors: str) -> NDArray[np.int64]:
    """Return the count of each key, from a file with a key and its count on each line."""
    counts: dict[str, int] = {}
    for number, line in read_lines(path, encoding, errors):
        if not (found := re.fullmatch(r"(.*)[ \t]([0-9]{1,18})", line.rstrip(" \t"))):
            raise ValueError(f"{name_of(path)}, line {number}: expected a key and its count")
        counts.setdefault(found[1].rstrip(" \t"), int(found[2]))
    try:
        return np.array([counts[key] for key in keys], np.int64)
    except KeyError as error:
        raise ValueError(f"{name_of(path)} has no count for {error!s:.60}") from None
