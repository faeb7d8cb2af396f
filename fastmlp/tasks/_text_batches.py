"""Feeds training with texts. Each thread turns its own into entries, and keeps none."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.tasks._dataset import Dataset, TextRows
from fastmlp.tasks._featurizer import Entries
from fastmlp.tasks._grams import GramFeaturizer
from fastmlp.tasks._targets import Targets

# An epoch is cut into this many pieces, if that keeps them within these bytes of text.
_PIECES, _PIECE_BYTES = 128, (1 << 15, 1 << 17)
_PIECE_TARGETS = 1 << 20
_SAMPLE_ROWS = 64


def as_part(rows: TextRows, entries: list[Entries], targets: Targets) -> Part:
    """Return the rows as the network takes them."""
    examples = Examples(len(rows), None, entries, *targets.of(rows.codes))
    return Part(examples, np.arange(len(rows), dtype=np.int64))


@dataclass(frozen=True)
class TermDropout:
    """A text loses this `share` of its terms, and one of over `long_text` bytes loses more."""

    share: float
    long_text: float = math.inf


class TextBatches:
    """All rows of a data set, in a new order for each epoch."""

    def __init__(
        self, data: Dataset, featurizer: GramFeaturizer, targets: Targets, dropout: TermDropout
    ) -> None:
        self.data, self.featurizer, self.targets, self.dropout = data, featurizer, targets, dropout
        self.n_rows, self.weight = len(data), float(targets.weight_of_each(data.counts).sum())
        self.table = featurizer.table

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterator[Piece]:
        """Give pieces of whole batches."""
        targets_each = 1 if self.targets.head == "softmax" else self.targets.width
        size = int(np.clip(self.data.text_bytes / _PIECES, *_PIECE_BYTES))
        for rows in self.data.blocks(rng):
            fitting = min(size * len(rows) // rows.nbytes, _PIECE_TARGETS // targets_each)
            length = cutting.batch * max(1, fitting // cutting.batch)
            for start in range(0, len(rows), length):
                own = rows.between(start, start + length)
                yield Piece(len(own), partial(self._load, own, int(rng.integers(1 << 62))))

    def _load(self, rows: TextRows, seed: int) -> Part:
        bags = self.table.bags(rows.texts, self.dropout.share, self.dropout.long_text, seed)
        return as_part(rows, [bags] * self.featurizer.tables_each, self.targets)

    @cached_property
    def _sample(self) -> Part:
        rows = self.data.sample(_PIECE_BYTES[1], _SAMPLE_ROWS)
        return as_part(rows, self.featurizer.entries(rows.texts), self.targets)

    def sample(self) -> Part:
        """Return a few rows."""
        return self._sample
