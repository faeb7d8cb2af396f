"""CSV and TSV. The delimiter and the quoting are found, unless the user gives them."""

import csv
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice

from fastmlp._checks import warn
from fastmlp.io._source import Source
from fastmlp.io._tables.cells import OPTIONS, Cells, CellTable, holds_anything, usual_width
from fastmlp.io._tables.columns import USUAL_NAMES
from fastmlp.io._tables.header import TITLE_ROWS, names_in
from fastmlp.io._text import MAX_RUN_BYTES

DELIMITERS = "\t;|,"  # Prose is likelier to hold the later ones.
_NAMED = {".csv": ",", ".tsv": "\t"}
_SAMPLE_LINES = 2000


def _split(
    lines: Iterable[str], delimiter: str, quote: str, name: str = "", *, whole: bool = False
) -> Iterator[Cells]:
    """Yield the rows, without blank lines. If `whole`, each is one cell, blank lines too."""
    # The limit belongs to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RUN_BYTES))
    line, number = "", 1
    reader = csv.reader(
        ((line := own) + "\n" for own in lines),
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=not whole and delimiter != " ",
        strict=True,
    )
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Text such as "Turbo"-Tarif begins with a quotation, and is not a quoted cell.
            cells = line.split(delimiter)
            doubtful = (c.count(quote) % 2 or c.strip()[:1] == quote == c[-1:] for c in cells)
            if reader.line_num > number or any(doubtful):
                raise ValueError(
                    f"{name}, line {number}: a quoted cell is not closed, or a quote inside it is "
                    f"not doubled ({error}). If quotes are only text, give quotechar=''; {OPTIONS}"
                ) from None
        if whole or len(cells) > 1 or line.strip():
            yield number, [delimiter.join(cells)] if whole else cells
        number = reader.line_num + 1


def _split_after_label(source: Source) -> Iterator[Cells]:
    for number, line in enumerate(source.lines(), 1):
        if line.startswith('"'):
            raise ValueError(f"{source.name}, line {number}: the label has a quote; {OPTIONS}")
        if cells := line.split(None, 1):
            yield number, [*cells, ""][:2]


def _try_split(sample: list[str], delimiter: str, quote: str) -> list[Cells]:
    """Return the rows up to any fault."""
    rows: list[Cells] = []
    with suppress(ValueError):
        rows.extend(filter(holds_anything, _split(sample, delimiter, quote)))
    return rows


def _find_quote(lines: Callable[[], Iterable[str]], delimiter: str) -> str:
    """Return "" for tab-separated lines that are whole rows, and would not be if quotes counted."""
    counts = (line.count(delimiter) for line in lines() if line.strip())
    if delimiter != "\t" or len(set(dropwhile(operator.not_, counts))) > 1:
        return '"'
    try:
        for line in filter(lambda line: '"' in line, lines()):
            next(csv.reader([line], delimiter="\t", skipinitialspace=True, strict=True))
    except csv.Error:
        return ""
    return '"'


def _find_delimiter(source: Source, sample: list[str], names: set[str]) -> str:
    """Take the delimiter that gives a header, or else the most rows of one width."""

    def evidence(delimiter: str) -> tuple[bool, float]:
        quote = source.layout.quotechar
        quote = _find_quote(lambda: sample, delimiter) if quote is None else quote
        width, agreeing = usual_width(rows := _try_split(sample, delimiter, quote))
        named = any(len(cells) > 1 and names_in(cells, names) for _, cells in rows[:TITLE_ROWS])
        return named, round(agreeing / len(rows), 1) if width > 1 else 0

    found = {own: evidence(own) for own in DELIMITERS if own != source.layout.quotechar}
    close, named = [own for own in found if found[own] == max(found.values())], source.suffix
    if found[close[0]] == (False, 0):
        return _NAMED.get(named, ",")
    # Punctuation has a space after it. Spreadsheets in many countries give .csv files semicolons.
    likely = [own for own in close if not any(own + " " in line for line in sample)] or close
    chosen = next((own for own in likely if own in {".csv": ";,"}.get(named, "\t")), likely[0])
    if len(close) > 1 and chosen != _NAMED.get(named):
        warn(
            f"{source.name} could be split at {' or '.join(map(repr, close))}; took {chosen!r}. "
            "Say which with delimiter= or --delimiter"
        )
    return chosen


def _has_one_column(rows: list[Cells], names: set[str]) -> bool:
    """Return whether the delimiter, where it occurs, is only part of the text."""
    named = [len(cells) for _, cells in rows[:TITLE_ROWS] if names_in(cells, names)]
    starts_with_name = bool(named) and names_in(rows[0][1], names) > 0
    is_single = 2 * sum(len(cells) == 1 for _, cells in rows) >= len(rows)
    return max(named, default=1) == 1 and (starts_with_name or is_single)


def open_delimited(source: Source, given: set[str], every_row: bool) -> CellTable:
    """Open the file. `CellTable` explains the arguments."""
    sample, names = source.peek(_SAMPLE_LINES), given | USUAL_NAMES
    declared = bool(sample) and sample[0].strip('"')[:-1] == "sep="  # as Excel reads it
    delimiter = source.layout.delimiter or (
        sample[0].strip('"')[-1] if declared else _find_delimiter(source, sample, names)
    )
    if (quote := source.layout.quotechar) is None:
        every = (lambda: sample) if source.eager else (lambda: source.lines(look=True))
        quote = "" if delimiter == " " else _find_quote(every, delimiter)
        quoted = _try_split(sample, "\t", '"') if delimiter == "\t" and not quote else []
        spanning = [number for number, cells in quoted if "\n" in "".join(cells)]
        if spanning and usual_width(quoted)[1] == len(quoted):
            warn(
                f"{source.name}, line {spanning[0]}: a quote may open a cell of several lines, but "
                "each line is also a whole row and is read as one; say which with quotechar='\"' "
                "or quotechar='' (--quotechar)"
            )
    header = source.layout.header
    if delimiter == " " and not quote:
        rows, first = _split_after_label(source), "".join(sample[:1]).split(None, 1)
        header = names_in(first, names) == 2 if header is None else header
    else:
        whole = _has_one_column(_try_split(sample, delimiter, quote), names)
        rows = _split(source.lines(), delimiter, quote, source.name, whole=whole)
    table = CellTable(source.name, "line", islice(rows, declared, None), header, given, every_row)
    quoting = {'"': "", "": ", no quoting"}.get(quote, f", quoted with {quote}")
    parting = f"delimiter {delimiter!r}" if len(table.columns) > 1 else "one column"
    table.delimiter, table.how = delimiter, f"{parting}{quoting}, {table.how}"
    return table
