"""Helpers for public names: their module, their lazy import, and shared parts of docstrings."""

import re
import textwrap
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeVar

Definition = TypeVar("Definition")


def public(definition: Definition) -> Definition:
    """Mark a class or function that users import from ``fastmlp``.

    Pickles record ``__module__``, so this keeps them valid when the defining file moves.
    """
    definition.__module__ = "fastmlp"
    return definition


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a package's ``__getattr__``, which imports each name from its module on first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name]}")
        return module if homes[name] == name else getattr(module, name)

    return find


def document(parts: Mapping[str, str]) -> Callable[[Definition], Definition]:
    """Return a decorator that fills in each line ``{name}`` of a docstring."""

    def fill(definition: Definition) -> Definition:
        definition.__doc__ = re.sub(
            rf"( *)\{{({'|'.join(parts)})\}}",
            lambda found: textwrap.indent(parts[found[2]], found[1]),
            definition.__doc__ or "",
        )
        return definition

    return fill
