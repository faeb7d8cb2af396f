"""Counts and encodes a corpus in one reading.

Each thread numbers words in a table of its own. When the text ends, the tables are merged in
the order of the text and the stored ids are rewritten as ranks: most frequent first, ties by
first appearance. So the result depends on neither the threads nor the kind of source.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.words import SENTENCE_END, Encoder, WordTable
from fastmlp._threads import run_slices
from fastmlp.text._id_file import IdFile, Ids
from fastmlp.text._integers import Block, IntegerSequences
from fastmlp.text._vocabulary import Vocabulary

_BLOCK_IDS = 1 << 17


class _Block(NamedTuple):
    """A stretch of the id file, and the table whose ids it holds."""

    start: int
    stop: int
    table: WordTable
    table_size: int  # words in the table once this block was encoded


class CorpusEncoder:
    """Fills an id file from text or sentences, keeping count of the sentences."""

    def __init__(
        self, ids: IdFile, tokenize: bool, workers: int, advance: Callable[[int, str], None]
    ) -> None:
        self.ids, self.tokenize, self.advance = ids, tokenize, advance
        self.encoders = [Encoder(tokenize) for _ in range(workers)]
        self.blocks: list[_Block] = []
        self.n_sentences = self.longest_sentence = 0
        self.last_end = -1  # position of the latest sentence marker
        self.most_tokens: int | None = None

    def add_text(self, blocks: Iterable[bytes], most_tokens: int | None = None) -> None:
        """Encode blocks of UTF-8 on every thread, cutting sentences after `most_tokens`."""
        self.most_tokens = most_tokens

        def encode(worker: int, block: bytes) -> tuple[Ids, WordTable, int]:
            self.encoders[worker].add_lines(block)
            return _drain(self.encoders[worker])

        run_slices(encode, blocks, len(self.encoders), lambda encoded: self._store(*encoded))

    def add_integers(self, sequences: IntegerSequences) -> None:
        """Encode arrays on every thread."""

        def encode(worker: int, block: Block) -> tuple[Ids, WordTable, int]:
            self.encoders[worker].add_integers(*block)
            return _drain(self.encoders[worker])

        blocks = sequences.blocks()
        run_slices(encode, blocks, len(self.encoders), lambda encoded: self._store(*encoded))
        self.n_sentences = len(sequences)

    def add_sentences(self, sentences: Iterable[Any]) -> None:
        """Encode strings, or sequences of tokens, on this thread: they are Python objects."""
        encoder, count = self.encoders[0], 0
        for count, sentence in enumerate(sentences, 1):
            try:
                self._add_sentence(encoder, sentence, first=count == 1)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"the sentence at index {count - 1}: {error}") from error.__cause__
            if len(encoder) >= _BLOCK_IDS:
                self._store(*_drain(encoder))
        self._store(*_drain(encoder))
        self.n_sentences = count  # empty ones too, as len(sentences) has it

    def _add_sentence(self, encoder: Encoder, sentence: Any, first: bool) -> None:
        if isinstance(sentence, str):
            text = sentence.removeprefix("\ufeff") if first else sentence
            encoder.add_lines(text.encode().replace(b"\r", b"\n") + b"\n")
        elif isinstance(sentence, bytes | bytearray | dict) or not hasattr(sentence, "__iter__"):
            hint = " (paths go in a list)" * hasattr(sentence, "__fspath__")
            raise TypeError(f"expected a str or a list of tokens, not {sentence!r:.60}{hint}")
        elif self.tokenize:
            raise TypeError("tokenize=True takes raw text, but this is already split into tokens")
        else:
            encoder.add_sentence(sentence.tolist() if type(sentence) is np.ndarray else sentence)

    def _store(self, ids: Ids, table: WordTable, table_size: int) -> None:
        start = self.ids.size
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
        self.blocks.append(_Block(start, start + len(ids), table, table_size))
        self.advance(len(ids) - len(ends), "")

    def finish(self) -> Vocabulary:
        """Merge the tables and rewrite the stored ids as ranks."""
        words = WordTable()
        merged_ids = {
            encoder.words: np.empty(len(encoder.words), np.uint32) for encoder in self.encoders
        }
        done = dict.fromkeys(merged_ids, 0)
        for _, _, table, size in self.blocks:
            new = np.arange(done[table], size, dtype=np.uint32)
            merged_ids[table][done[table] : size] = words.merge(table, new)
            done[table] = size

        vocabulary = Vocabulary(words, words.counts())
        # The marker is above every id, so clipping sends it to the entry added here.
        renumbering = {
            table: np.append(vocabulary.ranks[ids], np.uint32(SENTENCE_END))
            for table, ids in merged_ids.items()
        }

        def renumber(worker: int, block: _Block) -> None:
            ids = self.ids.read(block.start, block.stop)
            self.ids.write(block.start, renumbering[block.table].take(ids, mode="clip"))

        run_slices(renumber, self.blocks, len(self.encoders))
        return vocabulary


def _cut(ids: Ids, begun: int, most: int) -> Ids:
    """Put markers into sentences of more than `most` tokens. The first has `begun` already."""
    edges = np.concatenate([[-1 - begun], np.flatnonzero(ids == SENTENCE_END), [len(ids)]])
    long = np.flatnonzero(np.diff(edges) - 1 > most).tolist()
    cuts = [np.arange(edges[k] + 1 + most, edges[k + 1], most) for k in long]
    return np.insert(ids, np.concatenate(cuts), SENTENCE_END) if cuts else ids


def _drain(encoder: Encoder) -> tuple[Ids, WordTable, int]:
    return encoder.take(), encoder.words, len(encoder.words)
