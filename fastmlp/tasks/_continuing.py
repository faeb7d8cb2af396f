"""Goes on training a text model on new rows, which may bring new terms and new classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from fastmlp._memory import aligned_copy
from fastmlp.network._batches import Batches
from fastmlp.network._design import Arrays, Design
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._monitor import History
from fastmlp.network._network import Network
from fastmlp.network._settings import count_or, is_auto
from fastmlp.network._training import OptimiserState, Plan, train
from fastmlp.tasks import _term_choice, _text_inputs
from fastmlp.tasks._dataset import Dataset
from fastmlp.tasks._grams import GramFeaturizer
from fastmlp.tasks._predictor import TextPredictor
from fastmlp.tasks._predictor_file import Progress
from fastmlp.tasks._rehearsal import Rehearsing, favoured_classes
from fastmlp.tasks._targets import Targets
from fastmlp.tasks._text_batches import TextBatches
from fastmlp.tasks._text_settings import TextSettings, plan_for, uses_tfidf
from fastmlp.tasks._text_training import dropout_for, for_training, sums_of_squares


def _with_classes(
    network: Network, sums: Arrays, old: LabelEncoder, new: LabelEncoder, rng: np.random.Generator
) -> tuple[Network, Arrays]:
    """Return the network and the optimiser's sums with an output for each of the `new` classes."""
    design, parameters, sums = network.design, dict(network.parameters), dict(sums)
    last, places = len(design.layers) - 1, new.find(old.classes.tolist())

    def widened(array: Array, fresh: Array) -> Array:
        # One output for two classes becomes two, each with half of it.
        fresh[..., places] = old.by_class(np.atleast_2d(array))
        return fresh

    tables = [table.name for table in design.lookups if table.layer == last]
    for name in {f"weights{last}", f"bias{last}", *tables} & parameters.keys():
        array = parameters[name]
        fresh = np.zeros((*array.shape[:-1], new.width), np.float32)
        if name not in tables and f"{name}.first" in sums:
            sums[f"{name}.first"] = np.abs(widened(sums[f"{name}.first"], fresh.copy()))
        if name.startswith("weights"):
            fresh = _text_inputs.fresh_outputs(len(array), new.width, rng)
        elif name.startswith("bias"):
            fresh += old.by_class(array[None]).min()
        parameters[name] = widened(array, fresh)
    layers = (*design.layers[:-1], replace(design.layers[-1], width=new.width))
    lookups = tuple(replace(t, width=new.width) if t.name in tables else t for t in design.lookups)
    return Network(replace(design, layers=layers, lookups=lookups, head=new.head), parameters), sums


def _with_texts(
    prior: Array, old: LabelEncoder, new: LabelEncoder, means: Array, share: float
) -> Array:
    """Return the prior, once this `share` of all texts have these mean targets."""
    before = np.zeros(len(new.classes))
    before[new.find(old.classes.tolist())] = old.probabilities(prior[None])[0]
    shares = ((1 - share) * before[-len(means) :] + share * means).clip(1e-7, 1 - 1e-7)
    return np.asarray(
        np.log(shares) if new.head == "softmax" else special.logit(shares), np.float32
    )


def _with_terms(
    featurizer: GramFeaturizer, keys: Array, shares: Array, n_before: int, n_new: int
) -> GramFeaturizer:
    """Return the featurizer with more terms, which these shares of the new texts have."""
    known, shares = np.asarray(featurizer.shares), shares * n_new / (n_before + n_new)
    weights = np.ones(len(keys))
    if featurizer.sublinear:
        # Nothing says yet how well they tell classes apart, so they count as a typical term does.
        typical = np.median(featurizer.weights / _term_choice.rarity(known, n_before))
        weights = typical * _term_choice.rarity(shares, n_before + n_new)
    keys, weights = np.append(featurizer.keys, keys), np.append(featurizer.weights, weights)
    return featurizer.with_terms(keys, weights, np.append(known, shares))


