"""A vectorizer's terms, held in a compiled table."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tfidf import ColumnMap
from fastmlp._native.words import NO_WORD, WordTable
from fastmlp._util.threads import run_slices

TermIds = NDArray[np.uint32]

# Terms are sorted in parts of this many, about as many as fit in a core's cache.
_SORTED_AT_ONCE = 1 << 14


def column_of_each_id(ids: TermIds, n_ids: int) -> TermIds:
    """Invert a list of the id in each column. Ids that are in none get NO_WORD."""
    columns = np.full(n_ids, NO_WORD, np.uint32)
    columns[ids] = np.arange(len(ids), dtype=np.uint32)
    return columns


def in_order(table: WordTable, ids: TermIds, workers: int) -> TermIds:
    """Return the ids in the order of their terms, sorting ranges of the alphabet apart."""
    n_parts = min(len(ids) // _SORTED_AT_ONCE + 1, 255)
    prefixes = table.prefixes(ids)
    so_far = np.bincount(prefixes).cumsum()
    part_of = ((so_far - 1) * n_parts // len(ids)).astype(np.uint8)[prefixes]
    ids = ids[np.argsort(part_of, kind="stable")]
    parts = np.split(ids, np.bincount(part_of).cumsum()[:-1])
    run_slices(lambda _, part: table.sort(part), parts, workers if n_parts > 1 else 1)
    return ids


class Terms:
    """The term in each column. No Python string exists for one until it is asked for."""

    def __init__(self, table: WordTable, ids: TermIds) -> None:
        if len(ids) < len(table):  # let the pruned terms go
            table, pruned = WordTable(), table
            ids = table.merge(pruned, ids)
        self.table, self.ids = table, ids
        self.columns = ColumnMap(column_of_each_id(ids, len(table)), len(ids))

    @classmethod
    def from_list(cls, terms: Sequence[str | int]) -> Self:
        """Return the terms of a list, in its order."""
        table = WordTable()
        ids = table.add(terms)
        if not 0 < len(table) == len(ids):
            raise ValueError("the vocabulary is empty or repeats a term")
        return cls(table, ids)

    def to_list(self) -> list[str | int]:
        """Return the terms in the order of their columns."""
        return self.table.keys(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


def _noting_edits(name: str) -> Any:
    def method(self: "TermDict", *args: Any, **kwargs: Any) -> Any:
        self.edited = True
        return getattr(dict, name)(self, *args, **kwargs)

    return method


class TermDict(dict[str | int, int]):
    """A dict that notes when it is edited, so that the compiled table can follow."""

    edited = False
    __setitem__, __delitem__, __ior__ = map(
        _noting_edits, ("__setitem__", "__delitem__", "__ior__")
    )
    pop, popitem, setdefault = map(_noting_edits, ("pop", "popitem", "setdefault"))
    update, clear = map(_noting_edits, ("update", "clear"))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
