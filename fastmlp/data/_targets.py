"""What a text model's network is to learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from fastmlp.network._labels import Array

Codes = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Targets:
    """A table of answers, in which a text's code is its row.

    `values` are as the head takes them, but several labels a text make a sparse matrix.
    """

    head: str
    width: int
    values: Any
    weights: NDArray[np.float32] | None = None
    positive_weights: NDArray[np.float32] | None = None

    def of(self, codes: Codes) -> tuple[Array, Array | None]:
        """Return the targets and weights of some texts."""
        weights = None if self.weights is None else self.weights[codes]
        if not sparse.issparse(self.values):
            return self.values[codes], weights
        # SciPy's indexing would hold the other threads up for ten times as long.
        firsts = self.values.indptr[codes]
        counts = self.values.indptr[codes + 1] - firsts
        places = np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        values = np.zeros((len(codes), self.width), np.float32)
        values[np.repeat(np.arange(len(codes)), counts), self.values.indices[places]] = 1
        return values, weights

    def weight_of_each(self, counts: Array) -> Array:
        """Return each answer's weight in all, given how many texts have it."""
        counts = np.pad(counts, (0, self.values.shape[0] - len(counts))).astype(np.float64)
        return counts if self.weights is None else counts * self.weights

    def means(self, weights: Array) -> Array:
        """Return each output's mean target. For classes, that is their shares."""
        if self.head == "softmax":
            return np.asarray(np.bincount(self.values, weights, self.width) / weights.sum())
        return np.asarray(self.values.T @ weights / weights.sum())

    def prior(self, counts: Array) -> Array:
        """Return the best scores for a text of which nothing is known."""
        means, n_rows = self.means(self.weight_of_each(counts)), counts.sum()
        if self.head == "softmax":
            means = np.log(means + 1 / n_rows)
        elif self.head == "sigmoid":
            means = special.logit((means * n_rows + 0.5) / (n_rows + 1))
        return means.astype(np.float32)

    def are_alike(self, codes: Codes) -> bool:
        """Return whether these texts all have one answer, as a sorted stream's first may."""
        values = self.values[codes]
        return not (values[1:] != values[:-1]).sum()

    def strata(self, codes: Codes) -> Array:
        """Return a class for each text, by which to split them evenly."""
        values = self.values[codes]
        if values.ndim == 1:
            return np.asarray(values)
        first = values[:, [0]]
        return np.asarray((first.toarray() if sparse.issparse(first) else first)[:, 0] > 0)

    def classes(self, codes: Codes) -> Any:
        """Return a sparse matrix that marks each text's classes.

        A number's class is its sign, and texts without a label make a class of their own.
        """
        values = self.values[codes]
        if values.ndim == 1:
            rows, classes = np.arange(len(codes)), values
        else:
            rows, classes = (values > 0).nonzero()
            others = np.flatnonzero(np.bincount(rows, minlength=len(codes)) == 0)
            rows = np.append(rows, others)
            classes = np.append(classes, np.full(len(others), self.width))
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, classes)))
