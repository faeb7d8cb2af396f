"""Holds rows out, for validation or for scoring, and keeps near copies of a text together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastmlp.network._labels import Array
from fastmlp.network._network import Indices

# A row for each text, as `Texts.sketches` gives them.
Sketches = NDArray[np.uint16]

# Texts with at least this Jaccard similarity are near copies. A short sentence with another id at
# its end has about 0.7, and two ways to ask the same question seldom have over 0.4.
_LEAST_SIMILARITY = 0.6


def is_among(hashes: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return ``np.isin(hashes, ordered)`` for a sorted `ordered`, many times faster.

    A table of the top bits rules out most hashes, so few need a binary search.
    """
    tops = np.zeros(1 << 18, bool)
    tops[(ordered >> 46).view(np.int64)] = True
    found: NDArray[np.bool_] = tops[(hashes >> 46).view(np.int64)]
    likely = hashes[found]
    found[found] = ordered.take(ordered.searchsorted(likely), mode="clip") == likely
    return found


def _bands(sketches: Sketches) -> Array:
    """Return the LSH bands: four slots as one number. Near copies almost surely agree in one."""
    return sketches.view(np.uint64).T


def _are_alike(first: Sketches, second: Sketches) -> NDArray[np.bool_]:
    is_used = (first | second) != 0
    agreeing = np.count_nonzero((first == second) & is_used, axis=1)
    return np.asarray(agreeing >= _LEAST_SIMILARITY * np.count_nonzero(is_used, axis=1))


def copy_groups(sketches: Sketches) -> Indices:
    """Return a number for each text, which it has in common with its near copies and theirs."""
    pairs = [np.zeros((2, 0), np.int64)]
    for band in _bands(sketches):
        order = np.argsort(band, kind="stable")
        keys = band[order]
        later = 1 + np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] != 0))
        # Comparing each text with two others of its band keeps the time linear.
        for earlier in (later - 1, keys.searchsorted(keys[later])):
            candidates = np.array([order[earlier], order[later]])
            pairs.append(candidates[:, _are_alike(*sketches[candidates])])
    edges = np.hstack(pairs)
    graph = sparse.coo_array((np.ones(edges.shape[1], bool), edges), (len(sketches),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


class CopyFinder:
    """Finds the near copies of some texts among any others."""

    def __init__(self, sketches: Sketches) -> None:
        self._sketches = sketches
        self._index = [np.unique(band, return_index=True) for band in _bands(sketches)]

    def among(self, sketches: Sketches) -> NDArray[np.bool_]:
        """Return which of these texts are such copies."""
        is_copy = np.zeros(len(sketches), bool)
        for band, (keys, owners) in zip(_bands(sketches), self._index, strict=True):
            rows = np.flatnonzero(is_among(band, keys) & (band != 0))
            places = keys.searchsorted(band[rows])
            is_copy[rows] |= _are_alike(sketches[rows], self._sketches[owners[places]])
        return is_copy


def hold_out(
    rows: Indices, fraction: float, groups: Array | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Split rows into training and validation, stratified by `groups`.

    Every group keeps at least one row for training.
    """
    order = rng.permutation(rows)
    eligible = np.arange(len(order)) > 0
    if groups is not None:
        order = order[np.argsort(groups[order], kind="stable")]
        eligible[1:] = groups[order[1:]] == groups[order[:-1]]
    spare = np.flatnonzero(eligible)
    wanted = min(int(np.ceil(fraction * len(rows))), len(spare))
    held = np.zeros(len(order), bool)
    held[spare[((np.arange(wanted) + 0.5) * len(spare) / max(wanted, 1)).astype(int)]] = True
    return np.sort(order[~held]), np.sort(order[held])
