"""Full-batch training by L-BFGS (Nocedal and Wright, Numerical Optimization, chapters 3 and 7)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmlp._util.memory import aligned_zeros
from fastmlp.network._batches import Part
from fastmlp.network._monitor import Hooks, Monitor
from fastmlp.network._network import Network
from fastmlp.network._objective import (
    Coordinates,
    LongVector,
    Objective,
    dot,
    dots,
    steepest,
    weighted_sum,
)
from fastmlp.network._training import Plan, TrainingResult

# The number of past steps that approximate the Hessian.
_MEMORY = 10
# The usual constant of the Wolfe condition for sufficient decrease (Armijo's condition).
_DECREASE = 1e-4
# The usual constant of the Wolfe condition for curvature.
_CURVATURE = 0.9
# The most step lengths that one line search tries.
_TRIALS = 20
# The error of a loss that is computed in float32, as a fraction of it.
_ROUNDING = 2e-6
# Iterations that may pass with no new low in either the loss or the gradient.
_IDLE_ITERATIONS = 20


@dataclass
class _SearchPoint:
    """A point in the search's coordinates, and what the objective is there."""

    point: LongVector
    gradient: LongVector
    loss: float = math.inf
    steepest: float = math.inf  # the gradient's infinity norm, in the parameters' coordinates


class Curvature:
    """The last steps s and the changes y that they made in the gradient, oldest first.

    The two-loop recursion runs on their dot products alone (Chen, Wang and Zhou 2014). So an
    iteration reads the long vectors twice, in passes that threads can share.
    """

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.s: list[LongVector] = []
        self.y: list[LongVector] = []
        self.sy = np.zeros((_MEMORY, _MEMORY))  # s[i] . y[j], for i <= j
        self.yy = np.zeros((_MEMORY, _MEMORY))  # y[i] . y[j]

    def forget(self) -> None:
        """Start again from steepest descent."""
        self.s, self.y = [], []

    def add(
        self, points: tuple[LongVector, LongVector], gradients: tuple[LongVector, LongVector]
    ) -> None:
        """Remember a step, given what was before it and after. Call `direction` between steps."""
        if len(self.s) == _MEMORY:
            s = self.s.pop(0)
            y = self.y.pop(0)
            self.sy[:-1, :-1], self.yy[:-1, :-1] = self.sy[1:, 1:], self.yy[1:, 1:]
        else:
            s, y = (aligned_zeros(points[0].shape) for _ in "sy")
        weighted_sum(s, [-1, 1], points, self.workers)
        weighted_sum(y, [-1, 1], gradients, self.workers)
        self.s.append(s)
        self.y.append(y)

    def direction(self, out: LongVector, gradient: LongVector) -> None:
        """Write the step that the remembered curvature suggests. With none, it has length 1."""
        m = len(self.s)
        sy = self.sy
        yy = self.yy
        if m:
            products = dots([*self.s, *self.y], [gradient, self.y[-1]], self.workers)
            sy[:m, m - 1] = products[:m, 1]
            yy[:m, m - 1] = yy[m - 1, :m] = products[m:, 1]
        if not (m and sy[m - 1, m - 1] > 0):  # Rounding can hide the last step's curvature.
            self.forget()
            length = math.sqrt(dot(gradient, gradient, self.workers))
            weighted_sum(out, [-1 / length if length else 0], [gradient], self.workers)
            return
        s_gradient = products[:m, 0]
        y_gradient = products[m:, 0]
        scale = sy[m - 1, m - 1] / yy[m - 1, m - 1]
        alpha = np.zeros(m)
        of_s = np.zeros(m)
        for i in reversed(range(m)):
            alpha[i] = (s_gradient[i] - (sy[i, i + 1 : m] * alpha[i + 1 :]).sum()) / sy[i, i]
        for i in range(m):
            scaled = scale * (y_gradient[i] - (yy[i, :m] * alpha).sum())
            of_s[i] = alpha[i] - (scaled + (sy[:i, i] * of_s[:i]).sum()) / sy[i, i]
        weights = [-scale, *-of_s, *scale * alpha]
        weighted_sum(out, weights, [gradient, *self.s, *self.y], self.workers)


