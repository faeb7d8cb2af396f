"""The training loop: epochs of mini-batches, on threads that share the weights without locks."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import tee
from typing import NamedTuple

import numpy as np

from fastmlp._native.bags import BagRunner
from fastmlp._native.network import Examples, Runner
from fastmlp._util.display import progress_bar
from fastmlp._util.memory import aligned_copy, aligned_zeros, check_memory
from fastmlp._util.threads import run_slices
from fastmlp.network._bags import bag_runner, loss_bound
from fastmlp.network._batches import Batches, Cutting, Part, Piece
from fastmlp.network._copies import Copies, Copying, plan_copies
from fastmlp.network._design import Arrays, Design, Layer
from fastmlp.network._monitor import EarlyStopping, History, Hooks, Monitor
from fastmlp.network._network import Network

# The arrays that each update rule keeps for a parameter. The rules that are not listed keep one.
_MOMENTS = {"sgd": (), "adam": ("first", "second")}
# With fewer batches each, threads would work on weights that are most of an epoch out of date.
_BATCHES_PER_WORKER = 4
# Training has diverged if the loss reaches this many times an untrained network's.
_DIVERGED = 100
# The loss before and after training is checked on about this many rows.
_SAMPLE_ROWS = 64
# When training continues on fewer rows than this, batch normalisation keeps its statistics.
_ROWS_TO_RECOMPUTE = 32
# Those statistics are taken from at most this many rows before each validation.
_ROWS_FOR_VALIDATION = 2000
# At the end of training they are taken from at most this many.
_ROWS_FOR_STATISTICS = 20_000
# The "adaptive" schedule stops at this rate, as in scikit-learn.
_SMALLEST_RATE = 1e-6
# In the average of the weights, epoch n counts about as n ** (_RECENCY - 1).
_RECENCY = 3
# Weights are averaged this many floats at a time, which stay in a core's cache.
_CACHED = 1 << 17


class DivergenceError(FloatingPointError, ValueError):
    """Training diverged. scikit-learn raises a ValueError for that, and Word2Vec the other base."""


@dataclass(frozen=True)
class Plan:
    """How to train. The objective is the weighted mean loss, plus an L2 penalty.

    The penalty is ``alpha / 2`` times the squared weights. `alpha_over` says which sum of losses it
    is added to: that of one "row", of a "batch" or of "all" rows.
    """

    rule: str  # "sgd", "momentum", "nesterov", "adagrad", "row_adagrad", "adam" or "lbfgs"
    epochs: int
    batch_size: int = 200
    rate: float = 0
    rate_name: str = "learning_rate_init"  # for messages
    schedule: str = "constant"
    rate_interval: int = 1  # with `label_rows`: the rows between changes of the rate
    power: float = 0.5
    alpha: float = 0
    alpha_over: str = "batch"
    l1: float = 0  # L-BFGS adds this times the weights' magnitudes to all rows' summed loss
    beta1: float = 0
    beta2: float = 0
    epsilon: float = 1e-8
    average: bool = False  # whether to return a mean of the epochs' weights, favouring late ones
    relative_weights: bool = True  # else a row's weight multiplies its step
    short_batch_in_full: bool = False  # whether a last, short batch steps as far as the others
    good_enough: float = -math.inf  # training stops once an epoch's loss is this low
    rows_of_patience: int = 0  # early stopping waits for this many rows without progress
    max_fun: int = 15000  # evaluations of the loss by L-BFGS
    workers: int = 1
    verbose: bool = False
    stage: str = ""  # goes before the epoch in a progress bar
    stopping: EarlyStopping = field(default_factory=EarlyStopping)

    @property
    def progress(self) -> bool | None:
        """Whether to show bars, as `progress_bar` takes it: if verbose, and someone watches."""
        return None if self.verbose else False


@dataclass
class OptimiserState:
    """What a rule carries from one call to the next."""

    rule: str
    arrays: Arrays = field(default_factory=dict)
    epochs: int = 0
    rows: int = 0
    weight: float = 0
    slowdown: float = 1  # what the "adaptive" schedule has divided the rate by
    untrained_loss: float = 0


@dataclass
class TrainingResult:
    """What training gives back. `converged` is whether the epochs sufficed."""

    network: Network
    history: History
    converged: bool


def moments(rule: str) -> tuple[str, ...]:
    """Return the arrays that a rule keeps beside each parameter."""
    return _MOMENTS.get(rule, ("first",))


def check_size(design: Design, plan: Plan, remedy: str) -> None:
    """Refuse a network whose training cannot fit in memory."""
    # L-BFGS keeps ten pairs of past vectors, eight others, and a gradient for each thread.
    copies = 28 + plan.workers if plan.rule == "lbfgs" else 1 + len(moments(plan.rule))
    count = sum(map(math.prod, design.shapes().values()))
    check_memory(4 * copies * count, f"training {count:,} weights", remedy)


def add_state(state: Arrays, design: Design, rule: str) -> Arrays:
    """Give `state` whichever of the rule's arrays it lacks, and return it."""
    shapes = design.shapes()
    steps = state.setdefault("steps", aligned_zeros((1,), np.int64))
    if rule == "row_adagrad":
        shapes |= {table.name: (table.n_rows,) for table in design.lookups}
    for name in design.learned():
        for moment in moments(rule):
            if f"{name}.{moment}" not in state:
                state[f"{name}.{moment}"] = aligned_zeros(shapes[name])
    for table in () if design.label_rows else design.lookups:
        if f"{table.name}.last_step" not in state:
            state[f"{table.name}.last_step"] = np.full(table.n_rows, steps[0])
    return state


