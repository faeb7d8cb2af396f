"""Chooses how a text model reads its other columns: their knots, their sizes and their crosses.

csrc/grams/cells.h says how a cell then becomes terms.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastmlp._native.grams import CELL_LEVELS
from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Targets
from fastmlp.features._grams import Columns, GramFeaturizer
from fastmlp.network._labels import Array
from fastmlp.training.inputs._gram_choice import grams_of, likely_better

# Columns are measured on at most this many rows.
_SAMPLE_ROWS = 20_000
# Those rows take at most this many bytes.
_SAMPLE_BYTES = 1 << 25
# The quantiles that are knots. They crowd at both ends, where a skewed column's values thin out.
_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
# A column's worth is measured with its numbers in this many groups.
_GROUPS = 8
# What chance alone would explain is measured on this many shuffles.
_SHUFFLES = 20
# A column explains only what is this many standard deviations beyond chance, whose tail is
# long when there are few groups.
_SURE = 4
# The next five are judgements, checked on made-up tickets and on samples of polarity and banking77
# with useful and useless columns added. A text's words have a norm of 1.
# The size of a column that explains nothing by itself.
_LEAST_SCALE = 0.1
# The size of one that explains everything.
_MOST_SCALE = 1.2
# Between those, the size grows as this power of the fraction that is explained.
_POWER = 0.25
# The size of a column's crosses with the words.
_CROSSED = 1.0
# Each finer spacing of the knots has this fraction of the size.
_FINER = 0.5
# With more columns than this, the least size shrinks, so that useless ones never drown the text.
_FEW_COLUMNS = 10
# All columns together have at most this norm, and so have all crosses. Far more lowered the scores.
_MOST_NORM = 2.5
# Crosses are tried for at most this many columns: those that explain most by themselves.
_MOST_TRIED = 16


def _knots(numbers: Array) -> Array:
    finite = numbers[np.isfinite(numbers)]
    return np.unique(np.quantile(finite, _QUANTILES, method="nearest")) if len(finite) else finite


def _groups(cells: Array) -> Array:
    """Return a group for each row: its category, or the range that its number is in."""
    numbers, groups = cells.view(np.float64), cells.copy()
    if (is_number := ~np.isnan(numbers)).any():
        known = numbers[is_number]
        edges = np.quantile(known, np.arange(1, _GROUPS) / _GROUPS, method="nearest")
        # A value that many rows have is a group of its own.
        groups[is_number] = edges.searchsorted(known) + edges.searchsorted(known, "right")
    return np.unique(groups, return_inverse=True)[1]


def _explained(groups: Array, classes: Any) -> float:
    """Return the fraction of the classes' variance that the groups explain beyond doubt."""
    sizes, rng = np.bincount(groups), np.random.default_rng(0)
    rows, columns, marks = sparse.find(classes)

    def between(groups: Array) -> float:
        sums = sparse.csr_array((marks.astype(np.float64), (groups[rows], columns)))
        return float(sums.power(2).sum(axis=1) @ (1 / sizes[: sums.shape[0]]))

    by_chance = [between(rng.permutation(groups)) for _ in range(_SHUFFLES)]
    lead = between(groups) - np.mean(by_chance) - _SURE * np.std(by_chance)
    left = np.square(marks, dtype=np.float64).sum() - np.mean(by_chance)
    return float(np.clip(lead / max(left, 1), 0, 1))


def _levels(n_knots: int, skips_finest: bool = False) -> Array:
    """Return the relative size of a column's terms at each level. Few knots need fewer levels."""
    spacings = 4 ** np.arange(CELL_LEVELS - 1)
    is_used = (spacings == 1) | (spacings < n_knots - 1)
    is_used[0] = not (skips_finest and is_used[1])
    sizes = is_used * _FINER ** -np.arange(len(spacings))
    return np.append(1, sizes / np.linalg.norm(sizes)).astype(np.float32)


def _bounded(scales: Array) -> Array:
    """Return the columns' scales, made smaller if they are too large together."""
    return np.asarray(scales / max(1, np.linalg.norm(scales[:, 0]) / _MOST_NORM), np.float32)


def _with_crosses(
    reader: GramFeaturizer, columns: Columns, data: Dataset, targets: Targets, workers: int
) -> Columns:
    """Cross the words with each column whose crosses help a linear model."""
    shortest = (reader.word_lengths or reader.characters or (1, 1))[0]
    lengths = (shortest, shortest)
    words = grams_of(None, lengths) if reader.word_lengths else grams_of(lengths, None)
    # Few rows have both a word and one of the closest knots, so those are not crossed.
    crossed = np.array([_CROSSED * _levels(n, skips_finest=True) for n in np.diff(columns.starts)])
    numbers = np.arange(len(crossed))[:, None]
    tried = np.argsort(-columns.scales[:, 0], kind="stable")[:_MOST_TRIED]
    plain = replace(columns, scales=columns.scales * np.isin(numbers, tried))
    rivals = [
        replace(words, columns=replace(plain, crossed=crossed * (numbers == n))) for n in tried
    ]
    useful = tried[likely_better(data, targets, replace(words, columns=plain), rivals, workers)]
    return replace(columns, crossed=_bounded(crossed * np.isin(numbers, useful)))


def with_columns(
    reader: GramFeaturizer, data: Dataset, targets: Targets, workers: int
) -> GramFeaturizer:
    """Return a featurizer that also reads the rows' cells, if they have any."""
    if not data.n_cells:
        return reader
    rows = data.sample(_SAMPLE_BYTES, _SAMPLE_ROWS)
    by_column = np.ascontiguousarray(rows.texts.cells().T)
    knots = [_knots(cells.view(np.float64)) for cells in by_column]
    # Copies of a row would pass for evidence.
    once = np.unique(rows.hashes, return_index=True)[1]
    classes = targets.classes(rows.codes[once])
    explained = np.array([_explained(_groups(cells[once]), classes) for cells in by_column])
    least = _LEAST_SCALE * min(1, _FEW_COLUMNS / len(knots)) ** 0.5
    sizes = least + (_MOST_SCALE - least) * explained**_POWER
    scales = _bounded(sizes[:, None] * [_levels(len(column_knots)) for column_knots in knots])
    starts = np.cumsum([0, *map(len, knots)], dtype=np.int64)
    columns = Columns(starts, np.concatenate(knots), scales, np.zeros_like(scales))
    # Pooled embeddings have no linear model to try crosses with.
    if reader.sublinear:
        columns = _with_crosses(reader, columns, data, targets, workers)
    return replace(reader, columns=columns)
