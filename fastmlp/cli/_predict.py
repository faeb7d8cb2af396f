"""Label new text with a trained model, and print the predictions or write them to a table."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from fastmlp import workflows
from fastmlp._util.display import printable, reading_lines
from fastmlp.cli._flags import add_feature_argument, add_table_arguments, options_of
from fastmlp.cli._output import guarded_lines, is_stdout, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from fastmlp train, or a fastText classifier")
    about = "the texts to label: files, folders or globs (default: standard input)"
    add("files", nargs="*", default=["-"], metavar="FILE", help=about)
    about = (
        "write the input's columns and the predictions to a .csv, .tsv, .jsonl or .parquet file. "
        "A path that ends in / is a folder, which gets a file for each input; run the same "
        "command again to resume it"
    )
    add("-o", "--output", metavar="PATH", help=about)
    about = "the format to write, if the output's name does not show it or the output is a folder"
    add("--output-format", choices=["csv", "tsv", "jsonl", "parquet"], help=about)
    about = "read the input as a text on each line, a table, or CoNLL (default: detected)"
    add("--format", choices=["lines", "table", "conll"], help=about)
    add_table_arguments(parser)
    add_feature_argument(parser)
    about = "give the K most likely labels and their probabilities"
    add("-k", "--top-k", type=int, metavar="K", help=about)
    about = "leave out labels and spans whose probability is below P"
    add("--min-confidence", type=float, metavar="P", help=about)
    add("--explain", action="store_true", help="also give the words that affected the result most")
    about = "also give this label's probability; may be repeated"
    add("--probability", action="append", metavar="LABEL", help=about)
    about = (
        "keep only the rows where LABEL has a probability of at least LEAST, as in en:0.9; if "
        "repeated, a row needs to meet only one"
    )
    add("--keep", action="append", metavar="LABEL:LEAST", help=about)
    add("--prefix", metavar="TEXT", help="put this before the name of each added column")
    about = "split the files among N jobs, and run job I, counted from 1"
    add("--shard", metavar="I/N", help=about)
    about = "skip and count the rows that cannot be read, instead of stopping"
    add("--skip-bad-rows", action="store_true", help=about)
    add("--encoding", default="utf-8", help="the text encoding of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="number of threads (default: every usable core)")


def _skipped_lines(count: int, first: list[str]) -> list[str]:
    return [f"Skipped {count:,} bad row{'s' * (count != 1)}", *(f"  {error}" for error in first)]


def _print_answers(args: argparse.Namespace, options: dict[str, Any]) -> None:
    for batches, reading, bad_rows in workflows.predictions(args.model, args.files, **options):
        for answers in batches:
            for answer in answers:
                if args.json:
                    print(json.dumps(answer.result))
                else:
                    for fields in answer.lines:
                        print("\t".join(printable(str(field)) for field in fields))
            sys.stdout.flush()
        lines = [f"Read {reading}"] if reading and not args.json else []
        lines += _skipped_lines(bad_rows.count, bad_rows.first) if bad_rows.count else []
        for line in lines:
            print(printable(line), file=sys.stderr)


def _write_table(args: argparse.Namespace, options: dict[str, Any]) -> None:
    result = workflows.predict_files(args.model, args.files, **options)
    path, columns = result["output"], ", ".join(result["columns"])
    rows, lines = f"{result['rows']:,}", reading_lines(result["read"])
    if "dropped_rows" in result:
        rows += f" of {result['rows'] + result['dropped_rows']:,}"
    n_files = result.get("shards")
    files = "" if n_files is None else f"{n_files:,} file{'s' * (n_files != 1)} in "
    rows += " row" if result["rows"] + result.get("dropped_rows", 0) == 1 else " rows"
    lines.append(f"Wrote {rows} to {files}{path}" + f", with {columns}" * bool(columns))
    if n_before := result.get("finished_before"):
        lines.append(f"An earlier run had finished {n_before:,} of the files")
    if "bad_rows" in result:
        lines += _skipped_lines(result["bad_rows"], result["first_bad_rows"])
    lines += guarded_lines(result)
    with redirect_stdout(sys.stderr if is_stdout(path) else sys.stdout):
        show(args.json, result, lines)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args, "model", "files")
    if args.output:
        _write_table(args, options)
    elif args.output_format or args.prefix:
        raise ValueError(f"{'--prefix' if args.prefix else '--output-format'} needs -o")
    else:
        _print_answers(args, options)
