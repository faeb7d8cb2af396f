"""What a text model's network is to learn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from fastmlp.data._soft_labels import TRUE_THRESHOLD, entries_from, row_maxima
from fastmlp.network._labels import Array

Codes = NDArray[np.int32]

# A text counts among a class's texts if it has at least this probability, or none that is higher.
_LEAST_MEMBERSHIP = 0.05


def with_positive_weights(values: Array, positive_weights: Array | None) -> tuple[Array, Any]:
    """Return targets and weights whose plain sigmoid loss equals that with weighted positives."""
    if positive_weights is None:
        return values, 1
    yes = values * positive_weights
    weights = yes + (1 - values)
    return np.divide(yes, weights, out=values.astype(yes.dtype), where=weights > 0), weights


@dataclass(frozen=True, eq=False)
class Targets:
    """A table of answers. Each text has a *code*, which is the number of its row in this table.

    `values` are in the form that the head takes, except that multilabel targets and a softmax's
    soft labels are a sparse matrix.
    """

    head: str
    width: int
    values: Any
    weights: NDArray[np.float32] | None = None
    positive_weights: NDArray[np.float32] | None = None

    @cached_property
    def is_soft(self) -> bool:
        """Whether these are probabilities of classes, rather than labels or numbers."""
        if self.head == "squared" or self.values.ndim == 1:
            return False
        values = self.values.data if sparse.issparse(self.values) else self.values
        return self.head == "softmax" or bool(((values != 0) & (values != 1)).any())

    def of(self, codes: Codes) -> tuple[Array, Array | None]:
        """Return the targets and weights of some texts."""
        weights = None if self.weights is None else self.weights[codes]
        if not sparse.issparse(self.values):
            return self.values[codes], weights
        # SciPy's row indexing would block the other threads for ten times as long as this does.
        firsts = self.values.indptr[codes]
        counts = self.values.indptr[codes + 1] - firsts
        places = np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        values = np.zeros((len(codes), self.width), np.float32)
        rows = np.repeat(np.arange(len(codes)), counts)
        values[rows, self.values.indices[places]] = self.values.data[places]
        return values, weights

    def drawn(self, codes: Codes, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """Return what `of` does, but with hard labels that are drawn from the soft ones."""
        values, weights = self.of(codes)
        if self.head == "sigmoid":
            return (rng.random(values.shape, np.float32) < values).astype(np.float32), weights
        ends = values.cumsum(axis=1)
        points = rng.random((len(codes), 1)) * ends[:, -1:]
        return (ends > points).argmax(axis=1).astype(np.int32), weights

    def hard(self, codes: Codes) -> Any:
        """Return some texts' rows of `values`, with soft labels replaced by the likeliest ones."""
        values = self.values[codes]
        if not self.is_soft:
            return values
        if self.head == "sigmoid":
            return values >= TRUE_THRESHOLD
        values = sparse.csr_array(values)
        best = entries_from(values, row_maxima(values))
        return best.indices[best.indptr[:-1]]

    def weight_of_each(self, counts: Array) -> Array:
        """Return each answer's total weight, given how many texts have it."""
        counts = np.pad(counts, (0, self.values.shape[0] - len(counts))).astype(np.float64)
        return counts if self.weights is None else counts * self.weights

    def means(self, weights: Array) -> Array:
        """Return each output's mean target, which for classes is their relative frequency."""
        if self.values.ndim == 1:
            return np.asarray(np.bincount(self.values, weights, self.width) / weights.sum())
        return np.asarray(self.values.T @ weights / weights.sum())

    def prior(self, counts: Array) -> Array:
        """Return the best scores for a text of which nothing is known."""
        means = self.means(self.weight_of_each(counts))
        n_rows = counts.sum()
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
        """Return a class for each text, by which to stratify a split."""
        values = self.hard(codes)
        if values.ndim == 1:
            return np.asarray(values)
        first = values[:, [0]]
        return np.asarray((first.toarray() if sparse.issparse(first) else first)[:, 0] > 0)

    def classes(self, codes: Codes) -> Any:
        """Return a sparse matrix that marks each text's classes.

        A number's class is its sign, and texts without a label make a class of their own.
        """
        values = self.hard(codes)
        if values.ndim == 1:
            rows = np.arange(len(codes))
            classes = values
        else:
            rows, classes = (values > 0).nonzero()
            others = np.flatnonzero(np.bincount(rows, minlength=len(codes)) == 0)
            rows = np.append(rows, others)
            classes = np.append(classes, np.full(len(others), self.width))
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, classes)))

    def memberships(self, codes: Codes) -> Any:
        """Return what `classes` does, but a soft label marks each likely class by its probability.

        The last column is always that of texts without a label.
        """
        if not self.is_soft:
            marks = self.classes(codes)
            marks.resize(len(codes), self.width + 1)
            return marks
        values = sparse.csr_array(self.values[codes])
        largest = row_maxima(values)
        rest = 1 - largest if self.head == "sigmoid" else 0 * largest
        likely = entries_from(values, np.minimum(largest, _LEAST_MEMBERSHIP))
        return sparse.csr_array(sparse.hstack([likely, sparse.csr_array(rest[:, None])], "csr"))
