"""Chooses a text model's terms, and weighs them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmlp._native.grams import Texts, count_keys, count_terms
from fastmlp._util.display import progress_bar
from fastmlp._util.memory import aligned_zeros
from fastmlp._util.ragged import cut_slices
from fastmlp._util.threads import run_slices
from fastmlp.data._dataset import Dataset
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._labels import Array
from fastmlp.network._training import Plan

Keys = NDArray[np.uint32]

# Counting is exact until about this many different n-grams have been met.
_COUNTED_KEYS = 1 << 22
# A thread handles this many bytes of text at a time.
_SLICE_BYTES = 1 << 17
# When there are too many terms, this fraction of the places is reserved for words that recur.
_WORD_FRACTION = 0.25
# Added to each Naive Bayes log-ratio, so that no term is silenced. Tuned on polarity and EmoBank.
_RATIO_FLOOR = 0.6


def _count_grams(
    reader: GramFeaturizer,
    blocks: Iterable[Texts],
    n_texts: int,
    n_bytes: float,
    most: int,
    plan: Plan,
) -> tuple[Keys, Array]:
    """Count the n-grams in a table of fixed size, which may drop the rarest."""
    lengths = filter(None, (reader.characters, reader.word_lengths))
    per_byte = sum(longest - shortest + 1 for shortest, longest in lengths)
    at_most = (n_bytes + 2 * n_texts) * per_byte
    # The different n-grams grow more slowly than the text does, and a small table stays in cache.
    capacity = int(min(max(_COUNTED_KEYS, 4 * most), 40 * at_most**0.75))
    buckets = aligned_zeros((capacity // 8 + 1, 2, 8), np.uint32)
    slices = (
        texts.between(part.start, part.stop)
        for texts in blocks
        for part in cut_slices(np.diff(texts.starts), _SLICE_BYTES)
    )

    def collect(result: tuple[Keys, int]) -> None:
        count_keys(buckets, result[0])
        advance(result[1], "")

    with progress_bar(plan.progress, "choosing terms", n_texts, "texts") as advance:
        run_slices(
            lambda _, some: (reader.table.keys_in(some), len(some)), slices, plan.workers, collect
        )
    used = buckets[:, 1] > 0
    return buckets[:, 0][used], buckets[:, 1][used]


def _least_counts(reader: GramFeaturizer, n_texts: int, n_sampled: int) -> Array:
    """Return the minimum count in the sample for each kind of term: the two low bits of its key.

    Every word is kept. A longer n-gram that occurs once would only help the network to memorise its
    text. Tuned on banking77, CLINC150, small samples of those, and languages.
    """
    characters = np.clip((n_texts / 500) ** 0.45, 1, 3) if reader.word_lengths else 1
    characters = max(1, characters * (n_sampled / n_texts) ** 0.5)
    has_single_words = reader.characters or (reader.word_lengths or (1, 1))[0] == 1
    phrases = np.clip(n_texts / 100, 1, 2) if has_single_words else 1
    return np.array([characters, 1, characters, phrases], np.float32)


def _is_word(keys: Keys) -> Array:
    return np.asarray(keys & 3 == 1)


def _best(support: Array, rows: Array, most: int) -> Array:
    """Return the `most` rows that have the highest support."""
    if most >= len(rows):
        return rows
    return np.asarray(rows[np.argpartition(-support[rows], max(most, 0))[: max(most, 0)]])


def new_terms(
    reader: GramFeaturizer, data: Dataset, sample_bytes: float, n_texts: int, most: int, plan: Plan
) -> tuple[Keys, Array]:
    """Return the commonest terms that `reader` lacks, and the fraction of the texts with each.

    Single words are counted in all the data, since a rare one may decide a text's label. Longer
    n-grams are far more numerous and only the common ones are kept, so a sample is enough for them.
    `n_texts` includes any texts that the model has learned before.
    """
    sample = data.sample(sample_bytes).texts
    keys, counts = _count_grams(reader, [sample], len(sample), sample.nbytes, most, plan)
    rates = counts / len(sample)
    is_sampled = len(sample) < len(data) and (reader.word_lengths or (0, 0))[0] == 1
    if is_sampled:
        blocks = (rows.texts for rows in data.blocks())
        only_words = GramFeaturizer(None, (1, 1))
        words, totals = _count_grams(only_words, blocks, len(data), data.text_bytes, most, plan)
        others = ~_is_word(keys)
        keys = np.append(keys[others], words)
        counts = np.append(counts[others], totals)
        rates = np.append(rates[others], totals / len(data))
    # A minimum count can be fractional. If it is 1.3, then 70% of the terms that occur once are
    # kept. Eight bits of each key serve as the random number that decides which.
    jitter = (keys >> 2 & 255).astype(np.float32) / 256
    least = _least_counts(reader, n_texts, len(sample))[keys & 3]
    support = (counts + jitter).astype(np.float32) / least
    usable = np.flatnonzero(support >= 1)
    usable = usable[~np.isin(keys[usable], reader.keys)]
    ranks = support.copy()
    if is_sampled:
        recurring = usable[_is_word(keys[usable]) & (counts[usable] > 1)]
        ranks[_best(support, recurring, int(_WORD_FRACTION * most))] = np.inf
    chosen = _best(ranks, usable, most)
    chosen = chosen[np.lexsort((keys[chosen], -support[chosen]))]
    # This is the chance that a text has the term, if its counts follow a Poisson law.
    return keys[chosen], -np.expm1(-rates[chosen])


def count_by_class(featurizer: GramFeaturizer, texts: Texts, classes: Any, plan: Plan) -> Array:
    """Return how many texts hold each term: a row for all texts, then one for each class.

    `classes` is a sparse matrix with a row for each text.
    """
    classes = sparse.hstack([np.ones((len(texts), 1), np.float32), classes], "csr")
    counts = np.zeros((classes.shape[1], len(featurizer.keys)), np.float32)
    owners = np.repeat(np.arange(len(texts)), np.diff(classes.indptr))
    rows = classes.indices.astype(np.int64)

    def count(_: int, part: slice) -> tuple[slice, Array, Array]:
        starts, ids = featurizer.table.bags(texts.between(part.start, part.stop))[:2]
        return part, starts, ids

    def collect(result: tuple[slice, Array, Array]) -> None:
        part, starts, ids = result
        pairs = slice(classes.indptr[part.start], classes.indptr[part.stop])
        count_terms(counts, rows[pairs], owners[pairs] - part.start, starts, ids)
        advance(part.stop - part.start, "")

    with progress_bar(plan.progress, "weighing terms", len(texts), "texts") as advance:
        run_slices(count, cut_slices(np.diff(texts.starts), _SLICE_BYTES), plan.workers, collect)
    return counts


def log_ratios(counts: Array) -> Array:
    """Return each term's largest Naive Bayes log-ratio for any class, raised a little."""
    overall = counts[0]
    largest = np.zeros(counts.shape[1], np.float32)
    for in_class in counts[1:]:
        inside = in_class + 1
        outside = overall - in_class + 1
        ratios = np.log(inside / outside * (outside.sum() / inside.sum()))
        np.maximum(largest, np.abs(ratios), out=largest)
    return largest + _RATIO_FLOOR
