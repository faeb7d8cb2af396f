"""Labelled files as a text model trains on them: texts on disk, and a table of their answers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._util.display import progress_bar
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._labels import Labels, is_label_matrix, refuse_possible_votes, soft_labels_of
from fastmlp.io._files.text import PathLike
from fastmlp.io._labels.amounts import MARKS
from fastmlp.io._labels.answers import Answers
from fastmlp.io._labels.reading import LabeledReader
from fastmlp.network._labels import Array, LabelEncoder


def store(
    reader: LabeledReader, rng: np.random.Generator, folder: PathLike | None, shown: bool | None
) -> Dataset:
    """Read all the texts, once. The reader then has their answers."""

    def parts() -> Iterator[TextRows]:
        with progress_bar(shown, "reading", unit="texts") as advance:
            for texts, codes in reader.blocks():
                yield TextRows.of(texts, codes)
                advance(len(texts), "")

    return Dataset.stored(parts(), rng, folder)


def origin_of(answers: Answers) -> dict[str, Any]:
    """Return how the files were read, for a model to remember."""
    header = answers.header
    origin = {"text": header.texts, "label": header.labels, "separator": answers.separator}
    return origin | header.beside.for_origin()


def _refuse_mixed_kinds(column: list[Any], places: list[str]) -> None:
    """Refuse labels of which some are text and some are numbers."""
    for label, place in zip(column, places, strict=True):
        if isinstance(label, str) != isinstance(column[0], str):
            raise ValueError(
                f"{place}: the label is {label!r:.40}, and at {places[0]} it is "
                f"{column[0]!r:.40}; they must be all text or all numbers"
            )


def by_code(y: Any, reader: LabeledReader) -> tuple[Any, Array | None]:
    """Return the row of `y` and the weight for each code, given a row for each of the answers."""
    if reader.weights is None:
        return y, None
    rows = reader.weights.answers
    weights = np.asarray(reader.weights.weights)
    return (y.take(np.asarray(rows)) if isinstance(y, Labels) else [y[n] for n in rows]), weights


def class_labels(
    answers: Answers, soft_labels: str, known: LabelEncoder | None = None
) -> list[Any] | Labels:
    """Return the one label column, or read several as a yes or no for each of their names.

    Probabilities and votes give `Labels`. `known` is the encoder of a model that is to be scored.
    """
    if answers.are_soft(declared=soft_labels != "auto"):
        answers.pack()
        rows, header = answers.packed, answers.header.labels
        names = header if len(header) > 1 else []
        name = f"the data in {header!r:.60}"
        matrix = sparse.csr_array(rows.entries(), (rows.n_rows, rows.width))
        soft = soft_labels_of(matrix, names, soft_labels, known, name, rows.place)
        # A model that is trained on files answers with lists, as it does after columns of 0 and 1.
        return soft if soft.form == "single" else replace(soft, form="lists")
    if len(answers.columns) == 1:
        (column,) = answers.classes()
        if isinstance(column[0], list):
            marked = [[{"0": 0, "1": 1}.get(item, item) for item in row] for row in column]
            if is_label_matrix(marked):
                return [[n for n, mark in enumerate(row) if mark] for row in marked]
            if answers.header.texts and not (known and known.form == "lists"):
                refuse_possible_votes(column, answers.places[0])
            return column
        _refuse_mixed_kinds(column, answers.places)
        return column
    labels: list[list[str]] = [[] for _ in answers.places]
    for name, column in zip(answers.header.labels, answers.columns, strict=True):
        for row, place, value in zip(labels, answers.places, column, strict=True):
            if (is_marked := MARKS.get(str(value).lower())) is None:
                raise ValueError(
                    f"{place}: {name!r} is {value!r:.40}, and several label columns must hold "
                    "0 or 1, or probabilities; train a model for each column"
                )
            if is_marked:
                row.append(name)
    return labels
