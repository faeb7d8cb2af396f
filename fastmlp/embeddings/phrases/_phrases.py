"""Finds the pairs of words that occur together more often than chance would have it."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.phrases import split_pairs
from fastmlp._util.checks import check_choice, check_integer, check_real
from fastmlp._util.display import log
from fastmlp.embeddings._gensim3 import refuse_arguments, refuse_gensims_pickle
from fastmlp.embeddings.phrases._joining import (
    FrozenPhrases,
    Joining,
    PhraseScores,
    Splits,
    check_delimiter,
    checked_connectors,
)
from fastmlp.embeddings.phrases._pair_counts import PairCounts, counted
from fastmlp.io._formats.model_file import Tensors, check_known, pack_json, unpack_json
from fastmlp.text._corpus import Corpus, CorpusSource

ENGLISH_CONNECTOR_WORDS = frozenset(
    {"a", "an", "the"}
    | {"and", "or"}
    | {"at", "by", "for", "from", "in", "of", "on", "to", "with", "without"}
)
_SETTINGS = ("min_count", "threshold", "max_vocab_size", "delimiter", "scoring")


def _missing_scoring(**counts: int) -> NoReturn:
    """Stand in for a function of the user's, which a file from gensim names but does not hold."""
    raise ValueError("this model's scoring function was not in its file; set its scoring")


