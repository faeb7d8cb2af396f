"""Each training thread's private copies of the dense layers and of the tables' most used rows.

csrc/network/copies.h describes them. This module decides what is copied and when it is merged.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.memory import aligned_copy, aligned_zeros
from fastmlp._util.ragged import Ragged
from fastmlp.network._batches import Cutting, Part, Piece
from fastmlp.network._design import Arrays

# Other threads may use a table's row this often between a thread's merges. Tuned on Reuters and
# banking77, where twice as many are hardly faster.
_UNMERGED_USES = 16
# Every example updates a dense layer, so the threads' steps on it soon add up to an overshoot. Its
# copies are therefore merged after each step. That still saves time, because the shared layer is
# then accessed once and in order. Dense layers are copied only with at most this many threads: in a
# simulation, four threads cost SGD two points on Reuters.
_DENSE_WORKERS = 2
# A row that is merged after fewer uses than this gains nothing from a copy.
_LEAST_PATIENCE = 2
# Every copied row is merged after each epoch, so a row is copied only if a thread is expected to
# use it at least this many times in an epoch.
_LEAST_USES = 4
# With narrower rows, sorting a batch's entries between two tables costs what the copies save.
# Tuned on the text models of polarity (32 wide), languages and banking77 (176 wide).
_LEAST_WIDTH = 96
# A thread copies at most this many weights of one parameter. Twice as many are no faster.
_MOST_FLOATS = 1 << 20
# A row's place among the copies, counted from 1, has 16 bits.
_MOST_ROWS = (1 << 16) - 1
# How often each row is used is estimated from this many batches.
_COUNTED_BATCHES = 32


class Copying(NamedTuple):
    """The `rows` of one parameter that every thread copies."""

    name: str
    rows: NDArray[np.uint32]
    lookup: int | None = None  # a table's number in the design
    places: NDArray[np.uint16] | None = None  # of each row of that table among `rows`, from 1, or 0


class Merged(NamedTuple):
    """Rows of a `shared` matrix, and when they are merged, as csrc/network/copies.h defines it."""

    shared: NDArray[np.float32]
    own: NDArray[np.float32]  # the copies, and then their values when last merged
    copying: Copying
    patience: int
    longest_absence: int


def _patience(workers: int) -> int:
    """Return how many times a thread may use a copied row before it merges it."""
    return _UNMERGED_USES // (workers - 1)


def _chances(pieces: Iterable[Piece], batch: int, lookups: list[int]) -> list[NDArray[np.float64]]:
    """Return the chance that a batch uses each row of these tables, judged by the first pieces."""
    wanted = _COUNTED_BATCHES * batch
    seen = 0
    found: list[list[NDArray[Any]]] = [[] for _ in lookups]
    for piece in pieces:
        examples, rows = piece.load()
        part = Part(examples, rows[: wanted - seen])
        for k, ids in zip(lookups, found, strict=True):
            ids.append(_ids_in(part, k))
        if (seen := seen + len(part.rows)) == wanted:
            break
    counts = (np.bincount(np.concatenate(ids)) for ids in found)
    # A row that was met once is most likely far rarer than that suggests.
    return [-np.expm1(np.maximum(count - 1, 0) * (-batch / seen)) for count in counts]


def _ids_in(part: Part, lookup: int) -> NDArray[Any]:
    (starts, ids, _) = part.examples.entries[lookup]
    n_rows = part.examples.n_rows
    if starts is None:
        return ids.reshape(n_rows, -1)[part.rows].ravel()
    return Ragged(starts[:: (len(starts) - 1) // n_rows], ids).take(part.rows).members


def plan_copies(pieces: Iterable[Piece], cutting: Cutting, n_batches: int) -> list[Copying]:
    """Choose what several threads copy, for epochs of `n_batches` like the one of these pieces.

    Nothing is copied unless some rows of a table are.
    """
    design = cutting.design
    steps = n_batches / cutting.workers
    tables = [table.name for table in design.lookups]
    wide = [
        k
        for k, table in enumerate(design.lookups)
        if table.width >= _LEAST_WIDTH and design.rate(table.name) and tables.count(table.name) == 1
    ]
    if not wide or _patience(cutting.workers) < _LEAST_PATIENCE or steps <= _LEAST_USES:
        return []
    plans = []
    for k, chances in zip(wide, _chances(pieces, cutting.batch, wide), strict=True):
        table = design.lookups[k]
        hot = np.flatnonzero(chances * steps >= _LEAST_USES)
        most = min(_MOST_FLOATS // table.width, _MOST_ROWS)
        rows = hot[np.argsort(-chances[hot], kind="stable")[:most]].astype(np.uint32)
        if len(rows):
            places = np.zeros(table.n_rows, np.uint16)
            places[rows] = np.arange(1, len(rows) + 1)
            plans.append(Copying(table.name, rows, k, places))
    if not plans or cutting.workers > _DENSE_WORKERS:
        return plans
    # A step uses few of the sampled outputs, and a merge would have to visit them all.
    sampled = (design.output_weights, design.output_bias) if design.sampling else ()
    for name, shape in design.shapes().items():
        is_dense = name not in tables and name not in sampled
        if is_dense and design.rate(name) and math.prod(shape) <= _MOST_FLOATS:
            plans.append(Copying(name, np.arange(math.prod(shape[:-1]), dtype=np.uint32)))
    return plans


class Copies:
    """One thread's private copies, which its `Runner` trains in place of the shared arrays.

    For weights and Adagrad's sums, the threads' changes can be added together, so those are
    `merged`. Moving averages cannot be added, so each thread keeps its momentum or Adam's moments
    apart, and counts its steps separately.
    """

    def __init__(
        self, plans: list[Copying], parameters: Arrays, state: Arrays, rule: str, workers: int
    ) -> None:
        self.arrays: Arrays = {}  # under the names of what they copy
        self.merged: list[Merged] = []
        self._state = state
        self._workers = workers
        self._kept_apart = dict[str, Any]()
        for plan in plans:
            rows = ... if plan.lookup is None else plan.rows
            patience = 1 if plan.lookup is None else _patience(workers)
            self._copy_to_merge(plan.name, parameters[plan.name], plan, patience)
            for name in (name for name in state if name.startswith(f"{plan.name}.")):
                if rule.endswith("adagrad") and name.endswith(".first"):
                    self._copy_to_merge(name, state[name], plan, _patience(workers))
                else:
                    self.arrays[name] = aligned_copy(state[name][rows])
                    self._kept_apart[name] = rows
        self.first_step = int(state["steps"][0])

    def _copy_to_merge(self, name: str, shared: NDArray[Any], plan: Copying, patience: int) -> None:
        part = shared if plan.lookup is None else shared[plan.rows]
        both = aligned_zeros((2, *part.shape))
        # The second copy records the values at the last merge. It is taken from the first, since
        # other threads are changing the shared array.
        both[0] = part
        both[1] = self.arrays[name] = both[0]
        own = both.reshape(2, len(plan.rows), -1)
        # A thread that was away for twice the usual time between merges has stale copies.
        absence = 2 * patience * (self._workers - 1)
        self.merged.append(Merged(shared.reshape(-1, own.shape[2]), own, plan, patience, absence))

    def hand_back(self, own_steps: int, betas: tuple[float, float] | None) -> None:
        """Write the moving averages to the shared state, as if this thread had taken every step.

        `betas` are Adam's, if that is the rule. Its moments start at zero and are bias-corrected by
        the number of steps, so they are rescaled from this thread's count to the shared one.
        """
        steps = int(self._state["steps"][0])
        for name, rows in self._kept_apart.items():
            own = self.arrays[name]
            if name.endswith(".last_step"):
                own += steps - own_steps
            elif betas and own_steps:
                beta = betas[name.endswith(".second")]
                own *= (1 - beta**steps) / (1 - beta**own_steps)
            self._state[name][rows] = own
