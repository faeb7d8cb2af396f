"""Text as fastText reads it: bytes, split at ASCII spaces, with a token for each line's end."""

import codecs
from collections.abc import Iterator

from fastmlp.io._files.text import PathLike, cut_after, name_of, raw_text

END_OF_LINE = "</s>"
_END = END_OF_LINE.encode()
_MARK = codecs.BOM_UTF8
# str.split() cuts at these and fastText does not, except at NUL, where it is the other way round.
_SPLIT_DIFFERENTLY = "\0\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def as_utf8(text: str) -> bytes:
    """Return the bytes that the compiled code makes of a string."""
    return text.encode("utf-8", "surrogatepass")


def tokens_of(text: bytes) -> list[bytes]:
    """Return the tokens, with "</s>" for each line feed."""
    return text.replace(b"\0", b" ").replace(b"\n", b" %b " % _END).split()


def tokens_of_line(line: bytes) -> list[bytes]:
    """Return a line's tokens, up to and including the first "</s>"."""
    tokens = tokens_of(line + b"\n")
    return tokens[: tokens.index(_END) + 1]


def text_blocks(path: PathLike, separators: bytes = b"\n") -> Iterator[bytes]:
    """Yield a file, which may be compressed, in blocks that each end in one of the separators."""
    what = "a line break" if separators == b"\n" else "a space"
    # Unmarked bytes are taken as they are, since a model may have been trained on any encoding.
    for block in cut_after(separators, raw_text(path), name_of(path), what):
        # Files that were joined keep their byte order marks. One byte is the quickest to look for.
        if _MARK[:1] in block:
            block = block.removeprefix(_MARK).replace(b"\n" + _MARK, b"\n")
        yield block


def unlabelled_sentences(path: PathLike, label_prefix: str) -> Iterator[str | list[str]]:
    """Yield a UTF-8 file's words, without its labels, in the forms that a `Corpus` takes.

    A line may be of any length. One that crosses the end of a block is two sentences.
    """
    lines_before = 0
    for block in text_blocks(path, b"\n \t"):
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            line = lines_before + block.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{name_of(path)}, line {line}: byte 0x{block[error.start]:02x} is not valid "
                "UTF-8; convert the file, or give fastmlp.FastText its encoding="
            ) from None
        lines_before += block.count(b"\n")
        if not any(mark in text for mark in (label_prefix, *_SPLIT_DIFFERENTLY)):
            # A Corpus splits such text as fastText does, and far sooner than Python can.
            yield text.replace("\n", f" {END_OF_LINE}\n")
            continue
        for line_bytes in block.replace(b"\n", b" %b\n" % _END).split(b"\n"):
            words = map(bytes.decode, tokens_of(line_bytes))
            yield [word for word in words if not word.startswith(label_prefix)]
