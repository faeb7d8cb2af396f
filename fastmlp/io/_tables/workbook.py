"""A sheet of an Excel workbook, with its cells as the same sheet saved as CSV would have them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from fastmlp._checks import warn
from fastmlp.io._source import Source
from fastmlp.io._tables.cells import Cells, CellTable
from fastmlp.io._tables.table import library


def _cell(value: Any) -> str:
    if isinstance(value, float):
        # Excel keeps 15 digits, and has no separate type for whole numbers.
        return f"{value:.15g}"
    return str(value).upper() if isinstance(value, bool) else re.sub("\r\n?", "\n", str(value))


def _open_sheet(source: Source) -> Any:
    calamine, wanted = library("python_calamine", source.name), source.layout.table
    try:
        with open(source.path(), "rb") as file, calamine.load_workbook(file) as book:
            shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
            names = [own.name for own in book.sheets_metadata if (own.visible, own.typ) == shown]
            if wanted is not None:
                sheets = [book.get_sheet_by_name(wanted)] if wanted in book.sheet_names else []
            else:
                filled = (own for own in map(book.get_sheet_by_name, names) if own.height)
                sheets = list(islice(filled, 2))
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # A panic in the library's Rust is not an Exception.
        raise ValueError(f"{source.name} cannot be read as a workbook: {error}") from None
    listed = ", ".join(map(repr, names[:30]))
    if not sheets or not sheets[0].height:
        which = "" if wanted is None else f" called {wanted!r}"
        raise ValueError(f"{source.name} has no sheet{which} with any cells; it has {listed}")
    if len(sheets) > 1:
        warn(
            f"{source.name} has the sheets {listed}; took {sheets[0].name!r}. Choose with table= "
            "or --table"
        )
    return sheets[0]


def _rows(sheet: Any) -> Iterator[Cells]:
    for number, values in enumerate(sheet.iter_rows(), 1):
        yield number, list(map(_cell, values))


def open_workbook(source: Source, given: set[str], every_row: bool) -> CellTable:
    """Open the file. `CellTable` explains the arguments."""
    sheet = _open_sheet(source)
    table = CellTable(source.name, "row", _rows(sheet), source.layout.header, given, every_row)
    table.how = f"sheet {sheet.name!r}, {table.how}"
    return table
