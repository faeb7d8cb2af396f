"""Communication between the MPI ranks that train one model. A lone process is one rank."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import combine
from fastmlp._util.team import Team
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.vectors._subwords import VectorMatrix

RowNumbers = NDArray[np.uint32]


def first_rows(n: int) -> RowNumbers:
    """Return the first n row numbers, as the merging kernels take them."""
    return np.arange(n, dtype=np.uint32)


class Ranks(Team):
    """A team that also merges replicas. All ranks make the same calls, within `together`."""

    def __init__(self, comm: Any = None) -> None:
        super().__init__(comm)
        self.bytes_sent = 0

    def count_threads(self, settings: Settings) -> tuple[int, int]:
        """Return this rank's threads, and its replicas: 0 if it trains the model itself."""
        workers = self.count_workers(settings.workers)
        n_replicas = workers if settings.deterministic else 1
        return workers, n_replicas if n_replicas * self.size > 1 else 0

    def total(self, count: int) -> int:
        """Return the sum of every rank's count."""
        return sum(self.gather(count))

    def join_changes(
        self, changes: VectorMatrix, buffer: VectorMatrix, damping: VectorMatrix
    ) -> VectorMatrix:
        """Return all ranks' changes joined. Each rank joins a block of rows, and sends it to all.

        There is a change for each `damping`. It and `buffer` have a spare row for each rank.
        """
        if self.size == 1:
            return changes
        block_rows, dim = -(-len(damping) // self.size), changes.shape[1]
        sent, blocks = (
            a[: block_rows * self.size].reshape(-1, block_rows, dim) for a in (changes, buffer)
        )
        self.swap_blocks(sent, blocks)
        block_damping = damping[self.rank * block_rows :][:block_rows]
        places = first_rows(len(block_damping))
        for rank, block in enumerate(blocks):
            if rank != self.rank:
                combine(dim, block_damping, (blocks[self.rank], places), (block, places))
        self.share_blocks(blocks)
        self.bytes_sent += 2 * (self.size - 1) * blocks[0].nbytes
        return buffer
