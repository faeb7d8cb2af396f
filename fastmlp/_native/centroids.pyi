import numpy as np
from numpy.typing import NDArray

def nearest(
    columns: NDArray[np.float32], centroids: NDArray[np.float32], width: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]: ...
def totals(
    columns: NDArray[np.float32], codes: NDArray[np.uint8]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
