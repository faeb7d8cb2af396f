"""List the words nearest to a word."""

import argparse
import re

from fastmlp.cli._output import show
from fastmlp.cli._vectors import add_vectors_argument, load_vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    parser.add_argument("word", metavar="WORD")
    parser.add_argument("-n", "--topn", type=int, default=10, metavar="N", help="default: 10")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    vectors, word = load_vectors(args), args.word
    if word not in vectors.key_to_index:
        if re.fullmatch("-?[0-9]{1,19}", word) and int(word) in vectors.key_to_index:
            word = int(word)
        elif word.lower() in vectors.key_to_index:
            raise KeyError(f"{word!r} is not in the vocabulary, but {word.lower()!r} is")
    nearest = vectors.most_similar(word, topn=args.topn)
    show(
        args.json,
        [{"word": key, "similarity": cosine} for key, cosine in nearest],
        (f"{cosine:.4f}  {key}" for key, cosine in nearest),
    )
