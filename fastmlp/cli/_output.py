"""What the commands print."""

import json
import os
from collections.abc import Iterable
from typing import Any

from fastmlp._display import printable as printable
from fastmlp._display import reading_lines as reading_lines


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
