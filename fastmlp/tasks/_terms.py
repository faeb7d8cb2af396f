"""One kind of n-gram: its vocabulary and weights, and a quick way from texts to its entries."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tfidf import Rows
from fastmlp.io._model_file import pack_json, unpack_keys
from fastmlp.text._tfidf import TfidfVectorizer, counting
from fastmlp.text._tfidf.analysis import Analysis
from fastmlp.text._tfidf.terms import Terms

Entries = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]


class Block:
    """Terms, the weight of each, and the vectorizer's `options` that find them."""

    def __init__(self, options: dict[str, Any], terms: Terms, weights: NDArray[Any]) -> None:
        self.options, self.terms = options, terms
        self.weights = np.ascontiguousarray(weights, np.float64)
        self._analysis = TfidfVectorizer(**options)._analysis()

    @classmethod
    def learn(
        cls, texts: list[str], options: dict[str, Any], least: int, most: int, workers: int
    ) -> tuple[Self, list[Rows]] | None:
        """Return the `most` frequent terms in at `least` so many texts, and the texts' counts."""
        analysis: Analysis = TfidfVectorizer(**options)._analysis()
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
            rows = counting.count_batch(
                self._analysis, next(self._analysis.batches(texts)), self.terms
            )
            ids, values = np.empty(rows.n_entries, np.int32), np.empty(rows.n_entries, np.float32)
            self._write(rows, ids, values)
            return np.array([0, len(ids)], np.int64), ids, values
        counts: list[Rows] = []
        counting.count_terms(self._analysis, texts, self.terms, workers, counts.append)
        return self.weigh(counts, workers)

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {
            "options": self.options,
            "terms": pack_json(self.terms.to_list()),
            "weights": self.weights,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        options = {
            name: plain["options"][name]
            for name in ("analyzer", "ngram_range", "sublinear_tf", "norm")
        }
        return cls(options, Terms.from_list(unpack_keys(plain["terms"])), plain["weights"])
