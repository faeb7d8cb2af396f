"""The tagger's featurizer: what it knows of a token, and the windows that it reads them through."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tfidf import Splitter
from fastmlp._native.tokens import CHARACTERS, N_KEYS, number_tokens, token_keys
from fastmlp._util.ragged import Ragged, lengths_of
from fastmlp.io._annotations.tokenizer import (
    LINE_BREAKS,
    Offsets,
    Splits,
    Tokenizer,
)
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.io._formats.model_file import check_known

if TYPE_CHECKING:
    from fastmlp.features._token_features import TokenFeatures
    from fastmlp.pretrained._pieces import PieceTokenizer

Ids = NDArray[np.int32]
Keys = NDArray[np.uint64]

# The first rows of every table.
PADDING, UNKNOWN = 0, 1
N_SPECIAL = 2
# At most this many words are learned, and at most this many traits.
MAX_WORDS = 200_000
# The values of `cutting` that keep learned words whole, each with the marks that split other words.
_INNER_MARKS = {"words": "", "words and slashes": "/"}
# The value of `cutting` for the standard tokenizer, which needs no learned words.
STANDARD = "standard"
_NO_SPLITS = Splits()


def keys_of(tokens: list[str], unicode: str = "fixed") -> Keys:
    """Return hashes for each token: of its word, of its pretrained spelling, and of its traits.

    Traits are a token's shapes and affixes.
    """
    return token_keys(tokens, CHARACTERS[unicode], Splitter().compose)


def _commonest(keys: Keys, counts: NDArray[np.int64], least: int) -> Keys:
    distinct, inverse = np.unique(keys, return_inverse=True)
    totals = np.bincount(inverse.ravel(), np.broadcast_to(counts[:, None], keys.shape).ravel())
    best = np.argsort(-totals, kind="stable")[:MAX_WORDS]
    return distinct[np.sort(best[totals[best] >= least])]


def _rows_in(table: Keys, keys: Keys) -> NDArray[np.intp]:
    if not len(table):
        return np.full(keys.shape, UNKNOWN)
    at = np.searchsorted(table, keys)
    return np.where(table.take(at, mode="clip") == keys, at + N_SPECIAL, UNKNOWN)


def _with_plain_line_breaks(tokens: list[str], splits: Splits) -> list[str]:
    """Return the tokens with every kind of line break as a line feed, if the tagger sees those."""
    if "\n" not in splits.whitespace:
        return tokens
    return ["\n" if token in LINE_BREAKS else token for token in tokens]


class Known(NamedTuple):
    """What the tables have for some tokens: a row of `N_KEYS` for each, and weighted `bags`.

    The bags are those of any pretrained pieces, and then those of any features of the user's.
    """

    rows: Ids
    bags: list[Ragged]


@dataclass(eq=False)
class WindowFeaturizer:
    """A window of `radius` tokens on each side. The arrays are the sorted keys of tables' rows."""

    radius: int
    learned: Keys  # words
    pretrained: Keys  # words
    traits: Keys  # shapes and affixes
    unicode: str = "fixed"  # the source of characters' properties
    kind: str = "window"
    cutting: str = "words"  # the default is for models that were saved without this field
    by_sentence: bool = True
    pieces: "PieceTokenizer | None" = None  # of a pretrained token table
    splits: Splits = _NO_SPLITS
    features: "TokenFeatures | None" = None  # the user's own

    def __post_init__(self) -> None:
        check_known([self.cutting], (*_INNER_MARKS, STANDARD), "tokenizer")

    def with_words(self, tokens: Counter[str]) -> Self:
        """Return a copy with the commonest of these words, and the traits that occur twice."""
        keys = keys_of(_with_plain_line_breaks(list(map(str, tokens)), self.splits))
        counts = np.array(list(tokens.values()))
        words = _commonest(keys[:, :1], counts, 1)
        traits = _commonest(keys[:, 2:], counts, 2)
        features = self.features and self.features.with_terms_of(tokens)
        return replace(self, learned=words, traits=traits, features=features)

    def tokenizer(self) -> Tokenizer:
        """Return what cuts raw text as the training data were cut."""
        if self.cutting == STANDARD:
            return Tokenizer(by_sentence=self.by_sentence, splits=self.splits)
        marks = _INNER_MARKS[self.cutting]
        return Tokenizer(self, CHARACTERS[self.unicode], marks, splits=self.splits)

    @cached_property
    def _word_set(self) -> frozenset[int]:
        return frozenset(self.learned.tolist())

    def __contains__(self, token: Any) -> bool:
        return keys_of([token], self.unicode).item(0) in self._word_set

    def look_up(self, sentences: list[list[str]], first: int = 0) -> tuple[Known, NDArray[np.intp]]:
        """Return the table rows of each distinct token, and each token's index among those.

        Both results have one more element at the end, for the padding. `first` is the first
        sentence's number, for messages.
        """
        # The compiled code takes no subclass of list.
        sentences = [
            sentence if type(sentence) is list else list(sentence) for sentence in sentences
        ]
        tokens, token_ids = number_tokens(sentences, first)
        bags = self._feature_bags(tokens)
        tokens = list(map(str, tokens))
        if self.pieces:
            pieces = self.pieces.of_words([*tokens, ""])
            # This weight gives a word's vector about the same length, however many pieces it has.
            weights = np.repeat(pieces.lengths, pieces.lengths).astype(np.float32) ** -0.5
            bags.insert(0, pieces._replace(values=weights))
        keys = keys_of(_with_plain_line_breaks(tokens, self.splits), self.unicode)
        rows = np.full((len(tokens) + 1, N_KEYS), PADDING, np.int32)
        rows[:-1, 0] = _rows_in(self.learned, keys[:, 0])
        rows[:-1, 1] = _rows_in(self.pretrained, keys[:, 1])
        rows[:-1, 2:] = _rows_in(self.traits, keys[:, 2:])
        return Known(rows, bags), token_ids

    def _feature_bags(self, tokens: list[str]) -> list[Ragged]:
        """Return the rows of the tokens' features and of the padding, if there is that table."""
        if not self.features:
            if any(getattr(token, "features", None) for token in tokens):
                raise ValueError(
                    "the tokens have features, and the tagger was trained without any; give each "
                    "token as a string"
                )
            return []
        self.features.check(tokens)
        offsets, places, weights = self.features.bags(tokens)
        rows = np.append(places + N_SPECIAL, np.int32(PADDING))
        return [Ragged(np.append(offsets, len(rows)), rows, np.append(weights, np.float32(1)))]

    def entries_at(self, known: Known, chosen: NDArray[np.intp]) -> list[Ragged]:
        """Return each table's entries for the `chosen` among these tokens."""
        rows = known.rows
        chosen = chosen.reshape(-1)
        entries = [
            Ragged(None, rows[:, 0].take(chosen)),
            Ragged.from_matrix(rows[:, 2:].take(chosen, axis=0)),
        ]
        if len(self.pretrained):
            entries.append(Ragged(None, rows[:, 1].take(chosen)))
        return entries + [bags.take(chosen) for bags in known.bags]

    def entries(self, inputs: list[list[str]]) -> list[Ragged]:
        """Return each table's entries for the window around each token of these sentences."""
        known, token_ids = self.look_up(inputs)
        return self.entries_at(known, token_ids.take(windows(lengths_of(inputs), self.radius)))

    def words(self, text: str) -> Iterator[list[Offsets]]:
        """Cut a raw text into sentences of tokens."""
        return self.tokenizer().sentences(text)

    def to_plain(self) -> dict[str, Any]:
        """Return what a model file holds."""
        pieces = self.pieces and self.pieces.to_plain()
        plain = fields_to_plain(self) | {"pieces": pieces, "splits": fields_to_plain(self.splits)}
        # A release that lacks a field refuses the file, so this one is written only if it is used.
        if features := plain.pop("features"):
            plain["features"] = fields_to_plain(features)
        return plain

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Any:
        """Undo `to_plain`."""
        if plain.get("pieces"):
            # Most taggers have no pretrained table, and their services never load its code.
            from fastmlp.pretrained._pool import splitter_from_plain

            plain = plain | {"pieces": splitter_from_plain(plain["pieces"])}
        if "features" in plain:
            from fastmlp.features._token_features import TokenFeatures

            plain = plain | {"features": fields_from_plain(TokenFeatures, plain["features"])}
        splits = fields_from_plain(Splits, plain.get("splits", {}))
        return fields_from_plain(cls, plain | {"splits": splits})


def follows_of(lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return whether each token continues a sentence."""
    follows = np.ones(lengths.sum() + 1, bool)
    follows[lengths.cumsum() - lengths] = False
    return follows[:-1]


def windows(lengths: NDArray[np.int64], radius: int) -> NDArray[np.intp]:
    """Return the tokens in each token's window. Beyond its sentence it is -1, the padding."""
    gaps = radius * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    tokens = np.arange(len(gaps))
    spaced = np.full(len(gaps) + radius * (len(lengths) + 1), -1)
    spaced[tokens + gaps] = tokens
    return np.lib.stride_tricks.sliding_window_view(spaced, 2 * radius + 1)[tokens + gaps - radius]
