import numpy as np
from numpy.typing import NDArray

N_KEYS: int

def token_keys(tokens: list[str], words: list[str]) -> NDArray[np.uint64]: ...
