"""What the commands print."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from fastmlp._util.display import printable


def is_stdout(path: str) -> bool:
    """Return whether writing this file writes to standard output."""
    if path == "/dev/stdout":
        return True
    return os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(1))


def show(as_json: bool, result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON, or `lines` for people."""
    if as_json:
        # JSON has no NaN or infinity, so those become null.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None)))
    else:
        for line in lines:
            print(printable(line))


def show_report(as_json: bool, report: Any) -> None:
    """Print a `Report`."""
    show(as_json, report.to_dict(), str(report).split("\n"))


def report_stream(output: str) -> TextIO:
    """Return where to print. Ask before the output is written, since writing replaces the file."""
    return sys.stderr if output == "-" or is_stdout(output) else sys.stdout


def wrote_vectors(result: dict[str, Any]) -> str:
    """Return the line that says which vectors were written."""
    line = "Wrote {words:,} vectors of size {vector_size} to {output}".format_map(result)
    return f"{line}, and their keys to {result['keys_output']}" if "keys_output" in result else line


def guarded_lines(result: dict[str, Any]) -> list[str]:
    """Return the line that says how many cells of a table got a quote, if any did."""
    if not (n_guarded := result.get("guarded_cells")):
        return []
    return [
        f"Put ' before {n_guarded:,} cells that a spreadsheet would run as formulas; "
        ".jsonl and .parquet keep such values as they are"
    ]
