"""Answers many queries at once, for `top_k` and `most_similar_batch`."""

import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import check_integer
from fastmlp._util.frames import is_frame, python_values
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._keyed_table import KEY_ADVICE, Key, KeyedTable
from fastmlp.embeddings.vectors.search import _nearest, _queries
from fastmlp.embeddings.vectors.search._nearest import Rows, Vector, unit_rows
from fastmlp.embeddings.vectors.search._queries import Searchable

Nearest = list[tuple[Key, float]]

# To bound memory, the vectors of this many items of the histories are looked up at a time.
_ITEMS_AT_ONCE = 8192
_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")
# pandas turns a column of integers into floats if a value is missing.
_FLOAT_IDS = "A NumPy array of floats is read as a vector, so if it holds IDs, pass array.tolist()"


def most_similar_batch(
    wv: Searchable, queries: Iterable[Any], topn: int, restrict_vocab: int | None
) -> list[Nearest]:
    """Do what `KeyedVectors.most_similar_batch` describes."""
    if _keyed_table.is_one_key(queries) or _queries.is_vector(queries, None):
        raise TypeError("queries must be a list of queries; most_similar takes a single one")
    allowed = np.arange(len(wv.index_to_key))[_queries.searched_slice(restrict_vocab)]
    searched = _without(allowed, _queries.no_answers(wv))
    topn, results = min(check_integer("topn", topn, 0), len(searched)), list[Nearest]()
    keys = wv.index_to_key
    for tile in _tiles(queries, topn):
        units, given = zip(*(_queries.direction(wv, query, None) for query in tile), strict=True)
        given_rows = np.fromiter(chain.from_iterable(given), np.intp)
        _queries.no_answers(wv, given_rows)
        excluded = _owners(given), given_rows
        rows, cosines = _nearest.nearest_rows(np.array(units), wv.vectors, searched, topn, excluded)
        for pairs in map(zip, rows.tolist(), cosines.tolist()):
            results.append([(keys[row], cosine) for row, cosine in pairs if row >= 0])
    return results


def top_k(
    wv: Searchable, queries: Iterable[Any], k: int, candidates: Iterable[Key] | None
) -> tuple[NDArray[np.object_], Vector]:
    """Do what `KeyedVectors.top_k` describes."""
    k, listed = check_integer("k", k, 0), _listed_queries(queries)
    skipped = _queries.no_answers(wv)
    if candidates is None:
        searched = _without(np.arange(len(wv.index_to_key)), skipped)
    else:
        allowed = rows_of(wv, listed_keys("candidates", candidates))
        searched = _without(np.unique(allowed[allowed >= 0]), skipped)

    keys = np.full((len(listed), k), None, object)
    cosines = np.full((len(listed), k), np.nan, np.float32)
    count, start = min(k, len(searched)), 0
    for tile in _tiles(listed, count):
        units, excluded = _directions(wv, tile, skipped)
        rows, scores = _nearest.nearest_rows(units, wv.vectors, searched, count, excluded)
        # A query with no known item has the zero vector, which is near to nothing.
        found = (rows >= 0) & units.any(axis=1, keepdims=True)
        place = slice(start, start + len(tile)), slice(count)
        names = map(wv.index_to_key.__getitem__, rows[found].tolist())
        keys[place][found], cosines[place][found] = np.fromiter(names, object), scores[found]
        start += len(tile)
    return keys, cosines


