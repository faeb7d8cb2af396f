"""Makes a module say what to use in place of a peer's name that it lacks.

A module's ``__getattr__`` is not enough, because ``from module import name`` discards the message
of an AttributeError. If the module is a package, that statement first looks for a submodule of the
name, and an error from that search does reach the user. So the advice is given there too.
"""

import sys
from collections.abc import Mapping
from functools import partial
from typing import NoReturn

_ADVICE: dict[str, tuple[Mapping[str, str], str]] = {}


def explain_missing_names(module_name: str, advice: Mapping[str, str], otherwise: str = "") -> None:
    """Give `advice` for each of its names, and `otherwise` for any other public name."""
    names = vars(sys.modules[module_name])
    names["__getattr__"] = partial(_refuse_attribute, module_name)
    names.setdefault("__path__", [])  # This makes a plain module a package with no submodules.
    if not _ADVICE:
        sys.meta_path.append(_Refuser())
    _ADVICE[module_name] = advice, otherwise


def _message(module_name: str, name: str) -> str:
    advice, otherwise = _ADVICE[module_name]
    hint = "" if name.startswith("_") else advice.get(name, otherwise)
    return f"module {module_name!r} has no attribute {name!r}{'; ' if hint else ''}{hint}"


def _refuse_attribute(module_name: str, name: str) -> NoReturn:
    raise AttributeError(_message(module_name, name))


class _Refuser:
    """An import finder that comes after those of real files, and so sees only what is missing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        parent, _, child = name.rpartition(".")
        # After fastmlp.patch, one of our modules may be listed under the peer's name.
        module_name = getattr(sys.modules.get(parent), "__name__", None)
        if module_name in _ADVICE:
            # The import system would discard an error whose `name` is that of the submodule.
            raise ModuleNotFoundError(_message(module_name, child))
