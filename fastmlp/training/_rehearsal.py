"""Made-up texts of the classes that new rows lack, so that a model that goes on keeps them.

A model holds none of its training texts. But it knows how common each term was, and which class a
term speaks for, and bags drawn from those remind it well enough (pseudo-rehearsal: Robins 1995).
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.ragged import Ragged
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.network._labels import SCORES_AT_ONCE, Array, LabelEncoder
from fastmlp.network._network import Network
from fastmlp.training._text_batches import TextBatches

# This fraction of a made-up text's terms speak for its class. Tuned on banking77 and CLINC150.
_CLASS_FRACTION = 0.3
# An absent class is rehearsed as often as a present one occurs, but at least this often.
_LEAST_EACH = 5
# The most made-up texts in an epoch.
_MOST_ROWS = 50_000
# The most terms in a made-up text.
_MOST_TERMS = 500


def _no_vectors(featurizer: GramFeaturizer, n_texts: int) -> Array | None:
    """Return the dense input of texts that have only terms, as some have in training too."""
    return np.zeros((n_texts, featurizer.pool.width), np.float32) if featurizer.pool else None


def favoured_classes(
    featurizer: GramFeaturizer, network: Network, labels: LabelEncoder, workers: int
) -> Array:
    """Return the class that each term, alone in a text, raises most."""

    def scores(bags: Ragged) -> Array:
        dense = _no_vectors(featurizer, bags.n_lists)
        examples = Examples(bags.n_lists, dense, [bags] * featurizer.tables_each)
        return labels.by_class(network.forward(examples, None, workers)[0])

    terms = np.arange(len(featurizer.keys), dtype=np.int32)
    blank = scores(Ragged(np.zeros(2, np.int64), terms[:0]))
    n_parts = min(math.ceil(len(terms) * blank.size / SCORES_AT_ONCE), len(terms))
    parts = (Ragged.from_matrix(ids[:, None]) for ids in np.array_split(terms, n_parts))
    return np.concatenate([(scores(part) - blank).argmax(axis=1) for part in parts])


class Rehearsing:
    """The `real` batches, with made-up texts of the `absent` classes mixed in.

    `favoured` has the class of each term that the model knew before, as `labels` numbers them.
    """

    def __init__(
        self, real: TextBatches, labels: LabelEncoder, favoured: Array, absent: Array
    ) -> None:
        self.real, self.labels, featurizer = real, labels, real.featurizer
        # Terms are drawn from cumulative frequencies, in which each class has an interval.
        self.terms = np.argsort(favoured, kind="stable").astype(np.int32)
        self.ends = np.cumsum(np.asarray(featurizer.shares, np.float64)[self.terms])
        firsts = favoured[self.terms].searchsorted(np.arange(len(labels.classes) + 1))
        self.edges = np.append(0, self.ends)[firsts]
        self.absent = absent[np.diff(self.edges)[absent] > 0]
        each = max(real.n_rows / max(len(labels.classes) - len(absent), 1), _LEAST_EACH)
        self.ratio = min(each * len(self.absent), _MOST_ROWS) / real.n_rows
        self.n_rows = math.ceil(real.n_rows * (1 + self.ratio))
        self.weight = real.weight * (1 + self.ratio)
        kept = featurizer.terms_in_a_text * (1 - real.dropout.fraction)
        self.length = int(np.clip(kept, 2, _MOST_TERMS))

    def _made_up(self, classes: Array, rng: np.random.Generator) -> Ragged:
        featurizer, shape = self.real.featurizer, (len(classes), self.length)
        is_of_class = rng.random(shape) < _CLASS_FRACTION
        is_of_class[:, 0] = True
        low = np.where(is_of_class, self.edges[classes, None], 0)
        high = np.where(is_of_class, self.edges[classes + 1, None], self.ends[-1])
        ids = self.terms.take(self.ends.searchsorted(rng.uniform(low, high)), mode="clip")
        # They are scaled as a real text's are after dropout.
        values, kept = featurizer.weights[ids].astype(np.float32), 1 - self.real.dropout.fraction
        if featurizer.norm == "l2":
            kinds = bool(featurizer.characters) + bool(featurizer.word_lengths)
            values *= math.sqrt(kinds / kept) / np.linalg.norm(values, axis=1, keepdims=True)
        else:
            values /= self.length if featurizer.norm else kept
        return Ragged.from_matrix(ids, values)

    def _load(self, piece: Piece, count: int, seed: int) -> Part:
        real, rng = piece.load().examples, np.random.default_rng(seed)
        classes = rng.choice(self.absent, count) if count else self.absent[:0]
        bags, more = Ragged(*real.entries[0]), self._made_up(classes, rng)
        entries = Ragged(
            np.append(bags.offsets, more.offsets[1:] + len(bags.members)),
            np.append(bags.members, more.members),
            np.append(bags.values, more.values),
        )
        if self.labels.form == "single":
            targets = self.labels.targets(classes.astype(np.int32))
        else:
            targets = (classes[:, None] == np.arange(self.labels.width)).astype(np.float32)
        weights = real.weights
        if weights is not None:
            weights = np.pad(weights, (0, count), constant_values=self.weight / self.n_rows)
        n_rows, targets = real.n_rows + count, np.concatenate([real.targets, targets])
        dense = _no_vectors(self.real.featurizer, n_rows)
        if dense is not None:
            dense[: real.n_rows] = real.dense
        examples = Examples(n_rows, dense, [entries] * len(real.entries), targets, weights)
        return Part(examples, rng.permutation(n_rows))

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterator[Piece]:
        """Give each real piece with its part of the made-up texts."""
        real_batch = max(1, round(cutting.batch / (1 + self.ratio)))
        for piece in self.real.epoch(rng, cutting._replace(batch=real_batch)):
            count, seed = math.ceil(self.ratio * piece.n_rows), int(rng.integers(1 << 62))
            yield Piece(piece.n_rows + count, partial(self._load, piece, count, seed))

    def sample(self) -> Part:
        """Return a few real rows."""
        return self.real.sample()
