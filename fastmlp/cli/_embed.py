"""Train word vectors on text."""

import argparse
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from fastmlp.cli._output import refuse_overwriting, show

_FORMATS = {".bin": "binary", ".txt": "text", ".vec": "text", ".model": "model"}
# Passed on only when given, so the defaults live in Word2Vec alone.
_SETTINGS = {
    "vector_size": (int, "length of each vector (default: 100)"),
    "window": (int, "furthest context word (default: 5)"),
    "negative": (int, "noise words for each prediction (default: 5)"),
    "min_count": (int, "drop rarer words (default: 5)"),
    "max_final_vocab": (int, "keep at most this many words"),
    "sample": (float, "subsample words above about this share; 0 for none (default: 0.001)"),
    "ns_exponent": (float, "power of the counts in the noise distribution (default: 0.75)"),
    "epochs": (int, "passes over the text (default: 5)"),
    "alpha": (float, "first learning rate (default: 0.025)"),
    "min_alpha": (float, "last learning rate (default: 0.0001)"),
    "seed": (int, "with --workers 1, a seed gives identical vectors (default: 1)"),
    "workers": (int, "threads (default: every usable core)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="TEXT",
        help="files with a sentence on each line (plain, gzip, bz2, xz), folders, or - for stdin",
    )
    add(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".bin for word2vec binary, .txt or .vec for word2vec text, .model for the whole model",
    )
    add("--format", choices=["binary", "text", "model"], help="for an output with another name")
    add("--sg", action="store_true", help="train skip-gram, not CBOW")
    add("--tokenize", action="store_true", help="take raw text: lower-case it, drop punctuation")
    for name, (kind, text) in _SETTINGS.items():
        add("--" + name.replace("_", "-"), type=kind, metavar="N", help=text)
    add("--no-shared-negatives", action="store_true", help="draw fresh noise words every time")
    add("--encoding", default="utf-8", help="of the text (default: utf-8)")
    add(
        "--errors",
        choices=["strict", "replace", "ignore"],
        default="strict",
        help="what to do with bytes that are invalid in it (default: strict)",
    )
    add("--cache-dir", metavar="DIR", help="for the encoded text (default: the temporary folder)")
    add("-q", "--quiet", action="store_true", help="show no progress bars")


def _output_format(args: argparse.Namespace) -> str:
    from fastmlp.io._vector_writing import COMPRESSORS

    path = Path(args.output)
    compressed = path.suffix in COMPRESSORS
    chosen: str | None = args.format or _FORMATS.get(
        (path.with_suffix("") if compressed else path).suffix.lower()
    )
    if chosen is None:
        raise ValueError(f"end {args.output} in {', '.join(_FORMATS)}, or give --format")
    if compressed and chosen == "model":
        raise ValueError(f"a model file cannot be compressed; drop the {path.suffix}")
    return chosen


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp._cores import count_workers
    from fastmlp._native.dispatch import active_target
    from fastmlp.embeddings import Word2Vec
    from fastmlp.io._replace import check_writable
    from fastmlp.text import Corpus
    from fastmlp.text._sources import expand

    # Whatever can be refused is refused before the long work.
    if args.output == "-":
        args.output = "/dev/stdout"
    output_format = _output_format(args)
    to_stdout = os.path.exists(args.output) and os.path.samestat(os.stat(args.output), os.fstat(1))
    check_writable(args.output)
    files = expand(args.inputs)
    refuse_overwriting(args.output, files)
    progress = False if args.quiet else None
    model = Word2Vec(
        sg=args.sg,
        shared_negatives=not args.no_shared_negatives,
        encoding=args.encoding,
        progress=progress,
        **{name: value for name in _SETTINGS if (value := getattr(args, name)) is not None},
    )

    started = time.perf_counter()
    corpus = Corpus(
        files,
        tokenize=args.tokenize,
        encoding=args.encoding,
        errors=args.errors,
        workers=args.workers,
        cache_dir=args.cache_dir,
        progress=progress,
    )
    model.build_vocab(corpus)
    read = time.perf_counter()
    _, tokens = model.train(corpus)
    seconds = time.perf_counter() - read
    if output_format == "model":
        model.save(args.output)
    else:
        model.wv.save_word2vec_format(args.output, binary=output_format == "binary")

    workers = count_workers(args.workers)
    result = {
        "output": args.output,
        "format": output_format,
        "tokens": corpus.n_tokens,
        "sentences": corpus.n_sentences,
        "words": len(model.wv),
        "vector_size": model.vector_size,
        "loss_history": model.loss_history,
        "read_seconds": read - started,
        "train_seconds": seconds,
        "tokens_per_second": tokens / seconds,
        "workers": workers,
        "instruction_set": active_target(),
    }
    lines = [
        f"Read {corpus.n_tokens:,} tokens in {read - started:.1f} s",
        f"Trained {'skip-gram' if args.sg else 'CBOW'} in {seconds:.1f} s: "
        f"{tokens / seconds / 1e6:.2f} M tokens/s (workers: {workers}, {active_target()})",
        "Loss by epoch: " + " ".join(f"{loss:.3f}" for loss in model.loss_history),
        f"Wrote {len(model.wv):,} vectors of size {model.vector_size} to {args.output}",
    ]
    with redirect_stdout(sys.stderr if to_stdout else sys.stdout):
        show(args.json, result, lines)
