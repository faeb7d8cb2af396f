from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.network import Examples

GROUP: int

class BagRunner:
    def __init__(
        self,
        design: Any,
        parameters: Mapping[str, NDArray[Any]],
        group: int = 1,
        copied: range = ...,
        most_drift: float = 0,
        least_error: float = 0,
    ) -> None: ...
    def train(
        self,
        examples: Examples,
        order: NDArray[np.int64],
        *,
        rate: float = 0,
        rate_change: float = 0,
        interval: int = 1,
        phase: int = 0,
        seed: int = 0,
    ) -> float: ...
    def listed(self) -> list[int]: ...
