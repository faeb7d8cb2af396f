"""Follows training from epoch to epoch: curves, the best weights, and when to stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from fastmlp.network._design import Arrays


@dataclass(eq=False)
class Watch:
    """Told each epoch's loss by the training loop.

    `judge` is what must keep improving by `tol`: "loss", "validation loss", "validation score"
    or nothing. With the second or third, the best epoch's weights are restored at the end.
    """

    judge: str | None = None
    tol: float = 0
    patience: float = math.inf
    verbose: bool = False
    least_epochs: int = 1  # earlier ones are not judged
    keeps_weights: bool = True
    validate: Callable[[], tuple[float, float]] | None = None  # gives the loss and the score
    after_epoch: Callable[[], bool] = lambda: False  # True ends training

    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    epochs_stalled: int = 0
    asked_to_stop: bool = False
    _best: float = math.inf
    _best_parameters: Arrays = field(default_factory=dict)

    @property
    def restores(self) -> bool:
        """Whether the best weights are kept."""
        return self.judge not in (None, "loss")

    @property
    def stalled(self) -> bool:
        """Whether patience has run out."""
        return self.epochs_stalled > self.patience

    def record(self, loss: float, parameters: Arrays) -> None:
        """Note the end of an epoch."""
        figures = {"loss": loss}
        if self.validate:
            figures["validation loss"], figures["validation score"] = self.validate()
            self.validation_losses.append(figures["validation loss"])
            self.validation_scores.append(figures["validation score"])
        self.losses.append(loss)
        if self.verbose:
            listed = ", ".join(f"{n} = {v:.8f}" for n, v in figures.items() if not math.isnan(v))
            print(f"Iteration {len(self.losses)}, {listed}", flush=True)
        if self.judge and len(self.losses) >= self.least_epochs:
            badness = figures[self.judge] * (-1 if self.judge == "validation score" else 1)
            if math.isnan(badness):
                raise ValueError(f"the {self.judge} is nan, so it cannot choose when to stop")
            self.epochs_stalled = 0 if badness < self._best - self.tol else self.epochs_stalled + 1
            if badness < self._best or self.best_epoch is None:
                self._best, self.best_epoch = badness, len(self.losses) - 1
                self._remember(parameters)
        self.asked_to_stop = self.after_epoch()

    def _remember(self, parameters: Arrays) -> None:
        for name, array in parameters.items() if self.restores and self.keeps_weights else ():
            if name in self._best_parameters:
                self._best_parameters[name][...] = array
            else:
                self._best_parameters[name] = array.copy()

    def restore(self, parameters: Arrays) -> None:
        """Put the best epoch's weights back, if they were kept."""
        for name, array in self._best_parameters.items():
            parameters[name][...] = array
