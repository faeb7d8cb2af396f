"""A shard of a partitioned table, with the columns that its folders' names hold."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastmlp.io._tables.table import Row, Table


class _Partition(Table):
    """Another table, with columns appended that have the same value in every row."""

    def __init__(self, table: Table, constants: dict[str, str | None]) -> None:
        self._table, self._constants = table, constants
        self.name, self.how = table.name, table.how
        self.unit, self.delimiter = table.unit, table.delimiter
        self.columns = [*table.columns, *constants]
        self.sample = [[*row, *constants.values()] for row in table.sample]

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        width = len(self._table.columns)
        constants = dict(enumerate(self._constants.values(), width))
        # Rows can only be counted by reading some column of the file.
        stored = [position for position in positions if position < width] or [0]
        for number, values in self._table.read(stored):
            row = constants | dict(zip(stored, values, strict=True))
            yield number, [row[position] for position in positions]

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds."""
        for number, row in self._table.objects():
            yield number, row | {k: v for k, v in self._constants.items() if k not in row}


def with_partition(table: Table, values: Mapping[str, str | None]) -> Table:
    """Append the columns that a Hive-style path such as `label=spam/part-0.parquet` holds.

    A column that the file has itself is kept, and the folder's value for it is ignored.
    """
    present = {name.casefold() for name in table.columns}
    constants = {name: value for name, value in values.items() if name.casefold() not in present}
    return _Partition(table, constants) if constants else table
