"""The references against finite differences, and the compiled step against the references."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.word2vec import LINE_FLOATS, Model, Noise
from fastmlp.reference import _word2vec as reference
from fastmlp.reference._differences import numerical_gradient

REFERENCES = {
    "skip_gram": reference.skip_gram,
    "cbow_mean": reference.cbow,
    "cbow_sum": partial(reference.cbow, mean=False),
}
STEP_POWERS = {"skip_gram": 0, "cbow_mean": 0.5, "cbow_sum": -0.5}
each_objective = pytest.mark.parametrize("objective", REFERENCES)


@each_objective
def test_reference_gradients_match_finite_differences(objective):
    inputs, outputs = np.random.default_rng(0).normal(size=(2, 6, 5))
    # A repeated context word, a repeated negative, and a negative that is the centre word.
    run = partial(REFERENCES[objective], inputs, outputs, [0, 1, 1, 2], 2, [3, 3, 2, 0])
    _, d_inputs, d_outputs = run()
    for matrix, gradient in ((inputs, d_inputs), (outputs, d_outputs)):
        assert np.abs(gradient).max() > 0.1
        np.testing.assert_allclose(
            gradient, numerical_gradient(lambda: run()[0], matrix), atol=1e-7
        )


def test_reference_loss_has_a_known_answer():
    inputs, outputs = np.array([[1.0, 2.0]]), np.array([[0.5, 0.25], [-1.0, 1.5]])
    loss, _, _ = reference.skip_gram(inputs, outputs, [0], 0, [1])
    assert loss == pytest.approx(np.log(1 + np.exp(-1)) + np.log(1 + np.exp(2)))


def compare(objective, dim, n_negatives, radius, n_rows, n_steps=4, scale=1.0, seed=0):
    rng = np.random.default_rng(seed)
    weights = np.zeros((2, n_rows, -(-dim // LINE_FLOATS) * LINE_FLOATS), np.float32)
    weights[..., :dim] = rng.normal(size=(2, n_rows, dim)) * scale / dim**0.25
    words = rng.integers(n_rows, size=2 * radius + 3, dtype=np.uint32)
    negatives = rng.integers(n_rows, size=(n_steps, n_negatives), dtype=np.uint32)
    centres = rng.integers(len(words), size=n_steps)
    steps = [(c, max(0, c - radius), min(len(words), c + radius + 1)) for c in centres]

    rate, expected_loss = 0.02, 0.0
    expected = weights[..., :dim].astype(float)
    for (centre, begin, end), noise in zip(steps, negatives, strict=True):
        context = [words[at] for at in range(begin, end) if at != centre]
        loss, *gradients = REFERENCES[objective](*expected, context, words[centre], noise)
        expected -= rate * len(context) ** STEP_POWERS[objective] * np.array(gradients)
        expected_loss += loss

    model = Model(*weights, dim, n_negatives, objective)
    loss = model.take_steps(words, np.array(steps, np.uint32), negatives, rate)
    assert loss == pytest.approx(expected_loss, rel=2e-5, abs=1e-5)
    np.testing.assert_allclose(weights[..., :dim], expected, rtol=2e-5, atol=1e-5 * scale)
    assert not weights[..., dim:].any()


@each_objective
@pytest.mark.parametrize("dim", [1, 3, 8, 17, 100, 131])
@pytest.mark.parametrize("n_negatives", [1, 2, 3, 4, 5, 6, 9, 20])
def test_step_matches_reference(target, objective, dim, n_negatives):
    compare(objective, dim, n_negatives, radius=3, n_rows=30)


@each_objective
@given(
    dim=st.integers(1, 70),
    n_negatives=st.integers(1, 15),
    radius=st.integers(1, 8),
    n_rows=st.integers(1, 6),
    seed=st.integers(0, 1000),
)
def test_step_matches_reference_with_repeated_rows(
    target, objective, dim, n_negatives, radius, n_rows, seed
):
    compare(objective, dim, n_negatives, radius, n_rows, n_steps=2, seed=seed)


@each_objective
def test_loss_stays_true_over_a_long_batch(target, objective):
    compare(objective, 10, 5, radius=8, n_rows=200, n_steps=400, scale=0.1)


@each_objective
def test_huge_scores_are_stable(target, objective):
    compare(objective, 16, 5, radius=2, n_rows=30, n_steps=1, scale=40)


def test_cbow_takes_any_window(target):
    compare("cbow_mean", 21, 5, radius=100, n_rows=30)


def test_nan_reaches_the_loss(target):
    inputs, outputs = np.full((2, 2, LINE_FLOATS), np.nan, np.float32)
    arrays = (np.array(x, np.uint32) for x in ([0, 1], [[0, 0, 2]], [[1]]))
    assert np.isnan(Model(inputs, outputs, 4, 1, "skip_gram").take_steps(*arrays, 0.1))


@pytest.mark.parametrize(
    ("words", "step", "negative"),
    [
        ([0, 2], (0, 0, 2), 1),
        ([0, 1], (0, 0, 2), 2),
        ([0, 1], (0, 0, 3), 1),
        ([0, 1], (2, 0, 2), 1),
        ([0, 1], (0, 0, 1), 1),
        ([0] * 20, (0, 0, 20), 1),
    ],
)
def test_stray_indices_are_refused(words, step, negative):
    model = Model(*np.zeros((2, 2, LINE_FLOATS), np.float32), 4, 1, "skip_gram")
    with pytest.raises(ValueError, match=r"no row|outside|too many"):
        model.take_steps(*(np.array(x, np.uint32) for x in (words, [step], [[negative]])), 0.1)


def test_noise_follows_its_weights():
    weights = np.array([500.0, 0, 1, 30, 30, 200, 7])
    share = weights / weights.sum()
    counts = np.bincount(Noise(weights).draw(400_001, seed=3), minlength=len(weights))
    assert np.all(np.abs(counts - 400_001 * share) <= 4 * np.sqrt(400_001 * share))
