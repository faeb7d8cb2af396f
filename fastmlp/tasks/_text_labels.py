"""A text classifier's `y`, in any of its three forms, and the targets that it makes."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._checks import warn
from fastmlp._frames import column_names, is_frame
from fastmlp.network._inputs import read_weights
from fastmlp.network._label_reading import class_weights, label_vector, read_labels
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.tasks._targets import Targets

_SEQUENCES = (list, tuple, np.ndarray)
_COLLECTIONS = (*_SEQUENCES, set, frozenset)
_FORMS = {"single": "one label a text", "lists": "lists of labels", "matrix": "columns of 0 and 1"}


def is_label_matrix(rows: list[Any]) -> bool:
    """Return whether lists have a 0 or 1 for each label, rather than the labels themselves."""
    if not all(isinstance(row, _SEQUENCES) and len(row) == len(rows[0]) > 1 for row in rows):
        return False
    return all(value in (0, 1) for row in rows for value in row)


def _marks(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """Return a sparse matrix of ones. A label that a text has twice counts once."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


def _read_matrix(y: Any, name: str) -> tuple[LabelEncoder, Any]:
    if sparse.issparse(y):
        matrix = sparse.csr_array(y)
        read_labels(np.column_stack([matrix.data, matrix.data]), name)  # only 0 and 1 pass
    else:
        matrix = read_labels(np.asarray(y), name)
    classes = np.arange(matrix.shape[1])
    if is_frame(y):
        classes = label_vector(column_names(y), name=f"{name}'s header")
    rows, columns = matrix.nonzero()
    return LabelEncoder(classes, "matrix"), _marks(rows, columns, matrix.shape)


def _read(y: Any, name: str) -> tuple[LabelEncoder, Any]:
    """Return the labels that occur, and `y` as their numbers or as a sparse matrix."""
    if hasattr(y, "shape"):
        if len(y.shape) == 2 and y.shape[1] > 1:
            return _read_matrix(y, name)
        y = (y.toarray() if sparse.issparse(y) else np.asarray(y)).reshape(-1).tolist()
    if is_label_matrix(y):
        return _read_matrix(y, name)
    if isinstance(y[0], _COLLECTIONS):
        return _read_lists(y, name)
    classes, numbers = np.unique(label_vector(y, name=name), return_inverse=True)
    return LabelEncoder(classes), numbers.astype(np.int32)


def _read_lists(y: list[Any], name: str) -> tuple[LabelEncoder, Any]:
    for row, own in enumerate(y):
        if not isinstance(own, _COLLECTIONS):
            raise ValueError(f"{name} has {own!r:.40} in row {row}, where the first row has a list")
    rows = np.repeat(np.arange(len(y)), [len(own) for own in y])
    labels = label_vector([x for own in y for x in own], rows, name) if len(rows) else rows
    classes, numbers = np.unique(labels, return_inverse=True)
    return LabelEncoder(classes, "lists"), _marks(rows, numbers, (len(y), len(classes)))


def _with_classes(labels: LabelEncoder, more: Array, name: str) -> LabelEncoder:
    """Return an encoder that also has these classes. Columns of a matrix keep their order."""
    known, new = labels.classes.tolist(), more[labels.find(more.tolist()) < 0].tolist()
    if not new:
        return labels
    if known and isinstance(new[0], str) != isinstance(known[0], str):
        raise ValueError(
            f"{name} has {new[0]!r:.40}, and the other labels are like {known[0]!r:.40}"
        )
    classes = label_vector(known + list(dict.fromkeys(new)), name=name)
    return replace(labels, classes=classes if labels.form == "matrix" else np.sort(classes))


