"""Makes a text model small: keeps the terms that matter most, and quantises their rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp.features._featurizer import TermSet
from fastmlp.inference._text_predictor import TextPredictor
from fastmlp.network._labels import Array
from fastmlp.network._quantising import row_bytes

Sizer = Callable[[TextPredictor[Any]], int]  # returns the size of a model's file, in bytes

# A pretrained table may take this fraction of the size budget, or more if the terms need less.
_POOL_FRACTION = 0.6
# Each of its rows also needs about this many bytes, for a piece's number or a word's hash.
_KEY_BYTES = 12
# A term's importance grows as this power of its frequency. Tuned on languages, CLINC150, polarity.
_FREQUENCY_POWER = 0.25
# The sparse linear weights may take this fraction of the bytes that the network's rows take.
_LINEAR_FRACTION = 0.4
# These bytes are reserved for settings, such as n_jobs, that may change before the model is saved.
_SPARE_BYTES = 256


def _importance(terms: TermSet, tables: list[Array]) -> Array:
    """Return how much each term adds to a typical text."""
    lengths = np.sqrt(sum(np.einsum("ij,ij->i", table, table) for table in tables))
    frequencies = terms.fractions.astype(np.float64)
    return np.asarray(terms.weights * lengths * frequencies**_FREQUENCY_POWER)


def _pruning_scales(terms: TermSet, kept: Array) -> Array:
    """Return a factor for each kept term's row, which makes up for the pruned terms.

    A text is normalised over its known terms, so pruning makes the values of the kept ones larger.
    Undoing that fully would be too much, since the kept terms also stand in for the pruned ones.
    The factor is therefore the square root of the fraction of the norm that remains. Tuned on
    EmoBank and CLINC150.
    """
    if terms.norm is None:
        return np.ones(len(kept), np.float32)
    power = 2 if terms.norm == "l2" else 1
    mass = terms.fractions * terms.weights.astype(np.float64) ** power + 1e-30
    whole = np.bincount(terms.kinds, mass)
    left = np.bincount(terms.kinds[kept], mass[kept])
    kinds = terms.kinds[kept]
    return np.asarray((left[kinds] / whole[kinds]) ** (0.5 / power), np.float32)


class _RankedTerms:
    """A model's terms in order of importance, from which smaller models are made."""

    def __init__(self, model: TextPredictor[Any]) -> None:
        self.model = model
        self.sets = model.featurizer.term_sets()
        lookups = model.network.design.lookups
        each = len(lookups) // len(self.sets)
        self.lookups = [lookups[at : at + each] for at in range(0, len(lookups), each)]
        self.tables = {table.name: model.network.table(table) for table in lookups}
        scores = [
            _importance(terms, [self.tables[table.name] for table in tables])
            for terms, tables in zip(self.sets, self.lookups, strict=True)
        ]
        if linear := model.linear:
            # A model with linear weights has one set of terms.
            squares = np.bincount(linear.terms, linear.weights**2, len(scores[0]))
            of_linear = _importance(self.sets[0], [np.sqrt(squares)[:, None]])
            of_network = scores[0] / (scores[0].mean() + 1e-30)
            scores[0] = of_network + of_linear / (of_linear.mean() + 1e-30)
        for of_set in scores:
            of_set[of_set.argmax()] = np.inf  # a set of terms cannot be empty
        self.order = np.argsort(-np.concatenate(scores), kind="stable")

    def sizes(self, bits: int) -> Array:
        """Return the cumulative bytes of the terms, in order of importance."""
        each = [
            terms.nbytes + sum(row_bytes(table.width, bits) for table in tables)
            for terms, tables in zip(self.sets, self.lookups, strict=True)
        ]
        linear_bytes = 4 * (1 + self._linear_weights_each(bits)) if self.model.linear else 0
        return np.cumsum(np.concatenate(each)[self.order] + linear_bytes)

    def _linear_weights_each(self, bits: int) -> float:
        """Return how many linear weights, of four bytes each, to keep for an average term."""
        return _LINEAR_FRACTION * row_bytes(self.lookups[0][0].width, bits) / 4

    def smaller(self, n_terms: int, bits: int) -> TextPredictor[Any]:
        """Return the model with only its `n_terms` most important terms, quantised to `bits`."""
        is_kept = np.zeros(len(self.order), bool)
        is_kept[self.order[: max(n_terms, len(self.sets))]] = True
        edges = np.cumsum([len(terms.weights) for terms in self.sets])[:-1]
        kept = [np.flatnonzero(of_set) for of_set in np.split(is_kept, edges)]
        tables: dict[str, Array] = {}
        for terms, rows, lookups in zip(self.sets, kept, self.lookups, strict=True):
            scales = _pruning_scales(terms, rows)[:, None]
            tables |= {table.name: self.tables[table.name][rows] * scales for table in lookups}
        network = self.model.network.with_tables(tables, bits)
        featurizer: Any = self.model.featurizer.keeping(kept)
        if linear := self.model.linear:
            most = int(len(kept[0]) * self._linear_weights_each(bits))
            importance = _importance(self.sets[0], [np.ones((len(self.order), 1))])
            linear = linear.keeping(kept[0], importance, most)
        return replace(self.model, featurizer=featurizer, network=network, linear=linear)


