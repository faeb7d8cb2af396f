import numpy as np
from numpy.typing import ArrayLike, NDArray

GOOD: int
ABSENT: int
RESERVED: int
NOT_TEXT: int
INVALID: int
DEEPEST: int

class Query:
    def __init__(self, fields: list[list[str]], reserved: list[str]) -> None: ...

class Rows:
    texts: NDArray[np.uint8]
    starts: NDArray[np.int64]
    lines: NDArray[np.int64]
    states: NDArray[np.int64]
    n_lines: int
    def __init__(self, block: bytes, query: Query) -> None: ...
    def written(self, n: int) -> bytes: ...
    def copied(self, chosen: ArrayLike, members: bytes) -> memoryview: ...
