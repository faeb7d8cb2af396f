"""The interface between text and a network's tables."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tokens import FIXED, Characters
from fastmlp.text._tfidf.analysis import compose

Offsets = tuple[int, int]  # where a word begins and ends in a text
# For each table: where each bag starts, the table's rows, and their values. See `Examples`.
Entries = tuple[Any, NDArray[np.int32], Any]


class Featurizer(Protocol):
    """Turns texts, or sentences of tokens, into what a network looks up."""

    @property
    def unicode(self) -> str:
        """The source of characters' properties: "fixed", or "python" in models of format 1."""

    def entries(self, inputs: list[Any], workers: int) -> list[Entries]:
        """Return the entries for each of the network's tables."""

    def words(self, text: str) -> Iterable[list[Offsets]]:
        """Give the words of a raw text, in the groups that are read as one input."""

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds, with the `kind` of featurizer that reads it back."""


def fold(word: str, characters: Characters = FIXED) -> str:
    """Return a word as the tables know it."""
    return str(compose(characters.lower(word)))
