from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Entries = tuple[NDArray[np.int64] | None, NDArray[np.int32], _Floats | None]

class Examples:
    @property
    def n_rows(self) -> int: ...
    @property
    def dense(self) -> _Floats | None: ...
    @property
    def entries(self) -> tuple[_Entries, ...]: ...
    @property
    def extents(self) -> tuple[tuple[int, int, int], ...]: ...
    @property
    def targets(self) -> Any: ...
    @property
    def weights(self) -> _Floats | None: ...
    @property
    def follows(self) -> NDArray[np.bool_] | None: ...
    def __init__(
        self,
        n_rows: int,
        dense: _Floats | None = None,
        entries: Iterable[_Entries] = (),
        targets: NDArray[Any] | None = None,
        weights: _Floats | None = None,
        follows: NDArray[np.bool_] | None = None,
    ) -> None: ...

class Runner:
    def __init__(
        self,
        design: Any,
        parameters: Mapping[str, NDArray[Any]],
        examples: Examples,
        batch: int,
        rule: str | None = None,
        state: Mapping[str, NDArray[Any]] | None = None,
        copies: Any = None,
    ) -> None: ...
    @property
    def own_steps(self) -> int: ...
    def merge(self, start: float = 0) -> None: ...
    def use(self, examples: Examples) -> None: ...
    def train(
        self,
        order: NDArray[np.int64],
        *,
        rate: float = 0,
        rate_change: float = 0,
        decay: float = 0,
        beta1: float = 0,
        beta2: float = 0,
        epsilon: float = 0,
        row_scale: float = 1,
        mean: bool = True,
        seed: int = 0,
    ) -> tuple[float, float]: ...
    def score(self, order: NDArray[np.int64], scores: _Floats | None = None) -> float: ...
    def candidates(self) -> list[int]: ...
    def masks(self) -> dict[str | int, _Floats]: ...

def decode_spans(scores: _Floats, lengths: NDArray[np.int64]) -> NDArray[np.int32]: ...
def best_path(
    scores: _Floats, transitions: _Floats, follows: NDArray[np.bool_]
) -> NDArray[np.int32]: ...
def posterior(
    scores: _Floats, transitions: _Floats, follows: NDArray[np.bool_]
) -> tuple[_Floats, _Floats, _Floats, _Floats]: ...
