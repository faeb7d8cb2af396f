"""The text classifier beside fastText on large sets, and how it scales, shrinks and goes on."""

import argparse
import importlib
import re
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    DATA,
    Figures,
    in_fresh_process,
    peak_megabytes,
    seeded_side_by_side,
    timed,
)

PEERS = ["fasttext-numpy2"]
SETS = {"languages": "languages/{}.txt.xz", "imdb": "imdb/{}.csv.xz"}
# fastText's own defaults score far lower, so it gets settings that were tuned for each set.
TUNED = {
    "languages": {"dim": 16, "minn": 2, "maxn": 4, "epoch": 5, "lr": 0.5},
    "imdb": {"dim": 32, "wordNgrams": 2, "epoch": 10, "lr": 0.5},
}


def read(pattern: str, part: str) -> tuple[list[str], list[Any]]:
    from fastmlp.io import read_labeled

    return read_labeled(DATA / pattern.format(part))


def write_lines(name: str, part: str, path: Path) -> None:
    """Write plain fastText lines. Reviews are tokenized first, as fastText needs them to be."""
    with path.open("w", encoding="utf-8") as file:
        for text, label in zip(*read(SETS[name], part), strict=True):
            words = re.findall(r"\w+|[^\w\s]", text.lower()) if name == "imdb" else text.split()
            print(f"__label__{label}", *words, file=file)


def beside_fasttext(name: str, folder: Path, threads: int, library: str, seed: int) -> Figures:
    import fastmlp
    from fastmlp.io import read_labeled

    train, saved = str(folder / f"{name}.train"), folder / "saved.model"
    if library == "fastmlp":
        model = fastmlp.TextClassifier(n_jobs=threads, random_state=seed)
        seconds, _ = timed(partial(model.fit_file, train))
        save, predict = model.save, model.set_params(n_jobs=1).predict
    else:
        fit = importlib.import_module("fasttext").train_supervised
        seconds, model = timed(partial(fit, train, thread=threads, verbose=0, **TUNED[name]))
        save = model.save_model

        def predict(texts: list[str]) -> list[str]:
            return [own[0].removeprefix("__label__") for own in model.predict(texts)[0]]

    figures = {"Fit (s)": seconds, "Peak memory (MB)": peak_megabytes()}
    texts, labels = read_labeled(folder / f"{name}.test")
    runs = [timed(partial(predict, texts)) for _ in range(3)]
    save(str(saved))
    figures["File (MB)"] = saved.stat().st_size / 1e6
    figures["One thread (1,000 texts/s)"] = len(texts) / statistics.median(r[0] for r in runs) / 1e3
    figures["Accuracy"] = np.mean(np.array(runs[0][1]) == labels)
    if library == "fastmlp":
        model.compress(2)
    else:
        model.quantize(train, cutoff=100_000, retrain=True, qnorm=True, thread=threads, verbose=0)
    save(str(saved))
    figures["Compressed file, in megabytes"] = saved.stat().st_size / 1e6
    figures["Compressed accuracy"] = np.mean(np.array(predict(texts)) == labels)
    return figures


def compare(args: argparse.Namespace, folder: Path) -> Any:
    results = {}
    for name in SETS:
        for part in ("train", "test"):
            write_lines(name, part, folder / f"{name}.{part}")
        measure = partial(beside_fasttext, name, folder, args.threads)
        results[name] = seeded_side_by_side(name, "fastText", measure, args)
    return results


def command(args: argparse.Namespace, folder: Path) -> Figures:
    """Time whole commands, from the packed file, with their scoring and baselines."""
    model, train = folder / "languages.model", DATA / SETS["languages"].format("train")

    def seconds(*arguments: Any) -> float:
        line = [sys.executable, "-m", "fastmlp", *map(str, arguments)]
        return timed(
            partial(subprocess.run, line, input=b"Hola\n", capture_output=True, check=True)
        )[0]

    training = [
        seconds("train", train, "-o", model, "--workers", args.threads) for _ in range(args.repeats)
    ]
    return {
        "train (s)": statistics.median(training),
        "predict, from a cold start (s)": statistics.median(
            seconds("predict", model) for _ in range(9)
        ),
    }


def learning_curves(args: argparse.Namespace, folder: Path) -> Figures:
    from fastmlp import TextClassifier

    figures = {}
    for name, pattern in SETS.items():
        (texts, labels), test = read(pattern, "train"), read(pattern, "test")
        order = np.random.default_rng(0).permutation(len(texts))
        for size in (1000, 3000, 10_000, 30_000, 100_000, 300_000, len(texts)):
            if size <= len(texts):
                rows = [texts[n] for n in order[:size]], [labels[n] for n in order[:size]]
                model = TextClassifier(n_jobs=args.threads, random_state=0).fit(*rows)
                figures[f"{name}, {size:,} rows"] = model.score(*test)
    return figures


