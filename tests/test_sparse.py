import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, csr_matrix

from fastmlp import sparse
from fastmlp.reference import _sparse as reference
from fastmlp.reference._checking import numerical_gradient

each_direction = pytest.mark.parametrize("transpose", [False, True])
floats = st.sampled_from([np.float32, np.float64])
index_types = st.sampled_from([np.int32, np.int64])
seeds = st.integers(0, 10**6)


@pytest.fixture(params=["whole", "in slices"])
def slicing(request, monkeypatch):
    if request.param == "in slices":
        monkeypatch.setattr(sparse, "_SLICE_WORK", 300)
        monkeypatch.setattr(sparse, "_THREAD_WORK", 50)


def messy(rng, n_rows, n_columns, dtype=np.float64, index_type=np.int32, most=25):
    """Return a CSR matrix of small integers, with empty rows and unsorted, repeated columns."""
    lengths = rng.integers(-3, most, n_rows).clip(0) * (n_columns > 0)
    matrix = csr_matrix((n_rows, n_columns), dtype=dtype)
    matrix.indptr = np.append(0, lengths.cumsum()).astype(index_type)
    matrix.indices = rng.integers(n_columns or 1, size=lengths.sum()).astype(index_type)
    matrix.data = rng.integers(-3, 4, lengths.sum()).astype(dtype)
    return matrix


def multiply(X, dense, **options):
    return (sparse.matvec if np.ndim(dense) == 1 else sparse.matmul)(X, dense, **options)


def test_the_transposed_reference_is_the_gradient_of_the_plain_one():
    rng = np.random.default_rng(0)
    X, W, upstream = messy(rng, 6, 4), rng.normal(size=(4, 3)), rng.normal(size=(6, 3))
    numerical = numerical_gradient(lambda: (reference.product(X, W) * upstream).sum(), W)
    np.testing.assert_allclose(reference.product(X, upstream, True), numerical, atol=1e-6)


@each_direction
@given(
    seed=seeds,
    shape=st.tuples(st.integers(0, 30), st.integers(0, 30)),
    width=st.just(()) | st.tuples(st.integers(0, 40) | st.integers(41, 200)),
    types=st.tuples(floats, floats),
    index_type=index_types,
)
def test_products_match_scipy_and_the_reference(
    target, slicing, transpose, seed, shape, width, types, index_type
):
    rng = np.random.default_rng(seed)
    X = messy(rng, *shape, types[0], index_type)
    dense = rng.normal(size=(shape[not transpose], *width)).astype(types[1])
    result = multiply(X, dense, transpose=transpose, n_jobs=3)
    expected = (X.T if transpose else X) @ dense
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    tolerance = 2e-4 if result.dtype == np.float32 else 1e-11
    np.testing.assert_allclose(result, expected, atol=tolerance)
    np.testing.assert_allclose(result, reference.product(X, dense, transpose), atol=tolerance)
    assert np.array_equal(result, multiply(X, dense, transpose=transpose))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64])
def test_other_types_and_layouts(dtype):
    rng = np.random.default_rng(0)
    X, W = messy(rng, 9, 7, dtype), rng.normal(size=(20, 14)).T[::2]
    X.data, X.indices = np.repeat(X.data, 2)[::2], X.indices.astype(np.uint16)
    X.data.flags.writeable = False
    np.testing.assert_allclose(sparse.matmul(X, W), reference.product(X, W), atol=1e-12)
    assert sparse.matvec(csr_array([[1, 2]]), [3, 4]).tolist() == [11]


