"""The training loop: epochs of mini-batches, on threads that share the weights without locks."""

import math
from dataclasses import dataclass, field

import numpy as np

from fastmlp._memory import aligned_zeros, check_memory
from fastmlp._native.network import Examples, Runner
from fastmlp._progress import progress_bar
from fastmlp._threads import run_slices
from fastmlp.network._design import Arrays, Design
from fastmlp.network._scoring import Rows, forward, slices, total_weight
from fastmlp.network._watch import Watch

_MOMENTS = {"sgd": (), "adam": ("first", "second")}
# With fewer batches each, threads would work on weights that are most of an epoch out of date.
_BATCHES_PER_WORKER = 4
# A loss this many times an untrained network's means that the weights are running away.
_DIVERGED = 100
_SAMPLE_ROWS = 64
_SMALLEST_RATE = 1e-6
# An epoch counts in the average about as its number to the power of one less than this.
_RECENCY = 3
_CACHED = 1 << 17  # floats


class DivergenceError(FloatingPointError, ValueError):
    """Caught by those who expect either Word2Vec's error or scikit-learn's."""


@dataclass(frozen=True)
class Plan:
    """How to train. The objective is the weighted mean loss, plus an L2 penalty.

    The penalty is ``alpha / 2`` times the squared weights. `alpha_over` says whose summed loss
    it is set against: one "row", a "batch" or "all" rows.
    """

    rule: str  # "sgd", "momentum", "nesterov", "adagrad", "adam" or "lbfgs"
    epochs: int
    batch_size: int = 200
    rate: float = 0
    rate_name: str = "learning_rate_init"  # for messages
    schedule: str = "constant"
    power: float = 0.5
    alpha: float = 0
    alpha_over: str = "batch"
    beta1: float = 0
    beta2: float = 0
    epsilon: float = 1e-8
    shuffle: bool = True
    relative_weights: bool = True  # else a row's weight multiplies its step
    short_batch_in_full: bool = False  # whether a last, short batch steps as far as the others
    good_enough: float = -math.inf  # an epoch with this loss is the last
    rows_of_patience: int = 0  # the least that must pass without progress
    max_evaluations: int = 15000
    workers: int = 1
    progress: bool | None = False


@dataclass
class Memory:
    """What a rule carries from one call to the next."""

    rule: str
    arrays: Arrays = field(default_factory=dict)
    epochs: int = 0
    rows: int = 0
    weight: float = 0
    slowdown: float = 1
    untrained_loss: float = 0


def moments(rule: str) -> tuple[str, ...]:
    """Return the arrays that a rule keeps beside each parameter."""
    return _MOMENTS.get(rule, ("first",))


def check_size(design: Design, plan: Plan, remedy: str) -> None:
    """Refuse a network whose training cannot fit in memory."""
    # L-BFGS keeps some thirty vectors of doubles.
    copies = 64 if plan.rule == "lbfgs" else 1 + len(moments(plan.rule))
    count = sum(map(math.prod, design.shapes().values()))
    check_memory(4 * copies * count, f"training {count:,} weights", remedy)


def add_state(state: Arrays, design: Design, rule: str) -> Arrays:
    """Give `state` whichever of the rule's arrays it lacks, and return it."""
    shapes = design.shapes()
    steps = state.setdefault("steps", aligned_zeros((1,), np.int64))
    for name in design.learned():
        for moment in moments(rule):
            if f"{name}.{moment}" not in state:
                state[f"{name}.{moment}"] = aligned_zeros(shapes[name])
    for table in design.lookups:
        if f"{table.name}.last_step" not in state:
            state[f"{table.name}.last_step"] = np.full(table.n_rows, steps[0])
    return state


