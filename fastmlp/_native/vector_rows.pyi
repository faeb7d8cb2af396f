import numpy as np
from numpy.typing import NDArray

class Rows:
    keys: bytes
    numbers: NDArray[np.float32]
    lines: NDArray[np.uint32]
    n_lines: int
    used: int
    def __init__(self, block: bytes, dim: int, binary: bool, limit: int) -> None: ...
