"""One of gensim's objects: the attributes in its pickle, and the arrays in its side files."""

from typing import Any, Self

import numpy as np

from fastmlp.io._formats.array_file import AnyArray
from fastmlp.io._formats.gensim.side_files import open_side_file
from fastmlp.io._formats.gensim.unpickling import Record
from fastmlp.io._formats.gensim.values import Values, kind_of

_REQUIRED: Any = object()


class Saved:
    """A saved model, or a part of one. `values` rebuilds its attributes from the pickle.

    For a part, `place` is the prefix of its attributes' names, such as "wv.".
    """

    def __init__(self, record: Any, values: Values, path: str, place: str = "") -> None:
        if type(record) is not Record:
            raise ValueError(f"its {place[:-1]} is a {kind_of(record)}, not a table of vectors")
        self.class_name = record.name
        self.values = values
        self._path = path
        self._place = place
        names, held = values.entries(record.state, f"the state of its {record.name!r}")
        self.attributes: dict[Any, Any] = dict(zip(names, held, strict=True))
        # gensim lists the arrays in side files under `__numpys`. The object keeps that list after
        # saving, so a later pickle of it may list arrays that it holds itself.
        self._in_side_files = values.plains(
            self.attributes.get("__numpys", []), "its list of arrays"
        )

    def called(self, name: str) -> str:
        """Return what to call an attribute in a message."""
        return f"its {self._place}{name}"

    def has(self, name: str) -> bool:
        """Return whether an attribute was saved, and is not None."""
        return self.attributes.get(name) is not None or name in self._in_side_files

    def __getitem__(self, name: str) -> Any:
        if name not in self.attributes:
            raise ValueError(f"{self.called(name)} was not saved")
        return self.attributes[name]

    def part(self, name: str) -> Self:
        """Return an attribute that is another of gensim's objects."""
        return type(self)(self[name], self.values, self._path, f"{self._place}{name}.")

    def plain(self, name: str, default: Any = _REQUIRED) -> Any:
        """Return a number or a string. A `default` also stands in for None."""
        if default is not _REQUIRED and not self.has(name):
            return default
        return self.values.plain(self[name], self.called(name))

    def plains(self, name: str) -> list[Any]:
        """Return a list or set of numbers and strings."""
        return self.values.plains(self[name], self.called(name))

    def numbers_by_key(self, name: str) -> tuple[list[Any], list[Any]]:
        """Return a dict's keys and its numbers."""
        keys, held = self.values.entries(self[name], self.called(name))
        numbers = self.values.plains(held, self.called(name))
        if not set(map(type, numbers)) <= {int, float}:
            raise ValueError(f"{self.called(name)} holds something other than numbers")
        return keys, numbers

    def floats(self, name: str, *shape: int, short: bool = False, as_is: bool = False) -> AnyArray:
        """Return a float32 array. It stays in its side file if it needs no conversion.

        If a `shape` is given, the array must have it, except that with `short` it may have fewer
        rows. With `as_is`, floats of another precision are not converted.
        """
        array: AnyArray
        if self.attributes.get(name) is None and name in self._in_side_files:
            stem = f"{self._path}.{self._place}{name}"
            where, array = open_side_file(stem, self._path.endswith((".gz", ".bz2")))
            advice = "; is it from another model, or an earlier save?"
        else:
            where = self.called(name)
            advice = ""
            array = self.values.array(self[name], where)
        is_short = short and array.shape[1:] == shape[1:] and len(array) < shape[0]
        if shape and array.shape != shape and not is_short:
            raise ValueError(f"{where} has the shape {array.shape}, not {shape!s:.60}{advice}")
        is_kept = as_is and array.dtype.kind == "f"
        dtype = array.dtype.newbyteorder("=") if is_kept else np.dtype(np.float32)
        if array.dtype == dtype and not isinstance(array, np.ndarray):
            return array
        with np.errstate(all="ignore"):
            return np.array(array[:], dtype, order="C")
