"""Fills, grows and saves a table of keys and rows, through the attributes that users also edit."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastmlp._checks import warn
from fastmlp._memory import extended
from fastmlp.io._model_file import Tensors, pack_json, unpack_json, unpack_keys

Key = str | int


class Table(Protocol):
    """What KeyedVectors holds. gensim's classes have the same."""

    vector_size: int
    index_to_key: list[Key]
    key_to_index: dict[Key, int]
    vectors: NDArray[np.float32]
    expandos: dict[str, NDArray[Any]]
    vectors_lockf: NDArray[np.float32]


AnyTable = TypeVar("AnyTable", bound=Table)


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


def check_shape(table: Table) -> None:
    """Raise unless there is a vector for each key."""
    shape = (len(table.index_to_key), table.vector_size)
    if np.shape(table.vectors) != shape:
        raise ValueError(f"the vectors have shape {np.shape(table.vectors)}, not {shape}")


def fill(
    table: AnyTable, keys: Sequence[Key], vectors: NDArray[Any], counts: NDArray[Any] | None = None
) -> AnyTable:
    """Replace all that the table holds, and return it."""
    table.vectors, table.vector_size = vectors, vectors.shape[1]
    table.expandos = {} if counts is None else {"count": counts}
    table.vectors_lockf = np.ones(1, np.float32)
    table.index_to_key = list(keys)
    table.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    return table


def replace_first_rows(table: Table, matrix: NDArray[Any]) -> None:
    """Put in a matrix that was in training, and so lacks any keys that were added meanwhile."""
    if len(matrix) < len(table.index_to_key):
        matrix = np.concatenate([matrix, table.vectors[len(matrix) :]])
    table.vectors = matrix


def append(table: Table, keys: list[Key], vectors: NDArray[Any]) -> None:
    """Add new keys, with 0 for each attribute."""
    if not keys:
        return
    before = len(table.index_to_key)
    after, lockf = before + len(keys), table.vectors_lockf
    matrix = extended(table.vectors, after)
    matrix[before:] = vectors
    columns = {name: extended(column, after) for name, column in table.expandos.items()}
    if len(lockf) > 1 or (before == 1 and lockf[0] != 1):
        lockf = np.append(lockf, np.ones(len(keys), np.float32))
    # The rows come before their keys, so that another thread never finds a key without one.
    table.vectors, table.vectors_lockf = matrix, lockf
    table.expandos.update(columns)
    table.index_to_key.extend(keys)
    table.key_to_index.update(zip(keys, range(before, after), strict=True))


def put(table: Table, keys: list[Key], weights: ArrayLike, replace: bool) -> list[int]:
    """Store vectors, and return the row of each key."""
    check_shape(table)
    with np.errstate(over="ignore"):
        matrix = np.array(weights, table.vectors.dtype, ndmin=2)
    if matrix.shape != (len(keys), table.vector_size) and (keys or matrix.size):
        raise ValueError(
            f"{len(keys):,} keys need vectors of shape {(len(keys), table.vector_size)}, "
            f"not {np.shape(weights)}"
        )
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise ValueError(f"the vector for {keys[finite.argmin()]!r:.60} holds nan or infinity")
    first: dict[Key, int] = {}
    for at, key in enumerate(keys):
        first.setdefault(key, at)
    if len(first) < len(keys):
        warn(f"{len(keys) - len(first):,} keys are repeats; the first vector of each is kept")
    rows = table.key_to_index
    known = {rows[key]: at for key, at in first.items() if key in rows}
    new = {key: at for key, at in first.items() if key not in rows}
    append(table, list(new), matrix[list(new.values())])
    if known and replace:
        vectors = table.vectors
        if not vectors.flags.writeable:
            raise ValueError("these vectors are read-only; load them with mmap='c' or None")
        vectors[list(known)] = matrix[list(known.values())]
        table.vectors = vectors  # which drops the norms
    return [rows[key] for key in keys]