class Training:
    """Mini-batch training of `parameters`, in place, on some `rows` of the examples."""

    def __init__(
        self,
        design: Design,
        parameters: Arrays,
        examples: Examples,
        rows: Rows,
        plan: Plan,
        memory: Memory,
        rng: np.random.Generator,
    ) -> None:
        self.design, self.parameters, self.examples = design, parameters, examples
        self.rows, self.plan, self.memory, self.rng = rows, plan, memory, rng
        self.batch = min(plan.batch_size, len(rows))
        self.n_batches = -(-len(rows) // self.batch)
        self.slices = list(slices(design, examples, len(rows), self.batch))
        workers = min(plan.workers, self.n_batches // _BATCHES_PER_WORKER, len(self.slices))
        state = add_state(memory.arrays, design, plan.rule)
        self.runners = [
            Runner(design, parameters, examples, self.batch, plan.rule, state)
            for _ in range(max(1, workers))
        ]
        # Weights count against their mean over all calls, so they matter even in a batch of one.
        self.weight = total_weight(examples, rows)
        mean = (memory.weight + self.weight) / (memory.rows + len(rows))
        self.row_scale = 1 / mean if plan.relative_weights else 1
        batch = self.batch * mean
        self.decay = plan.alpha / {"row": 1, "batch": batch, "all": self.weight}[plan.alpha_over]

    def run(self, watch: Watch, averages: Arrays | None = None) -> bool:
        """Train until `watch` or the plan says to stop. Return whether the epochs sufficed.

        `averages`, if given, are the result: the mean of the epochs' weights, the later the more.
        """
        plan, memory, result = self.plan, self.memory, averages or self.parameters
        if not memory.epochs:
            memory.untrained_loss = self._sample_loss()
        if not math.isfinite(memory.untrained_loss):
            raise ValueError("the loss overflows before training starts; scale the data down")
        self.limit = _DIVERGED * max(memory.untrained_loss, self._loss_of_zero_scores())
        finished = plan.schedule == "linear"
        watch.patience = max(watch.patience, plan.rows_of_patience // len(self.rows))
        for epoch in range(plan.epochs):
            loss = self._run_epoch(epoch)
            if averages:
                self._average(averages, _RECENCY / (epoch + _RECENCY))
            watch.record(loss, result)
            if watch.stalled and plan.schedule == "adaptive" and self._rate(0) > _SMALLEST_RATE:
                memory.slowdown, watch.epochs_stalled = memory.slowdown * 5, 0
            if watch.stalled or watch.asked_to_stop or loss <= plan.good_enough:
                finished = True
                break
        watch.restore(result)
        # An epoch's loss comes before its last step.
        self._check(self._sample_loss())
        for array in self.parameters.values():
            if not np.isfinite([array.min(), array.max()]).all():
                self._check(math.nan)
        return finished

    def _average(self, averages: Arrays, weight: float) -> None:
        def move(_: int, part: tuple[str, int]) -> None:
            name, piece = part[0], slice(part[1], part[1] + _CACHED)
            mean, latest = (
                averages[name].reshape(-1)[piece],
                self.parameters[name].reshape(-1)[piece],
            )
            mean -= latest
            mean *= 1 - weight
            mean += latest

        names = self.design.learned()
        parts = ((name, at) for name in names for at in range(0, averages[name].size, _CACHED))
        run_slices(move, parts, len(self.runners))

    def _sample_loss(self) -> float:
        sample = np.ascontiguousarray(self.rows[:: len(self.rows) // _SAMPLE_ROWS + 1])
        loss = forward(self.design, self.parameters, self.examples, sample)[1]
        return loss / total_weight(self.examples, sample)

    def _loss_of_zero_scores(self) -> float:
        """Return a bound on it, of at least 1 for each output."""
        outputs, positive = self.design.layers[-1].width, self.design.positive_weights
        if self.design.head == "softmax":
            return 1 + math.log(outputs)
        if self.design.head == "sigmoid":
            return outputs * (1 if positive is None else max(1, float(positive.mean())))
        squares = np.square(self.examples.targets, dtype=np.float64)
        if self.design.head == "poisson":
            squares = np.sqrt(squares) * np.log1p(squares)
        return outputs * max(1, float(squares.mean()))

    def _check(self, loss: float) -> None:
        if not loss <= self.limit:
            raise DivergenceError(
                f"training diverged: the loss went from {self.memory.untrained_loss:.3g} to "
                f"{loss:.3g} at {self.plan.rate_name}={self.plan.rate:g}. Lower it, or scale the "
                "features and targets to about 1"
            )

    def _rate(self, epoch: float) -> float:
        plan, memory = self.plan, self.memory
        if plan.schedule == "linear":
            return plan.rate * (1 - epoch / plan.epochs)
        if plan.schedule == "invscaling":
            # Counting rows, as scikit-learn does for SGD, would stop the rules that scale steps.
            time = memory.epochs if plan.rule in ("adagrad", "adam") else memory.rows
            return plan.rate * math.pow(time + 1, -plan.power)
        return plan.rate / memory.slowdown

    def _run_epoch(self, epoch: int) -> float:
        """Return the mean loss, with the penalty."""
        plan, n_rows = self.plan, len(self.rows)
        order = self.rng.permutation(self.rows) if plan.shuffle else self.rows
        seed, rate = int(self.rng.integers(1 << 62)), self._rate(epoch)
        rate_change = (self._rate(epoch + 1) - rate) / self.n_batches
        loss = penalty = 0.0

        def train(worker: int, part: slice) -> tuple[int, float, float]:
            rows, batch = order[part], part.start // self.batch
            return len(rows), *self.runners[worker].train(
                rows,
                rate=rate + batch * rate_change,
                rate_change=rate_change,
                decay=self.decay,
                beta1=plan.beta1,
                beta2=plan.beta2,
                epsilon=plan.epsilon,
                row_scale=self.row_scale / (1 if plan.short_batch_in_full else self.batch),
                mean=plan.short_batch_in_full,
                seed=seed + batch,
            )

        with progress_bar(plan.progress, f"epoch {epoch + 1}", n_rows, "rows") as advance:

            def collect(result: tuple[int, float, float]) -> None:
                nonlocal loss, penalty
                loss, penalty = loss + result[1], penalty + result[2]
                if not math.isfinite(loss):
                    self._check(loss)
                advance(result[0], "")

            run_slices(train, self.slices, len(self.runners), collect)
        self._check(loss / self.weight)
        self.memory.epochs += 1
        self.memory.rows += n_rows
        self.memory.weight += self.weight
        return loss / self.weight + penalty / n_rows
