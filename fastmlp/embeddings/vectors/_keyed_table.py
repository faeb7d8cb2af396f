"""Fills, grows and saves a table of keys and rows, through the attributes that users also edit."""

import itertools
import numbers
import operator
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastmlp._util.memory import extended
from fastmlp.embeddings.vectors._key_order import KeyOrder
from fastmlp.io._formats.model_file import Tensors, pack_json, unpack_json, unpack_keys

Key = str | int

KEY_ADVICE = "decode bytes, and turn a tuple or a float into a str, as with str(key)"
# The attribute that is true for the rows that still hold the random vector they began with.
UNTRAINED = "untrained"


class KeyedTable(Protocol):
    """What KeyedVectors holds. gensim's classes have the same."""

    vector_size: int
    index_to_key: list[Key]
    key_to_index: dict[Key, int]
    vectors: NDArray[np.float32]
    expandos: dict[str, NDArray[Any]]
    vectors_lockf: NDArray[np.float32]


AnyTable = TypeVar("AnyTable", bound=KeyedTable)

# These are kept outside the tables, since a model may be given one of gensim's as its `wv`.
_key_orders: WeakKeyDictionary[KeyedTable, KeyOrder] = WeakKeyDictionary()


def _key_order(table: KeyedTable) -> KeyOrder:
    return _key_orders.get(table) or _key_orders.setdefault(table, KeyOrder())


