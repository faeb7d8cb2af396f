"""Fits a text model: finds on validation rows how long to train, then trains on all rows."""

import math
from dataclasses import replace

import numpy as np

from fastmlp._checks import check_choice, check_flag, check_integer, check_real
from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples
from fastmlp.network import _settings
from fastmlp.network._batches import InMemory, Part
from fastmlp.network._design import Layer
from fastmlp.network._label_reading import hold_out
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Indices, Network
from fastmlp.network._settings import draw_seed, is_auto
from fastmlp.network._training import Plan, check_size, train
from fastmlp.network._used_rows import UsedRows
from fastmlp.tasks._calibration import calibrate, prior_scores
from fastmlp.tasks._targets import Targets
from fastmlp.tasks._text_inputs import EmbeddingInput, TextSettings, TfidfInput
from fastmlp.tasks._vectors import check_frozen

# Fewer validation rows than the first say nothing, and more than the second add nothing.
_LEAST_HELD, _MOST_HELD = 50, 10_000
# Refitting doubles the time, which a smaller share of the rows does not repay.
_SHARE_WORTH_REFITTING = 0.03
# A smaller fall in the validation loss is no reason to go on.
_PROGRESS = 1e-3


class TextFit:
    """`run` leaves `featurizer`, `network` and `history`, and the scores of any `held` rows."""

    def __init__(self, settings: TextSettings, texts: list[str], targets: Targets) -> None:
        self.settings, self.targets = settings, targets
        check_frozen(settings.freeze_embeddings, settings.embeddings)
        self.rng = np.random.default_rng(draw_seed(settings.random_state))
        self.rows = np.arange(len(texts), dtype=np.int64)
        if targets.weights is not None:
            self.rows = self.rows[targets.weights > 0]
        features = check_choice("features", settings.features, ("tfidf", "embeddings"))
        self.tfidf = features == "tfidf"
        self.prior = prior_scores(targets)
        self.plan, layers = self._plan(), self._layers()
        kind = TfidfInput if self.tfidf else EmbeddingInput
        self.input = kind(settings, texts, layers, self.plan.workers)
        self.dropout = self._share("input_dropout", self.input.suitable_dropout())
        self.scale = np.ones(targets.width, np.float32)
        self.held, self.held_scores = self.rows[:0], np.zeros((0, targets.width), np.float32)

    def _share(self, name: str, auto: float) -> float:
        value = getattr(self.settings, name)
        return auto if is_auto(value) else _settings.check_share(name, value)

    def _layers(self) -> tuple[Layer, ...]:
        sizes, outputs = self.settings.hidden_layer_sizes, self.targets.width
        auto = (32 if outputs < 4 else 96) if self.tfidf else 128
        widths = [auto] if is_auto(sizes) else _settings.hidden_widths(sizes)
        dropout = self._share("dropout", 0.2)
        return (*(Layer(width, "relu", dropout=dropout) for width in widths), Layer(outputs))

    def _plan(self) -> Plan:
        settings, n_rows = self.settings, len(self.rows)
        # The rarer the classes, the flatter the loss, and the larger the steps that suit it.
        if self.targets.head == "squared":
            variance = 1.0
        else:
            shares = np.exp(self.prior) / (1 + np.exp(self.prior))
            variance = float(np.mean(shares * (1 - shares)))
        rate = min(0.25, 0.05 * variance**-0.45) if self.tfidf else 0.005
        if not is_auto(settings.learning_rate_init):
            rate = _settings.check_positive("learning_rate_init", settings.learning_rate_init)
        epochs = int(np.clip(20 * (8000 / n_rows) ** 0.3, 20, 60))
        return Plan(
            "adagrad" if self.tfidf else "adam",
            _settings.count_or("max_iter", settings.max_iter, epochs),
            _settings.count_or("batch_size", settings.batch_size, np.clip(n_rows // 64, 8, 64)),
            rate,
            alpha=check_real("alpha", settings.alpha, 0, 1e30),
            beta1=0 if self.tfidf else 0.9,
            beta2=0.999,
            # So large that a rare term takes plain gradient steps, and memorises less.
            epsilon=float(np.clip(variance / 2, 0.03, 0.1)) if self.tfidf else 1e-6,
            workers=count_jobs(settings.n_jobs),
            verbose=check_flag("verbose", settings.verbose),
            average=True,
        )

    def _split(self) -> Indices:
        """Hold validation rows out, if that is asked for and there are enough. Return the rest."""
        fraction = check_real("validation_fraction", self.settings.validation_fraction, 0, 0.5)
        n_rows, values = len(self.rows), self.targets.values
        wanted = min(max(fraction * n_rows, _LEAST_HELD), _MOST_HELD)
        stops = check_flag("early_stopping", self.settings.early_stopping)
        if not (stops and fraction and 4 * wanted <= n_rows):
            return self.rows
        strata = values if values.ndim == 1 else values[:, 0] > 0
        rest, self.held = hold_out(self.rows, wanted / n_rows, strata, self.rng)
        return rest

    def run(self) -> None:
        """Train."""
        patience = check_integer("n_iter_no_change", self.settings.n_iter_no_change, 1)
        refit, rest = check_flag("refit", self.settings.refit), self._split()
        refit &= len(self.held) > _SHARE_WORTH_REFITTING * len(self.rows)
        plan = self.plan
        if len(self.held):
            # Few rows cannot tell the early epochs apart, and too many do less harm than too few.
            least = min(plan.epochs, 6000 // len(self.held), 12)
            stopping = EarlyStopping("validation loss", _PROGRESS, patience, least, not refit)
            plan = replace(plan, stopping=stopping)
        self.history = history = self._train(rest, plan)
        self.epochs = len(history.losses) if history.best_epoch is None else history.best_epoch + 1
        if refit:
            del self.network  # so that two are never in memory
            self._train(self.rows, replace(self.plan, epochs=self.epochs))
        self._apply_scale()

    def _train(self, rows: Indices, plan: Plan) -> History:
        """Train a new network on these rows, validating it if the plan stops early."""
        targets, held = self.targets, self.held
        start = self.input.start(targets.head, self.dropout, targets.groups(rows), self.rng)
        design, whole = start.network.design, start.network.parameters
        whole[f"bias{len(design.layers) - 1}"][:] = self.prior
        given = Examples(len(targets.values), None, start.entries, targets.values, targets.weights)
        used = UsedRows(replace(design, positive_weights=targets.positive_weights), [given])
        check_size(used.design, plan, "lower max_features or hidden_layer_sizes")
        latest = self.scale, self.held_scores

        def validate(network: Network) -> tuple[float, float]:
            nonlocal latest
            scores = network.forward(used.examples[0], held, plan.workers)[0]
            scale, loss = calibrate(targets.part(held), scores, self.prior)
            latest = scale, self.prior + scale * (scores - self.prior)
            return loss, math.nan

        def keep_if_best(history: History) -> None:
            if history.best_epoch == len(history.losses) - 1:
                self.scale, self.held_scores = latest

        network = Network(used.design, used.take(whole))
        hooks = Hooks(validate, keep_if_best) if plan.stopping.metric else None
        result = train(network, InMemory(Part(used.examples[0], rows)), plan, self.rng, hooks)
        used.put(whole, result.network.parameters)
        self.featurizer, self.network = start.featurizer, start.network
        return result.history

    def _apply_scale(self) -> None:
        """Fold the calibration into the weights that reach the outputs."""
        design, parameters = self.network.design, self.network.parameters
        last = len(design.layers) - 1
        for name in (f"weights{last}", *(t.name for t in design.lookups if t.layer == last)):
            if name in parameters:
                parameters[name] *= self.scale
        bias = parameters[f"bias{last}"]
        bias[:] = self.prior + self.scale * (bias - self.prior)
