"""From class labels to a network's targets, and from its scores back. It needs only NumPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Labels are found from so many scores at a time, so that many classes need little memory.
SCORES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class LabelEncoder:
    """The classes, and the `form` that labels come in.

    That is "single" for a label a row, "lists" for a list of them, or "matrix" for a column of 0
    and 1 for each. Encoded, the first is the classes' numbers, and the others are such a matrix.
    """

    classes: Array
    form: str = "single"
    threshold: float | None = None  # the least probability of a label; None is any above a half
    never_empty: bool = False  # whether the likeliest label is given, whatever its probability

    @property
    def width(self) -> int:
        """The network's outputs: one for two classes, and otherwise one for each."""
        return 1 if self.form == "single" and len(self.classes) == 2 else len(self.classes)

    @property
    def head(self) -> str:
        """The network's head."""
        return "softmax" if self.form == "single" and len(self.classes) != 2 else "sigmoid"

    def find(self, labels: Iterable[Any]) -> NDArray[np.int32]:
        """Return each label's number among the classes, or -1 if it is not among them."""
        numbers = {label: number for number, label in enumerate(self.classes.tolist())}
        return np.array([numbers.get(label, -1) for label in labels], np.int32)

    def numbers(self, y: Array, name: str = "y") -> NDArray[np.int32]:
        """Return each label's number among the classes, refusing one that is not among them."""
        found, inverse = np.unique(y, return_inverse=True)
        encoded = self.find(found.tolist())[inverse]
        if encoded.min() < 0:
            row, more = int(np.argmin(encoded)), " and more" if len(self.classes) > 10 else ""
            raise ValueError(
                f"{name} has {y[row : row + 1].tolist()[0]!r} in row {row}, which is not among the "
                f"model's classes, {self.classes[:10].tolist()}{more}"
            )
        return encoded

    def encode(self, y: Array, name: str = "y") -> Array:
        """Encode a vector of labels, or a matrix of 0 and 1."""
        needed = () if self.form == "single" else (len(self.classes),)
        if y.shape[1:] != needed:
            raise ValueError(f"{name} has shape {y.shape}, but the model has {(len(y), *needed)}")
        return np.ascontiguousarray(y, np.float32) if needed else self.numbers(y, name)

    def targets(self, encoded: Array) -> Array:
        """Return encoded labels as the head takes them."""
        if encoded.ndim == 1 and self.head == "sigmoid":
            return encoded[:, None].astype(np.float32)
        return encoded

    @cached_property
    def _least_score(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.float64(self.threshold) / (1 - np.float64(self.threshold)))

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
        return [own.nonzero()[0][np.argsort(-row[own], kind="stable")] for row, own in rows]

    def decode(self, scores: Array) -> Any:
        """Return the labels that scores stand for, in the form that was fitted."""
        if self.form == "lists":
            return [self.classes[own].tolist() for own in self.ranked(scores)]
        chosen = self.choose(scores)
        return self.classes[chosen] if self.form == "single" else chosen.astype(int)

    def by_class(self, scores: Array) -> Array:
        """Return a score for each class, where one output stands for two."""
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
        shares, logs = self.probabilities(scores), self.by_class(scores).copy()
        # A tiny sigmoid's logarithm is its score, and a softmax's differ as the scores do.
        if self.form == "single":
            logs -= logs.max(axis=1, keepdims=True)
            logs += np.log(shares.max(axis=1, keepdims=True))
        return np.asarray(np.log(shares, out=logs, where=shares > 1e-30))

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
