"""Chooses the decision thresholds of a multilabel classifier."""

from dataclasses import replace

import numpy as np

from fastmlp.evaluation._meter import Scores
from fastmlp.network._labels import Array, LabelEncoder

# The thresholds to try, as log-odds, from about 0.02 to 0.9. They are sorted so that a tie goes to
# the one nearest to 0.5.
_LOG_ODDS = sorted(np.linspace(-4, 2, 25).tolist(), key=abs)
# To favour rare labels, their odds are multiplied by one of these powers of their inverse
# frequency. The first is used when there are no validation rows.
_POWERS = (0.2, 0.4, 0.6, 0.0)
# Favouring rare labels may cost this much micro-F1 on the validation rows.
_MICRO_F1_TO_SPARE = 0.015


def _f1_scores(labels: LabelEncoder, scores: Array, truth: Array) -> tuple[float, float]:
    """Return the micro-averaged and the macro-averaged F1."""
    predicted = labels.choose(scores)
    counts = np.array([(predicted & truth).sum(axis=0), predicted.sum(axis=0), truth.sum(axis=0)])
    each = [Scores(*column).f1 for column in counts.T[counts[2] > 0].tolist()]
    return Scores(*counts.sum(axis=1).tolist()).f1, sum(each) / max(len(each), 1)


def _at(labels: LabelEncoder, log_odds: float | Array) -> LabelEncoder:
    threshold = 1 / (1 + np.exp(-log_odds))
    return replace(labels, threshold=threshold if np.ndim(threshold) else float(threshold))


def best_threshold(labels: LabelEncoder, scores: Array, truth: Array) -> LabelEncoder:
    """Return the encoder with the one threshold that has the best micro-F1 on these rows."""
    tried = (_at(labels, log_odds) for log_odds in _LOG_ODDS)
    return max(tried, key=lambda encoder: _f1_scores(encoder, scores, truth)[0])


def balanced_thresholds(
    labels: LabelEncoder, frequencies: Array, validation: tuple[Array, Array] | None
) -> LabelEncoder:
    """Return the encoder with lower thresholds for labels that few training texts have.

    Given validation scores and their truth, the thresholds maximise macro-F1 at a small cost in
    micro-F1. Weighting rare labels in training is not used, because the model would then predict
    each of them for far too many texts.
    """
    typical = np.average(frequencies, weights=frequencies)
    log_frequencies = np.log(np.clip(frequencies / typical, 1e-4, 1))
    if validation is None:
        return _at(labels, _POWERS[0] * log_frequencies)
    tried = [
        _at(labels, start + power * log_frequencies) for power in _POWERS for start in _LOG_ODDS
    ]
    micro, macro = np.transpose([_f1_scores(encoder, *validation) for encoder in tried])
    return tried[int(np.argmax(np.where(micro >= micro.max() - _MICRO_F1_TO_SPARE, macro, -1)))]
