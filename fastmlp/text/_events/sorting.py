"""Sorts more rows of numbers than fit in memory.

Runs of rows are sorted and written to disk in blocks. The blocks of all the runs are then read in
the order of their first rows, so whatever sorts before the next unread block is final.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import ArrayFile

Rows = NDArray[np.float64]

# This many rows are sorted in memory at a time.
RUN_ROWS = 1 << 19
# While the runs are merged, up to a block from each of them waits in memory.
BLOCK_ROWS = 1 << 9


def _sort_order(rows: Rows) -> NDArray[np.intp]:
    """Return what `numpy.lexsort` would, several times faster, by a stable sort for each key."""
    order = positions = np.arange(len(rows))
    bits = len(rows).bit_length()
    for column in rows.T[-2::-1]:
        keys = column[order]
        if (keys[1:] < keys[:-1]).any():
            # Sorting integers is the fastest, so each key has its position packed beneath it.
            packed = _small_integers(keys, 2 ** (62 - bits)) << bits | positions
            packed.sort()
            order = order[packed & (2**bits - 1)]
    return order


def _small_integers(keys: Rows, limit: int) -> NDArray[np.int64]:
    """Return integers below the limit that compare as the keys do."""
    least = float(keys.min())
    if float(keys.max()) - least < limit and (keys == np.floor(keys)).all():
        return (keys - least).astype(np.int64)
    return np.unique(keys, return_inverse=True)[1].astype(np.int64)


def _joined(parts: Iterable[Rows]) -> Iterator[Rows]:
    waiting: list[Rows] = []
    size = 0
    for part in parts:
        waiting.append(part)
        if (size := size + len(part)) >= RUN_ROWS:
            run, waiting, size = np.concatenate(waiting), [], 0
            yield run
    if size:
        yield np.concatenate(waiting)


def sorted_rows(parts: Iterable[Rows], width: int, folder: PathLike | None) -> Iterator[Rows]:
    """Yield the rows in order, some at a time.

    They are sorted by every column but the last, and no two may be equal in all of those.
    """
    file = ArrayFile.temporary(folder, np.float64, width)
    try:
        heads, starts = [], []
        for run in _joined(parts):
            run = run.take(_sort_order(run), axis=0)
            heads.append(run[::BLOCK_ROWS].copy())
            starts.append(file.append(run) + np.arange(0, len(run), BLOCK_ROWS))
        if len(heads) == 1:
            yield run
        elif heads:
            del run
            yield from _merged(file, np.concatenate(heads), np.concatenate(starts))
    finally:
        file.close()


def _merged(file: ArrayFile, heads: Rows, starts: NDArray[np.intp]) -> Iterator[Rows]:
    blocks = np.column_stack([starts, np.append(starts[1:], len(file))])
    order, step = _sort_order(heads), RUN_ROWS // BLOCK_ROWS
    waiting = heads[:0]
    for at in range(0, len(order), step):
        read = (file[start:stop] for start, stop in blocks[np.sort(order[at : at + step])].tolist())
        # The first row of the next block is sorted with the others, to show which are final.
        bound = heads[order[at + step : at + step + 1]]
        rows = np.concatenate([waiting, *read, bound])
        ranked = _sort_order(rows)
        n_final = int(ranked.argmax()) if len(bound) else len(rows)
        waiting = rows.take(ranked[n_final + 1 :], axis=0)
        rows = rows.take(ranked[:n_final], axis=0)
        yield rows
