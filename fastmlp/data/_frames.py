"""Tells a frame's texts from its numbers and categories, and reads rows that have all three."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastmlp._util.cells import ColumnNames, category_cells, is_amount, number_cells, records
from fastmlp._util.frames import column_names, column_values, find_columns, is_frame

# Such as "id", "ticket_id", "customerID", and the names that pandas gives to a saved index.
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|idx|unnamed: 0|__index_level_0__)|.*[a-z](Id|ID)")
# With fewer rows than this, whole numbers may look like ids by chance.
_LEAST_IDS = 30
# Different whole numbers are taken for ids if they fill this fraction of their range.
_DENSE_IDS = 0.5
# With fewer rows than this, a column may match the answers one to one by chance.
_LEAST_CODES = 50
# A column with one of these words in its name may hold the answers.
_ANSWER_WORDS = ("label", "labels", "target", "class", "y")
# The names of the categorical types of pandas, polars and pyarrow begin like this.
_CATEGORICAL_TYPES = ("category", "Categorical", "Enum", "dictionary")


def _is_categorical(column: Any) -> bool:
    kind = column.dtype if hasattr(column, "dtype") else column.type
    return str(kind).startswith(_CATEGORICAL_TYPES)


def _refuse_ids(name: Any, values: list[Any]) -> None:
    """Refuse whole numbers that only name or count the rows. In sorted data, they give y away."""
    if not all(isinstance(value, int | np.integer) for value in values):
        return
    is_serial = _LEAST_IDS <= len(values) == len(set(values)) and (
        values == sorted(values) or len(values) > _DENSE_IDS * (int(max(values)) - int(min(values)))
    )
    if is_serial or _ID_NAME.fullmatch(str(name)):
        raise ValueError(
            f"the column {name!r} looks like an id, and not like an amount. Leave it out, or "
            "convert it to floats if it is an amount, or to a categorical type if it names groups"
        )


def _first_value(column: Any) -> Any:
    return next((value for value in column_values(column) if value is not None), None)


def _kind_of(name: Any, column: Any) -> str:
    """Return "text", "numeric" or "categorical". Reading the rows refuses any that do not fit."""
    first = _first_value(column)
    if _is_categorical(column) or isinstance(first, bool | np.bool_):
        return "categorical"
    if isinstance(first, str):
        return "text"
    if not is_amount(first):
        raise ValueError(
            f"the column {name!r} has {first!r:.40}, which is not text, a number or a boolean. "
            "Leave it out, or make numbers or categories of it, such as an age in days"
        )
    _refuse_ids(name, [value for value in column_values(column) if value is not None])
    return "numeric"


def origin_of_frame(frame: Any) -> dict[str, Any]:
    """Return a frame's columns of each kind, for a model to remember. Anything else has none."""
    if not (names := column_names(frame)):
        return {}
    if len(set(map(str, names))) < len(names):
        raise ValueError("the data frame has two columns of one name")
    # An empty column teaches nothing, and its type does not show what later rows will hold.
    filled = [name for name in names if _first_value(frame[name]) is not None]
    if not filled:
        raise ValueError("the data frame has no values")
    kinds = {name: _kind_of(name, frame[name]) for name in filled}
    if "text" not in kinds.values():
        # Texts that recur are often stored as categories, to save memory.
        for name in filled:
            if any(isinstance(value, str) for value in column_values(frame[name])):
                kinds[name] = "text"
    origin: dict[str, Any] = {}
    for name, kind in kinds.items():
        origin.setdefault(kind, []).append(str(name))
    if "text" not in origin:
        raise ValueError(
            f"none of the columns {names!r:.200} holds text; MLPClassifier and MLPRegressor learn "
            "from numbers alone"
        )
    return origin


def _is_named_like(column: Any, y: Any) -> bool:
    """Return whether a column is named as answers are, or shares a word with the name of `y`."""
    words = set(re.findall(r"[^\W_]+", str(column).casefold()))
    name = getattr(y, "name", None)
    y_words = re.findall(r"[^\W_]+", name.casefold()) if isinstance(name, str) else []
    return bool(words & {*_ANSWER_WORDS, *y_words})


