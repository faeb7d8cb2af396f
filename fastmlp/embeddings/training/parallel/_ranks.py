"""Communication between the MPI ranks that train one model. A lone process is one rank."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.replicas import join
from fastmlp._util.team import Message, Team
from fastmlp.embeddings.training._settings import Settings

Records = bytearray  # as csrc/kernels/word2vec/replicas.h lays them out


class Changes(NamedTuple):
    """What one rank did to some rows of a matrix since they were last merged."""

    name: str
    rows: NDArray[np.uint32]
    dim: int
    damping: NDArray[np.float32]  # of every row of the matrix
    records: Records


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
        self, blocks: Sequence[Sequence[Changes]], note: Message
    ) -> tuple[list[list[Records]], list[Message]]:
        """Return all ranks' changes joined, in the order of `blocks`, and each rank's `note`.

        Rank k alone joins the changes in block k, and sends the result to all. So they agree on
        every bit, even if their CPUs differ.
        """
        sent = [[changes.records for changes in block] for block in blocks]
        received, notes = zip(*self.swap([(records, note) for records in sent]), strict=True)
        joined = [
            join(change.dim, change.damping.take(change.rows), lists)
            for change, lists in zip(blocks[self.rank], zip(*received, strict=True), strict=True)
        ]
        for rank, records in enumerate(sent):
            if rank != self.rank:
                self.bytes_sent += sum(map(len, (*records, *joined)))
        return self.gather(joined), list(notes)
