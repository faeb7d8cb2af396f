"""Distinct words with their counts, ranked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import NO_WORD, WordTable

Ids = NDArray[np.uint32]


class Seen(NamedTuple):
    """What a text held, the words that were not kept included."""

    tokens: int
    distinct: int
    top_count: int
    least: int  # every word with this count or more was kept


class Vocabulary:
    """Ranks words: most frequent first, and ties in the order of their ids in the table."""

    def __init__(self, table: WordTable, counts: NDArray[np.int64], seen: Seen) -> None:
        self.table, self.seen = table, seen
        self.by_rank = np.argsort(-counts, kind="stable").astype(np.uint32)  # rank -> id
        self.ranks = np.empty_like(self.by_rank)  # id -> rank
        self.ranks[self.by_rank] = np.arange(len(counts), dtype=np.uint32)
        self.counts = counts[self.by_rank]

    def __len__(self) -> int:
        return len(self.counts)

    def words(self, ranks: slice | NDArray[np.integer]) -> list[str | int]:
        """Return the words of these ranks."""
        return self.table.keys(self.by_rank[ranks])

    def find(self, keys: Sequence[str | int]) -> tuple[NDArray[np.intp], Ids]:
        """Return the positions of the keys that are here, and their ranks."""
        ids = self.table.find(keys)
        found = np.flatnonzero(ids != NO_WORD)
        return found, self.ranks[ids[found]]

    def most_common(self, n: int | None = None) -> list[tuple[str | int, int]]:
        """Return the first n words with their counts."""
        return list(zip(self.words(slice(n)), self.counts[:n].tolist(), strict=True))
