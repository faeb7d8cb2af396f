"""Turns a query of keys, vectors and weights into a direction, and scores into its answers."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._util.checks import check_integer
from fastmlp._util.errors import NoKeysError
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import KEY_ADVICE, Key, KeyedTable
from fastmlp.embeddings.vectors.search._nearest import Vector, best_rows, unit_rows


class Searchable(KeyedTable, Protocol):
    """A table that also looks keys up, as KeyedVectors does."""

    def __contains__(self, key: object) -> bool: ...

    def __getitem__(self, keys: Key | Iterable[Key]) -> NDArray[np.float32]: ...

    def get_index(self, key: Key, default: int | None = None) -> int:
        """Return the row of a key."""

    def get_vector(self, key: Key, norm: bool = False) -> Vector:
        """Return the vector of a key."""


def listed(name: str, keys: Iterable[Any]) -> list[Any]:
    """Return an argument that must be several keys as a list."""
    if isinstance(keys, str):
        raise TypeError(f"{name} must be a list of keys, not the one str {keys!r:.40}; split it")
    if _keyed_table.is_one_key(keys):
        raise TypeError(f"{name} must be a list of strings or integers, not {keys!r:.40}")
    return list(keys)


def is_vector(item: object, size: int | None) -> bool:
    """Tell a vector from an array of keys. Integers are a vector if there are `size` of them."""
    if not isinstance(item, np.ndarray) or item.ndim != 1:
        return False
    return item.dtype.kind == "f" or (item.dtype.kind in "biu" and len(item) == size)


def checked_vector(vector: ArrayLike, size: int) -> Vector:
    """Return a vector that was given in place of a key."""
    array = np.asarray(vector)
    is_numeric = array.dtype.kind in "biuf"
    if array.shape != (size,) or not (is_numeric and np.isfinite(array).all()):
        raise ValueError(f"a query vector must be {size} finite numbers")
    return array


def _weighted(entry: Any, sign: float) -> tuple[Any, float]:
    """Return a query's key or vector, and its weight."""
    if not isinstance(entry, tuple | list):
        return entry, sign
    if len(entry) != 2 or np.ndim(entry[1]) or isinstance(entry[1], str | bytes):
        raise TypeError(f"{entry!r:.60} is neither a key nor (key, weight); {KEY_ADVICE}")
    return entry[0], entry[1]


def weighted_items(positive: Any, negative: Any, size: int) -> list[tuple[Any, float]]:
    """Return each key or vector of a query, with its weight."""
    found = []
    for items, sign in ((positive, 1.0), (negative, -1.0)):
        if items is not None:
            is_single = _keyed_table.is_one_key(items) or is_vector(items, size)
            found += [_weighted(entry, sign) for entry in ([items] if is_single else items)]
    if not found:
        raise ValueError("a search needs at least one key or vector")
    return found


def terms(
    wv: Searchable, positive: Any, negative: Any
) -> tuple[list[tuple[Vector, float]], set[int]]:
    """Return a query's vectors with their weights, and the rows of the keys among them."""
    found, given = [], set()
    for item, weight in weighted_items(positive, negative, wv.vector_size):
        if isinstance(item, np.ndarray):
            found.append((checked_vector(item, wv.vector_size), weight))
        else:
            given.add(wv.get_index(item, -1))
            found.append((wv.get_vector(item, norm=True), weight))
    return found, given


def direction(wv: Searchable, positive: Any, negative: Any) -> tuple[Vector, set[int]]:
    """Return the unit vector to search for, and the rows of the keys in it."""
    found, given = terms(wv, positive, negative)
    return unit_rows(np.sum([weight * vector for vector, weight in found], axis=0)), given


def mean_vector(
    wv: Searchable, keys: Iterable[Any], weights: ArrayLike | None, unit: bool, skip_unknown: bool
) -> Vector:
    """Return the weighted mean of keys and vectors. With `unit`, keys count at length one."""
    items = listed("keys", keys)
    factors = np.ones(len(items)) if weights is None else np.array(weights, float)
    if not items or factors.shape != (len(items),):
        raise NoKeysError(
            f"needs at least one key and a weight for each, not {len(items)} and {factors.size}"
        )
    vectors, places = np.zeros((len(items), wv.vector_size), np.float32), []
    for at, item in enumerate(items):
        if isinstance(item, np.ndarray):
            vectors[at] = checked_vector(item, wv.vector_size)
        elif item in wv or not skip_unknown:
            places.append(at)
        else:
            factors[at] = 0
    found = wv[[items[at] for at in places]]
    vectors[places] = unit_rows(found) if unit else found
    mean: Vector = (factors / (np.abs(factors).sum() or 1)).astype(np.float32) @ vectors
    return mean


def searched_slice(restrict_vocab: int | None, start: int = 0, stop: int | None = None) -> slice:
    """Return the rows that gensim's arguments say to search."""
    if restrict_vocab is not None:
        return slice(0, check_integer("restrict_vocab", restrict_vocab, 1))
    stop = None if stop is None else check_integer("clip_end", stop, 0)
    return slice(check_integer("clip_start", start, 0), stop)


def no_answers(table: KeyedTable, given: Iterable[int] = ()) -> NDArray[np.bool_] | None:
    """Return which rows are untrained or only reserved. Raise if a query uses one."""
    skipped, n_filled = _keyed_table.untrained_rows(table), _keyed_table.count_filled(table)
    if skipped is not None:
        for row in given:
            if row >= 0 and skipped[row]:
                raise ValueError(
                    f"{table.index_to_key[row]!r:.60} has no neighbours, since its vector was "
                    "never trained: Doc2Vec trains only the tags of documents with a known "
                    "word, and with dm=0 trains words only if dbow_words=1"
                )
    if n_filled < len(table.index_to_key):
        reserved = np.arange(len(table.index_to_key)) >= n_filled
        return reserved if skipped is None else skipped | reserved
    return skipped


def best_keys(
    table: KeyedTable, scores: Vector, topn: int | None, given: set[int], start: int = 0
) -> Any:
    """Return the best keys that are not `given`, with their scores, or every score for no `topn`.

    The `scores` are those of the rows from `start` on.
    """
    skipped = no_answers(table, given)
    if topn is None:
        return scores
    count = check_integer("topn", topn, 0) + len(given)
    if skipped is None:
        nearest = best_rows(scores, count, start)
    else:
        kept = np.flatnonzero(~skipped[start : start + len(scores)])
        nearest = [(start + kept[at], score) for at, score in best_rows(scores[kept], count)]
    keys = table.index_to_key
    return [(keys[row], score) for row, score in nearest if row not in given][:topn]
