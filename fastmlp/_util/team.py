"""The processes that train one model: MPI ranks, or this process alone."""

import os
import pickle
import platform
import time
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmlp._util.cores import count_workers
from fastmlp._util.display import log

Message = TypeVar("Message")

# A waiting rank spins for this long, and then sleeps. MPI's own wait would keep a core busy.
_SPIN_SECONDS = 0.02
# After that, it sleeps for this long between polls.
_SLEEP_SECONDS = 0.0005
# This attribute marks an error that has reached every rank, so that it is not sent again.
_SENT_TO_ALL = "_every_rank_knows"


class _Failure(NamedTuple):
    error: BaseException


class Team:
    """The collective operations of an MPI communicator, or of one process if `comm` is None.

    Every operation begins with the same all-to-all exchange. A rank that fails sends its error in
    that exchange, whichever operation the others are in, so none is left waiting.
    """

    def __init__(self, comm: Any = None) -> None:
        if comm is not None and not hasattr(comm, "alltoall"):
            raise TypeError(f"comm must be an mpi4py communicator, not {comm!r:.60}")
        self._comm = comm
        self._barrier: Any = None  # the request of a barrier that this rank has entered
        self._cores_busy: Callable[[], bool] = lambda: False
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()

    def log(self, template: str, *values: object) -> None:
        """Log what all ranks have done, on the first rank alone."""
        if self.rank == 0:
            log(template, *values)

    def swap(self, messages: Sequence[Message]) -> list[Message]:
        """Send a message to each rank, and return the one from each."""
        received, interruption = self._swap(messages)
        for rank, message in enumerate(received):
            if isinstance(message, _Failure):
                message.error.add_note(f"(on MPI rank {rank})")
                setattr(message.error, _SENT_TO_ALL, True)
                raise message.error
        if interruption:
            raise interruption
        return received

    def gather(self, message: Message) -> list[Message]:
        """Return every rank's message."""
        return self.swap([message] * self.size)

    @contextmanager
    def sparing_the_cores(self, busy: Callable[[], bool]) -> Iterator[None]:
        """Wait by sleeping, and not by spinning, whenever `busy` says that threads are working."""
        usual = self._cores_busy
        self._cores_busy = busy
        try:
            yield
        finally:
            self._cores_busy = usual

    def first(self, message: Message) -> Message:
        """Return rank 0's message."""
        return self.gather(None if self.rank else message)[0]  # type: ignore[return-value]

    def agree(self, facts: Mapping[str, object]) -> None:
        """Raise unless every rank has the same facts."""
        first, *others = self.gather(facts)
        for rank, other in enumerate(others, 1):
            for name, value in first.items():
                if other.get(name) != value:
                    raise ValueError(
                        f"the MPI ranks differ in {name}: {value!r} on rank 0, "
                        f"and {other.get(name)!r} on rank {rank}"
                    )

    def count_workers(self, workers: int | None) -> int:
        """Return this rank's threads. By default, ranks on the same cores divide them."""
        if self.size == 1:
            return count_workers(workers)
        affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        cores = platform.node(), affinity
        n_ranks_here = self.gather(cores).count(cores)
        if workers in (None, -1):
            return max(1, count_workers(workers) // n_ranks_here)
        return count_workers(workers)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make an error on any rank an error on all."""
        try:
            yield
            self.gather(None)
        except BaseException as error:
            if self.size > 1 and not hasattr(error, _SENT_TO_ALL):
                self._swap([_Failure(_sendable(error))] * self.size)
                setattr(error, _SENT_TO_ALL, True)
            raise

    def _wait(self, request: Any) -> None:
        spin_until = time.monotonic() + _SPIN_SECONDS
        while not request.Test():
            may_spin = time.monotonic() < spin_until and not self._cores_busy()
            if may_spin and hasattr(os, "sched_yield"):
                os.sched_yield()
            else:
                time.sleep(_SLEEP_SECONDS)

    def _finish(self, request: Any) -> BaseException | None:
        """Wait for an exchange that all ranks have begun, and return what interrupted the wait.

        Even Ctrl-C must not free its buffers, or leave the other ranks in the middle of it.
        """
        try:
            self._wait(request)
        except BaseException as interruption:
            request.Wait()
            return interruption
        return None

    def _swap(self, messages: Sequence[Any]) -> tuple[list[Any], BaseException | None]:
        """Return the message from each rank, and any interruption that had to wait for them."""
        if self.size == 1:
            return list(messages), None
        pickles = [
            b"" if rank == self.rank else pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            for rank, message in enumerate(messages)
        ]
        sent = b"".join(filter(None, pickles))
        sizes = list(map(len, pickles))
        sent_sizes, received_sizes = array("q", sizes), array("q", sizes)
        # The request is kept, so that a rank that is interrupted here does not enter the barrier
        # twice.
        self._barrier = self._barrier or self._comm.Ibarrier()
        self._wait(self._barrier)
        self._barrier = None
        # mpi4py's own exchange of objects blocks, which would take a core from training.
        early = self._finish(self._comm.Ialltoall(sent_sizes, received_sizes))
        received = np.empty(sum(received_sizes), np.uint8).data
        late = self._finish(
            self._comm.Ialltoallv([sent, sizes], [received, received_sizes.tolist()])
        )
        return [
            messages[rank] if rank == self.rank else pickle.loads(received[start:stop])
            for rank, (start, stop) in enumerate(pairwise(accumulate(received_sizes, initial=0)))
        ], early or late


def _sendable(error: BaseException) -> BaseException:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
