"""CSV and TSV as spreadsheets save them: the separator, the quoting and the header are found."""

import csv
import operator
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, dropwhile, islice

from fastmlp._checks import warn
from fastmlp.io._header import TITLE_ROWS, find_header, names_in
from fastmlp.io._lines import Lines
from fastmlp.io._text import MAX_RUN_BYTES

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_SAMPLE_LINES = 2000


def _split(lines: Iterable[str], separator: str, quoted: bool, name: str) -> Iterator[Row]:
    """Yield the rows, without blank lines."""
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
            if cells:
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {number}: a quoted cell is not closed, or a quote inside it is not "
            f"doubled ({error})"
        ) from None


def _holds_anything(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def _try_split(sample: list[str], separator: str, quoted: bool) -> tuple[list[Row], bool]:
    """Return the rows up to any fault, and whether there was none."""
    rows: list[Row] = []
    try:
        rows.extend(filter(_holds_anything, _split(sample, separator, quoted, "")))
    except ValueError:
        return rows, False
    return rows, True


def _is_quoted(lines: Iterable[str], separator: str) -> bool:
    """Return False for tab-separated lines in which a quote is only a character.

    The lines are gone through twice.
    """
    counts = (line.count(separator) for line in lines if line.strip())
    if separator != "\t" or len(set(dropwhile(operator.not_, counts))) > 1:
        return True
    try:
        rows = filter(_holds_anything, _split(lines, separator, True, ""))
        return not any("\n" in cell for _, cells in rows for cell in cells)
    except ValueError:
        return False


def _warn_if_ambiguous(sample: list[str], name: str) -> None:
    rows, clean = _try_split(sample, "\t", True)
    spanning = [number for number, cells in rows if any("\n" in cell for cell in cells)]
    if clean and spanning and len({len(cells) for _, cells in rows}) == 1:
        warn(
            f"{name}, line {spanning[0]}: a quote may open a cell of several lines, but each line "
            "is also a whole row and is read as one; if that is wrong, save the table as CSV"
        )


def _choose_separator(sample: list[str], suffix: str, names: Collection[str]) -> str:
    def evidence(separator: str) -> tuple[float, ...]:
        rows = _try_split(sample, separator, _is_quoted(sample, separator))[0]
        width, agreeing = max(
            Counter(len(c) for _, c in rows).items(), key=lambda p: p[::-1], default=(1, 0)
        )
        named = any(len(c) > 1 and names_in(c, names) for _, c in rows[:TITLE_ROWS])
        share = round(agreeing / max(len(rows), 1), 1) if width > 1 else 0
        return (
            named,
            share,
            separator == "\t" and suffix == ".tsv",
            bool(share) and separator != ",",
        )

    return max(",\t;|", key=evidence)


class Delimited:
    """A table's `columns`, and its `rows` below the header.

    `names` are lower-case column names by which to know the header. Without a header, the columns
    are named "1", "2" and so on. With `streaming`, only the first lines decide the format.
    """

    def __init__(self, lines: Lines, names: Collection[str], streaming: bool) -> None:
        self.name, sample = lines.name, lines.peek(_SAMPLE_LINES)
        declared = re.fullmatch(r'"?sep=(.)"?', sample[0]) if sample else None
        self.separator = declared[1] if declared else _choose_separator(sample, lines.suffix, names)
        quoted = _is_quoted(sample if streaming else lines.preview(), self.separator)
        if not quoted:
            _warn_if_ambiguous(sample, self.name)
        every = islice(_split(lines, self.separator, quoted, self.name), bool(declared), None)
        # Rows of empty cells are texts to predict, and whoever counts lines needs their answers.
        rows = (row for row in every if streaming or _holds_anything(row))
        head = list(islice(rows, 500))
        filled = list(filter(_holds_anything, head))
        if not filled:
            raise ValueError(f"{self.name} is empty")
        place, certain = find_header([cells for _, cells in filled], names)
        number, header = (0, None) if place is None else filled[place]
        if header is None:
            width = Counter(len(cells) for _, cells in filled).most_common(1)[0][0]
            self.columns = [str(n + 1) for n in range(width)]
        else:
            self.columns = [cell.strip() for cell in header]
        if not certain:
            guess = f"the data to start below line {number}" if header else "it to have no header"
            warn(f"{self.name}: took {guess}; to be sure, call two columns 'text' and 'label'")
        # Files that were joined repeat their header.
        data = (
            row for row in chain(head, rows) if row[0] > number and (row[1] != header or streaming)
        )
        self.rows = map(self._fit, data)

    def _fit(self, row: Row) -> Row:
        (number, cells), width = row, len(self.columns)
        if len(cells) == width:
            return row
        if width == 1:  # nothing needed quotes
            return number, [self.separator.join(cells)]
        needed = max(n + 1 for n, name in enumerate(self.columns) if name or not n)
        if (len(cells) < needed and _holds_anything(row)) or any(map(str.strip, cells[width:])):
            raise ValueError(
                f"{self.name}, line {number}: it has {len(cells)} cells, and the table has {width} "
                f"columns. A cell that holds {self.separator!r} or a line break needs quotes"
            )
        return number, (cells + [""] * width)[:width]
