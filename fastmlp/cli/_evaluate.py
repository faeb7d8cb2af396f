"""Score a trained model on labelled data, or vectors on analogies, word pairs or sequences."""

import argparse
from typing import Any

from fastmlp import workflows
from fastmlp.cli._flags import (
    add_data_arguments,
    add_log_arguments,
    add_vectors_argument,
    options_of,
)
from fastmlp.cli._output import show, show_report

_VECTOR_FLAGS = ("restrict_vocab", "case_sensitive")
_SEQUENCE_FLAGS = ("group", "order", "sequences", "k")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_vectors_argument(parser, "MODEL", "a model from fastmlp train or fastText, or word vectors")
    add = parser.add_argument
    about = "labelled data; for vectors, analogies, rated word pairs, sequences or an event log"
    add("files", nargs="+", metavar="FILE", help=about)
    add_data_arguments(parser)
    about = "use only the N most frequent words (default: 300000)"
    add("--restrict-vocab", type=int, metavar="N", help=about)
    add(
        "--case-sensitive", action="store_true", default=None, help="match words exactly as written"
    )
    add("--workers", type=int, metavar="N", help="threads for a model (default: every usable core)")
    add_log_arguments(parser)
    about = "Score vectors by how often the next item is among the nearest to the one before."
    add = parser.add_argument_group("hit rate", about).add_argument
    about = "each line is a held-out sequence; an event log takes --group instead"
    add("--sequences", action="store_true", default=None, help=about)
    add("-k", type=int, metavar="N", help="how many nearest items count (default: 10)")


def _show_scores(as_json: bool, results: list[dict[str, Any]]) -> None:
    """Print the results of `score_vectors`."""
    lines = []
    for result in results:
        if result["kind"] == "analogies":
            scores = f"accuracy {result['accuracy']:.3f}"
        else:
            scores = f"Spearman {result['spearman']:.3f}, Pearson {result['pearson']:.3f}"
        known = "{scored:,} of {total:,} {kind} with known words".format_map(result)
        lines.append(f"{result['file']}: {scores} on the {known}")
    show(as_json, results, lines)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args, "vectors", "files")
    if options.keys() & _SEQUENCE_FLAGS or workflows.holds_predictor(args.vectors):
        if options.keys() & _VECTOR_FLAGS:
            raise ValueError(
                "--case-sensitive and --restrict-vocab are for analogies and word pairs"
            )
        show_report(args.json, workflows.evaluate(args.vectors, args.files, **options))
        return
    for name in options.keys() - {*_VECTOR_FLAGS, "encoding", "errors", "workers"}:
        needed = "--group or --sequences, or " if name == "text" else ""
        raise ValueError(f"--{name.replace('_', '-')} needs {needed}a model from fastmlp train")
    options = {name: options[name] for name in options.keys() & {*_VECTOR_FLAGS, "encoding"}}
    _show_scores(args.json, workflows.score_vectors(args.vectors, args.files, **options))