def _with_pool(model: TextPredictor[Any], n_rows: int, bits: int) -> TextPredictor[Any]:
    """Return the model with only the first rows of its pretrained table."""
    featurizer: Any = model.featurizer
    return replace(model, featurizer=replace(featurizer, pool=featurizer.pool.first(n_rows, bits)))


def _pool_within(
    model: TextPredictor[Any], most_bytes: float, size_of: Sizer
) -> TextPredictor[Any]:
    """Return the model with its pretrained table cut down so as to leave space for the terms."""
    if not (pool := model.featurizer.pool):
        return model
    ranked = _RankedTerms(_with_pool(model, 1, 4))
    budget = most_bytes - size_of(ranked.smaller(1, 4))
    budget = max(_POOL_FRACTION * budget, budget - ranked.sizes(8)[-1])
    if len(pool.rows) * (row_bytes(pool.width, pool.bits) + _KEY_BYTES) <= budget:
        return model
    return _with_pool(model, max(1, int(budget // (row_bytes(pool.width, 4) + _KEY_BYTES))), 4)


def compressed(model: TextPredictor[Any], most_bytes: float, size_of: Sizer) -> TextPredictor[Any]:
    """Return the best model within a size: all terms at 8 bits a weight, or else some at 4."""
    ranked = _RankedTerms(_pool_within(model, most_bytes, size_of))
    if ranked.sizes(8)[-1] < most_bytes:
        whole = ranked.smaller(len(ranked.order), 8)
        if size_of(whole) + _SPARE_BYTES <= most_bytes:
            return whole
    least = size_of(ranked.smaller(1, 4)) + _SPARE_BYTES
    sizes = ranked.sizes(4)
    if least > most_bytes:
        raise ValueError(
            f"this model cannot be as small as {most_bytes / 1e6:g} MB: it takes "
            f"{math.ceil(least / 1e3) / 1e3:g} MB without its terms"
        )
    budget = most_bytes - least
    while True:
        smaller = ranked.smaller(int(sizes.searchsorted(budget, "right")), 4)
        if (excess := size_of(smaller) + _SPARE_BYTES - most_bytes) <= 0:
            return smaller
        budget -= excess  # the file's header grew, or terms took more than was reckoned


def compressed_like(model: TextPredictor[Any], other: TextPredictor[Any]) -> TextPredictor[Any]:
    """Return the model with as many terms as another has, and as many bits a weight."""
    if (bits := other.network.design.lookups[0].bits) == 32:
        return model
    if pool := other.featurizer.pool:
        model = _with_pool(model, len(pool.rows), pool.bits)
    return _RankedTerms(model).smaller(other.n_terms, bits)
