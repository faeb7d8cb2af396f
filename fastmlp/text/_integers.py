"""Sequences of integers that are held in arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Some integers, and the positions among them before which a sequence ends.
IntegerBlock = tuple[NDArray[np.int64], NDArray[np.int64]]

_BLOCK = 1 << 17


class IntegerSequences:
    """The rows of a 2-D array, or the stretches of a 1-D array between offsets."""

    def __init__(self, ids: Any, offsets: Any) -> None:
        self.ids = np.asarray(ids)
        if self.ids.dtype.kind not in "iu" and self.ids.size:
            raise TypeError(f"ids must be integers, not {self.ids.dtype}")
        if self.ids.dtype == np.uint64 and self.ids.max(initial=0) >> np.uint64(63):
            raise ValueError(f"an id must fit in 64 signed bits, and {self.ids.max()} does not")
        if offsets is None:
            self.offsets = np.arange(len(self.ids) + 1, dtype=np.int64) * self.ids.shape[1]
            return
        given = np.asarray(offsets)
        if self.ids.ndim != 1 or given.ndim != 1 or given.dtype.kind not in "iu":
            raise TypeError("with offsets, both ids and offsets are 1-D arrays of integers")
        self.offsets = given.astype(np.int64)
        if not len(given) or given[0] or given[-1] != len(self.ids):
            raise ValueError(
                f"offsets must run from 0 to the number of ids, {len(self.ids):,}, as a CSR "
                "matrix's indptr does: one more than there are sequences"
            )
        if len(falls := np.flatnonzero(np.diff(self.offsets) < 0)):
            raise ValueError(f"offsets must not fall, as they do at index {falls[0] + 1}")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def blocks(self) -> Iterator[IntegerBlock]:
        """Yield the integers a part at a time, so that a mapped array is never copied whole."""
        flat = self.ids.reshape(-1) if self.ids.flags.c_contiguous else self.ids.flat
        for start in range(0, self.ids.size, _BLOCK):
            first, last = np.searchsorted(self.offsets, [start, start + _BLOCK], side="right")
            values = np.ascontiguousarray(flat[start : start + _BLOCK], np.int64)
            yield values, self.offsets[first:last] - start


def holds_walks(source: object) -> bool:
    """Return whether this is a 2-D array of integers."""
    return isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "iu"
