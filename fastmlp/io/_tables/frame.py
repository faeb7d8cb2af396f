"""A data frame as a table."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from fastmlp._util.frames import column_names, column_values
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
        return zip(*(column_values(frame[names[n]]) for n in positions), strict=True)

    def read(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield each row's values in these columns."""
        return enumerate(self._rows(self._frame, positions))
