import numpy as np
from numpy.typing import NDArray

class WordPieces:
    def __init__(
        self,
        first: dict[str, int],
        later: dict[str, int],
        unknown: int,
        longest_word: int,
        lower: bool,
        reserved: bytes,
    ) -> None: ...
    def cut(self, texts: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int32], list[str]]: ...
