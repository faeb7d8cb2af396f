"""Finds a table's header, below any title, or finds that it has none."""

import re
from collections.abc import Collection

from fastmlp.io._numbers import is_number
from fastmlp.io._tables.columns import USUAL_NAMES

TITLE_ROWS = 20
# A column's name seldom has four words.
_LONG = re.compile(r"(\S+\s+){3}\S")
_NAME = re.compile(r"[^\s\"]*(?<![,!])( [^\d\s,!]+){0,2}")
# These choose no column, but leave no doubt that a row of them is a header.
_OTHER_NAMES = {"", "id", "name", "date", "title", "subject", "headline", "note", "outcome"}


def names_in(cells: Collection[str], names: Collection[str]) -> int:
    """Return how many cells hold one of these lower-case names."""
    return sum(cell.strip().casefold() in names for cell in cells)


def _compare(rows: list[list[str]], n: int) -> tuple[list[str], bool]:
    """Return row n's cells that are like those below, and whether another heads numbers."""
    alike, heads_numbers = [], False
    for column, cell in enumerate(rows[n]):
        below = [row[column] for row in rows[n + 1 :] if column < len(row) and row != rows[n]]
        numbers = bool(cell and below) and all(map(is_number, below))
        if (cell and cell in below) or (numbers and is_number(cell)):
            alike.append(cell)
        elif numbers and len(set(below)) > 1:
            heads_numbers = True
    return alike, heads_numbers


def find_header(rows: list[list[str]], given: set[str]) -> tuple[int, bool, bool]:
    """Return the first row below any title, whether it is a header, and whether that is certain.

    `given` are the lower-case names of the columns that are wanted.
    """
    rows, names = [[cell.strip() for cell in row] for row in rows], given | USUAL_NAMES
    # A title fills one cell, where the rows of a table fill more.
    wide = [n for n, row in enumerate(rows[:TITLE_ROWS]) if sum(map(bool, row)) > 1] or [0]
    if wide[0] and names_in(rows[0], names) and not names_in(rows[wide[0]], names):
        wide = [0]
    for n in wide:
        known, alike = names_in(rows[n], names), _compare(rows, n)[0]
        # Columns may be called 0 and 1, and those do recur.
        if (known > 1 or names_in(rows[n], given | {"text"})) and (n == wide[0] or not alike):
            return n, True, not names_in(alike, names)
        if alike:
            break
        if known and not any(map(_LONG.match, rows[n])):
            return n, True, n == wide[0]
    first = rows[wide[0]]
    (alike, heads_numbers), is_long = _compare(rows, wide[0]), any(map(_LONG.match, first))
    if len(first) == 1:
        return 0, False, " " in first[0]
    if alike:
        return wide[0], False, not all(map(_NAME.fullmatch, first))
    is_header = heads_numbers or not is_long or any(cell.endswith("?") for cell in first)
    return wide[0], is_header, heads_numbers or names_in(first, _OTHER_NAMES) == len(first)
