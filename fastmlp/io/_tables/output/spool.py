"""Keeps the rows of an output on disk until all of its columns are known."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from fastmlp.io._tables.table import Stored, library

# For each added column, its value in each row of a batch. A matrix gives a vector for each row.
Added = Sequence[Any]


class Answered(NamedTuple):
    """The rows of a batch that are `kept`, or None for all, and the columns `added` to those."""

    kept: list[int] | None
    added: Added

    def rows_of(self, stored: Stored) -> Stored:
        """Return the kept rows."""
        if self.kept is None or len(self.kept) == len(stored):
            return stored
        if isinstance(stored, list):
            return [stored[n] for n in self.kept]
        from fastmlp.io._tables.arrow.values import taken

        return taken(stored, self.kept)


def free_names(added: list[str], taken: Iterable[str], prefix: str) -> list[str]:
    """Return the `added` names, with `prefix` repeated before all until none is `taken`."""
    folded = {name.casefold() for name in taken}
    while folded.intersection(map(str.casefold, added)):
        added = [prefix + name for name in added]
    return added


class AnsweredInput(NamedTuple):
    """One input's rows with their answers. The rows may have further fields than `names`.

    `sample` has values of some columns, which give a type to those that the rows leave empty.
    """

    names: list[str]
    batches: Iterable[tuple[Stored, Added]]
    sample: Sequence[tuple[str, Sequence[Any]]] = ()


@dataclass
class _Input:
    # The output's name for each of this input's columns.
    names: dict[str, str] = field(default_factory=dict)
    n_batches: int = 0
    arrow_start: int = 0
    schema: Any = None  # Arrow's, if the input is Arrow data


class Spool:
    """Reads all the parts into two temporary files, one for Python's values and one for Arrow's.

    `columns` then has the inputs' columns in order of appearance, and then the `added` ones. If an
    input has the name of an added column, `prefix` goes before each added name.
    """

    def __init__(
        self,
        parts: Iterable[AnsweredInput],
        added: list[str],
        prefix: str,
        files: Sequence[IO[bytes]],
    ) -> None:
        self._pickles, self._arrow_file = files
        self._inputs: list[_Input] = []
        self.columns: list[str] = []
        self.sample: dict[str, Sequence[Any]] = {}
        self.n_rows = 0
        for part in parts:
            self._keep(part)
        self.added = free_names(added, self.columns, prefix)
        self.columns += self.added

    def _keep(self, part: AnsweredInput) -> None:
        names: dict[str, Any] = dict.fromkeys(part.names)
        spooled = _Input()
        stream = None
        with ExitStack() as closing:
            for stored, added in part.batches:
                if isinstance(stored, list):
                    for row in stored:
                        names.update(row)
                else:
                    from fastmlp.io._tables.arrow.values import with_types, without_views

                    compact = with_types(stored, map(without_views, stored.schema.types))
                    if stream is None:
                        spooled.arrow_start = self._arrow_file.tell()
                        spooled.schema = stored.schema
                        stream = closing.enter_context(self._new_stream(compact.schema))
                    stream.write_batch(compact)
                pickle.dump((stored if stream is None else None, added), self._pickles)
                spooled.n_batches += 1
                self.n_rows += len(stored)
        spooled.names = self._matched(list(names))
        self.sample |= {
            spooled.names[name]: value for name, value in part.sample if name in spooled.names
        }
        self._inputs.append(spooled)

    def _new_stream(self, schema: Any) -> Any:
        ipc = library("pyarrow", "Arrow data").ipc
        options = ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        return ipc.new_stream(self._arrow_file, schema, options=options)

    def _matched(self, names: list[str]) -> dict[str, str]:
        """Match names to the columns of earlier inputs, exactly or else in any case."""
        known, exact = set(self.columns), set(names)
        free = {name.casefold(): name for name in reversed(self.columns) if name not in exact}
        matched = {
            name: name if name in known else free.pop(name.casefold(), name) for name in names
        }
        self.columns += [name for name in matched.values() if name not in known]
        return matched

    def __iter__(self) -> Iterator[tuple[Stored, dict[str, Any]]]:
        """Yield each batch and its added columns, all under the output's names."""
        self._pickles.seek(0)
        for spooled in self._inputs:
            stream, names = None, spooled.names
            if spooled.schema is not None:
                from fastmlp.io._tables.arrow.values import with_types

                self._arrow_file.seek(spooled.arrow_start)
                stream = library("pyarrow", "Arrow data").ipc.open_stream(self._arrow_file)
            is_renamed = list(names) != list(names.values())
            for _ in range(spooled.n_batches):
                stored, added = pickle.load(self._pickles)  # Only this object wrote to the file.
                if stream is not None:
                    stored = with_types(stream.read_next_batch(), spooled.schema.types, names)
                elif is_renamed:
                    stored = [{names[key]: value for key, value in row.items()} for row in stored]
                yield stored, dict(zip(self.added, added, strict=True))
