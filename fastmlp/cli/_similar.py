"""List the words nearest to a word, or to an analogy such as king - man + woman."""

import argparse
import re
from collections.abc import Container

from fastmlp.cli._output import refuse_overwriting, show
from fastmlp.cli._plot import check_plot, plot_neighbourhood
from fastmlp.cli._vectors import add_vectors_argument, load_vectors

_SIGNS = {"+": 1, "-": -1, "\u2212": -1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="words to add up; a lone - subtracts the next")
    add("-n", "--topn", type=int, default=10, metavar="N", help="default: 10")
    add("--restrict-vocab", type=int, metavar="N", help="search only the N most frequent words")
    add("--plot", metavar="FILE", help="draw the neighbourhood, as .png, .svg or .pdf")


def _terms(words: list[str], keys: Container[str | int]) -> list[tuple[str | int, int]]:
    """Return the query's keys with their signs. It may have come in quotes, as one argument."""
    if len(words) == 1 and words[0] not in keys and _SIGNS.keys() & words[0].split():
        words = words[0].split()
    terms: list[tuple[str | int, int]] = []
    sign = None
    for word in words:
        if word in _SIGNS and sign is None and len(words) > 1:
            sign = _SIGNS[word]
            continue
        number = word not in keys and re.fullmatch("-?[0-9]{1,19}", word) and int(word) in keys
        terms.append((int(word) if number else word, sign or 1))
        sign = None
    if sign:
        raise ValueError(f"a word must follow the last {words[-1]}")
    return terms


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    if args.plot:
        check_plot(args.plot, args.topn)
        refuse_overwriting(args.plot, [args.vectors])
    vectors = load_vectors(args)
    terms = _terms(args.words, vectors.key_to_index)
    nearest = vectors.most_similar(terms, topn=args.topn, restrict_vocab=args.restrict_vocab)
    if args.plot:
        given = [key for key, _ in terms]
        plot_neighbourhood(args.plot, " ".join(args.words), vectors, given, nearest)
    show(
        args.json,
        [{"word": key, "similarity": cosine} for key, cosine in nearest],
        (f"{cosine:.4f}  {key}" for key, cosine in nearest),
    )