def _is_one_to_one(values: list[Any], answers: list[Any]) -> bool:
    """Return whether each value stands for one answer and each answer has one, as codes do."""
    if len(values) != len(answers) or len(values) < _LEAST_CODES:
        return False
    names = list(map(str, values)), list(map(str, answers))
    n_pairs = len(set(zip(*names, strict=True)))
    # Any two columns of distinct values are one to one, so the values must also repeat.
    return 1 < n_pairs == len(set(names[0])) == len(set(names[1])) <= len(values) / 4


def refuse_answers(frame: Any, origin: Mapping[str, Any], y: Any, name: str, y_name: str) -> None:
    """Refuse a frame in which a column is `y`, one of its columns, or a code for one."""
    if is_frame(y):
        answers = [y[answer] for answer in column_names(y)]
    elif isinstance(y, np.ndarray) and y.ndim == 2:
        answers = list(y.T)
    else:
        answers = [y] if len(getattr(y, "shape", [0])) == 1 else []
    listed = [list(column_values(answer)) for answer in answers]
    listed = [
        answer
        for answer in listed
        if answer and (isinstance(answer[0], str) or is_amount(answer[0]))
    ]
    for column in column_names(frame):
        values = list(column_values(frame[column]))
        if values in listed:
            raise ValueError(f"the column {column!r} of {name} is {y_name}; leave it out")
        # An honest feature that decides the answer is one to one with it too, so the column's name
        # must also suggest a label.
        is_suspect = str(column) not in origin["text"] and _is_named_like(column, y)
        if is_suspect and any(_is_one_to_one(values, answer) for answer in listed):
            raise ValueError(
                f"the column {column!r} of {name} is {y_name} under other names, so the model "
                "would learn nothing from the text; leave it out"
            )


def _is_many(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | bytes)


def _required(names: list[Any], wanted: list[str], owner: str) -> list[Any]:
    if None in (found := find_columns(names, wanted)):
        raise ValueError(
            f"{owner} has no column called {wanted[found.index(None)]!r}, as the training data "
            f"have. Its columns are {names!r:.200}; give None for a value that is not known"
        )
    return found


def _values(rows: Any, name: str, wanted: list[str]) -> list[list[Any]]:
    """Return the wanted columns of a frame, of a dict of columns, of one row or of many."""
    if is_frame(rows):
        found = _required(column_names(rows), wanted, "the data frame")
        return [list(column_values(rows[header])) for header in found]
    if (
        hasattr(rows, "isna")
        and hasattr(rows, "keys")
        and any(find_columns(list(rows.keys()), wanted))
    ):
        rows = dict(zip(rows.keys(), column_values(rows), strict=True))  # a row of pandas
    if isinstance(rows, Mapping):
        columns = [rows[header] for header in _required(list(rows), wanted, "the dict")]
        if not all(map(_is_many, columns)):
            return [[value] for value in columns]
        columns = [list(column_values(column)) for column in columns]
        if len(set(map(len, columns))) > 1:
            raise ValueError(f"the columns of {name} have different lengths")
        return columns
    columns = [[] for _ in wanted]
    forms = dict[Any, list[Any]]()
    for number, row in enumerate(rows if _is_many(rows) else [rows]):
        if not isinstance(row, Mapping):
            raise ValueError(
                f"the model was trained on the columns {wanted!r:.200}, and row {number} of {name} "
                f"is only {row!r:.40}; give a data frame, or a dict for each row"
            )
        if (form := tuple(row)) not in forms:
            forms[form] = _required(list(form), wanted, f"row {number}")
        for column, key in zip(columns, forms[form], strict=True):
            column.append(row[key])
    return columns


def _stripped(value: Any, place: Callable[[int], str], row: int) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or (is_amount(value) and value != value):
        return ""
    raise ValueError(f"{place(row)} is {value!r:.40}, not text")


def read_records(rows: Any, name: str, origin: Mapping[str, Any]) -> list[str]:
    """Return each row's text with its cells, from the columns that `origin` lists."""
    names = ColumnNames.of(origin)
    n_texts = len(origin["text"])
    wanted = [*origin["text"], *names.every]
    texts, cells = [], []
    for n, (column, values) in enumerate(zip(wanted, _values(rows, name, wanted), strict=True)):

        def place(row: int, column: str = column) -> str:
            return f"{name}, row {row}: {column!r}"

        if n < n_texts:
            texts.append([_stripped(value, place, row) for row, value in enumerate(values)])
        else:
            cells.append(
                (number_cells if column in names.numeric else category_cells)(values, place)
            )
    return records(map("\n".join, zip(*texts, strict=True)), names, cells)
