"""Lets the data choose the kinds and lengths of n-grams, by cross-validating a linear model."""

from dataclasses import replace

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


# The lengths of character and of word n-grams to try beside the usual ones. They suit scripts in
# which a character is a morpheme, and long prose.
_RIVALS = (((1, 2), None), (None, (1, 2)))
# These suit sequences of few symbols. In prose they would take the place of rare words, whose worth
# a trial on a sample cannot see.
_SEQUENCE_RIVAL = (6, 8), None
# Texts are taken for sequences if their runs between spaces are longer than this on average.
_LONGEST_WORDS = 13
# Trials take their rows from a sample of this many bytes.
_SAMPLE_BYTES = 1 << 22
# The first trial reads at most this many rows.
_MOST_ROWS = 2000
# It reads at most this many bytes.
_MOST_BYTES = 600_000
# It reads at most this many characters of a text.
_LONGEST = 10_000
# It learns at most this many of the commonest classes.
_MOST_OUTPUTS = 2 * LANES
# Case and spacing are kept without a trial if they alone decide this fraction of the answers.
_DECIDED_BY_FORM = 0.1
# A rival that leads is tried again on this many times as much.
_SECOND_SIZE = 4
# A sure lead stands without that, if the second trial would have under this many times the rows.
_LEAST_GROWTH = 2
# Few, short n-grams learn soonest and then fall behind, as they do on languages. So when the data
# have over this many times the second trial's rows, a rival must not be losing its lead.
_FAR_MORE = 10
# A lead that falls under this fraction between the trials would be gone by then.
_LASTING_LEAD = 0.5
# With fewer rows than this, a standard error cannot be believed.
_LEAST_ROWS = 20
_FOLDS = 3
# A rival must lower the loss by so many standard errors, which chance all but never does.
_SURE = 3
# Where a wrong choice costs little, so many will do. With 1, random columns were often crossed.
_LIKELY = 2
# Words alone are several times faster. They are tried if the mean text has so many bytes or more.
_LONG_TEXT = 500
# There must be this many bytes in all, so that most words of a new text are known. Tuned on imdb.
_PLENTY = 8_000_000
# Their loss may be higher by this fraction, which they make up on more texts than a trial has. On
# imdb they are up to 0.03 behind and end ahead. On Reuters they are 0.13 behind and end behind.
_SHORTFALL = 0.07


def has_long_runs(texts: list[str]) -> bool:
    """Return whether the texts have too few spaces for the runs between those to be words."""
    sample = " ".join(text[:200] for text in texts)
    return len(sample) > _LONGEST_WORDS * len(sample.split())


def _trial(rows: TextRows, targets: Targets, size: int) -> tuple[TextRows, Targets]:
    """Return a small problem that is like the whole: some rows, and their answers in that order."""
    values, hard = targets.values[rows.codes], targets.hard(rows.codes)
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
    """Return the texts' TF-IDF bags of the n-grams that occur twice, and how many of those do."""
    keys, counts = np.unique(grams.table.keys_in(texts), return_counts=True)
    keys, counts = keys[counts > 1], counts[counts > 1]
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


def _form_decides(rows: TextRows, targets: Targets) -> bool:
    """Return whether many texts share all but their case and spacing with one of another class.

    The trial takes such texts for copies, so it would see too few of them.
    """
    classes = targets.strata(rows.codes).tolist()
    forms = rows.texts.strings(), rows.hashes.tolist()
    conflicts = [len(set(zip(keys, classes, strict=True))) - len(set(keys)) for keys in forms]
    return conflicts[1] - conflicts[0] > _DECIDED_BY_FORM * len(set(forms[0]))


