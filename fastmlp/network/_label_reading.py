"""A user's class labels in training: checking, learning, weighting and splitting them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from fastmlp._checks import check_real
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._network import Indices


def read_labels(y: Any, name: str = "y") -> Array:
    """Return a vector of labels, or a matrix of 0 and 1 with a column for each label."""
    y = y.toarray() if sparse.issparse(y) else y
    if y.ndim == 2 and y.shape[1] > 1:
        if y.dtype.kind not in "biuf" or ((y != 0) & (y != 1)).any():
            raise ValueError(
                f"Unknown label type: {name} has several columns, so it must hold only 0 and 1"
            )
        return np.asarray(y)
    labels: Array = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if labels.dtype == object:
        first = labels[0]
        for row, label in enumerate(labels):
            if label is None or isinstance(label, str) != isinstance(first, str):
                raise ValueError(f"{name} has {label!r} in row {row}, after labels like {first!r}")
    if labels.dtype.kind not in "biuU":
        check_classification_targets(labels)
    return labels


def label_vector(labels: list[Any], rows: Any = None, name: str = "y") -> Array:
    """Return labels as an array, refusing a mixture that NumPy would turn into strings."""
    if all(issubclass(kind, str) for kind in set(map(type, labels))):
        return np.array(labels, object if max(map(len, set(labels))) > 100 else str)
    for at, label in enumerate(labels):
        usable = isinstance(label, str | int | float | np.generic) and label == label
        if not usable or isinstance(label, str) != isinstance(labels[0], str):
            is_missing = label is None or (isinstance(label, float) and label != label)
            raise ValueError(
                f"{name} has {label!r:.40} in row {at if rows is None else rows[at]}; "
                + (
                    "a label is missing"
                    if is_missing
                    else "labels must be all strings or all numbers"
                )
            )
    return read_labels(np.array(labels), name)


def find_classes(y: Array, given: Any = None) -> Array:
    """Return the sorted classes: those `given`, or else those in `y`."""
    if y.ndim == 2:
        return np.arange(y.shape[1])
    classes: Array = np.unique(y) if given is None else unique_labels(given)
    if len(classes) < 2:
        raise ValueError(f"there is only one class, {classes.tolist()}; a classifier needs two")
    return classes


def encode_labels(
    y: Any, name: str, known: LabelEncoder | None, classes: Any = None
) -> tuple[LabelEncoder, Array]:
    """Return the encoder, which is learned unless it is `known`, and `y` encoded."""
    y = read_labels(y, name)
    found = known.classes if known and classes is None else find_classes(y, classes)
    encoder = known or LabelEncoder(found, "matrix" if y.ndim == 2 else "single")
    if found is not encoder.classes and not np.array_equal(found, encoder.classes):
        raise ValueError(f"classes={classes!r} is not the same as on the first call")
    return encoder, encoder.encode(y, name)


def check_partial(fitted: bool, classes: Any, class_weight: Any = None) -> None:
    """Refuse a call to a classifier's ``partial_fit`` that lacks what it cannot learn."""
    if classes is None and not fitted:
        raise ValueError("classes must be passed on the first call to partial_fit")
    if isinstance(class_weight, str):
        raise ValueError(
            "class_weight='balanced' is not supported for partial_fit, which sees only part "
            "of the data; pass a dict"
        )


def _listed_weights(class_weight: Any, classes: Array) -> Array:
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    labels = classes.tolist()
    unknown = set(class_weight) - set(labels)
    # A fold of cross-validation may lack a class, so a spare key alone is no mistake.
    if unknown and set(labels) - set(class_weight):
        raise ValueError(f"class_weight has {unknown.pop()!r}, which is not among {labels[:10]}")
    return np.array([check_real("class_weight", class_weight.get(c, 1), 0, 1e12) for c in labels])


def class_weights(
    class_weight: Any, classes: Array, encoded: Array, weights: Array | None
) -> Array:
    """Return each class's weight. For a matrix of labels, the weight of each one's positives."""
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        return _listed_weights(class_weight, classes)
    if encoded.ndim == 2:
        weights = np.ones(encoded.shape[0]) if weights is None else weights.astype(np.float64)
        share: Array = encoded.T @ weights / weights.sum()
        known = (share > 0) & (share < 1)
        return np.asarray(np.divide(1 - share, share, out=np.ones(len(share)), where=known))
    totals = np.bincount(encoded, weights, len(classes)).astype(np.float64)
    mean = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(mean, totals, out=np.ones(len(classes)), where=totals > 0))


def hold_out(
    rows: Indices, fraction: float, groups: Array | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Split rows into training and validation. Each group gives its share, but keeps a row."""
    order = rng.permutation(rows)
    may_go = np.arange(len(order)) > 0
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
        may_go[1:] = groups[order[1:]] == groups[order[:-1]]
    spare = np.flatnonzero(may_go)
    wanted = min(int(np.ceil(fraction * len(rows))), len(spare))
    held = np.zeros(len(order), bool)
    held[spare[((np.arange(wanted) + 0.5) * len(spare) / max(wanted, 1)).astype(int)]] = True
    return np.sort(order[~held]), np.sort(order[held])
