"""Goes on training a text model on new rows, which may bring new terms and new classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._predictor_file import Progress
from fastmlp.inference._text_predictor import TextPredictor
from fastmlp.network._batches import Batches
from fastmlp.network._design import Arrays
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._monitor import History
from fastmlp.network._network import Network
from fastmlp.network._settings import count_or, is_auto
from fastmlp.network._training import Plan
from fastmlp.text._tfidf.counting import idf
from fastmlp.training import _term_choice, _text_inputs
from fastmlp.training._rehearsal import Rehearsing, favoured_classes
from fastmlp.training._text_settings import TextSettings, plan_for, uses_tfidf
from fastmlp.training._text_training import TextTrainer


def _with_classes(
    network: Network, sums: Arrays, old: LabelEncoder, new: LabelEncoder, rng: np.random.Generator
) -> tuple[Network, Arrays]:
    """Return the network and the optimiser's sums with an output for each of the `new` classes."""
    design, places = network.design, new.find(old.classes.tolist())

    def widened(array: Array, fresh: Array | None = None) -> Array:
        """Copy the old classes' columns into the `fresh` ones, which are zeros by default."""
        if fresh is None:
            fresh = np.zeros((*array.shape[:-1], new.width), np.float32)
        # One output for two classes becomes two, each with half of it.
        fresh[..., places] = old.by_class(np.atleast_2d(array))
        return fresh

    def widened_matrix(name: str, matrix: Array) -> Array:
        if name == design.output_weights:
            return widened(matrix, _text_inputs.fresh_outputs(len(matrix), new.width, rng))
        return widened(matrix)

    # A new class starts as unlikely as the rarest old one.
    lowest = old.by_class(network.output_bias[None]).min()
    bias = widened(network.output_bias, np.full(new.width, lowest, np.float32))
    # A table has one sum for each row, so only the dense parameters' sums get wider.
    dense = {f"{design.output_weights}.first", f"{design.output_bias}.first"} & sums.keys()
    sums = sums | {name: np.abs(widened(sums[name])) for name in dense}
    return network.with_outputs(new.head, bias, widened_matrix), sums


def _updated_prior(
    prior: Array, old: LabelEncoder, new: LabelEncoder, means: Array, fraction: float
) -> Array:
    """Return the prior after new texts with these mean targets, a `fraction` of all so far."""
    before = np.zeros(len(new.classes))
    before[new.find(old.classes.tolist())] = old.probabilities(prior[None])[0]
    fractions = ((1 - fraction) * before[-len(means) :] + fraction * means).clip(1e-7, 1 - 1e-7)
    return np.asarray(
        np.log(fractions) if new.head == "softmax" else special.logit(fractions), np.float32
    )


def _with_terms(
    featurizer: GramFeaturizer, keys: Array, fractions: Array, n_before: int, n_new: int
) -> GramFeaturizer:
    """Return the featurizer with more terms, which these fractions of the new texts have."""
    known, fractions = np.asarray(featurizer.shares), fractions * n_new / (n_before + n_new)
    weights = np.ones(len(keys))
    if featurizer.sublinear:
        # Nothing says yet how well they tell classes apart, so they count as a typical term does.
        typical = np.median(featurizer.weights / idf(known, n_before))
        weights = typical * idf(fractions, n_before + n_new)
    keys, weights = np.append(featurizer.keys, keys), np.append(featurizer.weights, weights)
    return featurizer.with_terms(keys, weights, np.append(known, fractions))


def _with_rows(
    network: Network, sums: Arrays, count: int, rng: np.random.Generator
) -> tuple[Network, Arrays]:
    """Return a copy of the network and the optimiser's sums, with more rows in each table."""
    tables, sums = {}, dict(sums)
    for table in network.design.lookups:
        fresh = _text_inputs.fresh_rows(network.design, table, count, rng)
        tables[table.name] = np.concatenate([network.table(table), fresh])
        if (name := f"{table.name}.first") in sums:
            sums[name] = np.pad(sums[name], (0, count))
    return network.with_tables(tables).copy(), sums


