"""Trains a text model. A fit stops by its validation rows, and then learns those too."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._util.checks import check_flag, check_integer, check_real, warn
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._predictor_file import Progress
from fastmlp.network._batches import Batches
from fastmlp.network._design import OutputSampling
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import is_auto
from fastmlp.network._training import OptimiserState, Plan, check_size, train
from fastmlp.training import _text_inputs
from fastmlp.training._calibration import Validation
from fastmlp.training._text_batches import TermDropout, TextBatches
from fastmlp.training._text_settings import TextSettings, fraction_or, plan_for, uses_tfidf

# Fewer validation rows than this say nothing.
_LEAST_HELD = 50
# More validation rows than this add nothing.
_MOST_HELD = 10_000
# Validation keeps a score for each row and class. Held-out rows are limited to this many scores.
_MOST_HELD_SCORES = 1 << 21
# Validation rows that the user gives are sampled down to this many scores.
_MOST_GIVEN_SCORES = 1 << 23
# Held-out rows that are a smaller fraction of the data do not repay the time to learn them.
_FRACTION_WORTH_REFITTING = 0.03
# A smaller fall in the validation loss is no reason to go on.
_PROGRESS = 1e-3
# After validation, train on the held-out rows for this fraction of the epochs. This and the next
# two were tuned on banking77, CLINC150 and EmoBank.
_LATE_EPOCHS = 0.15
# Each held-out row occurs this many times in such an epoch.
_LATE_REPEATS = 3
# At most this many training rows are mixed in for each held-out row.
_LATE_OTHERS = 9
# A batch is scored on the labels that it has, and about this many others.
_CANDIDATES = 512
# On much data, a text over this fraction of the mean size loses more terms. Tuned on languages.
_LONG_TEXT = 0.3
# A model that lowers the prior's loss by a smaller fraction than this has learned nothing of use.
_LEAST_GAIN = 0.01


class TextTrainer:
    """Trains a `network` on texts, for a fit and for ``partial_fit`` alike.

    The optimiser starts from `progress`, whose count of texts includes those of `data`.
    """

    def __init__(
        self,
        settings: TextSettings,
        featurizer: GramFeaturizer,
        network: Network,
        progress: Progress,
        data: Dataset,
        targets: Targets,
        plan: Plan,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.featurizer, self.network = settings, featurizer, network
        self.targets, self.plan, self.rng = targets, plan, rng
        self.n_texts, self.most_terms = progress.n_texts, progress.most_terms
        self.mean_targets = targets.means(targets.weight_of_each(data.counts))
        self.dropout = self._dropout(data.mean_bytes)
        sums = {name: array.copy() for name, array in progress.sums_of_squares.items()}
        self.optimiser = OptimiserState(plan.rule, sums)

    def _dropout(self, mean_bytes: float) -> TermDropout:
        auto = _text_inputs.suitable_dropout(self.settings, self.featurizer, self.n_texts)
        fraction = fraction_or(self.settings, "input_dropout", auto)
        if not (is_auto(self.settings.input_dropout) and uses_tfidf(self.settings)):
            return TermDropout(fraction)
        # With very many texts, the long ones take most of the time and teach least.
        return TermDropout(fraction, _LONG_TEXT * max(1, 600_000 / self.n_texts) * (mean_bytes + 1))

    def batches(self, data: Dataset) -> TextBatches:
        """Return the data as training takes them."""
        return TextBatches(data, self.featurizer, self.targets, self.dropout)

    def train(self, batches: Batches, plan: Plan, hooks: Hooks | None = None) -> History:
        """Train the network further. With many classes, each batch scores a sample of them."""
        targets = self.targets
        network = self.network.with_design(positive_weights=targets.positive_weights)
        is_dense = network.design.lookups[-1].layer < len(network.design.layers) - 1
        if targets.width > _CANDIDATES and targets.head != "squared" and is_dense:
            chance = _CANDIDATES / targets.width
            sampling = OutputSampling.for_labels(self.mean_targets, plan.batch_size, chance)
            network = network.with_design(sampling=sampling)
        check_size(network.design, plan, "lower max_features or hidden_layer_sizes")
        result = train(network, batches, plan, self.rng, hooks, self.optimiser)
        self.network = result.network
        return result.history

    def progress(self) -> Progress:
        """Return what later calls need. Adam's state is left out, since it would triple a file."""
        arrays = self.optimiser.arrays if self.optimiser.rule == "row_adagrad" else {}
        sums = {name: array for name, array in arrays.items() if name.endswith(".first")}
        return Progress(self.n_texts, self.most_terms, dict(self.network.design.rates), sums)


