"""Turn each text into a vector, for search and clustering."""

import argparse

from fastmlp import workflows
from fastmlp._util.display import reading_lines
from fastmlp.cli._flags import add_table_arguments, options_of
from fastmlp.cli._output import is_stdout, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "a pretrained model's name or folder, a file of word vectors, or a saved TextEncoder"
    add("embeddings", metavar="EMBEDDINGS", help=about)
    about = "the texts to encode: files, folders or globs (default: standard input)"
    add("files", nargs="*", default=["-"], metavar="FILE", help=about)
    about = "a .npy file for a matrix, or a .parquet file for the input's columns and the vectors"
    add("-o", "--output", required=True, metavar="FILE", help=about)
    about = "learn IDF weights and a mean vector to subtract, from the first 100,000 texts"
    add("--fit", action="store_true", help=about)
    about = "learn to imitate this sentence encoder, on the first 100,000 texts"
    add("--teacher", metavar="NAME", help=about)
    about = "also save the encoder, so that later queries can be encoded in the same way"
    add("--save-encoder", metavar="FILE", help=about)
    about = "read the input as a text on each line, or as a table (default: detected)"
    add("--format", choices=["lines", "table"], help=about)
    add_table_arguments(parser)
    add("--encoding", default="utf-8", help="the text encoding of the files (default: utf-8)")
    add("--workers", type=int, metavar="N", help="number of threads (default: every usable core)")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    if is_stdout(args.output):
        raise ValueError(f"end {args.output} in .npy or .parquet")
    result = workflows.encode_files(**options_of(args))
    wrote = "Wrote {rows:,} vectors of size {vector_size} to {output}".format_map(result)
    lines = [*reading_lines(result["read"]), wrote]
    if "agreement" in result:
        lines.append(f"Agreement with the teacher on held-out texts: {result['agreement']:.3f}")
    show(args.json, result, lines)
