"""Train a classifier, regressor or tagger, and score it on held-out data."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import Any

import fastmlp
from fastmlp.cli._flags import add_data_arguments, options_of
from fastmlp.cli._output import show_report

_NUMBER: dict[str, Any] = {"type": float, "metavar": "X"}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_LENGTHS: dict[str, Any] = {"type": int, "nargs": 2, "metavar": ("MIN", "MAX")}
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
# These are passed on only when given, so the defaults live in the models alone.
_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--features": ("of a text model (default: tfidf)", {"choices": ["tfidf", "embeddings"]}),
    "--word-ngrams": ("the shortest and longest, or 0 0 for none", _LENGTHS),
    "--char-ngrams": ("the shortest and longest, or 0 0 for none", _LENGTHS),
    "--lowercase": ("whether character n-grams ignore case and line breaks", _SWITCH),
    "--linear": ("whether a linear model is blended with the network", _SWITCH),
    "--max-features": ("the most terms in a text model", _COUNT),
    "--embeddings": ("word vectors, or a pretrained model's name or folder", {"metavar": "NAME"}),
    "--freeze-embeddings": ("do not tune them", {"action": "store_true"}),
    "--teacher": ("a sentence encoder that helps with --unlabeled", {"metavar": "NAME"}),
    "--vector-size": ("of embeddings that are learned", _COUNT),
    "--pooling": ("how a text's embeddings are combined", {"choices": ["mean", "sum"]}),
    "--hidden": ("units in each hidden layer", _COUNT | {"nargs": "*"}),
    "--dropout": ("the fraction of hidden units dropped in training", _NUMBER),
    "--input-dropout": ("the fraction of terms dropped in training", _NUMBER),
    "--alpha": ("the L2 penalty", _NUMBER),
    "--learning-rate": ("the first learning rate", _NUMBER),
    "--batch-size": ("texts or tokens in a step", _COUNT),
    "--epochs": ("the most passes over the data", _COUNT),
    "--early-stopping": ("whether validation rows choose the epochs", _SWITCH),
    "--validation-fraction": ("the fraction of a text model's rows that validate", _NUMBER),
    "--class-weight": ("weigh rare classes up", {"choices": ["balanced"]}),
    "--soft-labels": (
        "the label columns hold probabilities or votes, of one class a text or of several labels",
        {"choices": ["exclusive", "independent"]},
    ),
    "--crf": ("whether a tagger learns transitions", _SWITCH),
    "--window": ("tokens that a tagger sees on each side", _COUNT),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "a table, fastText lines, CoNLL, annotated spans, a folder, a glob, or -"
    add("data", nargs="+", metavar="DATA", help=about)
    add("-o", "--output", required=True, metavar="FILE", help="where to save the model")
    add("--task", choices=["classify", "regress", "tag"], help="default: inferred from the data")
    add_data_arguments(parser)
    add("--weight", metavar="COLUMN", help="the column with each text's weight in training")
    for flag, what in (("--numeric", "numbers"), ("--categorical", "categories")):
        about = f"a column of {what} to learn from beside the text; repeat it, or use commas"
        add(flag, action="append", metavar="COLUMN", help=about)
    add("--encoding", default="utf-8", help="of the data (default: utf-8)")
    about = "texts without labels to learn from too: lines, or tables with the same text columns"
    add("--unlabeled", nargs="+", action="extend", metavar="FILE", help=about)
    held = parser.add_mutually_exclusive_group()
    held.add_argument(
        "--holdout",
        type=float,
        default=0.2,
        metavar="X",
        help="the fraction to score on (default: 0.2)",
    )
    held.add_argument("--test", metavar="FILE", help="score on this file, and hold nothing out")
    add(
        "--no-refit", action="store_true", help="save the scored model, not one trained on all rows"
    )
    about = "compress a text model to at most so many megabytes"
    add("--max-mb", type=float, metavar="MB", help=about)
    settings = parser.add_argument_group("settings", "Each has a default that suits the data.")
    for flag, (about, options) in _SETTINGS.items():
        settings.add_argument(flag, default=None, help=about, **options)
    about = "with --workers 1, a seed repeats a run (default: 0)"
    add("--seed", type=int, default=0, metavar="N", help=about)
    add("--workers", type=int, metavar="N", help="threads (default: every usable core)")
    add("-q", "--quiet", action="store_true", help="show no progress")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args)
    for name in {"word_ngrams", "char_ngrams"} & options.keys():
        options[name] = tuple(options[name]) if any(options[name]) else None
    # The losses of each epoch are progress, and no part of the result.
    with redirect_stdout(sys.stderr):
        _, report = fastmlp.train(**options)
    show_report(args.json, report)
