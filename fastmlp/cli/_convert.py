"""Write vectors in another format, or a whole model as a model file."""

import argparse
from contextlib import redirect_stdout

from fastmlp import workflows
from fastmlp.cli._flags import OUTPUT_HELP, add_format_argument, add_vectors_argument, options_of
from fastmlp.cli._output import report_stream, show, wrote_vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    parser.add_argument("output", metavar="OUTPUT", help=OUTPUT_HELP)
    add_format_argument(parser)
    parser.add_argument("--limit", type=int, metavar="N", help="keep only the first N vectors")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    stream = report_stream(args.output)
    result = workflows.convert(args.vectors, **options_of(args, "vectors"))
    left_out = result["left_out"]
    lines = [f"Left out: {'; '.join(left_out)}"] if left_out else []
    if "class" in result:
        whole = "" if left_out else "whole "
        lines.append(f"Wrote the {whole}{result['class']} to {result['output']}")
    else:
        lines.append(wrote_vectors(result))
    with redirect_stdout(stream):
        show(args.json, result, lines)
