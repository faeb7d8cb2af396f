"""Lets classes share part of a docstring."""

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

Documented = TypeVar("Documented", bound=type)


def document(parts: Mapping[str, str]) -> Callable[[Documented], Documented]:
    """Return a decorator that fills in each line ``{name}`` of a class's docstring."""

    def fill(cls: Documented) -> Documented:
        cls.__doc__ = re.sub(
            rf"( *)\{{({'|'.join(parts)})\}}",
            lambda found: textwrap.indent(parts[found[2]], found[1]),
            cls.__doc__ or "",
        )
        return cls

    return fill
