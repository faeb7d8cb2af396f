"""List the words nearest to a word, or to an analogy such as king - man + woman."""

import argparse
import re
from collections.abc import Container
from itertools import chain

from fastmlp.cli._output import show
from fastmlp.cli._plot import check_plot, plot_neighbourhood
from fastmlp.cli._vectors import add_vectors_argument, load_vectors

Terms = list[tuple[str | int, int]]  # keys, with their signs

_SIGNS = {"+": 1, "-": -1, "\u2212": -1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    add = parser.add_argument
    add("words", nargs="+", metavar="WORD", help="words to add up; a lone - subtracts the next")
    add("-n", "--topn", type=int, default=10, metavar="N", help="default: 10")
    add("--restrict-vocab", type=int, metavar="N", help="search only the N most frequent words")
    add("--plot", metavar="FILE", help="draw the neighbourhood, as .png, .svg or .pdf")


def _terms(words: list[str], keys: Container[str | int]) -> Terms:
    """Return the query's keys with their signs. It may have come in quotes, as one argument."""
    if len(words) == 1 and words[0] not in keys and _SIGNS.keys() & words[0].split():
        words = words[0].split()
    terms: Terms = []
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


def _tokenized(terms: Terms, keys: Container[str | int], path: str) -> Terms:
    """Cut unknown words as the text was cut, if the file is a model that says how that was."""
    from fastmlp.io._model_file import is_model_file, saved_state
    from fastmlp.text._corpus import Corpus

    if all(word in keys for word, _ in terms) or not is_model_file(path):
        return terms
    if not (state := saved_state(path)).get("settings", {}).get("tokenize"):
        return terms
    found, joiners = Terms(), state.get("keep_joiners", False)
    for word, sign in terms:
        corpus = Corpus(iter([str(word)]), tokenize=True, keep_joiners=joiners, progress=False)
        tokens = [word] if word in keys else list(chain.from_iterable(corpus)) or [word]
        phrase = "_".join(map(str, tokens))
        found += [(token, sign) for token in ([phrase] if phrase in keys else tokens)]
    return found


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp.io._paths import check_outputs

    if args.plot:
        check_plot(args.plot, args.topn)
        check_outputs([args.plot], models=[args.vectors])
    vectors = load_vectors(args)
    terms = _tokenized(_terms(args.words, vectors.key_to_index), vectors.key_to_index, args.vectors)
    nearest = vectors.most_similar(terms, topn=args.topn, restrict_vocab=args.restrict_vocab)
    if args.plot:
        given = [key for key, _ in terms]
        plot_neighbourhood(args.plot, " ".join(args.words), vectors, given, nearest)
    show(
        args.json,
        [{"word": key, "similarity": cosine} for key, cosine in nearest],
        (f"{cosine:.4f}  {key}" for key, cosine in nearest),
    )
