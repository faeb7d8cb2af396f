"""Supplies texts to training. Each thread featurizes its piece, so no features are stored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.network._labels import Array, Floats
from fastmlp.pretrained._pool import Pool

# An epoch is cut into this many pieces, if that keeps them within the limits below.
_PIECES = 128
# The least and the most bytes of text in a piece.
_PIECE_BYTES = (1 << 15, 1 << 17)
# The most target values in a piece.
_PIECE_TARGETS = 1 << 20
# `TextBatches.sample` returns about this many rows.
_SAMPLE_ROWS = 64
# With pretrained vectors, some training texts are shown without their pooled vector and some
# without their terms, so that the network learns to predict from either input alone. These three
# constants were tuned on samples of banking77, CLINC150, polarity, Reuters, imdb and languages.
# This one is the fraction of the texts that is shown without the pooled vector.
_NO_POOL = 0.5
# This fraction is shown without terms.
_NO_TERMS = 0.2
# With more texts than this, the fraction without terms falls in proportion.
_FEW_TEXTS = 2000


def as_part(
    rows: TextRows, dense: Floats | None, entries: list[Ragged], answers: tuple[Array, Array | None]
) -> Part:
    """Return the rows as the network takes them, given their targets and weights."""
    examples = Examples(len(rows), dense, entries, *answers)
    return Part(examples, np.arange(len(rows), dtype=np.int64))


@dataclass(frozen=True)
class TermDropout:
    """A text loses this `fraction` of its terms. One of over `long_text` bytes loses more."""

    fraction: float
    long_text: float = math.inf


def _with_pool(
    pool: Pool, texts: list[str], terms: Ragged, n_texts: int, seed: int
) -> tuple[Floats, Ragged]:
    """Return the texts' pooled vectors and their terms. Some texts lack the one or the other."""
    draws = np.random.default_rng(seed).random(len(texts))
    is_pooled = (draws < 1 - _NO_POOL).tolist()
    shown = [text if pooled else "" for text, pooled in zip(texts, is_pooled, strict=True)]
    has_terms = draws >= _NO_TERMS * min(1, _FEW_TEXTS / n_texts)
    return pool.vectors(shown), terms.where(np.repeat(has_terms, terms.lengths))


class TextBatches:
    """All rows of a data set, in a new order for each epoch.

    With `draws`, a text's soft label is replaced by a hard one, which is drawn anew in each epoch.
    """

    def __init__(
        self,
        data: Dataset,
        featurizer: GramFeaturizer,
        targets: Targets,
        dropout: TermDropout,
        draws: bool = False,
    ) -> None:
        self.data = data
        self.featurizer = featurizer
        self.targets = targets
        self.dropout = dropout
        self.n_rows = len(data)
        self.weight = float(targets.weight_of_each(data.counts).sum())
        self.table = featurizer.table
        self.draws = draws

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterator[Piece]:
        """Give pieces of whole batches."""
        targets_each = 1 if self.targets.values.ndim == 1 else self.targets.width
        size = int(np.clip(self.data.text_bytes / _PIECES, *_PIECE_BYTES))
        for rows in self.data.blocks(rng):
            fitting = min(size * len(rows) // rows.nbytes, _PIECE_TARGETS // targets_each)
            length = cutting.batch * max(1, fitting // cutting.batch)
            for start in range(0, len(rows), length):
                piece = rows.between(start, start + length)
                yield Piece(len(piece), partial(self._load, piece, int(rng.integers(1 << 62))))

    def _load(self, rows: TextRows, seed: int) -> Part:
        dropout = self.dropout
        bags = Ragged(*self.table.bags(rows.texts, dropout.fraction, dropout.long_text, seed))
        dense = None
        if pool := self.featurizer.pool:
            dense, bags = _with_pool(pool, rows.texts.strings(), bags, self.n_rows, seed)
        if self.draws:
            answers = self.targets.drawn(rows.codes, np.random.default_rng([seed, 1]))
        else:
            answers = self.targets.of(rows.codes)
        return as_part(rows, dense, [bags] * self.featurizer.tables_each, answers)

    @cached_property
    def _sample(self) -> Part:
        rows = self.data.sample(_PIECE_BYTES[1], _SAMPLE_ROWS)
        pool = self.featurizer.pool
        dense = pool.vectors(rows.texts.strings()) if pool else None
        return as_part(
            rows, dense, self.featurizer.entries(rows.texts), self.targets.of(rows.codes)
        )

    def sample(self) -> Part:
        """Return a few rows."""
        return self._sample
