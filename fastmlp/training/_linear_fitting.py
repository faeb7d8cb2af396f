"""Fits the linear model that is blended with a text model's network.

It is a one-against-rest support vector machine, or ridge regression. It is solved to its optimum,
so it has no learning rate or number of epochs to get wrong. Each group of `LANES` outputs is solved
on one thread, so the result does not depend on the number of threads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.linear import LANES, Rows, Solver
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.data._soft_labels import one_hot
from fastmlp.data._targets import Codes, Targets, with_positive_weights
from fastmlp.inference._linear_weights import Columns, LinearWeights, largest
from fastmlp.network._labels import Array, Floats

# Solving ends when a sweep of every row raises the dual objective by less than this fraction of it.
_TOLERANCE = 5e-3
# Each full sweep is followed by at most this many sweeps of only the rows inside the margin.
_SHORT_SWEEPS = 3
# Text usually needs only a few rounds of sweeps. This limit bounds the time when identical rows
# with large weights have contradictory labels.
_MOST_ROUNDS = 50
# The values of C to choose from, for rows whose variance is 1.
_COSTS = (0.1, 0.3, 1.0, 3.0)
# C is divided by the rows' variance, so it would be huge for nearly identical rows. The variance is
# therefore taken to be at least this fraction of the rows' mean squared norm.
_LEAST_VARIANCE = 0.05
# The solver holds every text's bag, at eight bytes an entry, and takes at most this many entries.
_MOST_ENTRIES = 1 << 24
# Apart from its entries, a row needs about as much memory as this many entries.
_ENTRIES_A_ROW = 30


def bag_matrix(bags: Ragged, n_terms: int) -> Any:
    """Return bags of terms as the rows of a sparse matrix."""
    return sparse.csr_array((bags.values, bags.members, bags.offsets), (bags.n_lists, n_terms))


def is_affordable(n_texts: int, terms_in_a_text: float) -> bool:
    """Return whether all the texts' bags fit in memory. If not, no linear model is fitted."""
    return n_texts * (terms_in_a_text + _ENTRIES_A_ROW) <= _MOST_ENTRIES


def costs_for(targets: Targets) -> tuple[float, ...]:
    """Return the values of C to try, in rising order.

    Noisy targets need a small C. Problems with many classes seldom do, and trying several values on
    them is slow, so they get only one.
    """
    has_many_classes = targets.head != "squared" and targets.width > LANES // 2
    return (1.0,) if has_many_classes else _COSTS


def converge(solver: Solver, reached: Any = 0, tolerance: float = _TOLERANCE) -> Array:
    """Sweep until every lane is near its optimum, and return their dual objectives.

    To resume after the rows' costs have changed, pass the earlier call's result as `reached`.
    """
    for _ in range(_MOST_ROUNDS):
        for sweep in range(1 + _SHORT_SWEEPS):
            gains = solver.sweep(every_row=sweep == 0)
            reached = reached + gains
            if (gains <= tolerance * reached).all():
                if sweep == 0:
                    return np.asarray(reached)
                break
    return np.asarray(reached)


