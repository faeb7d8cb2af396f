"""CSV and TSV. The delimiter and the quoting are found, unless the user gives them."""

import csv
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice

from fastmlp.io._files.source import BadRow, BadRows, Source
from fastmlp.io._files.text import MAX_RUN_BYTES
from fastmlp.io._tables.cells import OPTIONS, Cells, CellTable, holds_anything, usual_width
from fastmlp.io._tables.columns import USUAL_NAMES
from fastmlp.io._tables.header import TITLE_ROWS, names_in

DELIMITERS = "\t;|,"  # Prose is likelier to hold the later ones.
_NAMED = {".csv": ",", ".tsv": "\t"}
# The delimiter is detected from this many lines at the start of the file.
_SAMPLE_LINES = 2000
# The csv module ends a row at any carriage return. This lone surrogate, which decoded text cannot
# hold, stands in for one while a row is parsed.
_RETURN = "\ud800"
# A quoted cell with more lines than this is always refused if its lines could each be a row.
_MANY_LINES = 20
# A quoted cell is accepted as one cell if at least this fraction of its lines could not be rows.
_BROKEN_LINES = 0.25
# After this many cells that clearly span lines, short cells are no longer checked, to save time.
_ENOUGH_CELLS = 1000


class _StrayQuotes:
    """Tells cells of several lines from rows that lie between two stray quotes.

    Both are valid CSV. The lines of a real cell seldom each have a row's number of delimiters, so
    a file is refused if such lines outnumber its cells that plainly have line breaks.
    """

    def __init__(self, name: str, delimiter: str, quote: str) -> None:
        self.name = name
        self.delimiter = delimiter
        self.quote = quote
        self._first_doubt = 0  # the line of the first cell that could be several rows
        self._doubtful_lines = 0  # the rows that such cells may have swallowed
        self._multiline_cells = 0  # the cells that clearly do span lines

    def add(self, number: int, lines: list[str], width: int) -> None:
        """Count a row that has `width` cells, and spans these lines."""
        if (
            self._multiline_cells > _ENOUGH_CELLS + self._doubtful_lines
            and len(lines) <= _MANY_LINES
        ):
            return
        if self._could_be_rows(lines, width):
            self._first_doubt = self._first_doubt or number
            self._doubtful_lines += len(lines) - 1
            if len(lines) > _MANY_LINES and width > 1:
                raise self._error()
        else:
            self._multiline_cells += 1

    def _could_be_rows(self, lines: list[str], width: int) -> bool:
        if width == 1:
            return len(lines) > _MANY_LINES and not any(2 * self.quote in line for line in lines)
        mark, quote = self.delimiter, self.quote
        # Punctuation has a space after it, or ends a line as in "Hello,". That tells it from a
        # delimiter, unless this row's own delimiters have spaces too.
        counts_every_mark = (
            mark == "\t" or f"{mark} {quote}" in lines[0] or f"{quote}{mark} " in lines[-1]
        )
        broken, punctuation = 0, f"{mark}{quote} \r"
        for line in lines:
            count = line.count(mark)
            if count and not counts_every_mark:
                is_greeting = width == 2 and count == 1 and line.rstrip("\r").endswith(mark)
                count -= line.count(mark + " ") + is_greeting
            # A row has some content, and only a program that writes CSV doubles its quotes.
            is_row = count == width - 1 and 2 * quote not in line and line.strip(punctuation)
            if not is_row and line.strip():
                broken += 1
                if broken >= _BROKEN_LINES * len(lines):
                    return False
        return True

    def check(self) -> None:
        """Refuse the file if it may have lost rows."""
        if self._first_doubt and self._doubtful_lines >= self._multiline_cells:
            raise self._error()

    def _error(self) -> ValueError:
        return ValueError(
            f"{self.name}, line {self._first_doubt}: a quote opens a cell of several lines, but "
            "those lines could each be a row. If quotes are only text, give quotechar='' "
            "(--quotechar ''); if they enclose cells, give quotechar='\"'"
        )


def _allow_long_cells() -> None:
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RUN_BYTES))


