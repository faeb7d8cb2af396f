"""The flags and printing that the commands on word vectors share."""

import argparse
import sys
from typing import Any, TextIO

from fastmlp.cli._output import is_stdout, show

OUTPUT_HELP = ".bin for word2vec binary, .txt or .vec for word2vec text, .model for a model file"


def add_vectors_argument(
    parser: argparse.ArgumentParser,
    name: str = "VECTORS",
    what: str = "a vector file or a model file",
) -> None:
    """Add the file to read, and its --encoding."""
    parser.add_argument("vectors", metavar=name, help=what)
    parser.add_argument("--encoding", default="utf-8", help="of the files read (default: utf-8)")


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    """Add --format, for a file of vectors to write."""
    parser.add_argument(
        "--format",
        choices=["binary", "text", "glove", "model", "fasttext"],
        help="for an output with another name; glove is text without the first line, and "
        "fasttext is fastText's .bin, for a model with subwords",
    )


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return a command's arguments for its workflow, whose parameters have the same names."""
    return {name: value for name, value in vars(args).items() if name not in ("command", "json")}


def report_stream(output: str) -> TextIO:
    """Return where to print. Ask before the output is written, since writing replaces the file."""
    return sys.stderr if output == "-" or is_stdout(output) else sys.stdout


def wrote_vectors(result: dict[str, Any]) -> str:
    """Return the line that says which vectors were written."""
    return "Wrote {words:,} vectors of size {vector_size} to {output}".format_map(result)


def show_scores(as_json: bool, results: list[dict[str, Any]]) -> None:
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
