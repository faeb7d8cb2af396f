"""Write vectors in another format, or a whole model as a model file."""

import argparse
from contextlib import redirect_stdout

from fastmlp import workflows
from fastmlp.cli import _vectors
from fastmlp.cli._output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    _vectors.add_vectors_argument(parser)
    parser.add_argument("output", metavar="OUTPUT", help=_vectors.OUTPUT_HELP)
    _vectors.add_format_argument(parser)
    parser.add_argument("--limit", type=int, metavar="N", help="keep only the first N vectors")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    stream = _vectors.report_stream(args.output)
    result = workflows.convert(
        args.vectors, args.output, format=args.format, limit=args.limit, encoding=args.encoding
    )
    left_out = result["left_out"]
    lines = [f"Left out: {'; '.join(left_out)}"] if left_out else []
    if "class" in result:
        whole = "" if left_out else "whole "
        lines.append(f"Wrote the {whole}{result['class']} to {result['output']}")
    else:
        lines.append(_vectors.wrote_vectors(result))
    with redirect_stdout(stream):
        show(args.json, result, lines)
