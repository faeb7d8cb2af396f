"""Turns the paths that a user gives into the files that a call reads, and keeps outputs off them.

Every command and reader goes through `find_files`, so a folder or a glob means the same to each.
"""

import errno
import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from fastmlp._util.frames import is_frame
from fastmlp.io._files.replace import check_writable
from fastmlp.io._files.source import Layout, Source, suffix_of
from fastmlp.io._files.text import File, PathLike, is_regular, name_of
from fastmlp.io._formats.model_file import is_gensim_file

_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx"),
    *(".conll", ".conllu", ".conllup", ".bio", ".bioes", ".bmes", ".iob", ".iob2"),
    *(".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather", ".ipc"),
)
# Hidden files, and what operating systems, Office, Hadoop and Spark leave beside the data.
_MARKER = re.compile(
    r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx|.*_\$folder\$|.*:zone\.identifier"
    r"|_(success|metadata|common_metadata|temporary|spark_metadata|(committed|started)_.*)",
    re.IGNORECASE,
)
# What describes a set of tables, and holds none of its rows. The JSON files and the cached Arrow
# files are those of Hugging Face's datasets library.
_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e|notice|citation)(\.(md|txt|rst|cff|bib))?"
    r"|(dataset_infos?|dataset_dict|state)\.json|cache-[0-9a-f]{16}.*\.arrow",
    re.IGNORECASE,
)
# These formats keep deleted and replaced rows in their files, and a log says which ones count.
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing", "testa", "testb", "holdout", "heldout"), "test"),
}
# pandas writes a table of no rows to JSON Lines as one line break.
_NO_JSON_ROWS = re.compile(rb"(\[\s{0,9}\])?\s{0,9}")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InputFile:
    """A file to read. If it was found in a folder or by a glob, `found_in` is that argument.

    `folders` are those between the file and that folder, or the fixed start of that glob.
    """

    file: File
    found_in: str | None = None
    folders: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What to call the file in a message."""
        return name_of(self.file)

    @property
    def is_named_as_table(self) -> bool:
        """Whether its name says that it holds rows, rather than running text."""
        return suffix_of(self.name) in _TABLE_SUFFIXES

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that folders such as ``label=spam`` stand for."""
        pairs = (folder.split("=", 1) for folder in self.folders if "=" in folder[1:])
        return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}

    @property
    def size(self) -> int:
        """Its bytes on disk, or 0 if it is no regular file."""
        return os.path.getsize(self.name) if is_regular(self.file) else 0

    def open(self, layout: Layout, eager: bool = False, skip_bad_rows: bool = False) -> Source:
        """Return the file, ready to be looked into and read."""
        return Source(self.file, layout, eager, self.partition, skip_bad_rows)


def is_file_like(source: object) -> bool:
    """Return whether this is a path or an open file."""
    if hasattr(source, "chunksize"):  # pandas' readers have a `read` that returns a data frame.
        return False
    return isinstance(source, str | os.PathLike) or callable(getattr(source, "read", None))


def is_glob(path: object) -> bool:
    """Return whether this is a glob pattern, and not the literal name of an existing file."""
    if not isinstance(path, str | os.PathLike):
        return False
    return re.search(r"[*?[]", os.fspath(path)) is not None and not os.path.lexists(path)


def find_files(paths: Any) -> list[InputFile]:
    """Return the files that a path, or a list of them, stands for.

    A path is a file, a folder, a glob, "-" for standard input, or an open file. All are checked
    before any is read.
    """
    if is_frame(paths):
        raise TypeError("expected a path or an open file, not a data frame; save it to a file")
    if is_file_like(paths) or isinstance(paths, bytes) or not isinstance(paths, Iterable):
        paths = [paths]
    files: list[InputFile] = []
    for path in paths:
        if isinstance(path, InputFile):
            files.append(path)
        elif not is_file_like(path):
            raise TypeError(f"expected a path or an open file, not {path!r:.60}")
        elif not isinstance(path, str | os.PathLike) or path == "-":
            files.append(InputFile(path))
        elif os.path.isdir(path) or is_glob(path):
            files += _files_in(os.fspath(path))
        elif os.path.exists(path):
            files.append(InputFile(path))
        else:
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", os.fspath(path)[:300])
    if not files:
        raise TypeError("expected a path or a list of one or more, and the list is empty")
    return files


def _files_in(given: str) -> list[InputFile]:
    """Return a folder's or a glob's files in order of name, without those that hold no data."""
    if is_glob(given):
        starts = [Path(match) for match in sorted(glob.glob(given, recursive=True))]
        depth = next(n for n, part in enumerate(PurePath(given).parts) if re.search("[*?[]", part))
        for folder in dict.fromkeys(path.parent for path in starts):
            _refuse_table_log(folder)
        # Hidden and marker files are ignored, unless they are in the fixed start of the pattern.
        starts = [path for path in starts if not any(map(_MARKER.fullmatch, path.parts[depth:]))]
    else:
        starts = [Path(given)]
        depth = len(Path(given).parts)
    # A recursive glob matches a folder and also the files in it.
    paths = dict.fromkeys(path for start in starts for path in _walk(start))
    files = [InputFile(path, given, path.parts[depth:-1]) for path in paths]
    data = [file for file in files if not _DESCRIPTION.fullmatch(os.path.basename(file.name))]
    if any(file.is_named_as_table for file in data):
        return data
    if files:
        return files
    if is_glob(given):
        raise FileNotFoundError(errno.ENOENT, "No file matches", given[:300])
    raise ValueError(f"the folder {given} holds no files")


