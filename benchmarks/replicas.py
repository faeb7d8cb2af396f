"""Deterministic threads beside Hogwild, and MPI ranks beside one process."""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Figures, in_fresh_process, side_by_side
from benchmarks.word2vec import score

PEERS = ["mpi4py"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])


def _embed(text: Path, vectors: Path, threads: int, kind: str) -> Figures:
    launcher, flags = [], ["--workers", str(threads), *["--deterministic"] * (kind == "replicas")]
    if kind.endswith(("rank", "ranks")):
        launcher, flags = ["mpiexec", "-n", kind.split()[0]], ["--workers", "1", "--mpi"]
    command = [sys.executable, "-m", "fastmlp", "embed", text, "-o", vectors, "--sg", "--json"]
    facts = json.loads(subprocess.check_output([*launcher, *command, *flags]))
    millions = facts["tokens"] * len(facts["loss_history"]) / 1e6
    return {
        "Train (s)": facts["train_seconds"],
        "MB exchanged for a million tokens": facts.get("bytes_exchanged", 0) / 1e6 / millions,
        **in_fresh_process(score, vectors),
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    measure = partial(_embed, text, folder / "vectors.bin", args.threads)
    pairs = [("replicas", "Hogwild"), *((f"{n} ranks", "1 rank") for n in args.ranks)]
    return {
        ours: side_by_side("Skip-gram", ours, peer, measure, args.repeats, args.peer_repeats)
        for ours, peer in pairs
    }
