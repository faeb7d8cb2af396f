"""Counts and encodes a corpus in one reading.

Each thread numbers words in a table of its own, and begins another when that one is full. When
the text ends, the tables are added up and the stored ids are rewritten as ranks: most frequent
first, ties by first appearance. So the result depends on neither the threads nor the source's kind.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.words import NO_WORD, SENTENCE_END, Encoder, Sentences, WordTable
from fastmlp._util.frames import is_frame
from fastmlp._util.threads import run_slices
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.text import _counting
from fastmlp.text._sources import IntegerBlock, IntegerSequences
from fastmlp.text._vocabulary import Vocabulary, WordIds

# The id of a word that was not kept. Like the sentence marker, it is above every rank.
DROPPED = SENTENCE_END - 1
_BATCH_BYTES = 1 << 19


class _Encoded(NamedTuple):
    ids: WordIds
    table: WordTable
    table_size: int  # words in the table once these ids were encoded
    table_is_full: bool


class _IdRange(NamedTuple):
    """A stretch of the id file."""

    start: int
    stop: int
    table_size: int


class CorpusEncoder:
    """Fills an id file from text or sentences, keeping count of the sentences."""

    def __init__(
        self,
        ids: ArrayFile,
        tokenize: bool,
        keep_joiners: bool,
        workers: int,
        folder: PathLike | None,
        advance: Callable[[int, str], None],
    ) -> None:
        self.ids, self.tokenize, self.advance = ids, tokenize, advance
        self.new_encoder = partial(Encoder, tokenize, keep_joiners)
        self.encoders = [self.new_encoder() for _ in range(workers)]
        self.table_bytes = _counting.TABLE_BYTES // workers
        self.spilled = _counting.SpilledTables(folder)
        # The stretches of the id file that each table numbered, for tables in memory and on disk.
        self.blocks: dict[WordTable, list[_IdRange]] = {}
        self.spilled_blocks: list[list[_IdRange]] = []
        self.n_tokens = self.n_sentences = self.longest_sentence = 0
        self.last_end = -1  # position of the latest sentence marker
        self.most_tokens: int | None = None

    def add_text(self, blocks: Iterable[bytes], most_tokens: int | None = None) -> None:
        """Encode blocks of UTF-8 on every thread, cutting sentences after `most_tokens`."""
        self.most_tokens = most_tokens

        def encode(worker: int, block: bytes) -> _Encoded:
            self.encoders[worker].add_lines(block)
            return self._drain(worker)

        run_slices(encode, blocks, len(self.encoders), self._store)

    def add_integers(self, sequences: IntegerSequences) -> None:
        """Encode arrays on every thread."""

        def encode(worker: int, block: IntegerBlock) -> _Encoded:
            self.encoders[worker].add_integers(*block)
            return self._drain(worker)

        blocks = sequences.blocks()
        run_slices(encode, blocks, len(self.encoders), self._store)
        self.n_sentences = len(sequences)

    def add_sentences(self, sentences: Iterable[Any]) -> None:
        """Copy out strings, or sequences of tokens, and encode them on every thread."""
        count, before = 0, self.n_sentences

        def batches() -> Iterator[Sentences]:
            nonlocal count
            batch, usual = Sentences(), None if self.tokenize else list
            for count, given in enumerate(sentences, 1):
                try:
                    size = batch.add(given if type(given) is usual else self._checked(given, count))
                except (TypeError, ValueError) as error:
                    kind = TypeError if isinstance(error, TypeError) else ValueError
                    raise kind(f"the sentence at index {count - 1}: {error}") from error.__cause__
                if size >= _BATCH_BYTES:
                    yield batch
                    batch = Sentences()
            yield batch

        def encode(worker: int, batch: Sentences) -> _Encoded:
            self.encoders[worker].add_sentences(batch)
            return self._drain(worker)

        run_slices(encode, batches(), len(self.encoders), self._store)
        self.n_sentences = before + count  # empty ones too, as len(sentences) has it

    def _checked(self, sentence: Any, number: int) -> Any:
        if isinstance(sentence, str):
            text = sentence.removeprefix("\ufeff") if number == 1 else sentence
            return text.encode() + b"\n"
        if isinstance(sentence, bytes | bytearray | dict) or not hasattr(sentence, "__iter__"):
            hint = " (paths go in a list)" if hasattr(sentence, "__fspath__") else ""
            raise TypeError(f"expected a str or a list of tokens, not {sentence!r:.60}{hint}")
        if is_frame(sentence):  # Its column names would be taken for tokens.
            raise TypeError(
                "a data frame is not a sentence; join the frames into one, as with pandas.concat"
            )
        if self.tokenize:
            raise TypeError("tokenize=True takes raw text, but this is already split into tokens")
        return sentence.tolist() if type(sentence) is np.ndarray else sentence

    def _drain(self, worker: int) -> _Encoded:
        encoder = self.encoders[worker]
        if full := encoder.words.nbytes > self.table_bytes:
            self.encoders[worker] = self.new_encoder()
        return _Encoded(encoder.take(), encoder.words, len(encoder.words), full)

    def _store(self, encoded: _Encoded) -> None:
        ids, start = encoded.ids, len(self.ids)
        if len(ids) and ids[0] == SENTENCE_END and self.last_end == start - 1:
            ids = ids[1:]  # it would end an empty sentence
        if self.most_tokens:
            ids = _cut(ids, start - self.last_end - 1, self.most_tokens)
        ends = start + np.flatnonzero(ids == SENTENCE_END)
        if len(ends):
            lengths = np.diff(ends, prepend=self.last_end) - 1
            self.longest_sentence = max(self.longest_sentence, int(lengths.max()))
            self.n_sentences += len(ends)
            self.last_end = int(ends[-1])
        self.ids.write(start, ids)
        block = _IdRange(start, start + len(ids), encoded.table_size)
        self.blocks.setdefault(encoded.table, []).append(block)
        if encoded.table_is_full:
            self._spill(encoded.table)
        self.n_tokens += len(ids) - len(ends)
        self.advance(len(ids) - len(ends), "")

    def _spill(self, table: WordTable) -> None:
        blocks = self.blocks.pop(table)
        starts, _, sizes = np.array(blocks, np.int64).T
        new = np.diff(sizes, prepend=0)
        # A word's exact first position is not known. These fall in the right blocks, in order.
        self.spilled.add(table, np.arange(len(table)) + np.repeat(starts - (sizes - new), new))
        self.spilled_blocks.append(blocks)

    def finish(self, wanted: _counting.Wanted, gather: _counting.Gather) -> Vocabulary:
        """Add up the tables and rewrite the stored ids as ranks."""
        workers, self.encoders = len(self.encoders), []
        while self.blocks:
            self._spill(next(iter(self.blocks)))
        vocabulary = self.spilled.vocabulary(wanted, gather)

        def renumber(ranks: WordIds, worker: int, block: _IdRange) -> None:
            self.ids.write(block.start, ranks.take(self.ids[block.start : block.stop], mode="clip"))

        for number, blocks in enumerate(self.spilled_blocks):
            ids = self.spilled.ids_in(vocabulary.table, number)
            # The marker is above every id, so clipping sends it to the last entry.
            ranks, kept = np.full(len(ids) + 1, DROPPED, np.uint32), np.flatnonzero(ids != NO_WORD)
            ranks[kept], ranks[-1] = vocabulary.ranks[ids[kept]], SENTENCE_END
            run_slices(partial(renumber, ranks), blocks, workers)
        return vocabulary


def _cut(ids: WordIds, begun: int, most: int) -> WordIds:
    """Put markers into sentences of more than `most` tokens. The first has `begun` already."""
    edges = np.concatenate([[-1 - begun], np.flatnonzero(ids == SENTENCE_END), [len(ids)]])
    long = np.flatnonzero(np.diff(edges) - 1 > most).tolist()
    cuts = [np.arange(edges[k] + 1 + most, edges[k + 1], most) for k in long]
    return np.insert(ids, np.concatenate(cuts), SENTENCE_END) if cuts else ids
