"""Calibrates a tagger's probabilities on sentences that a model has not learned.

A span's probability gets Platt scaling (Platt 1999), and a token's probabilities get temperature
scaling (Guo et al. 2017). Both keep the order of probabilities, so they change no answer.

Without enough validation data, the outcomes come from *pilot* models, which are trained like the
real one on part of its sentences and tested on the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from fastmlp.data._labelled import TaggedSentences
from fastmlp.inference._spans import spans_of
from fastmlp.inference._tag_decoding import Sentences, TagEncoder, log_odds
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.cut_texts import cut_for_scoring
from fastmlp.network._labels import Array, LabelEncoder

Tagged = tuple[Sentences, Sentences]  # tokens and tags

# Pilot models may take this much work, in tokens times epochs times weights. It is about a second
# on one core.
_SPARE_WORK = 9e9
# However large the fit, one pilot model learns at least this fraction of the sentences.
_LEAST_FRACTION = 0.16
# Cross-validation has at most this many folds.
_MOST_FOLDS = 4
# Cross-validation stops early once the fraction of right answers has a standard error under this.
_SETTLED_ERROR = 0.02
# Spans are collected from about this many tokens at most.
_MOST_TOKENS = 50_000
# The temperature is fitted on about this many probabilities at most.
_MOST_PROBABILITIES = 100_000
# With fewer sequences than this, long ones are divided before they are split for pilot models.
_FEW_SEQUENCES = 50
# They are divided into runs of about this many tokens.
_RUN_TOKENS = 50

# The next five are a prior, which decides when there is little to measure. They were tuned on
# samples of 20 to 1,000 sentences of CoNLL-2000, CoNLL-2002 and WNUT-17, and scored on others.
# The usual factor on a span's log odds, or on a tag's log probability.
_USUAL_SLOPE = 0.3
# The standard deviation of that factor's logarithm.
_SLOPE_DEVIATION = 0.5
# The usual bias of a span's log odds, if every true span was missed.
_BIAS_IF_ALL_MISSED = -2.5
# Otherwise it is multiplied by the fraction that were missed, to this power.
_MISSED_EXPONENT = 1.5
# The standard deviation of the bias.
_BIAS_DEVIATION = 0.4
# The logarithm of a slope is sought between these.
_LOG_SLOPE_BOUNDS = (-4, 3)


class Outcomes(NamedTuple):
    """How a model's uncalibrated answers turned out."""

    span_probabilities: Array
    is_right: Array  # for each of those spans
    is_found: Array  # for each true span
    token_probabilities: Array  # a row for each token, with a column for each tag
    true_tags: Array  # the right column of each row


def _runs(data: Tagged, encoder: TagEncoder) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the sequences in short runs, which divide no span."""
    for tokens, tags in zip(*data, strict=True):
        cuts = [0]
        for at in np.flatnonzero(encoder.allowed[0, encoder.encode([tags])]).tolist():
            if cuts[-1] + _RUN_TOKENS <= at <= len(tokens) - _RUN_TOKENS // 2:
                cuts.append(at)
        if len(cuts) == 1:
            yield tokens, tags
        else:
            yield from ((tokens[a:b], tags[a:b]) for a, b in pairwise([*cuts, len(tokens)]))


def pilot_splits(
    data: Tagged, encoder: TagEncoder, work: float, rng: np.random.Generator
) -> Iterator[tuple[Tagged, Tagged]]:
    """Yield the training and the test sentences of each pilot model.

    A fit of little `work` is cross-validated, since a model of a few sentences is unlike one of
    many more. As the work grows there are fewer folds, and finally a single pilot, which is trained
    on a shrinking fraction of the sentences.
    """
    if len(data[0]) < _FEW_SEQUENCES:
        rows = list(_runs(data, encoder))
    else:
        rows = list(zip(*data, strict=True))
    rows = [row for row in rows if row[0]]
    rest = TaggedSentences([tokens for tokens, _ in rows], [tags for _, tags in rows])
    spare_fits = _SPARE_WORK / work
    if spare_fits < 1:
        fraction = min(max(spare_fits, _LEAST_FRACTION), 1 / 2)
        folds = list(rest.split(fraction, len(rest), rng))
        n_tried = 1
    else:
        # Cross-validation in k folds is the work of k - 1 fits.
        folds = []
        n_tried = min(int(spare_fits) + 1, _MOST_FOLDS)
        for n_left in range(n_tried, 1, -1):
            rest, fold = rest.split(1 / n_left, len(rest), rng)
            folds.append(fold)
        folds.append(rest)
    for held in folds[:n_tried]:
        sentences = [sentence for fold in folds if fold is not held for sentence in fold.sentences]
        tags = [row for fold in folds if fold is not held for row in fold.tags]
        if sentences and held.sentences:
            yield (sentences, tags), (held.sentences, held.tags)


def _sample(data: Tagged, most_tokens: int) -> Tagged:
    step = sum(map(len, data[0])) // most_tokens + 1
    return data[0][::step], data[1][::step]


def outcomes_of(model: TagPredictor, data: Tagged, workers: int) -> Outcomes:
    """Try an uncalibrated model on sentences that it has not learned."""
    sentences, tags = cut_for_scoring(*_sample(data, _MOST_TOKENS), model.tokenizer())
    spans, is_found = [], []
    if model.decoder.scheme:
        all_predicted = model.spans(sentences, workers, None)
        for predicted, true in zip(all_predicted, map(set, spans_of(tags)), strict=True):
            spans += [(span[3], span[:3] in true) for span in predicted]
            found = {span[:3] for span in predicted}
            is_found += [span in found for span in true]
    probabilities, is_right = np.reshape(spans, (-1, 2)).T

    most_tokens = _MOST_PROBABILITIES // len(model.classes) + 1
    sentences, tags = _sample((sentences, tags), most_tokens)
    rows = np.vstack([np.zeros((0, len(model.classes))), *model.probabilities(sentences, workers)])
    columns = LabelEncoder(model.classes).find(chain.from_iterable(tags))
    known = columns >= 0
    return Outcomes(probabilities, is_right, np.array(is_found), rows[known], columns[known])


def _pooled(trials: list[Outcomes], encoder: TagEncoder) -> Outcomes:
    empty = np.zeros(0, int)
    nothing = Outcomes(empty, empty, empty, np.zeros((0, len(encoder.classes))), empty)
    return Outcomes(*map(np.concatenate, zip(nothing, *trials, strict=True)))


def right_answers(trials: list[Outcomes], encoder: TagEncoder) -> Array:
    """Return whether each answer was right. Answers are spans, or else tokens' tags."""
    pooled = _pooled(trials, encoder)
    if encoder.scheme:
        return pooled.is_right
    return np.asarray(pooled.token_probabilities.argmax(axis=1) == pooled.true_tags)


