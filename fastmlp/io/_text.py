"""Opens text as people save it: compressed or not, with or without a byte order mark."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np

PathLike = str | os.PathLike[str]

CHUNK_BYTES = 1 << 19
MAX_RUN_BYTES = 1 << 24

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office document",
    b"\x28\xb5\x2f\xfd": "Zstandard-compressed",
    b"7z\xbc\xaf": "a 7z archive",
    b"%PDF-": "a PDF document",
}
# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class _Replay(io.RawIOBase):
    """Gives back the bytes already read from a stream that may not seek, then the rest."""

    def __init__(self, head: bytes, read_rest: Callable[[int], bytes]) -> None:
        self.head, self.read_rest = io.BytesIO(head), read_rest

    def read(self, size: int = -1) -> bytes:
        return self.head.read(size) or self.read_rest(size)


def name_of(source: PathLike | IO[Any]) -> str:
    """Return what to call a path or an open file in a message."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the open file"))


def is_system_file(name: str) -> bool:
    """Return whether a folder's entry is hidden, or was put there by the operating system."""
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini", "__macosx")


def read_chunks(source: PathLike | IO[bytes], eager: bool = False) -> Iterator[bytes]:
    """Yield the decompressed bytes of a file, of an open file, or of standard input ("-").

    If `eager`, a pipe's bytes come as they arrive, not in full chunks.
    """
    if source == "-":
        yield from _decompress(sys.stdin.buffer, name_of(source), eager)
    elif isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield from _decompress(file, name_of(source), eager)
    else:
        yield from _decompress(source, name_of(source), eager)


def is_plain(path: PathLike) -> bool:
    """Return whether a file is neither compressed nor marked as UTF-16 or UTF-32."""
    with open(path, "rb") as file:
        head = file.read(16)
    wide = head.startswith(tuple(_MARKS)) and not head.startswith(codecs.BOM_UTF8)
    return not wide and not any(re.match(magic, head) for magic in _DECOMPRESSORS)


def _decompress(file: IO[bytes], name: str, eager: bool) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read) if eager else file.read
    head = read(CHUNK_BYTES)
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise ValueError(f"{name} is {kind}; give plain text, or gzip, bz2 or xz")
    stream: Any = _Replay(head, read)
    for magic, opener in _DECOMPRESSORS.items():
        if re.match(magic, head):
            stream = opener(_Replay(head, file.read))
    try:
        yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ValueError(f"{name} is damaged or cut short: {error}") from None


def check_encoding(encoding: str, errors: str = "strict") -> str:
    """Return the standard name of a text encoding."""
    if errors not in ("strict", "replace", "ignore"):
        raise ValueError(f"errors must be 'strict', 'replace' or 'ignore', not {errors!r}")
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise ValueError(f"encoding={encoding!r} is not a known text encoding") from None
    return codecs.lookup(encoding).name


def to_utf8(
    chunks: Iterator[bytes], name: str, encoding: str = "utf-8", errors: str = "strict"
) -> Iterator[bytes]:
    """Yield the text as valid UTF-8. A byte order mark overrides `encoding`."""
    encoding = check_encoding(encoding, errors)
    head = next(chunks, b"")
    for mark, marked_encoding in _MARKS.items():
        if head.startswith(mark):
            head, encoding = head[len(mark) :], marked_encoding
            break
    # Stray NULs occur in real text, but not in such numbers.
    if not encoding.startswith(("utf-16", "utf-32")) and head[:512].count(0) * 16 > len(head[:512]):
        raise ValueError(
            f"{name} is not {encoding} text: it is binary, an archive, or UTF-16 without a byte "
            "order mark (then pass encoding='utf-16-le', or --encoding utf-16-le)"
        )

    decoder = codecs.getincrementaldecoder(encoding)(errors)
    line = 1
    for chunk in itertools.chain([head], chunks, [None]):
        if chunk and encoding == "utf-8" and chunk.isascii() and not decoder.getstate()[0]:
            text = chunk
        else:
            try:
                text = decoder.decode(chunk or b"", final=chunk is None).encode()
            except UnicodeDecodeError as error:
                line += error.object[: error.start].decode(encoding, "ignore").count("\n")
                raise ValueError(
                    f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid "
                    f"{encoding}; name the file's encoding with encoding= or --encoding, "
                    "such as cp1252 or latin-1"
                ) from None
            except UnicodeError as error:
                raise ValueError(f"{name} cannot be read as {encoding}: {error}") from None
        line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
        yield text


def cut_after(separators: bytes, chunks: Iterable[bytes], name: str, what: str) -> Iterator[bytes]:
    """Regroup text into blocks that end in a separator, the last in a line feed."""
    rest, ends_in_line_feed = b"", False
    for chunk in chunks:
        cut, ends_in_line_feed = 0, chunk.endswith(b"\n") if chunk else ends_in_line_feed
        for separator in separators:
            cut = max(cut, chunk.rfind(separator, cut) + 1)
        room = MAX_RUN_BYTES - len(rest)
        if len(chunk) > room and not any(mark in chunk[: room + 1] for mark in separators):
            raise ValueError(f"{name} has over {MAX_RUN_BYTES >> 20} MiB without {what}")
        if cut:
            yield rest + memoryview(chunk)[:cut]
            rest = b""
        rest += chunk[cut:]
    if rest or not ends_in_line_feed:
        yield rest + b"\n"


def unify_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn each CRLF and each lone CR into a line feed."""
    after_return = False
    for chunk in filter(None, chunks):
        text = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def line_blocks(chunks: Iterable[bytes], name: str) -> Iterator[list[bytes]]:
    """Yield the lines of UTF-8 text without their ends, as many at a time as have arrived."""
    for block in cut_after(b"\n", unify_line_ends(chunks), name, "a line break"):
        yield block.splitlines()


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield the non-blank lines of a text file with their numbers."""
    name = name_of(path)
    blocks = line_blocks(to_utf8(read_chunks(path), name, encoding), name)
    lines = enumerate(itertools.chain.from_iterable(blocks), 1)
    return ((number, line.decode()) for number, line in lines if line.strip())
