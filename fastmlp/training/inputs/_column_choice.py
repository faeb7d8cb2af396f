"""Chooses how a text model encodes its other columns: their knots, scales and crosses with words.

csrc/grams/cells.h describes how a cell then becomes terms.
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

# The columns are measured on at most this many rows.
_SAMPLE_ROWS = 20_000
# Those rows take at most this many bytes.
_SAMPLE_BYTES = 1 << 25
# The quantiles that are knots. They crowd at both ends, where a skewed column's values thin out.
_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
# To measure how much a numeric column explains, its values are binned into this many quantiles.
_GROUPS = 8
# The variance that chance alone would explain is estimated from this many permutations.
_SHUFFLES = 20
# Only the variance beyond this many standard deviations of that estimate counts as explained. The
# number is high because the distribution has a long tail when there are few groups.
_CHANCE_DEVIATIONS = 4
# The next five constants were set by judgement, and checked on synthetic tickets and on samples of
# polarity and banking77 with useful and useless columns added. For comparison, a text's words have
# a norm of 1. This one is the scale of a column that explains nothing by itself.
_LEAST_SCALE = 0.1
# The scale of a column that explains everything.
_MOST_SCALE = 1.2
# Between those two, the scale grows as this power of the fraction of variance explained.
_POWER = 0.25
# The scale of a column's crosses with the words.
_CROSSED = 1.0
# Each level of knots has this fraction of the scale of the next coarser level.
_FINER = 0.5
# With more columns than this, the least scale shrinks, so that useless ones never swamp the text.
_FEW_COLUMNS = 10
# The limit on the norm of all columns together, and on that of all crosses. A far higher limit
# lowered the scores.
_MOST_NORM = 2.5
# Crosses are tried for at most this many columns: those that explain most by themselves.
_MOST_TRIED = 16


def _knots(numbers: Array) -> Array:
    finite = numbers[np.isfinite(numbers)]
    return np.unique(np.quantile(finite, _QUANTILES, method="nearest")) if len(finite) else finite


def _groups(cells: Array) -> Array:
    """Return a group for each row: its category, or the range that its number is in."""
    numbers = cells.view(np.float64)
    groups = cells.copy()
    if (is_number := ~np.isnan(numbers)).any():
        known = numbers[is_number]
        edges = np.quantile(known, np.arange(1, _GROUPS) / _GROUPS, method="nearest")
        # A value that many rows have is a group of its own.
        groups[is_number] = edges.searchsorted(known) + edges.searchsorted(known, "right")
    return np.unique(groups, return_inverse=True)[1]


def _explained(groups: Array, classes: Any) -> float:
    """Return the fraction of the classes' variance that the groups explain, beyond chance."""
    sizes = np.bincount(groups)
    rng = np.random.default_rng(0)
    rows, columns, marks = sparse.find(classes)

    def between_group_squares(groups: Array) -> float:
        sums = sparse.csr_array((marks.astype(np.float64), (groups[rows], columns)))
        return float(sums.power(2).sum(axis=1) @ (1 / sizes[: sums.shape[0]]))

    by_chance = [between_group_squares(rng.permutation(groups)) for _ in range(_SHUFFLES)]
    beyond_chance = (
        between_group_squares(groups) - np.mean(by_chance) - _CHANCE_DEVIATIONS * np.std(by_chance)
    )
    unexplained = np.square(marks, dtype=np.float64).sum() - np.mean(by_chance)
    return float(np.clip(beyond_chance / max(unexplained, 1), 0, 1))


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
    # Each distinct row counts once, since its copies are not independent evidence.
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
