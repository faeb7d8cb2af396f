"""A folder with an output for each input, which remembers how they were made and which are done.

Its records are the names of empty folders, under a hidden one. A file would not do: datatrove and
others read every file in a folder as data, hidden or not. And making or renaming a folder is one
atomic step on any file system, so jobs on many machines can share the records without a lock.
"""

import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from fastmlp.io._files.paths import InputFile, first_file_in
from fastmlp.io._files.text import PathLike, is_regular

RECORDS = ".fastmlp"
# A change to an input is detected from its size, its modification time, and this many bytes at each
# of its ends.
_END_BYTES = 1 << 12
# A setting's record keeps at most this many characters. A longer one is truncated, and gets a
# checksum.
_SETTING_CHARACTERS = 80


def _checksum(data: bytes | PathLike) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else os.fsencode(data)).hexdigest()[:16]


def _fingerprint(path: str) -> tuple[str, str]:
    """Return two checksums: of a file's size and its two ends, and of its modification time."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        start = file.read(_END_BYTES)
        file.seek(max(status.st_size - _END_BYTES, 0))
        ends = b"%d " % status.st_size + start + file.read()
    return _checksum(ends), _checksum(str(status.st_mtime_ns))


def _listed(folder: Path) -> list[str]:
    try:
        # A file browser may leave a hidden file of its own.
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except FileNotFoundError:
        return []


def places_under(folder: Path, files: Sequence[InputFile]) -> dict[Path, InputFile]:
    """Return the input files by their relative paths, which their outputs will have in `folder`.

    The paths are relative to the deepest folder that contains every input that the user named.
    Files that a glob matches inside `folder` are ignored, since they are earlier outputs.
    """
    inside = Path(os.path.realpath(folder))
    for given in {file.found_in for file in files if file.found_in}:
        if os.path.isdir(given) and inside.is_relative_to(os.path.realpath(given)):
            raise ValueError(
                f"the output {folder} is within the input {given}, where its files would be taken "
                "for data; name a folder outside it"
            )
    found: dict[Path, InputFile] = {}
    roots = set[Path]()
    for file in files:
        if not is_regular(file.file):
            if os.path.islink(file.name) and not os.path.exists(file.name):
                target = os.readlink(file.name)
                raise ValueError(f"{file.name} is a link to {target}, which does not exist")
            raise ValueError(f"a folder is written only from regular files, not from {file.name}")
        if not Path(os.path.realpath(file.name)).is_relative_to(inside):
            found.setdefault(path := Path(os.path.abspath(file.name)), file)
            roots |= {
                path.parent,
                Path(os.path.abspath(Path(file.name).parents[len(file.folders)])),
            }
    if not found:
        raise ValueError(f"the inputs are within the output {folder}; name another folder")
    root = os.path.commonpath(roots)
    return {path.relative_to(root): found[path] for path in sorted(found)}


class Counts(NamedTuple):
    """How many of an input's rows were written, were not kept, and could not be read."""

    rows: int
    dropped_rows: int
    bad_rows: int


class _Record(NamedTuple):
    """What is recorded about one output. The fields, joined by hyphens, name an empty folder."""

    name: str  # a checksum of the output's relative path
    source: str  # a checksum of the input's real path
    ends: str  # a checksum of the input's size, and of its first and last bytes
    time: str  # a checksum of the input's modification time
    size: str = ""  # the output's size, once it is finished
    counts: str = ""  # its `Counts` joined by underscores, once it is finished

    def __str__(self) -> str:
        return "-".join(filter(None, self))


class Shard(NamedTuple):
    """An input and its output, with its counts if it is `done`."""

    file: InputFile
    output: Path
    record: _Record
    earlier: list[_Record]  # the output's records so far
    done: Counts | None


