"""What the commands print."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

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
        lines[_MOST_READINGS - 1 :] = [
            f"Read {len(lines) - _MOST_READINGS + 1:,} more (see --json)"
        ]
    return lines


def is_stdout(path: str) -> bool:
    """Return whether writing this file writes to standard output."""
    from fastmlp.io._replace import STDOUT

    return path == STDOUT or (os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(1)))


def show(as_json: bool, result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON, or `lines` for people."""
    if as_json:
        from fastmlp.io._tables.writing import without_nan

        print(json.dumps(without_nan(result)))
    else:
        for line in lines:
            print(printable(line))
