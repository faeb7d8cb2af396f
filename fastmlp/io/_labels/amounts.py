"""Row weights and soft labels. These may differ in every row, so they are kept in arrays."""

import zlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._tables.numbers import read_numbers

# The spellings of a yes and a no, in lower case.
MARKS = dict.fromkeys(("1", "1.0", "true", "yes"), True)
MARKS |= dict.fromkeys(("0", "0.0", "false", "no"), False)

# Rows with the same answer and weight share a code. Only this many such pairs are remembered, to
# bound the memory.
_SHARED_CODES = 1 << 16
# A weight of this or less counts as zero.
_NEGLIGIBLE_WEIGHT = 1e-30


def _amounts(
    cells: Sequence[Any], name: str, place: Callable[[int], str], semicolons: bool
) -> NDArray[np.float64]:
    """Return a column's cells as numbers, none of which is negative."""
    values = None
    # Most files have plain numbers, which NumPy reads many times faster.
    with suppress(TypeError, ValueError, OverflowError):
        values = None if semicolons else np.array(cells, np.float64)
    if values is None or values.ndim != 1 or not np.isfinite(values).all():
        values = np.array(read_numbers(cells, lambda n: f"{place(n)}, {name!r}", semicolons))
    if (is_wrong := (values < 0) | (values >= 1e30)).any():
        row = int(is_wrong.argmax())
        raise ValueError(f"{place(row)}, {name!r}: {cells[row]!r:.40} is not from 0 to 1e30")
    return values


class PackedRows:
    """Rows of soft labels as the parts of a CSR matrix, with each row's place for messages."""

    def __init__(self) -> None:
        self._values = array("f")
        self._columns = array("i")
        self._starts = array("q", [0])
        self._places: list[tuple[int, bytes]] = []  # each part's first row, and its rows' places
        self.n_rows = 0
        self.width = 0

    def add(
        self, columns: list[list[Any]], names: list[str], places: list[str], semicolons: bool
    ) -> None:
        """Add rows, given each column's cells."""
        values = np.empty((len(places), len(columns)), np.float32)
        for n, (name, cells) in enumerate(zip(names, columns, strict=True)):
            marked = [
                MARKS.get(cell.lower(), cell) if type(cell) is str else cell for cell in cells
            ]
            values[:, n] = _amounts(marked, name, places.__getitem__, semicolons)
        is_used = values != 0
        self._values.frombytes(values[is_used].tobytes())
        self._columns.frombytes(is_used.nonzero()[1].astype(np.int32).tobytes())
        self._starts.extend((self._starts[-1] + is_used.sum(axis=1).cumsum()).tolist())
        joined = "\0".join(places).encode(errors="surrogatepass")
        self._places.append((self.n_rows, zlib.compress(joined, 1)))
        self.n_rows = self.n_rows + len(places)
        self.width = len(columns)

    def entries(self) -> tuple[NDArray[Any], ...]:
        """Return the values, the columns and the rows' starts, as a CSR matrix has them."""
        starts = np.asarray(self._starts)
        # With wider starts, SciPy would widen the columns too.
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        return np.asarray(self._values), np.asarray(self._columns), starts

    def place(self, row: int) -> str:
        """Return where a row is, for a message."""
        first, packed = max(part for part in self._places if part[0] <= row)
        return zlib.decompress(packed).decode(errors="surrogatepass").split("\0")[row - first]


class RowWeights:
    """The weights from one `column`. Code n stands for the pair ``answers[n], weights[n]``."""

    def __init__(self, column: str | int) -> None:
        self.column = column
        self.answers = array("i")
        self.weights = array("d")
        self._codes: dict[tuple[int, float], int] = {}

    def codes(
        self, answers: list[int], cells: list[Any], place: Callable[[int], str], semicolons: bool
    ) -> list[int | None]:
        """Return a code for each row's answer and weight, or None if its weight is zero."""
        codes: list[int | None] = []
        weights = _amounts(cells, str(self.column), place, semicolons).tolist()
        for answer, weight in zip(answers, weights, strict=True):
            code = self._codes.get((answer, weight))
            if code is None and weight > _NEGLIGIBLE_WEIGHT:
                code = len(self.answers)
                self.answers.append(answer)
                self.weights.append(weight)
                if code < _SHARED_CODES:
                    self._codes[answer, weight] = code
            codes.append(code)
        return codes