def _split(
    lines: Iterable[str],
    delimiter: str,
    quote: str,
    name: str = "",
    *,
    one_column: bool = False,
    keep_spaces: bool = False,
    strays: _StrayQuotes | None = None,
    bad_rows: BadRows | None = None,
) -> Iterator[Cells]:
    """Yield the rows, skipping blank lines.

    If `one_column`, each row is a single cell, and blank lines are rows too. Spaces after a
    delimiter are dropped, unless `keep_spaces`.
    """
    _allow_long_cells()
    row_lines: list[str] = []
    rest = iter(lines)
    number = 1  # the line on which the current row starts
    has_return = False  # whether `_RETURN` was put into the current row
    put_back = deque[str]()  # the lines after a bad row's unclosed quote, to be parsed again

    def with_ends() -> Iterator[str]:
        nonlocal has_return
        for line in chain((put_back.popleft() for _ in range(len(put_back))), rest):
            row_lines.append(line)
            if "\r" in line and "\r" in (body := line.rstrip("\r")):
                line = body.replace("\r", _RETURN) + line[len(body) :]
                has_return = True
            yield line + "\n"

    new_reader = partial(
        csv.reader,
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=not (one_column or keep_spaces or delimiter == " "),
        strict=True,
    )
    reader = new_reader(with_ends())
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            # Text such as "Turbo"-Tarif begins with a quotation, and is not a quoted cell.
            cells = row_lines[-1].rstrip("\r").split(delimiter)
            doubtful = (c.count(quote) % 2 or c.strip()[:1] == quote == c[-1:] for c in cells)
            if len(row_lines) > 1 or any(doubtful):
                fault = BadRow(
                    f"{name}, line {number}: a quoted cell is not closed, or a quote inside it is "
                    f"not doubled ({error}). If quotes are only text, give quotechar=''; {OPTIONS}"
                )
                (bad_rows or BadRows()).add(fault)
                put_back.extendleft(reversed(row_lines[1:]))
                row_lines.clear()
                number = number + 1
                reader = new_reader(with_ends())
                continue
        if has_return:
            cells = [cell.replace(_RETURN, "\r") for cell in cells]
            has_return = False
        n_lines = len(row_lines)
        if n_lines > 1 and strays:
            strays.add(number, row_lines, 1 if one_column else len(cells))
        if one_column or len(cells) > 1 or row_lines[-1].strip():
            yield number, [delimiter.join(cells)] if one_column else cells
        number += n_lines
        row_lines.clear()
    if strays:
        strays.check()


def _rows_end_in_returns(sample: list[str]) -> bool:
    """Return whether rows end in carriage returns, with line feeds only inside quoted cells.

    Excel for Mac saves CSV in that way.
    """
    if not sample or "\r" not in sample[0]:
        return False
    unquoted = "".join("\n".join(sample).split('"')[::2])
    return "\r" in unquoted and "\n" not in unquoted


