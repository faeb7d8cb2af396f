"""How many threads to use."""

import math
import os
from pathlib import Path

from fastmlp._util.checks import check_integer

MAX_WORKERS = 1024


def group_settings(
    name: str,
    *v1_names: str,
    root: Path = Path("/sys/fs/cgroup"),
    membership: Path = Path("/proc/self/cgroup"),
) -> list[list[int]]:
    """Return a limit's values from each Linux cgroup that applies to this process and sets it.

    `name` is the limit's file in cgroup v2, and `v1_names` are the files with the same values in
    v1.
    """

    def read(*files: Path) -> list[str]:
        try:
            return [field for file in files for field in file.read_text().split()]
        except OSError:
            return []

    def folders(controller: str) -> list[Path]:
        """Return the process's group and those above it. Version 2 names no controller."""
        lines = [line.split(":", 2) for line in read(membership) if line.count(":") > 1]
        paths = (path for _, names, path in lines if controller in names.split(","))
        group = Path(next(paths, "").lstrip("/"))
        return [root / controller / folder for folder in (group, *group.parents)]

    found = [read(folder / name) for folder in folders("")]
    if v1_names:
        controller = v1_names[0].partition(".")[0]
        for folder in folders(controller):
            found.append(read(*(folder / file for file in v1_names)))
    return [list(map(int, fields)) for fields in found if fields and fields[0].isdigit()]


def _quota_cores(**places: Path) -> float:
    quotas = group_settings("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us", **places)
    return min((quota[0] / quota[1] for quota in quotas if len(quota) == 2), default=math.inf)


def usable_cores() -> int:
    """Return how many cores this process may use, given its affinity and container quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(cores or 1, _quota_cores(), MAX_WORKERS)))


def count_workers(workers: int | None, name: str = "workers") -> int:
    """Return the number of threads asked for, where None and -1 mean every usable core."""
    if workers is None or workers == -1:
        return usable_cores()
    return check_integer(name, workers, 1, MAX_WORKERS)


def count_jobs(n_jobs: int | None) -> int:
    """Return the threads that scikit-learn's n_jobs asks for: None is one, -2 all but one."""
    jobs = 1 if n_jobs is None else check_integer("n_jobs", n_jobs, -MAX_WORKERS, MAX_WORKERS)
    if not jobs:
        raise ValueError("n_jobs must not be 0; None means one thread and -1 every core")
    return jobs if jobs > 0 else max(1, usable_cores() + 1 + jobs)
