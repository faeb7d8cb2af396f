"""Merges replicas of the weights, in threads and across MPI ranks.

Every replica starts from the same base. A merge joins their changes to each row, in a fixed
order, and adds the result to the base, which all then take. After each round the most frequent
rows are merged; after every second round twice as many, and so on. A row is then used about
equally often between its merges, whatever its rank.

Changes that took a few steps are summed, as Hogwild would. After many steps, each replica has gone
most of the way to the same place and a sum overshoots, so Adasum damps what they have in common.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import assign, combine
from fastmlp._team import Team
from fastmlp._threads import run_slices
from fastmlp.embeddings.training._working_copy import Matrix, WorkingCopy

Copies = Mapping[str, WorkingCopy]
Rows = NDArray[np.uint32]

# The ids that a replica trains on in a round, at most.
ROUND_IDS = 1 << 15
# The rows that every round merges: so many for each replica, up to a limit. Fewer cost quality.
_ROWS_PER_REPLICA, _MOST_ROWS = 512, 4096
# Numbers merged at a time: what stays in a core's cache, or makes a message worth sending.
_PART, _MESSAGE = 1 << 16, 1 << 19


class Replicas:
    """The replicas of one process, and their base.

    `wear` is each row's uses in a round, over all replicas, as a share of what is safe to sum.
    """

    def __init__(
        self,
        base: Copies,
        replicas: Sequence[Copies],
        wear: Mapping[str, NDArray[np.float64]],
        every_row: bool,
        team: Team,
    ) -> None:
        self.base, self.replicas, self.team = base, replicas, team
        self.n_rows, self.dim = base["inputs"].shared.shape
        usual = min(_ROWS_PER_REPLICA * sum(team.gather(len(replicas))), _MOST_ROWS)
        self.every_round = self.n_rows if every_row else usual
        tiers = np.maximum(1, np.arange(1, self.n_rows + 1) / self.every_round)
        rounds_apart = 2 ** np.ceil(np.log2(tiers))
        self.order, self.damping = {}, {}
        for name in base:
            self.order[name] = order = np.argsort(-wear[name], kind="stable").astype(np.uint32)
            self.damping[name] = np.empty(self.n_rows, np.float32)
            self.damping[name][order] = 1 - 1 / np.maximum(1, wear[name][order] * rounds_apart)
        self.bytes_sent = 0

    def due(self, rounds_done: int) -> int:
        """Return how many rows are merged after this many rounds."""
        return min(self.n_rows, self.every_round * (rounds_done & -rounds_done))

    def merge(self, n_rows: int) -> None:
        """Merge the most frequent rows. No replica may be training."""
        alone = self.team.size == 1
        step = max(1, (_PART if alone else _MESSAGE) // self.dim)
        parts = [
            (name, order[start : min(start + step, n_rows)])
            for start in range(0, n_rows, step)
            for name, order in self.order.items()
        ]
        run_slices(self._merge_part, parts, len(self.replicas) if alone else 1)

    def _merge_part(self, worker: int, part: tuple[str, Rows]) -> None:
        name, rows = part
        base, dim, damping = self.base[name].rows, self.dim, self.damping[name][rows]
        totals, places = np.zeros((len(rows), dim), np.float32), _first(len(rows))
        for replica in self.replicas:
            combine(dim, damping, (totals, places), (replica[name].rows, rows), (base, rows))
        for changed, changes in self._with_other_ranks(totals, damping):
            own = rows[changed]
            assign(dim, (base, own), (base, own), (changes, _first(len(own))))
            for replica in self.replicas:
                assign(dim, (replica[name].rows, own), (base, own))

    def _with_other_ranks(
        self, totals: Matrix, damping: Matrix
    ) -> Iterator[tuple[Rows | slice, Matrix]]:
        """Yield the rows that any rank changed. Each rank joins a share, and tells the rest."""
        team, size = self.team, np.uint32(self.team.size)
        if size == 1:
            yield slice(None), totals
            return
        touched = _touched(totals)
        shares = [touched[touched % size == rank] for rank in range(size)]
        joined = np.zeros((len(totals) // size + 1, self.dim), np.float32)
        for places, changes in team.swap([(share, totals[share]) for share in shares]):
            theirs = changes, _first(len(places))
            combine(self.dim, damping[places], (joined, places // size), theirs)
        mine = _touched(joined)
        sent = len(touched) - len(shares[team.rank]) + len(mine) * (team.size - 1)
        self.bytes_sent += 4 * (self.dim + 1) * sent
        yield from team.gather((mine * size + np.uint32(team.rank), joined[mine]))


def _first(n: int) -> Rows:
    return np.arange(n, dtype=np.uint32)


def _touched(changes: Matrix) -> Rows:
    return np.flatnonzero(np.einsum("ij,ij->i", changes, changes)).astype(np.uint32)
