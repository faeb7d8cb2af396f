"""Narrows each table to the rows that the examples use.

Training then keeps state, copies and L-BFGS vectors for those rows alone, and leaves the model's
own arrays untouched until it has succeeded.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples
from fastmlp._util.memory import aligned_copy, aligned_zeros
from fastmlp.network._design import Arrays, Design


def distinct(n_rows: int, *id_lists: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the ids below `n_rows` that occur, in order."""
    seen = np.zeros(n_rows, bool)
    for ids in id_lists:
        seen[ids] = True
    return np.flatnonzero(seen)


class UsedRows:
    """A `design` and `examples` in which each table has only its used rows, renumbered.

    An array named ``table.x``, such as an optimiser's state, is narrowed along with the table.
    """

    def __init__(self, design: Design, examples: Sequence[Examples]) -> None:
        self.used: dict[str, NDArray[np.intp]] = {}
        self.n_rows = {table.name: table.n_rows for table in design.lookups}
        entries = [list(part.entries) for part in examples]
        tables = list(design.lookups)
        for k, table in enumerate(tables):
            used = distinct(table.n_rows, np.zeros(1, int), *(lists[k][1] for lists in entries))
            if len(used) == table.n_rows:
                continue
            self.used[table.name], tables[k] = used, replace(table, n_rows=len(used))
            places = np.empty(table.n_rows, np.int32)
            places[used] = np.arange(len(used))
            for lists in entries:
                starts, ids, values = lists[k]
                lists[k] = (starts, places[ids], values)
        self.design = replace(design, lookups=tuple(tables))
        self.examples = [
            Examples(part.n_rows, part.dense, lists, part.targets, part.weights)
            for part, lists in zip(examples, entries, strict=True)
        ]

    def take(self, whole: Arrays) -> Arrays:
        """Return copies, of only the used rows of tables."""
        narrow = {}
        for name, array in whole.items():
            used = self.used.get(name.partition(".")[0])
            if used is None:
                narrow[name] = aligned_copy(array)
            else:
                narrow[name] = aligned_zeros((len(used), *array.shape[1:]), array.dtype)
                np.take(array, used, axis=0, out=narrow[name], mode="clip")
        return narrow

    def put(self, whole: Arrays, narrow: Arrays, in_place: bool = True) -> Arrays:
        """Fill `whole`, and return it. The unused rows of a table that it lacks are zero.

        Unless `in_place`, its tables are replaced by copies before they are written to.
        """
        for name, array in narrow.items():
            table = name.partition(".")[0]
            if table not in self.used:
                whole[name] = array
                continue
            n_rows = self.n_rows[table]
            if name not in whole:
                shape = (n_rows, *array.shape[1:])
                dense = 16 * len(array) > n_rows
                whole[name] = aligned_zeros(shape, array.dtype, huge_pages=dense)
            elif not (in_place and whole[name].flags.writeable):
                whole[name] = aligned_copy(whole[name])
            whole[name][self.used[table]] = array
        return whole