def _walk(path: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        # Opening a pipe or a device could block for ever. A broken link fails when it is opened.
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is not a regular file; move it, or name the files to read")
        yield path
    elif (resolved := path.resolve()) not in ancestors:  # A link may lead back up the tree.
        _refuse_table_log(path)
        for name in sorted(os.listdir(path)):
            if not _MARKER.fullmatch(name):
                yield from _walk(path / name, (*ancestors, resolved))


def first_file_in(folder: Path) -> Path | None:
    """Return one of the files in a folder or under it, if it has any but hidden ones."""
    return next(_walk(folder), None) if folder.is_dir() else None


def _refuse_table_log(folder: Path) -> None:
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise ValueError(
                f"{folder} is a table in the {kind} format, whose files also hold deleted rows; "
                "name the files of its current version one by one, or export it to Parquet"
            )


def is_empty(source: Source) -> bool:
    """Return whether a file holds nothing, not even a header."""
    is_json = source.suffix.endswith(("json", "jsonl"))
    return not source.head or (is_json and _NO_JSON_ROWS.fullmatch(source.head) is not None)


def open_files(
    files: Sequence[InputFile], layout: Layout, eager: bool = False, skip_bad_rows: bool = False
) -> Iterator[Source]:
    """Open the files one at a time, skipping empty ones, which Spark often writes.

    If every file is empty, the last is yielded, so that the caller can report it.
    """
    any_opened = False
    for n, file in enumerate(files, 1):
        source = file.open(layout, eager, skip_bad_rows)
        is_only_one_left = n == len(files) and not any_opened
        if is_only_one_left or not is_regular(file.file) or not is_empty(source):
            any_opened = True
            yield source


def part_of(shard: Any) -> slice:
    """Return the slice of the files that one job handles, given "I/N", (I, N), or None for all."""
    written = "/".join(map(str, shard)) if isinstance(shard, tuple | list) else str(shard)
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", "1/1" if shard is None else written)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise ValueError(
            f"shard= (--shard) must be I/N with I from 1 to N, such as 1/8, not {shard!r:.40}"
        )
    return slice(int(found[1]) - 1, None, int(found[2]))


def split_of(names: Iterable[str]) -> str | None:
    """Return "train", "validation" or "test", if one of a path's names says so."""
    for name in names:
        # Of the partitions, only one called split says how the rows are meant to be used.
        if "=" not in name or name.lower().startswith("split="):
            words = re.findall("[a-z]+", name.lower())
            if found := [_SPLITS[word] for word in words if word in _SPLITS]:
                return found[0]
    return None


def refuse_mixed_splits(files: Iterable[InputFile]) -> None:
    """Refuse a folder that has test or validation rows beside other rows.

    Files that the user named, one by one or with a glob, are taken to be meant.
    """
    examples: dict[str, dict[str | None, str]] = {}
    for file in files:
        if file.found_in is not None and os.path.isdir(file.found_in):
            split = split_of([*file.folders, os.path.basename(file.name)])
            examples.setdefault(file.found_in, {}).setdefault(split, file.name)
    for folder, by_split in examples.items():
        held_out = by_split.get("test") or by_split.get("validation")
        if held_out and len(by_split) > 1:
            other = by_split.get("train") or next(
                name for name in by_split.values() if name != held_out
            )
            raise ValueError(
                f"{folder} holds several splits of the data, such as {other} and {held_out}; name "
                "the files or the folder of one split, or give a glob that matches them"
            )


def _identity(path: PathLike) -> tuple[int, int] | str:
    """Return what two names of one file have in common, whether or not it exists yet."""
    if path != "-" and not os.path.exists(path):
        return os.path.normcase(os.path.realpath(path))
    status = os.stat(0 if path == "-" else path)
    return status.st_dev, status.st_ino


def shared_files(first: Iterable[InputFile], second: Iterable[InputFile]) -> list[InputFile]:
    """Return those of the first files that are also among the second, under any name."""
    others = {_identity(other.name) for other in second if is_regular(other.file)}
    return [file for file in first if is_regular(file.file) and _identity(file.name) in others]


def _model_files(model: PathLike) -> list[PathLike]:
    """Return the files that opening a model may read."""
    if os.path.isdir(model):
        return list(Path(model).rglob("*"))
    if is_regular(model) and is_gensim_file(model):
        return [model, *glob.glob(glob.escape(os.fspath(model)) + ".*.np[yz]")]
    return [model]


def check_outputs(
    outputs: Iterable[PathLike | None],
    files: Iterable[InputFile] = (),
    models: Iterable[PathLike | None] = (),
) -> None:
    """Refuse an output that cannot be written, or would replace an input or another output.

    `files` come from `find_files`. `models` are the paths of models, vectors or pretrained
    folders, which may keep arrays in further files. A None is ignored.
    """
    read = [file.file for file in files if isinstance(file.file, str | os.PathLike)]
    read += [path for model in models if model is not None for path in _model_files(model)]
    taken = set(map(_identity, read))
    for output in outputs:
        if output is None:
            continue
        check_writable(output)
        if os.path.exists(output) and not os.path.isfile(output):
            continue  # A pipe or a terminal is written to, and never replaced.
        if (identity := _identity(os.path.abspath(output))) in taken:
            raise ValueError(f"{output} is one of the inputs or another output; name another file")
        taken.add(identity)
