"""A user's class labels in training: checking, learning, weighting and splitting them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from fastmlp._checks import check_real, warn
from fastmlp._memory import check_memory
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._network import Indices

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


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
            raise ValueError(
                f"{name} has {label!r:.40} in row {at if rows is None else rows[at]}; "
                "labels must be all strings or all numbers"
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


def is_label_matrix(y: Any) -> bool:
    """Return whether `y` has a column of 0 and 1 for each label, rather than labels."""
    if hasattr(y, "shape"):
        return len(y.shape) == 2 and y.shape[1] > 1
    if not all(isinstance(row, _COLLECTIONS) and len(row) == len(y[0]) > 1 for row in y):
        return False
    # A list of labels would not name one twice.
    binary = all(value in (0, 1) for row in y for value in row)
    return binary and any(len(set(row)) < len(row) for row in y)


def learn_any_form(y: Any) -> tuple[LabelEncoder, Array]:
    """Return an encoder for texts' labels, which may also be lists of them, and `y` encoded."""
    if is_label_matrix(y):
        encoder, matrix = encode_labels(y if sparse.issparse(y) else np.asarray(y), "y", None)
        if hasattr(y, "columns"):
            encoder = LabelEncoder(label_vector(list(y.columns), name="y's header"), "matrix")
        return encoder, matrix
    y = np.asarray(y).reshape(-1).tolist() if hasattr(y, "shape") else y
    if not isinstance(y[0], _COLLECTIONS):
        encoder = LabelEncoder(find_classes(labels := label_vector(y)))
        if len(y) > 20 and 10 * len(encoder.classes) > 9 * len(y):
            warn("nearly every text has a label of its own; are those really classes?")
        return encoder, encoder.numbers(labels)
    for row, own in enumerate(y):
        if not isinstance(own, _COLLECTIONS):
            raise ValueError(f"y has {own!r:.40} in row {row}, where the first row has a list")
    rows = np.repeat(np.arange(len(y)), [len(own) for own in y])
    if not len(rows):
        raise ValueError("no text has a label")
    labels = label_vector([label for own in y for label in own], rows)
    encoder = LabelEncoder(np.unique(labels), "lists")
    check_memory(8 * len(y) * encoder.width, "a column for each label", "drop the rare ones")
    matrix = np.zeros((len(y), encoder.width), np.float32)
    matrix[rows, encoder.numbers(labels)] = 1
    return encoder, matrix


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
        share = np.average(encoded, axis=0, weights=weights).astype(np.float64)
        return np.divide(1 - share, share, out=np.ones(len(share)), where=(share > 0) & (share < 1))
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
