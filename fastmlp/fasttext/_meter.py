"""Precision and recall at every threshold, under the binding's names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import check_real
from fastmlp.evaluation._fasttext_scores import Curves
from fastmlp.fasttext._arguments import check_string
from fastmlp.io._formats.fasttext_text import as_utf8


def _label(label: str | None) -> bytes | None:
    return None if label is None or label == "" else as_utf8(check_string("label", label))


class _Meter:
    """A model's scores on a labelled file. A `label` has its prefix, and None means all of them."""

    def __init__(self, curves: Curves) -> None:
        self._curves = curves

    def score_vs_true(self, label: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return a label's rising probabilities, and 1 or 0 for whether it was true each time.

        Where it was true but not among the `k` likeliest, its score is -1.
        """
        scores, is_true = self._curves.ranking(_label(label))
        return scores.astype(np.float64), is_true.astype(np.float64)

    def precision_recall_curve(self, label: str | None = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the precisions and recalls at falling thresholds, and last the point (1, 0)."""
        return self._curves.curve(_label(label))

    def precision_at_recall(self, recall: float, label: str | None = None) -> float:
        """Return the best precision of a threshold that has at least this recall."""
        return self._curves.precision_at_recall(check_real("recall", recall, 0, 1), _label(label))

    def recall_at_precision(self, precision: float, label: str | None = None) -> float:
        """Return the best recall of a threshold that has at least this precision."""
        least = check_real("precision", precision, 0, 1)
        return self._curves.recall_at_precision(least, _label(label))
