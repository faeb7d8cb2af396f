"""Keeps a vector and some attributes for each key."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastmlp._checks import check_integer, warn
from fastmlp.embeddings.vectors._evaluation import unit_rows
from fastmlp.embeddings.vectors._spelling import UnknownKeyError

Key = str | int


def check_dtype(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    """Return a type that vectors may have."""
    if np.dtype(dtype) not in (np.float16, np.float32, np.float64):
        raise ValueError(f"{name} must be float16, float32 or float64, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def plain_keys(keys: Iterable[Any]) -> list[Key]:
    """Return keys as Python's own strings and integers."""
    keys = list(keys)
    if set(map(type, keys)) <= {str, int}:
        return keys
    for key in keys:
        if not isinstance(key, str | numbers.Integral):
            raise TypeError(f"a key must be a str or an integer, not {key!r:.60}")
    return [str.__str__(key) if isinstance(key, str) else int(key) for key in keys]


def _extended(array: NDArray[Any], length: int) -> NDArray[Any]:
    """Return a longer array that begins with this one, and is zero after it."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


class VectorStore:
    """The part of KeyedVectors that looks keys up and changes them."""

    def __init__(self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32) -> None:
        self.vector_size = check_integer("vector_size", vector_size, 1)
        check_integer("count", count, 0)
        self._fill([], np.zeros((0, self.vector_size), check_dtype("dtype", dtype)))

    def _fill(
        self, keys: Sequence[Key], vectors: NDArray[Any], counts: NDArray[np.int64] | None = None
    ) -> Self:
        self.index_to_key = list(keys)
        self.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
        self.vectors = vectors
        self.expandos: dict[str, NDArray[Any]] = {} if counts is None else {"count": counts}
        self.vectors_lockf = np.ones(1, np.float32)
        return self

    @property
    def index_to_key(self) -> list[Key]:
        """The key of each row."""
        return self._keys

    @index_to_key.setter
    def index_to_key(self, keys: list[Key]) -> None:
        self._keys = keys
        self._keys_seen, self._any_integer = 0, False

    @property
    def _has_integer_keys(self) -> bool:
        if self._keys_seen < len(self):
            kinds = set(map(type, self._keys[self._keys_seen :]))
            self._any_integer |= any(issubclass(kind, numbers.Integral) for kind in kinds)
            self._keys_seen = len(self)
        return self._any_integer

    @property
    def vectors(self) -> NDArray[np.float32]:
        """The matrix with a row for each key."""
        return self._vectors

    @vectors.setter
    def vectors(self, vectors: NDArray[np.float32]) -> None:
        self._vectors = vectors
        self.norms: NDArray[np.float32] | None = None
        self._room: dict[str | None, NDArray[Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_room": {}, "norms": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_counts" in state:  # the first pickled layout
            state = dict(state)
            self._fill(state.pop("index_to_key"), state.pop("_vectors"), state.pop("_counts"))
            del state["_norms"], state["_has_integer_keys"]
        vars(self).update(state)

    def _check_shape(self) -> None:
        shape = (len(self), self.vector_size)
        if np.shape(self.vectors) != shape:
            raise ValueError(f"the vectors have shape {np.shape(self.vectors)}, not {shape}")

    def _find(self, key: Any) -> int | None:
        row = self.key_to_index.get(key)
        if row is None and isinstance(key, numbers.Integral) and not self._has_integer_keys:
            return int(key) if 0 <= int(key) < len(self) else None
        return row

    def _rows(self, keys: Iterable[Key]) -> list[int]:
        return [self.get_index(key) for key in keys]

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def __iter__(self) -> Iterator[Key]:
        raise TypeError("iterate over index_to_key for the keys, or vectors for the vectors")

    def __getitem__(self, keys: Key | Iterable[Key]) -> NDArray[np.float32]:
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            return self.get_vector(keys)
        return self.vectors[self._rows(keys)]

    def __setitem__(self, keys: Key | Iterable[Key], weights: ArrayLike) -> None:
        self.add_vectors(keys, weights, replace=True)

    def has_index_for(self, key: Key) -> bool:
        """Return ``key in self``."""
        return key in self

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
        vector: NDArray[np.float32] = self.vectors[self.get_index(key)]
        vector = unit_rows(vector) if norm else vector
        vector.flags.writeable = False
        return vector

    def get_normed_vectors(self) -> NDArray[np.float32]:
        """Return a copy of `vectors` with each row at length one."""
        return unit_rows(self.vectors)

    def unit_normalize_all(self) -> None:
        """Scale every vector to length one, for good."""
        self.vectors = self.get_normed_vectors().astype(self.vectors.dtype, copy=False)

    def fill_norms(self, force: bool = False) -> None:
        """Compute `norms`, the vector lengths that searches keep between calls.

        Parameters
        ----------
        force : bool, default=False
            Compute them again, as is needed after editing `vectors` in place.
        """
        if force or self.norms is None:
            self._check_shape()
            kind = np.promote_types(self.vectors.dtype, np.float32)
            self.norms = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors, dtype=kind))

    def init_sims(self, replace: bool = False) -> None:
        """Call `fill_norms`, after `unit_normalize_all` if `replace`, as older scripts do."""
        if replace:
            self.unit_normalize_all()
        self.fill_norms(force=True)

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
            hint = ": a word2vec file holds no counts" * (attr == "count")
            raise KeyError(f"these vectors have no attribute {attr!r}{hint}")
        return self.expandos[attr].item(self.get_index(key))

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
        self._set_attribute(attr, [self.get_index(key)], [val])

    def _set_attribute(self, name: str, rows: list[int], values: Any) -> None:
        given = np.asarray(values)
        kind = given.dtype if given.dtype.kind in "biuf" else np.dtype(object)
        column = self.expandos[name] if name in self.expandos else np.zeros(len(self), kind)
        column = np.require(column, np.promote_types(column.dtype, kind), "W")
        column[rows] = values
        self.expandos[name] = column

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
        return self._put(plain_keys([key]), vector, replace=True)[0]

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
        single = isinstance(keys, str) or not isinstance(keys, Iterable)
        given = plain_keys([keys] if single else keys)  # type: ignore[arg-type]
        if given and all(key in self for key in given):
            given = [self.index_to_key[row] for row in self._rows(given)]
        for name, values in (extras or {}).items():
            if len(values) != len(given):
                raise ValueError(f"extras[{name!r}] has {len(values)} values for {len(given)} keys")
        before, rows = len(self), self._put(given, weights, replace)
        taken = [at for at, row in enumerate(rows) if replace or row >= before]
        for name, values in (extras or {}).items():
            self._set_attribute(name, [rows[at] for at in taken], [values[at] for at in taken])

    def _put(self, keys: list[Key], weights: ArrayLike, replace: bool) -> list[int]:
        """Store vectors, and return the row of each key."""
        self._check_shape()
        with np.errstate(over="ignore"):
            matrix = np.array(weights, self.vectors.dtype, ndmin=2)
        if matrix.shape != (len(keys), self.vector_size) and (keys or matrix.size):
            raise ValueError(
                f"{len(keys):,} keys need vectors of shape {(len(keys), self.vector_size)}, "
                f"not {np.shape(weights)}"
            )
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise ValueError(f"the vector for {keys[finite.argmin()]!r:.60} holds nan or infinity")
        first: dict[Key, int] = {}
        for at, key in enumerate(keys):
            first.setdefault(key, at)
        if len(first) < len(keys):
            warn(f"{len(keys) - len(first):,} keys are repeats; the first vector of each is kept")
        before = len(self)
        self._append([key for key in first if key not in self.key_to_index])
        changes = {self.key_to_index[key]: at for key, at in first.items()}
        if changes := {row: at for row, at in changes.items() if replace or row >= before}:
            if not self.vectors.flags.writeable:
                raise ValueError("these vectors are read-only; load them with mmap='c' or None")
            self.vectors[list(changes)] = matrix[list(changes.values())]
            self.norms = None
        return [self.key_to_index[key] for key in keys]

    def _append(self, keys: list[Key], vectors: NDArray[Any] | None = None) -> None:
        """Add new keys, with zeros unless the whole new matrix is given.

        Spare room makes adding them one at a time quick.
        """
        if not keys:
            return
        before, after = len(self), len(self) + len(keys)
        grown: dict[str | None, NDArray[Any]] = {}
        for name, array in [(None, self.vectors), *self.expandos.items()]:
            room = self._room.get(name)
            if name is None and vectors is not None:
                room, self._room = vectors, {}
            elif room is None or array.base is not room or len(room) < after:
                room = self._room[name] = _extended(array, max(after, before + before // 8))
            grown[name] = room[:after]
        self._vectors, self.norms = grown.pop(None), None
        self.expandos.update(grown)  # type: ignore[arg-type]
        if len(self.vectors_lockf) > 1 or (before == 1 and self.vectors_lockf[0] != 1):
            self.vectors_lockf = np.append(self.vectors_lockf, np.ones(len(keys), np.float32))
        self.key_to_index.update(zip(keys, range(before, after), strict=True))
        self.index_to_key.extend(keys)

    def vectors_for_all(
        self, keys: Iterable[Key], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """Return a copy with only these keys, in their order. Unknown ones are left out.

        Parameters
        ----------
        keys : iterable
            The keys.
        allow_inference : bool
            Without effect: there are no subwords to infer from.
        copy_vecattrs : bool, default=False
            Whether to copy counts and other attributes too.

        Returns
        -------
        KeyedVectors
        """
        rows = list(dict.fromkeys(row for key in keys if (row := self._find(key)) is not None))
        part = type(self)(self.vector_size)
        part._fill([self.index_to_key[row] for row in rows], self.vectors[rows])
        if copy_vecattrs:
            part.expandos = {name: column[rows] for name, column in self.expandos.items()}
        return part
