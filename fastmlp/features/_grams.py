"""The featurizer of whole texts: a bag of word and character n-grams, known by their keys."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.grams import CELL_KEY_MARK, TermTable, Texts
from fastmlp._native.tokens import FIXED
from fastmlp._util.ragged import Ragged
from fastmlp.features._featurizer import TermSet
from fastmlp.io._annotations.tokenizer import Offsets
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.network._labels import Array

if TYPE_CHECKING:
    from fastmlp.pretrained._pool import Pool

Lengths = tuple[int, int] | None  # of the shortest and longest n-grams


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns beside a text. csrc/grams/cells.h says how their cells become terms.

    Column i has the knots ``knots[starts[i]:starts[i + 1]]``, or none if it has no numbers. Its row
    of `scales` has the value of its terms at each level, and its row of `crossed` has the norm of
    their crosses with the words.
    """

    starts: NDArray[np.int64]
    knots: NDArray[np.float64]
    scales: NDArray[np.float32]
    crossed: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class GramFeaturizer:
    """Terms, as the keys that csrc/grams/keys.h defines, and how they are weighted.

    A term's value is its weight times its count, or with `sublinear` times 1 + log(count). The
    character n-grams and the word n-grams are then each scaled to a `norm` of 1. The terms of any
    `columns` are among the `keys` too, but get their values from the columns alone.
    """

    characters: Lengths
    word_lengths: Lengths
    sublinear: bool = False
    norm: str | None = None
    keys: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))
    weights: NDArray[Any] = field(default_factory=lambda: np.zeros(0, np.float16))
    # The fraction of the training texts that have each term. Model files use this name.
    shares: Array | None = None
    tables_each: int = 1  # the number of tables that the bag feeds
    kind: str = "grams"
    unicode: str = "fixed"
    pool: "Pool | None" = None
    verbatim: bool = False  # whether character n-grams keep case and line breaks
    columns: Columns | None = None

    @cached_property
    def table(self) -> TermTable:
        """The compiled form."""
        reading = self.characters, self.word_lengths, self.sublinear, self.norm, self.verbatim
        return TermTable(self.keys, self.weights.astype(np.float32), *reading, self.columns)

    @property
    def terms_in_a_text(self) -> float:
        """How many different terms a training text has, on average."""
        return float(np.asarray(self.shares).sum())

    def with_terms(self, keys: Any, weights: Array, fractions: Array | None = None) -> Self:
        """Return a featurizer of other terms."""
        fractions = None if fractions is None else fractions.astype(np.float32)
        return replace(self, keys=keys, weights=weights.astype(np.float16), shares=fractions)

    def term_sets(self) -> list[TermSet]:
        """Describe the terms. If their frequencies were not kept, their ranks estimate those."""
        by_rank = 1 / np.arange(1, len(self.keys) + 1)
        fractions = by_rank if self.shares is None else self.shares
        nbytes = np.full(len(self.keys), self.keys.itemsize + self.weights.itemsize)
        kinds = self.keys & 1
        if self.columns:
            # Cells have no part in the words' norm. The few phrases with such a key do no harm.
            kinds[self.keys & CELL_KEY_MARK == CELL_KEY_MARK] = 2
        return [TermSet(self.weights, fractions, nbytes, self.norm, kinds)]

    def without_columns(self) -> Self:
        """Return a featurizer of the text alone."""
        return replace(self, columns=None) if self.columns else self

    def keeping(self, kept: list[Array]) -> Self:
        """Return a featurizer of the listed terms, which only predicts."""
        return self.with_terms(self.keys[kept[0]], self.weights[kept[0]])

    def entries(self, inputs: Texts) -> list[Ragged]:
        """Return the texts' entries for each table."""
        return [Ragged(*self.table.bags(inputs))] * self.tables_each

    def words(self, text: str) -> list[list[Offsets]]:
        """Return the words of a text, as one group."""
        return [FIXED.words(text)]

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        plain = fields_to_plain(self) | {"pool": self.pool and self.pool.to_plain()}
        # A release that lacks a field refuses the file, so this one is written only if it is used.
        if columns := plain.pop("columns"):
            plain["columns"] = fields_to_plain(columns)
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Any:
        """Undo `to_plain`."""
        if plain.get("pool"):
            # Most models have no pretrained table, and their services never load its code.
            from fastmlp.pretrained._pool import Pool

            plain = plain | {"pool": Pool.from_plain(plain["pool"])}
        if "columns" in plain:
            plain = plain | {"columns": fields_from_plain(Columns, plain["columns"])}
        featurizer = fields_from_plain(cls, plain)
        featurizer.table  # noqa: B018  (checks the parts, and is then shared by forked processes)
        return featurizer
