"""Labelled texts, in memory or on disk, that are read back in random order.

Texts arrive in runs that fit in memory, and each run is shuffled before it is stored. The same
fraction of every run is then a uniform sample of the whole, in whatever order the texts came.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.grams import Texts
from fastmlp._util.threads import run_slices
from fastmlp.data._splits import CopyFinder, copy_groups, hold_out, is_among
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.network._network import Indices

Hashes = NDArray[np.uint64]

# Texts are shuffled and stored in runs of about this many bytes.
_RUN_BYTES = 1 << 25
# A block of this size is read at once.
_BLOCK_BYTES = 1 << 22
# A block grows to take at least this much from each run, so that reads stay long.
_READ_BYTES = 1 << 16
# Apart from its text, a row takes this many bytes, for its offset, its code and its hash.
_BYTES_BESIDE_A_TEXT = 20
# Held-out rows are drawn from a sample of at most this size.
_MOST_POOL_BYTES = 1 << 26
# At most this many threads search blocks for near copies. The blocks are read on one thread, so
# more searchers would only keep more of them in memory.
_MOST_SEARCHERS = 2


@dataclass(frozen=True, eq=False)
class TextRows:
    """Texts in memory. A text's code is the number of its answer, in a table kept elsewhere."""

    texts: Texts
    codes: NDArray[np.int32]
    hashes: Hashes

    @classmethod
    def of(cls, strings: list[str], codes: Any) -> Self:
        """Copy a list of texts."""
        texts = Texts.of(strings)
        return cls(texts, np.asarray(codes, np.int32), texts.hashes())

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Concatenate several sets of rows."""
        if len(parts) == 1:
            return parts[0]
        texts = [part.texts for part in parts]
        data = np.concatenate([part.data[part.starts[0] : part.starts[-1]] for part in texts])
        starts = np.concatenate([[0], *(np.diff(part.starts) for part in texts)]).cumsum()
        codes = np.concatenate([part.codes for part in parts])
        return cls(Texts(data, starts), codes, np.concatenate([part.hashes for part in parts]))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return self.texts.nbytes + _BYTES_BESIDE_A_TEXT * len(self)

    @property
    def longest(self) -> int:
        """The bytes in the longest text."""
        return int(np.diff(self.texts.starts).max(initial=0))

    def take(self, rows: Indices) -> Self:
        """Return a copy of the listed rows."""
        return type(self)(self.texts.take(rows), self.codes[rows], self.hashes[rows])

    def first_rows(self, count: int) -> Self:
        """Return the first `count` rows."""
        return self.between(0, count)

    def between(self, start: int, stop: int) -> Self:
        """Return consecutive rows, without copying them."""
        run = slice(start, stop)
        return type(self)(self.texts.between(start, stop), self.codes[run], self.hashes[run])


class _Files:
    """Nameless temporary files, one for each of the rows' arrays."""

    def __init__(self, folder: PathLike | None) -> None:
        kinds = np.uint8, np.int64, np.int32, np.uint64
        self.data, self.starts, self.codes, self.hashes = (
            ArrayFile.temporary(folder, kind) for kind in kinds
        )
        self.starts.append(np.zeros(1, np.int64))

    def append(self, rows: TextRows) -> "_StoredRun":
        self.starts.append(rows.texts.starts[1:] + self.data.append(rows.texts.data))
        self.hashes.append(rows.hashes)
        return _StoredRun(self, self.codes.append(rows.codes), len(rows), rows.nbytes, rows.longest)