def _tiles(queries: Iterable[Any], count: int) -> Iterator[list[Any]]:
    """Yield as many queries as are searched together, which are fewer if each has many answers."""
    waiting, at_once = iter(queries), max(1, _nearest.TILE_QUERIES * 64 // max(count, 64))
    while tile := list(islice(waiting, at_once)):
        yield tile


def _without(rows: Rows, skipped: NDArray[np.bool_] | None) -> Rows:
    return rows if skipped is None else rows[~skipped[rows]]


def _owners(groups: Iterable[Any]) -> Rows:
    """Return, for each item of each group, the number of its group."""
    sizes = list(map(len, groups))
    return np.repeat(np.arange(len(sizes)), sizes)


def _is_vector(item: Any) -> bool:
    # NumPy makes an array of floats from an empty list of keys.
    return _queries.is_vector(item, None) and len(item) > 0


def _listed_queries(queries: Any) -> Any:
    """Return the queries as a list, or as a matrix with one in each row."""
    if is_frame(queries):
        matrix = np.asarray(queries)
        if matrix.dtype.kind != "f":
            raise TypeError("queries must be one column of a data frame, or a frame of vectors")
        return matrix
    if _keyed_table.is_one_key(queries) or _is_vector(queries):
        raise TypeError(
            "queries must be a list of keys, histories or vectors; for a single one, pass [query]"
            + (f". {_FLOAT_IDS}" if _is_vector(queries) else "")
        )
    if isinstance(queries, Mapping):
        raise TypeError(
            "queries must be a list, not a dict; pass list(queries.values()) if the values are "
            "the histories, or list(queries) to search for the dict's keys"
        )
    if isinstance(queries, np.ndarray) and queries.ndim == 2:
        return np.asarray(queries)
    return listed_keys("queries", queries)


def listed_keys(name: str, keys: Any) -> list[Any]:
    """Return a collection of keys, which may be an array or a frame's column, as a list."""
    if type(keys) is list:
        return keys
    if is_frame(keys):
        raise TypeError(f"{name} must be a list of keys or one column, not a whole data frame")
    return _queries.listed(name, keys.tolist() if hasattr(keys, "tolist") else python_values(keys))


def rows_of(table: KeyedTable, keys: list[Any]) -> Rows:
    """Return each key's row, or -1. An integer is never a position here, since it may be an ID."""
    # True and False would be found as the keys 1 and 0.
    if not {bool, np.bool_}.isdisjoint(map(type, keys)):
        raise TypeError("True and False are not keys; in place of a mask, pass the keys it selects")
    try:
        rows = np.fromiter(map(table.key_to_index.get, keys, repeat(-1)), np.intp, len(keys))
    except TypeError as error:
        raise TypeError(f"a key must be a str or an integer ({error})") from None
    for at in np.flatnonzero(rows < 0).tolist():
        _check_unknown(table, keys[at])
    return rows


def _check_unknown(table: KeyedTable, key: Any) -> None:
    """Raise if a key was not found only because it has the wrong type."""
    twin: Key | None = None
    if isinstance(key, str):
        twin = int(key) if _INTEGER.fullmatch(key) else None
    elif isinstance(key, numbers.Integral):
        twin = str(key)
    elif isinstance(key, float | np.floating):
        # pandas turns a column of integers into floats if a value is missing.
        if float(key).is_integer():
            twin = str(int(key))
        elif not np.isnan(key):
            raise TypeError(f"{key!r} is not a key; give a vector as a NumPy array")
    elif key is not None and type(key).__name__ != "NAType":  # That is the type of pandas.NA.
        raise TypeError(f"a key must be a str or an integer, not {key!r:.60}; {KEY_ADVICE}")
    if twin is not None and twin in table.key_to_index:
        raise TypeError(
            f"{key!r} is not a key, but {twin!r} is; convert the keys that you pass to "
            f"{type(twin).__name__}"
        )


def _directions(
    wv: Searchable, queries: list[Any], skipped: NDArray[np.bool_] | None
) -> tuple[Vector, tuple[Rows, Rows]]:
    """Return each query's unit vector, and the pairs of a query and a row that it contains."""
    sums, histories = np.zeros((len(queries), wv.vector_size), np.float32), list[list[Any]]()
    for at, query in enumerate(queries):
        if _keyed_table.is_one_key(query):
            histories.append([query])
        elif _is_vector(query):
            try:
                sums[at] = _queries.checked_vector(query, wv.vector_size)
            except ValueError as error:
                raise ValueError(f"{error}. {_FLOAT_IDS}") from None
            histories.append([])
        elif isinstance(query, Mapping):
            raise TypeError(
                "a history must be a list of keys, not a dict, whose values would be ignored; "
                "to give a key more weight, repeat it"
            )
        else:
            histories.append(listed_keys("a history", query))

    items, owners = list(chain.from_iterable(histories)), _owners(histories)
    rows = rows_of(wv, items)
    has_vector = rows >= 0
    if skipped is not None:
        has_vector[has_vector] = ~skipped[rows[has_vector]]
    # With subwords, a word has a vector even though it has no row.
    for at in np.flatnonzero(rows < 0).tolist():
        has_vector[at] = isinstance(items[at], str) and items[at] in wv

    used = np.flatnonzero(has_vector)
    for start in range(0, len(used), _ITEMS_AT_ONCE):
        part = used[start : start + _ITEMS_AT_ONCE]
        is_stored = (rows[part] >= 0).all()
        vectors = wv.vectors[rows[part]] if is_stored else wv[[items[at] for at in part]]
        summed, firsts = np.unique(owners[part], return_index=True)
        sums[summed] += np.add.reduceat(unit_rows(vectors), firsts)
    return unit_rows(sums), (owners, rows)
