"""Where training gets its examples."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from fastmlp._native.network import Examples
from fastmlp.network._network import Indices


class Part(NamedTuple):
    """Examples that are in memory together, and which of them to use, in order."""

    examples: Examples
    rows: Indices

    def weight(self) -> float:
        """Return the sum of those examples' weights."""
        weights = self.examples.weights
        return len(self.rows) if weights is None else float(weights[self.rows].sum(dtype=float))


class Batches(Protocol):
    """A source of examples. Training writes to no part, and keeps only the latest."""

    n_rows: int  # in an epoch
    weight: float  # their sum

    def epoch(self, rng: np.random.Generator) -> Iterable[Part]:
        """Give the parts of one epoch. Mini-batches are cut from each in turn."""

    def sample(self) -> Part:
        """Return typical examples, the same each time, by which to tell divergence."""


class InMemory:
    """A source of one part."""

    def __init__(self, part: Part, shuffle: bool = True) -> None:
        self.part, self.shuffle = part, shuffle
        self.n_rows, self.weight = len(part.rows), part.weight()

    def epoch(self, rng: np.random.Generator) -> Iterable[Part]:
        """Give the part, in a new order if it is to be shuffled."""
        examples, rows = self.part
        return [Part(examples, rng.permutation(rows) if self.shuffle else rows)]

    def sample(self) -> Part:
        """Return the part."""
        return self.part
