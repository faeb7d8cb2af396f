"""Fits a text model: trains while validation rows say that it helps, and then takes those in."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._checks import check_flag, check_integer, check_real, warn
from fastmlp._memory import aligned_copy
from fastmlp.network._design import Arrays, Design, OutputSampling
from fastmlp.network._labels import Array
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import is_auto
from fastmlp.network._training import OptimiserState, Plan, check_size, train
from fastmlp.tasks import _text_inputs
from fastmlp.tasks._calibration import Validation, scaled
from fastmlp.tasks._dataset import Dataset, TextRows
from fastmlp.tasks._grams import GramFeaturizer
from fastmlp.tasks._predictor_file import Progress
from fastmlp.tasks._targets import Targets
from fastmlp.tasks._text_batches import TermDropout, TextBatches
from fastmlp.tasks._text_settings import TextSettings, plan_for, share_or, uses_tfidf

# Fewer validation rows than the first say nothing, and more than the second add nothing.
_LEAST_HELD, _MOST_HELD = 50, 10_000
# Validation holds a score for each of its rows and classes.
_MOST_HELD_SCORES, _MOST_GIVEN_SCORES = 1 << 21, 1 << 23
# A smaller share of the rows does not repay the time that it takes to learn it.
_SHARE_WORTH_REFITTING = 0.03
# A smaller fall in the validation loss is no reason to go on.
_PROGRESS = 1e-3
# Held rows are taken in over this share of the epochs, repeated so often among at most so many
# others for each. Tuned on banking77, CLINC150 and EmoBank.
_LATE_EPOCHS, _LATE_REPEATS, _LATE_OTHERS = 0.15, 3, 9
# A batch is scored on its own labels and about so many others.
_CANDIDATES = 512
# On much data, a text over this share of the mean size loses more terms. Tuned on languages.
_LONG_TEXT = 0.3
# A model that lowers the prior's loss by a smaller share than this has learned nothing of use.
_LEAST_GAIN = 0.01


def for_training(design: Design, targets: Targets, shares: Array, plan: Plan) -> Design:
    """Add weights of positives to a design, and sampling if there are many classes.

    `shares` are those of the rows that have each class.
    """
    design = replace(design, positive_weights=targets.positive_weights)
    is_dense = design.lookups[-1].layer < len(design.layers) - 1
    if targets.width > _CANDIDATES and targets.head != "squared" and is_dense:
        chance = _CANDIDATES / targets.width
        design = replace(
            design, sampling=OutputSampling.for_labels(shares, plan.batch_size, chance)
        )
    check_size(design, plan, "lower max_features or hidden_layer_sizes")
    return design


def dropout_for(
    settings: TextSettings, featurizer: GramFeaturizer, data: Dataset, n_texts: int
) -> TermDropout:
    """Return the dropout of terms, for a model that learns from so many texts in all."""
    auto = _text_inputs.suitable_dropout(settings, featurizer, n_texts)
    share = share_or(settings, "input_dropout", auto)
    if not (is_auto(settings.input_dropout) and uses_tfidf(settings)):
        return TermDropout(share)
    # With very many texts, the long ones take most of the time and teach least.
    return TermDropout(share, _LONG_TEXT * max(1, 600_000 / n_texts) * (data.mean_bytes + 1))


def sums_of_squares(optimiser: OptimiserState) -> Arrays:
    """Return the part of an optimiser's state that is worth saving. Adam's would triple a file."""
    arrays = optimiser.arrays if optimiser.rule == "row_adagrad" else {}
    return {name: array for name, array in arrays.items() if name.endswith(".first")}


class TextFit:
    """One fit. `run` trains, and `finished` then gives the network for `featurizer`.

    Terms are chosen on all the `data`, but only its `usable` part is trained on. `given` has
    validation rows and their targets. Without it, some are held out.
    """

    def __init__(
        self,
        settings: TextSettings,
        data: Dataset,
        usable: Dataset,
        targets: Targets,
        given: tuple[TextRows, Targets] | None,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.usable, self.targets, self.rng = settings, usable, targets, rng
        self.prior = targets.prior(usable.counts)
        self.plan = plan_for(settings, targets.head, self.prior, len(usable), usable.mean_bytes)
        self.stops = check_flag("early_stopping", settings.early_stopping)
        self.patience = check_integer("n_iter_no_change", settings.n_iter_no_change, 1)
        self.refit = check_flag("refit", settings.refit)
        self.training, self.held = (usable, None) if given else self._split()
        problem = _text_inputs.Problem(settings, data, self.training, targets, self.plan)
        start = _text_inputs.start(problem, rng)
        self.featurizer, self.most_terms = start.featurizer, start.most_terms
        shares = targets.means(targets.weight_of_each(usable.counts))
        design = for_training(start.network.design, targets, shares, self.plan)
        self.network = Network(design, start.network.parameters)
        self.network.parameters[f"bias{len(design.layers) - 1}"][:] = self.prior
        self.dropout = dropout_for(settings, self.featurizer, usable, len(usable))
        if given and len(given[0]) > (
            most := max(_MOST_GIVEN_SCORES // targets.width, _LEAST_HELD)
        ):
            given = given[0].take(rng.choice(len(given[0]), most, replace=False)), given[1]
        given = (self.held, targets) if self.held else given
        self.validation = Validation(*given, self.featurizer, self.prior) if given else None
        self.optimiser, self.n_texts = OptimiserState(self.plan.rule), len(usable)

    def _split(self) -> tuple[Dataset, TextRows | None]:
        """Hold validation rows out, if that is asked for and there are enough different ones."""
        fraction = check_real("validation_fraction", self.settings.validation_fraction, 0, 0.5)
        n_rows, most = len(self.usable), min(_MOST_HELD, _MOST_HELD_SCORES // self.targets.width)
        wanted = max(min(fraction * n_rows, most), _LEAST_HELD)
        if self.stops and fraction and 4 * wanted <= n_rows:
            share = max(fraction, _LEAST_HELD / n_rows)
            rest, held = self.usable.split(share, wanted, self.targets.strata, self.rng)
            if 2 * len(np.unique(held.hashes)) >= _LEAST_HELD:
                return rest, held
        return self.usable, None

    def _train(self, data: Dataset, plan: Plan, hooks: Hooks | None = None) -> History:
        batches = TextBatches(data, self.featurizer, self.targets, self.dropout)
        result = train(self.network, batches, plan, self.rng, hooks, self.optimiser)
        self.network = result.network
        return result.history

    def run(self) -> None:
        """Train."""
        plan, hooks = self.plan, None
        if validation := self.validation:
            hooks = Hooks(
                lambda network: validation.measure(network, plan.workers), validation.note
            )
            if self.stops:
                # Few rows cannot tell early epochs apart, and too many do less harm than too few.
                least = min(plan.epochs, 6000 // len(validation.rows), 12)
                stopping = EarlyStopping("validation loss", _PROGRESS, self.patience, least)
                plan = replace(plan, stopping=stopping)
        self.history = history = self._train(self.training, plan, hooks)
        self.epochs = len(history.losses) if history.best_epoch is None else history.best_epoch + 1
        if self.refit and self.held and len(self.held) > _SHARE_WORTH_REFITTING * len(self.usable):
            self._go_on([self.held], self.training)

    def warn_if_guessing(self) -> None:
        """Warn if the trained model does no better than a constant answer."""
        judge, which = self.validation, "validation"
        if not judge:
            rows, which = self.training.sample(1 << 20, 200), "training"
            judge = Validation(rows, self.targets, self.featurizer, self.prior)
            judge.measure(self.network, self.plan.workers)
            judge.note(History())
        gain, error = judge.gain()
        if gain < _LEAST_GAIN or (judge is self.validation and gain < error):
            warn(
                f"the model {'is' if gain < _LEAST_GAIN else 'may be'} no better than guessing, on "
                f"{len(judge.rows):,} {which} texts. Check that the answers belong to these "
                "texts, or add texts or epochs"
            )

    def _go_on(self, late: list[TextRows], earlier: Dataset) -> None:
        """Learn rows that were held out, among enough of the others that none is forgotten."""
        share = min(1, _LATE_OTHERS * len(late[0]) / len(earlier))
        mixed = earlier.share(share).joined(late * _LATE_REPEATS, self.rng)
        epochs = math.ceil(_LATE_EPOCHS * self.epochs)
        # One epoch has no average to smooth its last steps, so those shrink instead.
        schedule = "linear" if epochs == 1 else self.plan.schedule
        plan = replace(self.plan, epochs=epochs, schedule=schedule, stage="held-out texts, ")
        self._train(mixed, plan)

    def take_in(self, late: TextRows, n_texts: int) -> None:
        """Learn the rest of the data, to make so many texts. Networks given out do not change."""
        copies = {name: aligned_copy(array) for name, array in self.network.parameters.items()}
        self.network, self.n_texts = Network(self.network.design, copies), n_texts
        self._go_on([late, self.held] if self.held else [late], self.training)

    def finished(self) -> Network:
        """Return the network that is to predict, with any calibration folded into its weights."""
        network = self.network
        if self.validation:
            network = scaled(network, self.validation.best.scale, self.prior)
        # Eight bits lose nothing that can be measured, in a quarter of the space.
        return network.with_bits(8) if uses_tfidf(self.settings) else network

    def progress(self) -> Progress:
        """Return what later calls need."""
        rates = dict(self.network.design.rates)
        return Progress(self.n_texts, self.most_terms, rates, sums_of_squares(self.optimiser))

    def chosen(self) -> dict[str, Any]:
        """Return the settings that can be "auto", as they were used."""
        hidden = [layer for layer in self.network.design.layers[:-1] if layer.bias]
        return {
            "hidden_layer_sizes": tuple(layer.width for layer in hidden),
            "dropout": hidden[0].dropout if hidden else 0.0,
            "input_dropout": self.dropout.share,
            "learning_rate_init": self.plan.rate,
            "batch_size": self.plan.batch_size,
            "max_iter": self.plan.epochs,
            "word_ngrams": self.featurizer.word_lengths,
            "char_ngrams": self.featurizer.characters,
            "max_features": self.most_terms,
        }
