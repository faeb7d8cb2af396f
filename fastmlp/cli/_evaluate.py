"""Score word vectors on lists of analogies or of rated word pairs."""

import argparse
from typing import TYPE_CHECKING, Any

from fastmlp.cli._output import show
from fastmlp.cli._vectors import add_vectors_argument, load_vectors

if TYPE_CHECKING:
    from fastmlp.embeddings import KeyedVectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="four words a line, or two words and a rating")
    add(
        "--restrict-vocab",
        type=int,
        default=300000,
        metavar="N",
        help="use only the N most frequent words (default: 300000)",
    )
    add("--case-sensitive", action="store_true", help="match words exactly as written")


def _score(vectors: "KeyedVectors", path: str, args: argparse.Namespace) -> tuple[Any, str]:
    """Return one file's result, as data and as a line."""
    from fastmlp.io._evaluation_files import EvaluationList

    file = EvaluationList(path, args.encoding)
    scorer = vectors._scorer(args.restrict_vocab, not args.case_sensitive)
    scores: dict[str, Any]
    if file.holds_analogies():
        analogies = file.analogies()
        total = sum(len(questions) for _, questions in analogies)
        accuracy, sections = scorer.analogies(file.name, analogies, count_unknown=False)
        *counts, whole = (
            {
                "section": section["section"],
                "correct": len(section["correct"]),
                "scored": len(section["correct"]) + len(section["incorrect"]),
            }
            for section in sections
        )
        kind, scored = "analogies", whole["scored"]
        scores, summary = {"accuracy": accuracy, "sections": counts}, f"accuracy {accuracy:.3f}"
    else:
        pairs = file.word_pairs()
        pearson, spearman, unknown = scorer.word_pairs(file.name, pairs, count_unknown=False)
        kind, total, scored = "pairs", len(pairs), len(pairs) - unknown
        scores = {"spearman": float(spearman[0]), "pearson": float(pearson[0])}
        summary = f"Spearman {spearman[0]:.3f}, Pearson {pearson[0]:.3f}"
    result = {"file": path, "kind": kind, "total": total, "scored": scored, **scores}
    return result, f"{path}: {summary} on the {scored:,} of {total:,} {kind} with known words"


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    vectors = load_vectors(args)
    results, lines = zip(*(_score(vectors, path, args) for path in args.files), strict=True)
    show(args.json, list(results), lines)
