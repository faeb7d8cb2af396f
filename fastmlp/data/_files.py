"""Labelled files as a text model trains on them: texts on disk, and a table of their answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmlp._util.display import progress_bar
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._labels import is_label_matrix
from fastmlp.io._files.text import PathLike
from fastmlp.io._labels.answers import Answers
from fastmlp.io._labels.reading import LabeledReader

_MARKS = dict.fromkeys(("1", "1.0", "true", "yes"), True)
_MARKS |= dict.fromkeys(("0", "0.0", "false", "no"), False)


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
    return {"text": header.texts, "label": header.labels, "separator": answers.separator}


def _refuse_mixed_kinds(column: list[Any], places: list[str]) -> None:
    """Refuse labels of which some are text and some are numbers."""
    for label, place in zip(column, places, strict=True):
        if isinstance(label, str) != isinstance(column[0], str):
            raise ValueError(
                f"{place}: the label is {label!r:.40}, and at {places[0]} it is "
                f"{column[0]!r:.40}; they must be all text or all numbers"
            )


def class_labels(answers: Answers) -> list[Any]:
    """Return the one label column, or read several as a yes or no for each of their names."""
    if len(answers.columns) == 1:
        (column,) = answers.classes()
        if isinstance(column[0], list):
            marked = [[{"0": 0, "1": 1}.get(item, item) for item in own] for own in column]
            if is_label_matrix(marked):
                return [[n for n, mark in enumerate(own) if mark] for own in marked]
            return column
        _refuse_mixed_kinds(column, answers.places)
        return column
    labels: list[list[str]] = [[] for _ in answers.places]
    for name, column in zip(answers.header.labels, answers.columns, strict=True):
        for own, place, value in zip(labels, answers.places, column, strict=True):
            if (given := _MARKS.get(str(value).lower())) is None:
                raise ValueError(
                    f"{place}: {name!r} is {value!r:.40}, and several label columns must hold "
                    "0 or 1; train a model for each column"
                )
            if given:
                own.append(name)
    return labels