class LinearProblem:
    """Texts' bags, and the answers that their `codes` have among the `targets`."""

    def __init__(self, bags: Ragged, n_terms: int, targets: Targets, codes: Codes) -> None:
        self.targets, self.codes = targets, codes
        self.rows = Rows(*bags, n_terms)
        self.width = targets.width
        self.hinge = targets.head != "squared"
        n_rows = len(codes)
        weights = np.ones(n_rows) if targets.weights is None else targets.weights[codes]
        self.weights = (weights / weights.mean(dtype=np.float64)).astype(np.float32)

        values = targets.values[codes]
        if values.ndim == 1:
            values = one_hot(values, self.width)
        self.answers = sparse.csc_array(values)
        # The other classes would outweigh a rare one, so its positives are weighted up. On the wide
        # suite, full balancing costs accuracy, but its square root raises both accuracy and
        # macro-F1.
        self.positive_weights = targets.positive_weights
        if self.hinge and self.positive_weights is None:
            counts = np.maximum(self.answers.T @ self.weights, 1)
            self.positive_weights = np.sqrt(counts.mean() / counts).astype(np.float32)

        starts, terms, entries = bags
        fractions = self.weights / self.weights.sum()
        by_term = sparse.csc_array((entries, terms, _narrow(starts)), (n_terms, n_rows))
        means = by_term @ fractions
        squares = self.rows.squares
        mean_square = float((squares * fractions).sum()) or 1.0
        # Long texts have much in common, and only a small part of a row tells them apart. So C
        # is measured against the rows' variance, and one value suits texts of any length.
        self.variance = max(
            mean_square - float(np.square(means).sum()), _LEAST_VARIANCE * mean_square
        )
        # This estimates how much each term's weight moves the scores. If the term's nonzero values
        # are all alike, it is proportional to their root mean square over the rows.
        self.spread = np.sqrt(np.abs(means), dtype=np.float32)

    def _lanes(self, outputs: Array, costs: Any) -> tuple[Floats, Floats]:
        """Return the targets and costs of at most `LANES` outputs. Spare lanes have no cost."""
        targets, row_costs = np.zeros((2, len(self.rows), LANES), np.float32)
        used = slice(len(outputs))
        answers = self.answers[:, outputs].toarray()
        positive = None if self.positive_weights is None else self.positive_weights[outputs]
        answers, factors = with_positive_weights(answers, positive)
        targets[:, used] = 2 * answers - 1 if self.hinge else answers
        row_costs[:, used] = self.weights[:, None] * np.float32(costs / self.variance)
        row_costs[:, used] *= factors
        return targets, row_costs

    def cross_scores(self, folds: Array) -> Floats:
        """Score each row by a model that did not learn its fold, with a C of 1."""
        every = np.arange(len(folds), dtype=np.int32)
        scores = np.zeros((len(folds), self.width), np.float32)
        lanes = np.indices((folds.max() + 1, self.width)).reshape(2, -1)
        for first in range(0, lanes.shape[1], LANES):
            fold, output = lanes[:, first : first + LANES]
            targets, row_costs = self._lanes(output, 1)
            row_costs[:, : len(fold)] *= folds[:, None] != fold
            solver = Solver(self.rows, targets, row_costs, self.hinge)
            converge(solver)
            row, lane = np.nonzero(folds[:, None] == fold)
            scores[row, output[lane]] = solver.scores(every)[row, lane]
        return scores

    def fit(
        self, costs: Sequence[float], n_first: int, judged: Ragged, most_weights: int, workers: int
    ) -> tuple[list[LinearWeights], Floats]:
        """Return a model of all the rows for each cost, and scores (costs, texts, outputs).

        The `judged` texts are scored when only the first `n_first` rows have been learned. The
        solver then continues with the remaining rows, which takes far fewer sweeps than a second
        fit would.
        """
        to_score = bag_matrix(judged, self.rows.n_terms)
        scores = np.zeros((len(costs), judged.n_lists, self.width), np.float32)
        parts: list[list[Columns]] = [[] for _ in costs]
        lanes = np.indices((len(costs), self.width)).reshape(2, -1)

        def work(_: int, first: int) -> list[tuple[int, Columns]]:
            cost, output = lanes[:, first : first + LANES]
            targets, row_costs = self._lanes(output, np.take(costs, cost))
            solver = Solver(self.rows, targets, row_costs, self.hinge)
            # The solver reads this array in place, and ignores a row whose cost is 0.
            later_costs = row_costs[n_first:].copy()
            row_costs[n_first:] = 0
            reached = converge(solver)
            scores[cost, :, output] = (to_score @ solver.weights + solver.bias).T[: len(cost)]
            if len(later_costs):
                row_costs[n_first:] = later_costs
                converge(solver, reached)
            found = []
            for number in np.unique(cost).tolist():
                of_cost = slice(*cost.searchsorted([number, number + 1]))
                most = most_weights * len(cost[of_cost]) // self.width
                kept = largest(solver.weights[:, of_cost], solver.bias[of_cost], self.spread, most)
                found.append((number, kept))
            return found

        def collect(found: list[tuple[int, Columns]]) -> None:
            for number, columns in found:
                parts[number].append(columns)

        run_slices(work, range(0, lanes.shape[1], LANES), workers, collect)
        return [LinearWeights.of(part, self.rows.n_terms) for part in parts], scores


def _narrow(starts: Array) -> Array:
    """Return the starts in 32 bits if they fit, since SciPy would otherwise copy the terms."""
    return starts.astype(np.int32) if starts[-1] < 2**31 else starts
