"""What a `TextEncoder` holds: a table, and how a text's vector is made from it."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self, cast

import numpy as np

from fastmlp._util.ragged import cut_slices, lengths_of
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.vectors._subwords import Subwords
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.network._labels import Array, Floats
from fastmlp.pretrained._opening import document_counts, open_embeddings, saved_setting
from fastmlp.pretrained._pieces import PieceTokenizer
from fastmlp.pretrained._pool import Pool, unit_rows
from fastmlp.pretrained._words import WordSplitter, rough_order
from fastmlp.text._tfidf.counting import idf

# A thread's slice has about this many characters.
_SLICE_CHARACTERS = 1 << 16
# A text costs as much as this many characters more than it has.
_TEXT_OVERHEAD = 60


@dataclass(frozen=True, eq=False)
class Encoding:
    """The table that the setting `source` gave. A fit adds its rows' `weights` and a `centre`."""

    source: Any
    pool: Pool
    normalize: bool = True
    max_tokens: int | None = None
    subwords: Subwords | None = None
    weights: Floats | None = None
    centre: Floats | None = None
    # Whether unknown tokens count towards `max_tokens`. They do in files that lack this field.
    counts_unknown: bool = False

    @classmethod
    def open(cls, source: Any) -> Self:
        """Read a pretrained model, or word vectors."""
        opened = open_embeddings(source)
        return cls(source, opened.pool(), opened.normalize, opened.max_tokens, opened.subwords)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.pool.width

    def is_from(self, source: Any) -> bool:
        """Return whether this setting would give the same table."""
        is_path = isinstance(source, str) or hasattr(source, "__fspath__")
        return source is self.source or (
            is_path and saved_setting(source) == saved_setting(self.source)
        )

    def _add_unseen(
        self, subwords: Subwords, texts: list[str], sums: Floats, totals: Array
    ) -> None:
        """Add the words that only their subwords give a vector. They count as the rarest do."""
        unknown = list(map(cast(WordSplitter, self.pool.splitter).unknown_words, texts))
        owners = np.repeat(np.arange(len(texts)), lengths_of(unknown))
        weight = 1 if self.weights is None else self.weights.max()
        for block, rows, counts in subwords.sums(list(chain.from_iterable(unknown))):
            np.add.at(sums, owners[block], weight * rows / np.maximum(counts, 1))
            np.add.at(totals, owners[block], weight * rows.any(axis=1))

    def means(self, texts: list[str]) -> tuple[Floats, Array]:
        """Return each text's weighted mean of rows, and whether it has any."""
        if self.max_tokens:
            tokenizer = cast(PieceTokenizer, self.pool.splitter)
            bags = tokenizer.of_starts(texts, self.max_tokens, self.counts_unknown)
        else:
            bags = self.pool.splitter.of_texts(texts)
        totals = bags.lengths
        if self.weights is not None:
            bags = bags._replace(values=self.weights[bags.members])
            totals = np.diff(np.append(0, bags.values.cumsum(dtype=float))[bags.offsets])
        sums = self.pool.sums(bags)
        totals = totals.astype(np.float32)
        if self.subwords:
            self._add_unseen(self.subwords, texts, sums, totals)
        sums /= np.where(totals > 0, totals, 1)[:, None]
        return sums, totals > 0

    def vectors(self, texts: list[str], normalize: bool, workers: int) -> tuple[Floats, int]:
        """Return a row for each text, and how many are zeros since nothing in them is known."""
        vectors = np.empty((len(texts), self.pool.width), np.float32)
        blanks = list[int]()

        def fill(_: int, part: slice) -> int:
            means, is_known = self.means(texts[part])
            if self.centre is not None:
                means -= self.centre
                means[~is_known] = 0
            vectors[part] = unit_rows(means) if normalize else means
            return len(means) - int(is_known.sum())

        parts = cut_slices(lengths_of(texts), _SLICE_CHARACTERS, _TEXT_OVERHEAD)
        run_slices(fill, parts, workers, blanks.append)
        return vectors, sum(blanks)

    def fitted(self, texts: list[str], workers: int) -> Self:
        """Return the encoding with weights and a centre from these texts. It cuts none short."""
        counts = document_counts(self.pool.splitter, texts)
        weights = idf(counts / len(texts), len(texts)).astype(np.float32)
        weighted = replace(self, weights=weights, centre=None, max_tokens=None, normalize=True)
        total = np.zeros(self.pool.width)
        n_known = 0

        def collect(found: tuple[Floats, Array]) -> None:
            nonlocal total, n_known
            total = total + found[0].sum(axis=0, dtype=float)
            n_known = n_known + found[1].sum()

        parts = cut_slices(lengths_of(texts), _SLICE_CHARACTERS, _TEXT_OVERHEAD)
        run_slices(lambda _, part: weighted.means(texts[part]), parts, workers, collect)
        return replace(weighted, centre=(total / n_known).astype(np.float32))

    def _in_rough_order(self) -> Self:
        """Return the same encoding, with nothing left of the order in which words occurred."""
        splitter, weights, subwords = self.pool.splitter, self.weights, self.subwords
        if not isinstance(splitter, WordSplitter):
            return self
        order = rough_order(splitter.hashes).astype(np.int32)
        pool = replace(self.pool, splitter=splitter.keeping(order), rows=self.pool.rows[order])
        if weights is not None:
            weights = weights[order]
        if subwords and subwords.buckets is not None:
            by_number = np.argsort(subwords.buckets)
            subwords = Subwords(
                subwords.rule, subwords.rows[by_number], subwords.buckets[by_number]
            )
        return replace(self, pool=pool, weights=weights, subwords=subwords)

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file or a pickle holds."""
        saved = self._in_rough_order()
        plain = fields_to_plain(saved) | {"source": saved_setting(saved.source)}
        if subwords := saved.subwords:
            plain["subwords"] = subwords.to_plain()
        return plain | {"pool": saved.pool.to_plain()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        parts: dict[str, Any] = {"pool": Pool.from_plain(plain["pool"])}
        if subwords := plain["subwords"]:
            parts["subwords"] = Subwords.from_plain(subwords)
        encoding: Self = fields_from_plain(cls, {"counts_unknown": True} | plain | parts)
        if encoding.weights is not None and len(encoding.weights) != len(encoding.pool.rows):
            raise ValueError("the weights do not fit the table")
        encoding.vectors(["a"], True, 1)  # checks the other parts
        return encoding