def check_dtype(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    """Return a type that vectors may have."""
    if np.dtype(dtype) not in (np.float16, np.float32, np.float64):
        raise ValueError(f"{name} must be float16, float32 or float64, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def is_one_key(keys: object) -> bool:
    """Tell a key from a list of them. Bytes are no key, but they are no list of integers either."""
    return isinstance(keys, str | bytes | bytearray) or not isinstance(keys, Iterable)


def plain_keys(keys: Iterable[Any]) -> list[Key]:
    """Return keys as Python's own strings and integers."""
    keys = list(keys)
    if set(map(type, keys)) <= {str, int}:
        return keys
    for key in keys:
        if not isinstance(key, str | numbers.Integral):
            raise TypeError(f"a key must be a str or an integer, not {key!r:.60}; {KEY_ADVICE}")
    return [str.__str__(key) if isinstance(key, str) else int(key) for key in keys]


def check_shape(table: KeyedTable) -> None:
    """Raise unless there is a vector for each key."""
    shape = (len(table.index_to_key), table.vector_size)
    if np.shape(table.vectors) != shape:
        raise ValueError(f"the vectors have shape {np.shape(table.vectors)}, not {shape}")


def count_filled(table: KeyedTable) -> int:
    """Return how many rows have a key. Any after them were reserved with ``count=``."""
    keys = table.index_to_key
    if not len(keys) or keys[-1] is not None:
        return len(keys)
    return bisect_left(keys, True, key=lambda key: key is None)


def checked_keys(table: KeyedTable) -> list[Key]:
    """Return the keys of a table that is to be written, which users may have edited."""
    check_shape(table)
    check_dtype("the vectors", np.asarray(table.vectors).dtype)
    keys, rows = plain_keys(table.index_to_key[: count_filled(table)]), table.key_to_index
    if len(rows) == len(keys) and all(map(operator.eq, map(rows.get, keys), itertools.count())):
        return keys
    if len(set(keys)) < len(keys):
        raise ValueError(f"index_to_key repeats the key {Counter(keys).most_common(1)[0][0]!r:.60}")
    raise ValueError(
        "key_to_index does not agree with index_to_key; set it to "
        "{key: row for row, key in enumerate(index_to_key)}"
    )


def _columns(table: KeyedTable) -> dict[str, Any]:
    """Return the arrays that have a number or a value for each key."""
    columns = {f"expandos.{name}": column for name, column in table.expandos.items()}
    return columns | {"vectors_lockf": table.vectors_lockf}


def follow_keys(table: KeyedTable, rows: Sequence[int] | None = None) -> None:
    """Move the attributes and `vectors_lockf` along with any keys that the user has moved.

    If `rows` are given, only those need be right afterwards, which is quicker to tell.
    """
    keys, columns = table.index_to_key, _columns(table)
    if rows is not None and _key_order(table).holds(keys, columns, rows):
        return
    if move := _key_order(table).find_move(keys, columns):
        # A new dict leaves any shallow copy of the table as it is.
        table.expandos = {
            name: move.of(column) if f"expandos.{name}" in move.stale else column
            for name, column in table.expandos.items()
        }
        if "vectors_lockf" in move.stale and len(table.vectors_lockf) > 1:
            table.vectors_lockf = move.of(table.vectors_lockf, missing=1)
    _key_order(table).note(keys, _columns(table))


def fill(
    table: AnyTable, keys: Sequence[Key], vectors: NDArray[Any], counts: NDArray[Any] | None = None
) -> AnyTable:
    """Replace all that the table holds, and return it."""
    table.vectors, table.vector_size = vectors, vectors.shape[1]
    table.expandos = {} if counts is None else {"count": counts}
    table.vectors_lockf = np.ones(1, np.float32)
    table.index_to_key = list(keys)
    table.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    _key_order(table).note(table.index_to_key, _columns(table), slice(None))
    return table


def replace_first_rows(table: KeyedTable, matrix: NDArray[Any]) -> None:
    """Put in a matrix that was in training, and so lacks any keys that were added meanwhile."""
    if len(matrix) < len(table.index_to_key):
        matrix = np.concatenate([matrix, table.vectors[len(matrix) :]])
    table.vectors = matrix


def append(table: KeyedTable, keys: list[Key], vectors: NDArray[Any]) -> None:
    """Add new keys, with 0 for each attribute. They fill any reserved rows first."""
    if not keys:
        return
    follow_keys(table, ())
    first, before = count_filled(table), len(table.index_to_key)
    stop = first + len(keys)
    after, lockf = max(before, stop), table.vectors_lockf
    matrix = extended(table.vectors, after)
    matrix[first:stop] = vectors
    columns = {name: extended(column, after) for name, column in table.expandos.items()}
    if after > before and (len(lockf) > 1 or (before == 1 and lockf[0] != 1)):
        lockf = np.concatenate([lockf, np.ones(after - before, np.float32)])
    # The rows come before their keys, so that another thread never finds a key without one.
    table.vectors, table.vectors_lockf = matrix, lockf
    table.expandos.update(columns)
    table.index_to_key[first:stop] = keys
    table.key_to_index.update(zip(keys, range(first, stop), strict=True))
    _key_order(table).note(table.index_to_key, _columns(table), slice(first, stop))


def put(table: KeyedTable, keys: list[Key], weights: ArrayLike, replace: bool) -> list[int]:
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
        earlier = first.setdefault(key, at)
        if earlier != at and not np.array_equal(matrix[earlier], matrix[at]):
            raise ValueError(f"the key {key!r:.60} is given twice with different vectors; drop one")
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
        if UNTRAINED in table.expandos:
            set_attribute(table, UNTRAINED, list(known), False)
    return [rows[key] for key in keys]


def pretrained_for(table: KeyedTable, other: KeyedTable) -> tuple[list[Key], NDArray[Any]]:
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


def set_attribute(table: KeyedTable, name: str, rows: list[int], values: Any) -> None:
    """Set an attribute of some rows, widening its type if the values need that."""
    follow_keys(table, rows)
    given = np.asarray(values)
    kind = given.dtype if given.dtype.kind in "biuf" else np.dtype(object)
    column = table.expandos.get(name)
    if column is None:
        column = np.zeros(len(table.index_to_key), kind)
    column = np.require(column, np.promote_types(column.dtype, kind), "W")
    column[rows] = values
    table.expandos[name] = column
    _key_order(table).note(table.index_to_key, _columns(table))


def untrained_rows(table: KeyedTable) -> NDArray[np.bool_] | None:
    """Return whether each row still holds its random start, or None if no row can."""
    if UNTRAINED not in table.expandos:
        return None
    follow_keys(table)
    return np.asarray(table.expandos[UNTRAINED], bool)


def update_scales(table: KeyedTable) -> NDArray[np.float32] | None:
    """Return the fraction of each step that each row takes, or None if all take it whole."""
    given, n_keys = np.asarray(table.vectors_lockf, np.float32), len(table.index_to_key)
    if given.shape not in ((1,), (n_keys,)) or not np.all((given >= 0) & (given < np.inf)):
        raise ValueError(
            f"vectors_lockf must hold 1 or {n_keys:,} numbers, finite and not negative"
        )
    return np.broadcast_to(given, n_keys) if np.any(given != 1) else None


def set_update_scale(table: KeyedTable, rows: list[int], scale: float) -> None:
    """Set `vectors_lockf` for some rows."""
    follow_keys(table)
    given = update_scales(table)
    scales = np.ones(len(table.index_to_key), np.float32) if given is None else given.copy()
    scales[rows] = scale
    table.vectors_lockf = scales
    follow_keys(table)


def checked_attribute(table: KeyedTable, name: str) -> NDArray[Any]:
    """Return an attribute's array, which users may have replaced, if it fits the keys."""
    column, n_keys = np.asarray(table.expandos[name]), len(table.index_to_key)
    if not isinstance(name, str):
        raise TypeError(f"an attribute's name must be a str, not {name!r:.60}")
    if column.shape != (n_keys,):
        raise ValueError(
            f"expandos[{name!r}] has shape {column.shape}, and there are {n_keys:,} keys; give it "
            "a value for each, or delete it"
        )
    return column


def whole_counts(table: KeyedTable) -> NDArray[np.int64]:
    """Return the keys' counts as the peers' formats hold them."""
    follow_keys(table)
    counts = checked_attribute(table, "count")[: count_filled(table)]
    with np.errstate(invalid="ignore"):
        whole = counts.astype(np.int64) if counts.dtype.kind in "iuf" else None
    if whole is None or np.any((whole < 0) | (whole != counts)):
        raise ValueError("this format holds only counts that are whole numbers, and not negative")
    return whole


def to_frame(table: KeyedTable) -> Any:
    """Return a copy of the vectors as a pandas DataFrame, with the keys as its index."""
    try:
        pandas = import_module("pandas")
    except ImportError as error:
        raise ModuleNotFoundError("to_frame needs pandas: pip install pandas") from error
    keys = checked_keys(table)
    vectors = np.array(table.vectors[: len(keys)])
    return pandas.DataFrame(vectors, pandas.Index(keys, name="key"), copy=False)


def to_plain(table: KeyedTable) -> Tensors:
    """Return the table as a model file holds it, without any rows that are only reserved."""
    keys = checked_keys(table)
    follow_keys(table)
    tensors: Tensors = {"keys": pack_json(keys), "vectors": np.asarray(table.vectors)[: len(keys)]}
    if (scales := update_scales(table)) is not None:
        tensors["lockf"] = scales[: len(keys)]
    for name in table.expandos:
        column = checked_attribute(table, name)[: len(keys)]
        if column.dtype.kind in "biuf":
            tensors["counts" if name == "count" else f"numbers.{name}"] = column
        elif all(isinstance(value, str | int | float | None) for value in column):
            tensors[f"values.{name}"] = pack_json(column.tolist())
        else:
            raise ValueError(f"the attribute {name!r} is not numbers or strings; use pickle")
    return tensors


def from_plain(table: AnyTable, tensors: Mapping[str, NDArray[Any]]) -> AnyTable:
    """Undo `to_plain`, into this table."""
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
    _key_order(table).note(table.index_to_key, _columns(table))
    return table
