"""Keeps arrays that have a row for each key in step with the keys.

Scripts written for gensim shorten or reorder a table by editing `vectors`, `index_to_key` and
`key_to_index`. They seldom know of the counts, the output vectors and the other arrays that are in
the same order. A `KeyOrder` remembers which key each of their rows was made for.
"""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray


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
        self._arrays: WeakValueDictionary[str, NDArray[Any]] = WeakValueDictionary()

    def note(
        self, keys: Sequence[Any], arrays: Mapping[str, Any], changed: slice | None = None
    ) -> None:
        """Record that the arrays are in the keys' order. Only the `changed` keys may be new."""
        if changed is not None:
            self._keys[changed] = keys[changed]
        elif not isinstance(keys, list) or keys != self._keys:
            self._keys = list(keys)
        self._arrays = WeakValueDictionary(
            {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
        )

    def holds(self, keys: Sequence[Any], arrays: Mapping[str, Any], rows: Sequence[int]) -> bool:
        """Return whether no array was replaced, and these rows have kept their keys."""
        return (
            len(keys) == len(self._keys)
            and all(self._arrays.get(name) is array for name, array in arrays.items())
            and all(keys[row] == self._keys[row] for row in rows)
        )

    def find_move(self, keys: Sequence[Any], arrays: Mapping[str, Any]) -> Move | None:
        """Return how the arrays must move, or None if every row stays where it is."""
        old, keys = self._keys, keys if isinstance(keys, list) else list(keys)
        if not old or keys == old:
            return None
        rows = dict(zip(old, range(len(old)), strict=True))
        old_rows = np.fromiter(map(rows.get, keys, repeat(-1)), np.intp, len(keys))
        if len(keys) == len(old) and np.any(old_rows < 0):
            return None  # Keys were renamed, and each takes over the row that it is in.
        if np.bincount(old_rows[old_rows >= 0]).max(initial=0) > 1:
            return None  # A key is repeated, which saving refuses.
        # An array that the user has assigned is in the new order, unless its length says otherwise.
        stale = [
            name
            for name, array in arrays.items()
            if isinstance(array, np.ndarray)
            and (self._arrays.get(name) is array or len(array) == len(old) != len(keys))
        ]
        return Move(old_rows, stale, keys[: len(old)] == old)
