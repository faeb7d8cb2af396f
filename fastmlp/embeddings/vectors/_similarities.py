"""Compares given keys and vectors with each other."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._checks import warn
from fastmlp.embeddings.vectors._evaluation import unit_rows
from fastmlp.embeddings.vectors._store import Key, VectorStore

Vector = NDArray[np.float32]


class Similarities(VectorStore):
    """The part of KeyedVectors that gives cosines and means."""

    def _checked(self, vector: ArrayLike) -> Vector:
        array = np.asarray(vector)
        if array.shape != (self.vector_size,) or not np.isfinite(array).all():
            raise ValueError(f"a query vector must be {self.vector_size} finite numbers")
        return array

    def _cosines(self, unit: Vector, rows: slice = slice(None)) -> Vector:
        """Return the cosines of these rows with a vector of length one, or with each of several."""
        self.fill_norms()
        assert self.norms is not None
        products: Vector = unit @ np.asarray(self.vectors[rows]).T
        products /= np.maximum(self.norms[rows], np.finfo(np.float32).tiny)
        return products

    def similarity(self, w1: Key, w2: Key) -> float:
        """Return the cosine of two keys' vectors.

        Parameters
        ----------
        w1, w2 : str or int
            The keys.

        Returns
        -------
        float
        """
        return float(self.get_vector(w1, norm=True) @ self.get_vector(w2, norm=True))

    def distance(self, w1: Key, w2: Key) -> float:
        """Return one minus the `similarity` of two keys."""
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Key | ArrayLike, other_words: Iterable[Key] = ()) -> Vector:
        """Return one minus the cosine with each of several keys.

        Parameters
        ----------
        word_or_vector : key or vector
            What to measure from.
        other_words : list of keys, optional
            By default, every key.

        Returns
        -------
        ndarray
        """
        query: Any = word_or_vector
        unit = unit_rows(self._checked(query) if np.ndim(query) else self.get_vector(query))
        rows = self._rows(() if other_words is None else _listed("other_words", other_words))
        return 1 - (unit_rows(self.vectors[rows]) @ unit if rows else self._cosines(unit))

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> Vector:
        """Return the cosine of one vector with each row of a matrix."""
        return unit_rows(np.asarray(vectors_all)) @ unit_rows(np.asarray(vector_1))

    def get_mean_vector(
        self,
        keys: Iterable[Key | Vector],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Vector:
        """Average the vectors of some keys.

        Parameters
        ----------
        keys : list of keys or vectors
            Not empty.
        weights : array-like, optional
            One for each key. The weighted sum is divided by the sum of their magnitudes.
        pre_normalize : bool, default=True
            Whether a key counts as its vector at length one.
        post_normalize : bool, default=False
            Whether to scale the mean to length one.
        ignore_missing : bool, default=True
            Whether to skip unknown keys, rather than raise KeyError. If all are, the mean is zero.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        items = _listed("keys", keys)
        shares = np.ones(len(items)) if weights is None else np.array(weights, float)
        if not items or shares.shape != (len(items),):
            raise ValueError(
                f"needs at least one key and a weight for each, not {len(items)} and {shares.size}"
            )
        terms = np.zeros((len(items), self.vector_size), np.float32)
        rows = {}
        for at, item in enumerate(items):
            if isinstance(item, np.ndarray):
                terms[at] = self._checked(item)
            elif (row := self.get_index(item, -1 if ignore_missing else None)) >= 0:
                rows[at] = row
            else:
                shares[at] = 0
        found = self.vectors[list(rows.values())]
        terms[list(rows)] = unit_rows(found) if pre_normalize else found
        mean: Vector = (shares / (np.abs(shares).sum() or 1)).astype(np.float32) @ terms
        return unit_rows(mean) if post_normalize else mean

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> float:
        """Return the cosine between the mean vectors of two lists of keys.

        Parameters
        ----------
        ws1, ws2 : list of keys
            Not empty. Unknown keys are skipped.

        Returns
        -------
        float
        """
        first, second = (
            self.get_mean_vector(keys, pre_normalize=False, post_normalize=True)
            for keys in (ws1, ws2)
        )
        return float(first @ second)

    def rank_by_centrality(
        self, words: Iterable[Key], use_norm: bool = True
    ) -> list[tuple[float, Key]]:
        """Order keys by how near they are to their mean.

        Parameters
        ----------
        words : list of keys
            Unknown ones are skipped, with a warning.
        use_norm : bool, default=True
            Whether each counts as its vector at length one.

        Returns
        -------
        list of (float, key)
            Most central first.
        """
        given = _listed("words", words)
        known = [word for word in given if word in self]
        if not known:
            raise ValueError(f"none of {given!r:.80} is in the vocabulary")
        if len(known) < len(given):
            warn(f"skipped, as not in the vocabulary: {[w for w in given if w not in self]!r:.80}")
        vectors = unit_rows(self[known]) if use_norm else self[known]
        scores = (vectors @ unit_rows(vectors.mean(axis=0))).tolist()
        pairs = zip(scores, known, strict=True)
        return sorted(pairs, key=lambda pair: (pair[0], str(pair[1])), reverse=True)

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """Return the last of `rank_by_centrality`: the key that is furthest from the others."""
        return self.rank_by_centrality(words)[-1][1]

    def most_similar_to_given(self, key1: Key, keys_list: Sequence[Key]) -> Key:
        """Return the one of `keys_list` that is nearest to `key1`."""
        return max(keys_list, key=lambda key: self.similarity(key1, key))

    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """Return the keys that are nearer to `key1` than `key2` is, in their stored order."""
        cosines = self._cosines(self.get_vector(key1, norm=True))
        nearer = cosines > cosines[self.get_index(key2)]
        nearer[self.get_index(key1)] = False
        return [self.index_to_key[row] for row in np.flatnonzero(nearer).tolist()]

    def rank(self, key1: Key, key2: Key) -> int:
        """Return the place of `key2` among the neighbours of `key1`, from 1."""
        return len(self.closer_than(key1, key2)) + 1


def _listed(name: str, keys: Iterable[Any]) -> list[Any]:
    if isinstance(keys, str):
        raise TypeError(f"{name} must be a list of keys, not the one str {keys!r:.40}; split it")
    return list(keys)
