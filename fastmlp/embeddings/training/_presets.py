"""Named sets of Word2Vec defaults."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

from fastmlp._checks import check_choice

Arguments = ParamSpec("Arguments")

PRESETS: dict[str | None, dict[str, Any]] = {
    None: {},
    "fast": {
        "alpha": 0.05,
        "window": 8,
        "sample": 3e-4,
        "ns_exponent": 0.6,
        "add_outputs": True,
    },
}


def with_presets(init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Fill in the arguments left out. Only here can they be told from ones equal to the default."""

    @functools.wraps(init)
    def filled_in(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if preset := PRESETS[check_choice("preset", kwargs.get("preset"), tuple(PRESETS))]:
            given = inspect.signature(init).bind(*args, **kwargs).arguments
            kwargs.update({name: value for name, value in preset.items() if name not in given})
        init(*args, **kwargs)

    return filled_in
