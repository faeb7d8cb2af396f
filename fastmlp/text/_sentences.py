"""gensim's readers of sentences. A Corpus reads their files directly, making no Python strings."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, cast

from fastmlp._util.checks import check_integer
from fastmlp._util.public import public
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import File, PathLike, check_encoding
from fastmlp.text._sources import FileList, Prose, TextBlock, expand


@public
class LineSentence:
    """The sentences of a text file, one on each line, with spaces between tokens.

    It can be iterated any number of times, and yields lists of tokens.

    Parameters
    ----------
    source : path or open file
        Plain or compressed. An open file is read from its start, if it can seek.
    max_sentence_length : int, default=10000
        A longer line is cut into sentences of this many tokens.
    limit : int, optional
        Read only this many lines.
    encoding : str, default="utf-8"
        The encoding, if there is no byte order mark.
    """

    def __init__(
        self,
        source: File,
        max_sentence_length: int = 10000,
        limit: int | None = None,
        *,
        encoding: str = "utf-8",
    ) -> None:
        self.source, self.encoding = source, encoding
        self.max_sentence_length = check_integer("max_sentence_length", max_sentence_length, 1)
        self.limit = None if limit is None else check_integer("limit", limit, 0)
        check_encoding(encoding)

    def __iter__(self) -> Iterator[list[str]]:
        most, tokens = self.max_sentence_length, []
        for block in blocks_of(self, "utf-8", "strict"):
            *lines, unfinished = block.decode().split("\n")
            for line in lines:
                tokens += line.split()
                yield from (tokens[at : at + most] for at in range(0, len(tokens), most))
                tokens = []
            tokens += unfinished.split()
            whole = len(tokens) - len(tokens) % most
            yield from (tokens[at : at + most] for at in range(0, whole, most))
            del tokens[:whole]


@public
class PathLineSentences(LineSentence):
    """The sentences of every file in a folder and its subfolders, in order of name.

    Hidden files are left out. The arguments are those of `LineSentence`, and `limit` applies to
    each file.
    """


@public
class Text8Corpus(LineSentence):
    """A file's tokens in sentences of one length, whatever its line breaks.

    Parameters
    ----------
    fname : path
        Plain or compressed.
    max_sentence_length : int, default=10000
        The tokens in each sentence but the last.
    encoding : str, default="utf-8"
        The encoding, if there is no byte order mark.
    """

    def __init__(
        self, fname: PathLike, max_sentence_length: int = 10000, *, encoding: str = "utf-8"
    ) -> None:
        super().__init__(fname, max_sentence_length, encoding=encoding)


def blocks_of(
    reader: LineSentence,
    encoding: str,
    errors: str,
    read: Callable[[Prose, FileList, int | None], Iterator[TextBlock]] = Prose.blocks,
) -> Iterator[bytes]:
    """Yield a reader's text as `read` does. Its own encoding overrides the caller's."""
    source: Any = reader.source
    if hasattr(source, "seekable") and source.seekable():
        source.seek(0)
    chosen = encoding if reader.encoding == "utf-8" else reader.encoding
    prose = Prose(Layout(chosen, errors))
    # Whole lines are read, so no block is a table's rows.
    blocks = cast(Iterator[bytes], read(prose, expand([source]), reader.limit))
    if isinstance(reader, Text8Corpus):
        return chain((block.replace(b"\n", b" ") for block in blocks), [b"\n"])
    return blocks


def reads_plain_text(source: object) -> bool:
    """Return whether this is one of these readers, and no subclass has changed what it yields."""
    return getattr(type(source), "__iter__", None) is LineSentence.__iter__
