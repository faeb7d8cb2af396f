"""Distinct words with their counts, ranked."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import NO_WORD, WordTable

WordIds = NDArray[np.uint32]

# Words are turned into Python strings in blocks of this size, to bound memory.
_BLOCK = 1 << 16
# Asking a large dict for one word takes as long as finding this many of its keys in a table, whose
# cache misses overlap. Measured with a million keys.
_KEYS_PER_QUESTION = 5


def words_of(table: WordTable, ids: WordIds) -> Iterator[str | int]:
    """Yield the words of these ids."""
    blocks = (ids[start : start + _BLOCK] for start in range(0, len(ids), _BLOCK))
    return chain.from_iterable(map(table.keys, blocks))


def _ids_of_keys(table: WordTable, keys: Collection[str | int], n_words: int) -> WordIds | None:
    """Return each key's id or NO_WORD, or None if asking `keys` for so many words is quicker."""
    if 0 < len(keys) <= _KEYS_PER_QUESTION * n_words:
        rest = iter(keys)
        with suppress(TypeError):  # A user's dict may have a key that no table can hold.
            blocks = [table.find(islice(rest, _BLOCK)) for _ in range(0, len(keys), _BLOCK)]
            return np.concatenate(blocks)
    return None


def are_among(table: WordTable, ids: WordIds, keys: Collection[str | int]) -> NDArray[np.bool_]:
    """Return whether the word of each id is one of the keys."""
    if (found := _ids_of_keys(table, keys, len(ids))) is None:
        return np.fromiter(map(keys.__contains__, words_of(table, ids)), bool, len(ids))
    is_key = np.zeros(len(table), bool)
    is_key[found[found != NO_WORD]] = True
    return is_key[ids]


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

    def look_up(self, numbers: Mapping[str | int, int], missing: int) -> NDArray[np.int64]:
        """Return the number that a dict has for the word of each rank, however large the dict."""
        if not numbers:
            return np.full(len(self), missing, np.int64)
        if (ids := _ids_of_keys(self.table, numbers, len(self))) is not None:
            by_id, known = np.full(len(self.table), missing, np.int64), ids != NO_WORD
            by_id[ids[known]] = np.fromiter(numbers.values(), np.int64, len(ids))[known]
            return by_id[self.by_rank]
        found = map(numbers.get, words_of(self.table, self.by_rank), repeat(missing))
        return np.fromiter(found, np.int64, len(self))

    def most_common(self, n: int | None = None) -> list[tuple[str | int, int]]:
        """Return the first n words with their counts."""
        return list(zip(self.words(slice(n)), self.counts[:n].tolist(), strict=True))
