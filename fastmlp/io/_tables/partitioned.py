"""A shard of a partitioned table, with the columns that its folders' names hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from fastmlp.io._tables.table import Row, Stored, Table, Wrapper, library


class _Partition(Wrapper):
    """Another table, with columns appended that have the same value in every row."""

    def __init__(self, table: Table, constants: dict[str, str | None]) -> None:
        super().__init__(table)
        self._constants = constants
        self.columns = [*table.columns, *constants]
        self.sample = [[*row, *constants.values()] for row in table.sample]

    def _in_file(self, positions: Sequence[int]) -> list[int]:
        # Rows can only be counted by reading some column of the file.
        return [position for position in positions if position < len(self.table.columns)] or [0]

    def _completed(self, rows: Iterable[Row], positions: Sequence[int]) -> Iterator[Row]:
        constants = dict(enumerate(self._constants.values(), len(self.table.columns)))
        in_file = self._in_file(positions)
        for number, values in rows:
            row = constants | dict(zip(in_file, values, strict=True))
            yield number, [row[position] for position in positions]

    def _appended(self, row: dict[str, Any]) -> dict[str, Any]:
        return row | {name: value for name, value in self._constants.items() if name not in row}

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return self._completed(self.table.read(self._in_file(positions)), positions)

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds."""
        return ((number, self._appended(row)) for number, row in self.table.objects())

    def stored_names(self) -> list[str]:
        """Return the file's columns, and then those of its path."""
        return list(dict.fromkeys([*self.table.stored_names(), *self._constants]))

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time: their values in these columns, and the whole rows."""
        for rows, stored in self.table.batches(self._in_file(positions)):
            if isinstance(stored, list):
                stored = list(map(self._appended, stored))
            else:
                arrow = library("pyarrow", self.name)
                for name, value in self._constants.items():
                    if name not in stored.schema.names:
                        column = arrow.array([value] * len(stored), arrow.string())
                        stored = stored.append_column(name, column)
            yield list(self._completed(rows, positions)), stored


def with_partition(table: Table, values: Mapping[str, str | None]) -> Table:
    """Append the columns that a Hive-style path such as `label=spam/part-0.parquet` holds.

    A column that the file has itself is kept, and the folder's value for it is ignored.
    """
    present = {name.casefold() for name in table.columns}
    constants = {name: value for name, value in values.items() if name.casefold() not in present}
    return _Partition(table, constants) if constants else table
