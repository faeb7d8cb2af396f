"""Word vectors, usable without the model that trained them."""

import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_integer, refuse, warn
from fastmlp.embeddings._evaluation import Scorer, unit_rows
from fastmlp.io._evaluation_files import EvaluationList
from fastmlp.io._model_file import Saveable, Tensors, pack_json, unpack_keys
from fastmlp.io._text import PathLike
from fastmlp.io._vector_files import read_vectors, write_vectors

Key = str | int


class KeyedVectors(Saveable):
    """A vector for each key, where keys are words or integers.

    ``wv[key]`` gives a read-only vector and ``wv[keys]`` a matrix; ``in`` and ``len`` work. An
    integer means a position only where every key is a string.

    Parameters
    ----------
    vector_size : int
        The length of each vector.

    Attributes
    ----------
    vectors : ndarray of shape (n_keys, vector_size), float32
        After editing it in place, call ``fill_norms(force=True)``.
    index_to_key : list
        The keys, most frequent first.
    key_to_index : dict
        Each key's row.
    vector_size : int
        As given.
    """

    _saved_as = "KeyedVectors"

    def __init__(self, vector_size: int) -> None:
        self.vector_size = check_integer("vector_size", vector_size, 1)
        self._fill([], np.zeros((0, self.vector_size), np.float32))

    def _fill(
        self,
        keys: Sequence[Key],
        vectors: NDArray[np.float32],
        counts: NDArray[np.int64] | None = None,
    ) -> Self:
        self.index_to_key = list(keys)
        self.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
        self.vectors = vectors
        self._counts = counts
        self._has_integer_keys = int in set(map(type, keys))
        return self

    @property
    def vectors(self) -> NDArray[np.float32]:
        """The matrix with a row for each key."""
        return self._vectors

    @vectors.setter
    def vectors(self, vectors: NDArray[np.float32]) -> None:
        self._vectors = vectors
        self._norms: NDArray[np.float32] | None = None

    def _check_shape(self) -> None:
        shape = (len(self), self.vector_size)
        if np.shape(self.vectors) != shape:
            raise ValueError(f"the vectors have shape {np.shape(self.vectors)}, not {shape}")

    def _find(self, key: Any) -> int | None:
        if isinstance(key, numbers.Integral) and not self._has_integer_keys:
            return int(key) if 0 <= int(key) < len(self) else None
        return self.key_to_index.get(key)

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def __iter__(self) -> Iterator[Key]:
        raise TypeError("iterate over index_to_key for the keys, or vectors for the vectors")

    def __getitem__(self, keys: Key | Iterable[Key]) -> NDArray[np.float32]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return self.get_vector(keys)
        return self.vectors[[self.get_index(key) for key in keys]]

    def __repr__(self) -> str:
        return f"<KeyedVectors: {len(self):,} keys, vector_size={self.vector_size}>"

    def get_index(self, key: Key, default: int | None = None) -> int:
        """Return the row of a key.

        Parameters
        ----------
        key : str or int
            The key.
        default : int, optional
            Returned for an unknown key, in place of raising KeyError.

        Returns
        -------
        int
        """
        row = self._find(key)
        if row is not None:
            return row
        if default is not None:
            return default
        raise KeyError(f"{key!r} is not in the vocabulary")

    def get_vector(self, key: Key, norm: bool = False) -> NDArray[np.float32]:
        """Return the vector of a key, read-only.

        Parameters
        ----------
        key : str or int
            The key.
        norm : bool, default=False
            Whether to scale the vector to length one.

        Returns
        -------
        ndarray of shape (vector_size,)
        """
        vector: NDArray[np.float32] = self.vectors[self.get_index(key)]
        vector = unit_rows(vector) if norm else vector
        vector.flags.writeable = False
        return vector

    def get_vecattr(self, key: Key, attr: str) -> int:
        """Return how often a key occurred in the corpus.

        Parameters
        ----------
        key : str or int
            The key.
        attr : {"count"}
            The attribute.

        Returns
        -------
        int
        """
        if attr != "count" or self._counts is None:
            raise KeyError(f"these vectors have no attribute {attr!r}")
        return int(self._counts[self.get_index(key)])

    def fill_norms(self, force: bool = False) -> None:
        """Compute the vector lengths that `most_similar` keeps between calls.

        Parameters
        ----------
        force : bool, default=False
            Compute them again, as is needed after editing `vectors` in place.
        """
        if force or self._norms is None:
            self._check_shape()
            self._norms = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
            self._norms[self._norms == 0] = 1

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
        if restrict_vocab is not None:
            clip_start, clip_end = 0, check_integer("restrict_vocab", restrict_vocab, 1)
        rows = slice(check_integer("clip_start", clip_start, 0), clip_end)
        self.fill_norms()
        assert self._norms is not None
        cosines = self.vectors[rows] @ query / self._norms[rows]
        if topn is None:
            return cosines
        count = min(check_integer("topn", topn, 0) + len(given), len(cosines))
        best = np.argpartition(-cosines, count - 1)[:count] if count else np.arange(0)
        return [
            (self.index_to_key[clip_start + row], float(cosines[row]))
            for row in best[np.lexsort((best, -cosines[best]))].tolist()
            if clip_start + row not in given
        ][:topn]

    def _query(self, positive: Any, negative: Any) -> tuple[NDArray[np.float32], set[int]]:
        """Return the unit vector to search for, and the rows of the keys in it."""
        terms, given = [], set()
        for items, sign in ((positive, 1.0), (negative, -1.0)):
            if items is None:
                continue
            if isinstance(items, str | numbers.Integral) or _is_vector(items):
                items = [items]
            for entry in items:
                item, weight = entry if isinstance(entry, tuple | list) else (entry, sign)
                if not isinstance(item, np.ndarray):
                    given.add(self.get_index(item))
                    item = self.get_vector(item, norm=True)
                elif item.shape != (self.vector_size,) or not np.isfinite(item).all():
                    raise ValueError(f"a query vector must be {self.vector_size} finite numbers")
                terms.append(weight * item)
        if not terms:
            raise ValueError("most_similar needs at least one key or vector")
        return unit_rows(np.sum(terms, axis=0, dtype=np.float32)), given

    def _scorer(self, restrict_vocab: int, case_insensitive: bool) -> Scorer:
        top = slice(check_integer("restrict_vocab", restrict_vocab, 1))
        return Scorer(self.index_to_key[top], self.vectors[top], case_insensitive)

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        *,
        encoding: str = "utf-8",
    ) -> tuple[float, list[dict[str, Any]]]:
        """Score "a is to b as c is to d" questions by the key nearest to b - a + c.

        Parameters
        ----------
        analogies : path
            Four words a line, under ``: section name`` lines.
        restrict_vocab : int, default=300000
            Use only this many of the most frequent keys.
        case_insensitive : bool, default=True
            Match a word to the most frequent key that differs from it only in case.
        dummy4unknown : bool, default=False
            Count a question with an unknown word as wrong, rather than skipping it.
        encoding : str, default="utf-8"
            The file's encoding.

        Returns
        -------
        accuracy : float
            The share answered correctly.
        sections : list of dict
            ``section``, ``correct`` and ``incorrect`` for each section, then for the total.
        """
        scorer = self._scorer(restrict_vocab, case_insensitive)
        file = EvaluationList(analogies, encoding)
        return scorer.analogies(file.name, file.analogies(), dummy4unknown)

    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """Correlate cosines with people's ratings of word pairs.

        Parameters
        ----------
        pairs : path
            Two words and a rating a line. Lines that start with ``#`` are comments.
        delimiter : str, optional
            By default a tab, semicolon, comma or spaces, whichever the file uses.
        encoding : str, default="utf-8"
            The file's encoding.
        restrict_vocab : int, default=300000
            Use only this many of the most frequent keys.
        case_insensitive : bool, default=True
            Match a word to the most frequent key that differs from it only in case.
        dummy4unknown : bool, default=False
            Give a pair with an unknown word the cosine 0, rather than skipping it.

        Returns
        -------
        pearson, spearman : (statistic, pvalue)
            SciPy's results.
        unknown : float
            The percentage of pairs with an unknown word.
        """
        file = EvaluationList(pairs, encoding)
        rows, scorer = file.word_pairs(delimiter), self._scorer(restrict_vocab, case_insensitive)
        pearson, spearman, unknown = scorer.word_pairs(file.name, rows, dummy4unknown)
        return pearson, spearman, 100 * unknown / len(rows)

    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: None = None,
        binary: bool = False,
        *,
        write_header: bool = True,
    ) -> None:
        """Write the vectors in the format that word2vec.c, gensim and most tools read.

        Parameters
        ----------
        fname : path
            Where to write. A name that ends in .gz, .bz2 or .xz is compressed.
        fvocab : None
            Not supported: ``save`` keeps the counts.
        binary : bool, default=False
            Whether to write the binary format, rather than text.
        write_header : bool, default=True
            If False, text has no first line of sizes, as in GloVe's files.
        """
        refuse(fvocab=fvocab is not None)
        if binary and not write_header:
            raise ValueError("the binary format needs its header; leave write_header=True")
        self._check_shape()
        write_vectors(fname, self.index_to_key, self.vectors, binary, write_header)
        if self._has_integer_keys:
            warn("integer keys load from this format as strings: wv['7'], not wv[7]")

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathLike,
        fvocab: None = None,
        binary: bool | None = None,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        *,
        no_header: bool | None = None,
    ) -> Self:
        """Read word2vec text or binary, GloVe or fastText ``.vec`` vectors, compressed or not.

        Parameters
        ----------
        fname : path
            The file.
        fvocab : None
            Not supported.
        binary, no_header : bool, optional
            Never needed: the format is told from the content.
        encoding : str, default="utf-8"
            The encoding of the keys.
        unicode_errors : {"strict", "replace", "ignore"}, default="strict"
            What to do with bytes that are invalid in that encoding.
        limit : int, optional
            Read only this many rows.

        Returns
        -------
        KeyedVectors
        """
        refuse(fvocab=fvocab is not None)
        if limit is not None:
            limit = check_integer("limit", limit, 1)
        keys, vectors = read_vectors(fname, encoding, unicode_errors, limit)
        return cls(vectors.shape[1])._fill(keys, vectors)

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        self._check_shape()
        tensors: Tensors = {"keys": pack_json(self.index_to_key), "vectors": self.vectors}
        if self._counts is not None:
            tensors["counts"] = self._counts
        return {}, tensors

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        keys, vectors = unpack_keys(tensors["keys"]), tensors["vectors"]
        counts = tensors.get("counts")
        if vectors.ndim != 2 or (counts is not None and counts.shape != (len(keys),)):
            raise ValueError("its keys, counts and vectors do not agree in shape")
        loaded = cls(vectors.shape[1])._fill(keys, vectors, counts)
        loaded._check_shape()
        return loaded


def _is_vector(item: object) -> bool:
    """Tell a vector from an array of keys."""
    return isinstance(item, np.ndarray) and item.ndim == 1 and item.dtype.kind == "f"
