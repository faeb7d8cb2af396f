from typing import Any

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.uint32]
_Lists = tuple[NDArray[np.int64], NDArray[np.int32]]

class Tokens:
    def __len__(self) -> int: ...
    def add(self, text: bytes) -> _Numbers: ...
    def counts(self) -> NDArray[np.int64]: ...
    def begin_with(self, prefix: bytes) -> NDArray[np.bool_]: ...
    def spellings(self, numbers: _Numbers) -> list[bytes]: ...

class Encoder:
    def __init__(
        self,
        tokens: Tokens,
        terms: _Numbers,
        n_words: int,
        labels: _Numbers,
        settings: Any,
        kept: NDArray[np.int32] | None = None,
    ) -> None: ...
    def buckets(self) -> NDArray[np.int32]: ...
    def encode(
        self, tokens: _Numbers, starts: NDArray[np.int64], stops: NDArray[np.int64]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
    def unpack(self, records: NDArray[np.int32]) -> tuple[_Lists, _Lists]: ...
