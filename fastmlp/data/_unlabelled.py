"""The texts that a fit is given without answers."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.cells import ColumnNames
from fastmlp._util.display import progress_bar
from fastmlp.data._dataset import TextRows
from fastmlp.data._splits import CopyFinder
from fastmlp.io._files.paths import InputFile, open_files
from fastmlp.io._files.source import Layout, suffix_of
from fastmlp.io._tables.beside import Beside
from fastmlp.io._tables.columns import Remembered
from fastmlp.io._tables.unlabelled import Unlabelled

_SKETCHED_AT_ONCE = 50_000


def without_answers(texts: list[str]) -> TextRows:
    """Return rows whose codes mean nothing."""
    return TextRows.of(texts, np.zeros(len(texts)))


def are_copies(rows: TextRows, others: TextRows) -> NDArray[np.bool_]:
    """Return which of the rows are copies or near copies of one or more `others`."""
    finder = CopyFinder(others.texts.sketches())
    found = np.isin(rows.hashes, others.hashes)
    for at in range(0, len(rows), _SKETCHED_AT_ONCE):
        stop = at + _SKETCHED_AT_ONCE
        found[at:stop] |= finder.among(rows.texts.between(at, stop).sketches())
    return found


def read_unlabelled(
    files: list[InputFile],
    labelled: list[InputFile],
    layout: Layout,
    origin: dict[str, Any],
    shown: bool | None,
) -> tuple[TextRows, list[str]]:
    """Return the texts, read as ``predict`` would for a model of this `origin`, and how they were.

    The `layout` describes the `labelled` files. Files of another kind only share their encoding.
    """
    suffixes = {suffix_of(file.name) for file in labelled}
    plain = Layout(layout.encoding, layout.errors)
    beside = Beside.remembered(ColumnNames.of(origin))
    parts = [without_answers([])]
    readings = list[str]()
    with progress_bar(shown, "reading", unit="texts") as advance:
        for is_alike, some in groupby(files, lambda file: suffix_of(file.name) in suffixes):
            for source in open_files(list(some), layout if is_alike else plain):
                opened = Unlabelled(source, None, Remembered(origin.get("text", ())), beside=beside)
                readings.extend(filter(None, [opened.reading]))
                for texts, _ in opened.batches:
                    parts.append(without_answers(texts))
                    advance(len(texts), "")
    return TextRows.joined(parts), readings
