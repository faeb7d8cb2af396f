"""The one way the package uses threads: GIL-free work on slices, with results in order."""

import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from fastmlp._checks import check_integer

Slice = TypeVar("Slice")
Result = TypeVar("Result")

MAX_WORKERS = 1024
_QUEUED_PER_WORKER = 3


def _quota_cores(
    root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> float:
    """Return the tightest CPU quota on this process's control group or those above it."""

    def read(*files: Path) -> list[str]:
        try:
            return [field for file in files for field in file.read_text().split()]
        except OSError:
            return []

    group = next((Path(line[4:]) for line in read(own) if line.startswith("0::/")), Path())
    quotas = [read(root / folder / "cpu.max") for folder in (group, *group.parents)]
    quotas.append(read(root / "cpu/cpu.cfs_quota_us", root / "cpu/cpu.cfs_period_us"))
    limits = [int(q[0]) / int(q[1]) for q in quotas if len(q) == 2 and q[0].isdigit()]
    return min(limits, default=math.inf)


def usable_cores() -> int:
    """Return how many cores this process may use, given its affinity and container quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(cores or 1, _quota_cores(), MAX_WORKERS)))


def count_workers(workers: int | None, name: str = "workers") -> int:
    """Return the number of threads asked for, where None and -1 mean every usable core."""
    if workers is None or workers == -1:
        return usable_cores()
    return check_integer(name, workers, 1, MAX_WORKERS)


def run_slices(
    work: Callable[[int, Slice], Result],
    slices: Iterable[Slice],
    workers: int,
    collect: Callable[[Result], object],
) -> None:
    """Call ``collect(work(worker, slice))`` for each slice, the work on several threads.

    `slices` is read and `collect` is called on the calling thread, in order, so Ctrl-C and
    errors surface there. `worker` numbers the thread from 0, and each thread meets its slices
    in order. No thread outlives the call.
    """
    if workers == 1:
        for part in slices:
            collect(work(0, part))
        return

    numbers, local = itertools.count(), threading.local()

    def start_thread() -> None:
        local.worker = next(numbers)

    def run(part: Slice) -> Result:
        return work(local.worker, part)

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, "fastmlp", start_thread)
    try:
        for part in slices:
            pending.append(pool.submit(run, part))
            if len(pending) > workers * _QUEUED_PER_WORKER:
                collect(pending.popleft().result())
        while pending:
            collect(pending.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)
