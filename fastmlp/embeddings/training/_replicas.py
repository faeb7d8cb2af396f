"""Merges replicas of the weights, in threads and across MPI ranks.

Every replica starts from the same base. A merge joins their changes to each row, in a fixed
order, and adds the result to the base, which all then take. After each round the most frequent
rows are merged; after every second round twice as many, and so on. A row is then used about
equally often between its merges, whatever its rank.

Changes that took a few steps are summed, as Hogwild would. After many steps, each replica has gone
most of the way to the same place and a sum overshoots, so Adasum damps what they have in common.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import assign, combine
from fastmlp._threads import run_slices
from fastmlp.embeddings.training._ranks import Ranks, RowNumbers, first_rows
from fastmlp.embeddings.training._working_copy import Copies

# The ids that a replica trains on in a round, at most.
ROUND_IDS = 1 << 15
# The rows that every round merges: so many for each replica, up to a limit. Fewer cost quality.
_ROWS_PER_REPLICA, _MOST_ROWS = 512, 4096
# Numbers merged at a time: what stays in a core's cache, or makes a message worth sending.
_PART, _MESSAGE = 1 << 16, 1 << 19


class Usage(NamedTuple):
    """How much each row of a working copy is used."""

    places: NDArray[np.intp]  # its place in the whole matrix, with the most used first
    updates: NDArray[np.float64]  # in a round, over all replicas, as a share of what may be summed


class Replicas:
    """The replicas of one process, and their base. The whole matrices have `n_rows` rows."""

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
        self.dim = base["inputs"].shared.shape[1]
        usual = min(_ROWS_PER_REPLICA * ranks.total(len(replicas)), _MOST_ROWS)
        self.every_round = n_rows if every_row else usual
        self.order, self.places, self.damping = {}, {}, {}
        for name, (places, updates) in usage.items():
            self.order[name] = np.argsort(places).astype(np.uint32)
            self.places[name] = places[self.order[name]]
            rounds_apart = 2 ** np.ceil(np.log2(np.maximum(1, (places + 1) / self.every_round)))
            self.damping[name] = (1 - 1 / np.maximum(1, updates * rounds_apart)).astype(np.float32)

    def due(self, rounds_done: int) -> int:
        """Return how many rows are merged after this many rounds."""
        largest_power_of_two = rounds_done & -rounds_done  # among its divisors
        return min(self.n_rows, self.every_round * largest_power_of_two)

    def merge(self, n_rows: int) -> None:
        """Merge the most frequent rows. No replica may be training."""
        alone = self.ranks.size == 1
        step, parts = max(1, (_PART if alone else _MESSAGE) // self.dim), []
        for name, order in self.order.items():
            due = order[: np.searchsorted(self.places[name], n_rows)]
            parts += [(name, due[start : start + step]) for start in range(0, len(due), step)]
        run_slices(self._merge_part, parts, len(self.replicas) if alone else 1)

    def _merge_part(self, worker: int, part: tuple[str, RowNumbers]) -> None:
        name, rows = part
        base, dim, damping = self.base[name].rows, self.dim, self.damping[name][rows]
        totals, places = np.zeros((len(rows), dim), np.float32), first_rows(len(rows))
        for replica in self.replicas:
            combine(dim, damping, (totals, places), (replica[name].rows, rows), (base, rows))
        for changed, changes in self.ranks.join_changes(totals, damping):
            own = rows[changed]
            assign(dim, (base, own), (base, own), (changes, first_rows(len(own))))
            for replica in self.replicas:
                assign(dim, (replica[name].rows, own), (base, own))
