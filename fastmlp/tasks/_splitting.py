"""What the two ways of splitting text for a table of vectors share."""

from collections.abc import Callable
from itertools import accumulate, chain
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Bags = tuple[NDArray[np.int64], Ids]  # where each one starts, and their rows of a table
Parts = TypeVar("Parts")

_REMEMBERED_WORDS, _LONGEST_REMEMBERED = 200_000, 40


class Splitter(Protocol):
    """Finds the rows of a table that stand for a text. Threads may share it."""

    @property
    def n_rows(self) -> int:
        """The rows that the table must have."""

    def of_texts(self, texts: list[str]) -> Bags:
        """Return each text's rows. What the table lacks is left out."""

    def keeping(self, rows: Ids) -> Self:
        """Return the splitter for a table of only these rows."""

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds: a `kind`, and the arguments that make it again."""


class Remembered(dict[str, Parts], Generic[Parts]):
    """Each word's parts, found once. That is many times faster than cutting whole texts."""

    def __init__(self, cut: Callable[[str], Parts]) -> None:
        self.cut = cut

    def __missing__(self, word: str) -> Parts:
        parts = self.cut(word)
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        if len(word) <= _LONGEST_REMEMBERED:
            self[word] = parts
        return parts


def as_bags(each: list[bytes]) -> Bags:
    """Join lists of rows. They are given as the bytes of int32, which join faster than lists do."""
    starts = np.fromiter(accumulate(chain([0], map(len, each))), np.int64, len(each) + 1)
    return starts // 4, np.frombuffer(b"".join(each), np.int32)


def only(bags: Bags, is_kept: NDArray[np.bool_]) -> Bags:
    """Return the bags without some of their members."""
    starts, ids = bags
    return bags if is_kept.all() else (np.append(0, is_kept.cumsum())[starts], ids[is_kept])


def take_bags(bags: tuple[Any, Any], chosen: NDArray[Any]) -> Bags:
    """Return the chosen bags, in that order."""
    firsts, sizes = bags[0][:-1][chosen], np.diff(bags[0])[chosen]
    starts = np.append(0, sizes.cumsum())
    return starts, bags[1][np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])]
