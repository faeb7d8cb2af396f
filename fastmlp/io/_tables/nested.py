"""Fields inside a table's columns, which are named as in "meta.label"."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fastmlp.io._tables.table import Row, Stored, Table, Wrapper, distinct

# Label Studio keeps the text inside another field.
_USUAL_FIELDS = {"data.text"}


def _inside(value: Any, keys: list[str], absent: Any = None) -> Any:
    """Return what these lower-case keys lead to, through nested dictionaries."""
    for key in keys:
        if not isinstance(value, dict):
            return absent
        if key not in value:
            key = next((name for name in value if name.casefold() == key), key)
        value = value.get(key, absent)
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
        names, fields = distinct(self.table.columns), self._fields.items()
        for number, row in self.table.objects():
            added = {name: _inside(row.get(names[n]), keys) for name, (n, keys) in fields}
            yield number, row | added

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
    names, absent = [name.casefold() for name in table.columns], object()
    fields = {}
    for dotted in sorted((given | _USUAL_FIELDS).difference(names)):
        for n, outer in enumerate(names):
            if dotted.startswith(outer + "."):
                keys = dotted[len(outer) + 1 :].split(".")
                if any(_inside(row[n], keys, absent) is not absent for row in table.sample):
                    fields[dotted] = n, keys
    return _WithFields(table, fields) if fields else table
