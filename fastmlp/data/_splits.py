"""Holds rows out, for validation or for scoring."""

import numpy as np

from fastmlp.network._labels import Array
from fastmlp.network._network import Indices


def hold_out(
    rows: Indices, fraction: float, groups: Array | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Split rows into training and validation. Each group gives its share, but keeps a row."""
    order = rng.permutation(rows)
    may_go = np.arange(len(order)) > 0
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
        may_go[1:] = groups[order[1:]] == groups[order[:-1]]
    spare = np.flatnonzero(may_go)
    wanted = min(int(np.ceil(fraction * len(rows))), len(spare))
    held = np.zeros(len(order), bool)
    held[spare[((np.arange(wanted) + 0.5) * len(spare) / max(wanted, 1)).astype(int)]] = True
    return np.sort(order[~held]), np.sort(order[held])
