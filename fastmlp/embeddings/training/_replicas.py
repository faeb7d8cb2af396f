"""Merges replicas of the weights, in threads and across MPI ranks.

Every replica starts from the same base. A merge joins their changes to each row, in a fixed
order, and adds the result to the base, which all then take. After each round the most frequent
rows are merged; after every second round twice as many, and so on. A row is then used about
equally often between its merges, whatever its rank.

Changes that took a few steps are summed, as Hogwild would. After many steps, each replica has gone
most of the way to the same place and a sum overshoots, so Adasum damps what they have in common.

Ranks train the next round while their changes travel. The joined changes then arrive a round late,
and each replica takes them in place of its own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import assign, combine
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.training._ranks import Ranks, RowNumbers, first_rows
from fastmlp.embeddings.training.weights._working_copy import Copies
from fastmlp.embeddings.vectors._subwords import VectorMatrix

# The ids that a replica trains on in a round, at most.
ROUND_IDS = 1 << 15
# Every round merges this many of the most used rows for each replica. Fewer cost quality.
_ROWS_PER_REPLICA = 512
# The limit on those rows, however many replicas there are.
_MOST_ROWS = 4096
# One process merges this many floats at a time, which stay in a core's cache.
_PART = 1 << 16
# MPI ranks merge this many at a time, which makes a message worth sending.
_MESSAGE = 1 << 19
# The most numbers of a matrix that travel during a round, since they are held twice meanwhile.
_TRAVELLING = 1 << 23


class Usage(NamedTuple):
    """How much each row of a working copy is used."""

    places: NDArray[np.intp]  # its place among all the words, with the most used first
    updates: NDArray[
        np.float64
    ]  # in a round, over all replicas, as a fraction of what may be summed
    rows: NDArray[np.intp]  # which rows these are. No other row changes.


class _Changes(NamedTuple):
    """What happened to some rows of one matrix since they were last merged."""

    name: str
    rows: RowNumbers
    values: VectorMatrix
    buffer: VectorMatrix  # receives the changes of all ranks


class Replicas:
    """The replicas of one process, and their base. Every row's place is below `n_rows`."""

    def __init__(
        self,
        base: Copies,
        replicas: Sequence[Copies],
        usage: Mapping[str, Usage],
        n_rows: int,
        every_row: bool,
        ranks: Ranks,
    ) -> None:
        self.base, self.replicas, self.n_rows, self.ranks = base, replicas, n_rows, ranks
        self.dims = {name: copy.shared.shape[1] for name, copy in base.items()}
        self.widest = max(self.dims.values())
        usual = min(_ROWS_PER_REPLICA * ranks.total(len(replicas)), _MOST_ROWS)
        self.every_round = n_rows if every_row else usual
        self.order, self.places, self.damping = {}, {}, {}
        self.travelling = min(n_rows, _TRAVELLING // self.widest) if ranks.size > 1 else 0
        # Kept, since fresh memory for every round would cost as much as the copying does.
        self.buffers = {name: self._buffers(name, self.travelling) for name in usage}
        self.leaving: list[_Changes] = []
        self.arrived: list[tuple[_Changes, VectorMatrix]] = []  # local, and joined
        for name, (places, updates, rows) in usage.items():
            by_place = np.argsort(places, kind="stable")
            self.order[name], self.places[name] = rows[by_place].astype(np.uint32), places[by_place]
            rounds_apart = 2 ** np.ceil(np.log2(np.maximum(1, (places + 1) / self.every_round)))
            self.damping[name] = np.zeros(len(base[name].rows), np.float32)
            self.damping[name][rows] = 1 - 1 / np.maximum(1, updates * rounds_apart)

    def due(self, rounds_done: int) -> int:
        """Return how many rows are merged after this many rounds."""
        largest_power_of_two = rounds_done & -rounds_done  # among its divisors
        return min(self.n_rows, self.every_round * largest_power_of_two)

    def exchange(self) -> None:
        """Join with other ranks what `merge` left to travel. Replicas may be training."""
        self.arrived = [(local, self._join(local)) for local in self.leaving]
        self.leaving = []

    def merge(self, n_rows: int) -> None:
        """Merge the most frequent rows. No replica may be training.

        Unless that is every row, ranks must `exchange` before the next merge.
        """
        for local, joined in self.arrived:
            self._take_late(local, joined)
        self.arrived, alone = [], self.ranks.size == 1
        travelling = 0 if n_rows == self.n_rows else self.travelling
        step, parts = max(1, (_PART if alone else _MESSAGE) // self.widest), []
        for name, order in self.order.items():
            due = order[: np.searchsorted(self.places[name], n_rows)]
            if travelling:
                self.leaving.append(self._send_off(name, due[:travelling]))
            parts += [(name, due[at : at + step]) for at in range(travelling, len(due), step)]
        run_slices(self._merge_now, parts, len(self.replicas) if alone else 1)

    def _buffers(self, name: str, n_rows: int) -> VectorMatrix:
        return np.zeros((2, n_rows + self.ranks.size, self.dims[name]), np.float32)

    def _collect(self, name: str, rows: RowNumbers, buffers: VectorMatrix) -> _Changes:
        """Return the changes of this process's replicas, joined."""
        changes = _Changes(name, rows, *buffers)
        total, base = (changes.values, first_rows(len(rows))), (self.base[name].rows, rows)
        first, *others = ((replica[name].rows, rows) for replica in self.replicas)
        assign(self.dims[name], total, first, less=base)
        for other in others:
            combine(self.dims[name], self.damping[name][rows], total, other, base)
        return changes

    def _join(self, local: _Changes) -> VectorMatrix:
        return self.ranks.join_changes(
            local.values, local.buffer, self.damping[local.name][local.rows]
        )

    def _merge_now(self, worker: int, part: tuple[str, RowNumbers]) -> None:
        name, rows = part
        joined = self._join(self._collect(name, rows, self._buffers(name, len(rows))))
        base = self.base[name].rows, rows
        assign(self.dims[name], base, base, (joined, first_rows(len(rows))))
        for replica in self.replicas:
            assign(self.dims[name], (replica[name].rows, rows), base)

    def _send_off(self, name: str, rows: RowNumbers) -> _Changes:
        local, base = self._collect(name, rows, self.buffers[name]), (self.base[name].rows, rows)
        if len(self.replicas) > 1:  # They go on from what they have between them.
            for replica in self.replicas:
                assign(
                    self.dims[name],
                    (replica[name].rows, rows),
                    base,
                    (local.values, first_rows(len(rows))),
                )
        return local

    def _take_late(self, local: _Changes, joined: VectorMatrix) -> None:
        base, places = (self.base[local.name].rows, local.rows), first_rows(len(local.rows))
        assign(self.dims[local.name], base, base, (joined, places))
        for replica in self.replicas:
            rows = replica[local.name].rows, local.rows
            assign(self.dims[local.name], rows, rows, (joined, places), less=(local.values, places))
