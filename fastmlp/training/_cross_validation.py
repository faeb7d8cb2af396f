"""Finds more rows to calibrate on, when a fit can hold only a few out."""

import math
from typing import NamedTuple, Self

import numpy as np

from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._splits import copy_groups
from fastmlp.data._targets import Codes, Targets
from fastmlp.network._labels import Array

_FOLDS = 4
# So many rows measure accuracy to about two points, and no more folds are tried.
_ENOUGH_ROWS = 400
# Each fold takes a fit. Together they may read this many bytes of text an epoch, about a second.
_MOST_WORK = 1_500_000
# This many outputs double the work that a byte takes.
_OUTPUTS_TO_DOUBLE = 30
# When nothing is held out, this many folds are tried whatever they cost.
_LEAST_FOLDS = 2


class Trial(NamedTuple):
    """Scores for rows that had not been learned."""

    codes: Codes
    network: Array  # (rows, outputs)
    linear: Array  # (costs, rows, outputs), with no costs if there is no linear model

    @classmethod
    def joined(cls, trials: list[Self]) -> Self:
        """Lay the rows of several trials end to end."""
        codes, network, linear = zip(*trials, strict=True)
        return cls(np.concatenate(codes), np.concatenate(network), np.concatenate(linear, axis=1))


def folds_to_try(training: Dataset, held: TextRows | None, targets: Targets) -> list[TextRows]:
    """Return the folds of the training rows that are worth a fit each. Near copies share one."""
    n_judged = len(np.unique(held.hashes)) if held else 0
    work = training.text_bytes * (1 + targets.width / _OUTPUTS_TO_DOUBLE)
    most = min(max(int(_MOST_WORK / (work + 1)), 0 if held else _LEAST_FOLDS), _FOLDS)
    if n_judged >= _ENOUGH_ROWS or not most:
        return []
    rows = training.sample(1 << 26)
    groups = copy_groups(rows.texts.sketches())
    _, firsts, n_copies = np.unique(groups, return_index=True, return_counts=True)
    strata = targets.strata(rows.codes[firsts])
    numbers = np.empty(len(strata), np.int64)
    numbers[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % _FOLDS
    # A class's only text cannot be predicted from the others, so trying it would mislead.
    _, kinds, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    numbers[sizes[kinds] < 2] = -1
    # Nor is a group of copies tried that would leave little to learn from.
    numbers[n_copies > len(rows) / _FOLDS] = -1
    if not (n_usable := np.count_nonzero(numbers >= 0)):
        return []
    wanted = math.ceil((_ENOUGH_ROWS - n_judged) * _FOLDS / n_usable)
    folds = (np.flatnonzero(numbers[groups] == number) for number in range(min(wanted, most)))
    return [rows.take(fold) for fold in folds if len(fold)]
