"""The counts that Phrases keeps."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.phrases import MAX_PHRASE_BYTES, count_pairs
from fastmlp._native.words import NO_WORD, SENTENCE_END, WordTable
from fastmlp._util.checks import warn
from fastmlp.io._formats.model_file import Tensors
from fastmlp.text._encoded_text import WORD_ARRAYS, EncodedText
from fastmlp.text._vocabulary import words_of

_BLOCK = 1 << 14


class PairCounts(Mapping[str, int]):
    """A read-only dict of how often each word and each joined pair occurred."""

    def __init__(self) -> None:
        self.table = WordTable()

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[str]:
        return map(str, words_of(self.table, np.arange(len(self.table), dtype=np.uint32)))

    def __getitem__(self, key: str) -> int:
        if not (isinstance(key, str) and (count := self.table.count_of(key))):
            raise KeyError(key)
        return count

    def to_plain(self) -> Tensors:
        """Return the words' bytes, offsets and counts."""
        return dict(zip(WORD_ARRAYS, self.table.to_arrays(), strict=True))

    @classmethod
    def from_plain(cls, arrays: Tensors) -> Self:
        """Undo `to_plain`."""
        counts = cls()
        counts.table.add_arrays(*(arrays[name] for name in WORD_ARRAYS))
        return counts

    def __getstate__(self) -> Tensors:
        return self.to_plain()

    def __setstate__(self, arrays: Tensors) -> None:
        self.table = self.from_plain(arrays).table


def counted(
    earlier: WordTable, text: EncodedText, delimiter: str, connectors: frozenset[str], most: int
) -> WordTable:
    """Return the earlier counts with those of a text, keeping at most `most` entries."""
    vocabulary, words = text.vocabulary, WordTable()
    if vocabulary.seen.distinct > len(vocabulary) or text.n_shards > 1:
        raise ValueError(
            "phrases need every word, and this corpus lacks the rare ones or is divided among "
            "ranks; give the text itself"
        )
    words.merge(vocabulary.table, vocabulary.by_rank)  # so that an id is a rank
    if np.any(words.prefixes(np.arange(len(words), dtype=np.uint32)) >> 8 == 0xFF):
        raise TypeError("phrases are made of str tokens, and this corpus has integers")
    is_connector, found = np.zeros(len(words), np.uint8), words.find(list(connectors))
    is_connector[found[found != NO_WORD]] = 1

    full_words = WordTable()
    full_words.merge(words, np.flatnonzero(is_connector == 0).astype(np.uint32))
    table, most_lost = _pruned(earlier, 0), 0
    table.merge(full_words, np.arange(len(full_words), dtype=np.uint32))
    for ids in _blocks(text, is_connector):
        count_pairs(table, words, is_connector, delimiter.encode(), ids)
        if len(table) > most:
            least = _floor(table, most)
            table, most_lost = _pruned(table, least + 1), most_lost + least
    if not most_lost:
        return table

    # An entry that was forgotten and then came back has too low a count, so all are counted again.
    exact = np.zeros(len(table), np.int64)
    _add_counts(exact, table, earlier)
    _add_counts(exact, table, full_words)
    for ids in _blocks(text, is_connector):
        count_pairs(pairs := WordTable(), words, is_connector, delimiter.encode(), ids)
        _add_counts(exact, table, pairs)
    recounted = WordTable()
    recounted.add_arrays(*table.to_arrays()[:2], exact)
    warn(
        f"there are over max_vocab_size={most:,} distinct words and pairs, so the rarest were left "
        f"out; none of those occurs more than {most_lost:,} times"
    )
    return recounted


def _blocks(text: EncodedText, is_connector: NDArray[np.uint8]) -> Iterator[NDArray[np.uint32]]:
    """Yield the text's ids in blocks, so that each pair lies whole in exactly one."""
    for start in range(0, len(text.ids), _BLOCK):
        # A pair that ends in this block may begin before it, at the last full word there.
        lead = min(start, MAX_PHRASE_BYTES)
        ids = text.ids[start - lead : start + _BLOCK]
        while lead and ids[lead - 1] != SENTENCE_END and is_connector[ids[lead - 1]]:
            lead -= 1
        yield ids[max(0, lead - 1) :]


def _add_counts(totals: NDArray[np.int64], kept: WordTable, more: WordTable) -> None:
    """Add the counts in `more` to the totals of those of its entries that are `kept`."""
    spelt, offsets, counts = more.to_arrays()
    ids = kept.find_arrays(spelt, offsets)
    totals[ids[ids != NO_WORD]] += counts[ids != NO_WORD]


def _floor(table: WordTable, most: int) -> int:
    """Return the count up to which entries must go, to leave room for a quarter more."""
    counts, kept = table.counts(), most * 3 // 4
    return int(np.partition(counts, -kept - 1)[-kept - 1])


def _pruned(table: WordTable, least: int) -> WordTable:
    kept = WordTable()
    kept.merge(table, np.flatnonzero(table.counts() >= least).astype(np.uint32))
    return kept
