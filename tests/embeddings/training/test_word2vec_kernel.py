"""The compiled step against the reference, on every target."""

import heapq
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.word2vec import LINE_FLOATS, Model, Noise, build_tree, tree_depth
from tests.support.window_steps import Window, stepped, windows_of

RATE = 0.02
each_objective = pytest.mark.parametrize("objective", ["skip_gram", "cbow_mean", "cbow_sum"])


def test_reference_losses_have_known_answers():
    matrices = {"inputs": np.array([[0, 0], [1, 2]]), "outputs": np.array([[0.5, 0.25], [-1, 1.5]])}
    window = Window(0, [1], [], [], [1], [])
    sampled = stepped("skip_gram", [window], matrices, 0, 0)[0]
    assert sampled == pytest.approx(np.log(1 + np.exp(-1)) + np.log(1 + np.exp(2)))
    exact = stepped("skip_gram", [window._replace(negatives=[])], matrices, 0, 0, softmax=True)[0]
    assert exact == pytest.approx(np.log(1 + np.e))


def compare(objective, dim, n_negatives, radius, n_rows, n_steps=4, scale=1.0, seed=0, **more):
    """`more` may ask for paths up to a `depth`, the `softmax`, or rows that are partly `frozen`."""
    rng, power = np.random.default_rng(seed), more.get("power", 0.5)
    # What lies between the rows must be neither read nor written.
    weights = np.full((3, n_rows, dim + more.get("gap", 0)), np.nan, np.float32)
    weights[..., :dim] = rng.normal(size=(3, n_rows, dim)) * scale / dim**0.25
    words = rng.integers(n_rows, size=2 * radius + 3, dtype=np.uint32)
    negatives = rng.integers(n_rows, size=(n_steps, n_negatives), dtype=np.uint32)
    centres = rng.integers(len(words), size=n_steps)
    steps = [(c, max(0, c - radius), min(len(words), c + radius + 1)) for c in centres]
    depths = np.maximum(0, more.get("depth", 0) - np.arange(n_steps) % 3)
    paths = [[(node, rng.integers(2)) for node in rng.permutation(n_rows)[:n]] for n in depths]
    update_scales = rng.choice(np.float32([0, 0.5, 1]), n_rows) if more.get("frozen") else None

    expected_loss, expected = stepped(
        objective,
        windows_of(words, steps, negatives, paths),
        dict(zip(["inputs", "outputs", "nodes"], weights[..., :dim], strict=True)),
        RATE,
        power,
        softmax=more.get("softmax"),
        update_scales={} if update_scales is None else {"inputs": update_scales},
    )

    model = Model(
        *weights[:2],
        dim,
        n_negatives,
        objective,
        nodes=weights[2] if "depth" in more else None,
        update_scales=update_scales,
        softmax_words=n_rows * more.get("softmax", 0),
        power=power,
    )
    loss = model.take_steps(words, np.array(steps, np.uint32), negatives, RATE, paths)
    assert loss == pytest.approx(expected_loss, rel=2e-5, abs=1e-5)
    np.testing.assert_allclose(
        weights[..., :dim], [*expected.values()], rtol=2e-5, atol=1e-5 * scale
    )
    assert np.isnan(weights[..., dim:]).all()


@each_objective
@pytest.mark.parametrize("dim", [*range(1, 18), 31, 32, 33, 64, 68, 128, 129, 300])
@pytest.mark.parametrize(
    ("n_negatives", "more"), [(5, {}), (9, {"frozen": 1}), (0, {"depth": 7}), (0, {"softmax": 1})]
)
def test_a_step_stays_within_its_rows(target, objective, dim, n_negatives, more):
    compare(objective, dim, n_negatives, radius=3, n_rows=9, n_steps=2, gap=3, **more)


@each_objective
@pytest.mark.parametrize("dim", [1, 17, 100])
@pytest.mark.parametrize(
    ("depth", "n_negatives"), [(0, 0), (2, 0), (6, 0), (13, 0), (26, 0), (9, 4), (5, 7)]
)
def test_tree_step_matches_reference(target, objective, dim, depth, n_negatives):
    compare(objective, dim, n_negatives, radius=4, n_rows=27, depth=depth)


@each_objective
@pytest.mark.parametrize("dim", [1, 17, 100])
@pytest.mark.parametrize("n_rows", [1, 2, 6, 7, 16, 47, 301])
def test_softmax_step_matches_reference(target, objective, dim, n_rows):
    compare(objective, dim, 0, radius=8, n_rows=n_rows, softmax=True)


@each_objective
@pytest.mark.parametrize(("n_negatives", "loss"), [(7, {}), (0, {"depth": 5}), (0, {"softmax": 1})])
def test_frozen_rows_take_their_share_of_the_step(target, objective, n_negatives, loss):
    compare(objective, 19, n_negatives, radius=5, n_rows=8, frozen=True, **loss)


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
    compare(objective, 16, 0, radius=2, n_rows=30, n_steps=1, scale=40, softmax=True)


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


@given(st.lists(st.integers(1, 50) | st.integers(1, 2**40), min_size=1, max_size=40))
def test_the_tree_is_an_optimal_prefix_code(counts):
    tree, n, codes = build_tree(counts), len(counts), []
    for link in tree[:n].tolist():
        codes.append("")
        while link != 0xFFFFFFFF:
            codes[-1], link = str(link % 2) + codes[-1], int(tree[n + link // 2])
    assert not any(a.startswith(b) for a, b in itertools.permutations(codes, 2))
    assert tree_depth(tree, n) == max(map(len, codes))
    heap, least = sorted(counts), 0
    while len(heap) > 1:
        least += (joined := heapq.heappop(heap) + heapq.heappop(heap))
        heapq.heappush(heap, joined)
    assert sum(count * len(code) for count, code in zip(counts, codes, strict=True)) == least


@pytest.mark.parametrize(("at", "link"), [(0, 6), (4, 0), (5, 2), (6, 0xFFFFFFFF)])
def test_a_broken_tree_is_refused(at, link):
    tree = build_tree([5, 3, 2, 1])
    tree[at] = link
    with pytest.raises(ValueError, match="tree"):
        tree_depth(tree, 4)


@pytest.mark.parametrize("objective", ["cbow_mean", "cbow_sum"])
@pytest.mark.parametrize("power", [0, 0.2])
@pytest.mark.parametrize("radius", [3, 70])
@pytest.mark.parametrize("frozen", [False, True])
def test_cbow_steps_inputs_and_outputs_apart(target, objective, power, radius, frozen):
    compare(objective, 21, 5, radius, 40, scale=0.3, power=power, depth=4, frozen=frozen)
