"""The training and validation data of one call to ``fit``."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_X_y, indexable

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_real
from fastmlp._util.ragged import Ragged
from fastmlp.data._class_targets import class_weights
from fastmlp.data._matrices import read, read_weights
from fastmlp.data._splits import hold_out
from fastmlp.estimators._outputs import ClassOutputs, Outputs
from fastmlp.network._network import Indices

UserData = tuple[Any, Any, Any]  # X, y and sample weights, as the user gave them
NO_DATA: UserData = (None, None, None)


class WeightedRows(NamedTuple):
    """The rows of a user's data that have any weight."""

    X: Any  # an array or a CSR matrix
    y: Any
    weights: NDArray[Any] | None
    kept: Indices | None  # their numbers among the user's rows, or None if they are all of those
    suffix: str  # follows "X" or "y" in a message


def read_weighted_rows(
    estimator: BaseEstimator, data: UserData, reset: bool, suffix: str = "", **options: Any
) -> WeightedRows:
    """Check the data's shapes, and drop the rows of weight 0 before their values are looked at.

    Such rows then have no effect on the classes, the scaling, the rates or the validation split.
    """
    X, y, weights = data
    if weights is None:
        X, y = read(estimator, X, y, reset=reset, **options)
        return WeightedRows(X, y, None, None, suffix)
    X, kept = read(estimator, X, reset=reset), None
    weights = np.asarray(read_weights(weights, X.shape[0], f"sample_weight{suffix}"))
    # The kernels take float32, in which a small enough weight is 0 too.
    if not (has_weight := weights.astype(np.float32) > 0).all():
        kept = np.flatnonzero(has_weight)
        X, y, weights = (_safe_indexing(part, kept) for part in indexable(X, y, weights))
        suffix += ", without its rows of weight 0,"
    X, y = check_X_y(X, y, "csr", ensure_all_finite=False, estimator=estimator, **options)
    return WeightedRows(X, y, weights, kept, suffix)


@dataclass
class FitData:
    """The same rows twice: as a scorer takes them, and as `examples` for the kernels."""

    X: Any
    y: Any
    sample_weight: NDArray[Any] | None
    examples: Examples
    rows: Indices  # those in use, since training and validation may divide one FitData

    def reweighted(self, weights: NDArray[np.float32]) -> "FitData":
        """Return the data with other weights for the kernels, and without the rows that get 0."""
        old, kept = self.examples, np.flatnonzero(weights)
        if len(kept) == old.n_rows:
            examples = Examples(old.n_rows, old.dense, old.entries, old.targets, weights)
            return replace(self, examples=examples)
        dense = None if old.dense is None else old.dense[kept]
        entries = [Ragged(*lists).take(kept) for lists in old.entries]
        examples = Examples(len(kept), dense, entries, old.targets[kept], weights[kept])
        X, y = _safe_indexing(self.X, kept), _safe_indexing(self.y, kept)
        sample_weight = None if self.sample_weight is None else self.sample_weight[kept]
        return FitData(X, y, sample_weight, examples, np.arange(len(kept), dtype=np.int64))


def apply_class_weights(
    parts: list[FitData], outputs: Outputs
) -> tuple[list[FitData], NDArray[np.float32] | None]:
    """Return the training and validation parts, each row weighted by its class.

    With a label matrix, a row has no one class. The parts then stay as they are, and the second
    result is the weight of each label's positives.
    """
    if not isinstance(outputs, ClassOutputs) or outputs.class_weight is None:
        return parts, None
    labels, training = outputs.labels, parts[0]
    encoded = labels.choose(training.examples.targets)
    by_class = class_weights(outputs.class_weight, labels.classes, encoded, training.sample_weight)
    if labels.form != "single":
        return parts, by_class.astype(np.float32)
    weighted = []
    for part in parts:
        weights = by_class[labels.choose(part.examples.targets)]
        if part.examples.weights is not None:
            weights *= part.examples.weights
        read_weights(weights, len(weights), "class_weight times sample_weight")
        weighted.append(part.reweighted(weights.astype(np.float32)))
    return weighted, None


def split_off(data: FitData, fraction: float, outputs: Outputs, seed: int) -> FitData:
    """Move some of the training rows to a validation set, and return that."""
    fraction = check_real("validation_fraction", fraction, 0, 0.99)
    strata = outputs.classes_of(data.examples.targets)
    data.rows, held = hold_out(data.rows, fraction, strata, np.random.default_rng(seed))
    if len(held) < 2:
        raise ValueError(
            f"early stopping needs two validation rows, and n_samples={data.examples.n_rows} "
            f"with validation_fraction={fraction} gives {len(held)}"
        )
    return replace(data, rows=held)
