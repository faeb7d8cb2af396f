"""The loss and gradient of all rows at once, as a function of one long vector of the weights.

No result of the arithmetic on such vectors depends on the number of threads.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._native import long_vectors as kernels
from fastmlp._native.network import Runner
from fastmlp._util.threads import run_slices
from fastmlp.network._batches import Part
from fastmlp.network._network import Network, shortest_slice
from fastmlp.network._training import Plan, add_state

LongVector = NDArray[np.float32]

# The floats that a thread reads at a time, over all vectors: about half a millisecond.
_PART_FLOATS = 1 << 20
# The rows whose gradient is computed at once.
_BATCH = 384
# The slices of rows that a thread takes at a time.
_TURN = 8
# Mini-batch training counts as converged if no element of the gradient is larger than this.
_FLAT = 0.02


def _parts(length: int, n_vectors: int) -> list[tuple[int, int]]:
    step = (_PART_FLOATS // n_vectors // 1024 + 1) * 1024
    return [(first, min(first + step, length)) for first in range(0, length, step)]


def dots(
    left: Iterable[LongVector], right: Iterable[LongVector], workers: int
) -> NDArray[np.float64]:
    """Return each left vector's dot product with each right one. The longer list goes left."""
    rows = tuple(left)
    columns = tuple(right)
    total = np.zeros((len(rows), len(columns)))
    parts = _parts(len(rows[0]), len(rows) + 1)
    with np.errstate(invalid="ignore"):
        run_slices(
            lambda _, part: kernels.dots(rows, columns, *part), parts, workers, total.__iadd__
        )
    return total


def dot(a: LongVector, b: LongVector, workers: int) -> float:
    """Return the dot product."""
    return float(dots([a], [b], workers)[0, 0])


def weighted_sum(
    out: LongVector, weights: ArrayLike, terms: Iterable[LongVector], workers: int
) -> None:
    """Set `out`, which may be one of the terms, to the sum of each weight times its term."""
    factors = np.array(weights, np.float64)
    vectors = tuple(terms)
    parts = _parts(len(out), len(vectors) + 1)
    run_slices(lambda _, part: kernels.weighted_sum(out, factors, vectors, *part), parts, workers)


class Objective:
    """A function of one vector of the learned parameters."""

    def __init__(self, network: Network, part: Part, plan: Plan) -> None:
        design = network.design
        parameters = network.parameters
        (examples, rows) = part
        self.parameters = parameters
        self.rows = rows
        self.names = design.learned()
        self.weight = part.weight()
        self.workers = plan.workers
        ends = np.cumsum([parameters[name].size for name in self.names]).tolist()
        self.ranges = dict(zip(self.names, map(slice, [0, *ends], ends), strict=False))
        self.decays = {name: plan.alpha / self.weight * design.decay(name) for name in self.names}
        batch = min(_BATCH, len(rows))
        length = shortest_slice(design, examples, batch)
        self.slices = [slice(at, at + length) for at in range(0, len(rows), length)]
        workers = min(plan.workers, len(self.slices))
        self.sums = [add_state({}, design, "gradient") for _ in range(workers)]
        self.runners = [
            Runner(design, parameters, examples, batch, "gradient", sums) for sums in self.sums
        ]

    def pack(self) -> LongVector:
        """Return the learned arrays as one vector."""
        return np.concatenate([self.parameters[name].ravel() for name in self.names])

    def unpack(self, vector: LongVector) -> None:
        """Set the parameters."""
        for name, span in self.ranges.items():
            self.parameters[name].reshape(-1)[:] = vector[span]

    def evaluate(self, gradient: LongVector) -> float:
        """Return the loss at the network's parameters, and write its gradient."""
        workers = len(self.runners)
        losses = [0.0]

        # Each slice always goes to the same sum, so that rounding does not depend on timing.
        def add(_: int, turn: int) -> float:
            if turn < workers:
                for name in self.names:
                    self.sums[turn][f"{name}.first"].fill(0)
            parts = self.slices[turn : turn - turn % workers + workers * _TURN : workers]
            runner = self.runners[turn % workers]
            return sum(runner.train(self.rows[part], mean=False)[0] for part in parts)

        for start in range(0, len(self.slices), workers * _TURN):
            run_slices(add, range(start, start + workers), workers, losses.append)
        loss = sum(losses) / self.weight
        for name, span in self.ranges.items():
            values = self.parameters[name].reshape(-1)
            decay = self.decays[name]
            terms = [values, *(sums[f"{name}.first"].reshape(-1) for sums in self.sums)]
            weighted_sum(gradient[span], [decay] + workers * [1 / self.weight], terms, self.workers)
            if decay:
                loss += decay / 2 * dot(values, values, self.workers)
        return loss


class Coordinates:
    """The coordinates that L-BFGS searches in: the parameters, unless a subclass rescales them.

    Each method changes its vector in place.
    """

    def to_point(self, vector: LongVector) -> None:
        """Turn parameters into a point."""

    def to_parameters(self, vector: LongVector) -> None:
        """Turn a point into parameters."""

    def to_slope(self, vector: LongVector) -> None:
        """Turn the gradient with respect to the parameters into that with respect to the point."""

    def l1_factors(self) -> LongVector:
        """Return each coordinate's factor in an L1 penalty."""
        raise NotImplementedError


def steepest(gradient: LongVector) -> float:
    """Return a gradient's infinity norm, or NaN if it holds any NaN."""
    return float(np.maximum(gradient.max(), -gradient.min()))


def near_minimum(objective: Objective, coordinates: Coordinates) -> bool:
    """Return whether the parameters are about as close to a minimum as mini-batches get."""
    gradient = np.empty_like(objective.pack())
    objective.evaluate(gradient)
    coordinates.to_slope(gradient)
    return steepest(gradient) < _FLAT
