"""A sheet of an Excel workbook, with its cells as the same sheet saved as CSV would have them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any

from fastmlp.io._files.source import Source
from fastmlp.io._tables.cells import Cells, CellTable
from fastmlp.io._tables.columns import TEXT_NAMES
from fastmlp.io._tables.sheet_xml import Corrections, FaultyCell, corrections_for
from fastmlp.io._tables.table import Row, Stored, Table, Wrapper, library

# A sheet's header is looked for in this many rows.
_TOP_ROWS = 20
# Larger whole numbers are written with an exponent, as in JavaScript.
_LONGEST_WHOLE = 1e21
# This is calamine's own limit, which counts only the cells that it reads.
_MOST_CELLS = 100_000_000


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    # Excel has no separate type for whole numbers.
    if isinstance(value, float) and value.is_integer() and abs(value) < _LONGEST_WHOLE:
        # Above 2**53, the shortest digits that give the float are those that were typed.
        return str(int(value if abs(value) < 2**53 else Decimal(repr(value))))
    return str(value).upper() if isinstance(value, bool) else str(value)


@contextmanager
def _as_file_errors(source: Source) -> Iterator[None]:
    """Turn whatever calamine raises into a ValueError that names the file."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # A panic in calamine's Rust is not an Exception.
        raise ValueError(f"{source.name} cannot be read as a workbook: {error}") from None


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _candidates(book: Any, names: list[str], wanted: set[str]) -> list[str]:
    """Return the sheets that may hold the rows. One is in memory at a time."""
    tops: dict[str, set[str]] = {}
    small = []
    for name in names:
        if (sheet := _sheet(book, name)).height:
            rows = islice(sheet.iter_rows(), sheet.start[0] + _TOP_ROWS)
            tops[name] = {str(cell).strip().casefold() for row in rows for cell in row}
            if sheet.height == 1 or (sheet.width == 1 and sheet.height <= _TOP_ROWS):
                small.append(name)
    # The sheets that have the most of the wanted columns' names are preferred.
    most = max((len(top & wanted) for top in tops.values()), default=0)
    best = [name for name, top in tops.items() if len(top & wanted) == most]
    # If some sheet has a usual name for a text column, then a sheet without one that has only one
    # row, or one short column, is taken to be a note.
    headed = [name for name in best if tops[name] & TEXT_NAMES]
    return [name for name in best if name in headed or name not in small] if headed else best


def _open_sheet(source: Source, wanted: set[str]) -> tuple[Any, Corrections]:
    calamine = library("python_calamine", source.name)
    chosen_sheet = source.layout.table
    shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
    path = source.path()
    with _as_file_errors(source), open(path, "rb") as file, calamine.load_workbook(file) as book:
        names = [tab.name for tab in book.sheets_metadata if (tab.visible, tab.typ) == shown]
        if chosen_sheet is not None:
            found = [chosen_sheet] if chosen_sheet in book.sheet_names else []
        else:
            found = _candidates(book, names, wanted) if len(names) > 1 else names
        if len(found) == 1 and (sheet := _sheet(book, found[0])).height:
            return sheet, corrections_for(file, sheet.name)
    if len(found) > 1:
        listed = ", ".join(map(repr, found[:30]))
        raise ValueError(f"{source.name} has the sheets {listed}; choose with table= or --table")
    which = "" if chosen_sheet is None else f" called {chosen_sheet!r}"
    listed = ", ".join(map(repr, names[:30]))
    raise ValueError(f"{source.name} has no sheet{which} with any cells; it has {listed}")


def _rows(name: str, sheet: Any, corrections: Corrections) -> Iterator[Cells]:
    """Yield the rows. Faulty cells may lie outside the area that calamine takes to be filled."""
    (top, left), (bottom, right) = sheet.start, sheet.end
    columns = {left, right}.union(*corrections.values())
    first = min(columns)
    n_rows = max([bottom, *corrections]) + 1
    before, width = [""] * (left - first), max(columns) - first + 1
    if (n_rows - top) * width > _MOST_CELLS:
        raise ValueError(f"{name}: the sheet {sheet.name!r} spans over {_MOST_CELLS:,} cells")
    for number, values in enumerate(islice(chain(sheet.iter_rows(), repeat(())), n_rows)):
        cells = [*before, *map(_cell, values)]
        cells += [""] * (width - len(cells))
        for column, text in corrections.get(number, {}).items():
            cells[column - first] = text
        yield number + 1, cells


def _checked(cell: Any, table: Table) -> Any:
    if isinstance(cell, FaultyCell):
        raise ValueError(f"{table.name}: {cell.problem}")
    return cell


class _CheckedRow(dict[str, Any]):
    """A row that raises when a faulty cell is taken from it with `get`."""

    def __init__(self, row: dict[str, Any], table: Table) -> None:
        super().__init__(row)
        self._table = table

    def get(self, name: str, default: Any = None) -> Any:
        """Return a cell."""
        return _checked(super().get(name, default), self._table)


class _WithFaults(Wrapper):
    """A sheet that has faulty cells. They are an error only in the columns that are used."""

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's cells in these columns."""
        for number, cells in self.table.read(positions):
            yield number, [_checked(cell, self) for cell in cells]

    def objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each row's number, and all that it holds."""
        return ((number, _CheckedRow(row, self)) for number, row in self.table.objects())

    def batches(self, positions: Sequence[int]) -> Iterator[tuple[list[Row], Stored]]:
        """Yield some rows at a time. In the whole rows, a faulty cell is its error or formula."""
        for rows, stored in super().batches(positions):
            yield rows, [{name: str(cell) for name, cell in row.items()} for row in stored]


def open_workbook(source: Source, wanted: set[str], every_row: bool) -> Table:
    """Open the file. `CellTable` explains the arguments."""
    sheet, corrections = _open_sheet(source, wanted)
    rows = _rows(source.name, sheet, corrections)
    header = source.layout.header
    table = CellTable(source.name, "row", rows, header, wanted, every_row, source.bad_rows)
    table.how = f"sheet {sheet.name!r}, {table.how}"
    texts = (text for row in corrections.values() for text in row.values())
    return _WithFaults(table) if any(isinstance(text, FaultyCell) for text in texts) else table
