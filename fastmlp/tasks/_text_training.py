"""Fits a text model: finds on validation rows how long to train, then trains on all rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmlp._checks import check_choice, check_flag, check_integer, check_real
from fastmlp._cores import count_jobs
from fastmlp._memory import aligned_copy
from fastmlp._native.network import Examples
from fastmlp.network import _settings
from fastmlp.network._design import Design, Layer
from fastmlp.network._labels import hold_out
from fastmlp.network._scoring import Rows, forward
from fastmlp.network._settings import draw_seed, is_auto
from fastmlp.network._training import Memory, Plan, Training, check_size
from fastmlp.network._used_rows import UsedRows
from fastmlp.network._watch import Watch
from fastmlp.tasks._calibration import calibrate, prior_scores
from fastmlp.tasks._terms import Block, Entries
from fastmlp.tasks._text_inputs import EmbeddingInput, Start, TfidfInput

# Fewer validation rows than the first say nothing, and more than the second add nothing.
_LEAST_HELD, _MOST_HELD = 50, 10_000
# Refitting doubles the time, which a smaller share of the rows does not repay.
_SHARE_WORTH_REFITTING = 0.03
# A smaller fall in the validation loss is no reason to go on.
_PROGRESS = 1e-3


@dataclass
class Targets:
    """What a network is to learn. `values` are as its head takes them."""

    head: str
    width: int
    values: NDArray[Any]
    weights: NDArray[np.float32] | None = None
    positive_weights: NDArray[np.float32] | None = None

    def groups(self, rows: Rows) -> Any:
        """Return a sparse matrix with the classes of these rows. A number's is its sign."""
        if self.values.ndim == 1:
            places = rows, self.values[rows]
        else:
            above = self.values[rows] > 0
            found, columns = np.nonzero(np.column_stack([above, ~above.any(axis=1)]))
            places = rows[found], columns
        shape = len(self.values), self.width + (self.values.ndim == 2)
        return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape)


