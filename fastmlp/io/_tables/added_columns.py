"""Columns that a file does not list: fields inside other columns, and partitions in its path."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from fastmlp.io._tables.table import Row, Stored, Table, Wrapper, distinct, library

# Label Studio keeps the text inside another field.
_USUAL_FIELDS = {"data.text"}


def _as_spelled(key: str, fields: dict[str, Any]) -> str:
    """Return a lower-case key as this object spells it, or unchanged if the object lacks it."""
    if key in fields:
        return key
    return next((field for field in fields if field.casefold() == key), key)


def _inside(value: Any, keys: list[str], absent: Any = None) -> Any:
    """Return what these lower-case keys lead to, through nested dictionaries."""
    for key in keys:
        if not isinstance(value, dict):
            return absent
        value = value.get(_as_spelled(key, value), absent)
    return value


class _WithFields(Wrapper):
    """`fields` gives each added column's outer column, and the keys to follow inside it."""

    def __init__(self, table: Table, fields: dict[str, tuple[int, list[str]]]) -> None:
        super().__init__(table)
        self._fields = fields
        self._paths = [(n, list[str]()) for n in range(len(table.columns))] + [*fields.values()]
        self.columns = [*table.columns, *fields]
        self.sample = [[_inside(row[n], keys) for n, keys in self._paths] for row in table.sample]

    def _outer(self, positions: Sequence[int]) -> list[int]:
        return [self._paths[position][0] for position in positions]

    def _inner(self, rows: Iterable[Row], positions: Sequence[int]) -> Iterator[Row]:
        keys = [self._paths[position][1] for position in positions]
        return ((number, list(map(_inside, values, keys))) for number, values in rows)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return self._inner(self.table.read(self._outer(positions)), positions)

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds, with the inner fields added."""
        names = distinct(self.table.columns)
        fields = self._fields.items()
        for number, row in self.table.objects():
            added = {name: _inside(row.get(names[n]), keys) for name, (n, keys) in fields}
            yield number, row | added

    def keys_to(self, position: int) -> list[str]:
        """Return the names that lead to a column, as the first row that has it spells them."""
        n, keys = self._paths[position]
        absent = object()
        names, cells = [self.table.columns[n]], (row[n] for row in self.table.sample)
        value: Any = next((cell for cell in cells if _inside(cell, keys, absent) is not absent), {})
        for key in keys:
            names.append(_as_spelled(key, value))
            value = value[names[-1]]
        return names

    def stored_names(self) -> list[str]:
        """Return the file's own columns, since the inner fields are stored inside them."""
        return self.table.stored_names()

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time: their values in these columns, and the whole rows."""
        for rows, stored in self.table.batches(self._outer(positions)):
            yield list(self._inner(rows, positions)), stored


def with_inner_fields(table: Table, given: set[str]) -> Table:
    """Append a column for each `given` lower-case name that leads inside another column.

    A field counts if one of the first rows has it. A column with that very name comes first.
    """
    names = [name.casefold() for name in table.columns]
    absent = object()
    fields = {}
    for dotted in sorted((given | _USUAL_FIELDS).difference(names)):
        for n, outer in enumerate(names):
            if dotted.startswith(outer + "."):
                keys = dotted[len(outer) + 1 :].split(".")
                if any(_inside(row[n], keys, absent) is not absent for row in table.sample):
                    fields[dotted] = n, keys
    return _WithFields(table, fields) if fields else table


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
