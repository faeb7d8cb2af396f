"""The one parser of class labels. Whatever form `y` has, it becomes a sparse matrix of classes."""

import unicodedata
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from fastmlp._util.frames import column_names, is_frame, python_values
from fastmlp.network._labels import Array, LabelEncoder

_SEQUENCES = (list, tuple, np.ndarray)
_COLLECTIONS = (*_SEQUENCES, set, frozenset)
_FORMS = {"single": "one label a text", "lists": "lists of labels", "matrix": "columns of 0 and 1"}
# NumPy gives every string the room of the longest, so longer labels are kept as objects.
_LONGEST_FIXED_STRING = 100


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of some rows, which the user calls `name`, and the `form` that they came in.

    `values` is a sparse matrix with a row for each row, and a column for each of the `classes`. It
    holds the probability that the row has the class, which is 1 wherever a label was given.
    """

    classes: Array
    values: Any
    form: str
    name: str

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def lists(self) -> list[list[Any]]:
        """Return each row's labels."""
        labels = self.classes[self.values.indices].tolist()
        return [labels[start:end] for start, end in pairwise(self.values.indptr.tolist())]

    def check_form(self, encoder: LabelEncoder) -> None:
        """Refuse labels in a form that a model with this encoder cannot learn."""
        forms = self.form, encoder.form
        if forms[0] != forms[1] and "single" in forms and forms != ("single", "lists"):
            raise ValueError(
                f"{self.name} has {_FORMS[self.form]}, and the model takes {_FORMS[encoder.form]}"
            )

    def encoded(self, encoder: LabelEncoder) -> Any:
        """Return the classes' numbers in the encoder or, with several a row, a sparse matrix."""
        self.check_form(encoder)
        rows, columns = self.values.nonzero()
        numbers = encoder.find(self.classes.tolist())[columns]
        if (numbers < 0).any():
            at, more = int(numbers.argmin()), " and more" if len(encoder.classes) > 10 else ""
            raise ValueError(
                f"{self.name} has {self.classes.tolist()[columns[at]]!r:.40} in row {rows[at]}, "
                f"which is not among the model's classes, {encoder.classes[:10].tolist()}{more}"
            )
        if encoder.form == "single":
            return numbers
        return _ones_at(rows, numbers, (len(self), len(encoder.classes)))

    def with_composed_classes(self) -> Self:
        """Merge classes whose names differ only in Unicode composition."""
        if not len(self.classes) or not isinstance(self.classes[0], str) or self.form == "matrix":
            return self
        composed = [unicodedata.normalize("NFC", label) for label in self.classes.tolist()]
        if len(set(composed)) == len(composed):
            return self
        classes, numbers = np.unique(label_vector(composed), return_inverse=True)
        rows, columns = self.values.nonzero()
        values = _ones_at(rows, numbers[columns], (len(self), len(classes)))
        return replace(self, classes=classes, values=values)


