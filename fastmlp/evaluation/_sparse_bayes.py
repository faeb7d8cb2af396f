"""Multinomial Naive Bayes for baselines. Unlike `MultinomialNB`, it keeps its counts sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp.network._labels import SCORES_AT_ONCE, Array

_SMOOTHING = 0.5


class SparseBayes:
    """Chooses one class for each row or, if `several`, says yes or no to each.

    `counts` has a row for each term and a column for each class, then one for all rows together.
    `sizes` has the number of rows behind each of those columns.
    """

    def __init__(self, counts: Any, sizes: Array, several: bool) -> None:
        n_terms, self.several = counts.shape[0], several
        overall, own = counts[:, [-1]].toarray()[:, 0], sparse.csr_array(counts[:, :-1])
        totals = own.sum(axis=0, dtype=np.float64)
        # A term that a class never had adds the same as any other such term, so only what
        # the others add beyond that is stored.
        self.weights = own.astype(np.float64)
        self.weights.data = np.log1p(own.data / _SMOOTHING)
        self.each_word = -np.log(totals / _SMOOTHING + n_terms)
        self.each_term = np.zeros(n_terms)
        with np.errstate(divide="ignore"):
            self.prior = np.log(sizes[:-1])
            if several:  # subtract the same for the rows that lack the label
                others = np.repeat(overall, np.diff(own.indptr))
                self.weights.data += np.log(
                    (others + _SMOOTHING) / (others - own.data + _SMOOTHING)
                )
                self.each_term = -np.log1p(overall / _SMOOTHING)
                self.each_word += np.log((overall.sum() - totals) / _SMOOTHING + n_terms)
                self.prior -= np.log(sizes[-1] - sizes[:-1])

    def predict(self, X: Any) -> Iterator[list[int]]:
        """Yield the numbers of each row's classes."""
        step = max(1, SCORES_AT_ONCE // len(self.prior))
        for start in range(0, X.shape[0], step):
            rows = X[start : start + step]
            scores = (rows @ self.weights).toarray() + np.outer(rows.sum(axis=1), self.each_word)
            scores += (rows @ self.each_term)[:, None] + self.prior
            if self.several:
                yield from (np.flatnonzero(row > 0).tolist() for row in scores)
            else:
                yield from scores.argmax(axis=1)[:, None].tolist()