@each_direction
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_the_input_is_neither_copied_nor_changed(transpose, index_type):
    X = messy(np.random.default_rng(0), 500, 500, index_type=index_type, most=2000)
    indices = X.indices.copy()
    tracemalloc.start()
    sparse.matvec(X, np.ones(500), transpose=transpose, n_jobs=2)
    sparse.matmul(X, np.ones((500, 16)), transpose=transpose, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.data.nbytes / 10
    assert np.array_equal(X.indices, indices)


@given(
    seed=seeds,
    sizes=st.tuples(st.integers(0, 12), st.integers(0, 60), st.integers(0, 80)),
    most=st.sampled_from([2, 4, 25]),
    k=st.integers(1, 20),
    dtype=floats,
    index_type=index_types,
)
def test_top_k_matches_the_reference(target, slicing, seed, sizes, most, k, dtype, index_type):
    rng = np.random.default_rng(seed)
    A, B = (messy(rng, n_rows, sizes[2], dtype, index_type, most) for n_rows in sizes[:2])
    indices, scores = sparse.top_k(A, B, k, n_jobs=3)
    assert (indices.tolist(), scores.tolist()) == reference.top_k(A, B, k)
    assert (scores.shape, scores.dtype) == ((sizes[0], min(k, sizes[1])), dtype)
    assert np.array_equal(scores, -np.sort(-(A @ B.T).toarray())[:, :k])


def test_top_k_refuses_what_it_cannot_rank():
    A = csr_array(np.array([[1e30, 1e30]], np.float32))
    with pytest.raises(ValueError, match="too large for float32"):
        sparse.top_k(A, A.multiply(np.float32([1, -1])).tocsr(), 1)
    with pytest.raises(ValueError, match="B holds nan"):
        sparse.top_k(A, A * np.nan, 1)
    with pytest.raises(ValueError, match="k must be"):
        sparse.top_k(A, A, 0)
    with pytest.raises(ValueError, match="2 columns and B has 1"):
        sparse.top_k(A, A[:, :1], 1)


CALLS = {
    "matvec": lambda X: sparse.matvec(X, np.ones(30), n_jobs=2),
    "matvec.T": lambda X: sparse.matvec(X, np.ones(30), transpose=True, n_jobs=2),
    "matmul": lambda X: sparse.matmul(X, np.ones((30, 40)), n_jobs=2),
    "matmul.T": lambda X: sparse.matmul(X, np.ones((30, 40)), transpose=True, n_jobs=2),
    "top_k A": lambda X: sparse.top_k(X, csr_array(np.ones((4, 30))), 2, n_jobs=2),
    "top_k B": lambda X: sparse.top_k(csr_array(np.ones((4, 30))), X, 2, n_jobs=2),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("name", "at", "value", "message"),
    [
        ("indices", 65, 30, "column index 30 in row 2"),
        ("indices", -1, -1, "column index -1 in row 29"),
        ("indices", 0, 2**31 - 1, "column index"),
        ("indptr", 5, 3, "decreases at row 4"),
        ("indptr", 5, -7, "decreases at row 4"),
        ("indptr", 15, 10**9, "decreases at row 15"),
        ("indptr", 0, 1, "runs from 1"),
        ("indptr", -1, 901, "to 901"),
    ],
)
def test_a_broken_matrix_is_refused(target, slicing, call, index_type, name, at, value, message):
    X = csr_array(np.ones((30, 30)))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    getattr(X, name)[at] = value
    with pytest.raises(ValueError, match=message):
        CALLS[call](X)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", ["data", "indices", "indptr"])
def test_a_short_array_is_refused(call, name):
    X = csr_array(np.ones((30, 30)))
    setattr(X, name, getattr(X, name)[:-1])
    with pytest.raises(ValueError, match=r"do not fit|but there are"):
        CALLS[call](X)


def test_wrong_operands():
    X = csr_array(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"v has shape \(2,\), but X needs \(3,\)"):
        sparse.matvec(X, np.ones(2))
    with pytest.raises(ValueError, match=r"X.T needs \(2, width\)"):
        sparse.matmul(X, np.ones(2), transpose=True)
    with pytest.raises(TypeError, match="CSR"):
        sparse.matvec(X.T, np.ones(2))
    with pytest.raises(TypeError, match="complex"):
        sparse.matvec(X, np.ones(3, complex))
    with pytest.raises(TypeError, match="must be dense"):
        sparse.matmul(X, X.T)
    with pytest.raises(ValueError, match="n_jobs"):
        sparse.matvec(X, np.ones(3), n_jobs=0)
