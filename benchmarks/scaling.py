"""Speed on 1, 2, 4, ... cores beside gensim, and on two that are near each other or far apart."""

import argparse
import statistics
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks import mlp, word2vec
from benchmarks.harness import DATA, Figures, in_fresh_process, thread_counts, timed
from benchmarks.limits import line_passing_ns

PEERS = ["gensim"]
# Cores that share a cache pass a line in less time than this, and others take longer.
NEAR_NS = 120
PAIRS, LINES = 25, 100_000
BANKING = DATA / "banking77" / "train.csv"


def near_and_far(seconds_on: Callable[[int], float]) -> Figures:
    """Return two threads' speed over one's. A virtual machine's cores move, so runs are short.

    Two one-thread runs at once share nothing, so they show the most that the machine allows.
    """
    ratios: dict[str, list[tuple[float, float]]] = {"near": [], "far": []}
    times = []
    for _ in range(PAIRS):
        one, before, two = seconds_on(1), line_passing_ns(), seconds_on(2)
        with ThreadPoolExecutor(2) as pool:
            apart = sum(1 / seconds for seconds in pool.map(seconds_on, (1, 1)))
        times += [before, after := line_passing_ns()]
        if (before < NEAR_NS) == (after < NEAR_NS):
            ratios["near" if before < NEAR_NS else "far"].append((one / two, one * apart))
    figures = {"Least ns": min(times), "Most ns": max(times)}
    for place, own in ratios.items():
        figures[f"Runs {place}"] = len(own)
        if own:
            together, alone = map(statistics.median, zip(*own, strict=True))
            figures |= {f"Two threads, {place}": together, f"Two runs at once, {place}": alone}
    return figures


def word2vec_pairs(text: Path, settings: dict[str, Any]) -> Figures:
    from fastmlp import Corpus, Word2Vec

    corpus = Corpus(text)

    def seconds_on(threads: int) -> float:
        model = Word2Vec(**settings, workers=threads)
        model.build_vocab(corpus)
        return timed(partial(model.train, corpus, epochs=1))[0]

    return near_and_far(seconds_on)


def mlp_pairs(case: str) -> Figures:
    warnings.simplefilter("ignore")
    data, options, _ = mlp.CASES[case]
    return near_and_far(partial(mlp.epoch_seconds, *mlp.load(data)[:2], options=options))


def text_pairs() -> Figures:
    """Time the epochs of a text classifier's network, with their n-grams and averaging."""
    from fastmlp import TextClassifier
    from fastmlp.io import read_labeled

    warnings.simplefilter("ignore")
    rows = read_labeled(BANKING)

    def seconds_on(threads: int) -> float:
        model = TextClassifier(linear=False, early_stopping=False, random_state=0, n_jobs=threads)
        return mlp.median_epoch(partial(model.set_params(max_iter=mlp.EPOCHS).fit, *rows))

    return near_and_far(seconds_on)


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    from fastmlp._util.cores import count_workers

    cores, results = count_workers(None), {}
    # Enough text for each of the cores to be busy for a while.
    with text.open("rb") as file:
        (part := folder / "part.txt").write_bytes(
            b"".join(islice(file, LINES * max(1, cores // 2)))
        )
    for mode in args.modes:
        settings = {"sg": word2vec.MODES[mode], "epochs": 1, **word2vec.given(args)}
        print(f"\n| {mode}, cores | fastmlp (M tokens/s) | Times one | gensim | Times one |")
        print("|---|---|---|---|---|")
        speeds: dict[str, list[float]] = {"fastmlp": [], "gensim": []}
        for threads in thread_counts(cores):
            for library, own in speeds.items():
                repeats = args.peer_repeats if library == "gensim" else None
                job = library, part, folder / "vectors.bin", settings | {"workers": threads}
                runs = [
                    in_fresh_process(word2vec.train, *job) for _ in range(repeats or args.repeats)
                ]
                own.append(statistics.median(one["Train (M tokens/s)"] for one in runs))
            cells = (f"{own[-1]:.2f} | {own[-1] / own[0]:.2f}" for own in speeds.values())
            print(f"| {threads} | {' | '.join(cells)} |", flush=True)
        results[mode] = speeds

    jobs: dict[str, Any] = {
        mode: partial(word2vec_pairs, part, {"sg": word2vec.MODES[mode]}) for mode in args.modes
    }
    if (DATA / "reuters").exists():
        jobs |= {case: partial(mlp_pairs, case) for case in mlp.CASES}
    if BANKING.exists():
        jobs["Text classifier"] = text_pairs
    for title, job in jobs.items() if cores > 1 else ():
        figures = results[f"{title}, two threads"] = in_fresh_process(job)
        print(f"\n{title}:", "; ".join(f"{name}: {value:.3g}" for name, value in figures.items()))
    return results
