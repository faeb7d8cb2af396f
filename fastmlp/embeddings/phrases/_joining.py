"""Joins known phrases in sentences."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

from fastmlp._native.phrases import MAX_PHRASE_BYTES, join_phrases
from fastmlp._util.checks import check_real
from fastmlp._util.frames import python_values
from fastmlp.embeddings._gensim3 import refuse_gensims_pickle
from fastmlp.io._formats.model_file import Saveable, Tensors, check_known, pack_json, unpack_json

PhraseScores = dict[str, float]
# For a phrase that can be cut in several places: the score of each (first, last) that makes it.
Splits = dict[str, dict[tuple[str, str], float]]

# How many items are read to tell a list of tokens from a list of texts.
_SAMPLED_ITEMS = 20
_FROZEN_SETTINGS = ("threshold", "min_count", "delimiter")


def _tokens(sentence: Any) -> Any:
    return sentence.split() if isinstance(sentence, str) else sentence


def check_delimiter(delimiter: object) -> None:
    """Raise unless this can join a phrase's words."""
    if not isinstance(delimiter, str) or len(delimiter.encode()) > MAX_PHRASE_BYTES:
        raise TypeError(f"delimiter must be a short str, not {delimiter!r:.60}")


def checked_connectors(given: Iterable[str]) -> frozenset[str]:
    """Return the connector words as a set."""
    words = frozenset(given)
    if isinstance(given, str) or not all(isinstance(word, str) for word in words):
        raise TypeError(f"connector_words must be a set of str, not {given!r:.60}")
    return words


class Joining(Saveable):
    """The base of Phrases and FrozenPhrases, which joins their phrases in sentences."""

    threshold: float
    min_count: int
    delimiter: str
    connector_words: frozenset[str]

    def _phrases(self) -> tuple[PhraseScores, Splits]:
        raise NotImplementedError

    def _adopt(self, other: Joining) -> tuple[PhraseScores, Splits]:
        """Take another's settings, and return its phrases."""
        self.threshold, self.min_count = other.threshold, other.min_count
        self.delimiter, self.connector_words = other.delimiter, frozenset(other.connector_words)
        return other._phrases()

    def _join(self, tokens: Any, found: list[tuple[int, float]] | None = None) -> list[str]:
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(f"a sentence must be a list of tokens, not {tokens!r:.60}")
        return join_phrases(
            tokens if type(tokens) is list else list(tokens),
            *self._phrases(),
            frozenset(self.connector_words),
            self.delimiter,
            self.threshold,
            found,
        )

    def __getitem__(self, sentence: Iterable[Any]) -> Any:
        """Join the phrases of a list of tokens or, as they are read, of each sentence of a corpus.

        A corpus holds lists of tokens, or strings, which are split at spaces.
        """
        if isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable):
            return self._join(sentence)
        items = iter(values := python_values(sentence))
        head = list(itertools.islice(items, 1))
        if head and isinstance(head[0], str):
            head += itertools.islice(items, _SAMPLED_ITEMS)
        # Starting some iterables again would be slow, or lose what was just read.
        whole = sentence if isinstance(sentence, list) else itertools.chain(head, items)
        if not head or (isinstance(head[0], str) and not self._are_texts(head)):
            return self._join(whole)
        if items is sentence:
            return (self._join(_tokens(item)) for item in whole)
        return JoinedSentences(self, sentence if values is sentence else list(whole))

    def _are_texts(self, items: list[Any]) -> bool:
        """Return whether most strings have more words than a token of this model could."""
        if " " not in "".join(map(str, items)):
            return False
        lengths = sorted(len(str(item).split()) for item in items if item != "")
        if (usual := lengths[(len(lengths) - 1) // 2]) < 2:
            return False
        return all(phrase.count(" ") + 1 < usual for phrase in self._phrases()[0])

    def analyze_sentence(self, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """Yield each token of ``self[sentence]`` with its score: None unless it is a phrase."""
        found: list[tuple[int, float]] = []
        tokens, scores = self._join(sentence, found), dict(found)
        return ((token, scores.get(at)) for at, token in enumerate(tokens))

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> PhraseScores:
        """Return the phrases that occur in these lists of tokens, with their scores."""
        scored = itertools.chain.from_iterable(
            map(self.analyze_sentence, map(_tokens, python_values(sentences)))
        )
        return {token: score for token, score in scored if score is not None}


class JoinedSentences:
    """A corpus with its phrases joined. It can be read as often as the corpus can."""

    def __init__(self, phrases: Joining, sentences: Any) -> None:
        self._phrases, self._sentences = phrases, sentences

    def __iter__(self) -> Iterator[list[str]]:
        yield from self._phrases[map(_tokens, self._sentences)]

    def __bool__(self) -> bool:
        return bool(self._sentences)

    def __len__(self) -> int:
        return len(self._sentences)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return JoinedSentences(self._phrases, self._sentences[index])
        return next(self._phrases[iter([_tokens(self._sentences[index])])])


class FrozenPhrases(Joining):
    """The phrases that a `Phrases` has found, without its counts: small, and quick to save.

    It joins phrases exactly as that model did.

    Parameters
    ----------
    phrases_model : Phrases
        The model.

    Attributes
    ----------
    phrasegrams : dict
        Each phrase's score. Delete a phrase, or add one with a score above `threshold`.
    threshold, min_count, delimiter, connector_words
        As in the model.
    """

    _saved_as = "FrozenPhrases"

    def __init__(self, phrases_model: Joining) -> None:
        if not isinstance(phrases_model, Joining):
            raise TypeError(f"expected a fastmlp Phrases, not {phrases_model!r:.60}")
        scores, self._splits = self._adopt(phrases_model)
        self.phrasegrams = dict(scores)

    def _phrases(self) -> tuple[PhraseScores, Splits]:
        return self.phrasegrams, self._splits

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        check_delimiter(self.delimiter)
        check_real("threshold", self.threshold, -math.inf)
        if not all(isinstance(phrase, str) for phrase in self.phrasegrams):
            raise TypeError("the keys of phrasegrams must be joined phrases, such as 'new_york'")
        connectors = sorted(checked_connectors(self.connector_words))
        splits = [[phrase, list(ways.items())] for phrase, ways in self._splits.items()]
        scores = {phrase: float(score) for phrase, score in self.phrasegrams.items()}
        state = {name: getattr(self, name) for name in _FROZEN_SETTINGS}
        return state, {"phrases": pack_json([scores, splits, connectors])}

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        check_known(state, _FROZEN_SETTINGS, "setting")
        frozen: Self = cls.__new__(cls)
        frozen.phrasegrams, splits, connectors = unpack_json(tensors["phrases"])
        frozen._splits = {phrase: {tuple(ends): s for ends, s in ways} for phrase, ways in splits}
        frozen.connector_words = frozenset(connectors)
        frozen.threshold, frozen.min_count = state["threshold"], state["min_count"]
        frozen.delimiter = state["delimiter"]
        return frozen

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_gensims_pickle(state, "scoring")
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"<FrozenPhrases: {len(self.phrasegrams):,} phrases, threshold={self.threshold}>"


Phraser = FrozenPhrases
