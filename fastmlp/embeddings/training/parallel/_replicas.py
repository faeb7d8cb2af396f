"""Merges replicas of the weights, in threads and across MPI ranks.

Every replica starts from the same base. A merge joins their changes to each row, in a fixed
order, and adds the result to the base, which all then take. After each round the most frequent
rows are merged; after every second round twice as many, and so on. A row is then used about
equally often between its merges, whatever its rank.

Changes that took a few steps are summed, as Hogwild would. After many steps, each replica has gone
most of the way to the same place and a sum overshoots, so Adasum damps what they have in common.

Ranks train the next round while their changes travel. The joined changes then arrive a round late,
and each replica takes them in place of its own. They travel in 8 bits a number. What that rounds
off stays in the replica, as a difference from the base, and so goes with the row's next change.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import assign, combine, pack, unpack
from fastmlp._util.team import Message
from fastmlp._util.threads import run_slices
from fastmlp.embeddings.training.parallel._ranks import Changes, Ranks, Records
from fastmlp.embeddings.training.weights._working_copy import Copies

# Some rows of each matrix.
_Rows = Mapping[str, NDArray[np.uint32]]
# The changes that each rank is to join.
_Blocks = list[list[Changes]]

# The ids that a replica trains on in a round, at most.
ROUND_IDS = 1 << 15
# Every round merges this many of the most used rows for each replica. Fewer cost quality.
_ROWS_PER_REPLICA = 512
# The limit on those rows, however many replicas there are.
_MOST_ROWS = 4096
# However low the rate falls, ranks merge this fraction of those rows. Checked on English.
_SLOWEST_PACE = 0.25
# One process merges this many floats at a time, which stay in a core's cache.
_PART = 1 << 16
# MPI ranks merge all rows this many floats at a time, which makes a message worth sending.
_MESSAGE = 1 << 20


class Usage(NamedTuple):
    """How much each row of a working copy is used."""

    places: NDArray[np.intp]  # its place among all the words, with the most used first
    updates: NDArray[
        np.float64
    ]  # in a round, over all replicas, as a fraction of what may be summed
    rows: NDArray[np.intp]  # which rows these are. No other row changes.


def due_places(rounds_done: int, every_round: int, n_rows: int, pace: float | None) -> list[range]:
    """Return the places of the rows that are merged after this many rounds.

    Past the first `every_round` places, each tier is as large as all before it, and waits twice as
    long as the last. When the turn of the final tier comes, all rows are merged.

    Ranks give a `pace`: this epoch's highest learning rate, as a fraction of the call's. Their
    tiers shrink with it, since rows then take longer to drift as far apart. They also merge a part
    of each tier in every round, so that their link has no bursts to carry.
    """
    at_once = every_round * (rounds_done & -rounds_done)  # by the largest power of 2 that divides
    if at_once >= n_rows or pace is None:
        return [range(min(at_once, n_rows))]
    part = math.ceil(every_round * min(1.0, max(pace, _SLOWEST_PACE)) / 2)
    due, period = [range(2 * part)], 2
    while every_round * period < n_rows:
        start = part * (period + rounds_done % period)
        due.append(range(start, start + part))
        period *= 2
    return due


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
        self.every_place = [range(n_rows)]
        self.order, self.places, self.damping = {}, {}, {}
        # The scale of each row's latest record, which bounds the error that the row carries.
        self.scales = {name: np.zeros(len(base[name].rows), np.float32) for name in usage}
        self.leaving: _Blocks = []
        self.arrived: tuple[_Blocks, list[list[Records]]] = [], []  # this rank's, and all joined
        for name, (places, updates, rows) in usage.items():
            by_place = np.argsort(places, kind="stable")
            self.order[name], self.places[name] = rows[by_place].astype(np.uint32), places[by_place]
            rounds_apart = 2 ** np.ceil(np.log2(np.maximum(1, (places + 1) / self.every_round)))
            self.damping[name] = np.zeros(len(base[name].rows), np.float32)
            self.damping[name][rows] = 1 - 1 / np.maximum(1, updates * rounds_apart)

    def due(self, rounds_done: int, pace: float) -> list[range]:
        """Return the places of the rows that are merged after this many rounds, at this pace."""
        alone = self.ranks.size == 1
        return due_places(rounds_done, self.every_round, self.n_rows, None if alone else pace)

    def exchange(self, note: Message) -> list[Message]:
        """Join with other ranks what `merge` left to travel. Replicas may be training.

        The `note` travels with it. Return every rank's.
        """
        joined, notes = self.ranks.join_changes(self.leaving, note)
        self.leaving, self.arrived = [], (self.leaving, joined)
        return notes

    def merge(self, places: Sequence[range]) -> None:
        """Merge the rows in these places. No replica may be training.

        Unless those are `every_place`, ranks must `exchange` before the next merge.
        """
        self._take_arrived()
        due = {name: self._rows_in(name, places) for name in self.order}
        if len(self.replicas) > 1:
            run_slices(self._join_threads, self._parts(due, _PART), len(self.replicas))
        if self.ranks.size == 1:
            return
        if places != self.every_place:
            self._send_off(due)
            return
        for name, rows in self._parts(due, _MESSAGE):
            self._send_off({name: rows})
            self.exchange(None)
            self._take_arrived()
            # No rounding error is carried past here, since a checkpoint holds only the base.
            self._copy_base(name, rows, self.replicas)
            self.scales[name][rows] = 0

    def _rows_in(self, name: str, places: Sequence[range]) -> NDArray[np.uint32]:
        bounds = self.places[name].searchsorted([(due.start, due.stop) for due in places]).tolist()
        return np.concatenate([self.order[name][start:stop] for start, stop in bounds])

    def _parts(self, due: _Rows, floats: int) -> list[tuple[str, NDArray[np.uint32]]]:
        step = max(1, floats // self.widest)
        return [
            (name, rows[at : at + step])
            for name, rows in due.items()
            for at in range(0, len(rows), step)
        ]

    def _copy_base(self, name: str, rows: NDArray[np.uint32], replicas: Sequence[Copies]) -> None:
        for replica in replicas:
            assign(self.dims[name], (replica[name].rows, rows), (self.base[name].rows, rows))

    def _join_threads(self, worker: int, part: tuple[str, NDArray[np.uint32]]) -> None:
        """Join this process's changes: into the base, or with other ranks, the first replica."""
        name, rows = part
        dim, base = self.dims[name], (self.base[name].rows, rows)
        total = np.empty((len(rows), dim), np.float32), np.arange(len(rows), dtype=np.uint32)
        first, *others = ((replica[name].rows, rows) for replica in self.replicas)
        assign(dim, total, first, less=base)
        for other in others:
            combine(dim, self.damping[name][rows], total, other, base)
        if self.ranks.size > 1:
            assign(dim, first, base, total)
        else:
            assign(dim, base, base, total)
            self._copy_base(name, rows, self.replicas)

    def _send_off(self, due: _Rows) -> None:
        """Pack the first replica's changes, in a block for each rank."""
        first, *others = self.replicas
        self.leaving = [[] for _ in range(self.ranks.size)]
        for name, all_rows in due.items():
            dim, base, scales = self.dims[name], self.base[name].rows, self.scales[name]
            for k, block in enumerate(self.leaving):
                start, stop = (len(all_rows) * at // self.ranks.size for at in (k, k + 1))
                rows = all_rows[start:stop]
                records = pack(dim, (first[name].rows, rows), (base, rows), scales)
                block.append(Changes(name, rows, dim, self.damping[name], records))
                # The others go on from what was sent, or each would add the rounding error again.
                self._copy_base(name, rows, others)
                for other in others:
                    unpack(dim, (other[name].rows, rows), records)

    def _take_arrived(self) -> None:
        first, *others = self.replicas
        for block, joined_block in zip(*self.arrived, strict=True):
            for (name, rows, dim, _, sent), joined in zip(block, joined_block, strict=True):
                unpack(dim, (first[name].rows, rows), joined, sent, (self.base[name].rows, rows))
                for other in others:
                    unpack(dim, (other[name].rows, rows), joined, sent)
        self.arrived = [], []
