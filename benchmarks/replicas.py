"""Deterministic threads beside Hogwild, and MPI ranks beside one process."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness import Figures, compare, in_fresh_process, side_by_side
from benchmarks.word2vec import score

PEERS = ["mpi4py"]
# These make MPICH use the link, although both ranks are on one machine.
OVER_TCP = ["MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=wire", "FI_PROVIDER=tcp"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument(
        "--link",
        metavar="RATE",
        help="also two ranks over a link of this rate, such as 1gbit; needs root, iproute2, MPICH",
    )


def _call(command: str) -> bytes:
    return subprocess.check_output(command.split())


def _link_in(namespace: str) -> dict[str, Any]:
    return json.loads(_call(f"ip -n {namespace} -json -stats link show dev wire"))[0]


@contextmanager
def _linked(rate: str) -> Iterator[list[str]]:
    """Give the names of two new network namespaces, which a link of this rate joins."""
    names = [f"fastmlp-{os.getpid()}-{rank}" for rank in range(2)]
    with ExitStack() as made:
        for name in names:
            _call(f"ip netns add {name}")
            made.callback(_call, f"ip netns delete {name}")
        _call(f"ip -n {names[0]} link add name wire type veth peer name wire netns {names[1]}")
        for host, name in enumerate(names, 1):
            _call(f"ip -n {name} address add 10.0.0.{host}/24 dev wire")
            _call(f"ip -n {name} link set dev wire up")
            _call(f"ip -n {name} link set dev lo up")
            _call(f"tc -n {name} qdisc add dev wire root tbf rate {rate} burst 256kb latency 50ms")
        # The kernel can take a second to report a new link as up, and until then MPI ignores it.
        for _ in range(50):
            if all(_link_in(name)["operstate"] == "UP" for name in names):
                break
            time.sleep(0.1)
        yield names


def _train(command: list[Any], threads: int, kind: str) -> dict[str, Any]:
    """Run the command as `kind` says, such as "Hogwild", "4 ranks" or "2 ranks at 1gbit"."""
    if "rank" not in kind:
        flags = ["--workers", str(threads), *["--deterministic"] * (kind == "replicas")]
        return json.loads(subprocess.check_output([*command, *flags]))
    command, (n_ranks, *_, rate) = [*command, "--workers", "1", "--mpi"], kind.split()
    if " at " not in kind:
        return json.loads(subprocess.check_output(["mpiexec", "-n", n_ranks, *command]))
    with _linked(rate) as names:
        first, second = (
            ["-n", "1", "ip", "netns", "exec", name, "env", *OVER_TCP, *command] for name in names
        )
        facts = json.loads(subprocess.check_output(["mpiexec", *first, ":", *second]))
        counts = _link_in(names[0])["stats64"]
        if counts["rx"]["bytes"] + counts["tx"]["bytes"] < facts["bytes_exchanged"]:
            raise RuntimeError("the ranks did not use the link; --link needs MPICH")
    return facts


def embed(text: Path, vectors: Path, threads: int, kind: str, seed: int) -> Figures:
    command = [sys.executable, "-m", "fastmlp", "embed", text, "-o", vectors, "--sg", "--json"]
    facts = _train([*command, "--seed", str(seed)], threads, kind)
    millions = facts["tokens"] * len(facts["loss_history"]) / 1e6
    return {
        "Train (s)": facts["train_seconds"],
        "MB exchanged for a million tokens": facts.get("bytes_exchanged", 0) / 1e6 / millions,
        **in_fresh_process(score, vectors),
    }


def run(args: argparse.Namespace, text: Path, folder: Path) -> dict[str, Any]:
    seeds: Counter[str] = Counter()

    def measure(kind: str) -> Figures:
        seeds[kind] += 1
        return embed(text, folder / "vectors.bin", args.threads, kind, seeds[kind])

    results = {
        "replicas": side_by_side(
            "Skip-gram", "replicas", "Hogwild", measure, args.repeats, args.peer_repeats
        )
    }
    kinds = [f"{n} ranks" for n in args.ranks] + [f"2 ranks at {args.link}"] * bool(args.link)
    runs: dict[str, list[Figures]] = {kind: [] for kind in ("1 rank", *kinds)}
    for repeat in range(args.repeats):
        for kind, figures in runs.items():
            if kind != "1 rank" or repeat < (args.peer_repeats or args.repeats):
                figures.append(measure(kind))
    return results | {
        kind: compare("Skip-gram", {kind: runs[kind], "1 rank": runs["1 rank"]}) for kind in kinds
    }
