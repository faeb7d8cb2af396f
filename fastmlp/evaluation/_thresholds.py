"""Chooses the probabilities from which labels are given, when a text can have several."""

from dataclasses import replace

import numpy as np

from fastmlp.evaluation._meter import Scores
from fastmlp.network._labels import Array, LabelEncoder

# The thresholds to try, as log-odds from about 0.02 to 0.9. Of equals, the nearest to a half wins.
_LOG_ODDS = sorted(np.linspace(-4, 2, 25).tolist(), key=abs)
# To favour rare labels, their odds are multiplied by one of these powers of their rarity.
_POWERS = (0.2, 0.4, 0.6, 0.0)
# That may cost this much micro-F1 on the validation rows.
_MICRO_F1_TO_SPARE = 0.015


def _f1_scores(labels: LabelEncoder, scores: Array, truth: Array) -> tuple[float, float]:
    """Return the micro-averaged and the macro-averaged F1."""
    given = labels.choose(scores)
    counts = np.array([(given & truth).sum(axis=0), given.sum(axis=0), truth.sum(axis=0)])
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

    Given validation scores and their truth, they raise macro-F1 as far as micro-F1 allows.
    Weighting the rare labels in training would instead give each of them to countless texts.
    """
    typical = np.average(frequencies, weights=frequencies)
    commonness = np.log(np.clip(frequencies / typical, 1e-4, 1))
    if validation is None:
        return _at(labels, _POWERS[0] * commonness)
    tried = [_at(labels, start + power * commonness) for power in _POWERS for start in _LOG_ODDS]
    micro, macro = np.transpose([_f1_scores(encoder, *validation) for encoder in tried])
    return tried[int(np.argmax(np.where(micro >= micro.max() - _MICRO_F1_TO_SPARE, macro, -1)))]
