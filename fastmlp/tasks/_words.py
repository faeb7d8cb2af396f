"""Splits text into the keys of word vectors."""

from collections.abc import Iterable
from string import punctuation
from struct import pack
from typing import Any, Self

import numpy as np

from fastmlp._native.words import SENTENCE_END, Encoder
from fastmlp.tasks._splitting import Bags, Ids, Remembered, as_bags

_JOINERS = "\u200c\u200d"


class WordSplitter:
    """The `Splitter` for vectors that have these `keys`.

    A vector file does not say how its corpus was split, but its keys show it. So what stands
    between spaces is taken as it is, or else without the punctuation around it, if that is a key.
    Anything else is tokenized, as a corpus is with ``tokenize=True``.
    """

    def __init__(self, keys: Iterable[Any]) -> None:
        self.keys = list(map(str, keys))
        self._row_of = dict(zip(self.keys[::-1], range(len(self.keys) - 1, -1, -1), strict=True))
        spelt = "".join(self.keys)
        self._keeps_joiners = any(joiner in spelt for joiner in _JOINERS)
        self._known, self._unknown = Remembered(self._rows_in), Remembered(self._unknown_in)

    @property
    def n_rows(self) -> int:
        """The rows that the table must have."""
        return len(self.keys)

    def _words_in(self, chunk: str) -> list[Any]:
        for form in (chunk, chunk.strip(punctuation)):
            if form in self._row_of:
                return [form]
        encoder = Encoder(True, self._keeps_joiners)
        encoder.add_lines(chunk.encode(errors="replace"))
        ids = encoder.take()
        return encoder.words.keys(ids[ids != SENTENCE_END])

    def _rows_in(self, chunk: str) -> bytes:
        rows = [self._row_of[word] for word in self._words_in(chunk) if word in self._row_of]
        return pack(f"{len(rows)}i", *rows)

    def _unknown_in(self, chunk: str) -> list[str]:
        return [word for word in self._words_in(chunk) if word not in self._row_of]

    def of_texts(self, texts: list[str]) -> Bags:
        """Return the rows of each text's known words."""
        return as_bags([b"".join(map(self._known.__getitem__, text.split())) for text in texts])

    def unknown_words(self, text: str) -> list[str]:
        """Return the words that `of_texts` leaves out."""
        return [word for chunk in text.split() for word in self._unknown[chunk]]

    def keeping(self, rows: Ids) -> Self:
        """Return the splitter for a table of only these rows."""
        return type(self)(self.keys[row] for row in rows.tolist())

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        return {"kind": "words", "keys": np.array(self.keys, object)}