def pretrained_for(table: Table, other: Table) -> tuple[list[Key], NDArray[Any]]:
    """Return the keys that another table also has, and its vectors for them."""
    if other.vector_size != table.vector_size:
        raise ValueError(
            f"the pretrained vectors have size {other.vector_size}, and vector_size is "
            f"{table.vector_size}"
        )
    # A word2vec file gives integer keys back as strings.
    theirs = other.key_to_index
    rows = {key: theirs.get(key, theirs.get(str(key))) for key in table.index_to_key}
    found = {key: row for key, row in rows.items() if row is not None}
    if not found:
        raise ValueError(
            f"none of the {len(rows):,} keys here is among the {len(theirs):,} pretrained "
            "vectors; was build_vocab called?"
        )
    return list(found), other.vectors[list(found.values())]


def set_attribute(table: Table, name: str, rows: list[int], values: Any) -> None:
    """Set an attribute of some rows, widening its type if the values need that."""
    given = np.asarray(values)
    kind = given.dtype if given.dtype.kind in "biuf" else np.dtype(object)
    column = table.expandos.get(name)
    if column is None:
        column = np.zeros(len(table.index_to_key), kind)
    column = np.require(column, np.promote_types(column.dtype, kind), "W")
    column[rows] = values
    table.expandos[name] = column


def update_scales(table: Table) -> NDArray[np.float32] | None:
    """Return the share of each training step that each row takes, or None if all take it whole."""
    given, n_keys = np.asarray(table.vectors_lockf, np.float32), len(table.index_to_key)
    if given.shape not in ((1,), (n_keys,)) or not np.all((given >= 0) & (given < np.inf)):
        raise ValueError(
            f"vectors_lockf must hold 1 or {n_keys:,} numbers, finite and not negative"
        )
    return np.broadcast_to(given, n_keys) if np.any(given != 1) else None


def set_update_scale(table: Table, rows: list[int], scale: float) -> None:
    """Set `vectors_lockf` for some rows."""
    given = update_scales(table)
    scales = np.ones(len(table.index_to_key), np.float32) if given is None else given.copy()
    scales[rows] = scale
    table.vectors_lockf = scales


def to_tensors(table: Table) -> Tensors:
    """Return the table as a model file holds it."""
    check_shape(table)
    tensors: Tensors = {"keys": pack_json(table.index_to_key), "vectors": table.vectors}
    if (scales := update_scales(table)) is not None:
        tensors["lockf"] = scales
    for name, column in table.expandos.items():
        if column.dtype.kind in "biuf":
            tensors["counts" if name == "count" else f"numbers.{name}"] = column
        elif all(isinstance(value, str | int | float | None) for value in column):
            tensors[f"values.{name}"] = pack_json(column.tolist())
        else:
            raise ValueError(f"the attribute {name!r} is not numbers or strings; use pickle")
    return tensors


def from_tensors(table: AnyTable, tensors: Mapping[str, NDArray[Any]]) -> AnyTable:
    """Undo `to_tensors`, into this table."""
    keys, vectors = unpack_keys(tensors["keys"]), tensors["vectors"]
    if vectors.ndim != 2 or not vectors.shape[1]:
        raise ValueError("its vectors are not a matrix")
    check_dtype("its vectors", vectors.dtype)
    if len(fill(table, keys, vectors).key_to_index) != len(keys):
        raise ValueError("it repeats a key")
    for tensor, column in tensors.items():
        kind, _, name = ("numbers.count" if tensor == "counts" else tensor).partition(".")
        if kind in ("numbers", "values"):
            values = np.fromiter(unpack_json(column), object) if kind == "values" else column
            if values.shape != (len(keys),):
                raise ValueError(f"its keys and their {name!r} do not agree in number")
            table.expandos[name] = np.array(values)
    table.vectors_lockf = np.array(tensors.get("lockf", table.vectors_lockf))
    check_shape(table)
    update_scales(table)
    return table
