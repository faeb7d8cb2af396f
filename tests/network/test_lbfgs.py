"""L-BFGS: its vector kernels, its direction, and what does not bear on its result."""

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from fastmlp import LogisticRegression
from fastmlp._native import long_vectors as kernels
from fastmlp.network import _objective
from fastmlp.network._lbfgs import Curvature
from fastmlp.network._objective import dots, weighted_sum


@pytest.mark.parametrize("length", [1, 15, 17, 1024, 2049, 5003])
def test_the_kernels_compute_in_doubles(target, monkeypatch, length):
    monkeypatch.setattr(_objective, "_PART_FLOATS", 8000)
    rng = np.random.default_rng(length)
    vectors, weights = (1e25 * rng.normal(size=(5, length))).astype(np.float32), rng.normal(size=5)
    exact = vectors.astype(float)
    products = dots(vectors, vectors[:2], 3)
    np.testing.assert_allclose(products, exact @ exact[:2].T, rtol=1e-10)
    assert np.array_equal(products, dots(vectors, vectors[:2], 1))
    weighted_sum(vectors[2], weights, vectors, 3)
    np.testing.assert_allclose(vectors[2], weights @ exact, rtol=2e-7)


def test_the_kernels_refuse_vectors_that_do_not_fit():
    short, long = np.zeros(3, np.float32), np.zeros(4, np.float32)
    for call in (
        lambda: kernels.dots((short,), (long,), 0, 3),
        lambda: kernels.dots((short,), (short,), 0, 4),
        lambda: kernels.dots((), (), 0, 0),
        lambda: kernels.weighted_sum(long, np.ones(1), (short,), 0, 3),
        lambda: kernels.weighted_sum(long, np.ones(1), (long, long), 0, 3),
        lambda: kernels.weighted_sum(long, np.ones(1), (long,), 3, 2),
    ):
        with pytest.raises(ValueError, match=r"expected|outside"):
            call()


def test_the_direction_is_that_of_the_bfgs_matrix():
    rng, n = np.random.default_rng(0), 30
    root = rng.normal(size=(n, 2 * n))
    points = rng.normal(size=(14, n)).astype(np.float32)
    slopes = (points @ root @ root.T).astype(np.float32)
    curvature, direction = Curvature(1), np.empty(n, np.float32)
    for k in range(1, len(points)):
        curvature.add(points[k - 1 : k + 1], slopes[k - 1 : k + 1])
        curvature.direction(direction, slopes[k])
        steps, changes = (np.diff(v[: k + 1].astype(float), axis=0)[-10:] for v in (points, slopes))
        inverse = np.eye(n) * (steps[-1] @ changes[-1]) / (changes[-1] @ changes[-1])
        for s, y in zip(steps, changes, strict=True):
            left = np.eye(n) - np.outer(s, y) / (s @ y)
            inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
        np.testing.assert_allclose(direction, -inverse @ slopes[k], atol=1e-4)


def test_blas_threads_have_no_bearing_on_the_weights():
    X = sparse.random_array((400, 20_000), density=0.01, random_state=0, format="csr")
    weights = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            weights.append(LogisticRegression().fit(X, np.arange(400) % 7).coef_)
    assert np.array_equal(*weights)
