"""What a table of any format offers, and the simplest of them, a data frame."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import islice
from typing import Any

from fastmlp._util.frames import Column, column_names, column_values, typed_values

Row = tuple[int, Sequence[Any]]  # its number, and its values
Columns = tuple[Sequence[int], list[Column]]  # some rows' numbers, and their values by column
# Whole rows as a file has them: a list of dictionaries, or a record batch for Arrow data.
Stored = Any

# A table's columns are detected from this many of its first rows.
SAMPLE_ROWS = 200
# Rows are predicted and written this many at a time.
BATCH_ROWS = 2000


class Table:
    """A table in any format, with named `columns` and a `sample` of its first rows.

    The rows can be read only once. `how` describes the detected format for the user, and `unit` is
    what a row's number counts, such as "line".
    """

    name: str
    how: str
    columns: list[str]
    sample: list[list[Any]]
    unit = "row"
    delimiter: str | None = None

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        raise NotImplementedError

    def read_columns(self, positions: Sequence[int], size: int) -> Iterator[Columns]:
        """Yield what `read` does, by column, for up to `size` rows at a time."""
        rows = self.read(positions)
        width = len(positions)
        while True:
            numbers = []
            cells: list[Any] = []
            for number, values in islice(rows, size):
                numbers.append(number)
                cells += values
            if not numbers:
                return
            yield numbers, [cells[n::width] for n in range(width)]

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds under `distinct` names."""
        names = distinct(self.columns)
        for number, values in self.read(range(len(names))):
            yield number, dict(zip(names, values, strict=True))

    def stored_names(self) -> list[str]:
        """Return the names of the columns that `batches` is known to give before any is read."""
        return distinct(self.columns)

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time: their values in these columns, and the whole rows."""
        all_names = distinct(self.columns)
        names = [all_names[position] for position in positions]
        for objects in in_batches(self.objects()):
            rows: list[Row] = [(number, list(map(row.get, names))) for number, row in objects]
            yield rows, [row for _, row in objects]

    def keys_to(self, position: int) -> list[str]:
        """Return the names that lead to a column through a row's nested fields."""
        return [self.columns[position]]

    def unwrapped(self) -> "Table":
        """Return the table that reads the file."""
        return self

    def place(self, number: int) -> str:
        """Return where a row is, for a message."""
        return f"{self.name}, {self.unit} {number}"


class Wrapper(Table):
    """The base of tables that read another table, and change or check its rows."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.name = table.name
        self.how = table.how
        self.columns = table.columns
        self.sample = table.sample
        self.unit = table.unit
        self.delimiter = table.delimiter

    def unwrapped(self) -> Table:
        """Return the table that reads the file."""
        return self.table.unwrapped()


def in_batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield lists of up to `BATCH_ROWS` items."""
    rest = iter(items)
    while batch := list(islice(rest, BATCH_ROWS)):
        yield batch


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with its position from 1 added to each that repeats an earlier one."""
    found: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in found:
            name += f"_{position}"
        found[name] = None
    return list(found)


def library(module: str, name: str) -> Any:
    """Import a module of the `tables` extra, which the file `name` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f'{name} needs {module}: pip install "fastmlp[tables]"') from error


class FrameTable(Table):
    """Rows are numbered from 0, and a missing value is None."""

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "__len__"):
            raise TypeError(
                f"this {type(frame).__name__} does not hold its rows; load them first, as with "
                "polars' collect(), or give the paths of its files"
            )
        self.name = "the data frame"
        self.how = f"{len(frame):,} rows"
        self._frame = frame
        self.columns = list(map(str, column_names(frame)))
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("the data frame has two columns of one name")
        first = self._rows(frame[:SAMPLE_ROWS], range(len(self.columns)))
        self.sample = list(map(list, islice(first, SAMPLE_ROWS)))

    def _rows(self, frame: Any, positions: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        names = column_names(frame)
        return zip(*(column_values(frame[names[n]]) for n in positions), strict=True)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return enumerate(self._rows(self._frame, positions))

    def read_columns(self, positions: Sequence[int], size: int) -> Iterator[Columns]:
        """Yield up to `size` rows at a time, with numbers and times as arrays."""
        names = column_names(self._frame)
        whole = [self._frame[names[n]] for n in positions]
        for start in range(0, len(self._frame), size):
            columns: list[Column] = []
            for column in whole:
                part = getattr(column, "iloc", column)[start : start + size]
                typed = typed_values(part)
                columns.append(list(column_values(part)) if typed is None else typed)
            yield range(start, start + len(part)), columns
