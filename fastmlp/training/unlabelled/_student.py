"""The student: a text model that learns labelled texts and guessed answers together."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.grams import Texts
from fastmlp.data._dataset import Dataset
from fastmlp.data._soft_labels import one_hot
from fastmlp.data._targets import Targets
from fastmlp.inference._text_predictor import text_scores
from fastmlp.network._labels import Array
from fastmlp.training._text_fit import TextFit
from fastmlp.training._text_settings import TextSettings, uses_tfidf
from fastmlp.training.unlabelled._guesser import Guesses, Scorer, stacked

# A class that few unlabelled texts have is weighed up by at most this factor.
_MOST_BALANCING = 4.0


def scorer_of(fit: TextFit) -> Scorer:
    """Return the function that gives a finished fit's scores for one or more texts."""
    featurizer = fit.featurizer
    (network, linear) = fit.finished()
    workers, blank = fit.plan.workers, fit.blank_scores

    def scores(texts: Texts) -> Array:
        parts: list[Array] = []
        text_scores(featurizer, network, texts, workers, parts.append, blank, linear)
        return np.concatenate(parts)

    return scores


def _by_class(targets: Targets) -> Any:
    """Return the targets with a column for each class, or None unless the task is single-label."""
    values = targets.values
    if targets.head == "softmax":
        return values
    if targets.head == "sigmoid" and targets.width == 1:
        values = values.toarray() if sparse.issparse(values) else values
        return np.hstack([1 - values, values])
    return None


def _with_guesses(targets: Targets, counts: Array, guessed: Any) -> Targets:
    """Return the labelled texts' table of answers, with a row after it for each guess.

    The classes get the proportions that they have among the labels, however skewed the pool is.
    """
    values = targets.values
    n_codes = targets.values.shape[0]
    if values.ndim == 1:
        values = one_hot(values, targets.width)
    joined = replace(targets, values=stacked([values, guessed]))
    code_weights = np.ones(n_codes) if targets.weights is None else targets.weights
    labelled = targets.weight_of_each(counts)
    each_guess = np.full(guessed.shape[0], labelled.sum() / counts.sum())
    weights = np.append(code_weights, each_guess)
    masses = np.append(labelled, each_guess)
    if (classes := _by_class(joined)) is not None:
        wanted = classes[:n_codes].T @ labelled / labelled.sum()
        found = classes.T @ masses / masses.sum()
        weights = weights * (classes @ np.minimum(wanted / (found + 1e-12), _MOST_BALANCING))
        unweighted = labelled / np.where(code_weights > 0, code_weights, 1)
        masses = np.append(unweighted, np.ones(len(each_guess))) * weights
    weights *= (counts.sum() + len(each_guess)) / masses.sum()
    return replace(joined, weights=weights.astype(np.float32))


def fit_student(
    settings: TextSettings,
    alone: TextFit,
    labelled: Dataset,
    guesses: Guesses,
    rng: np.random.Generator,
) -> TextFit:
    """Train on `labelled` texts and guesses. `alone` is the fit on the labelled texts only.

    Guesses must not be used for validation, so the student holds no rows out and is not calibrated
    here. It has no linear model either, since no rows could show how to blend one in.
    """
    settings = replace(settings, early_stopping=False, linear=False)
    if uses_tfidf(settings):
        chosen = alone.chosen()
        grams = {name: chosen[name] for name in ("word_ngrams", "char_ngrams", "lowercase")}
        settings = replace(settings, **grams)
    targets = _with_guesses(alone.targets, labelled.counts, guesses.values)
    first_code = alone.targets.values.shape[0]
    codes = np.arange(first_code, first_code + len(guesses.rows), dtype=np.int32)
    data = replace(labelled, runs=[*labelled.runs, replace(guesses.rows, codes=codes)])
    fit = TextFit(settings, data, data, targets, None, rng)
    fit.run()
    if _by_class(targets) is not None:
        # The weights may not fully correct the pool's class frequencies, so the scores are shifted
        # to the prior of the labelled texts.
        fit.blend = fit.blend._replace(offset=alone.prior - fit.prior)
    fit.blank_scores = alone.blank_scores
    fit.mean_targets = alone.mean_targets
    return fit
