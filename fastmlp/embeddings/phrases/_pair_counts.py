"""The counts that Phrases keeps."""

from collections.abc import Iterator, Mapping

import numpy as np

from fastmlp._checks import warn
from fastmlp._native.phrases import MAX_PHRASE_BYTES, count_pairs
from fastmlp._native.words import SENTENCE_END, WordTable
from fastmlp.io._model_file import Tensors
from fastmlp.text._corpus import WORD_ARRAYS, Corpus

_BLOCK = 1 << 14


class PairCounts(Mapping[str, int]):
    """A read-only dict of how often each word and each joined pair occurred."""

    def __init__(self) -> None:
        self._table = WordTable()

    def _add(self, corpus: Corpus, delimiter: str, connectors: frozenset[str], most: int) -> None:
        """Count a corpus, keeping at most `most` entries. A failure changes nothing."""
        vocabulary, words = corpus._vocabulary, WordTable()
        if vocabulary.seen.distinct > len(vocabulary) or corpus._team.size > 1:
            raise ValueError(
                "phrases need every word, and this corpus lacks the rare ones or is divided among "
                "ranks; give the text itself"
            )
        words.merge(vocabulary.table, vocabulary.by_rank)  # so that an id is a rank
        if np.any(words.prefixes(np.arange(len(words), dtype=np.uint32)) >> 8 == 0xFF):
            raise TypeError("phrases are made of str tokens, and this corpus has integers")
        is_connector = np.zeros(len(words), np.uint8)
        is_connector[vocabulary.find(list(connectors))[1]] = 1

        table, forgotten = _pruned(self._table, 0), 0
        table.merge(words, np.flatnonzero(is_connector == 0).astype(np.uint32))
        for start in range(0, len(corpus._ids), _BLOCK):
            # A pair that ends in this block may begin before it, at the last full word there.
            lead = min(start, MAX_PHRASE_BYTES)
            ids = corpus._ids[start - lead : start + _BLOCK]
            while lead and ids[lead - 1] != SENTENCE_END and is_connector[ids[lead - 1]]:
                lead -= 1
            count_pairs(table, words, is_connector, delimiter.encode(), ids[max(0, lead - 1) :])
            if len(table) > most:
                forgotten = max(forgotten, least := _floor(table, most))
                table = _pruned(table, least + 1)
        self._table = table
        if forgotten:
            warn(
                f"there are over max_vocab_size={most:,} distinct words and pairs, so those seen "
                f"up to {forgotten:,} times were forgotten on the way, and some counts are too low"
            )

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[str]:
        table = self._table
        for start in range(0, len(table), _BLOCK):
            ids = np.arange(start, min(start + _BLOCK, len(table)), dtype=np.uint32)
            yield from map(str, table.keys(ids))

    def __getitem__(self, key: str) -> int:
        if not (isinstance(key, str) and (count := self._table.count_of(key))):
            raise KeyError(key)
        return count

    def __getstate__(self) -> Tensors:
        return dict(zip(WORD_ARRAYS, self._table.to_arrays(), strict=True))

    def __setstate__(self, arrays: Tensors) -> None:
        self._table = WordTable()
        self._table.add_arrays(*(arrays[name] for name in WORD_ARRAYS))


def _floor(table: WordTable, most: int) -> int:
    """Return the count up to which entries must go, to leave room for a quarter more."""
    counts, kept = table.counts(), most * 3 // 4
    return int(np.partition(counts, -kept - 1)[-kept - 1])


def _pruned(table: WordTable, least: int) -> WordTable:
    kept = WordTable()
    kept.merge(table, np.flatnonzero(table.counts() >= least).astype(np.uint32))
    return kept
