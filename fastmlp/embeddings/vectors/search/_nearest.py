"""Finds the rows of a matrix that are nearest by cosine. It knows nothing of keys."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Rows = NDArray[np.intp]
BestRows = list[tuple[int, float]]  # rows and their scores, best first

# To bound its memory, a search scores this many queries at a time.
TILE_QUERIES = 512
# It scores them against this many rows at a time.
_TILE_ROWS = 4096
# Keeps a product of similarities from being divided by zero (Levy and Goldberg 2014).
_COSMUL_EPSILON = 1e-6


@dataclass
class Measured:
    """A matrix and, once they are needed, its rows' norms.

    New vectors get a new one, so a search on another thread cannot leave old norms beside them.
    """

    vectors: NDArray[Any]
    norms: Vector | None = None


def row_norms(vectors: NDArray[Any]) -> Vector:
    """Return the length of each row."""
    kind = np.promote_types(vectors.dtype, np.float32)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=kind)))


def unit_rows(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Scale the last axis to length one. Zero vectors stay zero."""
    rows = np.asarray(vectors, np.float32)
    norms = np.sqrt(np.einsum("...i,...i", rows, rows))[..., None]
    unit: NDArray[np.float32] = rows / np.maximum(norms, np.finfo(np.float32).tiny)
    return unit


def cosines(units: Vector, vectors: NDArray[Any], norms: Vector) -> Vector:
    """Return the cosines of the rows with a vector of length one, or with each of several."""
    products: Vector = units @ np.asarray(vectors).T
    products /= np.maximum(norms, np.finfo(np.float32).tiny)
    return products


def cosmul(cosines: Vector, added: NDArray[np.bool_]) -> Vector:
    """Return the 3CosMul scores, given a row of cosines for each term and which terms are added."""
    shifted = (1 + cosines) / 2
    scores: Vector = shifted[added].prod(axis=0) / (shifted[~added].prod(axis=0) + _COSMUL_EPSILON)
    return scores


def best_rows(scores: Vector, count: int, start: int = 0) -> BestRows:
    """Return the highest scores, of rows that are numbered from `start`."""
    count = min(count, len(scores))
    best = np.argpartition(-scores, count - 1)[:count] if count else np.arange(0)
    best = best[np.lexsort((best, -scores[best]))]
    return list(zip((start + best).tolist(), scores[best].tolist(), strict=True))


def nearest_rows(
    units: Vector, vectors: NDArray[Any], searched: Rows, count: int, excluded: tuple[Rows, Rows]
) -> tuple[Rows, Vector]:
    """Return the `count` nearest rows to each of some vectors of length one, and their cosines.

    Only the rows in `searched`, which is ascending, are answers. `excluded` pairs queries with rows
    to leave out for them. Where a query has too few answers, the remaining rows are -1.
    """
    if not count:
        return np.zeros((len(units), 0), np.intp), np.zeros((len(units), 0), np.float32)
    queries, rows = excluded
    columns = np.searchsorted(searched, rows).clip(max=len(searched) - 1)
    is_searched = searched[columns] == rows
    queries, columns = queries[is_searched], columns[is_searched]

    def tiles() -> Iterator[Vector]:
        for start in range(0, len(searched), _TILE_ROWS):
            tile = units @ unit_rows(vectors[searched[start : start + _TILE_ROWS]]).T
            inside = (start <= columns) & (columns < start + _TILE_ROWS)
            tile[queries[inside], columns[inside] - start] = -np.inf
            yield tile

    best, scores = _top_of_each(tiles(), len(units), count)
    return np.where(best < 0, -1, searched[best]), scores


def _top_of_each(tiles: Iterable[Vector], n_queries: int, count: int) -> tuple[Rows, Vector]:
    """Return each query's best columns and their scores, from tiles that lie side by side."""
    columns = np.full((n_queries, count), -1)
    scores = np.full((n_queries, count), -np.inf, np.float32)
    start, queries = 0, np.repeat(np.arange(n_queries), count)
    for tile in tiles:
        # Few scores beat a query's worst so far, and only those are sorted.
        floor, width = scores[:, -1:], tile.shape[1]
        if count < width and np.isneginf(floor).any():
            least = -np.partition(-tile, count - 1, axis=1)[:, count - 1 : count]
            floor = np.fmax(floor, np.nextafter(least, np.float32(-np.inf)))
        query, column = np.divmod(np.flatnonzero(tile > floor), width)
        all_queries = np.concatenate([queries, query])
        all_scores = np.concatenate([scores.ravel(), tile[query, column]])
        order = np.lexsort((-all_scores, all_queries))
        firsts = np.searchsorted(all_queries[order], np.arange(n_queries))
        kept = order[firsts[:, None] + np.arange(count)]
        columns, scores = np.concatenate([columns.ravel(), start + column])[kept], all_scores[kept]
        start += width
    return columns, scores
