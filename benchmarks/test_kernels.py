"""Timings of single kernels on one thread: python -m pytest benchmarks."""

import numpy as np
import pytest
from scipy.sparse import random as random_matrix
from threadpoolctl import threadpool_limits

from fastmlp import sparse
from fastmlp._native import dispatch
from fastmlp._native.network import Examples, Runner
from fastmlp._native.word2vec import LINE_FLOATS, Model
from fastmlp._native.words import Encoder
from fastmlp.network._design import Design, Layer

STEPS = 20_000


@pytest.fixture(params=dispatch.usable_targets())
def target(request):
    dispatch.use_target(request.param)


@pytest.mark.parametrize("objective", ["skip_gram", "cbow_mean"])
@pytest.mark.parametrize(("dim", "negatives"), [(100, 5), (300, 5), (37, 15)])
def test_word2vec_steps(benchmark, target, objective, dim, negatives):
    rng, rows = np.random.default_rng(0), 20_000
    weights = np.zeros((2, rows, -(-dim // LINE_FLOATS) * LINE_FLOATS), np.float32)
    weights[..., :dim] = rng.normal(size=(2, rows, dim)) / dim
    words = (rng.zipf(1.1, STEPS + 10) % rows).astype(np.uint32)
    noise = (rng.zipf(1.05, (STEPS, negatives)) % rows).astype(np.uint32)
    centres, radii = np.arange(5, STEPS + 5), rng.integers(1, 6, STEPS)
    steps = np.column_stack([centres, centres - radii, centres + radii + 1]).astype(np.uint32)
    model = Model(*weights, dim, negatives, objective)
    benchmark.group = f"{STEPS} {objective} steps"
    assert benchmark(model.take_steps, words, steps, noise, 0.01) > 0


@pytest.mark.parametrize("tokenize", [False, True])
@pytest.mark.parametrize("stem", ["Word", "Слово"])
def test_encode(benchmark, tokenize, stem):
    lines = np.random.default_rng(0).zipf(1.2, (10_000, 20)) % 50_000
    text = "\n".join(" ".join(f"{stem}{n}" for n in line) for line in lines).encode()
    encoder = Encoder(tokenize)

    def encode():
        encoder.add_lines(text)
        return encoder.take()

    benchmark.group = "encoding 200,000 tokens"
    assert len(benchmark(encode)) >= lines.size


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 256])
def test_sparse_product(benchmark, target, transpose, dtype, width):
    X = random_matrix(3000, 3000, 0.02, "csr", dtype, np.random.default_rng(0))
    benchmark.group = f"180,000 non-zeros times width {width}"
    assert benchmark(sparse.matmul, X, np.ones((3000, width), dtype), transpose=transpose).any()


@pytest.mark.parametrize("kernel", [*dispatch.usable_targets(), "BLAS"])
@pytest.mark.parametrize("shape", [(200, 300, 256), (32, 256, 256), (200, 256, 20)], ids=str)
def test_dense_layer(benchmark, kernel, shape):
    """Ours also gathers the rows and adds the bias."""
    (rows, inputs, units), rng = shape, np.random.default_rng(0)
    X, W = rng.random((rows, inputs), np.float32), rng.random((inputs, units), np.float32)
    benchmark.group = f"{rows} x {inputs} x {units}, {2e-6 * rows * inputs * units:.1f} MFLOP"
    if kernel == "BLAS":
        with threadpool_limits(1):
            assert benchmark(np.matmul, X, W, out=np.empty((rows, units), np.float32)).all()
        return
    dispatch.use_target(kernel)
    design = Design((Layer(units),), "squared", inputs)
    parameters = {"weights0": W, "bias0": np.zeros(units, np.float32)}
    runner, scores = (
        Runner(design, parameters, Examples(rows, X), rows),
        np.empty((rows, units), "f"),
    )
    benchmark(runner.score, np.arange(rows))
    runner.score(np.arange(rows), scores)
    np.testing.assert_allclose(scores, X @ W, rtol=1e-4)
