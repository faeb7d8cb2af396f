"""Chooses a Word2Vec model's words, and gives them their first vectors."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.word2vec import draw_rows
from fastmlp._native.words import WordTable
from fastmlp._util.checks import check_integer
from fastmlp._util.errors import NoWordsError
from fastmlp._util.memory import aligned_zeros, check_memory
from fastmlp.embeddings.training._settings import Settings, whole_to_int
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._working_copy import padded
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._subwords import VectorMatrix
from fastmlp.text._encoded_text import EncodedText
from fastmlp.text._vocabulary import Seen, Vocabulary

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = range(3)
TrimRule = Callable[[Any, int, int], int | None]

# Each step of the full softmax visits every word.
MAX_SOFTMAX_WORDS = 100_000
# For its string, its place in key_to_index, and the tables that training keeps.
BYTES_PER_KEY = 300


class ChosenWords(NamedTuple):
    """What a text adds to a vocabulary."""

    keys: list[Key]
    counts: NDArray[np.int64]
    known_rows: NDArray[np.int64]
    known_counts: NDArray[np.int64]  # in this text
    least: int  # the count that a new word had to reach


def vocabulary_of(word_freq: Mapping[Any, int]) -> Vocabulary:
    """Return the counts that a user gave, checked."""
    if not hasattr(word_freq, "items"):
        raise TypeError(f"word_freq must map words to counts, not be {word_freq!r:.60}")
    given, table = dict(word_freq.items()), WordTable()
    if not given:
        raise ValueError("word_freq is empty")
    counts = [
        check_integer(f"the count of {word!r:.60}", whole_to_int(count), 0, 2**62)
        for word, count in given.items()
    ]
    table.add(given)
    seen = Seen(sum(counts), len(counts), max(counts), 0)
    if seen.tokens >= 2**63:
        raise ValueError("the counts add up to more than 64 bits hold")
    return Vocabulary(table, np.array(counts, np.int64), seen)


def choose_words(
    words: Vocabulary,
    known: Mapping[Key, int],
    earlier: Mapping[Key, int],
    settings: Settings,
    trim_rule: TrimRule | None,
) -> ChosenWords:
    """Choose among a text's words, given the `known` words' rows and `earlier` texts' counts."""
    rows = words.look_up(known, -1)
    new = rows < 0
    counts = words.counts + np.where(new, words.look_up(earlier, 0), 0)
    least = settings.min_count
    if settings.most_words is not None:
        cut = np.sort(counts[new])[::-1][max(0, settings.most_words - len(known)) :]
        least = max(least, int(cut[0]) + 1) if len(cut) else least
    if words.seen.distinct > len(words) and words.seen.least > least:
        least = words.seen.least
        if settings.most_words is None:
            raise ValueError(
                f"min_count is {settings.min_count}, but this Corpus kept no word that occurs "
                f"under {least} times; give min_count={least} (--min-count {least}), or read the "
                "text again with a lower one"
            )
    kept = counts >= least
    if trim_rule:
        for rank, word in enumerate(words.words(slice(None))):
            if verdict := _verdict(trim_rule, word, int(counts[rank]), least):
                kept[rank] = verdict == RULE_KEEP
    ranks = np.flatnonzero(kept & new)
    order = -counts[ranks] if settings.sorted_vocab else words.by_rank[ranks]
    ranks = ranks[np.argsort(order, kind="stable")]
    return ChosenWords(words.words(ranks), counts[ranks], rows[~new], counts[~new], least)


def _verdict(trim_rule: TrimRule, word: Key, count: int, least: int) -> int | None:
    verdict = trim_rule(word, count, least)
    if isinstance(verdict, bool) or verdict not in (None, RULE_DEFAULT, RULE_DISCARD, RULE_KEEP):
        raise ValueError(
            f"trim_rule gave {verdict!r:.40} for {word!r:.40}, not RULE_KEEP, RULE_DISCARD or "
            "RULE_DEFAULT"
        )
    return verdict


def refuse_empty(
    choice: ChosenWords, words: Vocabulary, settings: Settings, text: EncodedText | None
) -> None:
    """If no word was chosen, raise an error that says why."""
    if not choice.keys:
        why = _why_empty(words, choice.least, settings)
        if text and text.longest_sentence < 2:
            why += ". Each sentence is one token: is the text split, and are the paths right?"
        raise NoWordsError(why)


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


def check_size(n_words: int, settings: Settings, replicas: int) -> None:
    """Refuse a model that is too large, before it is allocated."""
    remedy = "raise min_count, or lower max_final_vocab"
    if settings.loss and n_words > MAX_SOFTMAX_WORDS:
        raise ValueError(
            f"loss='softmax' takes at most {MAX_SOFTMAX_WORDS:,} words, not {n_words:,}; use "
            f"negative sampling, {remedy}"
        )
    outputs = padded(settings.output_size) * (len(settings.word_matrices) - 1)
    floats = (padded(settings.vector_size) + outputs) * (1 + replicas)
    what = f"a model of {n_words:,} words at vector_size={settings.vector_size}"
    remedy += " or vector_size"
    if replicas > 1:
        what, remedy = f"{what}, with {replicas} replicas,", f"{remedy} or workers"
    check_memory(n_words * (4 * floats + BYTES_PER_KEY), what, remedy)


def put_words(
    weights: Weights,
    choice: ChosenWords,
    settings: Settings,
    text: EncodedText | None,
    update: bool,
) -> None:
    """Give the weights rows for the chosen words. Without `update`, they replace any others."""
    if update:
        _add_words(weights, choice, settings)
    else:
        vectors = random_vectors(len(choice.keys), settings, 0)
        weights.start(choice.keys, vectors, choice.counts, settings)
    weights.add_missing(settings)
    if text:
        weights.add_text(text, settings)


def _add_words(weights: Weights, choice: ChosenWords, settings: Settings) -> None:
    """Add the chosen words after the keys that are there, and the text's counts to those."""
    wv, n_keys = weights.wv, len(weights.wv)
    counts = np.concatenate([wv.expandos.get("count", np.zeros(n_keys, np.int64)), choice.counts])
    counts[choice.known_rows] += choice.known_counts
    _keyed_table.append(wv, choice.keys, random_vectors(len(choice.keys), settings, n_keys))
    wv.expandos["count"] = counts
    if choice.keys:
        weights.cover(len(wv))


def random_vectors(n_rows: int, settings: Settings, first_row: int) -> VectorMatrix:
    """Return numbers uniform in ±1/dim. A row follows from its number, so it can be drawn again."""
    vectors = aligned_zeros((n_rows, settings.vector_size))
    draw_rows(vectors, settings.seed % 2**64, first_row)
    return vectors
