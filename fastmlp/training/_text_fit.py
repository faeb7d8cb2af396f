"""One fit of a text model: a network, a linear model beside it, and the blend of the two."""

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

# Fewer validation rows than this say nothing.
_LEAST_HELD = 50
# More validation rows than this add nothing.
_MOST_HELD = 10_000
# Validation keeps a score for each row and class. Held-out rows are limited to this many scores.
_MOST_HELD_SCORES = 1 << 21
# Validation rows that the user gives are sampled down to this many scores.
_MOST_GIVEN_SCORES = 1 << 23
# A smaller fall in the validation loss is no reason to go on.
_PROGRESS = 1e-3
# Past the planned epochs, training goes on while each saves this fraction of the prior's loss.
_CLEAR_PROGRESS = 5e-3
# It ends at this many times the planned epochs.
_MOST_EXTENSION = 3
# After validation, train on the held-out rows for this fraction of the epochs. This and the next
# two were tuned on banking77, CLINC150 and EmoBank.
_LATE_EPOCHS = 0.15
# Each held-out row occurs this many times in such an epoch.
_LATE_REPEATS = 3
# At most this many training rows are mixed in for each held-out row.
_LATE_OTHERS = 9
# A classifier's scores for new texts grow as this power of the rows that it learns, beyond what its
# accuracy justifies. Measured on samples of seven sets, and on splits of the wide suite.
_GROWTH_EXPONENT = 0.25
# Sparse linear weights number at most one for this many of the network's, which bounds the file.
_WEIGHTS_FOR_EACH_LINEAR = 10
# A model that lowers the prior's loss by a smaller fraction than this has learned nothing of use.
_LEAST_GAIN = 0.01
# The size of a network's scores, and its gain, are measured on about this many training texts.
_MEASURED_TEXTS = 500