def table_entries(design: Design, blocks: list[Block], entries: list[Entries]) -> list[Entries]:
    """Return each table's entries. A block may feed two tables."""
    return [own for own in entries for _ in range(len(design.lookups) // len(blocks))]


class TextTraining:
    """Holds the result in `network`, the curves in `watch`, and any validation scores."""

    def __init__(self, model: Any, texts: list[str], targets: Targets) -> None:
        self.model, self.targets = model, targets
        self.rng = np.random.default_rng(draw_seed(model.random_state))
        self.rows = np.arange(len(texts), dtype=np.int64)
        if targets.weights is not None:
            self.rows = self.rows[targets.weights > 0]
        self.tfidf = check_choice("features", model.features, ("tfidf", "embeddings")) == "tfidf"
        self.prior = prior_scores(targets.head, targets.values, targets.weights, targets.width)
        self.plan, layers = self._plan(), self._layers()
        self.input = (TfidfInput if self.tfidf else EmbeddingInput)(
            model, texts, layers, self.plan.workers
        )
        self.dropout = self._share("input_dropout", self.input.suitable_dropout())
        self.trust = np.ones(targets.width, np.float32)
        self.held, self.held_scores = self.rows[:0], np.zeros((0, targets.width), np.float32)

    def _share(self, name: str, auto: float) -> float:
        value = getattr(self.model, name)
        return auto if is_auto(value) else _settings.check_share(name, value)

    def _layers(self) -> tuple[Layer, ...]:
        sizes, outputs = self.model.hidden_layer_sizes, self.targets.width
        auto = (32 if outputs < 4 else 96) if self.tfidf else 128
        widths = [auto] if is_auto(sizes) else _settings.hidden_widths(sizes)
        dropout = self._share("dropout", 0.2)
        return (*(Layer(width, "relu", dropout=dropout) for width in widths), Layer(outputs))

    def _plan(self) -> Plan:
        model, n_rows = self.model, len(self.rows)
        # The rarer the classes, the flatter the loss, and the larger the steps that suit it.
        if self.targets.head == "squared":
            variance = 1.0
        else:
            shares = np.exp(self.prior) / (1 + np.exp(self.prior))
            variance = float(np.mean(shares * (1 - shares)))
        rate = min(0.25, 0.05 * variance**-0.45) if self.tfidf else 0.005
        if not is_auto(model.learning_rate_init):
            rate = _settings.check_positive("learning_rate_init", model.learning_rate_init)
        epochs = int(np.clip(20 * (8000 / n_rows) ** 0.3, 20, 60))
        verbose = check_flag("verbose", model.verbose)
        return Plan(
            "adagrad" if self.tfidf else "adam",
            epochs if is_auto(model.max_iter) else check_integer("max_iter", model.max_iter, 1),
            _settings.batch_size(model.batch_size, int(np.clip(n_rows // 64, 8, 64))),
            rate,
            alpha=check_real("alpha", model.alpha, 0, 1e30),
            beta1=0 if self.tfidf else 0.9,
            beta2=0.999,
            # So large that a rare term takes plain gradient steps, and memorises less.
            epsilon=float(np.clip(variance / 2, 0.03, 0.1)) if self.tfidf else 1e-6,
            workers=count_jobs(model.n_jobs),
            progress=None if verbose else False,
        )

    def _split(self) -> Rows:
        """Hold validation rows out, if that is asked for and there are enough. Return the rest."""
        fraction = check_real("validation_fraction", self.model.validation_fraction, 0, 0.5)
        n_rows, values = len(self.rows), self.targets.values
        wanted = min(max(fraction * n_rows, _LEAST_HELD), _MOST_HELD)
        if not (
            check_flag("early_stopping", self.model.early_stopping)
            and fraction
            and 4 * wanted <= n_rows
        ):
            return self.rows
        strata = values if values.ndim == 1 else values[:, 0] > 0
        rest, self.held = hold_out(self.rows, wanted / n_rows, strata, self.rng)
        return rest

    def run(self) -> None:
        """Train."""
        patience = check_integer("n_iter_no_change", self.model.n_iter_no_change, 1)
        refit, rest = check_flag("refit", self.model.refit), self._split()
        self.watch = Watch(verbose=self.plan.progress is None)
        if len(self.held):
            self.watch.judge, self.watch.patience = "validation loss", patience
            self.watch.tol = _PROGRESS
            # Few rows cannot tell the early epochs apart, and too many do less harm than too few.
            self.watch.least_epochs = min(self.plan.epochs, 6000 // len(self.held), 12)
        refit &= len(self.held) > _SHARE_WORTH_REFITTING * len(self.rows)
        self.watch.keeps_weights = not refit
        self.network = self._train(rest, self.plan, self.watch, validate=bool(len(self.held)))
        self.epochs = (
            len(self.watch.losses) if self.watch.best_epoch is None else self.watch.best_epoch + 1
        )
        if refit:
            del self.network
            again = Watch(verbose=self.watch.verbose)
            self.network = self._train(
                self.rows, replace(self.plan, epochs=self.epochs), again, False
            )
        self._apply_trust()

    def _train(self, rows: Rows, plan: Plan, watch: Watch, validate: bool) -> Start:
        targets = self.targets
        start = self.input.start(targets.head, self.dropout, targets.groups(rows), self.rng)
        start.parameters[f"bias{len(start.design.layers) - 1}"][:] = self.prior
        entries = table_entries(start.design, start.blocks, start.entries)
        examples = Examples(len(targets.values), None, entries, targets.values, targets.weights)
        design = replace(start.design, positive_weights=targets.positive_weights)
        used = UsedRows(design, [examples])
        check_size(used.design, plan, "lower max_features or hidden_layer_sizes")
        design, (examples,) = used.design, used.examples
        parameters = used.take(start.parameters)
        averages = {name: aligned_copy(array) for name, array in parameters.items()}
        best = math.inf

        def validation_loss() -> tuple[float, float]:
            nonlocal best
            held, weights = self.held, targets.weights
            scores = forward(design, averages, examples, held, plan.workers)[0]
            trust, loss = calibrate(
                targets.head,
                scores,
                self.prior,
                targets.values[held],
                None if weights is None else weights[held],
                targets.positive_weights,
            )
            if loss < best and len(watch.losses) + 1 >= watch.least_epochs:
                best, self.trust = loss, trust
                self.held_scores = self.prior + trust * (scores - self.prior)
            return loss, math.nan

        watch.validate = validation_loss if validate else None
        Training(design, parameters, examples, rows, plan, Memory(plan.rule), self.rng).run(
            watch, averages
        )
        used.put(start.parameters, averages)
        return start

    def _apply_trust(self) -> None:
        """Fold the calibration into the weights that reach the outputs."""
        design, parameters = self.network.design, self.network.parameters
        last = len(design.layers) - 1
        for name in (f"weights{last}", *(t.name for t in design.lookups if t.layer == last)):
            if name in parameters:
                parameters[name] *= self.trust
        bias = parameters[f"bias{last}"]
        bias[:] = self.prior + self.trust * (bias - self.prior)
