from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Csr:
    def __init__(
        self,
        starts: NDArray[np.int64],
        columns: NDArray[Any],
        values: NDArray[Any],
        n_columns: int,
        explain: Callable[[], object],
    ) -> None: ...
    def check(self) -> None: ...
    def multiply(self, out: NDArray[Any], dense: NDArray[Any]) -> None: ...
    def add_transposed(
        self, out: NDArray[Any], dense: NDArray[Any], first: int, last: int
    ) -> None: ...
    def top_k(
        self, columns: NDArray[np.int64], scores: NDArray[Any], index: Csr, sums: NDArray[Any]
    ) -> None: ...
