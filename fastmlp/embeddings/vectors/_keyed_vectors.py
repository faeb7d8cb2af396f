"""Word vectors, usable without the model that trained them."""

import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastmlp._old_names import vectors_state
from fastmlp._util.checks import check_integer, check_real, refuse, warn
from fastmlp._util.display import check_drawing
from fastmlp.embeddings._gensim3 import VECTORS, explain_missing
from fastmlp.embeddings.vectors import _alignment, _keyed_table
from fastmlp.embeddings.vectors._evaluation import VectorScorer
from fastmlp.embeddings.vectors._key_order import Move
from fastmlp.embeddings.vectors._keyed_table import UNTRAINED, Key
from fastmlp.embeddings.vectors._spelling import UnknownKeyError
from fastmlp.embeddings.vectors.search import _batches, _nearest, _queries
from fastmlp.embeddings.vectors.search._batches import Nearest
from fastmlp.embeddings.vectors.search._nearest import Vector, unit_rows
from fastmlp.embeddings.vectors.search._queries import checked_vector, listed, searched_slice
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.evaluation_files import EvaluationList
from fastmlp.io._formats.model_file import Mappable, Tensors, check_known
from fastmlp.io._formats.vectors.reading import read_counts, read_vectors
from fastmlp.io._formats.vectors.writing import write_vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@explain_missing(VECTORS)
class KeyedVectors(Mappable):
    """A vector for each key, where keys are words or integers.

    ``wv[key]`` gives a read-only vector and ``wv[keys]`` a matrix, and both can be assigned to;
    ``in`` and ``len`` work. An integer means a position only where every key is a string.

    Parameters
    ----------
    vector_size : int
        The length of each vector.
    count : int, default=0
        Rows of zeros to reserve, whose key is None until `add_vector` or `add_vectors` fills
        them. Searches and files leave them out. Adding keys one at a time is quick without it.
    dtype : {float32, float16, float64}, default=float32
        How the vectors are stored.

    Attributes
    ----------
    vectors : ndarray of shape (n_keys, vector_size)
        After editing it in place, call ``fill_norms(force=True)``.
    index_to_key : list
        The keys, most frequent first, then any that were added.
    key_to_index : dict
        Each key's row.
    expandos : dict
        An array for each attribute, such as "count". If you drop or reorder keys by editing the
        three attributes above together, each key keeps its own values. Searches never answer
        with a key whose attribute "untrained" is true.
    vectors_lockf : ndarray of shape (1,) or (n_keys,)
        The fraction of each training step that a vector takes: 0 freezes it.
    vector_size : int
        As given.
    """

    _saved_as, _also_opens = "KeyedVectors", ("FastTextKeyedVectors",)
    vector_size: int
    key_to_index: dict[Key, int]
    expandos: dict[str, NDArray[Any]]
    vectors_lockf: NDArray[np.float32]

    def __init__(self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32) -> None:
        shape = check_integer("count", count, 0), check_integer("vector_size", vector_size, 1)
        _keyed_table.fill(self, [], np.zeros(shape, _keyed_table.check_dtype("dtype", dtype)))
        self.index_to_key = [None] * shape[0]  # type: ignore[list-item]

    @property
    def index_to_key(self) -> list[Key]:
        """The key of each row."""
        return self._keys

    @index_to_key.setter
    def index_to_key(self, keys: list[Key]) -> None:
        self._keys = keys
        self._keys_seen, self._any_integer = 0, False

    @property
    def vectors(self) -> NDArray[np.float32]:
        """The matrix with a row for each key."""
        return self._measured.vectors

    @vectors.setter
    def vectors(self, vectors: NDArray[np.float32]) -> None:
        self._measured = _nearest.Measured(vectors)

    @property
    def norms(self) -> Vector | None:
        """The length of each vector, once a search or `fill_norms` has found them."""
        return self._measured.norms

    @norms.setter
    def norms(self, norms: Vector | None) -> None:
        self._measured = _nearest.Measured(self.vectors, norms)

    # Looking keys up

    def _has_integer_keys(self) -> bool:
        if self._keys_seen < (n_keys := _keyed_table.count_filled(self)):
            kinds = set(map(type, self._keys[self._keys_seen : n_keys]))
            self._any_integer |= any(issubclass(kind, numbers.Integral) for kind in kinds)
            self._keys_seen = n_keys
        return self._any_integer

    def _find(self, key: Any) -> int | None:
        row = self.key_to_index.get(key)
        if row is None and isinstance(key, numbers.Integral) and not self._has_integer_keys():
            return int(key) if 0 <= int(key) < _keyed_table.count_filled(self) else None
        return row

    def _vectors_of(self, keys: Key | list[Key]) -> NDArray[np.float32]:
        """Return a key's vector, or a matrix for a list. Every lookup of a vector comes here."""
        rows = list(map(self.get_index, keys)) if isinstance(keys, list) else self.get_index(keys)
        return self.vectors[rows]

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def __getitem__(self, keys: Key | Iterable[Key]) -> NDArray[np.float32]:
        given: Any = keys
        return (
            self.get_vector(given)
            if _keyed_table.is_one_key(keys)
            else self._vectors_of(list(given))
        )

    def has_index_for(self, key: Key) -> bool:
        """Return whether a key has a row."""
        return self._find(key) is not None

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
        raise UnknownKeyError(key, self.key_to_index)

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
        vector = self._vectors_of(key)
        vector = unit_rows(vector) if norm else vector
        vector.flags.writeable = False
        return vector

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
        mean = _queries.mean_vector(self, keys, weights, pre_normalize, ignore_missing)
        return unit_rows(mean) if post_normalize else mean

    def get_normed_vectors(self) -> NDArray[np.float32]:
        """Return a copy of `vectors` with each row at length one."""
        return unit_rows(self.vectors)

    def get_vecattr(self, key: Key, attr: str) -> Any:
        """Return an attribute of a key.

        Parameters
        ----------
        key : str or int
            The key.
        attr : str
            "count" is how often the key occurred in the corpus. `set_vecattr` adds others.

        Returns
        -------
        object
        """
        if attr not in self.expandos:
            hint = ": a word2vec file holds no counts" if attr == "count" else ""
            raise KeyError(f"these vectors have no attribute {attr!r}{hint}")
        row = self.get_index(key)
        # A script that is still rearranging the keys may have its old key_to_index.
        if row < len(self) and self.index_to_key[row] == key:
            _keyed_table.follow_keys(self, [row])
        return self.expandos[attr].item(row)

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> "KeyedVectors":
        """Return a copy with only these keys, in their order. Any with no vector are left out.

        Parameters
        ----------
        keys : iterable
            The keys.
        allow_inference : bool, default=True
            Whether an unknown word gets the vector of its subwords, where there are such.
        copy_vecattrs : bool, default=False
            Whether to copy counts and other attributes too.

        Returns
        -------
        KeyedVectors
        """
        has_vector = self.__contains__ if allow_inference else self.has_index_for
        rows = {}
        for key in filter(has_vector, keys):
            row = self.get_index(key, -1)
            rows[key if row < 0 else self.index_to_key[row]] = row
        part = _keyed_table.fill(self._empty_part(), list(rows), self._vectors_of(list(rows)))
        if names := [name for name in self.expandos if copy_vecattrs or name == UNTRAINED]:
            _keyed_table.follow_keys(self)
            move = Move(np.fromiter(rows.values(), np.intp), names, only_added=False)
            part.expandos = {name: move.of(self.expandos[name]) for name in names}
            _keyed_table.follow_keys(part)
        return part

    def _empty_part(self) -> "KeyedVectors":
        return type(self)(self.vector_size)

    def to_frame(self) -> Any:
        """Return a copy as a pandas DataFrame: a row for each key, and a column for each dimension.

        The keys are its index, which is named "key".
        """
        return _keyed_table.to_frame(self)

    def align_to(self, other: "KeyedVectors", anchors: Iterable[Key] | None = None) -> Self:
        """Return a copy that is rotated so that its vectors can be compared with another set's.

        The rotation is the orthogonal Procrustes solution for the shared keys' unit vectors. It
        is applied to every key and subword, and changes no cosine or length within the set.

        Parameters
        ----------
        other : KeyedVectors
            Vectors of the same size, which share at least `vector_size` keys with these.
        anchors : iterable of keys, optional
            Fit the rotation only on these keys. Any that either set lacks are ignored.

        Returns
        -------
        KeyedVectors
        """
        rotation = _alignment.find_rotation(self, other, anchors)
        return _alignment.rotated_copy(self, self._matrices(), rotation)

    def _matrices(self) -> list[NDArray[Any]]:
        """Return every matrix whose rows are in the space of the vectors."""
        return [self.vectors]

    # Changing

    def __setitem__(self, keys: Key | Iterable[Key], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def _put(self, keys: list[Key], weights: ArrayLike, replace: bool) -> list[int]:
        return _keyed_table.put(self, keys, weights, replace)

    def add_vector(self, key: Key, vector: ArrayLike) -> int:
        """Add one key, or replace its vector.

        Parameters
        ----------
        key : str or int
            The key.
        vector : array-like of shape (vector_size,)
            Its vector.

        Returns
        -------
        int
            The key's row.
        """
        return self._put(_keyed_table.plain_keys([key]), vector, replace=True)[0]

    def add_vectors(
        self,
        keys: Key | Iterable[Key],
        weights: ArrayLike,
        extras: Mapping[str, Sequence[Any]] | None = None,
        replace: bool = False,
    ) -> None:
        """Add keys after those that are here. ``wv[keys] = weights`` does so with `replace`.

        Parameters
        ----------
        keys : key, or list of keys
            Integers are positions if the keys here are all strings, and these are all in range.
        weights : array-like of shape (n_keys, vector_size)
            Their vectors.
        extras : dict, optional
            For each attribute's name, a value for each key.
        replace : bool, default=False
            Whether a key that is here already takes the new vector.
        """
        # A tuple with one vector was meant as one key, and gets the error for such a key.
        single = _keyed_table.is_one_key(keys) or (
            isinstance(keys, tuple) and len(keys) > 1 and np.shape(weights) == (self.vector_size,)
        )
        given = _keyed_table.plain_keys([keys] if single else keys)  # type: ignore[arg-type]
        if given and all(map(self.has_index_for, given)):
            given = [self.index_to_key[self.get_index(key)] for key in given]
        for name, values in (extras or {}).items():
            if len(values) != len(given):
                raise ValueError(f"extras[{name!r}] has {len(values)} values for {len(given)} keys")
        before, rows = _keyed_table.count_filled(self), self._put(given, weights, replace)
        taken = [at for at, row in enumerate(rows) if replace or row >= before]
        for name, values in (extras or {}).items():
            new_values = [values[at] for at in taken]
            _keyed_table.set_attribute(self, name, [rows[at] for at in taken], new_values)

    def set_vecattr(self, key: Key, attr: str, val: object) -> None:
        """Set an attribute of a key. Other keys have 0 for it until theirs is set.

        Parameters
        ----------
        key : str or int
            The key.
        attr : str
            The attribute's name.
        val : number or str
            Its value.
        """
        _keyed_table.set_attribute(self, attr, [self.get_index(key)], [val])

    def unit_normalize_all(self) -> None:
        """Scale every vector to length one, in place."""
        self.vectors = self.get_normed_vectors().astype(self.vectors.dtype, copy=False)

    def fill_norms(self, force: bool = False) -> None:
        """Compute `norms`, the vector lengths that searches keep between calls.

        Parameters
        ----------
        force : bool, default=False
            Compute them again, as is needed after editing `vectors` in place.
        """
        if force:
            self.norms = None
        self._with_norms()

    def word_vec(self, key: Key, norm: bool = False) -> Vector:
        """Call `get_vector`, as older scripts do."""
        return self.get_vector(key, norm)

    def init_sims(self, replace: bool = False) -> None:
        """Call `fill_norms`, after `unit_normalize_all` if `replace`, as older scripts do."""
        if replace:
            self.unit_normalize_all()
        self.fill_norms(force=True)

    # Comparing given keys

    def similarity(self, w1: Key, w2: Key) -> np.float64:
        """Return the cosine of two keys' vectors.

        Parameters
        ----------
        w1, w2 : str or int
            The keys.

        Returns
        -------
        numpy.float64
            It is a Python float that also has NumPy's methods, such as ``round``.
        """
        return np.float64(self.get_vector(w1, norm=True) @ self.get_vector(w2, norm=True))

    def distance(self, w1: Key, w2: Key) -> np.float64:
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
        is_key = _keyed_table.is_one_key(query)
        vector = self.get_vector(query) if is_key else checked_vector(query, self.vector_size)
        unit = unit_rows(vector)
        keys = [] if other_words is None else listed("other_words", other_words)
        return 1 - (unit_rows(self._vectors_of(keys)) @ unit if keys else self._cosines(unit))

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> Vector:
        """Return the cosine of one vector with each row of a matrix."""
        return unit_rows(np.asarray(vectors_all)) @ unit_rows(np.asarray(vector_1))

    def n_similarity(self, ws1: Iterable[Key], ws2: Iterable[Key]) -> np.float64:
        """Return the cosine between the mean vectors of two lists of keys.

        Parameters
        ----------
        ws1, ws2 : list of keys
            Not empty. Unknown keys are skipped.

        Returns
        -------
        numpy.float64
        """
        first, second = (
            self.get_mean_vector(keys, pre_normalize=False, post_normalize=True)
            for keys in (ws1, ws2)
        )
        return np.float64(first @ second)

    def wmdistance(
        self, document1: Iterable[Key], document2: Iterable[Key], norm: bool = True
    ) -> float:
        """Return the Word Mover's Distance between two documents.

        Parameters
        ----------
        document1, document2 : list of keys
            Unknown keys are skipped. If a document has no known key, the distance is infinite.
        norm : bool, default=True
            Whether each key counts as its vector at length one.

        Returns
        -------
        float
        """
        from fastmlp.embeddings.vectors.search._word_movers import (
            word_movers_distance,  # It needs SciPy.
        )

        if isinstance(document1, str) or isinstance(document2, str):
            raise TypeError("a document must be a list of keys, not one str; split it")
        first, second = (Counter(filter(self.__contains__, d)) for d in (document1, document2))
        return word_movers_distance(first, second, lambda key: self.get_vector(key, norm))

    def rank_by_centrality(
        self, words: Iterable[Key], use_norm: bool = True
    ) -> list[tuple[np.float64, Key]]:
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
        given = listed("words", words)
        known = [word for word in given if word in self]
        if not known:
            raise ValueError(f"none of {given!r:.80} is in the vocabulary")
        if len(known) < len(given):
            warn(f"skipped, as not in the vocabulary: {[w for w in given if w not in self]!r:.80}")
        vectors = unit_rows(self[known]) if use_norm else self[known]
        scores = (vectors @ unit_rows(vectors.mean(axis=0))).astype(np.float64)
        pairs = zip(scores, known, strict=True)
        return sorted(pairs, key=lambda pair: (pair[0], str(pair[1])), reverse=True)

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """Return the last of `rank_by_centrality`: the key that is furthest from the others."""
        return self.rank_by_centrality(words)[-1][1]

    def most_similar_to_given(self, key1: Key, keys_list: Sequence[Key]) -> Key:
        """Return the one of `keys_list` that is nearest to `key1`."""
        return max(keys_list, key=lambda key: self.similarity(key1, key))

    # Searching every key

    def _with_norms(self) -> tuple[NDArray[np.float32], Vector]:
        measured = self._measured
        if measured.norms is None:
            shape = np.shape(measured.vectors)
            # Another thread that adds keys stores their rows before the keys themselves.
            if shape[1:] != (self.vector_size,) or shape[0] < len(self):
                _keyed_table.check_shape(self)
            measured.norms = _nearest.row_norms(measured.vectors)
        return measured.vectors, measured.norms

    def _cosines(self, units: Vector, rows: slice = slice(None)) -> Vector:
        n_keys, (vectors, norms) = len(self), self._with_norms()
        return _nearest.cosines(units, vectors[:n_keys][rows], norms[:n_keys][rows])

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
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
        indexer : object, optional
            An approximate index, such as gensim's ``AnnoyIndexer``. As in gensim, the result is
            then ``indexer.most_similar(vector, topn)``, which may include the keys given.

        Returns
        -------
        list of (key, float)
            Nearest first.
        """
        query, given = _queries.direction(self, positive, negative)
        if indexer is not None and topn is not None:
            if restrict_vocab or clip_start or clip_end:
                raise ValueError("an indexer takes no restrict_vocab, clip_start or clip_end")
            return indexer.most_similar(query, check_integer("topn", topn, 0))
        rows = searched_slice(restrict_vocab, clip_start, clip_end)
        return _queries.best_keys(self, self._cosines(query, rows), topn, given, rows.start)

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
        terms, given = _queries.terms(self, positive, negative)
        vectors, weights = map(np.array, zip(*terms, strict=True))
        if not np.any(weights > 0) or np.any(np.abs(weights) != 1):
            raise ValueError("most_similar_cosmul needs a positive key, and takes no weights")
        cosines = self._cosines(unit_rows(vectors), searched_slice(restrict_vocab))
        return _queries.best_keys(self, _nearest.cosmul(cosines, weights > 0), topn, given)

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
        return _batches.most_similar_batch(self, queries, topn, restrict_vocab)

    def top_k(
        self, queries: Iterable[Any], k: int, candidates: Iterable[Key] | None = None
    ) -> tuple[NDArray[np.object_], Vector]:
        """Find the `k` nearest keys for each of many queries, in bounded memory.

        Parameters
        ----------
        queries : iterable, or array with a query in each row
            Each is a key, a history (a list of keys), or a vector (a NumPy array of floats). A
            history is the mean of its known keys' unit vectors. A query's keys are never among
            its answers. Integers are keys here, and never positions.
        k : int
            How many to return for each.
        candidates : iterable of keys, optional
            Answer only with these. Unknown ones are ignored.

        Returns
        -------
        keys : ndarray of shape (n_queries, k) and dtype object
            Nearest first. None fills the row of a query that is unknown or whose vector is zero,
            and the end of a row that has fewer than `k` answers.
        cosines : ndarray of shape (n_queries, k)
            NaN where the key is None.
        """
        return _batches.top_k(self, queries, k, candidates)

    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """Return the keys that are nearer to `key1` than `key2` is, in their stored order."""
        cosines = self._cosines(self.get_vector(key1, norm=True))
        first, second = self.get_index(key1, -1), self.get_index(key2, -1)
        nearer = cosines > (self.similarity(key1, key2) if second < 0 else cosines[second])
        if (skipped := _queries.no_answers(self, [first, second])) is not None:
            nearer &= ~skipped[: len(nearer)]
        return [self.index_to_key[row] for row in np.flatnonzero(nearer).tolist() if row != first]

    def words_closer_than(self, word1: Key, word2: Key) -> list[Key]:
        """Call `closer_than`, as older scripts do."""
        return self.closer_than(word1, word2)

    def rank(self, key1: Key, key2: Key) -> int:
        """Return the place of `key2` among the neighbours of `key1`, from 1."""
        return len(self.closer_than(key1, key2)) + 1

    def plot_neighbours(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int = 10,
        restrict_vocab: int | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a query and its `most_similar` keys on their first two principal components.

        Parameters
        ----------
        positive, negative, topn, restrict_vocab
            As in `most_similar`. `topn` is at most 500.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_drawing("plot_neighbours")
        from fastmlp.embeddings.vectors._plot import draw_neighbours

        return draw_neighbours(self, positive, negative, topn, restrict_vocab, ax)

    # Scoring

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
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
        similarity_function : {"most_similar"}
            Any other is refused.
        encoding : str, default="utf-8"
            The file's encoding.

        Returns
        -------
        accuracy : float
            The fraction answered correctly.
        sections : list of dict
            ``section``, ``correct`` and ``incorrect`` for each section, then for the total.
        """
        refuse(similarity_function=similarity_function != "most_similar")
        scorer = VectorScorer(self.index_to_key, self.vectors, restrict_vocab, case_insensitive)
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
        rows = file.word_pairs(delimiter)
        scorer = VectorScorer(self.index_to_key, self.vectors, restrict_vocab, case_insensitive)
        pearson, spearman, unknown = scorer.word_pairs(file.name, rows, dummy4unknown)
        return pearson, spearman, 100 * unknown / len(rows)

    # Files

    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write the vectors in the format that word2vec.c, gensim and most tools read.

        Parameters
        ----------
        fname : path
            Where to write. A name that ends in .gz, .bz2 or .xz is compressed.
        fvocab : path, optional
            Another file, in which to write each key and its count.
        binary : bool, default=False
            Whether to write the binary format, rather than text.
        write_header : bool, default=True
            If False, text has no first line of sizes, as in GloVe's files.
        prefix : str, default=""
            Written before each key.
        total_vec, append, sort_attr
            Refused unless left at their defaults. Rows are written in their stored order.
        """
        refuse(
            total_vec=total_vec not in (None, len(self)),
            append=append,
            sort_attr=sort_attr != "count",
        )
        if binary and not write_header:
            raise ValueError("the binary format needs its header; leave write_header=True")
        keys, counts = [f"{prefix}{key}" for key in _keyed_table.checked_keys(self)], None
        if fvocab is not None:
            if "count" not in self.expandos:
                raise ValueError("these vectors have no counts to write to fvocab")
            counts = fvocab, _keyed_table.whole_counts(self)
        vectors = np.asarray(self.vectors)[: len(keys)]
        write_vectors(fname, keys, vectors, binary, write_header, counts)
        if self._has_integer_keys():
            warn("integer keys load from this format as strings: wv['7'], not wv[7]")

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool | None = None,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool | None = None,
    ) -> Self:
        """Read word2vec text or binary, GloVe or fastText ``.vec`` vectors, compressed or not.

        Parameters
        ----------
        fname : path
            The file.
        fvocab : path, optional
            A file with a key and its count on each line.
        binary, no_header : bool, optional
            Never needed: the format is told from the content.
        encoding : str, default="utf-8"
            The encoding of the keys.
        unicode_errors : {"strict", "replace", "ignore"}, default="strict"
            What to do with bytes that are invalid in that encoding.
        limit : int, optional
            Read only this many rows.
        datatype : {float32, float16, float64}, default=float32
            How to store the numbers, which are read as float32.

        Returns
        -------
        KeyedVectors
        """
        kind = _keyed_table.check_dtype("datatype", datatype)
        if limit is not None:
            limit = check_integer("limit", limit, 1)
        keys, vectors = read_vectors(fname, encoding, unicode_errors, limit)
        counts = None if fvocab is None else read_counts(fvocab, keys, encoding, unicode_errors)
        return _keyed_table.fill(
            cls(vectors.shape[1]), keys, vectors.astype(kind, copy=False), counts
        )

    def intersect_word2vec_format(
        self,
        fname: PathLike,
        lockf: float = 0.0,
        binary: bool | None = None,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
    ) -> None:
        """Take a file's vectors for the keys that are both there and here.

        Parameters
        ----------
        fname, binary, encoding, unicode_errors
            As in `load_word2vec_format`.
        lockf : float, default=0
            What `vectors_lockf` becomes for those keys: 0 freezes them, and 1 lets them train.
        """
        lockf = check_real("lockf", lockf, 0)
        other = KeyedVectors.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        rows = self._put(*_keyed_table.pretrained_for(self, other), replace=True)
        _keyed_table.set_update_scale(self, rows, lockf)

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        return {}, _keyed_table.to_plain(self)

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        check_known(state, (), "setting")
        return _keyed_table.from_plain(cls(1), tensors)

    def __getstate__(self) -> dict[str, Any]:
        _keyed_table.follow_keys(self)
        caches = ("_measured", "_keys", "_keys_seen", "_any_integer")
        state = {name: value for name, value in vars(self).items() if name not in caches}
        return state | {"index_to_key": self.index_to_key, "vectors": self.vectors}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in vectors_state(state).items():
            setattr(self, name, value)
        _keyed_table.follow_keys(self)

    def __iter__(self) -> Iterator[Key]:
        raise TypeError("iterate over index_to_key for the keys, or vectors for the vectors")

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.object_]:
        """Keep NumPy, and so a parameter search, from taking the vectors for a sequence."""
        if dtype not in (None, object):
            raise TypeError("KeyedVectors is not an array; its matrix is in vectors")
        boxed = np.empty(1, object)
        boxed[0] = self
        return boxed.reshape(())

    def __repr__(self) -> str:
        return f"<KeyedVectors: {len(self):,} keys, vector_size={self.vector_size}>"
