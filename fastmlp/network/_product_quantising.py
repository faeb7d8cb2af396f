"""Product quantisation (Jégou et al., 2011), in which fastText's .ftz files hold their matrices.

Each row is cut into parts of a few columns, and each part is replaced by the number of its nearest
centroid. k-means finds each part's 256 centroids.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.centroids import nearest, totals
from fastmlp._util.threads import run_slices
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.fasttext_model import CENTROIDS, QuantisedMatrix
from fastmlp.network._labels import Floats

# k-means sees this many rows. Tuned, like the next two, on cooking tags, languages and imdb.
_SAMPLE_ROWS = 1 << 14
# They are drawn in proportion to this power of their lengths.
_LENGTH_POWER = 1.5
# k-means takes this many steps after the centroids are placed.
_STEPS = 4
# Rows are encoded this many floats at a time, which stay in a core's cache.
_CACHED = 1 << 16
# Squared distances between rows up to this length do not overflow.
_LONGEST_ROW = 1e18


def row_lengths(rows: NDArray[Any]) -> Floats:
    """Return the length of each row. A mapped matrix is read a block at a time."""
    lengths = np.zeros(len(rows), np.float32)
    with np.errstate(over="ignore"):
        for block in row_blocks(rows):
            lengths[block] = np.sqrt(np.einsum("ij,ij->i", rows[block], rows[block]))
    return lengths


def _systematic_sample(weights: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw `count` indices with repeats, each about in proportion to its weight."""
    running = np.cumsum(weights, dtype=np.float64)
    marks = (np.arange(count) + 1 - rng.random()) / count
    return np.asarray(running.searchsorted(marks * running[-1]))


def _initial_centroids(columns: Floats, rng: np.random.Generator) -> Floats:
    """Return first centroids: zero, and points that lie far from the centroids before them.

    This is k-means++, but it draws many at once. If there are few points, each becomes a centroid.
    """
    centroids = np.zeros((CENTROIDS, len(columns)), np.float32)
    count = 1
    distances = nearest(columns, centroids[:1], len(columns))[1][0]
    while count < CENTROIDS and distances.any():
        places = _systematic_sample(distances, min(count, CENTROIDS - count), rng)
        # Points that are equal have equal distances, and one centroid serves them all.
        new = columns.T[places[np.unique(distances[places], return_index=True)[1]]]
        new = np.ascontiguousarray(new)
        centroids[count : count + len(new)] = new
        count += len(new)
        np.minimum(distances, nearest(columns, new, len(columns))[1][0], out=distances)
    return centroids


def _k_means(columns: Floats, rng: np.random.Generator) -> Floats:
    """Return the centroids of one part. The first stays at zero, so that zero rows stay zero."""
    centroids = _initial_centroids(columns, rng)
    for _ in range(_STEPS):
        sums, counts = totals(columns, nearest(columns, centroids, len(columns))[0][0])
        moved = 1 + np.flatnonzero(counts[1:])
        centroids[moved] = sums[moved] / counts[moved, None]
    return centroids


def _columns(rows: NDArray[Any], divisors: Floats) -> Floats:
    return np.asarray(np.divide(rows.T, divisors, order="C", dtype=np.float32))


def product_quantised(
    rows: NDArray[Any], width: int, with_norms: bool, workers: int = 1
) -> QuantisedMatrix:
    """Return a matrix in parts of `width` columns. The result does not depend on `workers`.

    `with_norms` quantises the rows' directions and lengths apart, for one more byte a row.
    """
    (n_rows, dim) = rows.shape
    lengths = row_lengths(rows)
    if not lengths.max(initial=0) <= _LONGEST_ROW:
        raise ValueError("the model's weights are too large to quantise; has it diverged?")
    width = min(width, dim)
    ones = np.ones(n_rows, np.float32)
    divisors = np.where(lengths > 0, lengths, ones) if with_norms else ones
    # Long rows decide a text's labels, and most rows of a large model are nearly zero.
    chosen = np.arange(n_rows)
    if n_rows > _SAMPLE_ROWS:
        chosen = _systematic_sample(lengths**_LENGTH_POWER, _SAMPLE_ROWS, np.random.default_rng(0))
    sample = _columns(rows[chosen], divisors[chosen])
    parts = list[Floats]()

    def fit(_: int, start: int) -> Floats:
        return _k_means(sample[start : start + width], np.random.default_rng(start))

    run_slices(fit, range(0, dim, width), workers, parts.append)
    centroids = np.hstack(parts)
    codes = np.empty((n_rows, len(parts)), np.uint8)
    step = 64 * (_CACHED // (64 * dim) + 1)  # the kernel takes up to 64 points at once

    def encode(_: int, start: int) -> None:
        block = slice(start, start + step)
        codes[block] = nearest(_columns(rows[block], divisors[block]), centroids, width)[0].T

    run_slices(encode, range(0, n_rows, step), workers)
    norms = product_quantised(lengths[:, None], 1, False, workers)[:][:, 0] if with_norms else ones
    return QuantisedMatrix(codes, centroids, width, norms)
