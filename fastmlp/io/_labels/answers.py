"""The answers in labelled files. Each distinct answer is kept once, and rows refer to it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastmlp._util.cells import ColumnNames
from fastmlp.io._labels import cells as _label_cells
from fastmlp.io._labels.amounts import MARKS, PackedRows
from fastmlp.io._tables.numbers import is_number, read_numbers

CodedTexts = tuple[list[str], list[int]]  # texts, and the numbers of their answers

_TOTAL = re.compile(r"(?i)((grand|sub)[ -]?)?totals?:?|sum:?|average:?")
# A text that has more characters than this is not the heading of a row of totals.
TOTAL_CHARACTERS = 16
# Soft labels are packed into arrays when their answers have this many cells.
_UNPACKED_CELLS = 50_000
_WHOLE = re.compile(r"-?\d+(\.0*)?")


class Header(NamedTuple):
    """The columns in use. There are no `texts` if the files are not tables."""

    texts: list[str]
    labels: list[str]
    # Semicolons separate cells in the countries where a point groups thousands.
    semicolons: bool = False
    beside: ColumnNames = ColumnNames()


class Totals:
    """Notes the rows of one table that may be a spreadsheet's totals, and not data."""

    def __init__(self) -> None:
        self.counts = Counter[int]()  # the rows that have each answer
        self._named: dict[int, str] = {}  # the place of a row headed "Total", by its answer
        self._last: tuple[str, int, str] | None = None

    def add_short(self, text: str, code: int, place: str) -> None:
        """Note a row whose text is short enough to be such a heading."""
        if _TOTAL.fullmatch(text):
            self._named.setdefault(code, place)

    def add_last(self, text: str, code: int, place: str) -> None:
        """Note the table's last row."""
        self._last = text, code, place

    def refuse_last(self) -> None:
        """Raise if the table's last row is headed as a total."""
        if self._last is not None and _TOTAL.fullmatch(self._last[0]):
            raise ValueError(f"{self._last[2]}: this row is a total, not data; remove it")

    def place_in(self, values: list[float]) -> str | None:
        """Return the place of a total, given each answer's value."""
        if self._last is not None:
            text, code, place = self._last
            others = self.counts - Counter([code])
            total = sum(values[other] * count for other, count in others.items())
            # Whatever its heading's language, a total equals the sum of the amounts above it.
            is_sum = others.total() > 3 and min(values[other] for other in others) > 0
            if _TOTAL.fullmatch(text) or (is_sum and math.isclose(total, values[code])):
                return place
        # "total" may also be an ordinary text, as in a list of rated words. It counts as a total
        # only if its value is larger than all the others.
        usual = [abs(values[code]) for code in self.counts if code not in self._named]
        for code, place in self._named.items():
            if self.counts[code] == 1 and abs(values[code]) > max(usual, default=math.inf):
                return place
        return None


class Answers:
    """The distinct answers in the files. An answer is a row's values in its label columns.

    Answer n has the value ``columns[k][n]`` in label column k, and first occurs at ``places[n]``.
    Soft labels seldom repeat, so `pack` moves them from those lists to the compact `packed` rows.
    """

    def __init__(self, header: Header, separator: str | None) -> None:
        self.header = header
        self.separator = separator
        self.columns: list[list[Any]] = [[] for _ in header.labels]
        self.places: list[str] = []
        self.totals: list[Totals] = []
        self.packed = PackedRows()
        self._codes: dict[str, int] = {}

    def __len__(self) -> int:
        return self.packed.n_rows + len(self.places)

    def find(self, values: Sequence[Any]) -> int | None:
        """Return the number of the answer that has these values, one for each column, if any."""
        # Python takes 1, 1.0 and True to be equal, but they are different labels.
        return self._codes.get(repr(values))

    def code(self, values: Sequence[Any], place: str) -> int:
        """Return the answer's number, adding it if it is new."""
        code = self._codes.setdefault(repr(values), len(self))
        if code == len(self):
            self.places.append(place)
            for column, value in zip(self.columns, values, strict=True):
                column.append(_label_cells.read_cell(value, place, self.separator))
        return code

    def are_soft(self, declared: bool) -> bool:
        """Return whether a classifier's answers are probabilities or votes, and not labels.

        One column may name classes by numbers, so it has soft labels only if that is `declared`.
        """
        if self.packed.n_rows:
            return True
        if len(self.columns) > 1:
            cells = (cell for column in self.columns for cell in column)
            return declared or any(str(c).lower() not in MARKS and is_number(c) for c in cells)
        if not (declared and self.header.texts):
            return False
        if isinstance(first := self.columns[0][0], list):
            return len(first) > 1 and all(map(is_number, first))
        return any(is_number(cell) and not _WHOLE.fullmatch(str(cell)) for cell in self.columns[0])

    def _by_position(self, width: int) -> list[list[Any]]:
        """Return a column for each position in the lists of the only label column."""
        for place, values in zip(self.places, self.columns[0], strict=True):
            if (count := len(values) if isinstance(values, list) else 1) != width or not count:
                raise ValueError(f"{place}: it has {count} targets, unlike the first row")
        rows = (row if isinstance(row, list) else [row] for row in self.columns[0])
        return [list(column) for column in zip(*rows, strict=True)]

    def pack(self) -> None:
        """Read the answers so far as soft labels."""
        for totals in self.totals:
            totals.refuse_last()
            totals.counts.clear()  # only a regressor looks at them
        if not self.places:
            return
        columns, names = self.columns, self.header.labels
        if len(columns) == 1:
            first = columns[0][0]
            width = self.packed.width or (len(first) if isinstance(first, list) else 1)
            columns = self._by_position(width)
            names = names * width
        self.packed.add(columns, names, self.places, self.header.semicolons)
        self.columns = [[] for _ in self.columns]
        self.places = []
        self._codes = {}

    def pack_if_many(self, declared: bool) -> None:
        """Pack a classifier's answers, if they are soft and take much memory."""
        n_cells = len(self.places) * max(len(self.columns), self.packed.width)
        if n_cells > _UNPACKED_CELLS and self.are_soft(declared):
            self.pack()

    def finish(self) -> None:
        """Give each column one form, now that all of it is known: labels, or lists of them."""
        self._codes.clear()
        as_written = self.separator == ""
        self.columns = [_label_cells.in_one_form(column, as_written) for column in self.columns]

    def classes(self) -> list[list[Any]]:
        """Return the columns, read as the names of classes."""
        # Several columns hold a yes or a no, in whatever spelling.
        if self.separator == "" or len(self.columns) > 1:
            return self.columns
        column = _label_cells.merge_spellings(self.columns[0], self.places)
        _label_cells.refuse_mixed_case(column, self.places)
        if self.header.texts:
            _label_cells.refuse_joined_labels(column, self.places)
        return [column]

    def numbers(self) -> list[list[float]]:
        """Return the columns, read as amounts. A column of lists gives one for each position."""
        columns = self.columns
        if len(columns) == 1 and isinstance(columns[0][0], list):
            columns = self._by_position(len(columns[0][0]))
        columns = [
            read_numbers(column, self.places.__getitem__, self.header.semicolons)
            for column in columns
        ]
        for totals in self.totals:
            if (total := totals.place_in(columns[0])) is not None:
                raise ValueError(f"{total}: this row is a total, not data; remove it")
        return columns

    def labels(self, numeric: bool = False) -> list[Any]:
        """Return each answer's label or, with several columns, a list of them."""
        columns = self.numbers() if numeric else self.classes()
        return columns[0] if len(columns) == 1 else list(map(list, zip(*columns, strict=True)))
