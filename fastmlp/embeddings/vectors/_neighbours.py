"""Searches all keys for the nearest."""

import numbers
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._checks import check_integer, refuse
from fastmlp.embeddings.vectors._evaluation import unit_rows
from fastmlp.embeddings.vectors._similarities import Similarities, Vector
from fastmlp.embeddings.vectors._store import Key

Nearest = list[tuple[Key, float]]

# A batch is scored in tiles of this many queries and rows, which bounds its memory.
_TILE_QUERIES, _TILE_ROWS = 512, 4096
# Keeps a product of similarities from being divided by zero (Levy and Goldberg 2014).
_COSMUL_EPSILON = 1e-6


class Neighbours(Similarities):
    """The part of KeyedVectors that finds neighbours."""

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: None = None,
    ) -> Any:
        """Find the keys nearest by cosine to a sum of vectors, leaving out the keys given.

        Parameters
        ----------
        positive, negative : key, vector, or list
            What is added and subtracted. A list holds keys, vectors, or ``(either, weight)``.
            A key counts as its vector at length one.
        topn : int or None, default=10
            How many to return. None gives every cosine, as an array.
        clip_start, clip_end : int, optional
            Search only these rows.
        restrict_vocab : int, optional
            Search only this many of the most frequent keys.
        indexer : None
            Not supported: the search is exact.

        Returns
        -------
        list of (key, float)
            Nearest first.
        """
        refuse(indexer=indexer is not None)
        query, given = self._query(positive, negative)
        rows = _searched(restrict_vocab, clip_start, clip_end)
        return self._best(self._cosines(query, rows), topn, given, rows.start)

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """Find the keys with the highest product of similarities, over the negatives' product.

        Each similarity is (1 + cosine) / 2: the 3CosMul rule of Levy and Goldberg (2014).

        Parameters
        ----------
        positive, negative, topn, restrict_vocab
            As in `most_similar`, but without weights.

        Returns
        -------
        list of (key, float)
            Best first.
        """
        terms, given = self._terms(positive, negative)
        if not any(weight > 0 for _, weight in terms) or any(abs(w) != 1 for _, w in terms):
            raise ValueError("most_similar_cosmul needs a positive key, and takes no weights")
        rows = _searched(restrict_vocab)
        shifted = (1 + self._cosines(unit_rows(np.array([v for v, _ in terms])), rows)) / 2
        added = np.array([weight > 0 for _, weight in terms])
        scores = shifted[added].prod(axis=0) / (shifted[~added].prod(axis=0) + _COSMUL_EPSILON)
        return self._best(scores, topn, given)

    def similar_by_key(
        self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one key."""
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one word."""
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one vector."""
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def most_similar_batch(
        self, queries: Iterable[Any], topn: int = 10, restrict_vocab: int | None = None
    ) -> list[Nearest]:
        """Return `most_similar` for each of many queries, far sooner than a loop would.

        Beside the result, it takes some tens of megabytes, however many queries and keys there are.

        Parameters
        ----------
        queries : iterable, or array with a vector in each row
            Each is what `most_similar` takes as `positive`: a key, a vector, or a list of them,
            with weights if wanted.
        topn : int, default=10
            How many to return for each.
        restrict_vocab : int, optional
            Search only this many of the most frequent keys.

        Returns
        -------
        list of list of (key, float)
        """
        if isinstance(queries, str) or _is_vector(queries):
            raise TypeError("queries must be a list of queries; most_similar takes a single one")
        n_rows = len(self.index_to_key[_searched(restrict_vocab)])
        topn, results, waiting = min(check_integer("topn", topn, 0), n_rows), [], iter(queries)
        at_once = max(1, _TILE_QUERIES * 64 // max(topn, 64))
        while tile := [self._query(query, None) for query in islice(waiting, at_once)]:
            units, given = zip(*tile, strict=True)
            count = min(topn + max(map(len, given)), n_rows)
            rows, cosines = _top_of_each(self._tiles(np.array(units), n_rows), len(tile), count)
            for found in zip(rows, cosines, given, strict=True):
                results.append(self._named(*found)[:topn])
        return results

    def _tiles(self, units: Vector, n_rows: int) -> Iterator[Vector]:
        for start in range(0, n_rows, _TILE_ROWS):
            yield units @ unit_rows(self.vectors[start : min(start + _TILE_ROWS, n_rows)]).T

    def _terms(self, positive: Any, negative: Any) -> tuple[list[tuple[Vector, float]], set[int]]:
        """Return a query's vectors with their weights, and the rows of the keys among them."""
        terms, given = [], set()
        for items, sign in ((positive, 1.0), (negative, -1.0)):
            if items is None:
                continue
            if isinstance(items, str | numbers.Integral) or _is_vector(items):
                items = [items]
            for entry in items:
                item, weight = entry if isinstance(entry, tuple | list) else (entry, sign)
                if isinstance(item, np.ndarray):
                    terms.append((self._checked(item), weight))
                else:
                    given.add(self.get_index(item))
                    terms.append((self.get_vector(item, norm=True), weight))
        if not terms:
            raise ValueError("a search needs at least one key or vector")
        return terms, given

    def _query(self, positive: Any, negative: Any) -> tuple[Vector, set[int]]:
        """Return the unit vector to search for, and the rows of the keys in it."""
        terms, given = self._terms(positive, negative)
        return unit_rows(np.sum([weight * vector for vector, weight in terms], axis=0)), given

    def _best(self, scores: Vector, topn: int | None, given: set[int], start: int = 0) -> Any:
        if topn is None:
            return scores
        count = min(check_integer("topn", topn, 0) + len(given), len(scores))
        best = np.argpartition(-scores, count - 1)[:count] if count else np.arange(0)
        best = best[np.lexsort((best, -scores[best]))]
        return self._named(start + best, scores[best], given)[:topn]

    def _named(self, rows: NDArray[np.intp], scores: Vector, given: set[int]) -> Nearest:
        keys, pairs = self.index_to_key, zip(rows.tolist(), scores.tolist(), strict=True)
        return [(keys[row], score) for row, score in pairs if row not in given and row >= 0]


def _searched(restrict_vocab: int | None, start: int = 0, stop: int | None = None) -> slice:
    if restrict_vocab is not None:
        return slice(0, check_integer("restrict_vocab", restrict_vocab, 1))
    stop = None if stop is None else check_integer("clip_end", stop, 0)
    return slice(check_integer("clip_start", start, 0), stop)


def _top_of_each(
    tiles: Iterable[Vector], n_queries: int, count: int
) -> tuple[NDArray[np.intp], Vector]:
    """Return each query's best columns and their scores, from tiles that lie side by side."""
    columns = np.full((n_queries, count), -1)
    scores = np.full((n_queries, count), -np.inf, np.float32)
    start, owners = 0, np.repeat(np.arange(n_queries), count)
    for tile in tiles if count else ():
        # Few scores beat a query's worst so far, and only those are sorted.
        floor, width = scores[:, -1:], tile.shape[1]
        if not start and count < width:
            floor = -np.partition(-tile, count - 1, axis=1)[:, count - 1 : count]
            floor = np.nextafter(np.nan_to_num(floor, nan=-np.inf), np.float32(-np.inf))
        query, column = np.divmod(np.flatnonzero(tile > floor), width)
        all_owners = np.append(owners, query)
        all_scores = np.append(scores, tile[query, column])
        order = np.lexsort((-all_scores, all_owners))
        firsts = np.searchsorted(all_owners[order], np.arange(n_queries))
        kept = order[firsts[:, None] + np.arange(count)]
        columns, scores = np.append(columns, start + column)[kept], all_scores[kept]
        start += width
    return columns, scores


def _is_vector(item: object) -> bool:
    """Tell a vector from an array of keys."""
    return isinstance(item, np.ndarray) and item.ndim == 1 and item.dtype.kind == "f"
