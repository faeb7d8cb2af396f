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
import webencodings
from xopen import xopen

PathLike = str | os.PathLike[str]
File = PathLike | IO[Any]

CHUNK_BYTES = 1 << 19
# A line, a token or a row may have at most this many bytes, which bounds a reader's memory.
MAX_RUN_BYTES = 1 << 24
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

# This marker replaces invalid bytes when bad rows are to be skipped. Its first and last characters
# are noncharacters, which Unicode reserves for such uses.
BAD_BYTES = "\ufdd0bad bytes\ufdd1"
_MARKING = "fastmlp-mark"
codecs.register_error(_MARKING, lambda error: (BAD_BYTES, getattr(error, "end", 0)))

# The signatures of formats that people take for text. Several are valid UTF-8.
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office document",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office document",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"(?s).{257}ustar(\x0000|  \x00)": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"PAR1\x15": "a Parquet table",
    rb"SQLite format 3\x00": "an SQLite database",
}
# A Zstandard file may begin with a skippable frame, as pzstd's do (RFC 8878, section 3.1.2).
_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_COMPRESSIONS = {
    ".gz": re.compile(rb"\x1f\x8b"),
    ".bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".zst": re.compile(rb"\x28\xb5\x2f\xfd|" + _SKIPPABLE_FRAME.pattern),
}
_UTF32_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
# Python's readers of these formats stop silently at padding, or at a later stream whose header is
# damaged. `_streams` reads them instead.
_LENIENT: dict[type, Callable[[], Any]] = {
    bz2.BZ2File: bz2.BZ2Decompressor,
    lzma.LZMAFile: lzma.LZMADecompressor,
}


class _Replay(io.BufferedIOBase):
    """Gives back the bytes already read from a stream that may not seek, then the rest.

    It has no name, so xopen tells the format from the content.
    """

    def __init__(self, head: bytes, read_rest: Callable[[int], bytes]) -> None:
        self.head = io.BytesIO(head)
        self.read_rest = read_rest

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


def read_chunks(
    source: File, eager: bool = False, reached: Callable[[int], object] | None = None
) -> Generator[bytes, None, None]:
    """Yield the decompressed bytes of a file, of an open file, or of standard input ("-").

    If `eager`, a pipe's bytes come as they arrive, not in full chunks. `reached` is told how many
    bytes of a regular file have been read.
    """
    if source == "-":
        yield from _decompress(sys.stdin.buffer, name_of(source), eager)
    elif isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            for chunk in _decompress(file, name_of(source), eager):
                if reached and file.seekable():
                    reached(file.tell())
                yield chunk
    else:
        yield from _decompress(source, name_of(source), eager)


def compression_of(path: PathLike) -> str:
    """Return the usual suffix of a regular file's compression, whatever its name, or ""."""
    with open(path, "rb") as file:
        head = file.read(16)
    return next((suffix for suffix, mark in _COMPRESSIONS.items() if mark.match(head)), "")


def is_compressed(path: PathLike) -> bool:
    """Return whether a regular file's bytes differ from those that `read_chunks` gives."""
    return bool(compression_of(path))


def is_plain(path: PathLike) -> bool:
    """Return whether a file is neither compressed nor marked as UTF-16 or UTF-32."""
    if is_compressed(path):
        return False
    # The first bytes decode differently from UTF-8 only if they are a UTF-16 or UTF-32 mark.
    head = next(read_chunks(path), b"")[:4]
    text = b"".join(_decode(iter([head]), name_of(path), "utf-8", "replace"))
    return text == head.decode("utf-8-sig", "replace").encode()


def _decompress(file: IO[bytes], name: str, eager: bool) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read) if eager else file.read
    raw: Any = _Replay(head := read(CHUNK_BYTES), read)
    # xopen takes any text that begins with BZh for bz2. With threads it runs other programs, and
    # can miss their failure.
    is_text = head.startswith(b"BZh") and not _COMPRESSIONS[".bz2"].match(head)
    known_format: Any = "zst" if _SKIPPABLE_FRAME.match(head) else None
    stream = raw if is_text else xopen(raw, "rb", threads=0, format=known_format)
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
    chunks: Iterator[bytes],
    name: str,
    encoding: str = "utf-8",
    errors: str = "strict",
    keep_returns: bool = False,
    mark_bad_bytes: bool = False,
) -> Iterator[bytes]:
    """Yield valid UTF-8 whose lines end in line feeds. A byte order mark overrides `encoding`.

    With `keep_returns`, a carriage return before a line feed stays, for a parser that can tell
    the end of a row from a line break inside a value. With `mark_bad_bytes`, bytes that would be an
    error become `BAD_BYTES`.
    """
    handling = _MARKING if mark_bad_bytes and errors == "strict" else errors
    text = _decode(chunks, name, check_encoding(encoding, errors), handling)
    return _with_line_feeds(text, keep_returns)


