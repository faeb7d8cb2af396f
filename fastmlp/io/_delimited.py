"""CSV and TSV as spreadsheets save them: the separator, the quoting and the header are found."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from fastmlp.io._lines import Lines
from fastmlp.io._numbers import is_number
from fastmlp.io._text import MAX_RUN_BYTES

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_SAMPLE_LINES, _TITLE_ROWS = 2000, 20


def _split(lines: Iterable[str], separator: str, quoted: bool, name: str) -> Iterator[Row]:
    """Yield the rows that hold anything."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RUN_BYTES))
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {number}: a quoted cell is not closed, or a quote inside it is not "
            f"doubled ({error})"
        ) from None


def _try_split(sample: list[str], separator: str, quoted: bool) -> tuple[list[Row], bool]:
    """Return the rows up to any fault, and whether there was none."""
    rows: list[Row] = []
    try:
        rows.extend(_split(sample, separator, quoted, ""))
    except ValueError:
        return rows, False
    return rows, True


def _is_quoted(lines: list[str], separator: str) -> bool:
    """Return False for tab-separated lines in which a quote is only a character."""
    counts = [line.count(separator) for line in lines if line.strip()]
    if separator != "\t" or len(set(counts[next((n for n, c in enumerate(counts) if c), 0) :])) > 1:
        return True
    rows, clean = _try_split(lines, separator, True)
    return clean and not any("\n" in cell for _, cells in rows for cell in cells)


def _choose_separator(sample: list[str], suffix: str, names: Collection[str]) -> str:
    def evidence(separator: str) -> tuple[float, ...]:
        rows = _try_split(sample, separator, _is_quoted(sample, separator))[0]
        width, agreeing = max(
            Counter(len(c) for _, c in rows).items(), key=lambda p: p[::-1], default=(1, 0)
        )
        named = any(len(c) > 1 and _names_in(c, names) for _, c in rows[:_TITLE_ROWS])
        share = round(agreeing / max(len(rows), 1), 1) if width > 1 else 0
        return (
            named,
            share,
            separator == "\t" and suffix == ".tsv",
            bool(share) and separator != ",",
        )

    return max(",\t;|", key=evidence)


def _names_in(cells: list[str], names: Collection[str]) -> int:
    return sum(cell.strip().casefold() in names for cell in cells)


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    """Judge a first row that holds no known name, by whether it looks like the rows below."""
    columns = [[cells[n].strip() for cells in rest if n < len(cells)] for n in range(len(first))]
    for cell, column in zip(map(str.strip, first), columns, strict=True):
        if cell and (cell in column or len(cell.split()) > 5):
            return False
        if is_number(cell) and all(map(is_number, column)):
            return False
    return True


class Delimited:
    """A table's `columns`, and its `rows` below the header.

    `names` are lower-case column names by which to know the header. Without a header, the columns
    are named "1", "2" and so on. With `streaming`, only the first lines decide the format.
    """

    def __init__(self, lines: Lines, names: Collection[str], streaming: bool) -> None:
        self.name, sample = lines.name, lines.peek(_SAMPLE_LINES)
        declared = re.fullmatch(r'"?sep=(.)"?', sample[0]) if sample else None
        self.separator = declared[1] if declared else _choose_separator(sample, lines.suffix, names)
        quoted = _is_quoted(sample if streaming else lines.peek(), self.separator)
        rows = islice(_split(lines, self.separator, quoted, self.name), bool(declared), None)
        head = list(islice(rows, 500))
        if not head:
            raise ValueError(f"{self.name} is empty")

        cells = [row for _, row in head]
        filled = [sum(bool(cell.strip()) for cell in row) for row in cells]
        # A title fills one cell, where the rows of the table fill more.
        start = next((n for n, count in enumerate(filled[:_TITLE_ROWS]) if count > 1), 0)
        known = [
            _names_in(row, names) * (filled[n] > 1 or n == start)
            for n, row in enumerate(cells[:_TITLE_ROWS])
        ]
        named = max(known) > 0 and not _recurs(known.index(max(known)), cells)
        start = known.index(max(known)) if named else start
        if named or _is_header(cells[start], cells[start + 1 :]):
            self.columns, head = [cell.strip() for cell in cells[start]], head[start + 1 :]
        else:
            width = Counter(map(len, cells)).most_common(1)[0][0]
            self.columns = [str(n + 1) for n in range(width)]
        self.rows = map(self._fit, chain(head, rows))

    def _fit(self, row: Row) -> Row:
        (number, cells), width = row, len(self.columns)
        if len(cells) == width:
            return row
        if width == 1:  # nothing needed quotes
            return number, [self.separator.join(cells)]
        needed = max(n + 1 for n, name in enumerate(self.columns) if name or not n)
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"{self.name}, line {number}: it has {len(cells)} cells, and the table has {width} "
                f"columns. A cell that holds {self.separator!r} or a line break needs quotes"
            )
        return number, (cells + [""] * width)[:width]


def _recurs(n: int, rows: list[list[str]]) -> bool:
    """Return whether row n is data whose label, such as "question", is also a column's name."""
    others = [row for row in rows if row != rows[n]]
    return any(
        cell.strip() and sum(row[k : k + 1] == [cell] for row in others) > 1
        for k, cell in enumerate(rows[n])
    ) and any(len(cell.split()) > 2 for cell in rows[n])
