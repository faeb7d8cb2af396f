"""Splits text into the keys of word vectors."""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from string import punctuation
from struct import pack
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import SENTENCE_END, Encoder
from fastmlp._util.ragged import Ragged

Ids = NDArray[np.int32]
Parts = TypeVar("Parts")

_JOINERS = "\u200c\u200d"
# A saved table keeps its keys' order only between blocks of this many.
_KEYS_IN_A_BLOCK = 1000
# A cache of words is emptied when it has this many.
_CACHED_WORDS = 200_000
# A longer word is unlikely to occur again, so it is not cached.
_LONGEST_CACHED = 40


class WordCache(dict[str, Parts], Generic[Parts]):
    """Each word's parts, found once. That is many times faster than cutting whole texts."""

    def __init__(self, cut: Callable[[str], Parts]) -> None:
        self.cut = cut

    def __missing__(self, word: str) -> Parts:
        parts = self.cut(word)
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if len(word) <= _LONGEST_CACHED:
            self[word] = parts
        return parts


def _hash(word: str) -> bytes:
    """Return eight bytes that stand for a word. Saved models hold these, so this never changes."""
    return blake2b(word.encode(errors="surrogatepass"), digest_size=8).digest()


def rough_order(keys: NDArray[Any]) -> NDArray[np.intp]:
    """Return the order in which to save a vocabulary's keys: sorted, within each block.

    A vocabulary lists words of equal count in the order in which they occurred, so its rarest words
    spell out the texts that it came from. The blocks still keep the commonest words first.
    """
    return np.lexsort((keys, np.arange(len(keys)) // _KEYS_IN_A_BLOCK))


class WordSplitter:
    """The `Splitter` for word vectors whose keys have these `hashes`.

    The keys themselves are not kept, since they could reveal the texts that a model learned.

    A vector file does not say how its corpus was tokenized, so its keys decide. A chunk of text
    between spaces is looked up as it is, and then without the punctuation around it. If neither is
    a key, the chunk is tokenized as a corpus is with ``tokenize=True`` and `keep_joiners`.
    """

    def __init__(self, hashes: NDArray[np.uint64], keep_joiners: bool) -> None:
        if hashes.dtype != np.uint64 or hashes.ndim != 1:
            raise ValueError("the hashes of the words are not a list of 64-bit numbers")
        self.hashes, self.keep_joiners = hashes, keep_joiners
        # Of two equal keys, the first has the row.
        backwards = hashes[::-1].astype("<u8").view("V8").tolist()
        self._row_of = dict(zip(backwards, range(len(hashes) - 1, -1, -1), strict=True))
        self._known, self._unknown = WordCache(self._rows_in), WordCache(self._unknown_in)

    @classmethod
    def of(cls, keys: Iterable[Any]) -> Self:
        """Return the splitter for vectors that have these keys."""
        words = list(map(str, keys))
        characters = "".join(words)
        hashes = np.frombuffer(b"".join(map(_hash, words)), "<u8")
        return cls(hashes, any(joiner in characters for joiner in _JOINERS))

    @property
    def n_rows(self) -> int:
        """The rows that the table must have."""
        return len(self.hashes)

    def _words_in(self, chunk: str) -> list[tuple[str, int | None]]:
        """Return the words of what stands between two spaces, and the row of each that has one."""
        for form in (chunk, chunk.strip(punctuation)):
            if (row := self._row_of.get(_hash(form))) is not None:
                return [(form, row)]
        encoder = Encoder(True, self.keep_joiners)
        encoder.add_lines(chunk.encode(errors="replace"))
        ids = encoder.take()
        words = map(str, encoder.words.keys(ids[ids != SENTENCE_END]))
        return [(word, self._row_of.get(_hash(word))) for word in words]

    def _rows_in(self, chunk: str) -> bytes:
        rows = [row for _, row in self._words_in(chunk) if row is not None]
        return pack(f"{len(rows)}i", *rows)

    def _unknown_in(self, chunk: str) -> list[str]:
        return [word for word, row in self._words_in(chunk) if row is None]

    def of_texts(self, texts: list[str]) -> Ragged:
        """Return the rows of each text's known words."""
        rows_in = self._known.__getitem__
        return Ragged.from_bytes([b"".join(map(rows_in, text.split())) for text in texts])

    def unknown_words(self, text: str) -> list[str]:
        """Return the words that `of_texts` leaves out."""
        return [word for chunk in text.split() for word in self._unknown[chunk]]

    def keeping(self, rows: Ids) -> Self:
        """Return the splitter for a table of only these rows."""
        return type(self)(self.hashes[rows], self.keep_joiners)

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {"kind": "hashed_words", "hashes": self.hashes, "keep_joiners": self.keep_joiners}