def _ones_at(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    """Return a sparse matrix of ones. A label that a row has twice counts once."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


def label_vector(labels: list[Any], rows: Any = None, name: str = "y") -> Array:
    """Return labels as an array, refusing a mixture that NumPy would turn into strings.

    `rows` has each label's row, for a message, if that is not its position.
    """
    if all(issubclass(kind, str) for kind in set(map(type, labels))):
        longest = max(map(len, set(labels)), default=0)
        return np.array(labels, object if longest > _LONGEST_FIXED_STRING else str)
    for at, label in enumerate(labels):
        is_missing = label is None or (isinstance(label, float) and label != label)
        is_usable = isinstance(label, str | int | float | np.generic) and label == label
        if not is_usable or isinstance(label, str) != isinstance(labels[0], str):
            why = (
                "a label is missing" if is_missing else "labels must be all strings or all numbers"
            )
            row = at if rows is None else rows[at]
            raise ValueError(f"{name} has {label!r:.40} in row {row}; {why}")
    vector = np.array(labels)
    if vector.dtype.kind not in "biu":
        check_classification_targets(vector)
    return vector


def is_label_matrix(rows: list[Any]) -> bool:
    """Return whether lists have a 0 or 1 for each label, rather than the labels themselves."""
    if not all(isinstance(row, _SEQUENCES) and len(row) == len(rows[0]) > 1 for row in rows):
        return False
    return all(value in (0, 1) for row in rows for value in row)


def _of_vector(vector: Array, name: str) -> Labels:
    classes, numbers = np.unique(vector, return_inverse=True)
    entries = np.ones(len(vector), np.float32), numbers, np.arange(len(vector) + 1)
    return Labels(classes, sparse.csr_array(entries, (len(vector), len(classes))), "single", name)


def _of_lists(y: list[Any], name: str) -> Labels:
    for row, labels in enumerate(y):
        if not isinstance(labels, _COLLECTIONS):
            raise ValueError(
                f"{name} has {labels!r:.40} in row {row}, where the first row has a list"
            )
    rows = np.repeat(np.arange(len(y)), list(map(len, y)))
    vector = label_vector([label for labels in y for label in labels], rows, name)
    classes, numbers = np.unique(vector, return_inverse=True)
    return Labels(classes, _ones_at(rows, numbers, (len(y), len(classes))), "lists", name)


def _column_classes(y: Any, width: int, name: str, known: LabelEncoder | None) -> Array:
    """Return what the columns stand for: their names, a model's classes, or their numbers."""
    classes = np.arange(width)
    if is_frame(y):
        classes = label_vector(column_names(y), name=f"{name}'s header")
    if known is None or known.form == "single":
        return classes
    if known.form == "lists":
        if is_frame(y):
            return classes
        raise ValueError(
            f"{name} has columns of 0 and 1 without names; give lists of labels, or a data frame "
            "whose columns are named for them"
        )
    is_numbered = known.classes.tolist() == list(range(known.width))
    if is_frame(y) and not is_numbered:
        return classes
    if width == known.width:
        return known.classes
    # Further columns without names are new classes, if the model's have no names either.
    if width < known.width or is_frame(y) or not is_numbered:
        raise ValueError(f"{name} has {width} columns, and the model {known.width}")
    return classes


def _of_matrix(y: Any, name: str, known: LabelEncoder | None) -> Labels:
    matrix: Any = sparse.csr_array(y) if sparse.issparse(y) else np.asarray(y)
    values = matrix.data if sparse.issparse(y) else matrix
    if values.dtype.kind not in "biuf" or ((values != 0) & (values != 1)).any():
        raise ValueError(
            f"Unknown label type: {name} has several columns, so it must hold only 0 and 1"
        )
    classes = _column_classes(y, matrix.shape[1], name, known)
    rows, columns = matrix.nonzero()
    return Labels(classes, _ones_at(rows, columns, matrix.shape), "matrix", name)


def read_labels(
    y: Any, name: str = "y", known: LabelEncoder | None = None, scoring: bool = False
) -> Labels:
    """Read a label for each row, a list of them, or a column of 0 and 1 for each label.

    `known` is a fitted model's encoder, which settles what `y` alone leaves open. For `scoring`,
    the rows may mix labels with lists, and None is a row that is out of scope.
    """
    # To a model that gives lists of numbers, the row [0, 1] is two labels.
    takes_lists = False
    if known and known.form == "lists" and not is_frame(y):
        takes_lists = known.classes.dtype.kind in "biuf" or bool(known.find([0, 1]).max() >= 0)
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1:
        if sparse.issparse(y) or not takes_lists:
            return _of_matrix(y, name, known)
    elif sparse.issparse(y) or is_frame(y):
        y = (y.toarray() if sparse.issparse(y) else np.asarray(y)).reshape(-1)
    elif isinstance(y, np.ndarray):
        y = y.reshape(-1)
    rows = y.tolist() if hasattr(y, "tolist") else list(python_values(y))
    if not takes_lists and is_label_matrix(rows):
        return _of_matrix(rows, name, known)
    if scoring and any(row is None or isinstance(row, _COLLECTIONS) for row in rows):
        rows = [
            [] if row is None else row if isinstance(row, _COLLECTIONS) else [row] for row in rows
        ]
    if isinstance(rows[0], _COLLECTIONS):
        return _of_lists(rows, name).with_composed_classes()
    return _of_vector(label_vector(rows, name=name), name).with_composed_classes()


def encode_labels(
    y: Any, name: str, known: LabelEncoder | None, classes: Any = None
) -> tuple[LabelEncoder, Array]:
    """Return the encoder, which is learned unless it is `known`, and an array `y` encoded.

    This follows scikit-learn's estimators: the classes keep the type of `y`, and the first call
    fixes them.
    """
    if y.ndim == 2 and y.shape[1] > 1:
        labels = _of_matrix(y, name, known)
    else:
        vector = column_or_1d(y.toarray() if sparse.issparse(y) else y, warn=True)
        if vector.dtype.kind not in "biuU":
            label_vector(vector.tolist(), name=name)
            check_classification_targets(vector)
        labels = _of_vector(vector, name)
    found = labels.classes if known is None else known.classes
    if classes is not None and labels.form == "single":
        found = unique_labels(classes)
    if len(found) < 2:
        raise ValueError(f"there is only one class, {found.tolist()}; a classifier needs two")
    encoder = known or LabelEncoder(found, labels.form)
    if found is not encoder.classes and not np.array_equal(found, encoder.classes):
        raise ValueError(f"classes={classes!r} is not the same as on the first call")
    if labels.form == "matrix" == encoder.form and len(labels.classes) != encoder.width:
        raise ValueError(f"{name} has {len(labels.classes)} columns, and the model {encoder.width}")
    encoded = labels.encoded(encoder)
    return encoder, encoded.toarray() if sparse.issparse(encoded) else encoded
