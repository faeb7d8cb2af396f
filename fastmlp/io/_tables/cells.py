"""A table made from rows of text cells, as CSV and a spreadsheet have them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from fastmlp.io._files.source import BadRow, BadRows
from fastmlp.io._tables.header import find_header
from fastmlp.io._tables.table import SAMPLE_ROWS, Row, Table

Cells = tuple[int, list[str]]  # the line on which a row starts, and its cells

OPTIONS = "delimiter= and quotechar= (--delimiter, --quotechar) say how the file is written"
# The header is found by comparing the first row with this many rows.
_HEAD_ROWS = 500


def holds_anything(row: Cells) -> bool:
    """Return whether a row has a cell that is not blank."""
    return any(map(str.strip, row[1]))


def usual_width(rows: list[Cells]) -> tuple[int, int]:
    """Return the commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


class CellTable(Table):
    """A table of text cells. Without a header, the columns are named "1", "2" and so on.

    `wanted` has the lower-case names of the columns that the caller needs, which help to find the
    header. Blank rows and repeated headers are normally skipped. With `every_row` they are kept, so
    that an output can have a row for each row of the input.

    `header` has the header's cells as they were written, and `quote` is the file's quote character.
    """

    quote = ""

    def __init__(
        self,
        name: str,
        unit: str,
        rows: Iterator[Cells],
        has_header: bool | None,
        wanted: set[str],
        every_row: bool,
        bad_rows: BadRows,
    ) -> None:
        self.name = name
        self.unit = unit
        self._bad_rows = bad_rows
        rows = rows if every_row else filter(holds_anything, rows)
        head = list(islice(rows, _HEAD_ROWS))
        if not (filled := list(filter(holds_anything, head))):
            raise ValueError(f"{self.name} is empty")
        first, detected = find_header([cells for _, cells in filled], wanted)
        if has_header is None:
            has_header = detected
        if has_header is None:
            number, cells = filled[first]
            shown = ", ".join(f"{cell!r:.40}" for cell in cells[:5])
            raise ValueError(
                f"{self.place(number)}: {shown} could be a header or a row of data; say which "
                "with header=True or header=False (--header, --no-header)"
            )
        if has_header:
            number, header = filled[first]
            self.columns = [cell.strip() for cell in header]
            self.how = f"header on {unit} {number}"
        else:
            number, header = 0, None
            self.columns = [str(n + 1) for n in range(usual_width(filled)[0])]
            self.how = "no header"
        # A row may leave out the cells of any unnamed columns at the end.
        self._min_cells = max(n + 1 for n, column in enumerate(self.columns) if column or not n)
        self.header = header
        # Concatenated files repeat their header.
        self._skipped = None if every_row else header
        head = [row for row in head if row[0] > number and row[1] != self._skipped]
        # A bad row of the sample is counted when it is read.
        first_rows = (self._fit(row, BadRows(bad_rows.skip)) for row in head[:SAMPLE_ROWS])
        self.sample = list(filter(None, first_rows))
        self._rows = chain(head, rows)

    def _fit(self, row: Cells, bad_rows: BadRows) -> list[str]:
        """Return a cell for each column, or none if the row is bad."""
        number, cells = row
        width = len(self.columns)
        is_short = len(cells) < self._min_cells and holds_anything(row)
        if is_short or "".join(cells[width:]).strip():
            error = BadRow(
                f"{self.place(number)}: it has {len(cells)} cells, and the table has {width} "
                f"columns. A cell that holds the delimiter or a line break needs quotes; {OPTIONS}"
            )
            bad_rows.add(error)
            return []
        return (cells + [""] * width)[:width]

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's cells in these columns."""
        width = len(self.columns)
        for number, cells in self._rows:
            if cells != self._skipped:
                cells = cells if len(cells) == width else self._fit((number, cells), self._bad_rows)
                if cells:
                    yield number, [cells[n] for n in positions]
