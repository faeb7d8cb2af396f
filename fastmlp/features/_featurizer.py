"""The interface between text and a network's tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from fastmlp._native.grams import Texts
from fastmlp._util.ragged import Ragged
from fastmlp.io._annotations.tokenizer import Offsets

if TYPE_CHECKING:
    from fastmlp.pretrained._pool import Pool


class Featurizer(Protocol):
    """Turns texts, or sentences of tokens, into what a network looks up."""

    @property
    def unicode(self) -> str:
        """The source of characters' properties: "fixed", or "python" in models of format 1."""

    def words(self, text: str) -> Iterable[list[Offsets]]:
        """Give the words of a raw text, in the groups that are read as one input."""

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds, with the `kind` of featurizer that reads it back."""


class TermSet(NamedTuple):
    """Describes terms that share tables, for compression.

    Each term has a weight, the fraction of the texts that contain it, and its size in a file.
    """

    weights: NDArray[Any]
    fractions: NDArray[Any]
    nbytes: NDArray[Any]
    norm: str | None  # that a text's values are scaled by
    kinds: NDArray[Any]  # of the terms, from 0; each kind has a norm of its own


class TextFeaturizer(Featurizer, Protocol):
    """Makes a bag of terms of each whole text."""

    @property
    def pool(self) -> "Pool | None":
        """What gives the network a dense input beside the bags."""

    def entries(self, inputs: Texts) -> list[Ragged]:
        """Return the entries for each of the network's tables."""

    def term_sets(self) -> list[TermSet]:
        """Describe the terms. Each set feeds an equal number of the tables, in order."""

    def without_columns(self) -> Self:
        """Return a featurizer that reads a text with no numbers or categories beside it."""

    def keeping(self, kept: list[NDArray[Any]]) -> Self:
        """Return a featurizer with only the listed terms of each set."""