def train(
    network: Network,
    batches: Batches,
    plan: Plan,
    rng: np.random.Generator,
    hooks: Hooks | None = None,
    optimiser: OptimiserState | None = None,
) -> TrainingResult:
    """Train until the plan or a hook says to stop. `network` and `optimiser` change in place."""
    optimiser = optimiser or OptimiserState(plan.rule)
    result = network
    if plan.average:
        copies = {name: aligned_copy(array) for name, array in network.parameters.items()}
        result = Network(network.design, copies)
    kind = _BagEpochs if network.design.label_rows else _Epochs
    epochs = kind(network, batches, plan, optimiser)
    stopping = plan.stopping
    if (least := plan.rows_of_patience // batches.n_rows) > stopping.patience:
        stopping = replace(stopping, patience=least)
    monitor = Monitor(result, stopping, hooks or Hooks(), plan.verbose)
    converged = plan.schedule == "linear"
    # Batch normalisation's statistics are recomputed, unless training continues on so few rows that
    # the running statistics are better.
    recomputes_statistics = not optimiser.epochs or batches.n_rows >= _ROWS_TO_RECOMPUTE
    try:
        for epoch in range(plan.epochs):
            loss = epochs.run(epoch, rng)
            if plan.average:
                _average(result, network, _RECENCY / (epoch + _RECENCY), plan.workers)
            if recomputes_statistics and hooks and hooks.validate:
                retake_statistics(result, batches.sample(), _ROWS_FOR_VALIDATION, plan.workers)
            monitor.record(loss)
            if monitor.stalled and plan.schedule == "adaptive" and epochs.rate(0) > _SMALLEST_RATE:
                optimiser.slowdown = optimiser.slowdown * 5
                monitor.epochs_stalled = 0
            if monitor.stalled or monitor.asked_to_stop or loss <= plan.good_enough:
                converged = True
                break
    finally:
        monitor.restore()  # after an interrupt too, since the caller may keep the weights
        epochs.finish()
        if recomputes_statistics:
            retake_statistics(result, batches.sample(), _ROWS_FOR_STATISTICS, plan.workers)
    # An epoch's loss is measured before its last step, so the final weights are checked too.
    epochs.check(epochs.sample_loss())
    for array in network.parameters.values():
        if not np.isfinite([array.min(), array.max()]).all():
            epochs.check(math.nan)
    return TrainingResult(result, monitor.history, converged)


def _average(average: Network, latest: Network, weight: float, workers: int) -> None:
    def move(_: int, part: tuple[str, int]) -> None:
        name = part[0]
        piece = slice(part[1], part[1] + _CACHED)
        mean, new = (one.parameters[name].reshape(-1)[piece] for one in (average, latest))
        mean -= new
        mean *= 1 - weight
        mean += new

    sizes = {name: average.parameters[name].size for name in average.design.learned()}
    run_slices(move, ((n, at) for n in sizes for at in range(0, sizes[n], _CACHED)), workers)


def _loss_of_zero_scores(design: Design, examples: Examples) -> float:
    """Return a bound on the mean loss when every score is 0. It is at least 1."""
    if design.label_rows:
        return loss_bound(design.head, design.label_rows)
    outputs, positive = design.layers[-1].width, design.positive_weights
    if design.head in ("softmax", "crf"):
        return 1 + math.log(outputs)
    if design.head == "sigmoid":
        return outputs * (1 if positive is None else max(1, float(positive.mean())))
    squares = np.square(examples.targets, dtype=np.float64)
    if design.head == "poisson":
        squares = np.sqrt(squares) * np.log1p(squares)
    return outputs * max(1, float(squares.mean()))


class _EpochTotals(NamedTuple):
    """Sums over the rows trained on."""

    rows: int = 0
    weight: float = 0
    loss: float = 0
    penalty: float = 0


class _Steps(NamedTuple):
    """Where a part's steps lie in the whole run."""

    first: int
    rate: float
    rate_change: float
    seed: int


class _Epochs:
    """Takes the steps of each epoch, and checks that the loss does not run away."""

    remedy = "Lower it, or scale the features and targets to about 1"

    def __init__(self, network: Network, batches: Batches, plan: Plan, state: OptimiserState):
        self.network = network
        self.batches = batches
        self.plan = plan
        self.state = state
        self.batch = min(plan.batch_size, batches.n_rows)
        self.n_batches = -(-batches.n_rows // self.batch)
        add_state(state.arrays, network.design, plan.rule)
        # Sample weights are divided by their mean over all calls, not within a batch, so that they
        # have an effect even in a batch of one.
        mean = (state.weight + batches.weight) / (state.rows + batches.n_rows)
        self.row_scale = 1 / mean if plan.relative_weights else 1
        over = {"row": 1, "batch": self.batch * mean, "all": batches.weight}
        self.decay = plan.alpha / over[plan.alpha_over]
        if not state.epochs:
            state.untrained_loss = self.sample_loss()
        if not math.isfinite(state.untrained_loss):
            raise ValueError("the loss overflows before training starts; scale the data down")
        at_zero = _loss_of_zero_scores(network.design, batches.sample().examples)
        self.limit = _DIVERGED * max(state.untrained_loss, at_zero)
        self.workers = max(1, min(plan.workers, self.n_batches // _BATCHES_PER_WORKER))
        self.runners: dict[int, Runner] = {}
        self.copies: dict[int, Copies] = {}
        # If threads train copies, an epoch's loss is that of the copies. It could not show that the
        # shared weights are `good_enough`, so such a plan uses no copies.
        may_copy = self.workers > 1 and plan.good_enough == -math.inf
        self.to_copy: list[Copying] | None = None if may_copy else []  # None until it is planned

    def sample_loss(self) -> float:
        examples, rows = self.batches.sample()
        few = Part(examples, np.ascontiguousarray(rows[:: len(rows) // _SAMPLE_ROWS + 1]))
        return self.loss_of(few) / few.weight()

    def loss_of(self, part: Part) -> float:
        return self.network.forward(*part)[1]

    def check(self, loss: float) -> None:
        if not loss <= self.limit:
            raise DivergenceError(
                f"training diverged: the loss went from {self.state.untrained_loss:.3g} to "
                f"{loss:.3g} at {self.plan.rate_name}={self.plan.rate:g}. {self.remedy}"
            )

    def rate(self, epoch: float) -> float:
        plan, state = self.plan, self.state
        if plan.schedule == "linear":
            return plan.rate * (1 - epoch / plan.epochs)
        if plan.schedule == "invscaling":
            # Counting rows, as scikit-learn does for SGD, would stop the rules that scale steps.
            time = state.epochs if plan.rule in ("adagrad", "adam") else state.rows
            return plan.rate * math.pow(time + 1, -plan.power)
        return plan.rate / state.slowdown

    def _runner(self, worker: int, examples: Examples) -> Runner:
        """Return a thread's runner, set to these examples."""
        if worker in self.runners:
            self.runners[worker].use(examples)
        else:
            design, parameters = self.network.design, self.network.parameters
            rule, arrays = self.plan.rule, self.state.arrays
            if self.to_copy:
                self.copies[worker] = Copies(self.to_copy, parameters, arrays, rule, self.workers)
            self.runners[worker] = Runner(
                design, parameters, examples, self.batch, rule, arrays, self.copies.get(worker)
            )
        return self.runners[worker]

    def take(self, worker: int, part: Part, steps: _Steps) -> tuple[float, float]:
        """Take a part's steps on a thread. Return the sums of the losses and of the penalties."""
        plan = self.plan
        return self._runner(worker, part.examples).train(
            part.rows,
            rate=steps.rate,
            rate_change=steps.rate_change,
            decay=self.decay,
            beta1=plan.beta1,
            beta2=plan.beta2,
            epsilon=plan.epsilon,
            row_scale=self.row_scale / (1 if plan.short_batch_in_full else self.batch),
            mean=plan.short_batch_in_full,
            seed=steps.seed,
        )

    def _merge(self) -> None:
        """Add to the shared weights whatever the threads have not yet merged."""
        if workers := sorted(self.copies):
            run_slices(lambda _, k: self.runners[k].merge(k / self.workers), workers, self.workers)

    def finish(self) -> None:
        """Give the optimiser the state of the copies that took the most steps."""
        if self.to_copy and self.runners:
            steps, worker = max((runner.own_steps, k) for k, runner in self.runners.items())
            betas = (self.plan.beta1, self.plan.beta2) if self.plan.rule == "adam" else None
            self.copies[worker].hand_back(steps, betas)

    def run(self, epoch: int, rng: np.random.Generator) -> float:
        """Train for one epoch. Return the mean loss, with the penalty."""
        plan = self.plan
        rate = self.rate(epoch)
        rate_change = (self.rate(epoch + 1) - rate) / self.n_batches
        cutting = Cutting(self.network.design, self.batch, self.workers)
        pieces = self.batches.epoch(rng, cutting)
        seed = int(rng.integers(1 << 62))
        total = _EpochTotals()
        if self.to_copy is None:
            pieces, first = tee(pieces)
            self.to_copy = plan_copies(first, cutting, self.n_batches)
            del first  # or every later piece would be kept for it

        def numbered() -> Iterator[tuple[int, Piece]]:
            batches_before = 0
            for piece in pieces:
                yield batches_before, piece
                batches_before += -(-piece.n_rows // self.batch)

        def step(worker: int, work: tuple[int, Piece]) -> _EpochTotals:
            batches_before = work[0]
            part = work[1].load()
            steps = _Steps(
                epoch * self.n_batches + batches_before,
                rate + batches_before * rate_change,
                rate_change,
                seed + batches_before,
            )
            return _EpochTotals(len(part.rows), part.weight(), *self.take(worker, part, steps))

        def collect(more: _EpochTotals) -> None:
            nonlocal total
            total = _EpochTotals(*map(operator.add, total, more))
            if not math.isfinite(total.loss):
                self.check(total.loss)
            advance(more.rows, "")

        title = f"{plan.stage}epoch {epoch + 1}"
        with progress_bar(plan.progress, title, self.batches.n_rows, "rows") as advance:
            run_slices(step, numbered(), self.workers, collect)
        self._merge()
        self.check(total.loss / total.weight)
        self.state.epochs += 1
        self.state.rows += total.rows
        self.state.weight += total.weight
        return total.loss / total.weight + total.penalty / total.rows


class _BagEpochs(_Epochs):
    """The epochs of a design with `label_rows`, whose runners keep their own copies."""

    remedy = "Lower it"

    def __init__(self, network: Network, batches: Batches, plan: Plan, state: OptimiserState):
        if (plan.rule, plan.batch_size, plan.alpha) != ("sgd", 1, 0):
            raise ValueError("label rows are trained by plain SGD, with a step for each row")
        super().__init__(network, batches, plan, state)
        self.to_copy = []
        self.bag_runners = dict[int, BagRunner]()

    def loss_of(self, part: Part) -> float:
        return bag_runner(self.network, 1).train(*part, rate=0)

    def take(self, worker: int, part: Part, steps: _Steps) -> tuple[float, float]:
        if worker not in self.bag_runners:
            self.bag_runners[worker] = bag_runner(self.network, self.workers)
        loss = self.bag_runners[worker].train(
            *part,
            rate=steps.rate,
            rate_change=steps.rate_change,
            interval=self.plan.rate_interval,
            phase=steps.first,
            seed=steps.seed,
        )
        return loss, 0


def retake_statistics(network: Network, part: Part, most_rows: int, workers: int) -> None:
    """Set batch normalisation's means and variances from the present weights, layer by layer.

    The running statistics lag some steps behind the weights. That is harmless for centred features,
    but a column of years moves a unit's mean by many standard deviations at every step.
    """
    design = network.design
    parameters = network.parameters
    (examples, rows) = part
    for n, layer in enumerate(design.layers):
        if layer.normalization != "batch" or len(rows) < 2:
            continue
        if len(rows) > most_rows:
            rows = np.random.default_rng(0).choice(rows, most_rows, replace=False)
        used = [k for k, table in enumerate(design.lookups) if table.layer <= n]
        up_to_here = replace(
            design,
            layers=(*design.layers[:n], Layer(layer.width, bias=False)),
            lookups=tuple(design.lookups[k] for k in used),
            positive_weights=None,
        )
        inputs = Examples(examples.n_rows, examples.dense, [examples.entries[k] for k in used])
        pre_activations = Network(up_to_here, parameters).forward(inputs, rows, workers)[0]
        with np.errstate(all="ignore"):  # training reports weights that have run away
            parameters[f"mean{n}"][:] = pre_activations.mean(axis=0, dtype=np.float64)
            parameters[f"variance{n}"][:] = pre_activations.var(axis=0, dtype=np.float64)
