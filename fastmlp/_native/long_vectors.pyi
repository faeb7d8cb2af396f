import numpy as np
from numpy.typing import NDArray

_Vectors = tuple[NDArray[np.float32], ...]

def dots(left: _Vectors, right: _Vectors, first: int, last: int) -> NDArray[np.float64]: ...
def weighted_sum(
    out: NDArray[np.float32], weights: NDArray[np.float64], terms: _Vectors, first: int, last: int
) -> None: ...