@dataclass(frozen=True)
class _StoredRun:
    """Rows on disk, which are read as `TextRows` are."""

    files: _Files
    first: int
    n_rows: int
    nbytes: int
    longest: int

    def __len__(self) -> int:
        return self.n_rows

    def first_rows(self, count: int) -> Self:
        return replace(self, n_rows=count, nbytes=self.nbytes * count // self.n_rows)

    def between(self, start: int, stop: int) -> TextRows:
        files = self.files
        start = self.first + start
        stop = self.first + stop
        starts = files.starts[start : stop + 1]
        texts = Texts(files.data[starts[0] : starts[-1]], starts - starts[0])
        return TextRows(texts, files.codes[start:stop], files.hashes[start:stop])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Shuffled `runs` of rows, minus the texts whose hashes are `left_out`, plus `added` runs.

    `left_out` does not apply to the added runs, so rows that were held out can be added back.
    """

    runs: list[TextRows | _StoredRun]
    left_out: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    added: Sequence[TextRows] = ()
    folder: PathLike | None = None  # where runs that do not fit in memory are kept

    @classmethod
    def in_memory(cls, rows: TextRows, rng: np.random.Generator) -> Self:
        """Return a shuffled copy of the rows."""
        return cls([rows.take(rng.permutation(len(rows)))])

    @classmethod
    def stored(
        cls, parts: Iterable[TextRows], rng: np.random.Generator, folder: PathLike | None
    ) -> Self:
        """Read the parts once. All but the last few megabytes go to files in the folder."""
        runs: list[TextRows | _StoredRun] = []
        files = None
        pending = list[TextRows]()
        size = 0
        for part in parts:
            if size >= _RUN_BYTES:
                run = TextRows.joined(pending)
                pending = []
                size = 0
                files = files or _Files(folder)
                runs.append(files.append(run.take(rng.permutation(len(run)))))
                del run
            pending.append(part)
            size += part.nbytes
        return cls([*runs, *cls.in_memory(TextRows.joined(pending), rng).runs], folder=folder)

    def _between(self, start: float, stop: float) -> tuple[TextRows, Indices]:
        """Read the same stretch of every run. Also return which of its rows are not left out."""
        runs = *self.runs, *self.added
        parts = [run.between(int(start * len(run)), int(stop * len(run))) for run in runs]
        rows = TextRows.joined(parts)
        n_filtered = sum(map(len, parts[: len(self.runs)]))
        kept = np.ones(len(rows), bool)
        kept[:n_filtered] = ~is_among(rows.hashes[:n_filtered], self.left_out)
        return rows, np.flatnonzero(kept)

    @cached_property
    def _stored(self) -> tuple[int, int]:
        """The rows and bytes, with those that are left out."""
        runs = *self.runs, *self.added
        return sum(map(len, runs)), sum(run.nbytes for run in runs)

    def _stretches(self, rng: np.random.Generator | None) -> Iterator[tuple[TextRows, Indices]]:
        count = math.ceil(self._stored[1] / max(_BLOCK_BYTES, _READ_BYTES * len(self.runs)))
        for k in range(count) if rng is None else rng.permutation(count).tolist():
            yield self._between(k / count, (k + 1) / count)

    def blocks(self, rng: np.random.Generator | None = None) -> Iterator[TextRows]:
        """Yield all rows, a uniform sample at a time. With `rng`, they come in a new order."""
        for rows, kept in self._stretches(rng):
            if len(kept):
                yield rows.take(kept if rng is None else rng.permutation(kept))

    def sample(self, most_bytes: float, most_rows: float = math.inf) -> TextRows:
        """Return a uniform sample of about this size, the same each time. It is never empty."""
        fraction = min(most_rows / self._stored[0], most_bytes / self._stored[1], 1)
        rows, kept = self._between(0, fraction)
        while not len(kept) and fraction < 1:
            rows, kept = self._between(0, fraction := min(2 * fraction, 1))
        return rows if len(kept) == len(rows) else rows.take(kept)

    def subset(self, fraction: float) -> Self:
        """Return a uniform fraction of the rows, without reading them."""
        runs = [run.first_rows(math.ceil(fraction * len(run))) for run in self.runs]
        return replace(self, runs=runs)

    def without(self, hashes: Hashes) -> Self:
        """Return the rows of all but these texts."""
        return replace(self, left_out=np.union1d(self.left_out, hashes))

    def joined(self, more: list[TextRows], rng: np.random.Generator) -> Self:
        """Return the data with `more` as its `added` runs, in place of any earlier ones."""
        return replace(self, added=[rows.take(rng.permutation(len(rows))) for rows in more])

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The number of rows with each code, up to the largest that occurs."""
        counts = np.zeros(0, np.int64)
        for rows, kept in self._stretches(None):
            codes = rows.codes[kept]
            if (missing := codes.max(initial=-1) + 1 - len(counts)) > 0:
                counts = np.pad(counts, (0, missing))
            np.add.at(counts, codes, 1)
        return counts

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def longest(self) -> int:
        """The bytes in the longest text, even if that is left out."""
        return max(run.longest for run in self.runs)

    @cached_property
    def _first_row(self) -> Texts:
        return next(run for run in (*self.runs, *self.added) if len(run)).between(0, 1).texts

    @property
    def n_cells(self) -> int:
        """The numbers and categories that each row has beside its text."""
        return self._first_row.n_cells

    @property
    def mean_bytes(self) -> float:
        """About the mean size of a text, without its cells."""
        cell_bytes = self._first_row.nbytes - Texts.of(self._first_row.strings()).nbytes
        return self._stored[1] / self._stored[0] - _BYTES_BESIDE_A_TEXT - cell_bytes

    @property
    def text_bytes(self) -> float:
        """About the size of the texts in all."""
        return self.mean_bytes * len(self)

    def split(
        self,
        fraction: float,
        most: float,
        strata: Callable[[Any], Any],
        rng: np.random.Generator,
        workers: int = 1,
    ) -> tuple[Self, TextRows]:
        """Hold out a fraction of the rows, or about `most`. Return the rest and the held-out rows.

        Near copies of a text stay on one side. `strata` returns a class for each code, or None, and
        every class keeps at least one text in the rest. A text with so many copies that they would
        dominate the held-out rows is never held out.
        """
        pool = self.sample(_MOST_POOL_BYTES, most / fraction)
        sketches = pool.texts.sketches()
        groups = copy_groups(sketches)
        _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
        eligible = first[sizes <= max(1, fraction * len(pool) / 2)]
        chosen = hold_out(eligible, fraction, strata(pool.codes), rng)[1]
        rows = np.flatnonzero(np.isin(groups, groups[chosen]))
        held = [pool.take(rows)]
        hashes = [pool.hashes[rows]]
        if len(rows) and len(pool) < len(self):
            finder = CopyFinder(sketches[rows])
            bytes_left = held[0].nbytes
            known = np.unique(held[0].hashes)

            def copies_in(_: int, block: TextRows) -> TextRows:
                is_copy = finder.among(block.texts.sketches()) & ~is_among(block.hashes, known)
                return block.take(np.flatnonzero(is_copy))

            def collect(copies: TextRows) -> None:
                nonlocal bytes_left
                hashes.append(copies.hashes)
                # Held-out rows stay in memory, so only a limited number of their near copies are
                # kept with them. All the copies are left out of the rest.
                if (bytes_left := bytes_left - copies.nbytes) > 0:
                    held.append(copies)

            run_slices(copies_in, self.blocks(), min(workers, _MOST_SEARCHERS), collect)
        return self.without(np.concatenate(hashes)), TextRows.joined(held)
