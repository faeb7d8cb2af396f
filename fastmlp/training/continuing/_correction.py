"""Finds the linear correction to a model's scores that gives some rows the least penalised loss.

This is Newton's method on the model's own loss. Each step is a ridge regression for each output,
which the linear solver does. It runs to the optimum, so rows that the model already answers as it
should change nothing, however often they come.
"""

from typing import Any

import numpy as np
from scipy import special

from fastmlp._native.linear import LANES, Rows, Solver
from fastmlp._util.threads import run_slices
from fastmlp.network._labels import Array, softmax
from fastmlp.training._linear_fitting import converge

# A step asks no row's log-odds to move further than this. Where a model is sure and wrong the loss
# is nearly straight, and a plain Newton step would be far too long.
_LONGEST_MOVE = 4
# Steps end when one gains less than this fraction of what all have gained.
_TOLERANCE = 0.01
# Each step's regression is solved only this closely, since the next step mends it.
_STEP_TOLERANCE = 0.02
# A new class needs about eight steps. This bounds the time.
_MOST_STEPS = 20
# A step is halved at most this many times.
_MOST_HALVINGS = 8
# A row whose cost is below this has too little say in a step to be worth visiting.
_LEAST_COST = 1e-3


def expected(head: str, scores: Array) -> Array:
    """Return the targets that scores predict: probabilities, or the numbers themselves."""
    if head == "squared":
        return scores
    return softmax(scores) if head == "softmax" else np.asarray(special.expit(scores))


class Correction:
    """Minimises half the squared weights, plus the losses of the `bags` times their `costs`.

    The bags begin with these `scores`, and should predict the `wanted` values. Only the listed
    `outputs` are corrected. `costs` has one column, or one for each of those. The penalty is on the
    weights that bags would need if they were `scale` times as large.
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
        self.head, self.scale, self.outputs = head, np.float32(scale), outputs
        self.bags = bags = bags * self.scale
        self.costs = costs.astype(np.float32)
        starts, terms = bags.indptr.astype(np.int64), bags.indices.astype(np.int32)
        self.rows = Rows(starts, terms, bags.data, bags.shape[1])
        self.start, self.wanted = scores.take(outputs, axis=1), wanted.take(outputs, axis=1)
        # The classes that are left alone matter only by their sum.
        self.others = np.full((len(scores), 1), -np.inf, np.float32)
        if head == "softmax":
            scores = scores - (top := scores.max(axis=1, keepdims=True))
            self.start -= top
            scores[:, outputs] = -np.inf
            self.others = np.log(np.exp(scores).sum(axis=1, keepdims=True) + np.float32(1e-30))
        # The weights are the sum of each bag times its `duals`, and add `moves` to the scores.
        self.duals, self.moves = np.zeros((2, *self.start.shape), np.float32)

    def _measure(self, duals: Array, moves: Array) -> tuple[float, Array]:
        """Return the objective, and the predictions."""
        scores, wanted = self.start + moves, self.wanted
        if self.head == "squared":
            predicted, losses = scores, np.square(scores - wanted, dtype=np.float64) / 2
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
        """Return the duals and moves that are best if each output's loss is a parabola."""
        duals, moves = np.empty((2, *predicted.shape), np.float32)
        every_row = np.arange(len(predicted), dtype=np.int32)
        row_costs = np.broadcast_to(self.costs, predicted.shape)

        def work(_: int, first: int) -> None:
            some = np.s_[:, first : first + LANES]
            now, used = predicted[some], np.s_[:, : predicted[some].shape[1]]
            errors, curvatures = self.wanted[some] - now, np.float32(1)
            if self.head != "squared":
                curvatures = np.maximum(now * (1 - now), np.abs(errors) / _LONGEST_MOVE + 1e-12)
            targets, costs = np.zeros((2, len(now), LANES), np.float32)
            targets[used] = self.moves[some] + errors / curvatures
            costs[used] = row_costs[some] * curvatures / 2
            costs *= costs >= _LEAST_COST * min(1, costs.max())
            converge(solver := Solver(self.rows, targets, costs, False), 0, _STEP_TOLERANCE)
            duals[some], moves[some] = solver.duals[used], solver.scores(every_row)[used]

        run_slices(work, range(0, predicted.shape[1], LANES), workers)
        return duals, moves

    def solve(self, workers: int) -> None:
        """Step until little more is gained."""
        first, predicted = self._measure(self.duals, self.moves)
        reached = first
        for _ in range(_MOST_STEPS):
            duals, moves = self._newton(predicted, workers)
            for _ in range(_MOST_HALVINGS):
                objective, predicted = self._measure(duals, moves)
                if objective < reached:
                    break
                duals, moves = (duals + self.duals) / 2, (moves + self.moves) / 2
            else:
                return
            self.duals, self.moves, gain, reached = duals, moves, reached - objective, objective
            if gain < _TOLERANCE * (first - reached):
                return

    def weights(self, some: slice) -> tuple[Array, Array]:
        """Return the weights (terms, outputs) and the biases of some of the corrected outputs."""
        duals = self.duals[:, some]
        return self.bags.T @ (self.scale * duals), duals.sum(axis=0)
