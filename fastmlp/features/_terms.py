"""The featurizer of text models in format 1, whose terms are strings. It only predicts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.grams import Texts
from fastmlp._native.tokens import CHARACTERS
from fastmlp._util.ragged import Ragged
from fastmlp.features._featurizer import TermSet
from fastmlp.io._annotations.tokenizer import Offsets
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.io._formats.model_file import check_known, pack_json, unpack_keys
from fastmlp.text._tfidf import counting
from fastmlp.text._tfidf.analysis import Analysis
from fastmlp.text._tfidf.terms import Terms


class Block:
    """Terms, the weight of each, and the `options` that find them, named as the vectorizer's."""

    def __init__(self, options: dict[str, Any], terms: Terms, weights: NDArray[Any]) -> None:
        self.options, self.terms = options, terms
        self.weights = np.ascontiguousarray(weights, np.float64)
        self._analysis = Analysis(options["analyzer"], options["ngram_range"])

    def entries(self, texts: list[str]) -> Ragged:
        """Return the texts' entries."""
        batches = self._analysis.batches(texts)
        counts = [counting.count_batch(self._analysis, batch, self.terms) for batch in batches]
        return Ragged(*counting.to_arrays(counts, np.float32, 1, self._write))

    def _write(self, rows: Any, ids: NDArray[np.int32], values: NDArray[Any]) -> None:
        sublinear = self.options["sublinear_tf"]
        norm = self.options["norm"]
        rows.weigh(ids, values, self.weights, False, sublinear, norm)

    def term_set(self) -> TermSet:
        """Describe the terms. How common they were is not known."""
        sizes = [len(pack_json([term])) + 7 for term in self.terms.to_list()]
        norm = self.options["norm"]
        kinds = np.zeros(len(sizes), int)
        return TermSet(self.weights, np.ones(len(sizes)), np.array(sizes), norm, kinds)

    def keeping(self, kept: NDArray[Any]) -> Self:
        """Return a block of the listed terms."""
        terms = Terms.from_list(self.terms.table.keys(self.terms.ids[kept]))
        return type(self)(self.options, terms, self.weights[kept])

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        terms = pack_json(self.terms.to_list())
        return {"options": self.options, "terms": terms, "weights": self.weights}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        check_known(plain, ("options", "terms", "weights"), "featurizer part")
        check_known(plain["options"], ("analyzer", "ngram_range", "sublinear_tf", "norm"), "option")
        return cls(plain["options"], Terms.from_list(unpack_keys(plain["terms"])), plain["weights"])


@dataclass(frozen=True, eq=False)
class TermFeaturizer:
    """A bag of terms for each block. Its `kind` is "ngrams" or "pooled_words"."""

    kind: str
    blocks: list[Block]
    tables_each: int = 1  # the number of tables that a block feeds
    unicode: str = "fixed"  # the source of characters' properties for `words`
    pool = None

    def entries(self, inputs: Texts) -> list[Ragged]:
        """Return the texts' entries for each table."""
        texts = inputs.strings()
        entries = [block.entries(texts) for block in self.blocks]
        return [bags for bags in entries for _ in range(self.tables_each)]

    def term_sets(self) -> list[TermSet]:
        """Describe each block's terms."""
        return [block.term_set() for block in self.blocks]

    def without_columns(self) -> Self:
        """Return this featurizer, since format 1 has no columns beside the text."""
        return self

    def keeping(self, kept: list[NDArray[Any]]) -> Self:
        """Return a featurizer with only the listed terms of each block."""
        return replace(self, blocks=list(map(Block.keeping, self.blocks, kept)))

    def words(self, text: str) -> list[list[Offsets]]:
        """Return the words of a text, as one group."""
        return [CHARACTERS[self.unicode].words(text)]

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return fields_to_plain(self) | {"blocks": [block.to_plain() for block in self.blocks]}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Any:
        """Undo `to_plain`."""
        return fields_from_plain(
            cls, plain | {"blocks": list(map(Block.from_plain, plain["blocks"]))}
        )
