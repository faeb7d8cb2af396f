"""The loss and gradient of all rows at once, and the coordinates in which to search them."""

import numpy as np

from fastmlp._native.network import Runner
from fastmlp._util.threads import run_slices
from fastmlp.network._batches import Part
from fastmlp.network._long_vectors import LongVector, dot, weighted_sum
from fastmlp.network._network import Network, shortest_slice
from fastmlp.network._training import Plan, add_state

_BATCH = 384
# Slices that a thread takes at a time.
_TURN = 8
_FLAT = 0.02


class Objective:
    """A function of one vector of the learned parameters."""

    def __init__(self, network: Network, part: Part, plan: Plan) -> None:
        design, parameters, (examples, rows) = network.design, network.parameters, part
        self.parameters, self.rows, self.names = parameters, rows, design.learned()
        self.weight, self.workers = part.weight(), plan.workers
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
        for name, own in self.ranges.items():
            self.parameters[name].reshape(-1)[:] = vector[own]

    def evaluate(self, gradient: LongVector) -> float:
        """Return the loss at the network's parameters, and write its gradient."""
        workers, losses = len(self.runners), [0.0]

        # Each slice always goes to the same sum, so that the rounding ignores the threads' pace.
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
        for name, own in self.ranges.items():
            values, decay = self.parameters[name].reshape(-1), self.decays[name]
            terms = [values, *(sums[f"{name}.first"].reshape(-1) for sums in self.sums)]
            weighted_sum(gradient[own], [decay] + workers * [1 / self.weight], terms, self.workers)
            if decay:
                loss += decay / 2 * dot(values, values, self.workers)
        return loss


class Coordinates:
    """What a search moves in: the parameters themselves, unless a subclass knows better.

    Each method changes its vector in place.
    """

    def to_point(self, vector: LongVector) -> None:
        """Turn parameters into a point."""

    def to_parameters(self, vector: LongVector) -> None:
        """Turn a point into parameters."""

    def to_slope(self, vector: LongVector) -> None:
        """Turn the gradient by the parameters into that by the point."""

    def l1_factors(self) -> LongVector:
        """Return each coordinate's factor in an L1 penalty."""
        raise NotImplementedError


def steepest(gradient: LongVector) -> float:
    """Return the largest magnitude, or NaN if there is one."""
    return float(np.maximum(gradient.max(), -gradient.min()))


def near_minimum(objective: Objective, coordinates: Coordinates) -> bool:
    """Return whether the parameters are about as close to a minimum as mini-batches get."""
    slope = np.empty_like(objective.pack())
    objective.evaluate(slope)
    coordinates.to_slope(slope)
    return steepest(slope) < _FLAT
