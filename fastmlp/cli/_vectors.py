"""The VECTORS argument that several commands take."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmlp.embeddings import KeyedVectors


def add_vectors_argument(
    parser: argparse.ArgumentParser,
    name: str = "VECTORS",
    what: str = "a vector file or a model file",
) -> None:
    """Add the argument."""
    parser.add_argument("vectors", metavar=name, help=what)
    parser.add_argument("--encoding", default="utf-8", help="of the files read (default: utf-8)")


def load_vectors(args: argparse.Namespace) -> "KeyedVectors":
    """Open the vectors, telling the format from the content."""
    from fastmlp.embeddings._opening import open_vectors

    return open_vectors(args.vectors, args.encoding)
