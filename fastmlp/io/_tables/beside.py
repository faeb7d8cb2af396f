"""The numeric and categorical columns that a model reads beside a table's text."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastmlp._util.cells import (
    Cells,
    ColumnNames,
    category_cells,
    is_amount,
    is_category,
    number_cells,
    records,
)
from fastmlp.io._files.source import BadRow
from fastmlp.io._tables.columns import Choice, Remembered, as_list, column_error, named_columns
from fastmlp.io._tables.numbers import is_number, read_numbers
from fastmlp.io._tables.table import Row, Table

# What programs and spreadsheets write for a number that they lack.
_NO_NUMBER = re.compile(r"(?i)|#?n/?a|<na>|-?nan|null|none|\\N|[-–—?.]")
_INFINITY = re.compile(r"(?i)[-+]?inf(inity)?")


class Beside(NamedTuple):
    """The numeric and categorical columns to read, as the user named them or a model recorded."""

    numeric: Choice = None
    categorical: Choice = None

    @classmethod
    def remembered(cls, names: ColumnNames) -> "Beside":
        """Return the columns that every later table must have."""
        return cls(*map(Remembered, names))

    @property
    def every(self) -> list[str | int]:
        """The columns of both kinds."""
        return [*as_list(self.numeric), *as_list(self.categorical)]

    def refuse(self, name: str) -> None:
        """Raise if any columns are needed. It is called for an input that is not a table."""
        if self.every:
            raise ValueError(
                f"the model needs the columns {self.every!r:.200} beside the text, and {name} is "
                "not read as a table; if it is one, give format='table' (--format table)"
            )


NO_COLUMNS = Beside()


def _positions(table: Table, choice: Choice, role: str) -> list[int]:
    if not isinstance(choice, Remembered):
        return named_columns(table, choice, role)
    found = [named_columns(table, Remembered([name]), role) for name in choice]
    if [] in found:
        raise ValueError(
            f"{table.name} ({table.how}): it has no column called {choice[found.index([])]!r}, as "
            f"the training data have. Its columns are {table.columns!r:.300}"
        )
    return [position for (position,) in found]


def _is_written_number(value: Any) -> bool:
    return isinstance(value, str) and is_number(value)


class CellReader:
    """Reads the numeric and categorical cells of a table's rows, and attaches them to the texts.

    The rows that it is given must end with the values of the columns at `positions`.
    """

    def __init__(self, table: Table, beside: Beside) -> None:
        self._table = table
        self._numeric = _positions(table, beside.numeric, "numeric")
        categorical = _positions(table, beside.categorical, "categorical")
        roles = {"numbers": self._numeric, "categories": categorical}
        self.roles = {role: found for role, found in roles.items() if found}  # for `describe`
        self.positions = self._numeric + categorical
        self.names = ColumnNames(
            [table.columns[n] for n in self._numeric], [table.columns[n] for n in categorical]
        )
        self.check_apart([])

    def check_apart(self, others: list[int]) -> None:
        """Refuse a column that is given twice, or is among those of the text and the label."""
        for n in self.positions:
            if n in others or self.positions.count(n) > 1:
                problem = f"the column {self._table.columns[n]!r} is given for two purposes"
                role = "numeric" if n in self._numeric else "categorical"
                raise column_error(self._table, problem, role)

    def _place(self, number: int, position: int) -> str:
        return f"{self._table.place(number)}: {self._table.columns[position]!r}"

    def check(self, row: Row) -> None:
        """Raise if a row's values cannot be read."""
        number, values = row[0], row[1][len(row[1]) - len(self.positions) :]
        for position, value in zip(self.positions, values, strict=True):
            if position not in self._numeric:
                if not is_category(value):
                    raise BadRow(
                        f"{self._place(number, position)} is {value!r:.40}, not a category"
                    )
            elif not (value is None or is_amount(value) or is_number(value)):
                word = value.strip() if isinstance(value, str) else "a list or an object"
                if not (_NO_NUMBER.fullmatch(word) or _INFINITY.fullmatch(word)):
                    raise BadRow(f"{self._place(number, position)} is {value!r:.40}, not a number")

    def _numbers(self, position: int, row_numbers: list[int], values: Sequence[Any]) -> list[Any]:
        """Parse numbers that are text. The table's sample helps to decide what a comma means."""
        rows = {
            value: n for value, n in zip(values, row_numbers, strict=True) if type(value) is str
        }
        if not rows:
            return list(values)
        sample = (row[position] for row in self._table.sample)
        written = list(dict.fromkeys(filter(_is_written_number, [*sample, *rows])))
        found = {word: float(word) for word in rows if _INFINITY.fullmatch(word.strip())}

        def place(n: int) -> str:
            where = self._table.place(rows[written[n]]) if written[n] in rows else self._table.name
            return f"{where}, column {self._table.columns[position]!r}"

        if written:
            read = read_numbers(written, place, self._table.delimiter == ";")
            found |= zip(written, read, strict=True)
        return [found.get(value) if type(value) is str else value for value in values]

    def records(self, texts: list[str], rows: Sequence[Row]) -> list[str]:
        """Return the texts with the cells of their rows, which have been checked."""
        if not (self.positions and rows):
            return texts
        row_numbers = [number for number, _ in rows]
        columns: list[Cells] = []
        for at, position in enumerate(self.positions, -len(self.positions)):
            values = [row_cells[at] for _, row_cells in rows]

            def place(row: int, position: int = position) -> str:
                return self._place(row_numbers[row], position)

            if position in self._numeric:
                columns.append(number_cells(self._numbers(position, row_numbers, values), place))
            else:
                columns.append(category_cells(values, place))
        return records(texts, self.names, columns)
