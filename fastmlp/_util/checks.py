"""Argument checks whose errors name the argument."""

import math
import numbers
import warnings
from pathlib import Path
from sys import _getframe
from typing import TypeVar

from fastmlp._util.errors import ArgumentTypeError

Option = TypeVar("Option", bound=str | None)


def check_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int in low..high."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise ArgumentTypeError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if number < low or (high is not None and number > high):
        bounds = f"at least {low}" if high is None else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be {bounds}, not {number}")
    return number


def check_real(name: str, value: object, low: float, high: float = math.inf) -> float:
    """Return `value` as a finite float in low..high."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high):
        bounds = f"finite and at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}, not {number}")
    return number


def check_confidence(value: object, name: str = "min_confidence") -> float:
    """Return a probability."""
    return check_real(name, value, 0, 1)


def check_flag(name: str, value: object) -> bool:
    """Return `value`, which is a bool, 0 or 1, as a bool."""
    if value not in (0, 1):
        raise ValueError(f"{name} must be 0, 1, True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: tuple[Option, ...]) -> Option:
    """Return `value`, which is one of these strings or None."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[choices.index(value)]


def refuse(**given: object) -> None:
    """Raise for the first of a peer's unsupported arguments that is set."""
    for name, is_set in given.items():
        if is_set:
            raise NotImplementedError(f"fastmlp does not support {name}; leave it at its default")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into the package."""
    package = str(Path(__file__).parents[1])
    frame = _getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
