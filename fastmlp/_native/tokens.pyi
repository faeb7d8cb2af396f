from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

N_KEYS: int

def token_keys(tokens: list[str], compose: Callable[[str], str]) -> NDArray[np.uint64]: ...
def number_tokens(
    sentences: list[list[str]], first_sentence: int
) -> tuple[list[str], NDArray[np.int64]]: ...
