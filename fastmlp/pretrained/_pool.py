"""Pools a frozen table's rows into one vector for each text. It needs only NumPy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples
from fastmlp._util.ragged import Ragged
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.io._formats.model_file import check_known
from fastmlp.network._design import Design, Layer, Lookup
from fastmlp.network._labels import Floats
from fastmlp.network._network import Network
from fastmlp.network._quantising import dequantise, quantise
from fastmlp.pretrained._pieces import PieceTokenizer
from fastmlp.pretrained._words import WordSplitter

# Finds the rows of a table that stand for a text. Threads may share one.
Splitter = PieceTokenizer | WordSplitter

_SPLITTERS: dict[str, Any] = {
    "packed_pieces": PieceTokenizer.unpacked,
    "pieces": PieceTokenizer,  # Earlier releases saved the definition as it is.
    "hashed_words": WordSplitter,
    "words": WordSplitter.of,  # Earlier releases saved the words themselves.
}


def splitter_from_plain(plain: dict[str, Any]) -> Any:
    """Undo a `Splitter`'s ``to_plain``."""
    arguments = dict(plain)
    kind = arguments.pop("kind")
    check_known([kind], _SPLITTERS, "tokenizer")
    return _SPLITTERS[kind](**arguments)


def unit_rows(vectors: Floats) -> Floats:
    """Scale each row to a length of 1, in place. Zeros stay."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + np.float32(1e-30)
    return vectors


@dataclass(frozen=True, eq=False)
class Pool:
    """A table of `rows`, with `bits` bits for each weight, and the splitter that finds them."""

    splitter: Splitter
    rows: NDArray[Any]
    width: int
    bits: int = 32

    @cached_property
    def _network(self) -> Network:
        table = Lookup("rows", self.splitter.n_rows, self.width, bits=self.bits)
        if self.rows.shape != table.shape:
            raise ValueError("the pretrained table does not fit its tokenizer")
        design = Design((Layer(self.width, bias=False),), "squared", lookups=(table,))
        return Network(design, {"rows": self.rows})

    def sums(self, bags: Ragged) -> Floats:
        """Return the sum of each bag's rows, each times its value."""
        return self._network.forward(Examples(bags.n_lists, None, [bags]))[0]

    def vectors(self, texts: list[str]) -> Floats:
        """Return each text's sum at a length of 1, or zeros if it has nothing known."""
        return unit_rows(self.sums(self.splitter.of_texts(texts)))

    def first(self, n_rows: int, bits: int) -> Self:
        """Return a smaller pool."""
        rows = self.rows[:n_rows]
        if bits != self.bits:
            rows = quantise(dequantise(rows, self.width, self.bits), bits)
        splitter = self.splitter.keeping(np.arange(len(rows), dtype=np.int32))
        return replace(self, splitter=splitter, rows=rows, bits=bits)

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return fields_to_plain(self) | {"splitter": self.splitter.to_plain()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        pool: Self = fields_from_plain(
            cls, plain | {"splitter": splitter_from_plain(plain["splitter"])}
        )
        pool.vectors([""])  # checks the parts
        return pool
