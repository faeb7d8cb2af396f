"""Word vectors that also give one for a word that was never seen."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastmlp._util.checks import refuse, warn
from fastmlp._util.memory import extended
from fastmlp.embeddings._gensim3 import refuse_gensims_pickle
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._key_order import KeyOrder
from fastmlp.embeddings.vectors._keyed_table import Key
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._subwords import Rule, Subwords, VectorMatrix
from fastmlp.embeddings.vectors.search._nearest import Vector
from fastmlp.io._formats.model_file import Tensors, check_known

# gensim's ways to freeze rows. They are kept so that training can refuse them.
_FREEZING = ("vectors_vocab_lockf", "vectors_ngrams_lockf")


class FastTextKeyedVectors(KeyedVectors):
    """Vectors for any word, made from its character n-grams.

    A known word's vector is the mean of a row of its own and its n-grams' rows, and an unknown
    word's is the mean of the latter. So every str is ``in`` it: `has_index_for` tells whether a
    word is known. Searches take any word, and answer with known ones.

    Parameters
    ----------
    vector_size, count
        As in `KeyedVectors`.
    min_n, max_n, bucket
        As in `FastText`.
    dtype : float32
        Any other is refused.

    Attributes
    ----------
    vectors : ndarray of shape (n_keys, vector_size)
        The known words' vectors. Training and `adjust_vectors` compute them anew.
    vectors_vocab : ndarray of shape (n_keys, vector_size)
        The words' own rows.
    """

    _saved_as = "FastTextKeyedVectors"

    def __init__(
        self,
        vector_size: int,
        min_n: int,
        max_n: int,
        bucket: int,
        count: int = 0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        refuse(dtype=np.dtype(dtype) != np.float32)
        super().__init__(vector_size, count)
        self.vectors_vocab = self.vectors[:0].copy()
        self._word_order = KeyOrder()  # of the rows of vectors_vocab
        self.vectors_vocab_lockf, self.vectors_ngrams_lockf = np.ones((2, 1), np.float32)
        # What the package's trainer takes. It is not for users.
        self.subwords = Subwords.empty(Rule.checked(min_n, max_n, bucket), self.vector_size)

    @property
    def min_n(self) -> int:
        """The fewest characters in a subword."""
        return self.subwords.rule.min_n

    @property
    def max_n(self) -> int:
        """The most characters in a subword."""
        return self.subwords.rule.max_n

    @property
    def bucket(self) -> int:
        """The buckets that subwords are hashed into."""
        return self.subwords.rule.bucket

    @property
    def buckets_word(self) -> list[NDArray[np.uint32]]:
        """The buckets of each known word."""
        offsets, buckets, _ = self.subwords.buckets_of(self.index_to_key)
        return np.split(buckets, offsets[1:])[:-1]

    @property
    def vectors_ngrams(self) -> VectorMatrix:
        """A row for every bucket, which can be assigned to.

        Where only the buckets in use are stored, this is a read-only copy, made on each reading.
        """
        if self.subwords.buckets is None:
            return self.subwords.rows
        rows = np.zeros((self.bucket, self.vector_size), np.float32)
        rows[self.subwords.buckets] = self.subwords.rows
        rows.flags.writeable = False
        return rows

    @vectors_ngrams.setter
    def vectors_ngrams(self, rows: ArrayLike) -> None:
        subwords = Subwords(self.subwords.rule, np.require(rows, np.float32, "C"), None)
        subwords.check(self.vector_size)
        self.subwords = subwords

    def follow_keys(self, rows: Sequence[int] | None = None) -> None:
        """Move `vectors_vocab` along with any keys that were dropped or reordered by hand.

        Saving and training call this. If `rows` are given, only those need be right afterwards.
        """
        keys, arrays = self.index_to_key, {"vectors_vocab": self.vectors_vocab}
        if rows is not None and self._word_order.holds(keys, arrays, rows):
            return
        move = self._word_order.find_move(keys, arrays)
        if move and move.stale and not move.only_added:
            self.vectors_vocab = move.of(self.vectors_vocab)
        self._word_order.note(keys, {"vectors_vocab": self.vectors_vocab})

    def adjust_vectors(self) -> None:
        """Compute `vectors` anew, as is needed after a change to the rows that they are made of."""
        self.follow_keys()
        vectors = np.array(self.vectors, np.float32)
        for block, sums, counts in self.subwords.sums(self.index_to_key[: len(self.vectors_vocab)]):
            vectors[block] = (self.vectors_vocab[block] + sums) / (1 + counts)
        self.vectors = vectors

    def fit_own_rows(self, rows: Iterable[int] = ()) -> None:
        """Set `vectors_vocab` for these keys, and any that lack a row, to give their `vectors`.

        Parameters
        ----------
        rows : list of int
            The rows of `vectors` that were edited in place.
        """
        self.follow_keys()
        self._fit_own_rows(rows)

    def _fit_own_rows(self, rows: Iterable[int]) -> None:
        n_keys = _keyed_table.count_filled(self)
        if chosen := [*rows, *range(len(self.vectors_vocab), n_keys)]:
            word_rows = extended(np.require(self.vectors_vocab, np.float32, "W"), n_keys)
            for block, sums, counts in self.subwords.sums([self.index_to_key[i] for i in chosen]):
                word_rows[chosen[block]] = (1 + counts) * self.vectors[chosen[block]] - sums
            new = slice(len(self.vectors_vocab), n_keys)
            self.vectors_vocab = word_rows
            self._word_order.note(self.index_to_key, {"vectors_vocab": word_rows}, new)

    def _put(self, keys: list[Key], weights: ArrayLike, replace: bool) -> list[int]:
        self.follow_keys([self.key_to_index[key] for key in keys if key in self.key_to_index])
        rows = super()._put(keys, weights, replace)
        self._fit_own_rows(rows if replace else ())
        return rows

    def __contains__(self, key: object) -> bool:
        return (isinstance(key, str) and self.bucket > 0) or super().__contains__(key)

    def _vectors_of(self, keys: Key | list[Key]) -> VectorMatrix:
        listed = keys if isinstance(keys, list) else [keys]
        known = np.array([self.has_index_for(key) or key not in self for key in listed], bool)
        if known.all():
            return super()._vectors_of(keys)
        vectors = np.zeros((len(listed), self.vector_size), np.float32)
        vectors[known] = super()._vectors_of([listed[at] for at in np.flatnonzero(known)])
        places = np.flatnonzero(~known)
        for block, sums, counts in self.subwords.sums([listed[at] for at in places]):
            vectors[places[block]] = sums / np.maximum(counts, 1)
        if len(blank := places[~vectors[places].any(axis=1)]):
            words = [listed[at] for at in blank[:5]]
            warn(f"the vector is zero, since training saw no subword of it, for {words!r:.200}")
        return vectors if isinstance(keys, list) else vectors[0]

    def get_sentence_vector(self, sentence: Iterable[Key]) -> Vector:
        """Return the mean of a list of words' vectors, each at length one."""
        return self.get_mean_vector(sentence)

    @classmethod
    def load_word2vec_format(cls, *arguments: Any, **more: Any) -> NoReturn:
        """Refuse, since such a file has no subwords."""
        raise NotImplementedError(
            "a word2vec file has no subwords; use KeyedVectors.load_word2vec_format, or "
            "load_facebook_vectors for fastText's .bin"
        )

    def _empty_part(self) -> KeyedVectors:
        return KeyedVectors(self.vector_size)

    def _matrices(self) -> list[NDArray[Any]]:
        self.follow_keys()
        return [self.vectors, self.vectors_vocab, self.subwords.rows]

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        return self.subwords.rule._asdict(), to_plain(self)

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        check_known(state, Rule._fields, "setting")
        wv = cls(1, **state)
        fill_from_plain(wv, tensors)
        return wv

    def __getstate__(self) -> dict[str, Any]:
        self.follow_keys()
        state = super().__getstate__()
        del state["_word_order"]
        return state | {"subwords": self.subwords.to_plain()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        refuse_gensims_pickle(state, "compatible_hash")
        super().__setstate__(state)
        if isinstance(state["subwords"], dict):  # Earlier releases pickled the object itself.
            self.subwords = Subwords.from_plain(state["subwords"])
        self._word_order = KeyOrder()
        self.follow_keys()

    def __repr__(self) -> str:
        sizes = f"vector_size={self.vector_size}, subwords of {self.min_n} to {self.max_n}"
        return f"<FastTextKeyedVectors: {len(self):,} keys, {sizes}>"


def check_parts(wv: FastTextKeyedVectors) -> None:
    """Raise unless the rows that vectors are made of, which users may have replaced, fit."""
    wv.follow_keys()
    wv.subwords.check(wv.vector_size)
    shape = np.shape(wv.vectors_vocab)
    if shape[1:] != (wv.vector_size,) or shape[0] > len(wv):
        raise ValueError(f"vectors_vocab has shape {shape}, not {(len(wv), wv.vector_size)}")


def to_plain(wv: FastTextKeyedVectors) -> Tensors:
    """Return the vectors as a model file holds them."""
    check_parts(wv)
    tensors = _keyed_table.to_plain(wv) | {"word_rows": wv.vectors_vocab}
    tensors |= wv.subwords.to_plain()["tensors"]
    scales = {name: np.asarray(getattr(wv, name), np.float32) for name in _FREEZING}
    return tensors | {name: scale for name, scale in scales.items() if np.any(scale != 1)}


def fill_from_plain(wv: FastTextKeyedVectors, tensors: Mapping[str, NDArray[Any]]) -> None:
    """Undo `to_plain`, into vectors with the same rule. A peer's file has only the parts."""
    _keyed_table.from_plain(wv, {"vectors": tensors["word_rows"], **tensors})
    wv.vectors_vocab = tensors["word_rows"]
    for name in _FREEZING:
        setattr(wv, name, np.array(tensors.get(name, getattr(wv, name))))
    wv.subwords = Subwords.from_plain({"rule": wv.subwords.rule._asdict(), "tensors": tensors})
    check_parts(wv)
    if "vectors" not in tensors:
        wv.adjust_vectors()


def with_words(wv: KeyedVectors, words: Iterable[str]) -> KeyedVectors:
    """Return plain vectors of the known keys, and then of those of `words` that subwords give."""
    if not isinstance(wv, FastTextKeyedVectors):
        return wv
    keys, parts = list(wv.index_to_key), [wv.vectors]
    unknown = [word for word in dict.fromkeys(words) if not wv.has_index_for(word)]
    for block, sums, counts in wv.subwords.sums(unknown):
        found = np.flatnonzero(sums.any(axis=1))
        keys += [unknown[block.start + at] for at in found]
        parts.append(sums[found] / counts[found])
    return _keyed_table.fill(KeyedVectors(wv.vector_size), keys, np.concatenate(parts))
