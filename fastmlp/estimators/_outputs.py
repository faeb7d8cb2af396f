"""What the outputs of an estimator on matrices stand for: classes, or real numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from fastmlp.network._labels import Array, LabelEncoder


@dataclass(frozen=True)
class ClassOutputs:
    """Classes. A perceptron's unit aims at 1 for its class, and at `low_target` for the rest."""

    labels: LabelEncoder
    class_weight: Any
    low_target: float | None = None

    @property
    def head(self) -> str:
        """The network's head."""
        return self.labels.head if self.low_target is None else "squared"

    @property
    def width(self) -> int:
        """The number of outputs."""
        return self.labels.width

    def targets(self, encoded: Array) -> Array:
        """Return encoded labels as the head takes them."""
        if self.low_target is None:
            return self.labels.targets(encoded)
        units = np.arange(len(self.labels.classes))[-self.width :]
        return np.where(encoded[:, None] == units, np.float32(1), np.float32(self.low_target))

    def decode(self, scores: Array) -> Any:
        """Return the labels that scores stand for."""
        return self.labels.decode(scores)

    def classes_of(self, targets: Array) -> Array | None:
        """Return the number of each row's class, if a row has just one."""
        return self.labels.choose(targets) if self.labels.form == "single" else None

    def score(self, scores: Array, targets: Array, weights: Array | None) -> float:
        """Return the accuracy."""
        right = self.labels.choose(scores) == self.labels.choose(targets)
        return float(np.average(right.reshape(len(right), -1).all(axis=1), weights=weights))


@dataclass(frozen=True)
class RealOutputs:
    """Real numbers, or with the head "poisson" the logarithms of counts."""

    head: str
    width: int

    def classes_of(self, targets: Array) -> None:
        """Return nothing, since there are no classes."""

    def decode(self, scores: Array) -> Array:
        """Return the predictions that scores stand for."""
        values: Array = np.exp(scores) if self.head == "poisson" else scores
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, scores: Array, targets: Array, weights: Array | None) -> float:
        """Return R²."""
        values = self.decode(scores.astype(np.float64))
        if not np.isfinite(values).all():
            return -np.inf
        return float(r2_score(targets, values, sample_weight=weights))


Outputs = ClassOutputs | RealOutputs
