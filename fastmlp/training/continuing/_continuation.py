"""Continues training a text model on new rows, which may bring new terms and new classes.

The network stays as it is, and only the linear weights are corrected. `Rehearsal` weighs the new
rows against all earlier ones, and `Correction` finds the best weights for both.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.linear import LANES
from fastmlp._native.network import Examples
from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._odd_rows import without_odd_rows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.inference._linear_weights import LinearWeights, largest
from fastmlp.inference._predictor_file import Progress
from fastmlp.inference._text_predictor import TextPredictor
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._settings import count_or
from fastmlp.text._tfidf.counting import idf
from fastmlp.training._calibration import expected, scores_for
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training._text_settings import TextSettings, plan_for, uses_tfidf
from fastmlp.training.continuing._correction import Correction
from fastmlp.training.continuing._rehearsal import MOST_SCORES, Rehearsal
from fastmlp.training.continuing._summary import Summary, groups_of
from fastmlp.training.inputs import _term_choice, _text_inputs

# One correction takes at most this many bytes of new text. More are learned a part at a time.
_MOST_BYTES = 1 << 22
# At most this many linear weights are kept for an average term.
_WEIGHTS_A_TERM = 32
# The `Summary` keeps at most this many group means for an average term.
_MEANS_A_TERM = 4
# A class with no texts gets this prior probability, so that its score is finite.
_LEAST_PROBABILITY = 1e-7


def _prior_for(head: str, means: Array) -> Array:
    """Return the constant scores that predict these mean targets."""
    return scores_for(head, means, _LEAST_PROBABILITY).astype(np.float32)


def _without_class_weights(targets: Targets, counts: Array) -> Targets:
    """Return the targets with a mean weight of 1 in each class."""
    groups = groups_of(targets, np.arange(targets.values.shape[0], dtype=np.int32))
    sizes = groups.T @ np.pad(counts, (0, groups.shape[0] - len(counts)))
    factors = sizes / (groups.T @ targets.weight_of_each(counts) + 1e-300)
    return replace(targets, weights=(groups @ factors * targets.weights).astype(np.float32))


def _with_terms(
    featurizer: GramFeaturizer, keys: Array, fractions: Array, n_before: int, n_new: int
) -> GramFeaturizer:
    """Return the featurizer with new terms. `fractions` of the `n_new` new texts contain them."""
    known = np.asarray(featurizer.shares)
    fractions = fractions * n_new / (n_before + n_new)
    weights = np.ones(len(keys))
    if featurizer.sublinear:
        # How well the new terms separate the classes is not known yet, so their idf is multiplied
        # by the median factor of the known terms.
        typical = np.median(featurizer.weights / idf(known, n_before))
        weights = typical * idf(fractions, n_before + n_new)
    keys = np.append(featurizer.keys, keys)
    weights = np.append(featurizer.weights, weights)
    return featurizer.with_terms(keys, weights, np.append(known, fractions))


class Continuation:
    """One call to ``partial_fit``. It changes none of the arrays that it is given.

    After `run`, the updated model is in `featurizer`, `network`, `linear`, `prior` and `progress`.
    """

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
        self.settings = settings
        self.progress = progress
        self.decoder = model.decoder
        self.featurizer = model.featurizer
        # These parts of a design serve only training, and would not fit more classes.
        self.network = model.network.with_design(positive_weights=None, sampling=None)
        self.prior = self.network.output_bias if model.prior is None else model.prior
        self.linear = model.linear or LinearWeights.blank(
            len(model.featurizer.keys), len(self.prior)
        )

    def run(
        self,
        data: Dataset,
        targets: Targets,
        decoder: Any,
        balanced: bool,
        rng: np.random.Generator,
    ) -> None:
        """Learn the rows. With `balanced`, every class has the same total weight over all calls."""
        data = without_odd_rows(data, rng)
        saved = self.progress.summary
        self.plan = plan_for(self.settings, targets.head, self.prior, len(data), data.mean_bytes)
        self.summary = (
            fields_from_plain(Summary, saved) if saved else self._estimated_summary(data, targets)
        )
        if isinstance(decoder, LabelEncoder) and len(decoder.classes) > len(self.decoder.classes):
            self._add_classes(decoder)
        balanced = balanced and decoder.form == "single"
        if balanced:
            if targets.is_soft:
                raise ValueError(
                    "partial_fit cannot balance soft labels; give class_weight a dict, or call fit"
                )
            # The targets were balanced among the new rows alone.
            targets = _without_class_weights(targets, data.counts)
            self.summary = replace(self.summary, weights=self.summary.counts)
        rows = data.sample(math.inf)
        if targets.weights is not None:
            rows = rows.take(np.flatnonzero(targets.weights[rows.codes]))
        n_parts = math.ceil(max(len(rows) * targets.width / MOST_SCORES, rows.nbytes / _MOST_BYTES))
        length = math.ceil(len(rows) / n_parts)
        for start in range(0, len(rows), length):
            self._learn(rows.between(start, start + length), targets, balanced, rng)

    def _learn(
        self, rows: TextRows, targets: Targets, balanced: bool, rng: np.random.Generator
    ) -> None:
        data = Dataset([rows])
        before = self.summary
        self._add_terms(data, targets)
        most_means = _MEANS_A_TERM * len(self.featurizer.keys)
        self.summary = after = before.with_texts(data, targets, self.featurizer, most_means)
        rehearsal = Rehearsal(rows, targets, self.featurizer, before, after, self._scores, rng)
        correction = rehearsal.correction(balanced)
        correction.solve(self.plan.workers)
        self._add_weights(correction, rehearsal.shifts(correction))

        means = expected(targets.head, self.prior[None])[0]
        means = means + rehearsal.new_fraction * (rehearsal.mean_answer() - means)
        if balanced:
            means = np.sign(after.counts[:-1]) / np.count_nonzero(after.counts)
        self.prior = _prior_for(targets.head, means)
        n_texts = self.progress.n_texts + len(rows)
        self.progress = Progress(n_texts, self.progress.most_terms, fields_to_plain(after))

    def _scores(self, bags: Any, pooled: Array | None) -> Array:
        """Return the model's scores for a matrix of bags, and any pooled vectors."""
        entries = Ragged(bags.indptr.astype(np.int64), bags.indices.astype(np.int32), bags.data)
        examples = Examples(entries.n_lists, pooled, [entries] * self.featurizer.tables_each)
        scores = self.network.forward(examples, None, self.plan.workers)[0]
        self.linear.add_scores(scores, entries)
        return scores

    def _estimated_summary(self, data: Dataset, targets: Targets) -> Summary:
        """Return a summary for a model that was saved without one."""
        head = self.network.design.head
        n_terms = len(self.featurizer.keys)
        fractions = expected("softmax" if head == "softmax" else "sigmoid", self.prior[None])[0]
        unlabelled = 0 if head == "softmax" else np.prod(1 - fractions)
        fractions = np.append(fractions, [unlabelled])

        def by_group(bags: Ragged) -> Array:
            pool = self.featurizer.pool
            pooled = np.zeros((bags.n_lists, pool.width), np.float32) if pool else None
            scores = self._scores(bag_matrix(bags, n_terms), pooled)
            rest = scores.mean(axis=1) if head == "softmax" else -scores.max(axis=1)
            return np.column_stack([scores, rest])

        counts = self.progress.n_texts * fractions.astype(np.float64) / fractions.sum()
        summary = Summary.guessed(self.featurizer, counts, by_group)
        # The earlier texts' weights are not known, so they are taken to be like the new ones'.
        mean_weight = targets.weight_of_each(data.counts).sum() / len(data)
        return replace(summary, weights=counts * mean_weight)

    def _add_classes(self, new: LabelEncoder) -> None:
        """Give the model an output for each of the `new` classes."""
        old, network = self.decoder, self.network
        places = new.find(old.classes.tolist())

        def widened(matrix: Array) -> Array:
            """Return a column for each output. A new class starts as the mean of the old ones."""
            columns = old.by_class(matrix)
            wider = np.repeat(columns.mean(axis=1, keepdims=True), new.width, axis=1)
            wider[:, places] = columns
            return wider

        bits = {table.name: table.bits for table in network.design.lookups}
        tables = bits.keys() & network.design.output_matrices()
        for name in tables:
            network = network.with_bits(32, name)
        bias = widened(network.output_bias[None])[0]
        network = network.with_outputs(new.head, bias, lambda _, matrix: widened(matrix))
        for name in tables:
            network = network.with_bits(bits[name], name)
        self.network = network
        is_split = old.width < len(places)
        linear = self.linear.split() if is_split else self.linear
        self.linear = linear.with_outputs(places, new.width)
        fractions = np.zeros(new.width)
        fractions[places] = old.probabilities(self.prior[None])[0]
        self.prior = _prior_for(new.head, fractions)
        groups = places[::-1] if is_split else np.append(places, [new.width])
        self.summary = self.summary.regrouped(groups, new.width + 1)

    def _add_terms(self, data: Dataset, targets: Targets) -> None:
        """Add the terms that the model lacks, up to the limit on their number."""
        known, progress = self.featurizer, self.progress
        most = count_or("max_features", self.settings.max_features, 2 * progress.most_terms, 2)
        room = most - len(known.keys)
        size = _text_inputs.sample_bytes(targets)
        n_texts = progress.n_texts + len(data)
        keys, fractions = _term_choice.new_terms(known, data, size, n_texts, room, self.plan)
        self.featurizer = _with_terms(known, keys, fractions, progress.n_texts, len(data))
        self.network = self.network.with_blank_rows(len(keys))
        self.linear = self.linear.with_blank_terms(len(keys))

    def _add_weights(self, correction: Correction, shifts: Array) -> None:
        """Add a solved correction to the linear weights, and the `shifts` to their biases."""
        old = self.linear
        n_terms = len(self.featurizer.keys)
        parts = []
        shape = n_terms, len(old.bias)
        matrix = sparse.csr_array((old.weights, old.entries >> 8, old.starts), shape).tocsc()
        spread = self.featurizer.weights * np.sqrt(np.asarray(self.featurizer.shares))
        for first in range(0, len(correction.outputs), LANES):
            some = slice(first, first + LANES)
            outputs = correction.outputs[some]
            weights, bias = correction.weights(some)
            weights += matrix[:, outputs].toarray("C")
            most = _WEIGHTS_A_TERM * n_terms * len(outputs) // len(old.bias)
            bias += old.bias[outputs]
            parts.append(largest(weights, bias, spread, most, old.scales[outputs]))
        linear = old.replacing(correction.outputs, LinearWeights.of(parts, n_terms))
        self.linear = replace(linear, bias=linear.bias + shifts.astype(np.float32))
