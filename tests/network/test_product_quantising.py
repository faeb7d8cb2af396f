"""The product quantiser, and its kernel beside the reference."""

import numpy as np
import pytest

from fastmlp._native.centroids import nearest, totals
from fastmlp.network import _product_quantising
from fastmlp.network._product_quantising import product_quantised
from fastmlp.reference._centroids import squared_distances


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("dim", "width"), [(1, 1), (5, 2), (20, 7)])
@pytest.mark.parametrize(("count", "n_centroids"), [(0, 3), (1, 1), (16, 256), (157, 200)])
def test_the_kernel_matches_the_reference(target, dim, width, count, n_centroids):
    points, centroids = normal(count, dim), normal(n_centroids, dim) + 0.1
    centroids[-1] = centroids[0]  # Of equals, the first wins.
    codes, distances = nearest(points.T.copy(), centroids, width)
    assert len(codes) == -(-dim // width)
    for part, start in enumerate(range(0, dim, width)):
        wanted = squared_distances(*(own[:, start : start + width] for own in (points, centroids)))
        np.testing.assert_equal(codes[part], wanted.argmin(axis=1))
        np.testing.assert_allclose(distances[part], wanted.min(axis=1), 1e-5)


def test_totals_and_refusals():
    points, codes = normal(3, 5), np.array([255, 0, 255, 7, 0], np.uint8)
    sums, counts = totals(points, codes)
    np.testing.assert_allclose(sums, np.eye(256)[codes].T @ points.T)
    np.testing.assert_equal(counts, np.bincount(codes))
    with pytest.raises(ValueError, match="a code for each point"):
        totals(points, codes[1:])
    for centroids, width in [(normal(257, 3), 1), (normal(4, 2), 1), (normal(4, 3), 0)]:
        with pytest.raises(ValueError, match="1 to 256 centroids"):
            nearest(points, centroids, width)


@pytest.mark.parametrize("with_norms", [False, True])
def test_a_few_long_rows_among_many_short_ones_are_kept_well(monkeypatch, with_norms):
    monkeypatch.setattr(_product_quantising, "_SAMPLE_ROWS", 2000)
    rows = normal(30_000, 5) / 1000
    rows[::100], rows[1::100] = 1000 * rows[::100], 0
    found, again = (product_quantised(rows, 2, with_norms, n).decoded() for n in (1, 3))
    np.testing.assert_equal(found, again)
    assert not found[1::100].any()
    assert np.square(found - rows).sum() < 0.005 * np.square(rows).sum()


@pytest.mark.parametrize("n_distinct", [0, 1, 255])
def test_few_distinct_rows_are_exact(n_distinct):
    rows = np.tile(np.vstack([normal(n_distinct, 3), np.zeros((1, 3), np.float32)]), (4, 1))
    np.testing.assert_equal(product_quantised(rows, 2, False).decoded(), rows)
