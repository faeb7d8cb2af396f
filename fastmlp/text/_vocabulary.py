"""Distinct words with their counts, ranked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import NO_WORD, WordTable
from fastmlp.text._id_file import Ids


class Vocabulary:
    """Ranks words: most frequent first, and ties in the order of their ids in the table."""

    def __init__(self, table: WordTable, counts: NDArray[np.int64]) -> None:
        self.table = table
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
