"""The one way the package uses threads: GIL-free work on slices, with results in order."""

import _thread
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar, cast

Slice = TypeVar("Slice")
SliceResult = TypeVar("SliceResult")
Job = Callable[[], None]

# At most this many slices for each thread are read ahead, which bounds their memory.
_QUEUED_PER_WORKER = 4
# Starting a thread takes as long as a small matrix product. A thread that has finished its job
# therefore waits this long for another before it exits.
_LINGER_SECONDS = 0.02
# The queue of each thread that is waiting for another job.
_idle_inboxes: list[SimpleQueue[Job]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_inboxes.clear)


def _in_background(job: Job) -> None:
    try:
        _idle_inboxes.pop().put(job)
    except IndexError:
        inbox: SimpleQueue[Job] = SimpleQueue()
        inbox.put(job)
        _thread.start_new_thread(_serve, (inbox,))


def _serve(inbox: SimpleQueue[Job]) -> None:
    while True:
        try:
            inbox.get(timeout=_LINGER_SECONDS)()
            _idle_inboxes.append(inbox)
        except Empty:
            try:
                _idle_inboxes.remove(inbox)
                return
            except ValueError:  # A caller has just taken this inbox, and will put a job in it.
                pass


class _Task(Generic[Slice, SliceResult]):
    """A slice, and later its result or error. The lock `finished` is released when it is done."""

    result: SliceResult

    def __init__(self, part: Slice) -> None:
        self.part: Slice | None = part
        self.error: BaseException | None = None
        self.finished = _held_lock()


def _held_lock() -> _thread.LockType:
    lock = _thread.allocate_lock()
    lock.acquire()
    return lock


class _Pool(Generic[Slice, SliceResult]):
    """The calling thread as worker 0, and helpers that start as slices queue up.

    Built on bare threads and locks, because an executor takes longer to start than a
    matrix-vector product takes to finish.
    """

    def __init__(self, work: Callable[[int, Slice], SliceResult], workers: int) -> None:
        self.work = work
        self.workers = workers
        self.unclaimed: SimpleQueue[_Task[Slice, SliceResult] | None] = SimpleQueue()
        self.uncollected: deque[_Task[Slice, SliceResult]] = deque()
        self.helpers: list[_thread.LockType] = []
        self.abandoned = False

    def add(self, part: Slice) -> None:
        task: _Task[Slice, SliceResult] = _Task(part)
        self.uncollected.append(task)
        self.unclaimed.put(task)
        if len(self.helpers) + 1 < min(self.workers, len(self.uncollected)):
            running = _held_lock()
            _in_background(partial(self._help, len(self.helpers) + 1, running))
            self.helpers.append(running)

    def close(self) -> None:
        """Let helpers leave as soon as no slice is left."""
        self.unclaimed.put(None)

    def _claim(self, wait: bool) -> _Task[Slice, SliceResult] | None:
        try:
            task = self.unclaimed.get(wait)
        except Empty:
            return None
        if task is None:
            self.close()  # Put the end marker back for the next thread.
        return task

    def _run(self, worker: int, task: _Task[Slice, SliceResult]) -> None:
        task.result = self.work(worker, cast(Slice, task.part))
        task.part = None

    def _help(self, worker: int, running: _thread.LockType) -> None:
        while (task := self._claim(wait=True)) and not self.abandoned:
            try:
                self._run(worker, task)
            except BaseException as error:
                task.error = error
            task.finished.release()
        running.release()

    def next_result(self) -> SliceResult:
        """Return the oldest result, working on other slices while it is not ready."""
        oldest = self.uncollected.popleft()
        while oldest.finished.locked() and (task := self._claim(wait=False)):
            self._run(0, task)
            task.finished.release()
        oldest.finished.acquire()
        if oldest.error:
            raise oldest.error
        return oldest.result

    def shut_down(self) -> None:
        """Drop the slices that have not begun, and wait for those that have."""
        self.abandoned = True
        self.close()
        for running in self.helpers:
            running.acquire()


def run_slices(
    work: Callable[[int, Slice], SliceResult],
    slices: Iterable[Slice],
    workers: int,
    collect: Callable[[SliceResult], object] = lambda result: None,
) -> None:
    """Call ``collect(work(worker, slice))`` for each slice, the work on several threads.

    `slices` is read and `collect` is called on the calling thread, in order, so Ctrl-C and
    errors surface there. `worker` numbers the thread from 0, and each thread meets its slices
    in order. A lone slice starts no thread, and no work outlives the call.
    """
    if workers == 1:
        for part in slices:
            collect(work(0, part))
        return
    pool = _Pool(work, workers)
    try:
        for part in slices:
            pool.add(part)
            if len(pool.uncollected) > workers * _QUEUED_PER_WORKER:
                collect(pool.next_result())
        pool.close()
        while pool.uncollected:
            collect(pool.next_result())
    finally:
        pool.shut_down()


@contextmanager
def meanwhile(job: Job) -> Iterator[Callable[[], bool]]:
    """Run `job` on another thread during the block, and wait for it. Its error surfaces here.

    The block gets a function that says whether the job is still running.
    """
    task: _Task[None, None] = _Task(None)

    def run() -> None:
        try:
            job()
        except BaseException as error:
            task.error = error
        task.finished.release()

    _in_background(run)
    try:
        yield task.finished.locked
    finally:
        task.finished.acquire()
    if task.error:
        raise task.error
