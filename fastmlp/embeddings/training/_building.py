"""Chooses a Word2Vec model's words, and gives them their first vectors."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_flag, check_integer, warn
from fastmlp._memory import check_memory
from fastmlp._native.words import WordTable
from fastmlp._team import Team
from fastmlp.embeddings._gensim3 import refuse_arguments
from fastmlp.embeddings.training._model import Word2VecState
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._working_copy import Matrix, padded
from fastmlp.embeddings.vectors._store import Key, plain_keys
from fastmlp.text._corpus import Corpus, Source
from fastmlp.text._vocabulary import Seen, Vocabulary

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)
TrimRule = Callable[[Any, int, int], int | None]

# Each step of the full softmax visits every word.
MAX_SOFTMAX_WORDS = 100_000
_RANDOM_AT_ONCE = 1 << 20
# For its string, its place in key_to_index, and the tables that training keeps.
_BYTES_PER_KEY = 300


class Building(Word2VecState):
    """The part of Word2Vec that builds and grows the vocabulary."""

    def build_vocab(
        self,
        corpus_iterable: Source | None = None,
        corpus_file: Source | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        **unknown: object,
    ) -> None:
        """Choose the vocabulary and give each word a random vector.

        Parameters
        ----------
        corpus_iterable, corpus_file
            As `sentences` and `corpus_file` in the constructor. A generator or pipe may be
            passed on to `train`, which reuses what was read here.
        update : bool, default=False
            Whether to add to the vocabulary. Known words keep their vectors and rows, and their
            counts grow. New words that reach `min_count` in this corpus come after them.
        progress_per : int
            Accepted, and without effect.
        keep_raw_vocab : bool, default=False
            Whether to keep the count of every word of this corpus, as `raw_vocab`.
        trim_rule : callable, optional
            ``trim_rule(word, count, min_count)`` returns `fastmlp.RULE_KEEP`, `RULE_DISCARD` or
            `RULE_DEFAULT`.
        min_count : int, optional
            Replaces the model's, for this call.

        Raises
        ------
        ValueError
            If the corpus is empty, or no word reaches `min_count`.
        RuntimeError
            Without `update`, if the model is trained already, since its vectors would be lost.
        """
        refuse_arguments("build_vocab", unknown, sentences="corpus_iterable")
        with self._exclusively("build_vocab"):
            settings = Settings.of(self, min_count=min_count)
            self._check_unspoilt(update)
            every_word = bool(keep_raw_vocab or trim_rule)
            corpus = self._read_to_build(corpus_iterable, corpus_file, settings, every_word)
            hint = ". Each sentence is one token: is the text split, and are the paths right?"
            hint *= corpus._longest_sentence < 2
            self._build(corpus._vocabulary, settings, update, keep_raw_vocab, trim_rule, hint)
            self.corpus_count, self.corpus_total_words = corpus.n_sentences, corpus.n_tokens
            self.tokenize = corpus.tokenize

    def _read_to_build(
        self, sentences: Source | None, file: Source | None, settings: Settings, every_word: bool
    ) -> Corpus:
        """Encode a corpus without the words that cannot be chosen, which would only take memory."""
        if every_word or self._trim_rule:
            return self._read(sentences, file, 1, settings.max_vocab_size)
        return self._read(sentences, file, settings.min_count, settings.most_words)

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Any, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """Do as `build_vocab` does, from counts.

        Parameters
        ----------
        word_freq : dict
            The count of each word.
        corpus_count : int, optional
            The number of sentences, which is only kept.
        keep_raw_vocab, trim_rule, update
            As in `build_vocab`.
        """
        if not hasattr(word_freq, "items"):
            raise TypeError(f"word_freq must map words to counts, not be {word_freq!r:.60}")
        given, table = dict(word_freq.items()), WordTable()
        if not given:
            raise ValueError("word_freq is empty")
        counts = [check_integer(f"the count of {w!r:.60}", n, 0, 2**62) for w, n in given.items()]
        sentences = check_integer("corpus_count", corpus_count or 0, 0)
        table.add(given)
        seen = Seen(sum(counts), len(counts), max(counts), 0)
        if seen.tokens >> 63:
            raise ValueError("the counts add up to more than 64 bits hold")
        with self._exclusively("build_vocab_from_freq"):
            self._check_unspoilt(update)
            words = Vocabulary(table, np.array(counts, np.int64), seen)
            self._build(words, Settings.of(self), update, keep_raw_vocab, trim_rule)
            self.corpus_count, self.corpus_total_words = sentences, sum(counts)

    def _check_unspoilt(self, update: bool) -> None:
        if check_flag("update", update) and len(self.wv):
            self._check_shapes()
        elif self.loss_history:
            raise RuntimeError(
                "build_vocab would discard this model's training; pass update=True to add words"
            )

    def _build(
        self,
        words: Vocabulary,
        settings: Settings,
        update: bool,
        keep_raw_vocab: bool,
        trim_rule: TrimRule | None,
        hint: str = "",
    ) -> None:
        known = self.wv.index_to_key if update else []
        rows, known_ranks = words.find(known)
        ranks, least = _choose(
            words, known_ranks, len(known), settings, trim_rule or self._trim_rule
        )
        if not len(ranks) and not known:
            raise ValueError(_why_empty(words, least, settings) + hint)
        n_known, n_words, dim = len(known), len(known) + len(ranks), settings.vector_size
        check_size(n_words, settings, Team(self.comm))

        # Nothing changes until all the new arrays exist.
        keys, counts = words.words(ranks), words.counts[ranks]
        vectors = np.empty((n_words, dim), np.float32)
        _randomise(vectors[n_known:], settings.seed, n_known)
        outputs = np.zeros((n_words if known and len(self._outputs) else 0, dim), np.float32)
        if not known:
            self.wv.vector_size = dim
            self.wv._fill(keys, vectors, counts)
        else:
            vectors[:n_known] = self.wv.vectors
            outputs[:n_known] = self._outputs.reshape(-1, dim)
            counts = np.concatenate([self.wv.expandos["count"], counts])
            counts[rows] += words.counts[known_ranks]
            self.wv._append(keys, vectors)
            self.wv.expandos["count"] = counts
        self._outputs = outputs
        if keys:  # the tree changes, and its old nodes would stand for other questions
            self._nodes, self._tree = self._nodes[:0].copy(), self._tree[:0].copy()
        self._add_missing_weights(settings)
        self.effective_min_count = least
        self.raw_vocab = dict(words.most_common()) if keep_raw_vocab else {}

    def use_pretrained(self, vectors: Any, freeze: bool | Iterable[Key] = False) -> int:
        """Start from other vectors, for the words of the vocabulary that have one.

        Call it between `build_vocab` and `train`.

        Parameters
        ----------
        vectors : KeyedVectors, Word2Vec or path
            A path is a vector file or a model file.
        freeze : bool or list of keys, default=False
            The words that training must leave as they are. True means all that had a vector.
            ``wv.vectors_lockf`` records them.

        Returns
        -------
        int
            How many words had a vector.
        """
        from fastmlp.embeddings.vectors._opening import open_vectors  # which imports this module

        if isinstance(freeze, str):
            raise TypeError(f"freeze must be True, False or a list of keys, not {freeze!r:.60}")
        chosen = self.wv._rows(plain_keys(freeze)) if isinstance(freeze, Iterable) else None
        other = open_vectors(vectors) if isinstance(vectors, str | os.PathLike) else vectors
        if not hasattr(other := getattr(other, "wv", other), "key_to_index"):
            raise TypeError(f"vectors must be KeyedVectors or a path, not {type(other).__name__}")
        rows = self.wv._take(other)
        self.wv._set_freedom(rows * bool(freeze) if chosen is None else chosen, 0)
        if self._summed:  # so that these are the input vectors as well as the sums
            self._outputs = np.require(self._outputs, requirements="W")
            self._outputs[rows] = 0
        return len(rows)


def check_size(n_words: int, settings: Settings, team: Team) -> None:
    """Refuse a model that is too large, before it is allocated."""
    remedy = "raise min_count, or lower max_final_vocab"
    if settings.loss and n_words > MAX_SOFTMAX_WORDS:
        raise ValueError(
            f"loss='softmax' takes at most {MAX_SOFTMAX_WORDS:,} words, not {n_words:,}; use "
            f"negative sampling, {remedy}"
        )
    replicas = settings.count_replicas(team)
    floats = padded(settings.vector_size) * len(settings.matrices) * (1 + replicas)
    check_memory(
        n_words * (4 * floats + _BYTES_PER_KEY),
        f"a model of {n_words:,} words at vector_size={settings.vector_size}"
        + f", with {replicas} replicas," * (replicas > 1),
        f"{remedy} or vector_size" + " or workers" * (replicas > 1),
    )


def _choose(
    words: Vocabulary,
    known_ranks: NDArray[np.uint32],
    n_known: int,
    settings: Settings,
    trim_rule: TrimRule | None,
) -> tuple[NDArray[np.intp], int]:
    """Return the ranks of the words to add, and the count that they had to reach."""
    new, least = np.ones(len(words), bool), settings.min_count
    new[known_ranks] = False
    if settings.most_words is not None:
        cut = words.counts[new][max(0, settings.most_words - n_known) :]
        least = max(least, int(cut[0]) + 1) if len(cut) else least
    if words.seen.distinct > len(words) and words.seen.least > least:
        least = words.seen.least
        if settings.most_words is None:
            warn(f"this Corpus kept no word that occurs under {least} times, whatever min_count is")
    kept = words.counts >= least
    for rank, (word, count) in enumerate(words.most_common() if trim_rule else ()):
        verdict = trim_rule(word, count, least)  # type: ignore[misc]
        if isinstance(verdict, bool) or verdict not in (
            None,
            RULE_DEFAULT,
            RULE_DISCARD,
            RULE_KEEP,
        ):
            raise ValueError(
                f"trim_rule gave {verdict!r:.40} for {word!r:.40}, not RULE_KEEP, RULE_DISCARD or "
                "RULE_DEFAULT"
            )
        if verdict:
            kept[rank] = verdict == RULE_KEEP
    ranks = np.flatnonzero(kept & new)
    return ranks if settings.sorted_vocab else ranks[np.argsort(words.by_rank[ranks])], least


def _why_empty(words: Vocabulary, least: int, settings: Settings) -> str:
    if words.seen.top_count >= least:
        return f"trim_rule discarded every word that occurs {least} times"
    cause = "min_count" if least == settings.min_count else "max_final_vocab"
    cause = "max_vocab_size" if getattr(settings, cause) is None else cause
    return (
        f"no word occurs {least} times, as {cause}={getattr(settings, cause)} requires: the corpus "
        f"has {words.seen.tokens:,} tokens, {words.seen.distinct:,} distinct, and the most "
        f"frequent has count {words.seen.top_count:,}"
    )


def _randomise(vectors: Matrix, seed: int, first_row: int) -> None:
    """Fill with numbers uniform in ±1/dim. Sixteen bits each are plenty, and faster to draw."""
    bits = np.random.PCG64([seed, first_row] if first_row else seed)
    flat, unit = vectors.reshape(-1), np.float32(1 / (vectors.shape[1] << 15))
    for start in range(0, len(flat), _RANDOM_AT_ONCE):
        part = flat[start : start + _RANDOM_AT_ONCE]
        part[:] = bits.random_raw(-(-len(part) // 4)).view(np.int16)[: len(part)] * unit