def _best_rival(
    rows: TextRows,
    n_texts: int,
    targets: Targets,
    usual: GramFeaturizer,
    rivals: list[GramFeaturizer],
    workers: int,
) -> GramFeaturizer:
    """Return the best rival that is surely better than the `usual` n-grams, or else those."""

    def leads(trial: tuple[TextRows, Targets]) -> tuple[Array, Array]:
        """Return the fraction of the usual loss that each rival saves, and its standard error."""
        losses = _trial_losses(*trial, [usual, *rivals], workers)
        gains = (losses[0] - losses[1:]) / (losses[0].mean() + 1e-30)
        return gains.mean(axis=1), gains.std(axis=1) / np.sqrt(gains.shape[1])

    first = _trial(rows, targets, 1)
    if len(first[0]) < _LEAST_ROWS or not rivals:
        return usual
    means, errors = leads(first)
    is_sure, is_ahead = means > _SURE * errors, means > errors
    if is_ahead.any():
        second = _trial(rows, targets, _SECOND_SIZE)
        if len(second[0]) > (_LEAST_GROWTH if is_sure.any() else 1) * len(first[0]):
            rivals, earlier = [rivals[n] for n in np.flatnonzero(is_ahead)], means[is_ahead]
            means, errors = leads(second)
            is_sure = means > _SURE * errors
            if n_texts > _FAR_MORE * len(second[0]):
                is_sure &= means > _LASTING_LEAD * earlier
    return rivals[int(np.argmax(np.where(is_sure, means, 0)))] if is_sure.any() else usual


def likely_better(
    data: Dataset,
    targets: Targets,
    usual: GramFeaturizer,
    rivals: list[GramFeaturizer],
    workers: int,
) -> Array:
    """Return which rivals lower the `usual` loss by more than chance is likely to."""
    some, answers = _trial(data.sample(_SAMPLE_BYTES), targets, _SECOND_SIZE)
    if len(some) < _LEAST_ROWS or answers.are_alike(np.arange(len(some), dtype=np.int32)):
        return np.zeros(len(rivals), bool)
    losses = _trial_losses(some, answers, [usual, *rivals], workers)
    gains = losses[0] - losses[1:]
    return np.asarray(gains.mean(axis=1) > _LIKELY * gains.std(axis=1) / np.sqrt(len(some)))


def _does_as_well(
    rival: GramFeaturizer, usual: GramFeaturizer, rows: TextRows, targets: Targets, workers: int
) -> bool:
    """Return whether the rival learns about as much as the `usual` n-grams do."""
    some, answers = _trial(rows, targets, _SECOND_SIZE)
    if len(some) < _LEAST_ROWS:
        return False
    losses, rivals = _trial_losses(some, answers, [usual, rival], workers)
    truth = Truth(answers, np.arange(len(some), dtype=np.int32))
    gains = truth.prior_loss(answers.prior(np.ones(len(some)))) - losses
    # On a problem too hard for a trial, all n-grams look alike because none learns anything.
    has_learned = gains.mean() > _SURE * gains.std() / np.sqrt(len(some))
    # On one so easy that hardly any loss is left, what a single row gains is no difference.
    allowed = max(_SHORTFALL * min(losses.mean(), gains.mean()), gains.mean() / len(some))
    return bool(has_learned and rivals.mean() - losses.mean() < allowed)


def choose_grams(
    data: Dataset, targets: Targets, usual: GramFeaturizer, lengths: bool, case: bool, workers: int
) -> GramFeaturizer:
    """Return a rival that is surely better than the `usual` n-grams, or as good and much faster.

    The rivals have other `lengths`, or keep `case` and line breaks, as far as those may change.
    """
    rows = data.sample(_SAMPLE_BYTES)
    if targets.are_alike(rows.codes):
        return usual
    rivals, first = [], rows.between(0, _MOST_ROWS).texts.strings()
    if lengths:
        tried = (*_RIVALS, _SEQUENCE_RIVAL) if has_long_runs(first) else _RIVALS
        rivals = [grams_of(characters, words, usual.verbatim) for characters, words in tried]
    if case and any(text != text.lower() or "\n" in text for text in first):
        if _form_decides(rows, targets):
            return replace(usual, verbatim=True)
        rivals.append(replace(usual, verbatim=True))
    best = _best_rival(rows, len(data), targets, usual, rivals, workers)
    is_long = data.mean_bytes >= _LONG_TEXT and data.text_bytes >= _PLENTY
    if best is usual and is_long and lengths and not usual.verbatim:
        words = grams_of(None, usual.word_lengths)
        if _does_as_well(words, usual, rows, targets, workers):
            return words
    return best
