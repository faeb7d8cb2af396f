import numpy as np
from numpy.typing import NDArray

_Rows = tuple[NDArray[np.float32], NDArray[np.uint32]]

def combine(
    dim: int, damping: NDArray[np.float32], totals: _Rows, values: _Rows, bases: _Rows | None = None
) -> None: ...
def assign(
    dim: int, out: _Rows, values: _Rows, changes: _Rows | None = None, less: _Rows | None = None
) -> None: ...
def pack(dim: int, values: _Rows, bases: _Rows, scales: NDArray[np.float32]) -> bytearray: ...
def join(dim: int, damping: NDArray[np.float32], lists: tuple[bytearray, ...]) -> bytearray: ...
def unpack(
    dim: int,
    values: _Rows,
    joined: bytearray,
    own: bytearray | None = None,
    bases: _Rows | None = None,
) -> None: ...
