"""Chooses cross-validation folds to calibrate on, when a fit can hold out only a few rows."""

import math
from typing import NamedTuple, Self

import numpy as np

from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._splits import copy_groups
from fastmlp.data._targets import Codes, Targets
from fastmlp.network._labels import Array

# The training rows are divided into this many folds, though not all may be used.
_FOLDS = 4
# This many rows measure accuracy to about two points, so no further folds are used.
_ENOUGH_ROWS = 400
# Each fold needs a fit. Together, those fits may read this many bytes of text in each epoch, which
# takes about a second in all.
_MOST_WORK = 1_500_000
# With this many outputs, training on a byte of text takes twice as long.
_OUTPUTS_TO_DOUBLE = 30
# When nothing is held out, this many folds are tried whatever they cost.
_LEAST_FOLDS = 2


class Trial(NamedTuple):
    """The network's and the linear models' scores for rows that they were not trained on."""

    codes: Codes
    network: Array  # (rows, outputs)
    linear: Array  # (costs, rows, outputs), with no costs if there is no linear model

    @classmethod
    def joined(cls, trials: list[Self]) -> Self:
        """Concatenate the rows of several trials."""
        codes, network, linear = zip(*trials, strict=True)
        return cls(np.concatenate(codes), np.concatenate(network), np.concatenate(linear, axis=1))


def folds_to_try(training: Dataset, held: TextRows | None, targets: Targets) -> list[TextRows]:
    """Return as many stratified folds as are needed and affordable. Near copies share a fold."""
    n_judged = len(np.unique(held.hashes)) if held else 0
    work = training.text_bytes * (1 + targets.width / _OUTPUTS_TO_DOUBLE)
    most_folds = min(max(int(_MOST_WORK / (work + 1)), 0 if held else _LEAST_FOLDS), _FOLDS)
    if n_judged >= _ENOUGH_ROWS or not most_folds:
        return []
    rows = training.sample(1 << 26)
    groups = copy_groups(rows.texts.sketches())
    _, firsts, n_copies = np.unique(groups, return_index=True, return_counts=True)
    strata = targets.strata(rows.codes[firsts])
    fold_of_group = np.empty(len(strata), np.int64)
    fold_of_group[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % _FOLDS
    # A class's only text cannot be predicted from the others, so it is put in no fold.
    _, stratum_of_group, stratum_sizes = np.unique(strata, return_inverse=True, return_counts=True)
    fold_of_group[stratum_sizes[stratum_of_group] < 2] = -1
    # A group of copies that is larger than a fold is also put in none, since holding it out would
    # leave little to learn from.
    fold_of_group[n_copies > len(rows) / _FOLDS] = -1
    if not (n_usable := np.count_nonzero(fold_of_group >= 0)):
        return []
    wanted = math.ceil((_ENOUGH_ROWS - n_judged) * _FOLDS / n_usable)
    folds = (
        np.flatnonzero(fold_of_group[groups] == number) for number in range(min(wanted, most_folds))
    )
    return [rows.take(fold) for fold in folds if len(fold)]
