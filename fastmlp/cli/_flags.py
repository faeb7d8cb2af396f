"""The arguments that several commands have."""

import argparse
import math
from typing import Any

OUTPUT_HELP = (
    ".bin for word2vec binary, .txt or .vec for word2vec text, .model for a model file, .parquet "
    "for a table, .npy for NumPy, or .tsv for TensorBoard's projector"
)
_CONFIDENCE_FLAGS = {
    "min_confidence": "also report the scores with this minimum",
    "precision": "find the minimum at which this fraction of the kept predictions are right",
    "recall": "find the minimum at which this fraction of the true labels are still predicted",
    "coverage": "find the minimum that keeps this fraction of the predictions",
}


class Numbers:
    """The type of a flag that takes any number of numbers, and may be followed by a file's name.

    With ``nargs="*"``, argparse would take that name for one more number. So the parser joins the
    words that `belongs` accepts into one value, which this converts to a tuple.
    """

    def __init__(self, kind: type, below: float = math.inf) -> None:
        self.kind, self.below = kind, below
        self.__name__ = kind.__name__  # for argparse's message about an invalid value

    def belongs(self, word: str, is_first: bool) -> bool:
        """Return whether a word is one of the flag's. After the first, a folder may be "2026"."""
        try:
            return max(map(float, word.split(","))) < self.below or is_first
        except ValueError:
            return False

    def __call__(self, joined: str) -> tuple[Any, ...]:
        """Return the numbers."""
        return tuple(map(self.kind, joined.replace(",", " ").split()))


def options_of(args: argparse.Namespace, *left_out: str) -> dict[str, Any]:
    """Return the flags that were given, as a workflow's keyword arguments."""
    ignored = ("command", "json", *left_out)
    return {k: value for k, value in vars(args).items() if value is not None and k not in ignored}


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that say how to read a table."""
    add = parser.add_argument_group(
        "tables", "These are detected from the file unless you give them."
    ).add_argument
    add("--text", action="append", metavar="COLUMN", help="the text column; repeat to join several")
    about = "the character between cells, or 'tab'; ' ' reads each line as a label and a text"
    add("--delimiter", metavar="C", help=about)
    about = "whether the first row holds the column names"
    add("--header", action=argparse.BooleanOptionalAction, help=about)
    add("--quotechar", metavar="C", help="the character that quotes a cell, or '' for none")
    add("--table", metavar="NAME", help="a workbook's sheet, or the JSON key that holds the rows")
    parser.add_argument(
        "--errors",
        choices=["strict", "replace", "ignore"],
        default="strict",
        help="what to do with bytes that are invalid in the encoding (default: strict)",
    )


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that make a table an event log."""
    about = "Each row is an event, and --text names its item. Repeat a flag for several columns."
    add = parser.add_argument_group("event logs", about).add_argument
    about = "rows with the same value here, such as a user's, form a sequence"
    add("--group", action="append", metavar="COLUMN", help=about)
    about = "numbers or times that sort each group (default: the order of the rows)"
    add("--order", action="append", metavar="COLUMN", help=about)


def add_feature_argument(parser: argparse.ArgumentParser) -> None:
    """Add the argument that says which columns of a CoNLL file a tagger sees."""
    about = "CoNLL columns that a tagger uses as features, such as 1, upos,feats or pos=1"
    parser.add_argument("--feature-columns", action="append", metavar="N", help=about)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that say how to read labelled data, and where to report."""
    add_table_arguments(parser)
    add = parser.add_argument
    about = "the label column; for several, repeat it or use commas"
    add("--label", action="append", metavar="COLUMN", help=about)
    add("--label-separator", metavar="S", help="the separator between labels in one cell")
    about = "the tag column of a CoNLL file: its position from 0, or its name"
    add("--column", metavar="N", help=about)
    add_feature_argument(parser)
    about = (
        "the unit of the spans' offsets: characters, utf-16 or utf-8. Append -lf, as in utf-16-lf, "
        "if a CR LF line ending counts as one unit"
    )
    add("--offsets", metavar="UNIT", help=about)
    add("--report", metavar="FILE", help="also write the report as an HTML page")
    about = (
        "A model can leave out the predictions whose probability is below a minimum. Give one of "
        "these flags to try a minimum, or to find the one that meets a goal."
    )
    choose = parser.add_argument_group("confidence", about).add_mutually_exclusive_group()
    for name, about in _CONFIDENCE_FLAGS.items():
        choose.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="P", help=about)
    about = "the folder for large temporary files (default: the system's temporary folder)"
    add("--cache-dir", metavar="DIR", help=about)


def add_vectors_argument(
    parser: argparse.ArgumentParser,
    name: str = "VECTORS",
    what: str = "a vector file or a model file",
) -> None:
    """Add the file to read, and its --encoding."""
    parser.add_argument("vectors", metavar=name, help=what)
    about = "the text encoding of the files that are read (default: utf-8)"
    parser.add_argument("--encoding", default="utf-8", help=about)


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    """Add --format, for a file of vectors to write."""
    parser.add_argument(
        "--format",
        choices=["binary", "text", "glove", "model", "fasttext", "parquet", "npy", "projector"],
        help="for an output with another name; glove is text without the first line, and "
        "fasttext is fastText's .bin, for a model with subwords",
    )
