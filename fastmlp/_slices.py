"""Cuts a sequence of texts or sentences into slices of about equal work."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
