"""Saves a scikit-learn estimator's settings and fitted attributes in a model file."""

import inspect
import math
from collections.abc import Container, Iterable
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from fastmlp.io._formats.model_file import Saveable, Tensors, check_known, pack_json, unpack_json

_PARTS = ("settings", "fitted")
_BUILT_IN = {"float": float, "tuple": tuple, "dict": dict}


@cache  # each call to partial_fit asks this of every attribute
def is_fitted_name(name: str, private: tuple[str, ...]) -> bool:
    """Return whether `name` is that of a public fitted attribute, or among the `private` ones."""
    return name in private or (name.endswith("_") and not name.startswith("_"))


def check_fitted(names: Iterable[str], private: Container[str]) -> None:
    """Refuse unknown private attributes. A public one may be the user's own, so it is kept."""
    check_known((name for name in names if not is_fitted_name(name, ())), private, "part")


class SavedEstimator(Saveable):
    """Saves the attributes that end in an underscore, and those named in `_also_saved`."""

    _also_saved: ClassVar[tuple[str, ...]] = ()

    def _check_loaded(self) -> None:
        """Raise ValueError if the fitted attributes disagree with each other."""

    def _attribute_to_plain(self, name: str) -> Any:
        """Return a setting or fitted attribute as plain data."""
        return getattr(self, name)

    @classmethod
    def _attributes_from_plain(cls, fitted: dict[str, Any]) -> dict[str, Any]:
        """Return the fitted attributes that this plain data stands for."""
        return fitted

    def _to_plain(self) -> tuple[dict[str, Any], Tensors]:
        tensors: Tensors = {}
        settings = inspect.signature(self._library_class()).parameters
        extra = inspect.signature(type(self)).parameters.keys() - settings.keys()
        if added := sorted(extra & vars(self).keys()):
            raise ValueError(f"a model file cannot hold the subclass's own {added[0]}; use pickle")
        fitted = [name for name in vars(self) if is_fitted_name(name, self._also_saved)]
        state = {
            part: {name: _encode(self._attribute_to_plain(name), name, tensors) for name in names}
            for part, names in (("settings", settings), ("fitted", fitted))
        }
        return state, tensors

    @classmethod
    def _from_plain(cls, state: dict[str, Any], tensors: Tensors) -> Self:
        settings, fitted = read_parts(state, tensors)
        check_known(settings, inspect.signature(cls._library_class()).parameters, "setting")
        fitted = cls._attributes_from_plain(fitted)
        check_fitted(fitted, cls._also_saved)
        loaded: Self = cls.__new__(cls)
        cls._library_class().__init__(loaded, **settings)
        vars(loaded).update(fitted)
        if fitted:
            loaded._check_loaded()
        return loaded


def read_parts(state: dict[str, Any], tensors: Tensors) -> list[dict[str, Any]]:
    """Return the settings and the fitted attributes in an estimator's file, as plain data."""
    check_known(state, _PARTS, "part")
    return [{name: _decode(value, tensors) for name, value in state[p].items()} for p in _PARTS]


def fields_to_plain(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields. Unlike ``asdict``, this copies no array."""
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def fields_from_plain(kind: Any, plain: dict[str, Any]) -> Any:
    """Undo `fields_to_plain`."""
    check_known(plain, kind.__dataclass_fields__, f"{kind.__name__} field")
    return kind(**plain)


def _encode(value: Any, name: str, tensors: Tensors) -> Any:
    """Return JSON. What JSON lacks becomes an object with one key, and arrays go to `tensors`."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        items = [_encode(item, f"{name}.{k}", tensors) for k, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": _encode([list(pair) for pair in value.items()], name, tensors)}
    if isinstance(value, np.random.RandomState):
        return {"random": _encode(value.get_state(legacy=False), name, tensors)}
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        transposed = value.ndim == 2 and not value.flags.c_contiguous and value.flags.f_contiguous
        tensors[name] = value.T if transposed else value
        return {"transposed" if transposed else "tensor": name}
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "UO":
        tensors[name] = pack_json(_encode(value.tolist(), name, tensors))
        return {"strings" if value.dtype.kind == "U" else "objects": name}
    raise ValueError(
        f"a model file holds only plain data, and {name.partition('.')[0]} holds a "
        f"{type(value).__name__}; use pickle"
    )


def _decode(saved: Any, tensors: Tensors) -> Any:
    if isinstance(saved, list):
        return [_decode(item, tensors) for item in saved]
    if not isinstance(saved, dict):
        return saved
    ((kind, body),) = saved.items()
    if kind in ("tensor", "transposed"):
        return tensors[body] if kind == "tensor" else tensors[body].T
    if kind in ("strings", "objects"):
        items = _decode(unpack_json(tensors[body]), tensors)
        return np.array(items, str) if kind == "strings" else np.fromiter(items, object)
    if kind == "random":
        random = np.random.RandomState()
        random.set_state(_decode(body, tensors))
        return random
    check_known([kind], _BUILT_IN, "kind of value")
    return _BUILT_IN[kind](_decode(body, tensors))
