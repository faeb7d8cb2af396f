"""Fits the linear model that stands beside a text model's network.

It is a support vector machine for each class against the rest, or ridge regression. It is solved to
its optimum, so it has no rate or number of epochs to get wrong. Each group of `LANES` outputs is
solved on one thread, and so the result does not depend on the number of threads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.linear import LANES, Rows, Solver
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.data._targets import Codes, Targets, one_hot, with_positive_weights
from fastmlp.inference._linear_weights import Columns, LinearWeights, largest
from fastmlp.network._labels import Array, Floats

# Solving ends when a sweep of every row raises the dual objective by less than this fraction of it.
_TOLERANCE = 5e-3
# After each sweep of every row, at most so many visit only the rows that are inside the margin.
_SHORT_SWEEPS = 3
# Texts need a few rounds. This bounds the time when equal, heavy rows contradict each other.
_MOST_ROUNDS = 50
# The values of C to choose from, for rows whose variance is 1.
_COSTS = (0.1, 0.3, 1.0, 3.0)
# Rows that are all but equal are not told apart at any price: this fraction of their size is the
# least variance that is believed.
_LEAST_VARIANCE = 0.05
# The solver holds every text's bag, at eight bytes an entry, and takes at most this many entries.
_MOST_ENTRIES = 1 << 24
# Each row takes about as much memory besides as this many entries.
_ENTRIES_A_ROW = 30


def bag_matrix(bags: Ragged, n_terms: int) -> Any:
    """Return bags of terms as the rows of a sparse matrix."""
    return sparse.csr_array((bags.values, bags.members, bags.offsets), (bags.n_lists, n_terms))


def is_affordable(n_texts: int, terms_in_a_text: float) -> bool:
    """Return whether the texts' bags are few enough to hold. If not, the network stands alone."""
    return n_texts * (terms_in_a_text + _ENTRIES_A_ROW) <= _MOST_ENTRIES


def costs_for(targets: Targets) -> tuple[float, ...]:
    """Return the values of C to try, in rising order.

    Noisy answers want a small one. With many classes that is rare, and trying takes long.
    """
    has_many_classes = targets.head != "squared" and targets.width > LANES // 2
    return (1.0,) if has_many_classes else _COSTS


def converge(solver: Solver, reached: Any = 0, tolerance: float = _TOLERANCE) -> Array:
    """Sweep until every lane is near its optimum, and return their dual objectives.

    To go on after costs have changed, give what the earlier call returned as `reached`.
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
        self.rows, self.width = Rows(*bags, n_terms), targets.width
        self.hinge, n_rows = targets.head != "squared", len(codes)
        weights = np.ones(n_rows) if targets.weights is None else targets.weights[codes]
        self.weights = (weights / weights.mean(dtype=np.float64)).astype(np.float32)

        values = targets.values[codes]
        if values.ndim == 1:
            values = one_hot(values, self.width)
        self.answers = sparse.csc_array(values)
        # A rare class would be drowned by the rest. Full balance costs accuracy on the wide suite,
        # while its square root raises both that and macro-F1.
        self.positive_weights = targets.positive_weights
        if self.hinge and self.positive_weights is None:
            counts = np.maximum(self.answers.T @ self.weights, 1)
            self.positive_weights = np.sqrt(counts.mean() / counts).astype(np.float32)

        starts, terms, entries = bags
        fractions = self.weights / self.weights.sum()
        by_term = sparse.csc_array((entries, terms, _narrow(starts)), (n_terms, n_rows))
        means, squares = by_term @ fractions, self.rows.squares
        size = float((squares * fractions).sum()) or 1.0
        # Long texts have much in common, and only a small part of a row tells them apart. So C
        # is measured against the rows' variance, and one value suits texts of any length.
        self.variance = max(size - float(np.square(means).sum()), _LEAST_VARIANCE * size)
        # For a term whose values are alike, this is in proportion to their root mean square.
        self.spread = np.sqrt(np.abs(means), dtype=np.float32)

    def _lanes(self, outputs: Array, costs: Any) -> tuple[Floats, Floats]:
        """Return the targets and costs of at most `LANES` outputs. Spare lanes have no cost."""
        targets, each = np.zeros((2, len(self.rows), LANES), np.float32)
        used, answers = slice(len(outputs)), self.answers[:, outputs].toarray()
        positive = None if self.positive_weights is None else self.positive_weights[outputs]
        answers, factors = with_positive_weights(answers, positive)
        targets[:, used] = 2 * answers - 1 if self.hinge else answers
        each[:, used] = self.weights[:, None] * np.float32(costs / self.variance)
        each[:, used] *= factors
        return targets, each

    def cross_scores(self, folds: Array) -> Floats:
        """Score each row by a model that did not learn its fold, with a C of 1."""
        every = np.arange(len(folds), dtype=np.int32)
        scores = np.zeros((len(folds), self.width), np.float32)
        lanes = np.indices((folds.max() + 1, self.width)).reshape(2, -1)
        for first in range(0, lanes.shape[1], LANES):
            fold, output = lanes[:, first : first + LANES]
            targets, each = self._lanes(output, 1)
            each[:, : len(fold)] *= folds[:, None] != fold
            converge(solver := Solver(self.rows, targets, each, self.hinge))
            row, lane = np.nonzero(folds[:, None] == fold)
            scores[row, output[lane]] = solver.scores(every)[row, lane]
        return scores

    def fit(
        self, costs: Sequence[float], n_first: int, judged: Ragged, most_weights: int, workers: int
    ) -> tuple[list[LinearWeights], Floats]:
        """Return a model of all the rows for each cost, and scores: (costs, judged, outputs).

        The `judged` texts are scored when only the first so many rows have been learned. Learning
        the others then takes a few more sweeps, where a second fit would take them all.
        """
        to_score = bag_matrix(judged, self.rows.n_terms)
        scores = np.zeros((len(costs), judged.n_lists, self.width), np.float32)
        parts: list[list[Columns]] = [[] for _ in costs]
        lanes = np.indices((len(costs), self.width)).reshape(2, -1)

        def work(_: int, first: int) -> list[tuple[int, Columns]]:
            cost, output = lanes[:, first : first + LANES]
            targets, each = self._lanes(output, np.take(costs, cost))
            solver = Solver(self.rows, targets, each, self.hinge)
            hidden, each[n_first:] = each[n_first:].copy(), 0
            reached = converge(solver)
            scores[cost, :, output] = (to_score @ solver.weights + solver.bias).T[: len(cost)]
            if len(hidden):
                each[n_first:] = hidden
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
