"""A data frame as a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from fastmlp._frames import column_names, python_values
from fastmlp.io._tables.table import SAMPLE_ROWS, Row, Table


class FrameTable(Table):
    """Rows are numbered from 0, and a missing value is None."""

    def __init__(self, frame: Any) -> None:
        self.name, self.how, self._frame = "the data frame", f"{len(frame):,} rows", frame
        self.columns = list(map(str, column_names(frame)))
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("the data frame has two columns of one name")
        first = self._rows(frame[:SAMPLE_ROWS], range(len(self.columns)))
        self.sample = list(map(list, islice(first, SAMPLE_ROWS)))

    def _rows(self, frame: Any, positions: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        names = column_names(frame)
        return zip(*(_values(frame[names[n]]) for n in positions), strict=True)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return enumerate(self._rows(self._frame, positions))


def _values(column: Any) -> Iterable[Any]:
    if hasattr(column, "isna"):  # pandas has several markers of a missing value.
        pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
        return (None if is_missing else value for value, is_missing in pairs)
    return python_values(column)
