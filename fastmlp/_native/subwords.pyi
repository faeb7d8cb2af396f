from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

def hash_of(subword: bytes) -> int: ...
def find_buckets(
    words: Iterable[bytes], min_n: int, max_n: int, n_buckets: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]: ...
def sum_rows(
    matrix: NDArray[np.float32], offsets: NDArray[np.int64], members: NDArray[np.uint32]
) -> NDArray[np.float32]: ...