def from_file(path: Path, threads: int) -> Figures:
    from fastmlp import TextClassifier

    model = TextClassifier(n_jobs=threads, random_state=0)
    figures = {"fit (s)": timed(partial(model.fit_file, path))[0], "peak (MB)": peak_megabytes()}
    return figures | {"accuracy": model.score(*read(SETS["languages"], "test"))}


def tenfold(args: argparse.Namespace, folder: Path) -> Figures:
    """Train on the languages file, and on ten sorted copies in which rows swap their last words."""
    texts, labels = read(SETS["languages"], "train")
    by_label, rng = np.argsort(labels, kind="stable"), np.random.default_rng(0)
    write_lines("languages", "train", folder / "once")
    with (folder / "tenfold").open("w", encoding="utf-8") as file:
        for rows in np.split(by_label, np.unique(np.sort(labels), return_index=True)[1][1:]):
            halves = [texts[n].rpartition(" ") for n in rows]
            for _ in range(10):
                for (start, _, _), n in zip(halves, rng.permutation(len(rows)), strict=True):
                    print(f"__label__{labels[rows[0]]}", start, halves[n][2], file=file)
    runs = {n: in_fresh_process(from_file, folder / n, args.threads) for n in ("once", "tenfold")}
    return {f"{name}, {key}": value for name, own in runs.items() for key, value in own.items()}


def many_classes(args: argparse.Namespace, folder: Path) -> Figures:
    """Each class has three texts, of two of its own three words and ten common ones."""
    from fastmlp import TextClassifier

    rng, figures = np.random.default_rng(0), {}

    def text(label: int) -> str:
        own = (f"c{label}w{n}" for n in rng.choice(3, 2, replace=False))
        return " ".join([*own, *(f"common{n}" for n in rng.integers(200, size=10))])

    for count in (1000, 3000, 10_000):
        labels, model = list(range(count)), TextClassifier(n_jobs=args.threads, random_state=0)
        fit = partial(model.fit, list(map(text, 3 * labels)), 3 * labels)
        figures[f"{count:,} classes, fit (s)"] = timed(fit)[0]
        figures[f"{count:,} classes, accuracy"] = model.score(list(map(text, labels)), labels)
    return figures


def forgetting(args: argparse.Namespace, folder: Path) -> Figures:
    """Give banking77 to a model in parts: a fifth of its rows or classes last, or in chunks."""
    from fastmlp import TextClassifier

    (texts, labels), (new, truth) = (
        map(np.array, read("banking77/{}.csv", p)) for p in ("train", "test")
    )
    rng, figures = np.random.default_rng(0), {}
    late_classes = rng.choice(np.unique(labels), 15, replace=False)
    is_new = np.isin(truth, late_classes)

    def note(title: str, model: Any) -> None:
        right = model.predict(new) == truth
        figures[f"{title}: 62 classes"] = right[~is_new].mean()
        figures[f"{title}: 15 classes"] = right[is_new].mean()
        figures[f"{title}: accuracy"] = right.mean()
        figures[f"{title}: confidence"] = model.predict_proba(new).max(axis=1).mean()

    splits = {"rows": rng.random(len(texts)) < 0.2, "15 classes": np.isin(labels, late_classes)}
    for name, late in splits.items():
        model = TextClassifier(n_jobs=args.threads, random_state=0).fit(texts[~late], labels[~late])
        note(f"Without the {name}", model)
        note(f"After partial_fit on the {name}", model.partial_fit(texts[late], labels[late]))
    note("A full fit", model.fit(texts, labels))
    orders = {"Shuffled": rng.permutation(len(texts)), "Sorted": np.argsort(labels, kind="stable")}
    for name, order in orders.items():
        model = TextClassifier(n_jobs=args.threads, random_state=0)
        for chunk in np.array_split(order, 10):
            model.partial_fit(texts[chunk], labels[chunk])
        note(f"{name}, in ten chunks", model)
    return figures


PARTS = {
    "fasttext": compare,
    "command": command,
    "curves": learning_curves,
    "tenfold": tenfold,
    "classes": many_classes,
    "forgetting": forgetting,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), metavar="NAME")


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    if not (DATA / "languages").exists():
        print("\nThe large labelled sets are missing; set FASTMLP_DATA.")
        return {}
    results = {}
    for name in args.parts:
        results[name] = figures = PARTS[name](args, folder)
        if name != "fasttext":
            print(f"\n| {name} | fastmlp |\n|---|---|")
            print(
                "\n".join(f"| {key} | {value:.4g} |" for key, value in figures.items()), flush=True
            )
    return results