def _rate(events: Array) -> float:
    """Return the chance of an event by Laplace's rule of succession, which is never 0 or 1."""
    return float(events.sum() + 1) / (len(events) + 2)


def is_settled(trials: list[Outcomes], encoder: TagEncoder) -> bool:
    """Return whether more outcomes would hardly change the calibration."""
    is_right = right_answers(trials, encoder)
    rate = _rate(is_right)
    return rate * (1 - rate) < _SETTLED_ERROR**2 * len(is_right)


def _slope_penalty(log_slope: float) -> float:
    return ((log_slope - math.log(_USUAL_SLOPE)) / _SLOPE_DEVIATION) ** 2 / 2


def _platt_scaling(outcomes: Outcomes) -> tuple[float, float]:
    """Return the likeliest slope and bias, given the prior."""
    odds = log_odds(outcomes.span_probabilities)
    signs = 2 * outcomes.is_right - 1
    # A pilot that learned from few spans may give none. Those it misses show how hard the task is.
    usual_bias = _BIAS_IF_ALL_MISSED * (1 - _rate(outcomes.is_found)) ** _MISSED_EXPONENT

    def loss(point: Array) -> float:
        log_slope, bias = point
        misfit = np.logaddexp(0, -signs * (math.exp(log_slope) * odds + bias)).sum()
        bias_penalty = ((bias - usual_bias) / _BIAS_DEVIATION) ** 2 / 2
        return float(misfit + _slope_penalty(log_slope) + bias_penalty) / (len(odds) + 1)

    start = math.log(_USUAL_SLOPE), usual_bias
    log_slope, bias = minimize(loss, start, method="SLSQP", bounds=[_LOG_SLOPE_BOUNDS, (-9, 9)]).x
    return math.exp(log_slope), float(bias)


def _temperature(outcomes: Outcomes) -> float:
    """Return the likeliest temperature, given the prior."""
    logs = np.log(np.maximum(outcomes.token_probabilities, np.finfo(np.float32).tiny))

    def loss(log_slope: float) -> float:
        scaled = log_softmax(math.exp(log_slope) * logs, axis=1)
        misfit = -scaled[np.arange(len(logs)), outcomes.true_tags].sum()
        return float(misfit + _slope_penalty(log_slope))

    best = minimize_scalar(loss, bounds=_LOG_SLOPE_BOUNDS, options={"xatol": 0.01})
    return math.exp(-best.x)


def calibrated(encoder: TagEncoder, trials: list[Outcomes]) -> TagEncoder:
    """Return the encoder, calibrated on all these outcomes. With none, the prior decides."""
    pooled = _pooled(trials, encoder)
    span_scaling = _platt_scaling(pooled) if encoder.scheme else None
    return replace(encoder, span_scaling=span_scaling, temperature=_temperature(pooled))