def _split_at_returns(lines: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(line.removesuffix("\r").split("\r") for line in lines)


def _split_after_label(source: Source) -> Iterator[Cells]:
    """Yield each line as two cells: its first word, which is the label, and the rest."""
    for number, line in enumerate(source.lines(), 1):
        if line.startswith('"'):
            raise ValueError(f"{source.name}, line {number}: the label has a quote; {OPTIONS}")
        if cells := line.split(None, 1):
            yield number, [*cells, ""][:2]


def _try_split(
    sample: list[str], delimiter: str, quote: str, keep_spaces: bool = False
) -> list[Cells]:
    """Return the rows up to any fault."""
    rows: list[Cells] = []
    with suppress(ValueError):
        rows.extend(
            filter(holds_anything, _split(sample, delimiter, quote, keep_spaces=keep_spaces))
        )
    return rows


def _tab_widths(lines: Iterable[str]) -> set[int] | None:
    """Return the numbers of cells in the rows below any title, or None if the quoting is broken."""
    _allow_long_cells()
    filled = (line.replace("\r", " ") for line in lines if line.strip())
    rows = csv.reader(filled, delimiter="\t", skipinitialspace=True, strict=True)
    try:
        return set(dropwhile(lambda width: width == 1, map(len, rows)))
    except csv.Error:
        return None


def _find_quote(lines: Callable[[], Iterable[str]], delimiter: str) -> str:
    """Return the quote character, or "" if quotes are ordinary text.

    Many TSV files have no quoting. That is assumed if all lines have the same number of tabs, and
    honouring the quotes would give an error or rows of unequal widths.
    """
    if delimiter != "\t":
        return '"'
    # Where every line with a quote is a valid row by itself, there is no need to parse the rest.
    if all(_tab_widths([line]) is not None for line in lines() if '"' in line):
        return '"'
    counts = (line.count(delimiter) for line in lines() if line.strip())
    if len(set(dropwhile(operator.not_, counts))) > 1:
        return '"'
    widths = _tab_widths(lines())
    return "" if widths is None or len(widths) > 1 else '"'


def _find_delimiter(source: Source, sample: list[str], names: set[str]) -> str:
    """Return the delimiter that gives a header, or else the most rows of one width."""

    def evidence(rows: list[Cells]) -> tuple[bool, float]:
        width, agreeing = usual_width(rows)
        named = any(len(cells) > 1 and names_in(cells, names) for _, cells in rows[:TITLE_ROWS])
        return named, round(agreeing / len(rows), 1) if width > 1 else 0

    def split(delimiter: str) -> list[Cells]:
        quote = source.layout.quotechar
        quote = _find_quote(lambda: sample, delimiter) if quote is None else quote
        return _try_split(sample, delimiter, quote)

    readings = {mark: split(mark) for mark in DELIMITERS if mark != source.layout.quotechar}
    found = {mark: evidence(rows) for mark, rows in readings.items()}
    best = max(found.values())
    usual = _NAMED.get(source.suffix)
    if best == (False, 0):
        return usual or ","
    tied = [mark for mark in found if found[mark] == best]
    if len(tied) > 1:
        # A delimiter is ruled out if it soon fails on a quote, and also fits badly without quoting.
        longest = max(len(readings[mark]) for mark in tied)
        tied = [
            mark
            for mark in tied
            if 2 * len(readings[mark]) >= longest or evidence(_try_split(sample, mark, "")) >= best
        ]
    if len(tied) == 1:
        return tied[0]

    # A mark that has a space after it is probably punctuation.
    likely = [
        mark for mark in tied if mark == "\t" or not any(mark + " " in line for line in sample)
    ]
    # A file's name settles a tie, except that spreadsheets in many countries put semicolons in a
    # .csv file, and commas in its numbers.
    if usual in likely and not (usual == "," and ";" in likely):
        return usual
    if len(likely) == 1 and (usual not in tied or likely[0] in "\t;"):
        return likely[0]
    raise ValueError(
        f"{source.name} could be split at {' or '.join(map(repr, tied))}; say which with "
        "delimiter= or --delimiter"
    )


def _has_one_column(rows: list[Cells], names: set[str]) -> bool:
    """Return whether the delimiter, where it occurs, is only part of the text."""
    named = [len(cells) for _, cells in rows[:TITLE_ROWS] if names_in(cells, names)]
    starts_with_name = bool(named) and names_in(rows[0][1], names) > 0
    is_single = 2 * sum(len(cells) == 1 for _, cells in rows) >= len(rows)
    return max(named, default=1) == 1 and (starts_with_name or is_single)


def _spaces_are_padding(sample: list[str], delimiter: str, quote: str) -> bool:
    """Return whether spaces after the delimiters are only padding, and not part of the cells."""
    rows = _try_split(sample, delimiter, quote, keep_spaces=True)
    first = next((cells for _, cells in rows if len(cells) > 1), ["", ""])
    if all(cell.startswith(" ") for cell in first[1:]):
        return True
    return usual_width(_try_split(sample, delimiter, quote))[1] > usual_width(rows)[1]


def open_delimited(source: Source, wanted: set[str], every_row: bool) -> CellTable:
    """Open the file. `CellTable` explains the arguments."""
    sample = source.peek(_SAMPLE_LINES)
    names = wanted | USUAL_NAMES
    if any("\0" in line[:2] for line in sample[:1]):
        raise ValueError(
            f"{source.name}, line 1: a table cannot begin with a NUL character. If the file is "
            "UTF-16 without a byte order mark, give encoding='utf-16-le' (--encoding utf-16-le)"
        )
    has_returns = _rows_end_in_returns(sample)

    def lines(look: bool = False) -> Iterator[str]:
        if has_returns:
            return _split_at_returns(source.lines(look))
        # Rows that are to be copied keep the line breaks in their cells as they are.
        return source.lines(look, keep_returns=every_row and not look)

    if has_returns:
        sample = list(islice(_split_at_returns(sample), _SAMPLE_LINES))
    # Excel lets a first line such as "sep=;" declare the delimiter.
    has_sep_line = bool(sample) and sample[0].strip('"')[:-1] == "sep="
    if source.layout.delimiter:
        delimiter = source.layout.delimiter
    elif has_sep_line:
        delimiter = sample[0].strip('"')[-1]
    else:
        delimiter = _find_delimiter(source, sample, names)
    strays = None
    if (quote := source.layout.quotechar) is None:
        all_lines = (lambda: sample) if source.eager else (lambda: lines(look=True))
        quote = "" if delimiter == " " else _find_quote(all_lines, delimiter)
        strays = _StrayQuotes(source.name, delimiter, quote)
    header = source.layout.header
    if delimiter == " " and not quote:
        rows = _split_after_label(source)
        first = "".join(sample[:1]).split(None, 1)
        header = names_in(first, names) == 2 if header is None else header
    else:
        one_column = _has_one_column(_try_split(sample, delimiter, quote), names)
        keep_spaces = every_row and not _spaces_are_padding(sample, delimiter, quote)
        rows = _split(
            lines(),
            delimiter,
            quote,
            source.name,
            one_column=one_column,
            keep_spaces=keep_spaces,
            strays=strays,
            bad_rows=source.bad_rows,
        )
    if has_sep_line:
        rows = islice(rows, 1, None)
    table = CellTable(source.name, "line", rows, header, wanted, every_row, source.bad_rows)
    table.quote = quote
    quoting = {'"': "", "": ", no quoting"}.get(quote, f", quoted with {quote}")
    separation = f"delimiter {delimiter!r}" if len(table.columns) > 1 else "one column"
    table.delimiter = delimiter
    table.how = f"{separation}{quoting}, {table.how}"
    return table
