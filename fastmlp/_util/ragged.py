"""Lists of unequal length: how the kernels take them, and how they are cut up for threads."""

from collections.abc import Sequence, Sized
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Ragged(NamedTuple):
    """List i is ``members[offsets[i]:offsets[i + 1]]``. Members are usually rows of a table.

    `values` has a weight for each member, or is None if all weights are 1. In a network's input,
    `offsets` may be None, which means that every list has one member.
    """

    offsets: Any
    members: NDArray[Any]
    values: Any = None

    @classmethod
    def from_bytes(cls, lists: list[bytes]) -> Self:
        """Join lists that are given as the bytes of int32, which join faster than lists do."""
        ends = np.fromiter(accumulate(chain([0], map(len, lists))), np.int64, len(lists) + 1)
        return cls(ends // 4, np.frombuffer(b"".join(lists), np.int32))

    @classmethod
    def from_matrix(cls, members: NDArray[Any], values: NDArray[Any] | None = None) -> Self:
        """Return a list for each row of a matrix."""
        offsets = np.arange(0, members.size + 1, members.shape[1], dtype=np.int64)
        return cls(offsets, members.reshape(-1), None if values is None else values.reshape(-1))

    @property
    def n_lists(self) -> int:
        """The number of lists."""
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of members in each list."""
        return np.asarray(np.diff(self.offsets))

    @property
    def owners(self) -> NDArray[np.intp]:
        """The number of the list that each member is in."""
        return np.repeat(np.arange(self.n_lists), self.lengths)

    def _selected(self, offsets: NDArray[Any], places: NDArray[Any]) -> Self:
        values = None if self.values is None else self.values[places]
        return type(self)(offsets, self.members[places], values)

    def take(self, chosen: NDArray[Any]) -> Self:
        """Return the chosen lists, in that order."""
        starts = self.offsets[:-1][chosen]
        lengths = self.offsets[1:][chosen] - starts
        offsets = np.append(0, lengths.cumsum())
        places = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return self._selected(offsets, places)

    def where(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the lists with only the members for which `is_kept` is true."""
        if is_kept.all():
            return self
        return self._selected(np.append(0, is_kept.cumsum())[self.offsets], is_kept)

    def truncated(self, longest: int) -> Self:
        """Return the lists with at most their `longest` first members."""
        if self.lengths.max(initial=0) <= longest:
            return self
        limits = np.repeat(self.offsets[:-1] + longest, self.lengths)
        return self.where(np.arange(len(self.members)) < limits)


def lengths_of(items: Sequence[Sized]) -> NDArray[np.int64]:
    """Return the length of each text or sentence."""
    return np.fromiter(map(len, items), np.int64, len(items))


def cut_slices(lengths: NDArray[Any], size: int, overhead: int = 1) -> list[slice]:
    """Return consecutive slices that cover the items, and whose lengths sum to about `size`.

    Each item counts as `overhead` more than its length, for the work and the memory that even an
    empty one takes. No slice is empty, and no item is split.
    """
    if not len(lengths):
        return []
    ends = np.cumsum(lengths + overhead)
    edges = (np.flatnonzero(np.diff(ends // size)) + 1).tolist()
    return list(map(slice, [0, *edges], [*edges, len(lengths)]))
