"""Finds the rows of a matrix that are nearest by cosine. It knows nothing of keys."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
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
    units: Vector,
    vectors: NDArray[Any],
    count: int,
    excluded: Sequence[Collection[int]],
    skipped: NDArray[np.bool_] | None,
) -> Iterator[BestRows]:
    """Yield the nearest rows to each of some vectors of length one.

    `excluded` lists, for each query, the rows to leave out. `skipped` rows are left out for all.
    """
    queries = np.repeat(np.arange(len(units)), [len(rows) for rows in excluded])
    excluded_rows = np.fromiter(chain.from_iterable(excluded), np.intp, len(queries))

    def tiles() -> Iterator[Vector]:
        for start in range(0, len(vectors), _TILE_ROWS):
            stop = min(start + _TILE_ROWS, len(vectors))
            tile = units @ unit_rows(vectors[start:stop]).T
            inside = (start <= excluded_rows) & (excluded_rows < stop)
            tile[queries[inside], excluded_rows[inside] - start] = -np.inf
            if skipped is not None:
                np.copyto(tile, -np.inf, where=skipped[start:stop])
            yield tile

    rows, scores = _top_of_each(tiles(), len(units), min(count, len(vectors)))
    for found_rows, found_scores in zip(rows.tolist(), scores.tolist(), strict=True):
        yield [pair for pair in zip(found_rows, found_scores, strict=True) if pair[0] >= 0]


def _top_of_each(
    tiles: Iterable[Vector], n_queries: int, count: int
) -> tuple[NDArray[np.intp], Vector]:
    """Return each query's best columns and their scores, from tiles that lie side by side."""
    columns = np.full((n_queries, count), -1)
    scores = np.full((n_queries, count), -np.inf, np.float32)
    if not count:
        return columns, scores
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
