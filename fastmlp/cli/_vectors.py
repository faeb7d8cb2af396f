"""The VECTORS argument that several commands take."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmlp.embeddings import KeyedVectors


def add_vectors_argument(parser: argparse.ArgumentParser) -> None:
    """Add the argument."""
    parser.add_argument("vectors", metavar="VECTORS", help="a vector file or a model file")
    parser.add_argument("--encoding", default="utf-8", help="of the files read (default: utf-8)")


def load_vectors(args: argparse.Namespace) -> "KeyedVectors":
    """Open the vectors, telling the format from the content."""
    from fastmlp.embeddings import KeyedVectors, Word2Vec
    from fastmlp.io._model_file import is_model_file, saved_class_name

    if not is_model_file(args.vectors):
        return KeyedVectors.load_word2vec_format(args.vectors, encoding=args.encoding)
    if saved_class_name(args.vectors) == "Word2Vec":
        return Word2Vec.load(args.vectors).wv
    return KeyedVectors.load(args.vectors)
