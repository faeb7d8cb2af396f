"""What the tagger knows of a token, and the windows that it reads them through."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tokens import N_KEYS, number_tokens, token_keys
from fastmlp.text._tfidf.analysis import compose

Ids = NDArray[np.int32]
Keys = NDArray[np.uint64]

# The first rows of every table.
PADDING, UNKNOWN = 0, 1
N_SPECIAL = 2
N_TRAITS = N_KEYS - 2
MAX_WORDS = 200_000


def keys_of(tokens: list[str]) -> Keys:
    """Return a row for each token: its word, its word as pretrained vectors have it, its traits."""
    return token_keys(tokens, compose)


def _commonest(keys: Keys, counts: NDArray[np.int64], least: int) -> Keys:
    distinct, places = np.unique(keys, return_inverse=True)
    totals = np.bincount(places.ravel(), np.broadcast_to(counts[:, None], keys.shape).ravel())
    best = np.argsort(-totals, kind="stable")[:MAX_WORDS]
    return distinct[np.sort(best[totals[best] >= least])]


def _rows_in(table: Keys, keys: Keys) -> NDArray[np.intp]:
    if not len(table):
        return np.full(keys.shape, UNKNOWN)
    places = np.searchsorted(table, keys)
    return np.where(table.take(places, mode="clip") == keys, places + N_SPECIAL, UNKNOWN)


@dataclass(eq=False)
class Lexicon:
    """The sorted keys of each table's rows: learned words, pretrained words, shapes and affixes."""

    words: Keys
    vectors: Keys
    traits: Keys

    @classmethod
    def learn(cls, tokens: Counter[str], vectors: Keys) -> Self:
        """Take the commonest words, and the traits that occur more than once."""
        keys, counts = keys_of(list(tokens)), np.array(list(tokens.values()))
        return cls(_commonest(keys[:, :1], counts, 1), vectors, _commonest(keys[:, 2:], counts, 2))

    @cached_property
    def _word_set(self) -> frozenset[int]:
        return frozenset(self.words.tolist())

    def __contains__(self, token: str) -> bool:
        return keys_of([token]).item(0) in self._word_set

    def look_up(self, sentences: list[list[str]], first: int = 0) -> tuple[Ids, NDArray[np.intp]]:
        """Return the table rows of each distinct token, and which of those each token is.

        Both end with the padding. `first` is the first sentence's number, for messages.
        """
        tokens, kinds = number_tokens(sentences, first)
        keys, rows = keys_of(tokens), np.full((len(tokens) + 1, N_KEYS), PADDING, np.int32)
        rows[:-1, 0], rows[:-1, 1] = (
            _rows_in(self.words, keys[:, 0]),
            _rows_in(self.vectors, keys[:, 1]),
        )
        rows[:-1, 2:] = _rows_in(self.traits, keys[:, 2:])
        return rows, kinds

    def rows(self, sentences: list[list[str]]) -> Ids:
        """Return each token's table rows, then the padding's."""
        rows, kinds = self.look_up(sentences)
        return rows[kinds]


def windows(lengths: NDArray[np.int64], radius: int) -> NDArray[np.intp]:
    """Return the tokens in each token's window. Beyond its sentence it is -1, the padding."""
    gaps = radius * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    tokens = np.arange(len(gaps))
    spaced = np.full(len(gaps) + radius * (len(lengths) + 1), -1)
    spaced[tokens + gaps] = tokens
    return np.lib.stride_tricks.sliding_window_view(spaced, 2 * radius + 1)[tokens + gaps - radius]
