"""What the commands and the reports share in showing results to people."""

import re
from collections.abc import Iterable
from importlib.util import find_spec

# The control characters, the separators of lines, and what reorders the text after it.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_READINGS = 5


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def reading_lines(readings: Iterable[str]) -> list[str]:
    """Return the lines that say how the tables were read."""
    lines = [f"Read {reading}" for reading in readings]
    if len(lines) > _MOST_READINGS:
        n_more = len(lines) - _MOST_READINGS + 1
        lines[_MOST_READINGS - 1 :] = [f"Read {n_more:,} more (see --json)"]
    return lines


def can_draw() -> bool:
    """Return whether the plot extra is installed."""
    return find_spec("matplotlib") is not None


def check_drawing(option: str) -> None:
    """Refuse an option that draws if the plot extra is missing, before any long work."""
    if not can_draw():
        raise ModuleNotFoundError(f"{option} needs the plot extra, or pip install matplotlib")
