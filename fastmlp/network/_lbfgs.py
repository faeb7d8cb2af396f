"""Full-batch training: SciPy's L-BFGS on the compiled gradient."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from fastmlp._native.network import Runner
from fastmlp._threads import run_slices
from fastmlp.network._batches import Part
from fastmlp.network._monitor import Hooks, Monitor
from fastmlp.network._network import Network, slices
from fastmlp.network._training import Plan, Result, add_state

Vector = NDArray[np.float64]

_BATCH = 384
# Slices that a thread takes at a time.
_TURN = 8
# The error of the loss, as a share of it.
_ROUNDING = 2e-6
# Iterations that may pass with no new low in either the loss or the gradient.
_IDLE_ITERATIONS = 20
_FLAT = 0.02


class Objective:
    """The loss and gradient of all rows, as functions of one vector of the learned parameters."""

    def __init__(self, network: Network, part: Part, plan: Plan) -> None:
        design, parameters, (examples, rows) = network.design, network.parameters, part
        self.parameters, self.rows, self.names = parameters, rows, design.learned()
        self.weight = part.weight()
        ends = np.cumsum([parameters[name].size for name in self.names]).tolist()
        self.ranges = dict(zip(self.names, map(slice, [0, *ends], ends), strict=False))
        self.decays = {name: plan.alpha / self.weight * design.decay(name) for name in self.names}
        batch = min(_BATCH, len(rows))
        self.slices = list(slices(design, examples, len(rows), batch))
        workers = min(plan.workers, len(self.slices))
        self.sums = [add_state({}, design, "gradient") for _ in range(workers)]
        self.runners = [
            Runner(design, parameters, examples, batch, "gradient", sums) for sums in self.sums
        ]

    def pack(self) -> Vector:
        """Return the learned arrays as one vector."""
        return np.concatenate([self.parameters[name].ravel() for name in self.names], dtype=float)

    def unpack(self, vector: Vector) -> None:
        """Set the parameters."""
        with np.errstate(over="ignore"):
            for name, own in self.ranges.items():
                self.parameters[name].reshape(-1)[:] = vector[own]

    def __call__(self, vector: Vector) -> tuple[float, Vector]:
        self.unpack(vector)
        workers, losses = len(self.runners), [0.0]

        # Each slice always goes to the same sum, so that the rounding ignores the threads' pace.
        def add(_: int, turn: int) -> float:
            parts = self.slices[turn : turn - turn % workers + workers * _TURN : workers]
            runner = self.runners[turn % workers]
            return sum(runner.train(self.rows[part], mean=False)[0] for part in parts)

        for start in range(0, len(self.slices), workers * _TURN):
            run_slices(add, range(start, start + workers), workers, losses.append)
        loss, gradient = sum(losses) / self.weight, np.zeros_like(vector)
        for name, own in self.ranges.items():
            for sums in self.sums:
                gradient[own] += sums[f"{name}.first"].reshape(-1)
                sums[f"{name}.first"].fill(0)
            gradient[own] /= self.weight
            if self.decays[name]:
                gradient[own] += self.decays[name] * vector[own]
                loss += self.decays[name] / 2 * np.einsum("i,i", vector[own], vector[own])
        return loss, gradient


class Coordinates:
    """What the search moves in: the parameters themselves, unless a subclass knows better."""

    def from_parameters(self, vector: Vector) -> Vector:
        """Return the point for these parameters."""
        return vector

    def to_parameters(self, point: Vector) -> Vector:
        """Return the parameters at this point."""
        return point

    def slope(self, gradient: Vector) -> Vector:
        """Return the gradient at a point, given that of its parameters."""
        return gradient


def near_minimum(objective: Objective, coordinates: Coordinates) -> bool:
    """Return whether the parameters are about as close to a minimum as mini-batches get."""
    slope = coordinates.slope(objective(objective.pack())[1])
    return bool(np.abs(slope).max() < _FLAT)


class _Search:
    """Stands between SciPy and an objective that is computed in float32."""

    def __init__(self, objective: Objective, coordinates: Coordinates, monitor: Monitor) -> None:
        self.objective, self.coordinates, self.monitor = objective, coordinates, monitor
        self.last: tuple[Vector, Vector] | None = None
        self.loss = self.reported = self.steepest = 0.0
        self.least_loss = self.least_slope = math.inf
        self.idle, self.done = 0, False

    def evaluate(self, point: Vector) -> tuple[float, Vector]:
        with np.errstate(over="ignore", invalid="ignore"):
            loss, gradient = self.objective(self.coordinates.to_parameters(point))
        steepest = max(gradient.max(), -gradient.min())
        if not (math.isfinite(loss) and math.isfinite(steepest)):
            if not self.last:
                raise ValueError("the loss overflows before training starts; scale the data down")
            return 1e10 * (1 + self.loss), np.zeros_like(point)  # sends the line search back
        slope, change = self.coordinates.slope(gradient), loss - self.loss
        # Near the minimum, rounding hides the loss's changes long before the gradient's. Where
        # the two agree, the change that the gradients imply is the more exact.
        if self.last and abs(change) < _ROUNDING * 100 * loss:
            implied = np.einsum("i,i", slope + self.last[1], point - self.last[0]) / 2
            change = implied if abs(implied - change) < _ROUNDING * loss else change
        self.last, self.loss, self.steepest = (point.copy(), slope), loss, steepest
        self.reported += change
        return self.reported, slope

    def after_iteration(self, point: Vector) -> None:
        # The parameters are those last evaluated, which the line search has just accepted.
        self.monitor.record(float(self.loss))
        self.idle += 1
        if self.loss < self.least_loss or self.steepest < self.least_slope:
            self.least_loss = min(self.least_loss, self.loss)
            self.idle, self.least_slope = 0, min(self.least_slope, self.steepest)
        self.done = self.steepest <= self.monitor.rule.tol or self.idle > _IDLE_ITERATIONS
        self.done |= self.monitor.asked_to_stop or self.monitor.stalled
        if self.done:
            raise StopIteration


def minimise(network: Network, part: Part, plan: Plan, hooks: Hooks, space: Coordinates) -> Result:
    """Train the network in place, as `train` does with mini-batches."""
    objective = Objective(network, part, plan)
    monitor = Monitor(network, plan.stopping, hooks, plan.verbose)
    search, losses = _Search(objective, space, monitor), monitor.history.losses
    point, before = space.from_parameters(objective.pack()), math.inf
    evaluations, out_of_steps = 0, False
    try:
        # A line search can fail on a poor model of the curvature, which a new start forgets. If
        # that gains nothing, it has met the precision of float32.
        while not (search.done or out_of_steps):
            left = {"maxiter": plan.epochs - len(losses), "maxfun": plan.max_fun - evaluations}
            result = minimize(
                search.evaluate,
                point,
                method="L-BFGS-B",
                jac=True,
                callback=search.after_iteration,
                options={"gtol": 0, "ftol": 0, **left},
            )
            point, evaluations = result.x, evaluations + result.nfev
            out_of_steps = len(losses) >= plan.epochs or evaluations >= plan.max_fun
            search.done |= not (out_of_steps or search.least_loss < before * (1 - _ROUNDING))
            before = search.least_loss
        objective.unpack(space.to_parameters(point))
        if not losses:
            monitor.record(search.loss)
    finally:
        monitor.restore()
    return Result(network, monitor.history, search.done)
