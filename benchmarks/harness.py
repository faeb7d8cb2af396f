"""What every comparison shares: a fresh process for each run, and the printed tables."""

import argparse
import itertools
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.limits import Figures, with_shares

Result = TypeVar("Result")

DATA = Path(os.environ.get("FASTMLP_DATA", Path(__file__).parents[2] / "shared" / "data"))


def peak_megabytes() -> float:
    """Return this process's peak resident memory."""
    status = Path("/proc/self/status")
    if status.exists():  # getrusage would report the parent's peak if that was higher
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = call()
    return time.perf_counter() - started, result


def thread_counts(most: int) -> list[int]:
    """Return 1, 2, 4 and so on, ending with `most`."""
    return sorted({most, *(2**k for k in range(most.bit_length()))})


def installed(distribution: str) -> str | None:
    """Return a peer's version, if it is there."""
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def in_fresh_process(run: Callable[..., Result], *arguments: Any) -> Result:
    """Run alone in a new interpreter, so that its peak memory is the run's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run, *arguments).result()


def varies(values: list[float], digits: int) -> bool:
    return f"{min(values):.{digits}f}" != f"{max(values):.{digits}f}"


def side_by_side(
    title: str,
    ours: str,
    peer: str,
    run: Callable[[str], Figures],
    repeats: int,
    peer_repeats: int | None = None,
) -> dict[str, list[Figures]]:
    """Run the two libraries in turn, and print the comparison."""
    runs: dict[str, list[Figures]] = {ours: [], peer: []}
    for repeat in range(repeats):
        for library, results in runs.items():
            if library == peer and repeat >= (peer_repeats or repeats):
                continue
            print(f"{title}: {library}, run {repeat + 1} of {repeats}", file=sys.stderr)
            results.append(run(library))
    return compare(title, runs)


def compare(title: str, runs: dict[str, list[Figures]]) -> dict[str, list[Figures]]:
    """Print each figure's median (a score's mean) and range, for our runs and then the peer's."""
    ours, peer = runs
    print(f"\n| {title} | {ours} | {peer} | Compared |\n|---|---|---|---|")
    for name in runs[ours][0]:
        if name.endswith("(%)"):
            print(f"| {name} | {statistics.median(one[name] for one in runs[ours]):.1f} | | |")
            continue
        columns = [[figures[name] for figures in results] for results in runs.values()]
        mine, theirs = map(middle := statistics.median, columns)
        if name.endswith(("(s)", "(ms)", "(us)")):
            digits, verdict = 2, f"{theirs / mine:.1f} times as fast"
        elif name.endswith("/s)"):
            digits, verdict = 2, f"{mine / theirs:.1f} times as fast"
        elif name.endswith("(MB)"):
            digits, verdict = 0, f"{mine / theirs:.2f} times as much"
        else:
            mine, theirs = map(middle := statistics.mean, columns)
            digits, verdict = 4, f"{mine - theirs:+.4f}"
        cells = [
            f"{middle(values):.{digits}f}"
            + f" ({min(values):.{digits}f} to {max(values):.{digits}f})" * varies(values, digits)
            for values in columns
        ]
        print(f"| {name} | {' | '.join(cells)} | {verdict} |", flush=True)
    return runs


def seeded_side_by_side(
    title: str, peer: str, run: Callable[[str, int], Figures], args: argparse.Namespace
) -> dict[str, list[Figures]]:
    """Compare ``run(library, seed)``, with seeds from 0, each in a fresh process."""
    seeds = {"fastmlp": itertools.count(), peer: itertools.count()}

    def measure(library: str) -> Figures:
        return with_shares(in_fresh_process(run, library, next(seeds[library])), args.threads)

    return side_by_side(title, "fastmlp", peer, measure, args.repeats, args.peer_repeats)
