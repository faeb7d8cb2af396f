"""Write vectors in another format."""

import argparse

from fastmlp.cli._output import refuse_overwriting
from fastmlp.cli._vectors import VectorOutput, add_vectors_argument, load_vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    parser.add_argument("target", nargs="?", metavar="OUTPUT", help=VectorOutput.HELP)
    parser.add_argument("-o", "--output", metavar="FILE", help="the same as OUTPUT")
    VectorOutput.add_format_argument(parser)
    parser.add_argument("--limit", type=int, metavar="N", help="keep only the first N vectors")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    if (args.output is None) == (args.target is None):
        raise argparse.ArgumentError(None, "give either OUTPUT or -o")
    output = VectorOutput(args.output or args.target, args.format)
    refuse_overwriting(output.path, [args.vectors])
    vectors = load_vectors(args, args.limit)
    output.write(vectors)
    output.show(args.json, vectors, {}, [])
