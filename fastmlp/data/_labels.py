"""The one parser of class labels. Whatever form `y` has, it becomes a sparse matrix of classes."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from fastmlp._util.checks import check_choice
from fastmlp._util.frames import column_names, is_frame, python_values
from fastmlp.data import _soft_labels
from fastmlp.data._soft_labels import Tied, entries_from, one_hot, row_maxima
from fastmlp.network._labels import Array, LabelEncoder

_SEQUENCES = (list, tuple, np.ndarray)
_COLLECTIONS = (*_SEQUENCES, set, frozenset)
_FORMS = {"single": "one label a text", "lists": "lists of labels", "matrix": "columns of 0 and 1"}
# NumPy gives every string the room of the longest, so longer labels are kept as objects.
_LONGEST_FIXED_STRING = 100
# Up to this many distinct lists of labels may have the same sum by chance.
_FEW_LISTS = 2


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of some rows, which the user calls `name`, and the `form` that they came in.

    `values` is a sparse matrix with a row for each row, and a column for each of the `classes`. It
    holds the probability that the row has the class, which is 1 wherever a label was given. In the
    form "single", each row sums to 1.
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

    @property
    def is_soft(self) -> bool:
        """Whether any probability is neither 0 nor 1."""
        return bool((self.values.data != 1).any())

    def take(self, rows: Array) -> Self:
        """Return the listed rows."""
        return replace(self, values=self.values[rows])

    def hardened(self) -> Self:
        """Return the hard labels that soft ones are scored against.

        In the form "single" that is the likeliest class, with all that tie with it. In the other
        forms it is every label whose probability is at least a half.
        """
        least = row_maxima(self.values) if self.form == "single" else _soft_labels.TRUE_THRESHOLD
        return replace(self, values=entries_from(self.values, least).sign())

    def likeliest(self) -> list[Any]:
        """Return each row's hardened answer, as text: a label, a `Tied` one, or a list of them."""
        names = np.array([str(label) for label in self.classes.tolist()], object)
        hard = replace(self.hardened(), classes=names)
        if self.form != "single":
            return hard.lists()
        starts, columns = hard.values.indptr, hard.values.indices
        answers: list[Any] = names[columns[starts[:-1]]].tolist()
        ties: dict[bytes, Tied] = {}
        for row in np.flatnonzero(np.diff(starts) > 1).tolist():
            tied = columns[starts[row] : starts[row + 1]]
            answers[row] = ties.setdefault(tied.tobytes(), Tied.among(names[tied].tolist()))
        return answers

    def check_form(self, encoder: LabelEncoder) -> None:
        """Refuse labels in a form that a model with this encoder cannot learn."""
        # Lists and matrices are interchangeable, and a single label is a list of one.
        refused_form = "matrix" if self.form == "single" else "single"
        if encoder.form == refused_form:
            raise ValueError(
                f"{self.name} has {_FORMS[self.form]}, and the model takes {_FORMS[encoder.form]}"
            )

    def encoded(self, encoder: LabelEncoder) -> Any:
        """Return the classes' numbers in the encoder.

        Soft labels, and several labels a row, give a sparse matrix of probabilities.
        """
        self.check_form(encoder)
        rows = _soft_labels.entry_rows(self.values)
        columns = self.values.indices
        numbers = encoder.find(self.classes.tolist())[columns]
        if (numbers < 0).any():
            at = int(numbers.argmin())
            more = " and more" if len(encoder.classes) > 10 else ""
            raise ValueError(
                f"{self.name} has {self.classes.tolist()[columns[at]]!r:.40} in row {rows[at]}, "
                f"which is not among the model's classes, {encoder.classes[:10].tolist()}{more}"
            )
        if self.is_soft:
            shape = len(self), len(encoder.classes)
            return sparse.csr_array((self.values.data, numbers, self.values.indptr), shape)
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


