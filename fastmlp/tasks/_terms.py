"""The featurizers of whole texts: n-grams, and words whose embeddings are pooled."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tfidf import Rows
from fastmlp._native.tokens import CHARACTERS
from fastmlp.io._estimator_file import from_fields, to_fields
from fastmlp.io._model_file import check_known, pack_json, unpack_keys
from fastmlp.tasks._featurizer import Entries, Offsets
from fastmlp.text._tfidf import counting
from fastmlp.text._tfidf.analysis import Analysis
from fastmlp.text._tfidf.terms import Terms


class Block:
    """Terms, the weight of each, and the `options` that find them, named as the vectorizer's."""

    def __init__(self, options: dict[str, Any], terms: Terms, weights: NDArray[Any]) -> None:
        self.options, self.terms = options, terms
        self.weights = np.ascontiguousarray(weights, np.float64)
        self._analysis = Analysis(options["analyzer"], options["ngram_range"])

    @classmethod
    def learn(
        cls, texts: list[str], options: dict[str, Any], least: int, most: int, workers: int
    ) -> tuple[Self, list[Rows]] | None:
        """Return the `most` frequent terms in at `least` so many texts, and the texts' counts."""
        analysis = Analysis(options["analyzer"], options["ngram_range"])
        pruning = counting.Pruning(least, 1.0, most, binary=True)
        try:
            counted = counting.learn_terms(analysis, texts, pruning, workers, keep_rows=True)
        except counting.NoTermsError:
            return None
        weights = np.log((1 + len(texts)) / (1 + counted.frequencies)) + 1
        return cls(options, counted.terms, weights), counted.rows

    def weigh(self, counts: list[Rows], workers: int) -> Entries:
        """Return counts as entries. This uses them up."""
        return counting.to_arrays(counts, np.float32, workers, self._write)

    def _write(self, rows: Rows, ids: NDArray[np.int32], values: NDArray[Any]) -> None:
        sublinear, norm = self.options["sublinear_tf"], self.options["norm"]
        rows.weigh(ids, values, self.weights, False, sublinear, norm)

    def entries(self, texts: list[str], workers: int) -> Entries:
        """Return the texts' entries, without the checks that slow the vectorizer on one text."""
        if len(texts) == 1:  # dividing the work would take longer than doing it
            batch = next(self._analysis.batches(texts))
            rows = counting.count_batch(self._analysis, batch, self.terms)
            ids, values = np.empty(rows.n_entries, np.int32), np.empty(rows.n_entries, np.float32)
            self._write(rows, ids, values)
            return np.array([0, len(ids)], np.int64), ids, values
        counts: list[Rows] = []
        counting.count_terms(self._analysis, texts, self.terms, workers, counts.append)
        return self.weigh(counts, workers)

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
    tables_each: int = 1  # that a block feeds
    unicode: str = "fixed"  # the source of characters' properties for `words`

    def for_tables(self, entries: list[Entries]) -> list[Entries]:
        """Return each table's entries, given each block's."""
        return [own for own in entries for _ in range(self.tables_each)]

    def entries(self, inputs: list[str], workers: int) -> list[Entries]:
        """Return the texts' entries for each table."""
        return self.for_tables([block.entries(inputs, workers) for block in self.blocks])

    def words(self, text: str) -> list[list[Offsets]]:
        """Return the words of a text, as one group."""
        return [CHARACTERS[self.unicode].words(text)]

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return to_fields(self) | {"blocks": [block.to_plain() for block in self.blocks]}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Any:
        """Undo `to_plain`."""
        return from_fields(cls, plain | {"blocks": list(map(Block.from_plain, plain["blocks"]))})
