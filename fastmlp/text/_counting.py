"""Adds up word tables exactly, in bounded memory however many distinct words they hold.

Each table goes to disk with its words grouped by a hash. A range of hashes from every table, and
from every shard of the text, is then added up at a time, and only the wanted words are kept.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import WordTable
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.text._vocabulary import Seen, Vocabulary, WordIds, are_among

# The most memory for all the reading threads' tables. Adding them up takes a third as much.
TABLE_BYTES = 96 << 20
_BUCKETS = 1 << 12
# A word's first appearance is a position in its shard, with the shard's number above these bits.
_POSITION_BITS = 44

Numbers = NDArray[np.int64]
# Takes a value from this shard of the text, and returns that of every shard.
Gather = Callable[[Any], list[Any]]


class Wanted(NamedTuple):
    """Which words to keep."""

    min_count: int = 1
    most: int | None = None  # raises min_count until at most this many are left
    always: Collection[str | int] = ()


class CountedWords(NamedTuple):
    """Words as `WordTable.to_arrays` gives them, and where each first appeared."""

    text: NDArray[np.uint8]
    offsets: Numbers
    counts: Numbers
    firsts: Numbers


class _BucketOffsets(NamedTuple):
    """Where each of a table's buckets begins."""

    in_text: Numbers
    in_records: Numbers


class SpilledTables:
    """The word tables that have been written to disk."""

    def __init__(self, folder: PathLike | None) -> None:
        self.text = ArrayFile.temporary(folder, np.uint8)
        self.records = ArrayFile.temporary(folder, np.int64, 4)  # end, count, first, id
        self.tables: list[_BucketOffsets] = []
        self.table_bytes = 0

    def add(self, table: WordTable, firsts: Numbers) -> None:
        """Write a table to disk, with the position where each word first appeared."""
        buckets = table.hashes() % np.uint16(_BUCKETS)
        ids = np.argsort(buckets, kind="stable").astype(np.uint32)
        text, offsets, counts = table.to_arrays(ids)
        edges = np.append(0, np.cumsum(np.bincount(buckets, minlength=_BUCKETS)))
        offsets += self.text.append(text)
        records = np.column_stack([offsets[1:], counts, firsts[ids], ids])
        self.tables.append(_BucketOffsets(offsets[edges], edges + self.records.append(records)))
        self.table_bytes += table.nbytes

    def _read(self, table: _BucketOffsets, low: int, high: int) -> tuple[CountedWords, Numbers]:
        start, stop = table.in_text[[low, high]].tolist()
        records = self.records[table.in_records[low] : table.in_records[high]]
        ends, counts, firsts, ids = np.ascontiguousarray(records.T)
        return CountedWords(self.text[start:stop], np.append(0, ends - start), counts, firsts), ids

    def vocabulary(self, wanted: Wanted, gather: Gather) -> Vocabulary:
        """Return the wanted words of all the tables, the same for every shard."""
        sizes = gather(self.table_bytes)
        kept, tokens, distinct, top = _Kept(wanted), 0, 0, 0
        for low, high in _bucket_ranges(sum(sizes)):
            table, firsts = _add_up(self._read(each, low, high)[0] for each in self.tables)
            if len(sizes) > 1:
                table, firsts = _add_up(
                    shard._replace(firsts=shard.firsts + (number << _POSITION_BITS))
                    for number, shard in enumerate(gather(CountedWords(*table.to_arrays(), firsts)))
                )
            counts = table.counts()
            tokens, distinct = tokens + int(counts.sum()), distinct + len(counts)
            top = max(top, int(counts.max(initial=0)))
            kept.add(table, firsts)
        words = kept.in_order()
        return Vocabulary(words, words.counts(), Seen(tokens, distinct, top, kept.least))

    def ids_in(self, words: WordTable, number: int) -> WordIds:
        """Return the id in `words` of each word of a table that is on disk, or NO_WORD."""
        counted, ids = self._read(self.tables[number], 0, _BUCKETS)
        found = np.empty(len(ids), np.uint32)
        found[ids] = words.find_arrays(counted.text, counted.offsets)
        return found

    def merge_firsts(self) -> None:
        """Give each word of each table the position where it first appeared in any of them."""
        for low, high in _bucket_ranges(self.table_bytes) if len(self.tables) > 1 else ():
            words, firsts = _add_up(self._read(each, low, high)[0] for each in self.tables)
            for table in self.tables:
                counted = self._read(table, low, high)[0]
                records = self.records[table.in_records[low] : table.in_records[high]]
                records[:, 2] = firsts[words.find_arrays(counted.text, counted.offsets)]
                self.records.write(table.in_records[low], records)

    def firsts_of(self, number: int) -> Numbers:
        """Return where each word of a table that is on disk first appeared."""
        counted, ids = self._read(self.tables[number], 0, _BUCKETS)
        firsts = np.empty_like(ids)
        firsts[ids] = counted.firsts
        return firsts


def _bucket_ranges(table_bytes: int) -> Iterable[tuple[int, int]]:
    """Divide the buckets into ranges whose words fit in memory."""
    parts = min(_BUCKETS, 3 * table_bytes // TABLE_BYTES + 1)
    return pairwise(part * _BUCKETS // parts for part in range(parts + 1))


def _add_up(pieces: Iterable[CountedWords]) -> tuple[WordTable, Numbers]:
    table, firsts = WordTable(), np.zeros(0, np.int64)
    for piece in pieces:
        ids = table.add_arrays(piece.text, piece.offsets, piece.counts)
        if len(table) > len(firsts):
            firsts = np.append(firsts, np.full(len(table), np.iinfo(np.int64).max))
        firsts[ids] = np.minimum(firsts[ids], piece.firsts)
    return table, firsts[: len(table)]


class _Kept:
    """The words wanted so far."""

    def __init__(self, wanted: Wanted) -> None:
        self.wanted, self.least = wanted, wanted.min_count
        self.table, self.firsts = WordTable(), np.zeros(0, np.int64)

    def add(self, table: WordTable, firsts: Numbers) -> None:
        self._take(table, firsts)
        if (most := self.wanted.most) is not None and len(self.table) > most:
            cut = int(np.partition(self.table.counts(), -most - 1)[-most - 1])
            self.least = max(self.least, cut + 1)
            table, firsts = self.table, self.firsts
            self.table, self.firsts = WordTable(), firsts[:0]
            self._take(table, firsts)

    def _take(self, table: WordTable, firsts: Numbers) -> None:
        chosen = table.counts() >= self.least
        if self.wanted.always:
            rare = np.flatnonzero(~chosen).astype(np.uint32)
            chosen[rare] = are_among(table, rare, self.wanted.always)
        self.table.merge(table, np.flatnonzero(chosen).astype(np.uint32))
        self.firsts = np.append(self.firsts, firsts[chosen])

    def in_order(self) -> WordTable:
        """Return them numbered by first appearance."""
        table = WordTable()
        table.merge(self.table, np.argsort(self.firsts).astype(np.uint32))
        return table
