"""What the commands print."""

import json
import math
import os
from collections.abc import Iterable
from typing import Any


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer the terminal."""
    # The joiners are not printable, but are part of words and emoji.
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def refuse_overwriting(output: str, inputs: Iterable[Any]) -> None:
    """Raise if writing `output` would replace one of the command's other files."""
    for file in map(str, inputs):
        if file == "-" or os.path.exists(file):
            same = os.path.isfile(output) and os.path.samestat(
                os.stat(output), os.stat(0 if file == "-" else file)
            )
        else:
            same = os.path.realpath(file) == os.path.realpath(output)
        if same:
            raise ValueError(f"{output} is one of the inputs or another output; name another file")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show(as_json: bool, result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON, or `lines` for people."""
    if as_json:
        print(json.dumps(_without_nan(result)))
    else:
        for line in lines:
            print(printable(line))