def _with_rows(network: Network, design: Design, count: int, rng: np.random.Generator) -> Network:
    """Return a copy of the weights in a design for training, with more rows in each table."""
    parameters = dict(network.parameters)
    for table in design.lookups:
        fresh = _text_inputs.fresh_rows(design, table, count, rng)
        parameters[table.name] = np.concatenate([parameters[table.name], fresh])
    lookups = tuple(replace(table, n_rows=table.n_rows + count) for table in design.lookups)
    copies = {name: aligned_copy(array) for name, array in parameters.items()}
    return Network(replace(design, lookups=lookups), copies)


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
        self.prior = model.prior

    def run(
        self, data: Dataset, targets: Targets, decoder: Any, rng: np.random.Generator
    ) -> History:
        """Train, and leave the new `featurizer`, `network`, `prior` and `progress`."""
        before, old, known = self.progress, self.earlier.decoder, self.featurizer
        network, sums, n_texts = self.network, before.sums_of_squares, before.n_texts + len(data)
        if isinstance(old, LabelEncoder) and len(old.classes) < len(decoder.classes):
            network, sums = _with_classes(network, sums, old, decoder, rng)
        bias = network.parameters[f"bias{len(network.design.layers) - 1}"]
        prior = special.log_softmax(bias) if targets.head == "softmax" else bias.clip(-30, 30)
        plan = plan_for(self.settings, targets.head, prior, n_texts, data.mean_bytes)
        design = replace(network.design, rates=before.rates)
        design = replace(design, input_dropout=_text_inputs.POOLED_DROPOUT if known.pool else 0)

        keys, shares = self._new_terms(data, targets, design, plan)
        self.featurizer = _with_terms(known, keys, shares, before.n_texts, len(data))
        dropout = dropout_for(self.settings, self.featurizer, data, n_texts)
        real = TextBatches(data, self.featurizer, targets, dropout)
        batches: Batches = real
        occurring = targets.means(targets.weight_of_each(data.counts))
        if isinstance(old, LabelEncoder):
            if self.prior is not None:
                self.prior = _with_texts(self.prior, old, decoder, occurring, len(data) / n_texts)
            batches, occurring = self._rehearsing(real, known, decoder, occurring, plan)
        if is_auto(self.settings.learning_rate_init):
            # Made-up texts cannot repair what large steps undo. Tuned on banking77 and CLINC150.
            factor = max(0.35, (real.n_rows / batches.n_rows) ** 0.6)
            if plan.rule == "adam":  # its steps do not shrink as more is learned
                factor *= factor ** min(1, before.n_texts / 1000)
            plan = replace(plan, rate=plan.rate * factor)

        network = _with_rows(
            network, for_training(design, targets, occurring, plan), len(keys), rng
        )
        optimiser = OptimiserState(plan.rule, {name: array.copy() for name, array in sums.items()})
        for name in {f"{table.name}.first" for table in design.lookups} & sums.keys():
            optimiser.arrays[name] = np.pad(sums[name], (0, len(keys)))
        result = train(network, batches, plan, rng, optimiser=optimiser)
        self.network = result.network
        self.progress = replace(before, n_texts=n_texts, sums_of_squares=sums_of_squares(optimiser))
        return result.history

    def _new_terms(self, data: Dataset, targets: Targets, design: Design, plan: Plan) -> Any:
        """Return the keys and shares of terms to add. A frozen table takes none."""
        most = count_or("max_features", self.settings.max_features, 2 * self.progress.most_terms, 2)
        room = most - len(self.featurizer.keys) if design.rate(design.lookups[0].name) else 0
        texts = data.sample(_text_inputs.sample_bytes(targets)).texts
        n_texts = self.progress.n_texts + len(data)
        return _term_choice.new_terms(self.featurizer, texts, n_texts, room, plan)

    def _rehearsing(
        self,
        real: TextBatches,
        known: GramFeaturizer,
        labels: LabelEncoder,
        means: Array,
        plan: Plan,
    ) -> tuple[Batches, Array]:
        """Return the batches with absent classes rehearsed, and the outputs' mean targets then."""
        old = self.earlier.decoder
        shares = np.append(1 - means, means) if len(means) < len(labels.classes) else means
        if not len(absent := np.flatnonzero(shares < 1e-12)):
            return real, means
        favoured = favoured_classes(known, self.earlier.network, old, plan.workers)
        batches = Rehearsing(real, labels, labels.find(old.classes.tolist())[favoured], absent)
        shares[absent] = batches.ratio / len(absent)
        return batches, shares[-len(means) :] / (1 + batches.ratio)
