"""Train word vectors on text."""

import argparse
import os
import time
from functools import partial
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastmlp.cli._data import LAYOUT_FLAGS, add_table_arguments
from fastmlp.cli._mpi import communicator
from fastmlp.cli._output import reading_lines
from fastmlp.cli._vectors import VectorOutput

if TYPE_CHECKING:
    from fastmlp.embeddings.phrases._phrases import Phrases
    from fastmlp.embeddings.training._ranks import Ranks

# Passed on only when given, so the defaults live in Word2Vec alone.
_SETTINGS = {
    "vector_size": (int, "length of each vector (default: 100)"),
    "window": (int, "furthest context word (default: 5)"),
    "negative": (int, "noise words for each prediction (default: 5)"),
    "min_count": (int, "drop rarer words (default: 5)"),
    "max_final_vocab": (int, "keep at most this many words"),
    "max_vocab_size": (int, "the same, under gensim's other name"),
    "sample": (float, "subsample words above about this share; 0 for none (default: 0.001)"),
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
_PASSED = (
    *("sg", "hs", "loss", "preset", "encoding", "cache_dir", "deterministic"),
    *("checkpoint", "checkpoint_seconds", "resume"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="TEXT",
        help="files with a sentence on each line, tables, folders, globs, - for stdin, "
        "or one saved corpus",
    )
    add("-o", "--output", required=True, metavar="FILE", help=VectorOutput.HELP)
    VectorOutput.add_format_argument(parser)
    add("--preset", choices=["fast"], help="other defaults, for skip-gram's scores in less time")
    add("--sg", action="store_true", help="train skip-gram, not CBOW")
    add("--hs", action="store_true", help="add hierarchical softmax; alone with --negative 0")
    add("--loss", choices=["softmax"], help="train the exact softmax, for small vocabularies")
    add("--tokenize", action="store_true", help="take raw text: lower-case it, drop punctuation")
    for name, (kind, text) in _SETTINGS.items():
        add("--" + name.replace("_", "-"), type=kind, metavar="N", help=text)
    add(
        "--add-outputs",
        action=argparse.BooleanOptionalAction,
        help="write each word's input plus output vector",
    )
    add("--no-shared-negatives", action="store_true", help="draw fresh noise words every time")
    add("--encoding", default="utf-8", help="of the text (default: utf-8)")
    add("--cache-dir", metavar="DIR", help="for the encoded text (default: the temporary folder)")
    add("-q", "--quiet", action="store_true", help="show no progress bars")
    add("--lines", action="store_true", help="learn whole lines, even of what looks like a table")
    add_table_arguments(parser)
    _add_phrase_arguments(parser)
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


def _add_phrase_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("phrases").add_argument
    add("--phrases", action="store_true", help="first join pairs such as new_york")
    add("--phrase-threshold", type=float, metavar="N", help="default: 10, or 0.5 for npmi")
    add("--phrase-scoring", choices=["default", "npmi"])
    add("--connector-words", metavar="LIST", help="'english', or words with commas between")
    add("--save-phrases", metavar="FILE", help="write the phrases, to join them in other text")


def _new_phrases(args: argparse.Namespace, min_count: int) -> "Phrases | None":
    from fastmlp.embeddings.phrases._phrases import ENGLISH_CONNECTOR_WORDS, Phrases

    if not args.phrases:
        for name in ("phrase_threshold", "phrase_scoring", "connector_words", "save_phrases"):
            if getattr(args, name) is not None:
                raise ValueError(f"--{name.replace('_', '-')} needs --phrases")
        return None
    usual = 0.5 if args.phrase_scoring == "npmi" else 10.0
    listed = (args.connector_words or "").replace(",", " ").split()
    return Phrases(
        min_count=max(1, min_count),
        threshold=usual if args.phrase_threshold is None else args.phrase_threshold,
        scoring=args.phrase_scoring or "default",
        connector_words=ENGLISH_CONNECTOR_WORDS if listed == ["english"] else listed,
    )


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    from fastmlp.embeddings.training._ranks import Ranks

    comm = communicator(args.mpi)
    with (ranks := Ranks(comm)).together():
        _embed(args, comm, ranks)


def _check_outputs(args: argparse.Namespace, files: list[Any]) -> VectorOutput:
    from fastmlp.io._paths import check_outputs, find_files

    output = VectorOutput(args.output, args.format)
    for folder in filter(os.path.isdir, args.inputs if args.checkpoint else ()):
        if Path(args.checkpoint).resolve().is_relative_to(Path(folder).resolve()):
            raise ValueError(f"the checkpoint would be read as text; put it outside {folder}")
    outputs = [output.path, args.save_phrases, args.save_corpus, args.checkpoint]
    check_outputs(outputs, find_files(files))
    return output


def _embed(args: argparse.Namespace, comm: Any, ranks: "Ranks") -> None:
    from fastmlp._native.dispatch import active_target
    from fastmlp.embeddings._fasttext import FastText
    from fastmlp.embeddings._word2vec import Word2Vec
    from fastmlp.io._replace import check_room
    from fastmlp.text._corpus import Corpus
    from fastmlp.text._sources import expand, is_saved

    # Whatever can be refused is refused before the long work.
    files = expand(args.inputs)
    output = None if ranks.number else _check_outputs(args, files)
    if ranks.size > 1 and (args.phrases or args.save_corpus):
        raise ValueError("run --phrases or --save-corpus without --mpi, and give that corpus here")
    if args.format == "fasttext" and not args.subwords:
        raise ValueError("--format fasttext needs --subwords")
    progress = False if args.quiet else None
    given = {name: getattr(args, name) for name in (*_SETTINGS, *_SUBWORD_SETTINGS, "add_outputs")}
    if not args.subwords and any(given[name] is not None for name in _SUBWORD_SETTINGS):
        raise ValueError("--min-n, --max-n and --bucket need --subwords")
    model = (FastText if args.subwords else Word2Vec)(
        shared_negatives=not args.no_shared_negatives,
        progress=progress,
        comm=comm,
        **{name: getattr(args, name) for name in _PASSED},
        **{name: value for name, value in given.items() if value is not None},
    )
    phrases = _new_phrases(args, model.min_count)

    started = time.perf_counter()
    read = partial(Corpus, workers=args.workers, cache_dir=args.cache_dir, progress=progress)
    most = min(filter(None, (model.max_vocab_size, model.max_final_vocab)), default=None)
    kept: dict[str, Any] = {"min_count": model.min_count, "max_vocab_size": most}
    text = {"tokenize": args.tokenize, "encoding": args.encoding, "errors": args.errors}
    table = {name: getattr(args, name) for name in ("text", *LAYOUT_FLAGS)}
    if args.lines and any(value is not None for value in table.values()):
        raise ValueError("--lines takes no flags about tables")
    text["keep_joiners"] = model.keep_joiners
    text |= {"text": False} if args.lines else table
    if len(files) == 1 and is_saved(files[0]):
        corpus = Corpus.load(str(files[0]))
        if args.tokenize and not corpus.tokenize:
            raise ValueError(f"{files[0]} was read without --tokenize")
    else:
        corpus = read(files, comm=comm, **text, **({} if args.phrases else kept))
    facts: dict[str, object] = {"tokens": corpus.n_tokens, "sentences": corpus.n_sentences}
    facts["read"], lines = corpus.encoded.readings, reading_lines(corpus.encoded.readings)
    lines.append(f"Read {corpus.n_tokens:,} tokens in {time.perf_counter() - started:.1f} s")
    if phrases is not None:
        phrases.add_vocab(corpus)
        frozen, phrases, tokenized = phrases.freeze(), None, corpus.tokenize
        corpus = read(map(frozen.__getitem__, corpus), **kept)
        corpus.tokenize = tokenized
        facts["phrases"] = len(frozen.phrasegrams)
        lines.append(f"Found {len(frozen.phrasegrams):,} phrases")
    if args.save_corpus:
        corpus.save(args.save_corpus)
    model.build_vocab(corpus)
    if output is not None:
        sizes = len(model.wv), model.vector_size, 1 + bool(model.negative or model.loss) + model.hs
        check_room([(output.path, output.least_bytes(*sizes)), (args.checkpoint, 4 * prod(sizes))])
    built = time.perf_counter()
    counts = model.train(corpus)
    seconds, tokens = time.perf_counter() - built, counts[1] - counts.tokens_resumed
    workers, sent = ranks.count_workers(args.workers), ranks.total(counts.bytes_sent)
    if output is None:
        return
    output.write(model.wv, model)
    if args.save_phrases:
        frozen.save(args.save_phrases)

    facts |= {
        "loss_history": model.loss_history,
        "read_seconds": built - started,
        "train_seconds": seconds,
        "tokens_per_second": tokens / seconds,
        "workers": workers,
        "instruction_set": active_target(),
    }
    lines += [
        f"Trained {'skip-gram' if args.sg else 'CBOW'} in {seconds:.1f} s: "
        f"{tokens / seconds / 1e6:.2f} M tokens/s (workers: {workers}, {active_target()})",
        "Loss by epoch: " + " ".join(f"{loss:.3f}" for loss in model.loss_history),
    ]
    if args.subwords and output.format not in ("model", "fasttext"):
        lines.append("Unseen words need a .model file, or --format fasttext: this has no subwords")
    if args.mpi:
        facts |= {"ranks": ranks.size, "bytes_exchanged": sent}
        lines.append(f"{ranks.size} ranks exchanged {sent / 1e6:,.0f} MB")
    output.show(args.json, model.wv, facts, lines)
