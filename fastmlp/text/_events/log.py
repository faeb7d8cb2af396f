"""Reads an event log into a sequence of item ids for each group, in bounded memory.

The tables are read once, into numbers on disk. The items are then encoded in the order of the
rows, as any text is, and their ids are sorted by group and order.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.words import SENTENCE_END
from fastmlp._util.checks import warn
from fastmlp._util.frames import Column, Times, is_frame
from fastmlp._util.team import Team
from fastmlp.io._files.paths import InputFile, find_files, is_file_like, refuse_mixed_splits
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike, is_regular
from fastmlp.io._formats.array_file import ArrayFile
from fastmlp.io._formats.model_file import begins_as_model
from fastmlp.io._tables.added_columns import with_inner_fields
from fastmlp.io._tables.cells import CellTable
from fastmlp.io._tables.columns import Choice, column_error, given_names, named_columns
from fastmlp.io._tables.opening import open_table
from fastmlp.io._tables.table import FrameTable, Table
from fastmlp.io._tables.texts import describe
from fastmlp.text._corpus_encoder import CorpusEncoder
from fastmlp.text._events.ids import Groups, Items, Mask, as_texts, group_names
from fastmlp.text._events.order import OrderColumn
from fastmlp.text._events.sorting import Rows, sorted_rows
from fastmlp.text._shards import all_have
from fastmlp.text._sources import FileList, IntegerSequences

# Rows are read, and kept on disk, in batches of this many.
BATCH_ROWS = 1 << 15
# Multiplying by this odd number, 2**64 over the golden ratio, spreads groups evenly over MPI ranks.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class LogColumns(NamedTuple):
    """The columns that the user chose."""

    text: Choice
    group: Choice
    order: Choice

    def positions(self, table: Table) -> dict[str, list[int]]:
        """Return where the columns of each role are in a table."""
        found = {role: named_columns(table, c, role) for role, c in self._asdict().items()}
        if not found["group"]:
            raise column_error(table, "the list of group columns is empty", "group")
        if self.text is None:
            taken = found["group"] + found["order"]
            found["text"] = [n for n in range(len(table.columns)) if n not in taken]
        if len(found["text"]) != 1:
            raise column_error(table, "it is not clear which one column holds the items", "text")
        if found["text"][0] in found["group"]:
            raise column_error(table, "one column is given as both text and group", "group")
        return {role: positions for role, positions in found.items() if positions}


def _frames_or_files(source: Any) -> tuple[Iterable[Any], list[InputFile]]:
    """Return the source's data frames and its files. It has only one kind or the other."""
    if is_frame(source):
        return [source], []
    if isinstance(source, Mapping):
        raise TypeError("convert this dict, as with pandas.DataFrame(source)")
    if isinstance(source, Iterable) and not (isinstance(source, bytes) or is_file_like(source)):
        rest = iter(source)
        first = list(islice(rest, 1))
        source = chain(first, rest)
        if first and is_frame(first[0]):
            return source, []
    return [], find_files(source)


def _tables(source: Any, columns: LogColumns, layout: Layout, team: Team) -> Iterator[Table]:
    try:
        frames, files = _frames_or_files(source)
    except TypeError as error:
        raise TypeError(f"with group=, the source must be files or a data frame: {error}") from None
    paths = FileList(file.file for file in files)
    if team.size > 1 and not (all_have(team, paths) and paths and all(map(is_regular, paths))):
        raise ValueError(
            "with group= and comm=, give every MPI rank the same files, since the events of a "
            "group may be in any of them"
        )
    for frame in frames:
        if not is_frame(frame):
            raise TypeError(f"with group=, give only data frames or only files, not {frame!r:.60}")
        yield with_inner_fields(FrameTable(frame), given_names(*columns))
    refuse_mixed_splits(files)
    for file in files:
        if begins_as_model((opened := file.open(layout)).head):
            raise ValueError(f"{opened.name} is a model file, and has no columns to group by")
        if opened.head and (table := open_table(opened, *columns)).columns:
            yield table


def _quote(table: Table, numbers: Sequence[int], position: int, cells: Column, row: int) -> str:
    value = cells.values[row] if isinstance(cells, Times) else cells[row]
    shown = repr(value) if isinstance(value, str) else str(value)
    return f"{table.place(numbers[row])}: {table.columns[position]!r} is {shown:.60}"