class Phrases(Joining):
    """Learns phrases such as ``new_york`` from counts, and joins them in sentences.

    ``phrases[tokens]`` gives a list with each phrase as one token, and ``phrases[sentences]`` does
    that for a whole corpus, as it is read. Learn again from that result for longer phrases.

    Parameters
    ----------
    sentences : Corpus, or anything that Corpus reads, optional
        Read exactly once.
    min_count : int, default=5
        Rarer pairs are never phrases.
    threshold : float, default=10.0
        A phrase scores above this. It is from -1 to 1 for "npmi".
    max_vocab_size : int, default=40000000
        Past this many distinct words and pairs, the rarest are forgotten, with a warning. The
        counts of the others stay exact.
    delimiter : str, default="_"
        What joins a phrase's words.
    progress_per : int
        Accepted, and without effect.
    scoring : {"default", "npmi"} or callable, default="default"
        "default" is (pair's count - `min_count`) * len(`vocab`) / (the product of its words'
        counts), and "npmi" the normalised pointwise mutual information. Both are gensim's formulas.
        As there, "npmi" can exceed 1 in a second pass, where a pair and an already joined token
        that are spelt alike share one count. A function is given
        `worda_count`, `wordb_count`, `bigram_count`, `len_vocab`, `min_count` and
        `corpus_word_count`.
    connector_words : set of str, optional
        Words that may lie inside a phrase, as in ``bank_of_england``, but not begin or end one.
        `fastmlp.ENGLISH_CONNECTOR_WORDS` is one such set.

    Attributes
    ----------
    vocab : mapping
        The count of each word and each joined pair.
    corpus_word_count : int
        Tokens read in all.

    Examples
    --------
    >>> sentences = [["i", "love", "new", "york"], ["new", "york", "is", "big"]]
    >>> Phrases(sentences, min_count=1, threshold=1)[["in", "new", "york"]]
    ['in', 'new_york']
    """

    _saved_as, _also_opens = "Phrases", ("FrozenPhrases",)

    def __init__(
        self,
        sentences: CorpusSource | None = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40_000_000,
        delimiter: str = "_",
        progress_per: int = 10000,
        scoring: str | Callable[..., float] = "default",
        connector_words: Iterable[str] = frozenset(),
        **unknown: object,
    ) -> None:
        refuse_arguments("Phrases", unknown)
        self.min_count, self.threshold, self.scoring = min_count, threshold, scoring
        self.max_vocab_size, self.delimiter = max_vocab_size, delimiter
        self.connector_words = checked_connectors(connector_words)
        self._check_settings()
        self.vocab, self.corpus_word_count = PairCounts(), 0
        self._known: tuple[object, tuple[PhraseScores, Splits]] | None = None
        if sentences is not None:
            self.add_vocab(sentences)

    def _check_settings(self) -> None:
        check_delimiter(self.delimiter)
        self.max_vocab_size = check_integer("max_vocab_size", self.max_vocab_size, 1)
        check_integer("min_count", self.min_count, 1, 2**62)
        if callable(self.scoring):
            check_real("threshold", self.threshold, -np.inf)
        elif check_choice("scoring", self.scoring, ("default", "npmi")) == "npmi":
            check_real("threshold, with scoring='npmi',", self.threshold, -1, 1)
        elif not check_real("threshold", self.threshold, 0):
            raise ValueError("threshold must be above 0, unless scoring='npmi'")

    def add_vocab(self, sentences: CorpusSource) -> None:
        """Count more text.

        Parameters
        ----------
        sentences : Corpus, or anything that Corpus reads
            Its tokens must be strings.
        """
        corpus = sentences if isinstance(sentences, Corpus) else Corpus(sentences)
        self.vocab.table = counted(
            self.vocab.table,
            corpus.encoded,
            self.delimiter,
            self.connector_words,
            self.max_vocab_size,
        )
        self.corpus_word_count += corpus.n_tokens
        log("phrases: counted {:,} distinct words and pairs", len(self.vocab))

    def export_phrases(self) -> PhraseScores:
        """Return every phrase with its score."""
        return dict(self._phrases()[0])

    def freeze(self) -> FrozenPhrases:
        """Return the phrases alone, which take far less memory than the counts."""
        return FrozenPhrases(self)

    def _phrases(self) -> tuple[PhraseScores, Splits]:
        scoring = self.min_count, self.threshold, self.scoring, self.corpus_word_count
        basis = scoring, self.delimiter, self.connector_words
        if self._known is None or self._known[0] != basis:
            self._check_settings()
            self._known = basis, self._find()
        return self._known[1]

    def _find(self) -> tuple[PhraseScores, Splits]:
        table, mark = self.vocab.table, self.delimiter
        least = 1 if callable(self.scoring) else self.min_count
        ids = split_pairs(table, mark.encode(), least, bool(self.connector_words))
        values = self._score(*table.counts()[ids.T])
        chosen = values > self.threshold
        words: Any = [table.keys(np.ascontiguousarray(column)) for column in ids[chosen].T]
        scores: PhraseScores = {}
        splits: Splits = {}
        for phrase, first, last, score in zip(*words, values[chosen].tolist(), strict=True):
            if self._connects(phrase[len(first) : -len(last)]):
                scores[phrase] = max(score, scores.get(phrase, score))
                if phrase.find(mark) != phrase.rfind(mark):
                    splits.setdefault(phrase, {})[first, last] = score
        log("phrases: {:,} score above threshold={}", len(scores), self.threshold)
        return scores, splits

    def _connects(self, middle: str) -> bool:
        """Return whether this is a delimiter, and then only connectors that each have one."""
        if middle == self.delimiter:
            return True
        links = [word + self.delimiter for word in self.connector_words]
        reached = {len(self.delimiter)}
        for at in range(len(middle)):
            if at in reached:
                reached.update(at + len(link) for link in links if middle.startswith(link, at))
        return len(middle) in reached

    def _score(self, pair: NDArray[Any], first: NDArray[Any], last: NDArray[Any]) -> NDArray[Any]:
        size, tokens = len(self.vocab), self.corpus_word_count
        if callable(self.scoring):
            known = {"len_vocab": size, "min_count": self.min_count, "corpus_word_count": tokens}
            counts = zip(first.tolist(), last.tolist(), pair.tolist(), strict=True)
            score = self.scoring
            return np.array(
                [score(worda_count=a, wordb_count=b, bigram_count=n, **known) for a, b, n in counts]
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.scoring == "npmi":
                chance, independent = pair / tokens, (first / tokens) * (last / tokens)
                return np.asarray(np.log(chance / independent) / -np.log(chance))
            return np.asarray((pair - self.min_count) / (first * last.astype(float)) * size)

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        if callable(self.scoring):
            raise ValueError(
                "a model file cannot hold a scoring function; save freeze(), or pickle"
            )
        self._check_settings()
        if not isinstance(self.vocab, PairCounts):
            raise TypeError("vocab is read-only, and a model file cannot hold another in its place")
        settings = {name: getattr(self, name) for name in _SETTINGS}
        connectors = pack_json(sorted(checked_connectors(self.connector_words)))
        n_tokens = check_integer("corpus_word_count", self.corpus_word_count, 0)
        tensors = self.vocab.to_plain() | {"connectors": connectors}
        return {"settings": settings, "corpus_word_count": n_tokens}, tensors

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        check_known(state["settings"], _SETTINGS, "setting")
        phrases, connectors = cls.__new__(cls), unpack_json(tensors["connectors"])
        settings = dict(state["settings"])
        if settings.get("scoring", "default") is None:
            settings["scoring"] = _missing_scoring
        Phrases.__init__(phrases, None, connector_words=connectors, **settings)
        phrases.vocab = PairCounts.from_plain(tensors)
        phrases.corpus_word_count = int(state["corpus_word_count"])
        return phrases

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if isinstance(self.vocab, PairCounts):
            state["_vocab_arrays"] = state.pop("vocab").to_plain()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_gensims_pickle(state, "min_reduce")
        vars(self).update(state)
        if "_vocab_arrays" in state:
            self.vocab = PairCounts.from_plain(vars(self).pop("_vocab_arrays"))

    def __repr__(self) -> str:
        return f"<Phrases: {len(self.vocab):,} words and pairs, threshold={self.threshold}>"
