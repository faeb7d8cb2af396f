"""What a text model's network is to learn."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmlp.network._network import Indices


@dataclass
class Targets:
    """`values` are as its head takes them."""

    head: str
    width: int
    values: NDArray[Any]
    weights: NDArray[np.float32] | None = None
    positive_weights: NDArray[np.float32] | None = None

    def part(self, rows: Indices) -> Self:
        """Return the targets of some rows."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights)

    def groups(self, rows: Indices) -> Any:
        """Return a sparse matrix with the classes of these rows. A number's is its sign."""
        if self.values.ndim == 1:
            cells = rows, self.values[rows]
        else:
            above = self.values[rows] > 0
            found, columns = np.nonzero(np.column_stack([above, ~above.any(axis=1)]))
            cells = rows[found], columns
        shape = len(self.values), self.width if self.values.ndim == 1 else self.width + 1
        return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape)