class Continuation:
    """One call to ``partial_fit``. It changes none of the arrays that it is given."""

    def __init__(
        self, settings: TextSettings, model: TextPredictor[Any], progress: Progress | None
    ) -> None:
        if progress is None or not isinstance(model.featurizer, GramFeaturizer):
            raise ValueError(
                "this model cannot go on learning, since it was compressed or saved in format 1; "
                "continue the model that it was compressed from, or call fit"
            )
        if uses_tfidf(settings) != model.featurizer.sublinear:
            raise ValueError("partial_fit cannot change a model's features; call fit")
        # The result stays at 32 bits, since rounding after each call would lose small steps.
        self.settings, self.earlier, self.progress = settings, model, progress
        self.featurizer, self.network = model.featurizer, model.network.with_bits(32)
        self.prior, self.linear = model.prior, model.linear

    def run(
        self, data: Dataset, targets: Targets, decoder: Any, rng: np.random.Generator
    ) -> History:
        """Train, and leave the new `featurizer`, `network`, `prior` and `progress`."""
        settings, before, old = self.settings, self.progress, self.earlier.decoder
        known, n_texts = self.featurizer, before.n_texts + len(data)
        input_dropout = _text_inputs.POOLED_DROPOUT if known.pool else 0
        network = self.network.with_design(rates=before.rates, input_dropout=input_dropout)
        sums = before.sums_of_squares
        if isinstance(old, LabelEncoder) and len(old.classes) < len(decoder.classes):
            network, sums = _with_classes(network, sums, old, decoder, rng)
        bias = network.output_bias
        prior = special.log_softmax(bias) if targets.head == "softmax" else bias.clip(-30, 30)
        plan = plan_for(settings, targets.head, prior, n_texts, data.mean_bytes)

        keys, fractions = self._new_terms(data, targets, plan)
        featurizer = _with_terms(known, keys, fractions, before.n_texts, len(data))
        network, sums = _with_rows(network, sums, len(keys), rng)
        progress = replace(before, n_texts=n_texts, sums_of_squares=sums)
        trainer = TextTrainer(settings, featurizer, network, progress, data, targets, plan, rng)

        batches: Batches = trainer.batches(data)
        if isinstance(old, LabelEncoder):
            if self.prior is not None:
                means, fraction = trainer.mean_targets, len(data) / n_texts
                self.prior = _updated_prior(self.prior, old, decoder, means, fraction)
            batches = self._rehearsing(trainer, data, decoder)
        if is_auto(settings.learning_rate_init):
            # Made-up texts cannot repair what large steps undo. Tuned on banking77 and CLINC150.
            factor = max(0.35, (len(data) / batches.n_rows) ** 0.6)
            if plan.rule == "adam":  # its steps do not shrink as more is learned
                factor *= factor ** min(1, before.n_texts / 1000)
            plan = replace(plan, rate=plan.rate * factor)
        history = trainer.train(batches, plan)
        self.featurizer, self.network = featurizer, trainer.network
        self.progress = trainer.progress()
        if self.linear:
            is_labels = isinstance(old, LabelEncoder)
            places = decoder.find(old.classes.tolist()) if is_labels else np.arange(targets.width)
            self.linear = self.linear.grown(len(featurizer.keys), places, targets.width)
        return history

    def _new_terms(self, data: Dataset, targets: Targets, plan: Plan) -> tuple[Array, Array]:
        """Return the keys of terms to add, and the fraction of the new texts with each."""
        most = count_or("max_features", self.settings.max_features, 2 * self.progress.most_terms, 2)
        is_frozen = self.progress.rates.get(self.network.design.lookups[0].name) == 0
        room = 0 if is_frozen else most - len(self.featurizer.keys)
        size, n_texts = _text_inputs.sample_bytes(targets), self.progress.n_texts + len(data)
        return _term_choice.new_terms(self.featurizer, data, size, n_texts, room, plan)

    def _rehearsing(self, trainer: TextTrainer, data: Dataset, labels: LabelEncoder) -> Batches:
        """Return batches that rehearse absent classes, and add those to the trainer's means."""
        real, means, earlier = trainer.batches(data), trainer.mean_targets, self.earlier
        fractions = np.append(1 - means, means) if len(means) < len(labels.classes) else means
        if not len(absent := np.flatnonzero(fractions < 1e-12)):
            return real
        old = earlier.decoder
        favoured = favoured_classes(self.featurizer, earlier.network, old, trainer.plan.workers)
        batches = Rehearsing(real, labels, labels.find(old.classes.tolist())[favoured], absent)
        fractions[absent] = batches.ratio / len(absent)
        trainer.mean_targets = fractions[-len(means) :] / (1 + batches.ratio)
        return batches
