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
# An input is known by its size, its time, and this many bytes from each of its ends.
_END_BYTES = 1 << 12
# A setting's record has this many characters of it. A longer one ends in a checksum.
_SETTING_CHARACTERS = 80


def _checksum(data: bytes | PathLike) -> str:
    return hashlib.sha256(data if isinstance(data, bytes) else os.fsencode(data)).hexdigest()[:16]


def _state(path: str) -> tuple[str, str]:
    """Return checksums of a file's size and ends, and of its time."""
    with open(path, "rb") as file:
        status, start = os.fstat(file.fileno()), file.read(_END_BYTES)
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
    """Return the files by their paths from the deepest folder that holds all that was named.

    What a glob matches in the output `folder` itself is left out, since it was written there.
    """
    inside = Path(os.path.realpath(folder))
    for given in {file.found_in for file in files if file.found_in}:
        if os.path.isdir(given) and inside.is_relative_to(os.path.realpath(given)):
            raise ValueError(
                f"the output {folder} is within the input {given}, where its files would be taken "
                "for data; name a folder outside it"
            )
    found, roots = dict[Path, InputFile](), set[Path]()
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
    """Checksums of an output's name and of its input. Its size and counts come once it is done."""

    name: str
    source: str
    ends: str
    time: str
    size: str = ""
    counts: str = ""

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
        self.path, self._records = path, path / RECORDS
        self._settings = set[str]()
        for name, value in settings.items():
            record = quote(f"{name}={value!a}".replace("'", ""), safe="=,[]() ")
            if len(record) > _SETTING_CHARACTERS:
                record = f"{record[:_SETTING_CHARACTERS]}~{_checksum(record)}"
            self._settings.add(record)
        # A job records its settings before its first file, so the order here rules out a race.
        held = first_file_in(path)
        recorded = set(_listed(self._records / "settings"))
        if held and not recorded:
            raise ValueError(
                f"{path} holds other files, such as {held}; name a new or an empty folder"
            )
        if not held and recorded != self._settings and self._has_lost_its_outputs():
            self._forget()
        elif recorded:
            self._compare(recorded)
        self._records.mkdir(parents=True, exist_ok=True)

    def _recorded(self) -> list[_Record]:
        listed = (name.split("-") for name in _listed(self._records / "shards"))
        return [_Record(*parts) for parts in listed if len(parts) in (4, 6)]

    def _has_lost_its_outputs(self) -> bool:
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
        """Pair each input with the output of this name, and refuse one that is not its own."""
        # A record comes before its file, so again the order rules out a race.
        present = {name for name in files if os.path.lexists(self.path / name)}
        records: dict[str, list[_Record]] = {}
        for record in self._recorded():
            records.setdefault(record.name, []).append(record)
        shards = []
        for name, file in files.items():
            source = _checksum(os.path.realpath(file.name))
            new = _Record(_checksum(name.as_posix()), source, *_state(file.name))
            output, earlier, done = self.path / name, records.get(new.name, []), None
            if name not in present:
                self._refuse_second_output(file, name, source, records)
            else:
                # The input may have been changed or moved, but after both it is another.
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
        """Refuse an input whose output is in a tree that started at another folder."""
        folders = Path(os.path.abspath(file.name)).parts[1:-1]
        for n in range(len(folders) + 1) if records else ():
            other = Path(*folders[n:], name.name)
            is_its = any(
                old.source == source for old in records.get(_checksum(other.as_posix()), ())
            )
            if is_its and other != name and (self.path / other).exists():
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
