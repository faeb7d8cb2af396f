"""Lets the data choose the kinds and lengths of n-grams, by cross-validating a linear model."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fastmlp._native.grams import Texts
from fastmlp._native.linear import LANES
from fastmlp._util.ragged import Ragged
from fastmlp._util.threads import run_slices
from fastmlp.data._dataset import TextRows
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
# The trial reads at most this many rows.
_MOST_ROWS = 2000
# It reads at most this many bytes.
_MOST_BYTES = 600_000
# It reads at most this many characters of a text.
_LONGEST = 10_000
# It learns at most this many of the commonest classes.
_MOST_OUTPUTS = 2 * LANES
# Case and spacing are kept without a trial if they alone decide this fraction of the answers.
_DECIDED_BY_FORM = 0.1
# A rival that leads, but not surely, is tried again on several times as much.
_SIZES = (1, 4)
# With fewer rows than this, a standard error cannot be believed.
_LEAST_ROWS = 20
_FOLDS = 3
# A rival must lower the loss by so many standard errors, which chance all but never does.
_SURE = 3


def has_long_runs(texts: list[str]) -> bool:
    """Return whether the texts have too few spaces for the runs between those to be words."""
    sample = " ".join(text[:200] for text in texts)
    return len(sample) > _LONGEST_WORDS * len(sample.split())


def _trial(rows: TextRows, targets: Targets, size: int) -> tuple[TextRows, Targets]:
    """Return a small problem that is like the whole: some rows, and their answers in that order."""
    values = targets.values[rows.codes]
    usable = np.ones(len(rows), bool)
    if values.ndim == 1:
        counts = np.bincount(values, minlength=targets.width)
    else:
        counts = (values != 0).sum(axis=0)
    outputs = np.argsort(-counts, kind="stable")[:_MOST_OUTPUTS]
    if values.ndim == 1:
        numbers = np.full(targets.width, -1)
        numbers[outputs] = np.arange(len(outputs))
        values = numbers[values]
        usable &= values >= 0
    else:
        values = values[:, outputs]
    # Hashes put the rows in a random order. Each text is taken once, so no fold has a copy of it.
    order = np.flatnonzero(usable)[np.unique(rows.hashes[usable], return_index=True)[1]]
    lengths = np.diff(rows.texts.starts)[order].clip(max=_LONGEST)
    order = order[lengths.cumsum() <= size * _MOST_BYTES][: size * _MOST_ROWS]
    values = values[order].toarray() if sparse.issparse(values) else values[order]
    some = rows.take(order)
    some = replace(some, texts=Texts.of([text[:_LONGEST] for text in some.texts.strings()]))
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


def choose_grams(
    rows: TextRows, targets: Targets, usual: GramFeaturizer, lengths: bool, case: bool, workers: int
) -> GramFeaturizer:
    """Return the best rival that is surely better than the `usual` n-grams, or else those.

    The rivals have other `lengths`, or keep `case` and line breaks, as far as those may change.
    """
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
    n_tried = _LEAST_ROWS - 1
    for size in _SIZES:
        some, answers = _trial(rows, targets, size)
        if len(some) <= n_tried or not rivals:
            break
        n_tried, losses = len(some), _trial_losses(some, answers, [usual, *rivals], workers)
        gains = losses[0] - losses[1:]
        means, errors = gains.mean(axis=1), gains.std(axis=1) / np.sqrt(n_tried)
        if (is_sure := means > _SURE * errors).any():
            return rivals[int(np.argmax(np.where(is_sure, means, 0)))]
        rivals = [rivals[n] for n in np.flatnonzero(means > errors)]
    return usual
