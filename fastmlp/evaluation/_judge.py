"""What judges a model on labelled data. There is a subclass for each task."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from fastmlp.evaluation._confidence import Abstention
from fastmlp.evaluation._meter import Meter

# A report lists this many mistakes and confusions.
N_LISTED = 10
# A report quotes this many characters of a text.
QUOTED_CHARACTERS = 300
# The confusion matrix shows at most this many labels.
_MATRIX_LABELS = 25


class Judge:
    """Asks `model` about the rows that are added, and remembers how its answers compare."""

    def __init__(self, model: Any, n_jobs: int | None) -> None:
        self.model, self.n_jobs = model, n_jobs

    def add(self, inputs: list[Any], truth: Any) -> None:
        """Predict, and note the outcomes."""
        raise NotImplementedError

    def findings(self, abstention: Abstention, targets: list[str]) -> dict[str, Any]:
        """Return the fields of a `Report`. `targets` are the names of the label columns."""
        raise NotImplementedError

    def scores_of(self, blocks: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """Score blocks of true answers and any others, such as a baseline's.

        The main score comes first.
        """
        raise NotImplementedError


def class_tables(meter: Meter) -> dict[str, Any]:
    """Return a report's scores by class, its commonest confusions and its confusion matrix."""
    pairs = meter.confusions()
    wrong = [(pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    # If there are too many labels to show, the matrix has those that are most confused.
    every = list(dict.fromkeys(chain.from_iterable([*(pair for pair, _ in wrong), *pairs])))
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
            "counts": [[pairs[true, given] for given in shown] for true in shown],
            "labels_left_out": len(every) - len(shown),
        },
    }
