"""Finds the linear correction to a model's scores that minimises a penalised loss on some rows.

This is Newton's method on the model's loss. Each step is a weighted ridge regression for each
output, which the linear solver computes. Since it runs to the optimum, rows that the model already
predicts correctly change nothing, however often they are repeated.
"""

from typing import Any

import numpy as np

from fastmlp._native.linear import LANES, Rows, Solver
from fastmlp._util.threads import run_slices
from fastmlp.network._labels import Array
from fastmlp.training._linear_fitting import converge

# A step aims to move no row's log-odds further than this. Where a model is confident and wrong, the
# loss is nearly linear, and a plain Newton step would be far too long.
_LONGEST_MOVE = 4
# Solving ends when a step lowers the objective by less than this fraction of the total so far.
_TOLERANCE = 0.01
# Each step's regression is solved only to this tolerance, since the next step corrects its error.
_STEP_TOLERANCE = 0.02
# A new class needs about eight steps. This bounds the time.
_MOST_STEPS = 20
# A step is halved at most this many times.
_MOST_HALVINGS = 8
# A row whose cost is below this hardly affects a step, so the solver skips it.
_LEAST_COST = 1e-3


class Correction:
    """Minimises half the squared weights, plus the losses of the `bags` times their `costs`.

    `scores` are the model's present scores for the bags, and `wanted` are their targets. Only the
    listed `outputs` are corrected. `costs` has one column, or one for each of those outputs. The
    bags are multiplied by `scale` first, which sets the strength of the penalty.
    """

    def __init__(
        self,
        head: str,
        bags: Any,
        scale: float,
        scores: Array,
        wanted: Array,
        costs: Array,
        outputs: Array,
    ) -> None:
        self.head = head
        self.scale = np.float32(scale)
        self.outputs = outputs
        self.bags = bags = bags * self.scale
        self.costs = costs.astype(np.float32)
        starts = bags.indptr.astype(np.int64)
        terms = bags.indices.astype(np.int32)
        self.rows = Rows(starts, terms, bags.data, bags.shape[1])
        self.start = scores.take(outputs, axis=1)
        self.wanted = wanted.take(outputs, axis=1)
        # In a softmax, the classes that are not corrected matter only by their log-sum-exp.
        self.others = np.full((len(scores), 1), -np.inf, np.float32)
        if head == "softmax":
            top = scores.max(axis=1, keepdims=True)
            scores = scores - top
            self.start -= top
            scores[:, outputs] = -np.inf
            self.others = np.log(np.exp(scores).sum(axis=1, keepdims=True) + np.float32(1e-30))
        # The weights are the sum of the bags, each times its `duals`. `moves` holds the resulting
        # changes to the bags' scores.
        self.duals, self.moves = np.zeros((2, *self.start.shape), np.float32)

    def _measure(self, duals: Array, moves: Array) -> tuple[float, Array]:
        """Return the objective, and the predictions."""
        scores = self.start + moves
        wanted = self.wanted
        if self.head == "squared":
            predicted = scores
            losses = np.square(scores - wanted, dtype=np.float64) / 2
        elif self.head == "sigmoid":
            predicted = 1 / (1 + np.exp(-scores.clip(-60, 60)))
            losses = np.maximum(scores, 0) - np.log(np.maximum(predicted, 1 - predicted))
            losses -= wanted * scores
        else:
            top = np.maximum(scores.max(axis=1, keepdims=True), self.others)
            predicted = np.exp(scores - top)
            sums = predicted.sum(axis=1, keepdims=True) + np.exp(self.others - top)
            predicted /= sums
            losses = top + np.log(sums) - (wanted * moves).sum(axis=1, keepdims=True)
        loss = (self.costs * losses).sum(dtype=np.float64)
        return float(loss + np.einsum("ij,ij", duals, moves, dtype=float) / 2), predicted

    def _newton(self, predicted: Array, workers: int) -> tuple[Array, Array]:
        """Return the duals and moves that minimise a quadratic approximation of the loss."""
        duals, moves = np.empty((2, *predicted.shape), np.float32)
        every_row = np.arange(len(predicted), dtype=np.int32)
        row_costs = np.broadcast_to(self.costs, predicted.shape)

        def work(_: int, first: int) -> None:
            some = np.s_[:, first : first + LANES]
            now = predicted[some]
            used = np.s_[:, : predicted[some].shape[1]]
            errors = self.wanted[some] - now
            curvatures = np.float32(1)
            if self.head != "squared":
                curvatures = np.maximum(now * (1 - now), np.abs(errors) / _LONGEST_MOVE + 1e-12)
            targets, costs = np.zeros((2, len(now), LANES), np.float32)
            targets[used] = self.moves[some] + errors / curvatures
            costs[used] = row_costs[some] * curvatures / 2
            costs *= costs >= _LEAST_COST * min(1, costs.max())
            solver = Solver(self.rows, targets, costs, False)
            converge(solver, tolerance=_STEP_TOLERANCE)
            duals[some], moves[some] = solver.duals[used], solver.scores(every_row)[used]

        run_slices(work, range(0, predicted.shape[1], LANES), workers)
        return duals, moves

    def solve(self, workers: int) -> None:
        """Take Newton steps, halving any that raises the objective, until little more is gained."""
        initial, predicted = self._measure(self.duals, self.moves)
        reached = initial
        for _ in range(_MOST_STEPS):
            duals, moves = self._newton(predicted, workers)
            for _ in range(_MOST_HALVINGS):
                objective, predicted = self._measure(duals, moves)
                if objective < reached:
                    break
                duals = (duals + self.duals) / 2
                moves = (moves + self.moves) / 2
            else:
                return
            self.duals, self.moves = duals, moves
            gain = reached - objective
            reached = objective
            if gain < _TOLERANCE * (initial - reached):
                return

    def weights(self, some: slice) -> tuple[Array, Array]:
        """Return the weights (terms, outputs) and the biases of some of the corrected outputs."""
        duals = self.duals[:, some]
        return self.bags.T @ (self.scale * duals), duals.sum(axis=0)
