"""What a minimum confidence gains and costs, for labels and spans alike. It needs only NumPy."""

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
        """Return the one that is given."""
        named = {"precision": precision, "recall": recall, "coverage": coverage}
        given = [name for name, value in named.items() if value is not None]
        if len(given) != 1:
            raise ValueError("give one of precision, recall and coverage, such as precision=0.95")
        return cls(given[0], check_confidence(named[given[0]], given[0]))


@dataclass(frozen=True, eq=False)
class Confidences:
    """The `confidence` of each answer that a model could give, and whether it `is_right`.

    With no minimum it gives `n_given`, and `n_true` were there to be found. `out_of_scope` has the
    highest confidence for each text that has no right answer.
    """

    confidence: Array
    is_right: Array
    n_given: int
    n_true: int
    out_of_scope: Array

    def _figures(self, minimums: Array) -> dict[str, Array]:
        def reaching(values: Array) -> Array:
            return np.asarray(len(values) - np.sort(values).searchsorted(minimums))

        given, right = reaching(self.confidence), reaching(self.confidence[self.is_right])
        figures = {
            "min_confidence": minimums,
            "coverage": given / max(self.n_given, 1),
            "precision": right / np.maximum(given, 1),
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
        """Return a minimum between each two confidences, so that rounding changes no answer."""
        distinct = np.unique(self.confidence)
        return np.append(0, (distinct[1:] + distinct[:-1]) / 2)

    def curve(self) -> list[dict[str, float]]:
        """Return the figures from all answers to very few."""
        cuts = self._cuts()
        return self.at(cuts[:: len(cuts) // _CURVE_POINTS + 1]) if len(self.confidence) else []

    def nearest_min_confidence(self, goal: Goal) -> float:
        """Return the lowest minimum that gives a precision, or the highest for another goal.

        If none meets the goal, this gives no answers for a precision, and otherwise all of them.
        """
        cuts = self._cuts()
        enough = cuts[self._figures(cuts)[goal.measure] >= goal.value]
        if goal.measure == "precision":
            return float(enough.min(initial=1))
        return float(enough.max(initial=0))

    def min_confidence(self, goal: Goal) -> float:
        """Return that minimum, but raise if it does not meet the goal."""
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
        counts, sure, right = (np.bincount(bins, w) for w in (None, self.confidence, self.is_right))
        return [
            {
                "confidence": sure[n] / counts[n],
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
        given = {
            n: v for n, v in zip(names, (min_confidence, *goals), strict=False) if v is not None
        }
        if len(given) > 1:
            raise ValueError("give only one of min_confidence, precision, recall and coverage")
        for name, value in given.items():
            option = f"{name}= (--{name.replace('_', '-')})"
            if task == "regress":
                raise ValueError(f"{option} does not apply to a TextRegressor")
            value = check_confidence(value, option)
            return cls(value) if name == names[0] else cls(None, Goal(name, value))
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
