"""The search of k-means, in float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def squared_distances(points: NDArray[Any], centroids: NDArray[Any]) -> NDArray[np.float64]:
    """Return a row for each point and a column for each centroid. A row's least is the nearest."""
    gaps = points.astype(np.float64)[:, None] - centroids
    return np.asarray((gaps**2).sum(axis=2))