class EventLog:
    """Call `read`, then `encode_items`, and when the encoder has finished, `write_sequences`.

    Every MPI rank reads the whole log, and encodes only its own groups.
    """

    def __init__(self, columns: LogColumns, team: Team, folder: PathLike | None) -> None:
        self.columns, self.team, self.folder = columns, team, folder
        self.readings: list[str] = []
        self._items, self._groups = Items(folder), Groups(folder)
        self._orders: list[OrderColumn] = []
        # For each row, its group's number, or NaN to leave it out, and then its keys to sort by.
        self._rows: ArrayFile
        self._batches: list[slice] = []
        self._n_missing = dict.fromkeys(("group", "item", "order"), 0)
        self._files = ExitStack()
        self._files.callback(self._items.close)

    def close(self) -> None:
        """Free the disk space."""
        self._files.close()

    def read(self, source: Any, layout: Layout, advance: Callable[[int, str], None]) -> None:
        """Read the tables."""
        for table in _tables(source, self.columns, layout, self.team):
            roles = self.columns.positions(table)
            if not self.readings:
                self._orders = [OrderColumn() for _ in roles.get("order", ())]
                self._rows = ArrayFile.temporary(self.folder, np.float64, 1 + 3 * len(self._orders))
                self._files.callback(self._rows.close)
            self.readings.append(describe(table, **roles))
            positions = [position for chosen in roles.values() for position in chosen]
            has_types = not isinstance(table.unwrapped(), CellTable)
            for numbers, columns in table.read_columns(positions, BATCH_ROWS):
                quoted = [
                    (cells, partial(_quote, table, numbers, position, cells))
                    for position, cells in zip(positions, columns, strict=True)
                ]
                first_order = 1 + len(roles["group"])
                self._items.add(quoted[0][0], has_types, quoted[0][1])
                self._add_rows(quoted[1:first_order], quoted[first_order:])
                advance(len(numbers), "")
        for order in self._orders:
            order.settle()

    def _add_rows(self, groups: list[Any], orders: list[Any]) -> None:
        names, has_group = group_names([as_texts(*column) for column in groups])
        keys = [order.keys(*column) for order, column in zip(self._orders, orders, strict=True)]
        rows = np.column_stack([self._groups.add(names).astype(np.float64), *keys])
        has_order = ~np.isnan(rows[:, 1::3]).any(axis=1)
        self._n_missing["group"] += int((~has_group).sum())
        self._n_missing["order"] += int((has_group & ~has_order).sum())
        rows[~(has_group & has_order), 0] = np.nan
        self._batches.append(slice(self._rows.append(rows), len(self._rows)))

    def encode_items(self, encoder: CorpusEncoder) -> None:
        """Give the encoder this rank's items, with each batch as one sentence."""
        batches = self._batches, self._items.batches(), self._groups.final_numbers()
        for batch, (items, has_item), final_numbers in zip(*batches, strict=True):
            rows = self._rows[batch]
            is_placed = ~np.isnan(rows[:, 0])
            self._n_missing["item"] += int((is_placed & ~has_item).sum())
            groups = final_numbers[np.where(is_placed, rows[:, 0], 0).astype(np.intp)]
            kept = is_placed & has_item & self._are_own(groups)
            rows[:, 0] = np.where(kept, groups, np.nan)
            self._rows.write(batch.start, rows)
            if self._items.are_integers:
                encoder.add_integers(IntegerSequences(items[kept][None], None))
            else:
                encoder.add_sentences([items[kept].tolist()])
        self._report_missing()

    def _are_own(self, groups: NDArray[np.int64]) -> Mask:
        ranks = (groups.astype(np.uint64) * _SPREAD >> np.uint64(32)) % np.uint64(self.team.size)
        return np.asarray(ranks == self.team.rank)

    def _report_missing(self) -> None:
        if not (n_left_out := sum(self._n_missing.values())):
            return
        causes = ", ".join(f"{n:,} with no {role}" for role, n in self._n_missing.items() if n)
        if n_left_out == len(self._rows):
            raise ValueError(f"every row of the log lacks a value: {causes}")
        if self.team.rank == 0:
            warn(f"left out {n_left_out:,} of the log's {len(self._rows):,} rows: {causes}")

    def _sortable(self, item_ids: ArrayFile) -> Iterator[Rows]:
        """Yield each event's group, its keys to sort by, its place among the rows, and its item."""
        at = 0
        for batch in self._batches:
            rows = self._rows[batch]
            if len(rows := rows[~np.isnan(rows[:, 0])]):
                keys = (o.completed(rows[:, 1 + 3 * n :]) for n, o in enumerate(self._orders))
                places, items = at + np.arange(len(rows)), item_ids[at : at + len(rows)]
                yield np.column_stack([rows[:, 0], *keys, places, items])
                at += len(rows) + 1  # A marker ends each batch.

    def write_sequences(self, item_ids: ArrayFile, ids: ArrayFile) -> tuple[int, int]:
        """Fill `ids` from what the encoder wrote. Return the sequences' count and most items."""
        n_sequences = longest = 0
        group, last_end = None, -1
        width = 3 + 2 * len(self._orders)
        for rows in sorted_rows(self._sortable(item_ids), width, self.folder):
            changes = np.diff(rows[:, 0], prepend=rows[0, 0] if group is None else group)
            starts, group = np.flatnonzero(changes), rows[-1, 0]
            first = ids.append(np.insert(rows[:, -1].astype(np.uint32), starts, SENTENCE_END))
            ends = np.append(last_end, first + starts + np.arange(len(starts)))
            longest = max(longest, int(np.diff(ends, append=len(ids)).max()) - 1)
            n_sequences, last_end = n_sequences + len(starts), int(ends[-1])
        if group is not None:
            ids.append(np.array([SENTENCE_END], np.uint32))
            n_sequences += 1
        return n_sequences, longest
