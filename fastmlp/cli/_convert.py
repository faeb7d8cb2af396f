"""Write vectors in another format, or a gensim model as a model file."""

import argparse
import sys
from contextlib import redirect_stdout

from fastmlp.cli._output import refuse_overwriting, show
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
    from fastmlp import load
    from fastmlp.io._model_file import is_gensim_file, is_model_file

    if (args.output is None) == (args.target is None):
        raise argparse.ArgumentError(None, "give either OUTPUT or -o")
    output = VectorOutput(args.output or args.target, args.format)
    refuse_overwriting(output.path, [args.vectors])
    keeps_model = {"model": is_gensim_file, "fasttext": is_model_file}.get(str(output.format))
    if args.limit is None and keeps_model and keeps_model(args.vectors):
        output.write(model := load(args.vectors))
        result = {"output": output.path, "format": output.format, "class": type(model).__name__}
        with redirect_stdout(sys.stderr if output.is_stdout else sys.stdout):
            return show(args.json, result, [f"Wrote the whole {result['class']} to {output.path}"])
    vectors = load_vectors(args, args.limit)
    output.write(vectors)
    output.show(args.json, vectors, {}, [])
