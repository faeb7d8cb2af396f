"""Full-batch training: SciPy's L-BFGS on the compiled gradient."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from fastmlp._native.network import Examples, Runner
from fastmlp._threads import run_slices
from fastmlp.network._design import Arrays, Design
from fastmlp.network._scoring import Rows, slices, total_weight
from fastmlp.network._training import Plan, add_state
from fastmlp.network._watch import Watch

Vector = NDArray[np.float64]

_BATCH = 384
# Slices that a thread takes at a time.
_TURN = 8


class Objective:
    """The loss and gradient of all rows, as functions of one vector of the learned parameters."""

    def __init__(
        self, design: Design, parameters: Arrays, examples: Examples, rows: Rows, plan: Plan
    ) -> None:
        self.parameters, self.rows, self.names = parameters, rows, design.learned()
        self.weight = total_weight(examples, rows)
        ends = np.cumsum([parameters[name].size for name in self.names]).tolist()
        self.places = dict(zip(self.names, map(slice, [0, *ends], ends), strict=False))
        self.decays = {name: plan.alpha / self.weight * design.decay(name) for name in self.names}
        batch = min(_BATCH, len(rows))
        self.slices = list(slices(design, examples, len(rows), batch))
        workers = min(plan.workers, len(self.slices))
        self.sums = [add_state({}, design, "gradient") for _ in range(workers)]
        self.runners = [
            Runner(design, parameters, examples, batch, "gradient", sums) for sums in self.sums
        ]

    def pack(self, arrays: Arrays) -> Vector:
        """Return the learned arrays as one vector."""
        return np.concatenate([arrays[name].ravel() for name in self.names], dtype=np.float64)

    def unpack(self, vector: Vector) -> None:
        """Set the parameters."""
        with np.errstate(over="ignore"):
            for name, place in self.places.items():
                self.parameters[name].reshape(-1)[:] = vector[place]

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
        for name, place in self.places.items():
            for sums in self.sums:
                gradient[place] += sums[f"{name}.first"].reshape(-1)
                sums[f"{name}.first"].fill(0)
            gradient[place] /= self.weight
            if self.decays[name]:
                gradient[place] += self.decays[name] * vector[place]
                loss += self.decays[name] / 2 * np.einsum("i,i", vector[place], vector[place])
        return loss, gradient


def minimise(objective: Objective, plan: Plan, watch: Watch, scales: Arrays | None = None) -> bool:
    """Train the parameters in place. Return whether the iterations sufficed.

    The search sees each parameter multiplied by its `scales`, which can even out the curvature.
    """
    scale = objective.pack(scales) if scales else None
    start = objective.pack(objective.parameters)
    largest_slope, lowest = math.inf, math.inf

    def unscaled(point: Vector) -> Vector:
        return point if scale is None else point / scale

    def evaluate(point: Vector) -> tuple[float, Vector]:
        nonlocal largest_slope, lowest
        with np.errstate(over="ignore", invalid="ignore"):
            loss, gradient = objective(unscaled(point))
        if not (math.isfinite(loss) and np.isfinite(gradient).all()):
            if lowest == math.inf:
                raise ValueError("the loss overflows before training starts; scale the data down")
            return 1e10 * (1 + lowest), np.zeros_like(point)  # sends the line search back
        largest_slope, lowest = max(gradient.max(), -gradient.min()), min(lowest, loss)
        return loss, unscaled(gradient)

    converged = False

    def after_iteration(intermediate_result: Any) -> None:
        nonlocal converged
        # The parameters are those last evaluated, which the line search has just accepted.
        watch.record(float(intermediate_result.fun), objective.parameters)
        converged = largest_slope <= watch.tol or watch.asked_to_stop or watch.stalled
        if converged:
            raise StopIteration

    result = minimize(
        evaluate,
        start if scale is None else start * scale,
        method="L-BFGS-B",
        jac=True,
        callback=after_iteration,
        options={"maxiter": plan.epochs, "maxfun": plan.max_evaluations, "gtol": 0, "ftol": 1e-12},
    )
    objective.unpack(unscaled(result.x))
    if not watch.losses:
        watch.record(float(result.fun), objective.parameters)
    watch.restore(objective.parameters)
    # A line search that fails has met the precision of float32, and more iterations cannot help.
    return converged or result.status != 1
