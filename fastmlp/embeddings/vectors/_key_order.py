"""Keeps arrays that have a row for each key in step with the keys.

Scripts written for gensim shorten or reorder a table by editing `vectors`, `index_to_key` and
`key_to_index`. They seldom know of the counts, the output vectors and the other arrays that are in
the same order. A `KeyOrder` remembers which key each of their rows was made for.
"""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from numpy.typing import NDArray

# Checking this many rows is enough to notice that a list was sorted or shuffled in place.
_SPOT_CHECKS = 64


def spot_rows(n_keys: int) -> range:
    """Return evenly spaced rows, for a caller that cannot afford to compare every key."""
    return range(0, n_keys, 1 + n_keys // _SPOT_CHECKS)


class Move(NamedTuple):
    """How the keys have changed, and which arrays have not changed with them."""

    old_rows: NDArray[np.intp]  # for each present key, or -1 for a new one
    stale: list[str]
    only_added: bool  # whether all the old keys are still in their rows

    def of(self, array: NDArray[Any], missing: int = 0) -> NDArray[Any]:
        """Return an array's rows in the present order, with `missing` for a key that had none."""
        moved = np.full((len(self.old_rows), *array.shape[1:]), missing, array.dtype)
        found = (self.old_rows >= 0) & (self.old_rows < len(array))
        moved[found] = array[self.old_rows[found]]
        return moved


class KeyOrder:
    """The keys as they were when the package last touched some arrays, and those arrays."""

    def __init__(self) -> None:
        self._keys: list[Any] = []
        self._keys_list: object = None  # the list itself, of which `_keys` is a copy
        self._arrays: dict[str, ref[NDArray[Any]]] = {}

    def note(
        self, keys: Sequence[Any], arrays: Mapping[str, Any], new: slice | None = None
    ) -> None:
        """Record that the arrays are in the order of the keys, of which some may be `new`."""
        if new is not None:
            self._keys[new] = keys[new]
        self._keys_list = keys
        self._arrays = {name: ref(a) for name, a in arrays.items() if isinstance(a, np.ndarray)}

    def _was_noted(self, name: str, array: object) -> bool:
        return name in self._arrays and self._arrays[name]() is array

    def holds(self, keys: Sequence[Any], arrays: Mapping[str, Any], rows: Sequence[int]) -> bool:
        """Return whether nothing was replaced, and these rows have kept their keys."""
        return (
            keys is self._keys_list
            and len(keys) == len(self._keys)
            and all(self._was_noted(name, array) for name, array in arrays.items())
            and all(keys[row] == self._keys[row] for row in rows)
        )

    def find_move(self, keys: Sequence[Any], arrays: Mapping[str, Any]) -> Move | None:
        """Take the present keys. Return how the arrays must move, or None if no row does."""
        old = self._keys
        if isinstance(keys, list) and keys == old:
            return None
        self._keys = keys = list(keys)
        if not old:
            return None
        rows = dict(zip(old, range(len(old)), strict=True))
        old_rows = np.fromiter(map(rows.get, keys, repeat(-1)), np.intp, len(keys))
        if len(keys) == len(old) and np.any(old_rows < 0):
            return None  # Keys were renamed, and each takes over the row that it is in.
        if np.bincount(old_rows[old_rows >= 0]).max(initial=0) > 1:
            return None  # A key was renamed to another's name, which saving refuses.
        # An array that the user has assigned is in the new order, unless its length says otherwise.
        stale = [
            name
            for name, array in arrays.items()
            if isinstance(array, np.ndarray)
            and (self._was_noted(name, array) or len(array) == len(old) != len(keys))
        ]
        return Move(old_rows, stale, keys[: len(old)] == old)