class GivenLabels:
    """The rows of `y`, each of which `counts` texts have, with these `weights`."""

    def __init__(self, y: Any, name: str, counts: Array, weights: Array | None, class_weight: Any):
        self.name, self.counts, self.weights, self.class_weight = (
            name,
            counts,
            weights,
            class_weight,
        )
        self.y, (self.found, self.encoded) = y, _read(y, name)

    def _read_as(self, labels: LabelEncoder) -> None:
        """Settle what only the model can: which columns are its classes, and what [0, 1] is."""
        own, is_named = self.found, is_frame(self.y)
        if own.form == "matrix" and labels.form == "lists" and not is_named:
            if not sparse.issparse(self.y) and labels.classes.dtype.kind in "biuf":
                self.found, self.encoded = _read_lists(list(self.y), self.name)
                return
            raise ValueError(
                f"{self.name} has columns of 0 and 1 without names; give lists of labels, or a "
                "data frame whose columns are named for them"
            )
        if labels.form == "single" != own.form or (own.form, labels.form) == ("single", "matrix"):
            raise ValueError(
                f"{self.name} has {_FORMS[own.form]}, and the model takes {_FORMS[labels.form]}"
            )
        is_numbered = labels.classes.tolist() == list(range(len(labels.classes)))
        if own.form == labels.form == "matrix" and (is_numbered or not is_named):
            if own.width == labels.width:
                self.found = labels
            elif own.width < labels.width or is_named or not is_numbered:
                raise ValueError(
                    f"{self.name} has {own.width} columns, and the model {labels.width}"
                )

    def _check_learnable(self) -> None:
        classes, encoded, n_texts = self.found.classes, self.encoded, self.counts.sum()
        if not len(classes):
            raise ValueError("no text has a label")
        if self.found.form != "single":
            if np.isin(np.bincount(encoded.indices), (0, encoded.shape[0])).all():
                raise ValueError("every text has the same labels, so there is nothing to learn")
        elif n_texts > 20 and 10 * len(classes) > 9 * n_texts:
            warn("nearly every text has a label of its own; are those really classes?")

    def decoder(self, known: LabelEncoder | None, classes: Any = None) -> LabelEncoder:
        """Return the encoder of these labels, of those `known`, and of any other `classes`."""
        labels = self.found
        if known:
            self._read_as(known)
            labels = _with_classes(known, self.found.classes, self.name)
        elif labels.form != "single":
            labels = replace(labels, threshold=0.5, never_empty=True)
        if classes is not None:
            labels = _with_classes(labels, label_vector(list(classes), name="classes"), "classes")
        elif not known:
            self._check_learnable()
        if labels.form == "single" and len(labels.classes) < 2:
            raise ValueError(
                f"there is only one class, {labels.classes.tolist()}; a classifier needs two"
            )
        if self.found.form != "single" and not np.diff(self.encoded.indptr).all():
            labels = replace(labels, never_empty=False)
        return labels

    def _found_among(self, labels: LabelEncoder) -> tuple[Array, Array, Array]:
        """Return each given label's row and number, and each number's place in `labels`, or -1."""
        self._read_as(labels)
        places = labels.find(self.found.classes.tolist())
        if self.found.form == "single":
            return np.arange(len(self.counts)), self.encoded, places
        rows, numbers = self.encoded.nonzero()
        return rows, numbers, places

    def micro_f1(self, labels: LabelEncoder, predicted: Any) -> float:
        """Score a model's answers, which are lists of labels or a matrix."""
        rows, numbers, places = self._found_among(labels)
        weights = self.counts if self.weights is None else self.weights
        given = GivenLabels(predicted, "answers", self.counts, None, None).targets(labels).values
        known = places[numbers] >= 0
        true = _marks(rows[known], places[numbers[known]], given.shape)
        hits, total = weights @ (given * true).sum(axis=1), weights @ given.sum(axis=1)
        total += weights[rows].sum()
        return float(2 * hits / total) if total else 1.0

    def _encoded_as(self, labels: LabelEncoder) -> Any:
        rows, numbers, places = self._found_among(labels)
        if (unknown := places[numbers] < 0).any():
            at = unknown.argmax()
            raise ValueError(
                f"{self.name} has {self.found.classes.tolist()[numbers[at]]!r:.40} in row "
                f"{rows[at]}, which no training text has"
            )
        if labels.form == "single":
            return places[numbers]
        return _marks(rows, places[numbers], (len(self.counts), labels.width))

    def targets(self, decoder: LabelEncoder) -> Targets:
        """Return what a network with this decoder is to learn."""
        encoded, weights, positive = self._encoded_as(decoder), self.weights, None
        if self.class_weight is not None:
            own = 1 if weights is None else weights
            each = class_weights(self.class_weight, decoder.classes, encoded, self.counts * own)
            if encoded.ndim == 2:
                positive = each.astype(np.float32)
            else:
                weights = read_weights(each[encoded] * own, len(encoded), "class_weight")
        weights = None if weights is None else weights.astype(np.float32)
        return Targets(decoder.head, decoder.width, decoder.targets(encoded), weights, positive)
