"""Train a classifier, regressor or tagger, and score it on held-out data."""

import argparse
import sys
from contextlib import redirect_stdout
from typing import Any

import fastmlp
from fastmlp.cli._flags import Numbers, add_data_arguments, options_of
from fastmlp.cli._output import show_report

_NUMBER: dict[str, Any] = {"type": float, "metavar": "X"}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_LENGTHS: dict[str, Any] = {"type": int, "nargs": 2, "metavar": ("MIN", "MAX")}
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
# These are passed on only when given, so the defaults live in the models alone.
_SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--features": (
        "what a text model reads: n-grams, or pooled word embeddings (default: tfidf)",
        {"choices": ["tfidf", "embeddings"]},
    ),
    "--word-ngrams": ("the range of word n-gram lengths, or 0 0 for none", _LENGTHS),
    "--char-ngrams": ("the range of character n-gram lengths, or 0 0 for none", _LENGTHS),
    "--lowercase": ("whether character n-grams ignore case and line breaks", _SWITCH),
    "--linear": ("whether a linear model is blended with the network", _SWITCH),
    "--max-features": ("the maximum number of terms in a text model", _COUNT),
    "--embeddings": (
        "pretrained embeddings to add: a file of word vectors, or a model's name or folder",
        {"metavar": "NAME"},
    ),
    "--freeze-embeddings": ("do not update --embeddings in training", {"action": "store_true"}),
    "--teacher": (
        "a sentence encoder that helps to guess the labels of the --unlabeled texts",
        {"metavar": "NAME"},
    ),
    "--vector-size": ("the length of embeddings that are learned from scratch", _COUNT),
    "--pooling": ("how a text's embeddings are combined", {"choices": ["mean", "sum"]}),
    "--hidden": (
        "the number of units in each hidden layer",
        {"type": Numbers(int), "metavar": "[N ...]"},
    ),
    "--dropout": (
        "the fraction of hidden units dropped in training, or one fraction for each hidden layer",
        {"type": Numbers(float, below=1), "metavar": "X..."},
    ),
    "--input-dropout": ("the fraction of inputs dropped in training", _NUMBER),
    "--alpha": ("the strength of the L2 penalty", _NUMBER),
    "--learning-rate": ("the initial learning rate", _NUMBER),
    "--batch-size": ("the number of texts in a batch, or of tokens for a tagger", _COUNT),
    "--epochs": ("the maximum number of passes over the data", _COUNT),
    "--early-stopping": ("whether to choose the number of epochs on validation rows", _SWITCH),
    "--validation-fraction": ("the fraction of a text model's rows used for validation", _NUMBER),
    "--class-weight": ("give rare classes more weight", {"choices": ["balanced"]}),
    "--soft-labels": (
        "read the label columns as probabilities or votes: exclusive if each text has one class, "
        "or independent if it can have several",
        {"choices": ["exclusive", "independent"]},
    ),
    "--crf": ("whether a tagger learns which tags follow each other, as a CRF", _SWITCH),
    "--window": ("the number of tokens that a tagger sees on each side", _COUNT),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = (
        "labelled data: tables, fastText's labelled lines, CoNLL files or annotated spans. Give "
        "files, folders, globs, or - for standard input"
    )
    add("data", nargs="+", metavar="DATA", help=about)
    add("-o", "--output", required=True, metavar="FILE", help="where to save the model")
    about = "the kind of model to train (default: inferred from the data)"
    add("--task", choices=["classify", "regress", "tag"], help=about)
    add_data_arguments(parser)
    add("--weight", metavar="COLUMN", help="the column with each text's weight in training")
    for flag, what in (("--numeric", "numbers"), ("--categorical", "categories")):
        about = f"a column of {what} to learn from too; for several, repeat it or use commas"
        add(flag, action="append", metavar="COLUMN", help=about)
    add("--encoding", default="utf-8", help="the text encoding of the data (default: utf-8)")
    about = "unlabelled texts to learn from too: one on each line, or in the same table columns"
    add("--unlabeled", nargs="+", action="extend", metavar="FILE", help=about)
    held = parser.add_mutually_exclusive_group()
    held.add_argument(
        "--holdout",
        type=float,
        default=0.2,
        metavar="X",
        help="the fraction of rows to hold out for scoring, or 0 to skip scoring (default: 0.2)",
    )
    held.add_argument("--test", metavar="FILE", help="score on this file, and hold nothing out")
    about = "save the model that was scored, without training it on the held-out rows"
    add("--no-refit", action="store_true", help=about)
    about = "compress a text model to at most this many megabytes"
    add("--max-mb", type=float, metavar="MB", help=about)
    about = "These are optional. Most of the defaults are chosen to suit the data."
    settings = parser.add_argument_group("model settings", about)
    for flag, (about, options) in _SETTINGS.items():
        settings.add_argument(flag, default=None, help=about, **options)
    about = "the random seed; with --workers 1, the same seed gives the same model (default: 0)"
    add("--seed", type=int, default=0, metavar="N", help=about)
    add("--workers", type=int, metavar="N", help="number of threads (default: every usable core)")
    add("-q", "--quiet", action="store_true", help="show no progress")


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args)
    for name in {"word_ngrams", "char_ngrams"} & options.keys():
        options[name] = tuple(options[name]) if any(options[name]) else None
    if options.get("dropout") == ():
        raise argparse.ArgumentError(None, "--dropout needs a fraction, such as 0.2")
    if len(options.get("dropout", ())) == 1:
        (options["dropout"],) = options["dropout"]
    # The losses of each epoch are progress, and no part of the result.
    with redirect_stdout(sys.stderr):
        _, report = fastmlp.train(**options)
    show_report(args.json, report)
