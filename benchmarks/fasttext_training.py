"""train_supervised, quantize and autotune beside fastText's, with equal arguments and threads."""

import argparse
import importlib
import re
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Figures, peak_megabytes, seeded_side_by_side, timed
from benchmarks.large_texts import TUNED, read, write_lines

PEERS = ["fasttext-numpy2"]
MODULES = {"fastmlp": "fastmlp.fasttext", "fastText": "fasttext"}
COOKING = {"lr": 0.5, "epoch": 25, "wordNgrams": 2, "dim": 50, "bucket": 200_000}
# Each case's data and arguments.
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "cooking": ("cooking", COOKING),
    "languages": ("languages", TUNED["languages"]),
    "imdb": ("imdb", TUNED["imdb"]),
    "cooking-defaults": ("cooking", {}),
    "imdb-defaults": ("imdb", {}),
    **{f"cooking-{loss}": ("cooking", COOKING | {"loss": loss}) for loss in ("ova", "hs", "ns")},
}
QUANTIZE = {
    "cooking": {"cutoff": 50_000, "retrain": True},
    "languages": {"cutoff": 100_000, "retrain": True, "qnorm": True},
    "imdb": {"cutoff": 100_000, "retrain": True, "qnorm": True},
}
JOBS = [*CASES, *(f"quantize-{name}" for name in QUANTIZE), "autotune-cooking", "autotune-imdb"]
# Autotune validates on every so-manyth line of the training file, and trains on the others.
VALIDATE_EVERY = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fasttext-jobs", nargs="+", choices=JOBS, default=JOBS, metavar="JOB")
    parser.add_argument("--autotune-seconds", type=int, default=60)


def write_set(name: str, folder: Path) -> None:
    """Write a set's files, unless they are there. Cooking is prepared as in fastText's tutorial."""
    for part in ("train", "test"):
        if (path := folder / f"{name}.{part}").exists():
            continue
        if name != "cooking":
            write_lines(name, part, path)
            continue
        with path.open("w", encoding="utf-8") as file:
            for text, labels in zip(*read("wide/cooking-tags.{}.jsonl.xz", part), strict=True):
                words = re.sub(r"([.!?,'/()])", r" \1 ", text).lower().split()
                print(*(f"__label__{label}" for label in labels), *words, file=file)
    lines = (folder / f"{name}.train").read_bytes().splitlines(keepends=True)
    (folder / f"{name}.valid").write_bytes(b"".join(lines[::VALIDATE_EVERY]))
    del lines[::VALIDATE_EVERY]
    (folder / f"{name}.rest").write_bytes(b"".join(lines))


def _fit(library: str, path: Path, **options: Any) -> tuple[float, Any]:
    """Time a training, but not the imports, which fastmlp leaves until it trains."""
    if library == "fastmlp":
        importlib.import_module("fastmlp.workflows._fasttext.autotune")
    fit = importlib.import_module(MODULES[library]).train_supervised
    try:
        return timed(partial(fit, str(path), verbose=0, **options))
    except RuntimeError as error:
        if library == "fastmlp" or "NaN" not in str(error):
            raise
    # With fewer than ten threads, fastText leaves part of a small matrix uninitialised.
    print("fastText met NaN, and is timed with thread=12 instead")
    return timed(partial(fit, str(path), verbose=0, **options | {"thread": 12}))


def _precision(model: Any, path: Path) -> float:
    return float(model.test(str(path))[1])


def train(case: str, folder: Path, threads: int, library: str, seed: int) -> Figures:
    name, options = CASES[case]
    seconds, model = _fit(library, folder / f"{name}.train", thread=threads, seed=seed, **options)
    figures = {"Training (s)": seconds, "Peak memory (MB)": peak_megabytes()}
    return figures | {"Precision at 1": _precision(model, folder / f"{name}.test")}


def quantize(name: str, folder: Path, threads: int, library: str, seed: int) -> Figures:
    path, saved = folder / f"{name}.train", folder / "saved.ftz"
    model = _fit(library, path, thread=threads, seed=seed, **CASES[name][1])[1]
    seconds, _ = timed(partial(model.quantize, str(path), **QUANTIZE[name]))
    model.save_model(str(saved))
    figures = {"Quantize (s)": seconds, "File in kB": saved.stat().st_size / 1e3}
    return figures | {"Precision at 1": _precision(model, folder / f"{name}.test")}


def autotune(name: str, folder: Path, threads: int, time: int, library: str, seed: int) -> Figures:
    options = {"autotuneValidationFile": str(folder / f"{name}.valid"), "autotuneDuration": time}
    seconds, model = _fit(library, folder / f"{name}.rest", thread=threads, seed=seed, **options)
    return {
        "Whole call (s)": seconds,
        "Peak memory (MB)": peak_megabytes(),
        "Validation precision at 1": _precision(model, folder / f"{name}.valid"),
        "Test precision at 1": _precision(model, folder / f"{name}.test"),
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    runs = {}
    for job in args.fasttext_jobs:
        kind, _, name = job.partition("-")
        if job in CASES:
            name, work = CASES[job][0], partial(train, job, folder, args.threads)
        elif kind == "quantize":
            work = partial(quantize, name, folder, args.threads)
        else:
            work = partial(autotune, name, folder, args.threads, args.autotune_seconds)
        write_set(name, folder)
        runs[job] = seeded_side_by_side(job, "fastText", work, args)
    return runs
