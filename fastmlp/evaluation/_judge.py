"""The base class for scoring a model on labelled data. Each task has a subclass."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, Generic, TypeVar

from fastmlp.evaluation._confidence import Abstention
from fastmlp.evaluation._meter import Meter
from fastmlp.inference._predictor import BasePredictor

Model = TypeVar("Model", bound=BasePredictor)

# A report lists this many mistakes and confusions.
N_LISTED = 10
# A report quotes this many characters of a text.
QUOTED_CHARACTERS = 300
# The confusion matrix shows at most this many labels.
_MATRIX_LABELS = 25


class Judge(Generic[Model]):
    """Runs `model` on the rows that are added, and records how its predictions compare."""

    def __init__(self, model: Model, n_jobs: int | None) -> None:
        self.model, self.n_jobs = model, n_jobs

    def add(self, inputs: list[Any], truth: Any) -> None:
        """Predict, and note the outcomes."""
        raise NotImplementedError

    def findings(self, abstention: Abstention, targets: list[str]) -> dict[str, Any]:
        """Return the fields of a `Report`. `targets` are the names of the label columns."""
        raise NotImplementedError

    def scores_of(self, blocks: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """Score predictions that were made elsewhere, such as a baseline's.

        Each block is a pair of true and predicted answers. The main score comes first in the
        result.
        """
        raise NotImplementedError


def class_tables(meter: Meter) -> dict[str, Any]:
    """Return a report's scores by class, its commonest confusions and its confusion matrix."""
    pairs = meter.confusions()
    wrong = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    # If there are too many labels to show, the matrix has those that are most confused.
    most_confused_first = [pair for pair, _ in wrong] + list(pairs)
    every = list(dict.fromkeys(chain.from_iterable(most_confused_first)))
    shown = sorted(every[:_MATRIX_LABELS])
    return {
        "classes": [
            {
                "label": label,
                "precision": scores.precision,
                "recall": scores.recall,
                "f1": scores.f1,
                "support": scores.true,
            }
            for label, scores in meter.by_label().items()
        ],
        "confusions": [{"true": a, "predicted": b, "count": n} for (a, b), n in wrong[:N_LISTED]],
        "matrix": {
            "labels": shown,
            "counts": [[pairs[true, predicted] for predicted in shown] for true in shown],
            "labels_left_out": len(every) - len(shown),
        },
    }
