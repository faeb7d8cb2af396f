"""Tells apart the things a corpus can be made from, and reads the textual ones."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from fastmlp.io._model_file import is_model_file
from fastmlp.io._text import (
    CHUNK_BYTES,
    PathLike,
    cut_after,
    is_system_file,
    name_of,
    read_chunks,
    to_utf8,
    unify_line_ends,
)

File = PathLike | IO[Any]


class Files(list[File]):
    """A list that is known to hold files, not sentences."""


def _is_file_like(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def _lists_files(items: Sequence[Any]) -> bool:
    """Tell paths from sentences. A mistyped first path must not turn the rest into text."""
    if not isinstance(items[0], str):
        return _is_file_like(items[0])
    names = [item for item in items[: 1 if " " in items[0] else 20] if isinstance(item, str)]
    return any(map(os.path.isfile, names)) or all(
        isinstance(item, str) and os.path.exists(item) for item in items
    )


def as_files(source: Any) -> Files | None:
    """Return the files that `source` names, or None if it is an iterable of sentences."""
    if isinstance(source, Files):
        return source
    if _is_file_like(source):
        return expand([source])
    if isinstance(source, list | tuple) and source and _lists_files(source):
        return expand(source)
    if isinstance(source, bytes | Mapping) or not (
        isinstance(source, Iterable) or hasattr(source, "__getitem__")
    ):
        raise TypeError(
            "a corpus is a path, a list of paths, an open file or an iterable of sentences, "
            f"not {type(source).__name__}"
        )
    if hasattr(type(source), "columns"):
        raise TypeError("a corpus cannot be a whole table; pass its text column")
    return None


def expand(sources: Iterable[Any]) -> Files:
    """Replace each folder by its visible files, and check that all exist before any is read."""
    files = Files()
    for source in sources:
        if not _is_file_like(source):
            raise TypeError(f"expected a path among the corpus files, not {source!r:.60}")
        if not isinstance(source, str | os.PathLike) or source == "-":
            files.append(source)
        elif os.path.isdir(source):
            found = list(_walk(Path(source), ()))
            if not found:
                raise ValueError(f"the folder {os.fspath(source)} holds no files")
            files += found
        elif os.path.exists(source):
            files.append(source)
        else:
            hint = " (text itself goes in a list of sentences)" if " " in str(source) else ""
            raise FileNotFoundError(2, f"No such file or folder{hint}", os.fspath(source)[:300])
    return files


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # a link back up the tree
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if is_system_file(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, (*ancestors, folder.resolve()))
        elif path.is_file() or not path.exists():  # a broken link fails when it is opened
            yield path


def is_single_use(source: object) -> bool:
    """Return whether reading `source` uses it up, as with a generator or a pipe."""
    if isinstance(source, str | os.PathLike):
        return source == "-" or not (os.path.isfile(source) or os.path.isdir(source))
    return isinstance(source, Iterator) or _is_file_like(source)


def is_saved(source: object) -> bool:
    """Return whether this is the path of a model file, which a saved Corpus is."""
    return isinstance(source, str | os.PathLike) and is_model_file(source)


def text_blocks(
    files: Files, encoding: str, errors: str, limit: int | None = None
) -> Iterator[bytes]:
    """Yield UTF-8 blocks that end between tokens, with a line feed after each sentence.

    With a `limit`, only that many lines of each file are read.
    """
    for file in files:
        name = name_of(file)
        if isinstance(file, str | os.PathLike) or isinstance(file.read(0), bytes):
            chunks = to_utf8(read_chunks(file), name, encoding, errors)
        else:
            chunks = _read_text(file, name)
        blocks = cut_after(b" \n\t", unify_line_ends(chunks), name, "a space or a line break")
        yield from blocks if limit is None else _first_lines(blocks, limit)


def _first_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while count > 0 and (block := next(blocks, None)):
        *lines, rest = block.split(b"\n", count)
        count -= len(lines)
        yield block if count else block[: len(block) - len(rest)]


def _read_text(file: IO[str], name: str) -> Iterator[bytes]:
    try:
        text = file.read(CHUNK_BYTES).removeprefix("\ufeff")
        while text:
            yield text.encode()
            text = file.read(CHUNK_BYTES)
    except UnicodeError as error:
        raise ValueError(f"{name}: {error}; open it with the right encoding=") from None
