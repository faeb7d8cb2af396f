"""Prediction with a trained fastText model on one core, beside fastText and a faster port of it."""

import argparse
import importlib.util
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Figures, compare, in_fresh_process, timed
from benchmarks.large_texts import SETS, read

PEERS = ["fasttext-numpy2"]
# The last is measured if it is installed.
MODULES = {"fastmlp": "fastmlp.fasttext", "fastText": "fasttext", "fasttext-new": "fasttext_new"}
# Each set, and how its speed is counted.
WORK = {"Short lines": ("languages", "1,000 lines/s"), "Long documents": ("imdb", "MB/s")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a classifier such as lid.176.ftz (default: one is trained on the languages)"
    parser.add_argument("--fasttext-model", type=Path, metavar="FILE", help=about)


def _trained(folder: Path, threads: int) -> Path:
    import fasttext

    from benchmarks.large_texts import TUNED, write_lines

    write_lines("languages", "train", train := folder / "languages.train")
    settings = TUNED["languages"] | {"loss": "hs", "thread": threads, "verbose": 0}
    model = fasttext.train_supervised(str(train), **settings)
    model.quantize(cutoff=50_000, qnorm=True)
    model.save_model(str(path := folder / "languages.ftz"))
    return path


def predict(path: Path, folder: Path, library: str) -> Figures:
    """Each pass loads the model anew and meets each text once, so no side has seen it before."""
    if hasattr(os, "sched_setaffinity"):  # A peer may use every core for a list.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    load = partial(importlib.import_module(MODULES[library]).load_model, str(path))
    figures = {"Load (ms)": 1000 * min(timed(load)[0] for _ in range(3))}
    for title, (name, unit) in WORK.items():
        texts = [text.replace("\n", " ") for text in read(SETS[name], "test")[0]]
        amount = sum(len(t.encode()) for t in texts) / 1e6 if unit == "MB/s" else len(texts) / 1e3
        seconds, _ = timed(partial(load().predict, texts))
        figures[f"{title}, as a list ({unit})"] = amount / seconds
        seconds, found = timed(partial(list, map(load().predict, texts)))
        figures[f"{title}, a call each ({unit})"] = amount / seconds
        labels, shares = ([own[side][0] for own in found] for side in (0, 1))
        np.savez(folder / f"{library}-{name}.npz", labels=labels, shares=shares)
    return figures


def _agreement(folder: Path, name: str) -> Figures:
    ours, theirs = (np.load(folder / f"{side}-{name}.npz") for side in ("fastmlp", "fastText"))
    return {
        "texts": len(ours["labels"]),
        "other labels": int((ours["labels"] != theirs["labels"]).sum()),
        "largest difference": float(np.abs(ours["shares"] - theirs["shares"]).max()),
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    path = args.fasttext_model or _trained(folder, args.threads)
    libraries = [name for name, module in MODULES.items() if importlib.util.find_spec(module)]
    runs: dict[str, Any] = {library: [] for library in libraries}
    for _ in range(args.repeats):
        for library in libraries:
            runs[library].append(in_fresh_process(predict, path, folder, library))
    for peer in libraries[1:]:
        compare(path.name, {library: runs[library] for library in ("fastmlp", peer)})
    runs["agreement"] = {title: _agreement(folder, name) for title, (name, _) in WORK.items()}
    print(f"\nAgreement with fastText: {runs['agreement']}")
    return runs
