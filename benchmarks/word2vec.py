"""Word2Vec beside gensim's corpus_file mode, and the preset beside the same skip-gram runs."""

import argparse
import ast
import importlib
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    DATA,
    Figures,
    compare,
    in_fresh_process,
    peak_megabytes,
    side_by_side,
)
from benchmarks.limits import with_shares, work

PEERS = ["gensim"]
MODES = {"skip-gram": 1, "cbow": 0}
LISTS = DATA / "eval"
PAIRS = {"WordSim": "wordsim353.tsv", "SimLex": "simlex999.txt"}
RARE = "rarewords.tsv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument(
        "--set",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="Word2Vec arguments for both libraries, such as vector_size=300 epochs=1",
    )


def given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: ast.literal_eval(value) for name, value in (s.split("=") for s in args.set)}


def train(
    library: str, text: Path, vectors: Path, settings: dict[str, Any], kind: str = "Word2Vec"
) -> Figures:
    module = importlib.import_module("gensim.models" if library == "gensim" else library)
    model = getattr(module, kind)(**settings)
    started = time.perf_counter()
    # gensim parses the file again in each epoch; fastmlp encodes it here, once.
    source = {"corpus_file": str(text) if library == "gensim" else None}
    if library == "fastmlp":
        source["corpus_file"] = module.Corpus(text, workers=settings["workers"])
    model.build_vocab(**source)
    built = time.perf_counter()
    words, _ = model.train(**source, total_words=model.corpus_total_words, epochs=model.epochs)
    seconds = time.perf_counter() - built
    figures = {
        "Read and build vocabulary (s)": built - started,
        "Train (s)": seconds,
        "Text to vectors (s)": built - started + seconds,
        "Train (M tokens/s)": model.corpus_total_words * model.epochs / seconds / 1e6,
        "Peak memory (MB)": peak_megabytes(),
    }
    if library == "fastmlp" and kind == "Word2Vec" and not model.hs:
        # Three products for each example, and each step reads and writes one set of output rows.
        examples = model.get_latest_training_loss() * model.epochs / sum(model.loss_history)
        numbers = (1 + model.negative) * model.vector_size
        figures |= work(seconds, 6 * numbers * examples, 8 * (numbers + model.vector_size) * words)
    wv = model.wv
    if kind == "FastText" and LISTS.is_dir():
        rows = (line.split("\t") for line in (LISTS / RARE).read_text("utf-8").splitlines())
        rare = [word.lower() for row in rows if len(row) > 2 for word in row[:2]]
        wv = wv.vectors_for_all([*wv.index_to_key, *rare])
    wv.save_word2vec_format(str(vectors), binary=True)
    return figures


def _held_out(path: Path, folder: str) -> Path:
    """Copy a list without its first, third, ... rows, on which settings are chosen."""
    kept, rows = [], 0
    for line in path.read_text("utf-8").splitlines(keepends=True):
        heading = line.startswith(("#", ":"))
        rows += not heading
        if heading or rows % 2 == 0:
            kept.append(line)
    (copy := Path(folder, path.name)).write_text("".join(kept), "utf-8")
    return copy


def score(vectors: Path) -> Figures:
    """Score either library's vectors with the peer's code, on the lists' held-out rows."""
    from gensim.models import KeyedVectors

    if not LISTS.is_dir():
        return {}
    wv = KeyedVectors.load_word2vec_format(str(vectors), binary=True)
    with tempfile.TemporaryDirectory() as folder:
        pairs = {name: _held_out(LISTS / file, folder) for name, file in PAIRS.items()}
        scores = {name: wv.evaluate_word_pairs(path)[1][0] for name, path in pairs.items()}
        questions = _held_out(LISTS / "questions-words.txt", folder)
        scores["Analogies"] = wv.evaluate_word_analogies(questions, restrict_vocab=30_000)[0]
        rare = wv.evaluate_word_pairs(_held_out(LISTS / RARE, folder), dummy4unknown=True)
        return scores | {"Rare words": rare[1][0]}


def measure(
    text: Path, folder: Path, settings: dict[str, Any], library: str, kind: str = "Word2Vec"
) -> Figures:
    vectors = folder / "vectors.bin"
    figures = in_fresh_process(train, library, text, vectors, settings, kind)
    return with_shares(figures, settings["workers"]) | in_fresh_process(score, vectors)


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not LISTS.is_dir():
        print(f"No scores: {LISTS} is missing (set FASTMLP_DATA)")
    results = {}
    for mode in args.modes:
        settings = {"sg": MODES[mode], "workers": args.threads, **given(args)}
        title, both = " ".join([mode, *args.set]), partial(measure, text, folder, settings)
        results[mode] = side_by_side(
            title, "fastmlp", "gensim", both, args.repeats, args.peer_repeats
        )
        if title == "skip-gram":
            preset = {"preset": "fast", "workers": args.threads}
            runs = [measure(text, folder, preset, "fastmlp") for _ in range(args.repeats)]
            results["preset"] = compare("preset", results[mode] | {"fastmlp": runs})
    return results