def _split(
    data: Dataset, fraction: float, targets: Targets, rng: np.random.Generator, workers: int
) -> tuple[Dataset, TextRows | None]:
    """Hold validation rows out, if there are enough different ones."""
    n_rows, most = len(data), min(_MOST_HELD, _MOST_HELD_SCORES // targets.width)
    wanted = max(min(fraction * n_rows, most), _LEAST_HELD)
    if 4 * wanted <= n_rows:
        fraction = max(fraction, _LEAST_HELD / n_rows)
        rest, held = data.split(fraction, wanted, targets.strata, rng, workers)
        if 2 * len(np.unique(held.hashes)) >= _LEAST_HELD:
            return rest, held
    return data, None


class TextFit(TextTrainer):
    """One fit. `run` trains, and `finished` then gives the weights for `featurizer`.

    Terms are chosen on all the `data`, but only its `usable` part is trained on. `given` has
    validation rows and their targets. Without it, some are held out. After `run`, `judged` has the
    model's scores for rows that it had not learned and their truth, if there were any.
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
        self.stops = check_flag("early_stopping", settings.early_stopping)
        self.patience = check_integer("n_iter_no_change", settings.n_iter_no_change, 1)
        self.refit = check_flag("refit", settings.refit)
        # The answer to a text of which nothing is known follows all the rows, even the odd ones.
        self.blank_scores = targets.prior(usable.counts)
        if (even := without_odd_rows(data, rng)) is not data:
            data, usable = even, replace(even, left_out=usable.left_out)
        self.prior = targets.prior(usable.counts)
        plan = plan_for(settings, targets.head, self.prior, len(usable), usable.mean_bytes)
        fraction = check_real("validation_fraction", settings.validation_fraction, 0, 0.5)
        self.training, self.held, self.folds = usable, None, []
        if self.stops and fraction and not given:
            self.training, self.held = _split(usable, fraction, targets, rng, plan.workers)
            self.folds = folds_to_try(self.training, self.held, targets)

        self.problem = _text_inputs.Problem(settings, data, self.training, targets, plan)
        featurizer, network, most_terms = _text_inputs.start(self.problem, rng)
        network.output_bias[:] = self.prior
        super().__init__(settings, featurizer, network, most_terms, usable, targets, plan, rng)

        most_rows = max(_MOST_GIVEN_SCORES // targets.width, _LEAST_HELD)
        given = (self.held, targets) if self.held else given
        if given and len(given[0]) > most_rows:
            given = given[0].take(rng.choice(len(given[0]), most_rows, replace=False)), given[1]
        self.validation = Validation(*given, featurizer, self.prior) if given else None
        self.judging_targets = given[1] if given else targets

        self.holds_bags = uses_tfidf(settings) and is_affordable(
            len(data), featurizer.terms_in_a_text
        )
        # Embeddings are there to generalise from few texts, which a linear model only dilutes.
        has_linear = check_flag("linear", settings.linear) and settings.embeddings is None
        self.costs = costs_for(targets) if has_linear and self.holds_bags else ()
        self.linear: LinearWeights | None = None
        self.blend = Blend(1, 0, np.zeros_like(self.prior))
        self.judged: tuple[Array, Truth] | None = None

    def run(self) -> None:
        """Train."""
        untrained = self.network.copy() if self.folds else self.network
        self._train_network()
        late = [self.held] if self.refit and self.held else []
        trials = [self._try_fold(untrained.copy(), fold) for fold in self.folds]
        rows = self.validation.rows if self.validation else None
        trial, linear = self._try(self.featurizer, self.network, self.training, late, rows)
        trial = Trial.joined([*trials, trial])
        truth = Truth(self.judging_targets, trial.codes) if len(trial.codes) else None
        if truth and not self._only_memorises(trial.network, truth):
            self._blend(trial, truth, linear)
        elif linear:
            # Nothing says how far to trust each model. Texts that recur are learned exactly.
            self._keep_linear(linear, len(linear) - 1 if truth else self.costs.index(1))
            fraction = _blending.FRACTIONS[-1] if truth else 0.5
            self.blend = _blending.mixture(self.targets.head, fraction, self.prior)
        if late:
            self._learn_late(late)

    def _train_network(self) -> None:
        plan, hooks, planned = self.plan, None, self.plan.epochs
        if validation := self.validation:
            clear_fall = _CLEAR_PROGRESS * validation.truth.prior_loss(self.prior).mean()

            def is_done(history: History) -> bool:
                losses = history.validation_losses
                return len(losses) >= max(planned, 2) and losses[-2] - losses[-1] < clear_fall

            hooks = Hooks(lambda network: validation.measure(network, plan.workers), is_done)
            if self.stops:
                # Few rows cannot tell early epochs apart, and too many do less harm than too few.
                least = min(planned, 6000 // len(validation.rows), 12)
                stopping = EarlyStopping("validation loss", _PROGRESS, self.patience, least)
                most = planned * (_MOST_EXTENSION if is_auto(self.settings.max_iter) else 1)
                plan = replace(plan, epochs=most, stopping=stopping)
        self.history = self.train(self.batches(self.training), plan, hooks)
        self.epochs = self.history.epochs_kept

    def _scores(self, rows: TextRows) -> Array:
        return network_scores(self.featurizer, self.network, rows.texts, self.plan.workers)

    def _training_sample(self) -> TextRows:
        return self.training.sample(1 << 18, _MEASURED_TEXTS)

    def _try_fold(self, network: Network, fold: TextRows) -> Trial:
        """Train an untrained network as this fit's own was, but without the fold, and try it."""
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
        # Each text is judged once, so that its repeats do not pass for evidence.
        once = fold.take(np.unique(fold.hashes, return_index=True)[1])
        return self._try(featurizer, pilot.network, rest, [], once)[0]

    def _try(
        self,
        featurizer: GramFeaturizer,
        network: Network,
        learned: Dataset,
        late: list[TextRows],
        judged: TextRows | None,
    ) -> tuple[Trial, list[LinearWeights]]:
        """Fit a linear model for each cost beside a network, and score the `judged` rows with all.

        The linear models learn what the network has `learned`, and after that the `late` rows.
        """
        workers, linear = self.plan.workers, list[LinearWeights]()
        judged = judged or TextRows.of([], [])
        scores = np.zeros((len(self.costs), len(judged), self.targets.width), np.float32)
        if self.costs or (self.holds_bags and judged):
            rows = TextRows.joined([learned.sample(math.inf), *late])
            bags = Ragged(*featurizer.table.bags(rows.texts))
            # Terms are chosen on all rows, so a judged text has known terms that were never
            # learned. They would shrink its scores by taking part of its norm, which a new text's
            # unknown terms do not, and calibration would then make the model too sure.
            is_learned = np.zeros(len(featurizer.keys), bool)
            is_learned[bags.members[: bags.offsets[len(learned)]]] = True
            featurizer = replace(featurizer, weights=featurizer.weights * is_learned)
        if self.costs:
            problem = LinearProblem(bags, len(featurizer.keys), self.targets, rows.codes)
            unseen, most = Ragged(*featurizer.table.bags(judged.texts)), self._most_linear_weights()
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
        """Return whether texts recur, and their answers say nothing of other texts' answers.

        Shops' names are such texts. The model will be asked about those that it has learned, so
        validation on other ones must not decide anything.
        """
        hashes = self.training.sample(1 << 24).hashes
        if 2 * len(np.unique(hashes)) > len(hashes):
            return False
        gain, error = truth.gain(scores, self.prior)
        return gain < max(_LEAST_GAIN, 2 * error)

    def _blend(self, trial: Trial, truth: Truth, linear: list[LinearWeights]) -> None:
        """Choose the linear model, its part in the blend, and the calibration."""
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
            (scores, truth), which = self.judged, "validation"
        else:
            rows, which = self._training_sample(), "training"
            scores, truth = self._scores(rows), Truth(self.targets, rows.codes)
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

    def _learn_late(self, late: list[TextRows]) -> None:
        """Teach the network rows that were held out, among enough others that none is forgotten."""
        sample = self._training_sample()
        before = self._scores(sample)
        fraction = min(1, _LATE_OTHERS * len(late[0]) / len(self.training))
        mixed = self.training.subset(fraction).joined(late * _LATE_REPEATS, self.rng)
        epochs = math.ceil(_LATE_EPOCHS * self.epochs)
        # One epoch has no average to smooth its last steps, so those shrink instead.
        schedule = "linear" if epochs == 1 else self.plan.schedule
        plan = replace(self.plan, epochs=epochs, schedule=schedule, stage="held-out texts, ")
        self.train(self.batches(mixed), plan)
        if self.judged and self.targets.head != "squared":
            # That makes the network surer of every text, and leaves no rows to calibrate it on.
            growth = _blending.growth(before, self._scores(sample), self.targets.head)
            self.blend = self.blend._replace(network=self.blend.network / growth)

    def take_in(self, rows: TextRows) -> None:
        """Learn rows that were not usable too. What `finished` gave earlier does not change."""
        rows = without_odd_rows(Dataset([rows]), self.rng).sample(math.inf)
        late = [rows, self.held] if self.held else [rows]
        self.network, self.n_texts = self.network.copy(), self.n_texts + len(rows)
        self.data = replace(self.data, added=[rows])
        if self.linear:
            (self.linear,) = self._try(self.featurizer, self.network, self.training, late, None)[1]
        self._learn_late(late)

    def finished(self) -> tuple[Network, LinearWeights | None]:
        """Return the network and any linear weights, whose scores add up to the blend."""
        network = self.network.with_scaled_outputs(self.blend.network, self.blend.offset)
        linear = self.linear and self.linear.scaled(self.blend.linear)
        direct = [table for table in network.design.lookups if table.name == "direct"]
        if linear and direct:
            # The network has its own path from each term to the outputs, which can hold both.
            network = network.with_tables({"direct": network.table(direct[0]) + linear.dense()})
            network, linear = network.with_scaled_outputs(1, linear.bias), None
        # Eight bits lose nothing that can be measured, in a quarter of the space.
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