def refuse_possible_votes(rows: list[Any], name: str) -> None:
    """Refuse lists of whole numbers that look like votes for each class, rather than labels.

    Votes have one length, and either one sum or a number that occurs twice in a row.
    """
    if not all(isinstance(row, _SEQUENCES) and len(row) == len(rows[0]) > 1 for row in rows):
        return
    if not all(str(value).removesuffix(".0").isdecimal() for row in rows for value in row):
        return
    distinct = {tuple(map(float, row)) for row in rows}
    has_one_sum = len(distinct) > _FEW_LISTS and len(set(map(sum, distinct))) == 1
    if has_one_sum or any(len(set(row)) < len(row) for row in distinct):
        raise ValueError(
            f"{name}: the lists may hold labels, or votes for each class. For votes, give "
            "soft_labels='exclusive' (--soft-labels exclusive); for labels, give them names"
        )


def _of_vector(vector: Array, name: str) -> Labels:
    classes, numbers = np.unique(vector, return_inverse=True)
    return Labels(classes, one_hot(numbers, len(classes)), "single", name)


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


def _column_classes(names: list[Any], width: int, name: str, known: LabelEncoder | None) -> Array:
    """Return what the columns stand for: their names, a model's classes, or their numbers."""
    classes = np.arange(width)
    if names:
        classes = label_vector(names, name=f"{name}'s header")
    if known is None or known.form == "single":
        return classes
    if known.form == "lists":
        if names:
            return classes
        raise ValueError(
            f"{name} has columns of 0 and 1 without names; give lists of labels, or a data frame "
            "whose columns are named for them"
        )
    is_numbered = known.classes.tolist() == list(range(known.width))
    if names and not is_numbered:
        return classes
    if width == known.width:
        return known.classes
    # Further columns without names are new classes, if the model's have no names either.
    if width < known.width or names or not is_numbered:
        raise ValueError(f"{name} has {width} columns, and the model {known.width}")
    return classes


def _of_matrix(y: Any, name: str, known: LabelEncoder | None) -> Labels:
    matrix: Any = sparse.csr_array(y) if sparse.issparse(y) else np.asarray(y)
    values = matrix.data if sparse.issparse(y) else matrix
    if values.dtype.kind not in "biuf" or ((values != 0) & (values != 1)).any():
        raise ValueError(
            f"Unknown label type: {name} has several columns, so it must hold only 0 and 1"
        )
    classes = _column_classes(column_names(y), matrix.shape[1], name, known)
    rows, columns = matrix.nonzero()
    return Labels(classes, _ones_at(rows, columns, matrix.shape), "matrix", name)


def _soft_classes(names: list[Any], width: int, name: str, known: LabelEncoder | None) -> Array:
    """Return what columns of soft labels stand for: their `names`, or else their numbers."""
    if known and known.form == "matrix":
        return _column_classes(names, width, name, known)
    if names:
        classes = label_vector(names, name=f"{name}'s header")
        if len(set(LabelEncoder(classes).find(names).tolist())) < width:
            raise ValueError(f"{name} has two columns of one name")
        return classes
    if known is None:
        return np.arange(width)
    if (known.find(range(len(known.classes))) < 0).any():
        raise ValueError(
            f"{name} has columns without names, and the model's classes are "
            f"{known.classes[:10].tolist()}; give a data frame whose columns are named for them"
        )
    if width < len(known.classes):
        raise ValueError(f"{name} has {width} columns, and the model {len(known.classes)}")
    return np.arange(width)


def soft_labels_of(
    matrix: Any,
    names: list[Any],
    kind: str,
    known: LabelEncoder | None,
    name: str,
    place: Callable[[int], str],
) -> Labels:
    """Read a CSR matrix of soft labels, of the `kind` that the user or a `known` encoder says.

    Its columns may have `names`. A single one has the probability of the class 1, against 0.
    """
    if matrix.shape[1] == 1:
        matrix = _soft_labels.binary_distributions(matrix, place)
        names = [0, 1]
        kind = "exclusive"
    elif kind == "auto" and known:
        kind = "exclusive" if known.form == "single" else "independent"
    values, is_exclusive = _soft_labels.probabilities(matrix, kind, place)
    classes = _soft_classes(names, matrix.shape[1], name, known)
    if not is_exclusive:
        return Labels(classes, values, "matrix", name)
    # The classes are sorted, as they are when each row names its own.
    classes, numbers = np.unique(classes, return_inverse=True)
    parts = values.data, numbers.astype(values.indices.dtype)[values.indices], values.indptr
    values = sparse.csr_array(parts, values.shape)
    values.sort_indices()
    return Labels(classes, values, "single", name)


