"""Chooses the kinds and lengths of n-grams, by cross-validating a linear model on a sample.

The default n-grams are called `usual`, and each alternative is a *rival*. A *trial* compares their
losses on the same rows, and a rival's *lead* is the fraction of the usual loss that it saves.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.grams import Texts
from fastmlp._native.linear import LANES
from fastmlp._util.cells import with_text
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer, Lengths
from fastmlp.network._labels import Array
from fastmlp.text._tfidf.counting import idf
from fastmlp.training._blending import linear_losses
from fastmlp.training._calibration import Truth
from fastmlp.training._linear_fitting import LinearProblem


def grams_of(characters: Lengths, words: Lengths, verbatim: bool = False) -> GramFeaturizer:
    """Return a featurizer of these n-grams, which has no terms yet."""
    return GramFeaturizer(characters, words, True, "l2", verbatim=verbatim)


# The rivals, as lengths of character n-grams and of word n-grams. The first suits scripts in which
# a character is a morpheme, and the second suits long prose.
_RIVALS = (((1, 2), None), (None, (1, 2)))
# Long character n-grams suit sequences over a small alphabet. They are not tried on prose, where
# they would displace rare words, whose value a trial on a sample cannot show.
_SEQUENCE_RIVAL = (6, 8), None
# Texts count as such sequences if they have more than this many characters for each word.
_LONGEST_WORDS = 13
# Trials take their rows from a sample of this many bytes.
_SAMPLE_BYTES = 1 << 22
# The first trial reads at most this many rows.
_MOST_ROWS = 2000
# The first trial reads at most this many bytes.
_MOST_BYTES = 600_000
# A trial reads at most this many characters of a text.
_LONGEST = 10_000
# A trial uses only this many classes, the commonest ones.
_MOST_OUTPUTS = 2 * LANES
# Case and spacing are kept without a trial if they alone decide the class of this fraction of the
# distinct texts.
_DECIDED_BY_FORM = 0.1
# A rival that leads gets a second trial, on this many times as much data.
_SECOND_SIZE = 4
# After a significant lead, a second trial is run only if it has this many times the rows.
_LEAST_GROWTH = 2
# A small set of short n-grams learns fastest but falls behind on more data, as it does on
# languages. If the data have over this many times the second trial's rows, a rival's lead must
# therefore also be a lasting one.
_FAR_MORE = 10
# A lead is lasting if the second trial keeps over this fraction of the lead in the first.
_LASTING_LEAD = 0.5
# With fewer rows than this, a standard error is too unreliable to use.
_LEAST_ROWS = 20
# A trial cross-validates in this many folds.
_FOLDS = 3
# A lead is significant if it exceeds this many standard errors.
_SIGNIFICANT_ERRORS = 3
# This many standard errors are enough to cross a column with the words, where a wrong choice costs
# little. With 1, random columns were often crossed.
_LIKELY_ERRORS = 2
# Word n-grams alone are several times faster than the usual n-grams. They are tried if the mean
# text has at least this many bytes.
_LONG_TEXT = 500
# They also need this many bytes of text in all, so that most words of a new text are known. Tuned
# on imdb.
_PLENTY = 8_000_000
# Their loss in the trial may be higher by this fraction, since they catch up on the full data. On
# imdb they trail by up to 0.03 and end ahead. On Reuters they trail by 0.13 and end behind.
_SHORTFALL = 0.07


def has_long_runs(texts: list[str]) -> bool:
    """Return whether the texts have too few spaces for the runs between those to be words."""
    sample = " ".join(text[:200] for text in texts)
    return len(sample) > _LONGEST_WORDS * len(sample.split())


def _trial_sample(rows: TextRows, targets: Targets, size: int) -> tuple[TextRows, Targets]:
    """Return a sample of distinct rows, `size` times that of a first trial, and their targets.

    The targets are in the order of the returned rows, and cover only the commonest classes.
    """
    values = targets.values[rows.codes]
    hard = targets.hard(rows.codes)
    counts = np.bincount(hard, minlength=targets.width) if hard.ndim == 1 else (hard != 0).sum(0)
    outputs = np.argsort(-counts, kind="stable")[:_MOST_OUTPUTS]
    usable = np.isin(hard, outputs) if hard.ndim == 1 else np.ones(len(rows), bool)
    if values.ndim == 1:
        numbers = np.full(targets.width, -1)
        numbers[outputs] = np.arange(len(outputs))
        values = numbers[values]
    else:
        values = values[:, outputs]
    # Hashes put the rows in a random order. Each text is taken once, so no fold has a copy of it.
    order = np.flatnonzero(usable)[np.unique(rows.hashes[usable], return_index=True)[1]]
    lengths = np.diff(rows.texts.starts)[order].clip(max=_LONGEST)
    order = order[lengths.cumsum() <= size * _MOST_BYTES][: size * _MOST_ROWS]
    values = values[order].toarray() if sparse.issparse(values) else values[order]
    if targets.head == "softmax" and targets.is_soft:
        values = values / values.sum(axis=1, keepdims=True)
    some = rows.take(order)
    cut = [with_text(row, row[:_LONGEST]) for row in some.texts.rows()]
    some = replace(some, texts=Texts.of(cut))
    return some, Targets(targets.head, len(outputs), values)


def _plain_bags(texts: Texts, grams: GramFeaturizer) -> tuple[Ragged, int]:
    """Return TF-IDF bags of the n-grams that occur at least twice, and the number of those."""
    keys, counts = np.unique(grams.table.keys_in(texts), return_counts=True)
    keys = keys[counts > 1]
    counts = counts[counts > 1]
    weights = idf(-np.expm1(-counts / len(texts)), len(texts))
    return Ragged(*grams.with_terms(keys, weights).table.bags(texts)), len(keys)


def _trial_losses(
    rows: TextRows, targets: Targets, tried: list[GramFeaturizer], workers: int
) -> Array:
    """Return the cross-validated loss of each row with each choice: (choices, rows)."""
    codes = np.arange(len(rows), dtype=np.int32)
    folds = np.empty(len(rows), np.int64)
    folds[np.argsort(targets.strata(codes), kind="stable")] = codes % _FOLDS
    truth = Truth(targets, codes)
    losses: list[Array] = []

    def work(_: int, grams: GramFeaturizer) -> Array:
        problem = LinearProblem(*_plain_bags(rows.texts, grams), targets, codes)
        return linear_losses(truth, problem.cross_scores(folds))

    run_slices(work, tried, workers, losses.append)
    return np.array(losses)


def _case_or_spacing_decides(rows: TextRows, targets: Targets) -> bool:
    """Return whether many texts differ only in case or spacing from a text of another class.

    A trial treats such texts as copies and keeps one of them, so it could not detect this.
    """
    classes = targets.strata(rows.codes).tolist()
    texts = rows.texts.strings()

    def n_conflicts(keys: list[Any]) -> int:
        return len(set(zip(keys, classes, strict=True))) - len(set(keys))

    # A text's hash ignores its case and spacing.
    n_decided = n_conflicts(rows.hashes.tolist()) - n_conflicts(texts)
    return n_decided > _DECIDED_BY_FORM * len(set(texts))


def _best_rival(
    rows: TextRows,
    n_texts: int,
    targets: Targets,
    usual: GramFeaturizer,
    rivals: list[GramFeaturizer],
    workers: int,
) -> GramFeaturizer:
    """Return the best rival with a significant lead, or `usual` if there is none."""

    def leads(trial: tuple[TextRows, Targets]) -> tuple[Array, Array]:
        """Return the fraction of the usual loss that each rival saves, and its standard error."""
        losses = _trial_losses(*trial, [usual, *rivals], workers)
        gains = (losses[0] - losses[1:]) / (losses[0].mean() + 1e-30)
        return gains.mean(axis=1), gains.std(axis=1) / np.sqrt(gains.shape[1])

    first = _trial_sample(rows, targets, 1)
    if len(first[0]) < _LEAST_ROWS or not rivals:
        return usual
    means, errors = leads(first)
    is_significant = means > _SIGNIFICANT_ERRORS * errors
    is_ahead = means > errors
    if is_ahead.any():
        second = _trial_sample(rows, targets, _SECOND_SIZE)
        if len(second[0]) > (_LEAST_GROWTH if is_significant.any() else 1) * len(first[0]):
            rivals = [rivals[n] for n in np.flatnonzero(is_ahead)]
            earlier = means[is_ahead]
            means, errors = leads(second)
            is_significant = means > _SIGNIFICANT_ERRORS * errors
            if n_texts > _FAR_MORE * len(second[0]):
                is_significant &= means > _LASTING_LEAD * earlier
    return (
        rivals[int(np.argmax(np.where(is_significant, means, 0)))]
        if is_significant.any()
        else usual
    )


def likely_better(
    data: Dataset,
    targets: Targets,
    usual: GramFeaturizer,
    rivals: list[GramFeaturizer],
    workers: int,
) -> Array:
    """Return which rivals lower the `usual` loss by more than chance is likely to."""
    some, answers = _trial_sample(data.sample(_SAMPLE_BYTES), targets, _SECOND_SIZE)
    if len(some) < _LEAST_ROWS or answers.are_alike(np.arange(len(some), dtype=np.int32)):
        return np.zeros(len(rivals), bool)
    losses = _trial_losses(some, answers, [usual, *rivals], workers)
    gains = losses[0] - losses[1:]
    return np.asarray(gains.mean(axis=1) > _LIKELY_ERRORS * gains.std(axis=1) / np.sqrt(len(some)))


def _does_as_well(
    rival: GramFeaturizer, usual: GramFeaturizer, rows: TextRows, targets: Targets, workers: int
) -> bool:
    """Return whether the rival learns about as much as the `usual` n-grams do."""
    some, answers = _trial_sample(rows, targets, _SECOND_SIZE)
    if len(some) < _LEAST_ROWS:
        return False
    losses, rival_losses = _trial_losses(some, answers, [usual, rival], workers)
    truth = Truth(answers, np.arange(len(some), dtype=np.int32))
    gains = truth.prior_loss(answers.prior(np.ones(len(some)))) - losses
    # On a problem too hard for a trial, all n-grams look alike because none learns anything.
    has_learned = gains.mean() > _SIGNIFICANT_ERRORS * gains.std() / np.sqrt(len(some))
    # On a problem so easy that hardly any loss is left, a difference of one row's gain is allowed.
    allowed = max(_SHORTFALL * min(losses.mean(), gains.mean()), gains.mean() / len(some))
    return bool(has_learned and rival_losses.mean() - losses.mean() < allowed)


def choose_grams(
    data: Dataset, targets: Targets, usual: GramFeaturizer, lengths: bool, case: bool, workers: int
) -> GramFeaturizer:
    """Return a rival that is significantly better, or as good and much faster, or else `usual`.

    `lengths` allows rivals with other n-gram lengths. `case` allows one that keeps case and line
    breaks.
    """
    rows = data.sample(_SAMPLE_BYTES)
    if targets.are_alike(rows.codes):
        return usual
    rivals = []
    first = rows.between(0, _MOST_ROWS).texts.strings()
    if lengths:
        tried = (*_RIVALS, _SEQUENCE_RIVAL) if has_long_runs(first) else _RIVALS
        rivals = [grams_of(characters, words, usual.verbatim) for characters, words in tried]
    if case and any(text != text.lower() or "\n" in text for text in first):
        if _case_or_spacing_decides(rows, targets):
            return replace(usual, verbatim=True)
        rivals.append(replace(usual, verbatim=True))
    best = _best_rival(rows, len(data), targets, usual, rivals, workers)
    is_long = data.mean_bytes >= _LONG_TEXT and data.text_bytes >= _PLENTY
    if best is usual and is_long and lengths and not usual.verbatim:
        words = grams_of(None, usual.word_lengths)
        if _does_as_well(words, usual, rows, targets, workers):
            return words
    return best
