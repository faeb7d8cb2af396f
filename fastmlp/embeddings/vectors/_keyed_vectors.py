"""Word vectors, usable without the model that trained them."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from fastmlp._checks import check_integer, check_real, refuse, warn
from fastmlp.embeddings._gensim3 import VECTORS, explain_missing
from fastmlp.embeddings.vectors._evaluation import Scorer
from fastmlp.embeddings.vectors._neighbours import Neighbours
from fastmlp.embeddings.vectors._store import check_dtype
from fastmlp.io._evaluation_files import EvaluationList
from fastmlp.io._model_file import Mappable, Tensors, pack_json, unpack_json, unpack_keys
from fastmlp.io._text import PathLike
from fastmlp.io._vector_files import read_counts, read_vectors
from fastmlp.io._vector_writing import write_counts, write_vectors


@explain_missing(VECTORS)
class KeyedVectors(Neighbours, Mappable):
    """A vector for each key, where keys are words or integers.

    ``wv[key]`` gives a read-only vector and ``wv[keys]`` a matrix, and both can be assigned to;
    ``in`` and ``len`` work. An integer means a position only where every key is a string.

    Parameters
    ----------
    vector_size : int
        The length of each vector.
    count : int
        Accepted, and without effect: adding keys one at a time is quick without it.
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
        An array for each attribute, such as "count".
    vectors_lockf : ndarray of shape (1,) or (n_keys,)
        The share of each training step that a vector takes: 0 freezes it.
    vector_size : int
        As given.
    """

    _saved_as = "KeyedVectors"

    def __repr__(self) -> str:
        return f"<KeyedVectors: {len(self):,} keys, vector_size={self.vector_size}>"

    def _scorer(self, restrict_vocab: int, case_insensitive: bool) -> Scorer:
        return Scorer(self.index_to_key, self.vectors, restrict_vocab, case_insensitive)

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
            The share answered correctly.
        sections : list of dict
            ``section``, ``correct`` and ``incorrect`` for each section, then for the total.
        """
        refuse(similarity_function=similarity_function != "most_similar")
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
            Where to write each key and its count.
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
        self._check_shape()
        if fvocab is not None and "count" not in self.expandos:
            raise ValueError("these vectors have no counts to write to fvocab")
        keys = [f"{prefix}{key}" for key in self.index_to_key]
        write_vectors(fname, keys, self.vectors, binary, write_header)
        if fvocab is not None:
            write_counts(fvocab, keys, self.expandos["count"].tolist())
        if self._has_integer_keys:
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
        kind = check_dtype("datatype", datatype)
        if limit is not None:
            limit = check_integer("limit", limit, 1)
        keys, vectors = read_vectors(fname, encoding, unicode_errors, limit)
        counts = None if fvocab is None else read_counts(fvocab, keys, encoding)
        return cls(vectors.shape[1])._fill(keys, vectors.astype(kind, copy=False), counts)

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
        rows = self._take(self.load_word2vec_format(fname, None, binary, encoding, unicode_errors))
        self._set_freedom(rows, lockf)

    def _take(self, other: Any) -> list[int]:
        """Copy another's vectors for the keys in both. Return their rows here."""
        if other.vector_size != self.vector_size:
            raise ValueError(
                f"the pretrained vectors have size {other.vector_size}, and vector_size is "
                f"{self.vector_size}"
            )
        # A word2vec file gives integer keys back as strings.
        theirs = other.key_to_index
        found = {key: theirs.get(key, theirs.get(str(key))) for key in self.index_to_key}
        found = {key: row for key, row in found.items() if row is not None}
        if not found:
            raise ValueError(
                f"none of the {len(self):,} keys here is among the {len(theirs):,} pretrained "
                "vectors; was build_vocab called?"
            )
        return self._put(list(found), other.vectors[list(found.values())], replace=True)

    def _freedom(self) -> Any:
        """Return `vectors_lockf` with a value for each key."""
        given = np.asarray(self.vectors_lockf, np.float32)
        if given.shape not in ((1,), (len(self),)) or not np.all((given >= 0) & (given < np.inf)):
            raise ValueError(
                f"vectors_lockf must hold 1 or {len(self):,} numbers, finite and not negative"
            )
        return np.broadcast_to(given, len(self))

    def _set_freedom(self, rows: list[int], share: float) -> None:
        self.vectors_lockf = self._freedom().copy()
        self.vectors_lockf[rows] = share

    def _to_saved(self) -> tuple[dict[str, Any], Tensors]:
        self._check_shape()
        tensors: Tensors = {"keys": pack_json(self.index_to_key), "vectors": self.vectors}
        if np.any(self._freedom() != 1):
            tensors["lockf"] = self._freedom()
        for name, column in self.expandos.items():
            if column.dtype.kind in "biuf":
                tensors["counts" if name == "count" else f"numbers.{name}"] = column
            elif all(isinstance(value, str | int | float | None) for value in column):
                tensors[f"values.{name}"] = pack_json(column.tolist())
            else:
                raise ValueError(f"the attribute {name!r} is not numbers or strings; use pickle")
        return {}, tensors

    @classmethod
    def _from_saved(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        keys, vectors = unpack_keys(tensors["keys"]), tensors["vectors"]
        if vectors.ndim != 2:
            raise ValueError("its vectors are not a matrix")
        loaded = cls(vectors.shape[1], 0, vectors.dtype)._fill(keys, vectors)
        if len(loaded.key_to_index) != len(keys):
            raise ValueError("it repeats a key")
        for tensor, column in tensors.items():
            kind, _, name = ("numbers.count" if tensor == "counts" else tensor).partition(".")
            if kind in ("numbers", "values"):
                values = np.fromiter(unpack_json(column), object) if kind == "values" else column
                if values.shape != (len(keys),):
                    raise ValueError(f"its keys and their {name!r} do not agree in number")
                loaded.expandos[name] = np.array(values)
        loaded.vectors_lockf = np.array(tensors.get("lockf", loaded.vectors_lockf))
        loaded._check_shape()
        loaded._freedom()
        return loaded
