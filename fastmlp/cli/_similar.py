"""List the words nearest to a word, or to an analogy such as king - man + woman."""

import argparse

from fastmlp import workflows
from fastmlp.cli._flags import add_vectors_argument, options_of
from fastmlp.cli._output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="words to add up; a lone - subtracts the next")
    add("-n", "--topn", type=int, default=10, metavar="N", help="default: 10")
    add("--restrict-vocab", type=int, metavar="N", help="search only the N most frequent words")
    add("--plot", metavar="FILE", help="draw the neighbourhood, as .png, .svg or .pdf")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    nearest = workflows.similar(**options_of(args))
    show(args.json, nearest, (f"{row['similarity']:.4f}  {row['word']}" for row in nearest))
