"""The training in one call to ``fit`` or ``partial_fit`` on a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from fastmlp._util.memory import aligned_zeros
from fastmlp.data._matrices import used_columns
from fastmlp.estimators._fit_data import FitData, split_off
from fastmlp.estimators._outputs import Outputs
from fastmlp.network._batches import InMemory, Part
from fastmlp.network._design import Arrays, Design
from fastmlp.network._lbfgs import minimise
from fastmlp.network._monitor import History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._objective import Coordinates, Objective, near_minimum
from fastmlp.network._training import OptimiserState, Plan, check_size, train
from fastmlp.network._used_rows import UsedRows

ScoreFunction = Callable[..., float] | None  # takes X, y and any sample_weight


@dataclass(frozen=True)
class FitSettings:
    """How to train, and the state that earlier calls left, if this one continues them."""

    plan: Plan
    shuffle: bool
    seed: int
    validation_fraction: float
    earlier: History
    rows_seen: int
    optimiser: OptimiserState


class Fit:
    """Trains on copies of the rows of weights that the data use.

    `parts` holds the training data, and then any validation data.
    """

    def __init__(
        self, design: Design, parts: list[FitData], outputs: Outputs, settings: FitSettings
    ) -> None:
        self.design, self.outputs, self.settings = design, outputs, settings
        self.data, self.used = parts[0], UsedRows(design, [part.examples for part in parts])
        check_size(self.used.design, settings.plan, "use narrower layers or fewer features")
        # A continued run must not repeat the last one's shuffle.
        self.rng = np.random.default_rng([settings.seed, settings.rows_seen])
        self.held = parts[1] if len(parts) > 1 else None
        if not self.held and settings.plan.stopping.restores:
            self.held = split_off(self.data, settings.validation_fraction, outputs, settings.seed)
        self.history = History()
        self.whole: Arrays = {}  # the source of the rows that the data do not use

    def start_afresh(self, draw: Callable[[Design, int, np.random.Generator], Arrays]) -> None:
        """Draw starting weights. An empty column gets zeros, to add no noise later."""
        shape = self.used.design.shapes()["weights0"]
        columns = used_columns(self.used.examples[0], shape[0])
        parameters = draw(self.design, len(columns), self.rng)
        if len(columns) < shape[0]:
            drawn, parameters["weights0"] = parameters["weights0"], aligned_zeros(shape)
            parameters["weights0"][columns] = drawn
        self.narrow = Network(self.used.design, parameters)

    def start_from(self, whole: Arrays, copy: bool) -> None:
        """Start from these weights. Unless `copy`, `network` may write into their tables."""
        plan, self.narrow = self.settings.plan, Network(self.used.design, self.used.take(whole))
        for name, array in self.narrow.parameters.items():
            if not np.isfinite(array).all():
                raise ValueError(f"the starting weights hold NaN or infinity, in {name}")
        # If the penalty is all that bears on an unused row, its optimum is zero.
        if not ((plan.alpha or plan.l1) and (plan.rule == "lbfgs" or plan.alpha_over == "all")):
            self.whole = {n: whole[n].copy() if copy else whole[n] for n in self.used.used}

    def _validate(self, held: FitData, scorer: ScoreFunction) -> Any:
        part, workers = Part(self.used.examples[-1], held.rows), self.settings.plan.workers
        weights = None if held.sample_weight is None else held.sample_weight[held.rows]
        targets, total = held.examples.targets[held.rows], part.weight()
        if scorer:
            options = {} if weights is None else {"sample_weight": weights}
            X, y = (_safe_indexing(given, held.rows) for given in (held.X, held.y))

        def validate(network: Network) -> tuple[float, float]:
            scores, loss = network.forward(*part, workers)
            if scorer:
                return loss / total, float(scorer(X, y, **options))
            return loss / total, self.outputs.score(scores, targets, weights)

        return validate

    def run(
        self, plan: Plan, space: Coordinates, scorer: ScoreFunction, stop: Callable[[], bool]
    ) -> bool:
        """Train, asking `stop` after each epoch. Return whether the epochs sufficed."""
        if scorer and not self.held:
            raise ValueError("scoring needs early_stopping=True, or X_val and y_val")

        def after_epoch(history: History) -> bool:
            self.history = history
            return stop()

        hooks = Hooks(self._validate(self.held, scorer) if self.held else None, after_epoch)
        part, optimiser = Part(self.used.examples[0], self.data.rows), self.settings.optimiser
        if plan.rule == "lbfgs":
            return minimise(self.narrow, part, plan, hooks, space).converged
        self.whole_state = dict(optimiser.arrays)
        optimiser.arrays = self.used.take(self.whole_state)
        batches = InMemory(part, self.settings.shuffle)
        converged = train(self.narrow, batches, plan, self.rng, hooks, optimiser).converged
        if converged and plan.alpha_over == "all" and len(self.history.losses) == plan.epochs:
            # A rate that falls to zero ends anywhere, so check the gradient of this convex loss.
            return near_minimum(Objective(self.narrow, part, plan), space)
        return converged

    def network(self, in_place: bool) -> Network:
        """Return the whole network, as trained so far."""
        return Network(self.design, self.used.put(self.whole, self.narrow.parameters, in_place))

    def saved_optimiser(self, in_place: bool) -> dict[str, Any]:
        """Return the optimiser's whole state, as plain data."""
        arrays = self.used.put(self.whole_state, self.settings.optimiser.arrays, in_place)
        return vars(self.settings.optimiser) | {"arrays": arrays}

    def progress(self) -> dict[str, Any]:
        """Return the fitted attributes that describe training, earlier calls included."""
        now, before = self.history, self.settings.earlier
        losses = before.losses + now.losses
        kept = now.best_epoch if self.settings.plan.stopping.restores else None
        return {
            "n_iter_": len(now.losses),
            "t_": self.settings.rows_seen + len(now.losses) * len(self.data.rows),
            "loss_curve_": losses,
            "loss_": losses[-1] if losses else None,
            "best_loss_": min(losses, default=None),
            "validation_loss_curve_": before.validation_losses + now.validation_losses or None,
            "validation_scores_": before.validation_scores + now.validation_scores or None,
            "best_validation_score_": None if kept is None else now.validation_scores[kept],
        }
