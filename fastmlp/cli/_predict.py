"""Label new text with a trained model: a line of output, or a row of a table, for each text."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from fastmlp import workflows
from fastmlp._util.display import printable, reading_lines
from fastmlp.cli._flags import add_table_arguments, options_of
from fastmlp.cli._output import is_stdout, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train, or a fastText classifier")
    about = "files, folders or globs (default: standard input)"
    add("files", nargs="*", default=["-"], metavar="FILE", help=about)
    about = "write the input's columns and the answers to a .csv, .tsv, .jsonl or .parquet file"
    add("-o", "--output", metavar="FILE", help=about)
    about = "for an output with another name, or -"
    add("--output-format", choices=["csv", "tsv", "jsonl", "parquet"], help=about)
    about = "a text a line; a table; or a token a line (default: by the file)"
    add("--format", choices=["lines", "table", "conll"], help=about)
    add_table_arguments(parser)
    about = "give the K likeliest labels and their probabilities"
    add("-k", "--top-k", type=int, metavar="K", help=about)
    about = "leave out labels and spans that have a lower probability"
    add("--min-confidence", type=float, metavar="P", help=about)
    add("--explain", action="store_true", help="also give the words that mattered most")
    add("--encoding", default="utf-8", help="of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")


def _print_answers(args: argparse.Namespace, options: dict[str, Any]) -> None:
    for batches, reading in workflows.predictions(args.model, args.files, **options):
        for answers in batches:
            for answer in answers:
                if args.json:
                    print(json.dumps(answer.result))
                else:
                    for fields in answer.lines:
                        print("\t".join(printable(str(field)) for field in fields))
            sys.stdout.flush()
        if reading and not args.json:
            print(printable(f"Read {reading}"), file=sys.stderr)


def _write_table(args: argparse.Namespace, options: dict[str, Any]) -> None:
    result = workflows.predict_files(args.model, args.files, **options)
    path, columns = result["output"], ", ".join(result["columns"])
    lines = [
        *reading_lines(result["read"]),
        f"Wrote {result['rows']:,} rows to {path}, with {columns}",
    ]
    if n_guarded := result.get("guarded_cells"):
        lines.append(
            f"Put ' before {n_guarded:,} cells that a spreadsheet would run as formulas; "
            ".jsonl and .parquet keep such values as they are"
        )
    with redirect_stdout(sys.stderr if is_stdout(path) else sys.stdout):
        show(args.json, result, lines)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args, "model", "files")
    if args.output:
        _write_table(args, options)
    elif args.output_format:
        raise ValueError("--output-format needs -o")
    else:
        _print_answers(args, options)
