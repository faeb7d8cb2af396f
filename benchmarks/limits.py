"""The machine's FMA peak and memory bandwidth, work as a share of each, and its cores' distance."""

import ctypes
import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

Figures = dict[str, float]

_WIDTHS = {"avx512": 16, "avx2": 8}
_SUMS, _ROUNDS = 12, 20_000_000
_PASSES = 40_000
_BYTES = 2 << 30  # far more than any cache


def _best_seconds(call: Callable[[int], object], threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        return min(timeit.repeat(lambda: list(pool.map(call, range(threads))), number=1, repeat=9))


def _vector_width() -> int:
    from fastmlp._native.dispatch import usable_targets

    return _WIDTHS.get(usable_targets()[-1], 4)


@cache
def _loops() -> ctypes.CDLL:
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), f"{folder}/limits.so"
        compiler, width = os.environ.get("CC", "cc"), f"-DWIDTH={_vector_width()}"
        subprocess.run([compiler, *flags, width, source, "-o", library], check=True)
        loops = ctypes.CDLL(library)
    loops.multiply_add.argtypes = ctypes.c_size_t, ctypes.c_float
    loops.read_all.argtypes = ctypes.c_void_p, ctypes.c_size_t
    loops.take_turns.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t
    return loops


def line_passing_ns() -> float:
    """Return the time in which a cache line goes from one thread's core to another's, just now."""
    loops, counts = _loops(), np.zeros((9, 64), np.uint64)  # each count has a line of its own

    def seconds(count: np.ndarray) -> float:
        started = time.perf_counter()
        list(pool.map(lambda side: loops.take_turns(count.ctypes.data, side, _PASSES), range(2)))
        return time.perf_counter() - started

    with ThreadPoolExecutor(2) as pool:
        return 1e9 * float(np.median([seconds(count) for count in counts])) / _PASSES


@cache
def measure(threads: int) -> Figures:
    loops, width = _loops(), _vector_width()
    parts = np.array_split(np.ones(_BYTES // 4, np.float32), threads)
    adding = _best_seconds(lambda _: loops.multiply_add(_ROUNDS, 0.5), threads)
    reading = _best_seconds(
        lambda k: loops.read_all(parts[k].ctypes.data, parts[k].nbytes), threads
    )
    return {
        "FMA peak (GFLOP/s)": 2 * _SUMS * width * _ROUNDS * threads / adding / 1e9,
        "Memory bandwidth (GB/s)": _BYTES / reading / 1e9,
    }


def work(seconds: float, flops: float = 0, traffic: float = 0) -> Figures:
    """Return the rates of the useful arithmetic, and of the bytes that it must read and write."""
    rates = {"GFLOP/s": flops / seconds / 1e9, "GB/s": traffic / seconds / 1e9}
    return {name: rate for name, rate in rates.items() if rate}


def with_shares(figures: Figures, threads: int) -> Figures:
    """Turn the rates from `work` into shares of the limits."""
    peak, bandwidth = measure(threads).values()
    limits = {"GFLOP/s": ("FMA peak", peak), "GB/s": ("memory bandwidth", bandwidth)}
    shares = {
        f"Share of {name} (%)": 100 * figures[unit] / limit
        for unit, (name, limit) in limits.items()
        if unit in figures
    }
    return {name: value for name, value in figures.items() if name not in limits} | shares