class _Trial(NamedTuple):
    """A step along the direction, the change in the loss, and the loss's derivative there."""

    length: float
    change: float
    derivative: float


def _interpolate(short: _Trial, long: _Trial) -> float:
    """Return the minimum of the parabola through two trials, but not too near either."""
    width = long.length - short.length
    curvature = long.change - short.change - short.derivative * width
    fraction = -short.derivative * width / (2 * curvature) if curvature > 0 else 0.5
    return short.length + width * min(max(fraction, 0.1), 0.9)


class _Search:
    """Goes downhill a step at a time. After a step, the network has the parameters of `here`."""

    def __init__(self, objective: Objective, coordinates: Coordinates, workers: int) -> None:
        self.objective, self.coordinates, self.workers = objective, coordinates, workers
        self.curvature = Curvature(workers)
        self.evaluations = 0
        self.scratch = start = objective.pack()
        self.direction = aligned_zeros(start.shape)
        self.here, self.trial = (
            _SearchPoint(aligned_zeros(start.shape), aligned_zeros(start.shape)) for _ in range(2)
        )
        self.here.point[:] = start
        coordinates.to_point(self.here.point)
        self._evaluate(self.here)
        if math.isinf(self.here.loss):
            raise ValueError("the loss overflows before training starts; scale the data down")

    def visit(self, place: _SearchPoint) -> None:
        """Give the network the parameters of this place."""
        self.scratch[:] = place.point
        with np.errstate(over="ignore", invalid="ignore"):
            self.coordinates.to_parameters(self.scratch)
        self.objective.unpack(self.scratch)

    def _evaluate(self, place: _SearchPoint) -> None:
        self.visit(place)
        self.evaluations += 1
        place.loss = self.objective.evaluate(place.gradient)
        place.steepest = steepest(place.gradient)
        if not math.isfinite(place.loss + place.steepest):
            place.loss = math.inf
        with np.errstate(over="ignore", invalid="ignore"):
            self.coordinates.to_slope(place.gradient)

    def _try(self, length: float, start: _Trial) -> _Trial:
        here, trial = self.here, self.trial
        weighted_sum(trial.point, [1, length], [here.point, self.direction], self.workers)
        self._evaluate(trial)
        change = trial.loss - here.loss
        derivative = dot(trial.gradient, self.direction, self.workers)
        # Near the minimum, rounding hides the loss's changes long before the gradient's. Where
        # the two agree, the change that the gradients imply is the more exact.
        implied = length * (start.derivative + derivative) / 2
        agree = abs(implied - change) < _ROUNDING * here.loss
        return _Trial(length, implied if agree else change, derivative)

    def _search_line(self) -> bool:
        """Return whether `trial` meets the weak Wolfe conditions, which allow for ReLU's kinks."""
        self.curvature.direction(self.direction, self.here.gradient)
        start = short = _Trial(0, 0, dot(self.here.gradient, self.direction, self.workers))
        long, length = None, 1.0
        for _ in range(_TRIALS if start.derivative < 0 else 0):
            trial = self._try(length, start)
            if not trial.change <= _DECREASE * length * start.derivative:
                long = trial
            elif trial.derivative < _CURVATURE * start.derivative:
                short = trial
            else:
                return True
            length = _interpolate(short, long) if long else 4 * length
        return False

    def step(self) -> bool:
        """Take a step. Return False if none is left within the precision of float32."""
        while not self._search_line():
            if not self.curvature.s:
                return False
            self.curvature.forget()  # It may have been misleading.
        self._remember(self.here, self.trial)
        self.trial, self.here = self.here, self.trial
        return True

    def _remember(self, before: _SearchPoint, after: _SearchPoint) -> None:
        self.curvature.add((before.point, after.point), (before.gradient, after.gradient))


