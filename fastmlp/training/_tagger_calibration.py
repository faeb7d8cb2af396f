"""Calibrates a tagger's probabilities on sentences that a model has not learned.

A span's probability gets Platt scaling (Platt 1999), and a token's probabilities get temperature
scaling (Guo et al. 2017). Both keep the order of probabilities, so they change no answer.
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
from fastmlp.inference._spans import Runs, spans_of
from fastmlp.inference._tag_decoding import Sentences, TagEncoder, log_odds
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.cut_texts import cut_for_scoring
from fastmlp.network._labels import Array, LabelEncoder

Tagged = tuple[Sentences, Sentences]  # tokens and tags

# A pilot model learns this fraction of the sentences, which sets the time that calibration takes.
_PILOT_FRACTION = 0.16
# Spans are collected from about this many tokens at most.
_MOST_TOKENS = 50_000
# The temperature is fitted on about this many probabilities at most.
_MOST_PROBABILITIES = 100_000
# With fewer sequences than this, long ones are divided before some are chosen for the pilot model.
_FEW_SEQUENCES = 50
# They are divided into runs of about this many tokens.
_RUN_TOKENS = 50

# The next six are a prior, which decides when there is little to measure. They describe
# fits on 60 or more sentences of CoNLL-2000, CoNLL-2002 and WNUT-17, scored on development data.
# The usual factor on a span's log odds, or a tag's log probability, is the epochs to this power.
_SLOPE_EXPONENT = -0.4
# It is never under this.
_LEAST_USUAL_SLOPE = 0.3
# The spread of that factor's logarithm.
_SLOPE_DEVIATION = 0.2
# On a hard task, the usual bias of a span's log odds is this over the cube root of the number of
# spans that were learned.
_BIAS_SCALE = -8.5
# It is never under this.
_LEAST_USUAL_BIAS = -2.6
# The standard deviation of the bias.
_BIAS_DEVIATION = 0.6
# A pilot model that learned a few sentences says little of the real one. With fewer training tokens
# than this, the tokens that it was tried on count for less, in proportion.
_TRUSTED_TOKENS = 5000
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


def pilot_split(
    data: Tagged, encoder: TagEncoder, rng: np.random.Generator
) -> tuple[Tagged, Tagged] | None:
    """Return sentences for a pilot model to learn, and others to try it on, if there are enough."""
    if len(data[0]) < _FEW_SEQUENCES:
        rows = list(_runs(data, encoder))
    else:
        rows = list(zip(*data, strict=True))
    rows = [row for row in rows if row[0]]
    whole = TaggedSentences([tokens for tokens, _ in rows], [tags for _, tags in rows])
    others, learned = whole.split(_PILOT_FRACTION, len(whole), rng)
    if not (len(others) and len(learned)):
        return None
    return (learned.sentences, learned.tags), (others.sentences, others.tags)


def _sample(data: Tagged, most_tokens: int) -> Tagged:
    step = sum(map(len, data[0])) // most_tokens + 1
    return data[0][::step], data[1][::step]


def outcomes_of(model: TagPredictor, data: Tagged, workers: int) -> Outcomes:
    """Try an uncalibrated model on sentences that it has not learned."""
    sentences, tags = cut_for_scoring(*_sample(data, _MOST_TOKENS), model.tokenizer())
    spans, is_found = [], []
    if model.decoder.scheme:
        given = model.spans(sentences, workers, None)
        for own, true in zip(given, map(set, spans_of(tags)), strict=True):
            spans += [(span[3], span[:3] in true) for span in own]
            found = {span[:3] for span in own}
            is_found += [span in found for span in true]
    probabilities, is_right = np.reshape(spans, (-1, 2)).T

    most_tokens = _MOST_PROBABILITIES // len(model.classes) + 1
    sentences, tags = _sample((sentences, tags), most_tokens)
    rows = np.vstack([np.zeros((0, len(model.classes))), *model.probabilities(sentences, workers)])
    columns = LabelEncoder(model.classes).find(chain.from_iterable(tags))
    known = columns >= 0
    return Outcomes(probabilities, is_right, np.array(is_found), rows[known], columns[known])


def _slope_penalty(log_slope: float, usual: float) -> float:
    """Return the prior's cost. It is Student's t, whose heavy tails let clear evidence win."""
    deviations = (log_slope - math.log(usual)) / _SLOPE_DEVIATION
    return 2 * math.log1p(deviations**2 / 3)


def _platt_scaling(outcomes: Outcomes, n_learned: int, usual_slope: float) -> tuple[float, float]:
    """Return the likeliest slope and bias, given the prior."""
    odds, signs = log_odds(outcomes.span_probabilities), 2 * outcomes.is_right - 1
    # A pilot that learned from few spans may give none. Those it misses show how hard the task is.
    missed = 1 - (outcomes.is_found.sum() + 1) / (len(outcomes.is_found) + 2)
    usual_bias = missed * max(_BIAS_SCALE / (n_learned + 1) ** (1 / 3), _LEAST_USUAL_BIAS)

    def loss(point: Array) -> float:
        log_slope, bias = point
        misfit = np.logaddexp(0, -signs * (math.exp(log_slope) * odds + bias)).sum()
        bias_penalty = ((bias - usual_bias) / _BIAS_DEVIATION) ** 2 / 2
        return float(misfit + _slope_penalty(log_slope, usual_slope) + bias_penalty) / (
            len(odds) + 1
        )

    start = math.log(usual_slope), usual_bias
    log_slope, bias = minimize(loss, start, method="SLSQP", bounds=[_LOG_SLOPE_BOUNDS, (-9, 9)]).x
    return math.exp(log_slope), float(bias)


def _temperature(outcomes: Outcomes, n_learned: int, usual_slope: float) -> float:
    """Return the likeliest temperature, given the prior."""
    logs = np.log(np.maximum(outcomes.token_probabilities, np.finfo(np.float32).tiny))
    weight = min(1, n_learned / _TRUSTED_TOKENS)

    def loss(log_slope: float) -> float:
        scaled = log_softmax(math.exp(log_slope) * logs, axis=1)
        misfit = -scaled[np.arange(len(logs)), outcomes.true_tags].sum()
        return float(weight * misfit + _slope_penalty(log_slope, usual_slope))

    best = minimize_scalar(loss, bounds=_LOG_SLOPE_BOUNDS, options={"xatol": 0.01})
    return math.exp(-best.x)


def calibrated(
    encoder: TagEncoder, trials: list[Outcomes], learned: Array, epochs: int
) -> TagEncoder:
    """Return the encoder, calibrated on all these outcomes. With none, the prior decides.

    `learned` are the outputs that the model was trained to give, for so many `epochs`.
    """
    empty = np.zeros(0, int)
    nothing = Outcomes(empty, empty, empty, np.zeros((0, len(encoder.classes))), empty)
    pooled = Outcomes(*map(np.concatenate, zip(nothing, *trials, strict=True)))
    usual_slope = max(epochs**_SLOPE_EXPONENT, _LEAST_USUAL_SLOPE)
    encoder = replace(encoder, temperature=_temperature(pooled, len(learned), usual_slope))
    if not encoder.scheme:
        return encoder
    n_spans = len(Runs.among(learned).starts)
    return replace(encoder, span_scaling=_platt_scaling(pooled, n_spans, usual_slope))
