"""Made-up texts of the classes that new rows lack, so that a model that goes on keeps them.

A model holds none of its training texts. But it knows how common each term was, and which class a
term speaks for, and bags drawn from those remind it well enough (pseudo-rehearsal: Robins 1995).
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.network._labels import SCORES_AT_ONCE, Array, LabelEncoder
from fastmlp.network._network import Network
from fastmlp.tasks._featurizer import Entries
from fastmlp.tasks._grams import GramFeaturizer
from fastmlp.tasks._text_batches import TextBatches

# The share of a made-up text's terms that speak for its class. Tuned on banking77 and CLINC150.
_OWN_SHARE = 0.3
# An absent class is rehearsed as often as a present one occurs, within these bounds for all.
_LEAST_EACH, _MOST_ROWS = 5, 50_000
_MOST_TERMS = 500


def _no_vectors(featurizer: GramFeaturizer, n_texts: int) -> Array | None:
    """Return the dense input of texts that have only terms, as some have in training too."""
    return np.zeros((n_texts, featurizer.pool.width), np.float32) if featurizer.pool else None


def favoured_classes(
    featurizer: GramFeaturizer, network: Network, labels: LabelEncoder, workers: int
) -> Array:
    """Return the class that each term, alone in a text, raises most."""

    def scores(starts: Array, ids: Array) -> Array:
        dense = _no_vectors(featurizer, len(starts) - 1)
        examples = Examples(len(starts) - 1, dense, [(starts, ids, None)] * featurizer.tables_each)
        return labels.by_class(network.forward(examples, None, workers)[0])

    terms = np.arange(len(featurizer.keys), dtype=np.int32)
    blank = scores(np.zeros(2, np.int64), terms[:0])
    parts = np.array_split(
        terms, min(math.ceil(len(terms) * blank.size / SCORES_AT_ONCE), len(terms))
    )
    raised = (scores(np.arange(len(ids) + 1, dtype=np.int64), ids) - blank for ids in parts)
    return np.concatenate([own.argmax(axis=1) for own in raised])


class Rehearsing:
    """The `real` batches, with made-up texts of the `absent` classes mixed in.

    `favoured` has the class of each term that the model knew before, as `labels` numbers them.
    """

    def __init__(
        self, real: TextBatches, labels: LabelEncoder, favoured: Array, absent: Array
    ) -> None:
        self.real, self.labels, featurizer = real, labels, real.featurizer
        # Terms lie along a line, class after class, each as long as it is common.
        self.terms = np.argsort(favoured, kind="stable").astype(np.int32)
        self.ends = np.cumsum(np.asarray(featurizer.shares, np.float64)[self.terms])
        firsts = favoured[self.terms].searchsorted(np.arange(len(labels.classes) + 1))
        self.edges = np.append(0, self.ends)[firsts]
        self.absent = absent[np.diff(self.edges)[absent] > 0]
        each = max(real.n_rows / max(len(labels.classes) - len(absent), 1), _LEAST_EACH)
        self.ratio = min(each * len(self.absent), _MOST_ROWS) / real.n_rows
        self.n_rows = math.ceil(real.n_rows * (1 + self.ratio))
        self.weight = real.weight * (1 + self.ratio)
        kept = featurizer.terms_in_a_text * (1 - real.dropout.share)
        self.length = int(np.clip(kept, 2, _MOST_TERMS))

    def _made_up(self, classes: Array, rng: np.random.Generator) -> Entries:
        featurizer, shape = self.real.featurizer, (len(classes), self.length)
        is_own = rng.random(shape) < _OWN_SHARE
        is_own[:, 0] = True
        low = np.where(is_own, self.edges[classes, None], 0)
        high = np.where(is_own, self.edges[classes + 1, None], self.ends[-1])
        ids = self.terms.take(self.ends.searchsorted(rng.uniform(low, high)), mode="clip")
        # They are scaled as a real text's are after dropout.
        values, kept = featurizer.weights[ids].astype(np.float32), 1 - self.real.dropout.share
        if featurizer.norm == "l2":
            kinds = bool(featurizer.characters) + bool(featurizer.word_lengths)
            values *= math.sqrt(kinds / kept) / np.linalg.norm(values, axis=1, keepdims=True)
        else:
            values /= self.length if featurizer.norm else kept
        return np.arange(0, ids.size + 1, self.length), ids.reshape(-1), values.reshape(-1)

    def _load(self, piece: Piece, count: int, seed: int) -> Part:
        real, rng = piece.load().examples, np.random.default_rng(seed)
        classes = rng.choice(self.absent, count) if count else self.absent[:0]
        own: Entries = real.entries[0]
        (starts, ids, values), more = own, self._made_up(classes, rng)
        starts = np.append(starts, more[0][1:] + len(ids))
        entries = starts, np.append(ids, more[1]), np.append(values, more[2])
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
        """Give each real piece with its share of made-up texts."""
        real_batch = max(1, round(cutting.batch / (1 + self.ratio)))
        for piece in self.real.epoch(rng, cutting._replace(batch=real_batch)):
            count, seed = math.ceil(self.ratio * piece.n_rows), int(rng.integers(1 << 62))
            yield Piece(piece.n_rows + count, partial(self._load, piece, count, seed))

    def sample(self) -> Part:
        """Return a few real rows."""
        return self.real.sample()