class _OrthantSearch(_Search):
    """The search with an L1 penalty, by OWL-QN (Andrew and Gao 2007).

    A step keeps each coordinate's sign, and a coordinate that would cross zero stops exactly there.
    A point's `gradient` is that of the smooth part, and its `steepest` is the infinity norm of the
    pseudo-gradient.
    """

    def __init__(self, objective: Objective, space: Coordinates, workers: int, l1: float) -> None:
        self.l1 = space.l1_factors() * np.float32(l1 / objective.weight)
        super().__init__(objective, space, workers)

    def _pseudo_gradient(self, place: _SearchPoint) -> LongVector:
        """Return the whole objective's gradient. At a kink, it is the subgradient nearest zero."""
        at_zero = np.clip(-place.gradient, -self.l1, self.l1)
        return place.gradient + np.where(
            place.point == 0, at_zero, np.copysign(self.l1, place.point)
        )

    def _evaluate(self, place: _SearchPoint) -> None:
        super()._evaluate(place)
        if math.isfinite(place.loss):
            place.loss += dot(self.l1, np.abs(place.point), self.workers)
            place.steepest = steepest(self._pseudo_gradient(place))

    def _search_line(self) -> bool:
        here, trial, direction, workers = self.here, self.trial, self.direction, self.workers
        pseudo_gradient = self._pseudo_gradient(here)
        is_zero = here.point == 0
        self.curvature.direction(direction, pseudo_gradient)
        direction *= ~is_zero | (direction * np.sign(pseudo_gradient) < 0)
        signs = np.sign(here.point) * (self.l1 > 0)
        length = 1.0
        for _ in range(_TRIALS):
            weighted_sum(trial.point, [1, length], [here.point, direction], workers)
            trial.point[trial.point * signs < 0] = 0
            step = trial.point - here.point
            if (predicted := dot(pseudo_gradient, step, workers)) < 0:
                self._evaluate(trial)
                change = trial.loss - here.loss
                implied = predicted + dot(trial.gradient - here.gradient, step, workers) / 2
                agree = abs(implied - change) < _ROUNDING * here.loss  # as in `_try`
                if (implied if agree else change) <= _DECREASE * predicted:
                    return True
            length /= 2
        return False

    def _remember(self, before: _SearchPoint, after: _SearchPoint) -> None:
        # Most coordinates rest at zero, and their gradients would hide the others' curvature.
        moved = before.point != after.point
        self.curvature.add(
            (before.point, after.point), (before.gradient * moved, after.gradient * moved)
        )


def minimise(
    network: Network, part: Part, plan: Plan, hooks: Hooks, space: Coordinates
) -> TrainingResult:
    """Train the network in place, as `train` does with mini-batches."""
    problem = Objective(network, part, plan), space, plan.workers
    search = _OrthantSearch(*problem, plan.l1) if plan.l1 else _Search(*problem)
    monitor = Monitor(network, plan.stopping, hooks, plan.verbose)
    least_loss = least_gradient = math.inf
    idle, done = 0, False
    try:
        for _ in range(plan.epochs):
            if not search.step():
                done = True
                break
            here = search.here
            monitor.record(here.loss)
            idle = 0 if here.loss < least_loss or here.steepest < least_gradient else idle + 1
            least_loss = min(least_loss, here.loss)
            least_gradient = min(least_gradient, here.steepest)
            done = here.steepest <= plan.stopping.tol or idle > _IDLE_ITERATIONS
            done |= monitor.asked_to_stop or monitor.stalled
            if done or search.evaluations >= plan.max_fun:
                break
    finally:
        search.visit(search.here)
        monitor.restore()
    if not monitor.history.losses:
        monitor.record(search.here.loss)
    return TrainingResult(network, monitor.history, done)
