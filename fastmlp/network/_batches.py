"""Where training gets its examples."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._design import Design
from fastmlp.network._network import Indices, shortest_slice, slices


class Part(NamedTuple):
    """Examples that are in memory together, and which of them to use, in order."""

    examples: Examples
    rows: Indices

    def weight(self) -> float:
        """Return the sum of those examples' weights."""
        weights = self.examples.weights
        return len(self.rows) if weights is None else float(weights[self.rows].sum(dtype=float))


class Piece(NamedTuple):
    """A thread's part of an epoch: some milliseconds of work. That thread calls `load`."""

    n_rows: int
    load: Callable[[], Part]


class Cutting(NamedTuple):
    """What an epoch's pieces must suit: `workers` threads that train a design in batches."""

    design: Design
    batch: int
    workers: int


def pieces_of(part: Part, cutting: Cutting) -> list[Piece]:
    """Cut a part into runs of whole batches."""
    examples, rows = part
    shortest = shortest_slice(cutting.design, examples, cutting.batch)
    runs = (rows[cut] for cut in slices(len(rows), shortest, cutting.workers))
    return [Piece(len(run), partial(Part, examples, run)) for run in runs]


class Batches(Protocol):
    """A source of examples. Training writes to none, and each thread keeps only its latest."""

    n_rows: int  # in an epoch
    weight: float  # their sum

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterable[Piece]:
        """Give the pieces of one epoch."""

    def sample(self) -> Part:
        """Return typical examples, the same each time."""


class InMemory:
    """A source of one part."""

    def __init__(self, part: Part, shuffle: bool = True) -> None:
        self.part, self.shuffle = part, shuffle
        self.n_rows = len(part.rows)
        self.weight = part.weight()

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> Iterable[Piece]:
        """Give the part, in a new order if it is to be shuffled."""
        examples, rows = self.part
        order = rng.permutation(rows) if self.shuffle else rows
        return pieces_of(Part(examples, order), cutting)

    def sample(self) -> Part:
        """Return the part."""
        return self.part
