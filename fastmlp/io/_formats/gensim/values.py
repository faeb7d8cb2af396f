"""Rebuilds numbers, strings, lists and arrays from a pickle's records, checking each."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._formats.gensim.unpickling import GlobalName, Record

Scalar = str | int | float | None

_SCALAR = "numpy.core.multiarray.scalar"
_ARRAY = "numpy.core.multiarray._reconstruct"
_BUFFER = "numpy.core.numeric._frombuffer"
_DICTS = ("builtins.dict", *(f"collections.{n}" for n in ("defaultdict", "Counter", "OrderedDict")))
_SETS = ("builtins.set", "builtins.frozenset")
# The names that a model may hold. Those that no method below rebuilds are ignored.
_KNOWN = {
    *(_SCALAR, _ARRAY, _BUFFER, *_DICTS, *_SETS, "numpy.dtype", "numpy.ndarray", "numpy.memmap"),
    *(f"builtins.{name}" for name in ("int", "float", "str", "bytes", "list", "hash")),
    *(f"datetime.{name}" for name in ("datetime", "date", "timedelta", "timezone")),
    *("_codecs.encode", "builtins.long", "builtins.unicode"),  # protocol 2's bytes, int and str
}
_KNOWN_PACKAGES = ("gensim.", "numpy.random.")
_PLAIN = {str, int, float, bool, type(None)}
_DTYPE = re.compile(r"[<>|](b1|[iu][1248]|f[248]|O[48]|U\d{1,8})")


def is_known(name: str) -> bool:
    """Return whether a model may hold this class or function."""
    return name in _KNOWN or name.startswith(_KNOWN_PACKAGES)


def names_in(value: Any, seen: set[int]) -> Iterator[str]:
    """Yield the names within a value. `seen` has the ids of what is not to be visited (again)."""
    stack = [value]
    while stack:
        if type(value := stack.pop()) not in (GlobalName, Record, list, tuple) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, GlobalName | Record):
            yield value.name
        if isinstance(value, Record):
            stack += value.arguments, value.state, value.items
        elif not isinstance(value, GlobalName):
            stack += value


def kind_of(value: Any) -> str:
    """Return what to call a value in a message. Showing it could take for ever."""
    return repr(value.name if isinstance(value, GlobalName | Record) else type(value).__name__)


def is_record(value: Any, *names: str) -> bool:
    """Return whether a value was made by one of these."""
    return type(value) is Record and value.name in names


def dtype_of(code: str) -> np.dtype[Any]:
    """Return the type for a code such as ``<f4``. It is a number, a string or an object."""
    if not _DTYPE.fullmatch(code):
        raise ValueError(f"it has an array of the type {code!r:.40}, which no model holds")
    return np.dtype(object if code[1] == "O" else code)


class NotPlainError(ValueError):
    """A value is no number or string."""


class Values:
    """Rebuilds the values of one pickle.

    A pickle can refer to a large value any number of times, at two bytes each. So all that is
    rebuilt counts against an allowance that is in proportion to the file.
    """

    def __init__(self, file_size: int) -> None:
        self._allowance = 64 * file_size + (1 << 24)
        self._dtypes: dict[Record, np.dtype[Any]] = {}

    def spend(self, size: int) -> None:
        """Count bytes that are about to be made, and refuse a file that asks for too many."""
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("it repeats its values far more often than any model does")

    def plain(self, value: Any, what: str) -> Scalar:
        """Return a string, a number or None. NumPy's become Python's own."""
        if is_record(value, _SCALAR):
            dtype, data = value.arguments[:2]
            if (dtype := self._dtype(dtype)).kind != "O":
                value = self._elements(dtype, (), data).item() if dtype.itemsize else ""
        if type(value) not in _PLAIN:
            raise NotPlainError(f"{what} holds a {kind_of(value)}, not a number or a string")
        self.spend(len(value) if type(value) is str else 1)
        return value  # type: ignore[no-any-return]

    def items(self, value: Any, what: str) -> list[Any]:
        """Return the items of a list, tuple, set or array, as the pickle has them."""
        if is_record(value, *_SETS):
            (value,) = value.arguments
        elif is_record(value, _ARRAY, _BUFFER):
            dtype, shape, _, data = self._parts(value)
            value = data if dtype.kind == "O" else self._elements(dtype, shape, data).tolist()
        if type(value) not in (list, tuple):
            raise ValueError(f"{what} is a {kind_of(value)}, not a list")
        self.spend(len(value))
        return list(value)

    def plains(self, value: Any, what: str) -> list[Any]:
        """Return a list of what `plain` gives."""
        items = self.items(value, what)
        if not (kinds := set(map(type, items))) <= {str, int}:
            return [self.plain(item, what) for item in items]
        if str in kinds:
            self.spend(sum(len(item) for item in items if type(item) is str))
        return items

    def entries(self, value: Any, what: str) -> tuple[list[Any], list[Any]]:
        """Return a dict's keys, which are plain, and its values as the pickle has them."""
        if is_record(value, "collections.Counter") and value.arguments:
            (value,) = value.arguments
        if not is_record(value, *_DICTS) or len(value.items) % 2:
            raise ValueError(f"{what} is a {kind_of(value)}, not a dict")
        return self.plains(value.items[::2], what), value.items[1::2]

    def holds_numbers(self, value: Any) -> bool:
        """Return whether this is an array of numbers with one dimension."""
        if not is_record(value, _ARRAY, _BUFFER):
            return False
        dtype, shape, *_ = self._parts(value)
        return dtype.kind in "biuf" and len(shape) == 1

    def array(self, value: Any, what: str) -> NDArray[Any]:
        """Return a read-only array of numbers, in the file's byte order."""
        if is_record(value, _ARRAY, _BUFFER):
            dtype, shape, by_columns, data = self._parts(value)
            if dtype.kind in "biuf":
                array = self._elements(dtype, shape[::-1] if by_columns else shape, data)
                return array.T if by_columns else array
        raise ValueError(f"{what} is a {kind_of(value)}, not an array of numbers")

    def _parts(self, array: Record) -> tuple[np.dtype[Any], tuple[int, ...], bool, Any]:
        """Return an array's type, its shape, whether it is stored by columns, and its elements."""
        if array.name == _BUFFER:
            data, dtype, shape, order = array.arguments[:4]
            by_columns = order == "F"
        else:
            shape, dtype, by_columns, data = array.state[-4:]
        if type(shape) is not tuple or len(shape) > 2 or not all(map(_is_length, shape)):
            raise ValueError("it has an array whose shape no model's has")
        return self._dtype(dtype), shape, by_columns is True, data

    def _dtype(self, dtype: Any) -> np.dtype[Any]:
        if not is_record(dtype, "numpy.dtype"):
            raise ValueError(f"it has an array whose type is a {kind_of(dtype)}")
        if dtype not in self._dtypes:
            self._dtypes[dtype] = dtype_of("".join((dtype.state[1][:2], dtype.arguments[0][:40])))
        return self._dtypes[dtype]

    def _elements(self, dtype: np.dtype[Any], shape: tuple[int, ...], data: Any) -> NDArray[Any]:
        if is_record(data, "_codecs.encode"):  # This is how protocol 2 writes bytes.
            data = str.encode(data.arguments[0], "latin-1")
        elif is_record(data, "builtins.bytes"):
            data = b""
        if type(data) is not bytes or len(data) != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"it has an array of shape {shape} whose bytes do not fill it")
        self.spend(len(data) + max(shape, default=1))
        if dtype.kind == "U" and np.frombuffer(data, f"{dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
            raise ValueError("it has a string that is not Unicode")
        return np.frombuffer(data, dtype).reshape(shape)


def _is_length(side: Any) -> bool:
    return type(side) is int and side >= 0
