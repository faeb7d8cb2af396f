"""One fit of a text model: a network, a linear model on the same terms, and their blend."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._util.checks import check_flag, check_integer, check_real, warn
from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._odd_rows import without_odd_rows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._linear_weights import LinearWeights
from fastmlp.network._labels import Array
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import is_auto
from fastmlp.training import _blending
from fastmlp.training._blending import Blend
from fastmlp.training._calibration import Truth, Validation, network_scores
from fastmlp.training._cross_validation import Trial, folds_to_try
from fastmlp.training._linear_fitting import LinearProblem, costs_for, is_affordable
from fastmlp.training._text_settings import TextSettings, plan_for, uses_tfidf
from fastmlp.training._text_training import TextTrainer
from fastmlp.training.inputs import _text_inputs

# With fewer validation rows than this, the validation loss is too noisy to use.
_LEAST_HELD = 50
# At most this many rows are held out, since more would not improve the estimate.
_MOST_HELD = 10_000
# Validation keeps a score for each row and class. Held-out rows are limited to this many scores.
_MOST_HELD_SCORES = 1 << 21
# Validation rows that the user gives are sampled down to this many scores.
_MOST_VALIDATION_SCORES = 1 << 23
# For early stopping, the validation loss must fall by this much to count as an improvement.
_PROGRESS = 1e-3
# After the planned epochs, training continues for as long as each epoch lowers the validation loss
# by this fraction of the loss of a constant prediction.
_CLEAR_PROGRESS = 5e-3
# Training is extended to at most this many times the planned epochs.
_MOST_EXTENSION = 3
# Few validation rows cannot tell early epochs apart, and too many epochs do less harm than too few.
# Early stopping therefore waits until this many rows have been validated, summed over the epochs.
_ROWS_BEFORE_STOPPING = 6000
# However few the validation rows are, early stopping waits for at most this many epochs.
_MOST_EPOCHS_BEFORE_STOPPING = 12
# After validation, train on the held-out rows for this fraction of the epochs. This and the next
# two were tuned on banking77, CLINC150 and EmoBank.
_LATE_EPOCHS = 0.15
# Each held-out row occurs this many times in such an epoch.
_LATE_REPEATS = 3
# At most this many training rows are mixed in for each held-out row.
_LATE_OTHERS = 9
# A classifier's scores for new texts grow as this power of the number of training rows, beyond what
# its accuracy justifies. Calibration allows for that, since the final model learns more rows than
# the validated one. Measured on samples of seven sets, and on splits of the wide suite.
_GROWTH_EXPONENT = 0.25
# To bound the file's size, one linear weight is kept for this many weights of the hidden table.
_WEIGHTS_FOR_EACH_LINEAR = 10
# A model that lowers the prior's loss by a smaller fraction than this has learned nothing of use.
_LEAST_GAIN = 0.01
# The size of a network's scores, and its gain, are measured on about this many training texts.
_MEASURED_TEXTS = 500


def _split(
    data: Dataset, fraction: float, targets: Targets, rng: np.random.Generator, workers: int
) -> tuple[Dataset, TextRows | None]:
    """Hold validation rows out, if there are enough different ones."""
    n_rows = len(data)
    most = min(_MOST_HELD, _MOST_HELD_SCORES // targets.width)
    wanted = max(min(fraction * n_rows, most), _LEAST_HELD)
    if 4 * wanted <= n_rows:
        fraction = max(fraction, _LEAST_HELD / n_rows)
        rest, held = data.split(fraction, wanted, targets.strata, rng, workers)
        if 2 * len(np.unique(held.hashes)) >= _LEAST_HELD:
            return rest, held
    return data, None


class TextFit(TextTrainer):
    """One fit. `run` trains, and `finished` then returns the weights for `featurizer`.

    Terms are chosen on all the `data`, but only its `usable` part is trained on, since the caller
    may keep the rest to score the model. `validation_data` holds the user's validation rows and
    their targets. If it is None, some usable rows are held out instead.

    After `run`, `judged` holds the model's scores for rows that it had not trained on, and the true
    answers of those rows. It is None if there were too few such rows, or if they were not used.
    """

    def __init__(
        self,
        settings: TextSettings,
        data: Dataset,
        usable: Dataset,
        targets: Targets,
        validation_data: tuple[TextRows, Targets] | None,
        rng: np.random.Generator,
    ) -> None:
        self.early_stopping = check_flag("early_stopping", settings.early_stopping)
        self.patience = check_integer("n_iter_no_change", settings.n_iter_no_change, 1)
        self.refit = check_flag("refit", settings.refit)
        # A text without known terms gets the prior of all the rows, before any repeats are dropped.
        self.blank_scores = targets.prior(usable.counts)
        trimmed = without_odd_rows(data, rng)
        if trimmed is not data:
            data = trimmed
            usable = replace(trimmed, left_out=usable.left_out)
        self.prior = targets.prior(usable.counts)
        plan = plan_for(settings, targets.head, self.prior, len(usable), usable.mean_bytes)
        fraction = check_real("validation_fraction", settings.validation_fraction, 0, 0.5)
        self.training = usable
        self.held = None
        self.folds = []
        if self.early_stopping and fraction and not validation_data:
            self.training, self.held = _split(usable, fraction, targets, rng, plan.workers)
            self.folds = folds_to_try(self.training, self.held, targets)

        self.problem = _text_inputs.Problem(settings, data, self.training, targets, plan)
        featurizer, network, most_terms = _text_inputs.start(self.problem, rng)
        network.output_bias[:] = self.prior
        super().__init__(settings, featurizer, network, most_terms, usable, targets, plan, rng)

        most_rows = max(_MOST_VALIDATION_SCORES // targets.width, _LEAST_HELD)
        if self.held:
            validation_data = self.held, targets
        if validation_data and len(validation_data[0]) > most_rows:
            rows, row_targets = validation_data
            sampled = rng.choice(len(rows), most_rows, replace=False)
            validation_data = rows.take(sampled), row_targets
        self.validation = (
            Validation(*validation_data, featurizer, self.prior) if validation_data else None
        )
        self.judging_targets = validation_data[1] if validation_data else targets

        self.bags_fit_in_memory = uses_tfidf(settings) and is_affordable(
            len(data), featurizer.terms_in_a_text
        )
        # Pretrained embeddings help a model to generalise from few texts, and a linear model would
        # only dilute that.
        has_linear = check_flag("linear", settings.linear) and settings.embeddings is None
        self.costs = costs_for(targets) if has_linear and self.bags_fit_in_memory else ()
        self.linear: LinearWeights | None = None
        self.blend = Blend(1, 0, np.zeros_like(self.prior))
        self.judged: tuple[Array, Truth] | None = None

    def run(self) -> None:
        """Train the network and the linear model, blend them, and then learn the held-out rows."""
        untrained = self.network.copy() if self.folds else self.network
        self._train_network()
        late = [self.held] if self.refit and self.held else []
        trials = [self._score_fold(untrained.copy(), fold) for fold in self.folds]
        rows = self.validation.rows if self.validation else None
        trial, linear = self._fit_linear_and_score(
            self.featurizer, self.network, self.training, late, rows
        )
        trial = Trial.joined([*trials, trial])
        truth = Truth(self.judging_targets, trial.codes) if len(trial.codes) else None
        if truth and not self._only_memorises(trial.network, truth):
            self._blend(trial, truth, linear)
        elif linear:
            if truth:
                # The task is to memorise texts, which the least regularised linear model does best.
                chosen = len(linear) - 1
                fraction = _blending.FRACTIONS[-1]
            else:
                # Without validation rows, nothing shows which of the two models is better.
                chosen = self.costs.index(1)
                fraction = 0.5
            self._keep_linear(linear, chosen)
            self.blend = _blending.mixture(self.targets.head, fraction, self.prior)
        if late:
            self._train_on_held_out(late)

    def _train_network(self) -> None:
        plan = self.plan
        hooks = None
        planned = self.plan.epochs
        if validation := self.validation:
            clear_fall = _CLEAR_PROGRESS * validation.truth.prior_loss(self.prior).mean()

            def is_done(history: History) -> bool:
                losses = history.validation_losses
                return len(losses) >= max(planned, 2) and losses[-2] - losses[-1] < clear_fall

            hooks = Hooks(lambda network: validation.measure(network, plan.workers), is_done)
            if self.early_stopping:
                least = _ROWS_BEFORE_STOPPING // len(validation.rows)
                least = min(least, planned, _MOST_EPOCHS_BEFORE_STOPPING)
                stopping = EarlyStopping("validation loss", _PROGRESS, self.patience, least)
                most = planned * (_MOST_EXTENSION if is_auto(self.settings.max_iter) else 1)
                plan = replace(plan, epochs=most, stopping=stopping)
        self.history = self.train(self.batches(self.training), plan, hooks)
        self.epochs = self.history.epochs_kept

    def _scores(self, rows: TextRows) -> Array:
        return network_scores(self.featurizer, self.network, rows.texts, self.plan.workers)

    def _training_sample(self) -> TextRows:
        return self.training.sample(1 << 18, _MEASURED_TEXTS)

    def _score_fold(self, network: Network, fold: TextRows) -> Trial:
        """Train a fresh network as the main one was, but without the fold, and score the fold."""
        rest = self.training.without(fold.hashes)
        if self.held:
            rest = rest.joined([self.held], self.rng)
        featurizer = self.featurizer
        if uses_tfidf(self.settings):
            # The terms' weights depend on the answers, so they must not have seen the fold's.
            featurizer = _text_inputs.weighted(featurizer, replace(self.problem, training=rest))
        plan = replace(self.plan, epochs=self.epochs, verbose=False)
        pilot = TextTrainer(
            self.settings, featurizer, network, self.most_terms, rest, self.targets, plan, self.rng
        )
        pilot.train(pilot.batches(rest), plan)
        # Each distinct text is scored once, since its repeats are not independent evidence.
        once = fold.take(np.unique(fold.hashes, return_index=True)[1])
        return self._fit_linear_and_score(featurizer, pilot.network, rest, [], once)[0]

    def _fit_linear_and_score(
        self,
        featurizer: GramFeaturizer,
        network: Network,
        learned: Dataset,
        late: list[TextRows],
        judged: TextRows | None,
    ) -> tuple[Trial, list[LinearWeights]]:
        """Fit a linear model for each cost, and score the `judged` rows with them and the network.

        `learned` holds the network's training rows. The linear models are solved on those before
        they score anything, and are then updated with the `late` rows, which had been held out.
        """
        workers = self.plan.workers
        linear = list[LinearWeights]()
        judged = judged or TextRows.of([], [])
        scores = np.zeros((len(self.costs), len(judged), self.targets.width), np.float32)
        if self.costs or (self.bags_fit_in_memory and judged):
            rows = TextRows.joined([learned.sample(math.inf), *late])
            bags = Ragged(*featurizer.table.bags(rows.texts))
            # Terms are chosen on all rows, so a validation text can have known terms that no
            # training text has. Those would take part of its norm and shrink its scores, which the
            # unknown terms of a new text do not. Calibration would then make the model
            # overconfident, so such terms get a weight of 0 here.
            is_learned = np.zeros(len(featurizer.keys), bool)
            is_learned[bags.members[: bags.offsets[len(learned)]]] = True
            featurizer = replace(featurizer, weights=featurizer.weights * is_learned)
        if self.costs:
            problem = LinearProblem(bags, len(featurizer.keys), self.targets, rows.codes)
            unseen = Ragged(*featurizer.table.bags(judged.texts))
            most = self._most_linear_weights()
            linear, scores = problem.fit(self.costs, len(learned), unseen, most, workers)
        from_network = network_scores(featurizer, network, judged.texts, workers)
        growth = 1.0
        if self.targets.head != "squared":
            n_in_the_end = self.n_texts if self.refit else len(self.training)
            growth = (n_in_the_end / len(learned)) ** _GROWTH_EXPONENT
        return Trial(judged.codes, growth * from_network, growth * scores), linear

    def _most_linear_weights(self) -> int:
        tables = {table.name: table.width for table in self.network.design.lookups}
        for_each_term = tables.get("direct") or tables["hidden"] // _WEIGHTS_FOR_EACH_LINEAR
        return max(for_each_term, 1) * len(self.featurizer.keys)

    def _keep_linear(self, models: list[LinearWeights], chosen: int) -> None:
        self.linear, self.costs = models[chosen], (self.costs[chosen],)

    def _only_memorises(self, scores: Array, truth: Truth) -> bool:
        """Return whether most texts are repeats, and the model cannot generalise to new ones.

        The names of shops are an example. Such a model will be asked about the texts that it was
        trained on, so validation on other texts must not decide anything.
        """
        hashes = self.training.sample(1 << 24).hashes
        if 2 * len(np.unique(hashes)) > len(hashes):
            return False
        gain, error = truth.gain(scores, self.prior)
        return gain < max(_LEAST_GAIN, 2 * error)

    def _blend(self, trial: Trial, truth: Truth, linear: list[LinearWeights]) -> None:
        """Choose the linear model's cost, its weight in the blend, and the calibration."""
        scores: Array | float = 0
        if linear:
            chosen = _blending.best_linear(truth, trial.linear)
            self._keep_linear(linear, chosen)
            scores = trial.linear[chosen]
            self.blend = _blending.best_blend(
                truth, trial.network, trial.linear[chosen], self.prior
            )
        else:
            self.blend = _blending.network_alone(truth, trial.network, self.prior)
        if self.validation or len(trial.codes) >= _LEAST_HELD:
            self.judged = self.blend.scores(trial.network, scores), truth

    def warn_if_guessing(self) -> None:
        """Warn if the trained model does no better than a constant answer."""
        if self.judged:
            (scores, truth) = self.judged
            which = "validation"
        else:
            rows = self._training_sample()
            which = "training"
            scores = self._scores(rows)
            truth = Truth(self.targets, rows.codes)
            linear = np.zeros_like(scores)
            if self.linear:
                self.linear.add_scores(linear, self.featurizer.entries(rows.texts)[0])
            scores = self.blend.scores(scores, linear)
        gain, error = truth.gain(scores, self.prior)
        if gain < _LEAST_GAIN or (self.judged and gain < error):
            warn(
                f"the model {'is' if gain < _LEAST_GAIN else 'may be'} no better than guessing, on "
                f"{len(scores):,} {which} texts. Check that the answers belong to these "
                "texts, or add texts or epochs"
            )

    def _train_on_held_out(self, late: list[TextRows]) -> None:
        """Train on rows that were held out, mixed with enough training rows to avoid forgetting."""
        sample = self._training_sample()
        before = self._scores(sample)
        fraction = min(1, _LATE_OTHERS * len(late[0]) / len(self.training))
        mixed = self.training.subset(fraction).joined(late * _LATE_REPEATS, self.rng)
        epochs = math.ceil(_LATE_EPOCHS * self.epochs)
        # A single epoch gets no weight averaging to smooth its last steps, so its learning rate
        # decays instead.
        schedule = "linear" if epochs == 1 else self.plan.schedule
        plan = replace(self.plan, epochs=epochs, schedule=schedule, stage="held-out texts, ")
        self.train(self.batches(mixed), plan)
        if self.judged and self.targets.head != "squared":
            # The extra training makes the network more confident on every text, and no rows are
            # left to calibrate on. The scores are therefore scaled back to their calibrated size.
            growth = _blending.growth(before, self._scores(sample), self.targets.head)
            self.blend = self.blend._replace(network=self.blend.network / growth)

    def take_in(self, rows: TextRows) -> None:
        """Also learn rows that were not `usable`. Earlier results of `finished` do not change."""
        rows = without_odd_rows(Dataset([rows]), self.rng).sample(math.inf)
        late = [rows, self.held] if self.held else [rows]
        self.network, self.n_texts = self.network.copy(), self.n_texts + len(rows)
        self.data = replace(self.data, added=[rows])
        if self.linear:
            (self.linear,) = self._fit_linear_and_score(
                self.featurizer, self.network, self.training, late, None
            )[1]
        self._train_on_held_out(late)

    def finished(self) -> tuple[Network, LinearWeights | None]:
        """Return the network and any linear weights, whose scores add up to the blend."""
        network = self.network.with_scaled_outputs(self.blend.network, self.blend.offset)
        linear = self.linear and self.linear.scaled(self.blend.linear)
        direct = [table for table in network.design.lookups if table.name == "direct"]
        if linear and direct:
            # The network has a table from each term straight to the outputs, so the linear weights
            # can be added to it.
            network = network.with_tables({"direct": network.table(direct[0]) + linear.dense()})
            network = network.with_scaled_outputs(1, linear.bias)
            linear = None
        # Quantising to eight bits takes a quarter of the space, with no measurable loss.
        return (network.with_bits(8) if uses_tfidf(self.settings) else network), linear

    def chosen(self) -> dict[str, Any]:
        """Return the settings that can be "auto", as they were used."""
        hidden = [layer for layer in self.network.design.layers[:-1] if layer.bias]
        rates = tuple(layer.dropout for layer in hidden)
        is_multi_label = self.targets.head == "sigmoid" and self.targets.width > 1
        of_classifier = {"soft_labels": "independent" if is_multi_label else "exclusive"}
        return {
            "hidden_layer_sizes": tuple(layer.width for layer in hidden),
            "dropout": rates if len(set(rates)) > 1 else max(rates, default=0.0),
            "input_dropout": self.dropout.fraction,
            "learning_rate_init": self.plan.rate,
            "batch_size": self.plan.batch_size,
            "max_iter": max(self.plan.epochs, len(self.history.losses)),
            "word_ngrams": self.featurizer.word_lengths,
            "char_ngrams": self.featurizer.characters,
            "lowercase": not self.featurizer.verbatim,
            "max_features": self.most_terms,
            **({} if self.targets.head == "squared" else of_classifier),
        }
