"""Follows training from epoch to epoch: the curves, the best weights, and when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from fastmlp.network._design import Arrays
from fastmlp.network._network import Network


@dataclass(frozen=True)
class EarlyStopping:
    """Training stops when `metric` has not improved by `tol` for more than `patience` epochs.

    The metric is "loss", "validation loss", "validation score" or None. With a validation metric,
    the best epoch's weights are restored at the end, unless `keeps_weights` is off.
    """

    metric: str | None = None
    tol: float = 0
    patience: float = math.inf
    least_epochs: int = 1  # earlier ones are not judged
    keeps_weights: bool = True

    @property
    def restores(self) -> bool:
        """Whether the best weights are kept."""
        return self.keeps_weights and self.metric not in (None, "loss")


@dataclass
class History:
    """The figures of each epoch so far."""

    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)
    best_epoch: int | None = None

    @property
    def epochs_kept(self) -> int:
        """The number of epochs that the final weights were trained for."""
        return len(self.losses) if self.best_epoch is None else self.best_epoch + 1


@dataclass(frozen=True)
class Hooks:
    """What the caller does after each epoch."""

    validate: Callable[[Network], tuple[float, float]] | None = None  # gives the loss and score
    after_epoch: Callable[[History], bool | None] = lambda history: False  # True ends training


class Monitor:
    """Records each epoch's losses, applies early stopping, and keeps the best weights."""

    def __init__(self, network: Network, rule: EarlyStopping, hooks: Hooks, verbose: bool) -> None:
        self.network = network
        self.rule = rule
        self.hooks = hooks
        self.verbose = verbose
        self.history = History()
        self.epochs_stalled = 0
        self.asked_to_stop = False
        self._best = math.inf
        self._best_parameters: Arrays = {}

    @property
    def stalled(self) -> bool:
        """Whether patience has run out."""
        return self.epochs_stalled > self.rule.patience

    def record(self, loss: float) -> None:
        """Note the end of an epoch."""
        history = self.history
        rule = self.rule
        figures = {"loss": loss}
        if validate := self.hooks.validate:
            figures["validation loss"], figures["validation score"] = validate(self.network)
            history.validation_losses.append(figures["validation loss"])
            history.validation_scores.append(figures["validation score"])
        history.losses.append(loss)
        if self.verbose:
            listed = ", ".join(f"{n} = {v:.8f}" for n, v in figures.items() if not math.isnan(v))
            print(f"Iteration {len(history.losses)}, {listed}", flush=True)
        if rule.metric and len(history.losses) >= rule.least_epochs:
            badness = figures[rule.metric] * (-1 if rule.metric == "validation score" else 1)
            if math.isnan(badness):
                raise ValueError(f"the {rule.metric} is nan, so it cannot choose when to stop")
            self.epochs_stalled = 0 if badness < self._best - rule.tol else self.epochs_stalled + 1
            if badness < self._best or history.best_epoch is None:
                self._best = badness
                history.best_epoch = len(history.losses) - 1
                if rule.restores:
                    self._remember()
        self.asked_to_stop = bool(self.hooks.after_epoch(history))

    def _remember(self) -> None:
        for name, array in self.network.parameters.items():
            if name in self._best_parameters:
                self._best_parameters[name][...] = array
            else:
                self._best_parameters[name] = array.copy()

    def restore(self) -> None:
        """Put the best epoch's weights back, if they were kept."""
        for name, array in self._best_parameters.items():
            self.network.parameters[name][...] = array