def raw_text(source: File) -> Iterator[bytes]:
    """Yield text whose lines end in line feeds, for a reader that takes any bytes as they are.

    Only a byte order mark changes them: UTF-8's is dropped, and UTF-16 or UTF-32 becomes UTF-8.
    """
    name = name_of(source)
    chunks = read_chunks(source)
    head = next(chunks, b"")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, *_UTF32_MARKS)):
        return to_utf8(itertools.chain([head], chunks), name)
    _require_text(head, name)
    return _with_line_feeds(itertools.chain([head.removeprefix(codecs.BOM_UTF8)], chunks), True)


def _require_text(head: bytes, name: str) -> None:
    for signature, kind in _NOT_TEXT.items():
        if re.match(signature, head):
            raise ValueError(f"{name} is {kind}; give text, plain or in gzip, bz2, xz or Zstandard")


def _decode(chunks: Iterator[bytes], name: str, encoding: str, errors: str) -> Iterator[bytes]:
    _require_text(head := next(chunks, b""), name)
    if head.startswith(_UTF32_MARKS):
        # webencodings would take this mark for UTF-16's, and garble the text.
        decoder: Any = codecs.getincrementaldecoder(encoding := "utf-32")(errors)
    else:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        decoder = webencodings.IncrementalDecoder(codec, errors)
    # The decoder buffers three bytes to look for a byte order mark. A shorter first line must be
    # flushed, since a pipe may send no more until that line is answered.
    is_short_line = len(head) < 3 and head.endswith(b"\n")
    feeds = returns = 0  # the line ends so far, to give the line of an invalid byte
    for chunk in itertools.chain([head], chunks, [None]):
        try:
            is_final = chunk is None or (is_short_line and chunk is head)
            text = decoder.decode(chunk or b"", is_final).encode()
        except UnicodeDecodeError as error:
            encoding = getattr(getattr(decoder, "encoding", None), "name", encoding)
            before = error.object[: error.start].decode(encoding, "ignore")
            if feeds or b"\n" in error.object:
                line = 1 + feeds + before.count("\n")
            else:
                line = 1 + returns + before.count("\r")
            raise ValueError(
                f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid "
                f"{encoding}. To read past a few bad bytes, give errors='replace' (--errors "
                "replace). If the whole file is in another encoding, name it with encoding= "
                "(--encoding)"
            ) from None
        except UnicodeError as error:
            raise ValueError(f"{name} cannot be read as {encoding}: {error}") from None
        feeds += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
        if not feeds:
            returns += text.count(b"\r")
        yield text


def _with_line_feeds(chunks: Iterator[bytes], keep_returns: bool) -> Iterator[bytes]:
    """Turn each line end into a line feed.

    A carriage return alone ends a line only in a file that has no line feeds. Elsewhere it is part
    of its line, as in gensim and fastText. Python's universal newlines would add a row there.
    """
    held: list[bytes] = []
    size, has_feeds = 0, False
    for chunk in chunks:
        has_feeds = b"\n" in chunk
        if not (held or has_feeds or b"\r" in chunk):
            yield chunk
            continue
        held.append(chunk)
        size += len(chunk)
        # No line is longer than this, so a line feed would have come by now.
        if has_feeds or size > MAX_RUN_BYTES:
            break
    chunks = itertools.chain(held, chunks)
    if has_feeds:
        yield from chunks if keep_returns else _without_returns_at_line_ends(chunks)
    else:
        ends_in_return = False
        for chunk in filter(None, chunks):
            text = chunk.removeprefix(b"\n") if ends_in_return else chunk
            ends_in_return = chunk.endswith(b"\r")
            if b"\n" in text:
                text = text.replace(b"\r\n", b"\n")
            yield text.replace(b"\r", b"\n")


def _without_returns_at_line_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop the carriage returns before each line feed. Text converted twice has two of them."""
    # Whether the carriage returns at the end of a chunk end a line depends on the next chunk.
    n_pending = 0
    for chunk in chunks:
        if not n_pending and b"\r" not in chunk:
            yield chunk
        elif body := chunk.rstrip(b"\r"):
            text = b"\r" * n_pending + body
            codes = np.frombuffer(text, np.uint8)
            if (codes[np.flatnonzero(codes == ord("\r")) + 1] == ord("\n")).all():
                # This is a fast path for ordinary Windows text.
                yield text.replace(b"\r", b"")
            else:
                yield b"\n".join([line.rstrip(b"\r") for line in text.split(b"\n")])
            n_pending = len(chunk) - len(body)
        else:
            n_pending += len(chunk)
    if n_pending:
        yield b"\n"


def cut_after(separators: bytes, chunks: Iterable[bytes], name: str, what: str) -> Iterator[bytes]:
    """Regroup text into blocks that end in a separator, the last in a line feed."""
    rest, ends_in_line_feed = b"", False
    for chunk in chunks:
        if chunk:
            ends_in_line_feed = chunk.endswith(b"\n")
        cut = 0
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
    path: File, encoding: str = "utf-8", errors: str = "strict"
) -> Iterator[tuple[int, str]]:
    """Yield the non-blank lines of a text file with their numbers."""
    name = name_of(path)
    blocks = line_blocks(to_utf8(read_chunks(path), name, encoding, errors), name)
    lines = enumerate(itertools.chain.from_iterable(blocks), 1)
    return ((number, line) for number, line in lines if line.strip(" \t\v\f"))
