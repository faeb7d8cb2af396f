"""Opens text as people save it: compressed or not, with or without a byte order mark."""

import bz2
import codecs
import io
import itertools
import lzma
import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import IO, Any

import numpy as np
from xopen import xopen

PathLike = str | os.PathLike[str]
File = PathLike | IO[Any]

CHUNK_BYTES = 1 << 19
MAX_RUN_BYTES = 1 << 24
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office document",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office document",
    b"7z\xbc\xaf": "a 7z archive",
    b"%PDF-": "a PDF document",
    b"PAR1\x15": "a Parquet table",
}
# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Python's files for these formats end, with no error, at padding or at a later stream whose header
# is damaged. `_streams` reads them instead.
_LENIENT: dict[type, Callable[[], Any]] = {
    bz2.BZ2File: bz2.BZ2Decompressor,
    lzma.LZMAFile: lzma.LZMADecompressor,
}


class _Replay(io.BufferedIOBase):
    """Gives back the bytes already read from a stream that may not seek, then the rest.

    It has no name, so xopen tells the format from the content.
    """

    def __init__(self, head: bytes, read_rest: Callable[[int], bytes]) -> None:
        self.head, self.read_rest = io.BytesIO(head), read_rest

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        return self.head.getvalue()

    def read(self, size: int | None = -1) -> bytes:
        return self.head.read(size) or self.read_rest(-1 if size is None else size)


def name_of(source: File) -> str:
    """Return what to call a path or an open file in a message."""
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the open file"))


def is_regular(source: File) -> bool:
    """Return whether this is the path of a file that can be read any number of times."""
    return isinstance(source, str | os.PathLike) and source != "-" and os.path.isfile(source)


def is_system_file(name: str) -> bool:
    """Return whether a folder's entry is hidden, or was put there by the operating system."""
    return name.startswith(".") or name.lower() in ("thumbs.db", "desktop.ini", "__macosx")


def read_chunks(source: File, eager: bool = False) -> Generator[bytes, None, None]:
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


def is_compressed(path: PathLike) -> bool:
    """Return whether a regular file's bytes differ from those that `read_chunks` gives."""
    head = next(read_chunks(path), b"")[:16]
    with open(path, "rb") as file:
        return file.read(len(head) or 1) != head


def is_plain(path: PathLike) -> bool:
    """Return whether a file is neither compressed nor marked as UTF-16 or UTF-32."""
    wide = tuple(mark for mark in _MARKS if mark != codecs.BOM_UTF8)
    return not is_compressed(path) and not next(read_chunks(path), b"").startswith(wide)


def _decompress(file: IO[bytes], name: str, eager: bool) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read) if eager else file.read
    raw: Any = _Replay(head := read(CHUNK_BYTES), read)
    # xopen takes any text that begins with BZh for bz2. With threads it runs other programs, and
    # can miss their failure.
    is_text = re.match(rb"BZh(?![1-9](1AY&SY|\x17rE8P))", head)
    stream = raw if is_text else xopen(raw, "rb", threads=0)
    try:
        with stream:
            if type(stream) in _LENIENT:
                yield from _streams(raw, _LENIENT[type(stream)])
            else:
                yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
    except Exception as error:  # Each decompressor has error classes of its own.
        if stream is raw or isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"{name} is damaged or cut short: {error}") from None


def _streams(file: IO[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress streams that follow one another, with nothing between them but padding."""
    data = b""
    while data := data or file.read(CHUNK_BYTES):
        if not (data := data.lstrip(b"\0\r\n")):
            continue
        stream = new_decompressor()
        while not stream.eof:
            if stream.needs_input and not (data := data or file.read(CHUNK_BYTES)):
                raise EOFError("it ends inside a compressed stream")
            if chunk := stream.decompress(data, CHUNK_BYTES):
                yield chunk
            data = b""
        data = stream.unused_data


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
    """Yield valid UTF-8 whose lines end in line feeds. A byte order mark overrides `encoding`."""
    encoding = check_encoding(encoding, errors)
    head = next(chunks, b"")
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise ValueError(f"{name} is {kind}; give text, plain or in gzip, bz2, xz or Zstandard")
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

    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    line = 1
    for chunk in itertools.chain([head], chunks, [None]):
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


def line_blocks(text: Iterable[bytes], name: str) -> Iterator[list[str]]:
    """Yield the lines of what `to_utf8` gives, as many at a time as have arrived."""
    for block in cut_after(b"\n", text, name, "a line break"):
        # Files that were joined keep their byte order marks.
        yield block.decode().removeprefix("\ufeff").replace("\n\ufeff", "\n").split("\n")[:-1]


def read_lines(
    path: PathLike, encoding: str = "utf-8", errors: str = "strict"
) -> Iterator[tuple[int, str]]:
    """Yield the non-blank lines of a text file with their numbers."""
    name = name_of(path)
    blocks = line_blocks(to_utf8(read_chunks(path), name, encoding, errors), name)
    lines = enumerate(itertools.chain.from_iterable(blocks), 1)
    return ((number, line) for number, line in lines if line.strip(" \t\v\f"))
