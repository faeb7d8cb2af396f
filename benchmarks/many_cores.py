"""A model of Word2Vec on more cores than the machine has. Nothing here measures their speed.

Real threads on a few cores run for milliseconds each, so they see fresher weights than they would
with a core each. Here one thread plays all the workers, a batch each in turn, which makes every
copy of a hot row as stale as it would be on that many cores.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import word2vec
from benchmarks.harness import Figures, in_fresh_process

PEERS = ["gensim"]
# Ids on either side of a batch, which serve as its context.
MARGIN = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 8, 16, 32, 64])


def sweep_in_turns(
    sweeper: Any, stream: int, rate: Callable[[float], float], report: Any, *_: Any
) -> tuple[int, bool]:
    """Stand in for `Sweeper.sweep`."""
    from fastmlp.embeddings.training._divergence import SliceTotals

    slices, (trainer,) = sweeper.plan.slices, sweeper.trainers
    turn = sweeper.plan.merging.batch_steps * 5 // 4  # Subsampling drops a quarter of prose.
    for first in range(0, len(numbers := slices.numbers(0)), slices.workers):
        abreast = (slices.read(stream, number) for number in numbers[first:][: slices.workers])
        parts = list(filter(None, abreast))
        starts = range(0, max((part.end - part.begin for part in parts), default=0), turn)
        rates = np.linspace(*map(rate, parts[0].fractions_done), len(starts) + 1)
        total = SliceTotals()
        for number, start in enumerate(starts):
            for worker, (ids, begin, end, seed, *_) in enumerate(parts):
                begin, end = begin + start, min(end, begin + start + turn)
                if begin < end:
                    before, own_seed = min(begin, MARGIN), hash((seed, start)) % 2**64
                    own = ids[begin - before : end + MARGIN].copy()
                    span = before, before + end - begin, *rates[number : number + 2]
                    total = total.plus(SliceTotals(*trainer.train(worker, own, *span, own_seed), 0))
        report(total._replace(tokens=sum(part.n_tokens for part in parts)))
    return slices.n_rounds, False


def shared_writes(plan: Any) -> Figures:
    """Return the expected writes to rows that all threads share, from the text's own counts."""
    from fastmlp.embeddings.training._schedule import INPUT_USES, plan_sharing

    sampling, (patience, _, batch) = plan.sampling, plan.merging
    words = sampling.update_frequencies(0)
    outputs = sampling.update_frequencies(plan.settings.noise_words)
    # A row that comes back within a few steps is still in the core's cache, and counts once.
    fetched = words + (outputs - words) / plan_sharing(plan.settings).noise_uses
    writes = []
    for uses, travels in ((INPUT_USES * words, words.copy()), (outputs, fetched)):
        hot = travels[: len(patience)]
        hot[:] = np.minimum(np.minimum(hot, uses[: len(hot)] / patience), 1 / batch)
        writes.append(travels)
    return {
        "Shared rows written in a step": float(np.sum(writes)),
        "Writes to the busiest in 1,000 steps": 1000 * float(np.max(writes)),
    }


def train(text: Path, vectors: Path, settings: dict[str, Any]) -> Figures:
    from fastmlp import Word2Vec
    from fastmlp.embeddings.training.parallel._sweeps import Sweeper

    figures = {}

    def sweep(sweeper: Any, *arguments: Any) -> tuple[int, bool]:
        if sweeper.plan.settings.noise_words:
            figures.update(shared_writes(sweeper.plan))
        return sweep_in_turns(sweeper, *arguments)

    with patch.object(Sweeper, "sweep", sweep):
        model = Word2Vec(corpus_file=str(text), **settings)
    model.wv.save_word2vec_format(str(vectors), binary=True)
    return figures


def gil_share(text: Path, settings: dict[str, Any]) -> Figures:
    """Return the share of an epoch that the GIL would be held, if each worker had a core."""
    from fastmlp import Word2Vec
    from fastmlp._native.word2vec import Trainer
    from fastmlp.embeddings.training import _plan
    from fastmlp.embeddings.training.parallel import _sweeps

    seconds = {"released": 0.0, "all": 0.0}

    def clocked(name: str, call: Callable[..., Any], *arguments: Any) -> Any:
        seconds[name] -= time.thread_time()
        result = call(*arguments)
        seconds[name] += time.thread_time()
        return result

    class Clocked(Trainer):
        def train(self, *arguments: Any, **more: Any) -> Any:
            return clocked("released", partial(super().train, **more), *arguments)

    def one_by_one(work: Any, slices: Any, _: int, collect: Any) -> None:
        with patch.object(os, "preadv", partial(clocked, "released", os.preadv)):
            clocked("all", lambda: [collect(work(0, number)) for number in slices])

    with (
        patch.object(_plan.kernels, "Trainer", Clocked),
        patch.object(_sweeps, "run_slices", one_by_one),
    ):
        Word2Vec(corpus_file=str(text), **settings | {"epochs": 1})
    return {"GIL held (%)": 100 * settings["workers"] * (1 - seconds["released"] / seconds["all"])}


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    results, vectors = {}, folder / "vectors.bin"
    for mode in args.modes:
        for workers in args.workers:
            settings = {"sg": word2vec.MODES[mode], "workers": workers, **word2vec.given(args)}
            figures = in_fresh_process(train, text, vectors, settings)
            figures |= in_fresh_process(gil_share, text, settings)
            figures |= in_fresh_process(word2vec.score, vectors)
            if workers == args.workers[0]:
                print(
                    f"\n| {mode}, workers | {' | '.join(figures)} |\n|{'---|' * (1 + len(figures))}"
                )
            print(f"| {workers} | {' | '.join(f'{v:.3f}' for v in figures.values())} |", flush=True)
            results[f"{mode}, {workers}"] = figures
    return results
