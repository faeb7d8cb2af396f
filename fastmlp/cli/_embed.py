"""Train word vectors on text, or item vectors on an event log."""

import argparse
import os
import sys
import warnings
from contextlib import redirect_stdout
from typing import Any

from fastmlp import workflows
from fastmlp._util.display import reading_lines
from fastmlp.cli._flags import (
    OUTPUT_HELP,
    add_format_argument,
    add_log_arguments,
    add_table_arguments,
    options_of,
)
from fastmlp.cli._output import report_stream, show, wrote_vectors


def _window(text: str) -> int | str:
    if text == "all":
        return text
    try:
        return int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give a whole number or all, not {text!r}") from None


# These flags default to None, so that Word2Vec alone holds the defaults.
_SETTINGS: dict[str, tuple[Any, str]] = {
    "vector_size": (int, "length of each vector (default: 100)"),
    "window": (
        _window,
        "furthest context word, or all for the whole sentence (default: 5)",
    ),
    "negative": (int, "noise words for each prediction (default: 5)"),
    "min_count": (int, "drop rarer words (default: 5)"),
    "max_vocab_size": (int, "keep at most this many words"),
    "sample": (float, "subsample words above about this frequency; 0 for none (default: 0.001)"),
    "ns_exponent": (float, "power of the counts in the noise distribution (default: 0.75)"),
    "epochs": (int, "passes over the text (default: 5)"),
    "alpha": (float, "first learning rate (default: 0.025)"),
    "min_alpha": (float, "last learning rate (default: 0.0001)"),
    "seed": (int, "with --workers 1, a seed gives identical vectors (default: 1)"),
    "workers": (int, "threads (default: every usable core)"),
}
_SUBWORD_SETTINGS = {
    "min_n": "fewest characters in a subword (default: 3)",
    "max_n": "most characters in a subword (default: 6)",
    "bucket": "rows that subwords are hashed into (default: 2000000)",
}
# mpiexec gives the number of ranks in one of these, in MPICH and in Open MPI.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    about = "files with a sentence on each line, tables, folders, globs, - for stdin"
    add("inputs", nargs="+", metavar="TEXT", help=f"{about}, or one saved corpus")
    add("-o", "--output", required=True, metavar="FILE", help=OUTPUT_HELP)
    add_format_argument(parser)
    add("--preset", choices=["fast"], help="other defaults, for skip-gram's scores in less time")
    add("--sg", action="store_true", help="train skip-gram, not CBOW")
    add("--hs", action="store_true", help="add hierarchical softmax; alone with --negative 0")
    add("--loss", choices=["softmax"], help="train the exact softmax, for small vocabularies")
    add("--tokenize", action="store_true", help="take raw text: lower-case it, drop punctuation")
    for name, (kind, text) in _SETTINGS.items():
        add("--" + name.replace("_", "-"), type=kind, metavar="N", help=text)
    about = "write each word's input plus output vector"
    add("--add-outputs", action=argparse.BooleanOptionalAction, help=about)
    add("--no-shared-negatives", action="store_true", help="draw fresh noise words every time")
    add("--encoding", default="utf-8", help="of the text (default: utf-8)")
    add("--cache-dir", metavar="DIR", help="for the encoded text (default: the temporary folder)")
    add("-q", "--quiet", action="store_true", help="show no progress bars")
    add("--lines", action="store_true", help="learn whole lines, even of what looks like a table")
    add_table_arguments(parser)
    add_log_arguments(parser)
    add = parser.add_argument_group("phrases").add_argument
    add("--phrases", action="store_true", help="first join pairs such as new_york")
    add("--phrase-threshold", type=float, metavar="N", help="default: 10, or 0.5 for npmi")
    add("--phrase-scoring", choices=["default", "npmi"])
    add("--connector-words", metavar="LIST", help="'english', or words with commas between")
    add("--save-phrases", metavar="FILE", help="write the phrases, to join them in other text")
    add = parser.add_argument_group("subwords").add_argument
    add("--subwords", action="store_true", help="train FastText: a .model gives any word a vector")
    for name, text in _SUBWORD_SETTINGS.items():
        add("--" + name.replace("_", "-"), type=int, metavar="N", help=text)
    add = parser.add_argument_group("long runs").add_argument
    add("--save-corpus", metavar="FILE", help="write the encoded text, to give as TEXT next time")
    add("--checkpoint", metavar="FILE", help="written at intervals, and on Ctrl-C or SIGTERM")
    add("--checkpoint-seconds", type=float, metavar="N", help="the interval (default: 600)")
    add("--resume", action="store_true", help="go on from the checkpoint, if it exists")
    add("--deterministic", action="store_true", help="the same vectors for a seed and --workers")
    add("--mpi", action="store_true", help="train one model on all the ranks of mpiexec")


def _communicator(wanted: bool) -> Any:
    """Return MPI's communicator, or None. Only rank 0 prints, since every error reaches it."""
    started = next((os.environ[name] for name in _SIZE_VARIABLES if name in os.environ), "1")
    if not wanted:
        if started != "1":
            warnings.warn(f"without --mpi, each of the {started} ranks trains alone", stacklevel=1)
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise ImportError(f"--mpi needs the mpi extra and an MPI library: {cause}") from None
    comm = MPI.COMM_WORLD
    if comm.size == 1 and started != "1":
        raise RuntimeError("mpiexec belongs to another MPI than the library that mpi4py loaded")
    if comm.rank:
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    return comm


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    options = options_of(args)
    options["comm"] = _communicator(options.pop("mpi"))
    options["progress"] = False if options.pop("quiet") else None
    options["shared_negatives"] = not options.pop("no_shared_negatives")
    stream = report_stream(args.output)
    if (result := workflows.embed(**options)) is None:
        return

    lines = reading_lines(result["read"])
    lines.append(f"Read {result['tokens']:,} tokens in {result.pop('corpus_seconds'):.1f} s")
    if args.phrases:
        lines.append(f"Found {result['phrases']:,} phrases")
    lines += [
        f"Trained {'skip-gram' if args.sg else 'CBOW'} in {result['train_seconds']:.1f} s: "
        f"{result['tokens_per_second'] / 1e6:.2f} M tokens/s "
        f"(workers: {result['workers']}, {result['instruction_set']})",
        "Loss by epoch: " + " ".join(f"{loss:.3f}" for loss in result["loss_history"]),
    ]
    if args.subwords and result["format"] not in ("model", "fasttext"):
        lines.append("Unseen words need a .model file, or --format fasttext: this has no subwords")
    if args.mpi:
        lines.append(f"{result['ranks']} ranks exchanged {result['bytes_exchanged'] / 1e6:,.0f} MB")
    with redirect_stdout(stream):
        show(args.json, result, [*lines, wrote_vectors(result)])