def _split(
    settings: TextSettings, data: Dataset, targets: Targets, rng: np.random.Generator
) -> tuple[Dataset, TextRows | None]:
    """Hold validation rows out, if that is asked for and there are enough different ones."""
    fraction = check_real("validation_fraction", settings.validation_fraction, 0, 0.5)
    n_rows, most = len(data), min(_MOST_HELD, _MOST_HELD_SCORES // targets.width)
    wanted = max(min(fraction * n_rows, most), _LEAST_HELD)
    if settings.early_stopping and fraction and 4 * wanted <= n_rows:
        rest, held = data.split(max(fraction, _LEAST_HELD / n_rows), wanted, targets.strata, rng)
        if 2 * len(np.unique(held.hashes)) >= _LEAST_HELD:
            return rest, held
    return data, None


class TextFit(TextTrainer):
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
        self.prior = targets.prior(usable.counts)
        plan = plan_for(settings, targets.head, self.prior, len(usable), usable.mean_bytes)
        self.stops = check_flag("early_stopping", settings.early_stopping)
        self.patience = check_integer("n_iter_no_change", settings.n_iter_no_change, 1)
        self.refit = check_flag("refit", settings.refit)
        self.training, self.held = (
            (usable, None) if given else _split(settings, usable, targets, rng)
        )

        problem = _text_inputs.Problem(settings, data, self.training, targets, plan)
        featurizer, network, most_terms = _text_inputs.start(problem, rng)
        network.output_bias[:] = self.prior
        progress = Progress(len(usable), most_terms, dict(network.design.rates))
        super().__init__(settings, featurizer, network, progress, usable, targets, plan, rng)

        most_rows = max(_MOST_GIVEN_SCORES // targets.width, _LEAST_HELD)
        if self.held:
            given = self.held, targets
        elif given and len(given[0]) > most_rows:
            given = given[0].take(rng.choice(len(given[0]), most_rows, replace=False)), given[1]
        self.validation = Validation(*given, featurizer, self.prior) if given else None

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
        self.history = history = self.train(self.batches(self.training), plan, hooks)
        self.epochs = len(history.losses) if history.best_epoch is None else history.best_epoch + 1
        if self.refit and self.held and len(self.held) > _FRACTION_WORTH_REFITTING * self.n_texts:
            self._learn_late([self.held])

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

    def _learn_late(self, late: list[TextRows]) -> None:
        """Learn rows that were held out, among enough of the others that none is forgotten."""
        fraction = min(1, _LATE_OTHERS * len(late[0]) / len(self.training))
        mixed = self.training.subset(fraction).joined(late * _LATE_REPEATS, self.rng)
        epochs = math.ceil(_LATE_EPOCHS * self.epochs)
        # One epoch has no average to smooth its last steps, so those shrink instead.
        schedule = "linear" if epochs == 1 else self.plan.schedule
        plan = replace(self.plan, epochs=epochs, schedule=schedule, stage="held-out texts, ")
        self.train(self.batches(mixed), plan)

    def take_in(self, late: TextRows, n_texts: int) -> None:
        """Learn the `late` rows too, which make `n_texts`. Earlier networks do not change."""
        self.network, self.n_texts = self.network.copy(), n_texts
        self._learn_late([late, self.held] if self.held else [late])

    def finished(self) -> Network:
        """Return the network that is to predict, with any calibration folded into its weights."""
        network = self.network
        if self.validation:
            network = network.with_scaled_outputs(self.validation.best.scale, self.prior)
        # Eight bits lose nothing that can be measured, in a quarter of the space.
        return network.with_bits(8) if uses_tfidf(self.settings) else network

    def chosen(self) -> dict[str, Any]:
        """Return the settings that can be "auto", as they were used."""
        hidden = [layer for layer in self.network.design.layers[:-1] if layer.bias]
        return {
            "hidden_layer_sizes": tuple(layer.width for layer in hidden),
            "dropout": hidden[0].dropout if hidden else 0.0,
            "input_dropout": self.dropout.fraction,
            "learning_rate_init": self.plan.rate,
            "batch_size": self.plan.batch_size,
            "max_iter": self.plan.epochs,
            "word_ngrams": self.featurizer.word_lengths,
            "char_ngrams": self.featurizer.characters,
            "max_features": self.most_terms,
        }
