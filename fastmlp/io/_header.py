"""Finds a table's header, below any title, or finds that it has none."""

from collections.abc import Collection

from fastmlp.io._numbers import is_number

TITLE_ROWS = 20
# A column's name seldom has more words than this.
_NAME_WORDS = 3


def names_in(cells: list[str], names: Collection[str]) -> int:
    """Return how many cells hold one of these lower-case names."""
    return sum(cell.strip().casefold() in names for cell in cells)


def _below(rows: list[list[str]], n: int, column: int) -> list[str]:
    return [row[column] for row in rows[n + 1 :] if column < len(row) and row != rows[n]]


def _is_data(rows: list[list[str]], n: int) -> bool:
    """Return whether a cell of row n recurs in its column, or is a number among numbers."""
    for column, cell in enumerate(rows[n]):
        below = _below(rows, n, column)
        if cell and below and (cell in below or all(map(is_number, [cell, *below]))):
            return True
    return False


def find_header(rows: list[list[str]], names: Collection[str]) -> tuple[int | None, bool]:
    """Return the header's place among the first rows, or None, and whether that is certain.

    `names` are lower-case names that columns are likely to have.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    # A title fills one cell, where the rows of a table fill more.
    wide = [n for n, row in enumerate(rows[:TITLE_ROWS]) if sum(map(bool, row)) > 1] or [0]

    def words(n: int) -> int:
        return max((len(c.split()) for c in rows[n] if c.casefold() not in names), default=0)

    for n in wide:
        known, like_data = names_in(rows[n], names), _is_data(rows, n)
        # Columns may be called 0 and 1, and those do recur.
        if (known > 1 or "text" in rows[n]) and (n == wide[0] or not like_data):
            return n, True
        if like_data:
            break
        if known and words(n) <= _NAME_WORDS:
            return n, n == wide[0]
    first = wide[0]
    if _is_data(rows, first):
        return None, True
    longest = max((len(cell.split()) for row in rows[first + 1 :] for cell in row), default=0)
    if len(rows[first]) == 1 and words(first) > 1:
        return None, True
    is_header = words(first) <= _NAME_WORDS or any(cell.endswith("?") for cell in rows[first])
    return first if is_header else None, words(first) == 1 < longest
