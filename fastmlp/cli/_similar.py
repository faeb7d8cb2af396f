"""List the words nearest to a word, or to an analogy such as king - man + woman."""

import argparse
from contextlib import redirect_stdout

from fastmlp import workflows
from fastmlp.cli._flags import add_vectors_argument, options_of
from fastmlp.cli._output import guarded_lines, report_stream, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    add = parser.add_argument
    about = "words to add up; a lone - subtracts the next"
    add("words", nargs="*", default=[], metavar="WORD", help=about)
    add("-n", "--topn", type=int, default=10, metavar="N", help="default: 10")
    add("--restrict-vocab", type=int, metavar="N", help="search only the N most frequent words")
    add("--plot", metavar="FILE", help="draw the neighbourhood, as .png, .svg or .pdf")
    add = parser.add_argument_group("a table of neighbours").add_argument
    add("--all", action="store_true", help="find the neighbours of every key, in place of WORD")
    add("-o", "--output", metavar="FILE", help=".csv, .tsv, .jsonl or .parquet")
    about = "for an output with another name, or - for standard output"
    add("--output-format", choices=["csv", "tsv", "jsonl", "parquet"], help=about)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    if args.all:
        _write_table(args)
        return
    if args.output or args.output_format:
        raise argparse.ArgumentError(None, "-o and --output-format need --all")
    if not args.words:
        raise argparse.ArgumentError(None, "give a WORD, or --all")
    nearest = workflows.similar(**options_of(args, "all"))
    show(args.json, nearest, (f"{row['similarity']:.4f}  {row['word']}" for row in nearest))


def _write_table(args: argparse.Namespace) -> None:
    if args.words or args.plot:
        raise argparse.ArgumentError(None, "--all takes no WORD and no --plot")
    if not args.output:
        raise argparse.ArgumentError(None, "--all needs -o FILE")
    stream = report_stream(args.output)
    result = workflows.write_neighbours(**options_of(args, "all", "words"))
    lines = ["Wrote {rows:,} neighbours of {keys:,} keys to {output}".format_map(result)]
    if result["skipped"]:
        lines.append(f"{result['skipped']:,} keys have no neighbours, and so no rows")
    lines += guarded_lines(result)
    with redirect_stdout(stream):
        show(args.json, result, lines)
