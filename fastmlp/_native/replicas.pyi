import numpy as np
from numpy.typing import NDArray

_Rows = tuple[NDArray[np.float32], NDArray[np.uint32]]

def combine(
    dim: int, damping: NDArray[np.float32], totals: _Rows, values: _Rows, bases: _Rows | None = None
) -> None: ...
def assign(
    dim: int, out: _Rows, values: _Rows, changes: _Rows | None = None, less: _Rows | None = None
) -> None: ...
