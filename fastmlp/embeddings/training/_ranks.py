"""What the MPI ranks that train one model must settle together. A lone process is one rank."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import combine
from fastmlp._team import Team
from fastmlp.embeddings.training._settings import Settings

Value = TypeVar("Value")
Floats = NDArray[np.float32]
RowNumbers = NDArray[np.uint32]


def first_rows(n: int) -> RowNumbers:
    """Return the first n row numbers, as the merging kernels take them."""
    return np.arange(n, dtype=np.uint32)


def _touched(changes: Floats) -> RowNumbers:
    return np.flatnonzero(np.einsum("ij,ij->i", changes, changes)).astype(np.uint32)


class Ranks:
    """Every rank makes the same calls, within ``with ranks.together():``."""

    def __init__(self, comm: Any = None) -> None:
        self._team = team = Team(comm)
        self.number, self.size, self.together = team.rank, team.size, team.together
        self.count_workers, self.bytes_sent = team.count_workers, 0

    def count_threads(self, settings: Settings) -> tuple[int, int]:
        """Return this rank's threads, and its replicas: 0 if it trains the model itself."""
        workers = self.count_workers(settings.workers)
        own = workers if settings.deterministic else 1
        return workers, own if own * self.size > 1 else 0

    def each(self, value: Value) -> list[Value]:
        """Return every rank's value."""
        return self._team.gather(value)

    def total(self, count: int) -> int:
        """Return the sum of every rank's count."""
        return sum(self.each(count))

    def first(self, value: Value) -> Value:
        """Return rank 0's value."""
        return self._team.first(value)

    def agree(self, facts: Mapping[str, object]) -> None:
        """Raise unless every rank has the same facts."""
        self._team.agree(facts)

    def join_changes(
        self, changes: Floats, damping: Floats
    ) -> Iterator[tuple[RowNumbers | slice, Floats]]:
        """Yield the rows that any rank changed. Each rank joins a share, and tells the rest."""
        if self.size == 1:
            yield slice(None), changes
            return
        size, dim, touched = np.uint32(self.size), changes.shape[1], _touched(changes)
        shares = [touched[touched % size == rank] for rank in range(size)]
        joined = np.zeros((len(changes) // size + 1, dim), np.float32)
        for places, theirs in self._team.swap([(share, changes[share]) for share in shares]):
            own = joined, places // size
            combine(dim, damping[places], own, (theirs, first_rows(len(places))))
        mine = _touched(joined)
        sent = len(touched) - len(shares[self.number]) + len(mine) * (self.size - 1)
        self.bytes_sent += 4 * (dim + 1) * sent
        yield from self.each((mine * size + np.uint32(self.number), joined[mine]))
