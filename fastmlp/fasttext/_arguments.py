"""The names and checks that the binding's functions share."""

import functools
import os
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NoReturn, ParamSpec, TypeVar

from fastmlp._util.checks import check_integer
from fastmlp.io._files.text import PathLike

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ALIASES = {
    "min_count": "minCount",
    "word_ngrams": "wordNgrams",
    "lr_update_rate": "lrUpdateRate",
    "label_prefix": "label",
    "pretrained_vectors": "pretrainedVectors",
}


class loss_name(StrEnum):
    """The losses. Each is also its own name, as a string."""

    hs = "hs"
    ns = "ns"
    softmax = "softmax"
    ova = "ova"


class model_name(StrEnum):
    """The kinds of model. Each is also its own name, as a string."""

    cbow = "cbow"
    skipgram = "skipgram"
    supervised = "supervised"


def with_aliases(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let a function take the binding's second names, such as min_count for minCount."""

    @functools.wraps(function)
    def renamed(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        for alias in _ALIASES.keys() & kwargs.keys():
            if (name := _ALIASES[alias]) in kwargs:
                raise TypeError(f"{alias} is another name for {name}; give only one of them")
            kwargs[name] = kwargs.pop(alias)
        return function(*args, **kwargs)

    return renamed


def check_string(name: str, value: object) -> str:
    """Return `value`, which is a str."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not the {type(value).__name__} {value!r:.40}")
    return value


def check_path(name: str, value: Any) -> PathLike:
    """Return `value`, which is a path."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a str or a path, not {value!r:.40}")
    return value


def progress_of(verbose: object) -> bool | None:
    """Return whether to draw a progress bar. None draws one on a terminal or in a notebook."""
    level = verbose if isinstance(verbose, bool) else check_integer("verbose", verbose, 0)
    return None if level > 1 else False


def refuse_line_break(place: str) -> NoReturn:
    """Raise the error for a text of several lines."""
    raise ValueError(f"{place} must be one line; replace each '\\n' with a space")


def decoded(entries: list[bytes], errors: str) -> list[str]:
    """Return words or labels as strings, given the binding's `on_unicode_error`."""
    try:
        return [entry.decode("utf-8", errors) for entry in entries]
    except UnicodeDecodeError as error:
        error.reason += "; pass on_unicode_error='replace' to a method such as get_words or predict"
        raise