class OutputFolder:
    """A folder that holds only what was made with these `settings`, by any number of jobs."""

    def __init__(self, path: Path, settings: Mapping[str, object]) -> None:
        self.path = path
        self._records = path / RECORDS
        self._settings = set[str]()
        for name, value in settings.items():
            record = quote(f"{name}={value!a}".replace("'", ""), safe="=,[]() ")
            if len(record) > _SETTING_CHARACTERS:
                record = f"{record[:_SETTING_CHARACTERS]}~{_checksum(record)}"
            self._settings.add(record)
        # Another job records its settings before it writes its first file. Looking for files first
        # therefore never finds that job's file without its settings.
        existing_file = first_file_in(path)
        recorded = set(_listed(self._records / "settings"))
        if existing_file and not recorded:
            raise ValueError(
                f"{path} holds other files, such as {existing_file}; name a new or an empty folder"
            )
        if not existing_file and recorded != self._settings and self._has_lost_its_outputs():
            self._forget()
        elif recorded:
            self._compare(recorded)
        self._records.mkdir(parents=True, exist_ok=True)

    def _recorded(self) -> list[_Record]:
        listed = (name.split("-") for name in _listed(self._records / "shards"))
        return [_Record(*parts) for parts in listed if len(parts) in (4, 6)]

    def _has_lost_its_outputs(self) -> bool:
        """Return whether shards were finished here, and all the files have been deleted since."""
        return any(record.size for record in self._recorded()) and not first_file_in(self.path)

    def _forget(self) -> None:
        # Of several jobs that start together, only one can rename the records.
        with suppress(FileNotFoundError):
            shutil.rmtree(self._records.rename(self.path / f"{RECORDS}-{uuid.uuid4().hex}"))

    def _compare(self, recorded: set[str]) -> None:
        if recorded != self._settings:
            theirs, ours = (
                " and ".join(sorted(map(unquote, only))) or "the defaults"
                for only in (recorded - self._settings, self._settings - recorded)
            )
            raise ValueError(
                f"{self.path} holds the results of another model or other settings ({theirs}, "
                f"where this run has {ours}); name another folder, or remove that one"
            )

    def shards(self, files: Mapping[Path, InputFile]) -> list[Shard]:
        """Pair each input with its output. Refuse an output that was made from another input."""
        # A shard is recorded before its file appears, so the files are listed first here too.
        present = {name for name in files if os.path.lexists(self.path / name)}
        records: dict[str, list[_Record]] = {}
        for record in self._recorded():
            records.setdefault(record.name, []).append(record)
        shards = []
        for name, file in files.items():
            source = _checksum(os.path.realpath(file.name))
            new = _Record(_checksum(name.as_posix()), source, *_fingerprint(file.name))
            output = self.path / name
            earlier = records.get(new.name, [])
            done = None
            if name not in present:
                self._refuse_second_output(file, name, source, records)
            else:
                # An input that was either edited or moved is still the same input. If both its path
                # and its contents differ, it is another file.
                if not any(old.source == new.source or old.ends == new.ends for old in earlier):
                    raise ValueError(
                        f"{output} exists, and was not made from {file.name}; remove it, or name "
                        "another folder"
                    )
                now = new.ends, new.time, str(output.stat().st_size)
                for old in earlier:
                    if (old.ends, old.time, old.size) == now:
                        done = Counts(*map(int, old.counts.split("_")))
            shards.append(Shard(file, output, new, earlier, done))
        return shards

    def _refuse_second_output(
        self, file: InputFile, name: Path, source: str, records: Mapping[str, list[_Record]]
    ) -> None:
        """Refuse an input that already has an output under another relative path.

        That happens if an earlier run named the inputs from a higher or lower folder.
        """
        folders = Path(os.path.abspath(file.name)).parts[1:-1]
        for n in range(len(folders) + 1) if records else ():
            other = Path(*folders[n:], name.name)
            has_same_source = any(
                old.source == source for old in records.get(_checksum(other.as_posix()), ())
            )
            if has_same_source and other != name and (self.path / other).exists():
                raise ValueError(
                    f"{file.name} has the output {self.path / other}, and would now get "
                    f"{self.path / name} too; name the inputs' folder as that run did, or name "
                    "another output"
                )

    def claim(self, shard: Shard) -> None:
        """Record the settings and the shard, just before its output appears.

        So a run that fails before it has any output leaves the folder free for another.
        """
        settings = self._records / "settings"
        if not _listed(settings):
            draft = self._records / uuid.uuid4().hex
            for record in self._settings:
                (draft / record).mkdir(parents=True)
            try:
                draft.rename(settings)
            except OSError:
                shutil.rmtree(draft)
                if not _listed(settings):  # Otherwise another job was first.
                    raise
        self._compare(set(_listed(settings)))
        (self._records / "shards" / str(shard.record)).mkdir(parents=True, exist_ok=True)

    def finish(self, shard: Shard, counts: Counts) -> None:
        """Record that a shard's output is in place."""
        size = str(shard.output.stat().st_size)
        record = shard.record._replace(size=size, counts="_".join(map(str, counts)))
        (self._records / "shards" / str(record)).mkdir(exist_ok=True)
        for outdated in {shard.record, *shard.earlier} - {record}:
            with suppress(FileNotFoundError):
                (self._records / "shards" / str(outdated)).rmdir()