def _number_table(y: Any, declared: bool) -> Any:
    """Return `y` as a matrix of numbers, or None if it holds labels.

    Lists of whole numbers are lists of labels, unless soft labels are `declared`. A vector always
    holds labels if its numbers are whole.
    """
    if sparse.issparse(y):
        return y if len(y.shape) == 2 and y.shape[1] > 1 else _number_table(y.toarray(), declared)
    is_table = len(getattr(y, "shape", ())) == 2
    rows = y if is_table or isinstance(y, list) else list(python_values(y))
    if not is_table:
        is_nested = isinstance(rows[0], _SEQUENCES)
        first = next(iter(rows[0]), "") if is_nested else rows[0]
        if isinstance(first, str) or not (is_nested or declared):
            return None
    try:
        table = np.asarray(rows)
        if table.dtype == object and not any(isinstance(cell, str) for cell in table.flat):
            table = np.where(np.vectorize(np.isscalar)(table), table, np.nan).astype(float)
    except (TypeError, ValueError):
        return None
    if table.dtype.kind not in "biuf" or table.ndim > 2 or not table.size:
        return None
    table = table.reshape(len(table), -1)
    has_fractions = table.dtype.kind == "f" and bool((table != table.round()).any())
    if table.shape[1] == 1:
        return table if declared and has_fractions else None
    return table if is_table or declared or has_fractions else None


def _read_soft(y: Any, name: str, known: LabelEncoder | None, kind: str) -> Labels | None:
    """Return the soft labels that `y` holds, or None if it holds labels."""
    if (table := _number_table(y, kind != "auto")) is None:
        return None
    values = sparse.csr_array(table).data if sparse.issparse(table) else table
    if kind != "exclusive" and ((values == 0) | (values == 1)).all():
        # For a single-label model, one-hot rows are distributions.
        if not (known and known.form == "single" and (table.sum(axis=1) == 1).all()):
            return None
    # For a model that predicts lists of numeric labels, whole numbers are labels.
    elif kind == "auto" and _takes_lists(y, known) and (values == values.round()).all():
        return None
    # SciPy has no matrices of 16-bit numbers.
    matrix = sparse.csr_array(table.astype(np.promote_types(table.dtype, np.float32)))
    matrix.sum_duplicates()
    return soft_labels_of(matrix, column_names(y), kind, known, name, f"{name}, row {{}}".format)


def _takes_lists(y: Any, known: LabelEncoder | None) -> bool:
    """Return whether the row [0, 1] means two labels, as it does if they are lists of numbers."""
    if not known or known.form != "lists" or is_frame(y):
        return False
    return known.classes.dtype.kind in "biuf" or bool(known.find([0, 1]).max() >= 0)


def read_labels(
    y: Any,
    name: str = "y",
    known: LabelEncoder | None = None,
    scoring: bool = False,
    soft_labels: str = "auto",
) -> Labels:
    """Read a label for each row, a list of them, a column of 0 and 1 for each, or soft labels.

    `known` is a fitted model's encoder, which settles what `y` alone leaves open. For `scoring`,
    the rows may mix labels with lists, and None is a row that is out of scope.
    """
    if isinstance(y, Labels):
        return y
    check_choice("soft_labels", soft_labels, _soft_labels.KINDS)
    if (soft := _read_soft(y, name, known, soft_labels)) is not None:
        return soft
    takes_lists = _takes_lists(y, known)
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
        if not takes_lists:
            refuse_possible_votes(rows, name)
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
