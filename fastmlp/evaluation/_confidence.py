"""The trade-off between precision and coverage that a minimum confidence gives.

It serves labels and spans alike, and needs only NumPy.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmlp._util.checks import check_confidence, warn
from fastmlp.network._labels import Array

# A curve of precision against coverage has at most this many points.
_CURVE_POINTS = 100
# The reliability plot divides the confidences into this many bins.
_BINS = 10
# A goal that is met on fewer answers than this may be met by luck.
_FEW_ANSWERS = 30


class Goal(NamedTuple):
    """The `value` that "precision", "recall" or "coverage" is to reach."""

    measure: str
    value: float

    @classmethod
    def among(cls, precision: Any, recall: Any, coverage: Any) -> "Goal":
        """Return the goal for whichever one of the three arguments is not None."""
        named = {"precision": precision, "recall": recall, "coverage": coverage}
        given = [name for name, value in named.items() if value is not None]
        if len(given) != 1:
            raise ValueError("give one of precision, recall and coverage, such as precision=0.95")
        return cls(given[0], check_confidence(named[given[0]], given[0]))


@dataclass(frozen=True, eq=False)
class Confidences:
    """The `confidence` of each answer that a model could give, and whether it `is_right`.

    `n_predicted` is the number of answers that it gives with no minimum confidence, and `n_true` is
    the number of true answers. `out_of_scope` holds the highest confidence for each text that has
    none of the model's labels.
    """

    confidence: Array
    is_right: Array
    n_predicted: int
    n_true: int
    out_of_scope: Array

    def _figures(self, minimums: Array) -> dict[str, Array]:
        def reaching(values: Array) -> Array:
            return np.asarray(len(values) - np.sort(values).searchsorted(minimums))

        kept = reaching(self.confidence)
        right = reaching(self.confidence[self.is_right])
        figures = {
            "min_confidence": minimums,
            "coverage": kept / max(self.n_predicted, 1),
            "precision": right / np.maximum(kept, 1),
            "recall": right / max(self.n_true, 1),
        }
        if len(self.out_of_scope):
            caught = 1 - reaching(self.out_of_scope) / len(self.out_of_scope)
            figures["out_of_scope_caught"] = caught
        return figures

    def at(self, minimums: Any) -> list[dict[str, float]]:
        """Return the figures for each of some minimums."""
        figures = self._figures(np.asarray(minimums, np.float64))
        rows = np.column_stack(list(figures.values())).tolist()
        return [dict(zip(figures, row, strict=True)) for row in rows]

    def _cuts(self) -> Array:
        """Return 0 and the midpoints between confidences, where rounding changes no answer."""
        distinct = np.unique(self.confidence)
        return np.append(0, (distinct[1:] + distinct[:-1]) / 2)

    def curve(self) -> list[dict[str, float]]:
        """Return the figures from all answers to very few."""
        cuts = self._cuts()
        return self.at(cuts[:: len(cuts) // _CURVE_POINTS + 1]) if len(self.confidence) else []

    def nearest_min_confidence(self, goal: Goal) -> float:
        """Return the lowest minimum that meets a precision goal, or the highest for other goals.

        If no minimum meets the goal, the result is 1 for a precision goal, and otherwise 0.
        """
        cuts = self._cuts()
        enough = cuts[self._figures(cuts)[goal.measure] >= goal.value]
        if goal.measure == "precision":
            return float(enough.min(initial=1))
        return float(enough.max(initial=0))

    def min_confidence(self, goal: Goal) -> float:
        """Return `nearest_min_confidence`, but raise if it does not meet the goal."""
        if (most := self._figures(self._cuts())[goal.measure].max()) < goal.value:
            raise ValueError(
                f"no minimum confidence gives a {goal.measure} of {goal.value:g} on these data; "
                f"the most is {np.floor(1e4 * most) / 1e4:g}"
            )
        least = self.nearest_min_confidence(goal)
        if (n_kept := np.count_nonzero(self.confidence >= least)) < _FEW_ANSWERS:
            warn(f"only {n_kept} answers reach that minimum confidence, so it is a rough choice")
        return least

    def reliability(self) -> list[dict[str, float]]:
        """Return, for each tenth of confidence that has answers, how many of them are right."""
        bins = np.minimum(self.confidence * _BINS, _BINS - 1).astype(int)
        counts, confidence_sums, right = (
            np.bincount(bins, w) for w in (None, self.confidence, self.is_right)
        )
        return [
            {
                "confidence": confidence_sums[n] / counts[n],
                "right": right[n] / counts[n],
                "answers": int(count),
            }
            for n, count in enumerate(counts)
            if count
        ]


class Abstention(NamedTuple):
    """The minimum confidence that a report is to describe, or the goal to choose one for."""

    least: float | None = None
    goal: Goal | None = None

    @classmethod
    def among(cls, task: str | None, min_confidence: Any, *goals: Any) -> "Abstention":
        """Return what the user asked for. The `goals` are a precision, a recall and a coverage."""
        names = ("min_confidence", "precision", "recall", "coverage")
        arguments = zip(names, (min_confidence, *goals), strict=False)
        given = {name: value for name, value in arguments if value is not None}
        if len(given) > 1:
            raise ValueError("give only one of min_confidence, precision, recall and coverage")
        for name, value in given.items():
            option = f"{name}= (--{name.replace('_', '-')})"
            if task == "regress":
                raise ValueError(f"{option} does not apply to a TextRegressor")
            value = check_confidence(value, option)
            if name == "min_confidence":
                return cls(least=value)
            return cls(goal=Goal(name, value))
        return cls()

    def describe(self, answers: Confidences) -> dict[str, Any]:
        """Return a report's part on confidence."""
        found: dict[str, Any] = {"reliability": answers.reliability(), "curve": answers.curve()}
        found["minimums"] = answers.at([0.3, 0.5, 0.7, 0.9])
        try:
            least = answers.min_confidence(self.goal) if self.goal else self.least
        except ValueError as error:
            return found | {"unmet": str(error)}
        return found if least is None else found | {"chosen": answers.at([least])[0]}
