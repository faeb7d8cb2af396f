"""Event logs: the time and memory of reading one, and the hit rate on real purchases."""

import argparse
import lzma
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import (
    DATA,
    Figures,
    in_fresh_process,
    peak_megabytes,
    side_by_side,
    timed,
)

PEERS = ["pandas", "pyarrow"]
COLUMNS = {"text": "item", "group": "user", "order": "time"}
N_EVENTS = 5_000_000
N_USERS = 500_000
N_ITEMS = 50_000
# The second was chosen on the purchases before those that are held out here.
SETTINGS: dict[str, dict[str, Any]] = {
    "The defaults": {},
    "sg=1 add_outputs=True epochs=20": {"sg": 1, "add_outputs": True, "epochs": 20},
}


def write_log(path: Path) -> None:
    """Write random events, in no order."""
    import pandas as pd

    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(N_USERS, size=N_EVENTS)})
    log["item"] = rng.zipf(1.2, N_EVENTS) % N_ITEMS
    log["time"] = pd.to_datetime(1_700_000_000 + rng.integers(10**7, size=N_EVENTS), unit="s")
    if path.suffix == ".csv":
        log.to_csv(path, index=False)
    else:
        log.to_parquet(path)


def read_with_pandas(path: Path) -> Any:
    """Sort and group the log in memory, as users do for gensim, and make a corpus of the lists."""
    import pandas as pd

    from fastmlp import Corpus

    log = (
        pd.read_csv(path, parse_dates=["time"]) if path.suffix == ".csv" else pd.read_parquet(path)
    )
    return Corpus(log.sort_values("time", kind="stable").groupby("user")["item"].agg(list))


def read_log(path: Path, library: str) -> Figures:
    from fastmlp import Corpus

    read = partial(Corpus, **COLUMNS) if library == "fastmlp" else read_with_pandas
    seconds, _ = timed(partial(read, path))
    return {"Reading (s)": seconds, "Peak memory (MB)": peak_megabytes()}


def hit_rates(threads: int, repeats: int) -> Figures:
    """Hold out each customer's last five purchases, or at most half, and score each setting."""
    import pandas as pd

    from fastmlp import Corpus, Word2Vec, evaluate

    earlier, later = [], []
    with lzma.open(DATA / "retail" / "sessions.txt.xz", "rt") as file:
        for user, items in enumerate(map(str.split, file)):
            events = [(user, item, time) for time, item in enumerate(items)]
            cut = len(items) - min(5, len(items) // 2)
            earlier += events[:cut]
            later += events[cut - 1 :]
    train, test = (
        pd.DataFrame(rows, columns=["user", "item", "time"]) for rows in (earlier, later)
    )
    corpus, rates = Corpus(train, **COLUMNS), {}
    for name, settings in SETTINGS.items():
        models = (Word2Vec(corpus, workers=threads, seed=n, **settings) for n in range(repeats))
        reports = [evaluate(model, test, quiet=True, **COLUMNS) for model in models]
        rates[name] = statistics.fmean(report.hit_rate for report in reports)
    return rates | {
        "The most popular items": reports[0].baselines["most popular items"]["hit rate"]
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for path in (folder / "log.parquet", folder / "log.csv"):
        write_log(path)
        measure = partial(in_fresh_process, read_log, path)
        results[path.name] = side_by_side(
            path.name, "fastmlp", "pandas", measure, args.repeats, args.peer_repeats
        )
    results["retail"] = rates = hit_rates(args.threads, args.repeats)
    print("\n| retail | Hit rate |\n|---|---|")
    print("\n".join(f"| {name} | {rate:.3f} |" for name, rate in rates.items()))
    return results
