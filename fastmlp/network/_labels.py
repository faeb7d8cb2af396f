"""From labels or numbers to a network's targets, and from its scores back. It needs only NumPy."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import check_confidence

Array = NDArray[Any]
Floats = NDArray[np.float32]

# Labels are found from this many scores at a time, so that many classes need little memory.
SCORES_AT_ONCE = 1 << 21
# A multilabel model never predicts a label that is less likely than this, however low the minimum
# confidence is.
LEAST_CONFIDENCE = 0.001


def _plain_spelling(label: Any) -> str:
    text = unicodedata.normalize("NFC", str(label))
    if text.lower() in ("true", "false"):
        return text.lower()
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


@dataclass(frozen=True, eq=False)
class LabelEncoder:
    """The classes, and the `form` that labels come in.

    The form is "single" for one label in each row, "lists" for a list of labels, or "matrix" for a
    column of 0 and 1 for each class. Single labels are encoded as the classes' numbers, and both
    other forms as such a matrix.
    """

    classes: Array
    form: str = "single"
    # The multilabel decision threshold: one for all labels, or one for each. None means above 0.5.
    threshold: float | Array | None = None
    never_empty: bool = False  # whether the likeliest label is given, whatever its probability

    @property
    def width(self) -> int:
        """The network's outputs: one for two classes, and otherwise one for each."""
        return 1 if self.form == "single" and len(self.classes) == 2 else len(self.classes)

    @property
    def head(self) -> str:
        """The network's head."""
        return "softmax" if self.form == "single" and len(self.classes) != 2 else "sigmoid"

    @cached_property
    def _numbers(self) -> tuple[dict[Any, int], dict[str, int]]:
        """Each class's number, by its label and by the plain spelling of that."""
        numbers = {label: number for number, label in enumerate(self.classes.tolist())}
        return numbers, {_plain_spelling(label): number for label, number in numbers.items()}

    def find(self, labels: Iterable[Any]) -> NDArray[np.int32]:
        """Return each label's number among the classes, or -1 if it is not among them.

        Tools save one label in different ways, so 1, "1" and "1.0" match, as do True and "TRUE".
        """
        exact, plain = self._numbers
        found = [
            exact[label] if label in exact else plain.get(_plain_spelling(label), -1)
            for label in labels
        ]
        return np.array(found, np.int32)

    def for_each_class(self, setting: Any, name: str, otherwise: Any) -> Any:
        """Check a probability, or one for each class in a dict or in order.

        A class that a dict leaves out gets its value from `otherwise`.
        """
        if not isinstance(setting, Mapping):
            if np.shape(setting) == self.classes.shape:
                return np.array([check_confidence(value, name) for value in setting])
            return check_confidence(setting, name)
        values = np.full(len(self.classes), otherwise, np.float64)
        for label, number in zip(setting, self.find(setting), strict=True):
            if number < 0:
                raise ValueError(f"{name} has {label!r}, which is not among the model's classes")
            values[number] = check_confidence(setting[label], name)
        return values

    def with_minimum(self, min_confidence: Any) -> Self:
        """Return the multilabel encoder whose threshold is this minimum confidence."""
        least = self.for_each_class(min_confidence, "min_confidence", self.threshold)
        return replace(self, threshold=np.maximum(least, LEAST_CONFIDENCE), never_empty=False)

    def targets(self, encoded: Array) -> Array:
        """Return encoded labels as the head takes them."""
        if encoded.ndim == 1 and self.head == "sigmoid":
            return encoded[:, None].astype(np.float32)
        return encoded

    @cached_property
    def _least_score(self) -> Any:
        threshold = np.asarray(self.threshold, np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(threshold / (1 - threshold))

    def choose(self, scores: Array) -> Array:
        """Return the encoded labels that scores, or the head's targets, stand for."""
        if scores.ndim == 1:
            return scores
        if self.form == "single":
            return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
        chosen: Array = scores > 0 if self.threshold is None else scores >= self._least_score
        if self.never_empty:
            chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return chosen

    def ranked(self, scores: Array) -> list[Array]:
        """Return the numbers of each row's chosen labels, the likeliest first."""
        if self.form == "single":
            return list(self.choose(scores)[:, None])
        rows = zip(scores, self.choose(scores), strict=True)
        return [
            chosen.nonzero()[0][np.argsort(-row[chosen], kind="stable")] for row, chosen in rows
        ]

    def decode(self, scores: Array) -> Any:
        """Return the labels that scores stand for, in the form that was fitted."""
        if self.form == "lists":
            return [self.classes[numbers].tolist() for numbers in self.ranked(scores)]
        chosen = self.choose(scores)
        return self.classes[chosen] if self.form == "single" else chosen.astype(int)

    def by_class(self, scores: Array) -> Array:
        """Return a score for each class. A binary model's one logit becomes two opposite halves."""
        if self.form == "single" and scores.shape[1] == 1:
            return np.asarray(scores * np.array([-0.5, 0.5], scores.dtype))
        return scores

    def probabilities(self, scores: Array) -> Array:
        """Return a column for each class or label."""
        if self.form == "single":
            return softmax(self.by_class(scores))
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-scores)))

    def log_probabilities(self, scores: Array) -> Array:
        """Return the logarithms of `probabilities`, finite even where those round to zero."""
        probabilities = self.probabilities(scores)
        logs = self.by_class(scores).copy()
        # Where a probability underflows, its logarithm comes from the scores. For a sigmoid that is
        # the score itself, and for a softmax the logarithms differ as the scores do.
        if self.form == "single":
            logs -= logs.max(axis=1, keepdims=True)
            logs += np.log(probabilities.max(axis=1, keepdims=True))
        return np.asarray(np.log(probabilities, out=logs, where=probabilities > 1e-30))

    def decisions(self, scores: Array) -> Array:
        """Return what ``decision_function`` gives: log-odds, or a softmax's log-probabilities.

        A softmax ignores a constant added to a row, so its raw scores cannot be compared between
        rows. scikit-learn's average precision and calibration do compare them, and would suffer.
        """
        if self.head == "softmax":
            return self.log_probabilities(scores)
        return scores[:, 0] if self.form == "single" else scores

    def log_odds(self, scores: Array, number: int) -> Array:
        """Return the log-odds of one class or label."""
        scores = self.by_class(scores)
        if self.form != "single":
            return scores[:, number]
        return np.asarray(scores[:, number] - np.logaddexp.reduce(np.delete(scores, number, 1), 1))


def softmax(scores: Array) -> Array:
    """Return each row's exponentials, scaled to sum to 1."""
    powers: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


@dataclass(frozen=True, eq=False)
class TargetScaler:
    """How each target was standardised. `bounds` has a row of minimums and a row of maximums."""

    means: Array
    deviations: Array
    bounds: Array
    one_column: bool  # whether the targets came as a vector
    names: tuple[str, ...] = ()  # of a data frame's columns
