from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Name = TypeVar("_Name")

class Model:
    def __init__(
        self,
        file: Any,
        inputs: Any,
        outputs: NDArray[np.float32] | None,
        name: str,
        label_prefix: bytes = b"__label__",
    ) -> None: ...
    def vectors(self, texts: list[Any], as_words: bool) -> NDArray[np.float32]: ...
    def predict(
        self, texts: list[Any], k: int, threshold: float, names: list[_Name]
    ) -> tuple[list[list[_Name]], list[NDArray[np.float32]]]: ...
    def predict_one(
        self, text: str, k: int, threshold: float, names: list[_Name]
    ) -> tuple[tuple[_Name, ...], NDArray[np.float64]]: ...
    def tabulate(
        self, data: NDArray[np.uint8], starts: NDArray[np.int64], k: int, least: float | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]: ...
