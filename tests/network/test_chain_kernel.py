"""The CRF's kernels against the reference, and that against every sequence."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.network import Examples, best_path, posterior
from fastmlp.features._windows import follows_of
from fastmlp.network._design import Layer
from fastmlp.reference import check_gradients
from fastmlp.reference._losses import ChainLoss, forward_backward
from tests.network.test_network_kernel import compare, network, random_examples, random_parameters

LENGTHS = st.lists(st.integers(1, 9), min_size=1, max_size=4).map(np.array)


def drawn(n_rows, width, scale=1):
    rng = np.random.default_rng(n_rows)
    return [scale * rng.normal(size=(n, width)).astype(np.float32) for n in (n_rows, width)]


def score_of(states, scores, transitions):
    return scores[np.arange(len(states)), states].sum() + transitions[states[:-1], states[1:]].sum()


def test_the_reference_sums_over_every_sequence():
    scores, transitions = (array.astype(float) for array in drawn(4, 3))
    paths = np.array(list(product(range(3), repeat=4)))
    masses = np.exp([score_of(path, scores, transitions) for path in paths])
    marginals, _, total = forward_backward(scores, transitions)
    assert total == pytest.approx(np.log(masses.sum()))
    expected = [np.bincount(states, masses) / masses.sum() for states in paths.T]
    np.testing.assert_allclose(marginals, expected)


def test_the_reference_matches_finite_differences():
    gate = ChainLoss(np.array([0, 2, 2, 2, 1, 0, 1]), follows_of(np.array([4, 1, 2])))
    assert max(check_gradients(gate, *drawn(7, 3)).values()) < 1e-6


@given(lengths=LENGTHS, width=st.integers(2, 40), sparse=st.booleans())
def test_a_step_is_the_references(target, lengths, width, sparse):
    rng, layers = np.random.default_rng(0), [Layer(7, "tanh", dropout=0.2)]
    design, follows = network(layers, ("crf", width), sparse), follows_of(lengths)
    own = random_examples(network(layers, ("softmax", width), sparse), len(follows), rng)
    batch = Examples(own.n_rows, own.dense, own.entries, own.targets, None, follows)
    compare(design, random_parameters(design, rng), [batch, batch], "adam")


@given(lengths=LENGTHS, width=st.integers(2, 40), scale=st.sampled_from([1, 6]))
def test_marginals_are_the_references(target, lengths, width, scale):
    scores, transitions = drawn(lengths.sum(), width, scale)
    _, _, forward, backward = posterior(scores, transitions, follows_of(lengths))
    chains = np.split(scores.astype(float), lengths.cumsum()[:-1])
    expected = np.vstack([forward_backward(own, transitions)[0] for own in chains])
    np.testing.assert_allclose(forward * backward, expected, atol=1e-4)


def test_a_long_chain_with_large_scores_does_not_underflow(target):
    scores, transitions = drawn(5000, 5, 1000)
    _, _, forward, backward = posterior(scores, transitions, follows_of(np.array([5000])))
    np.testing.assert_allclose((forward * backward).sum(axis=1), 1, atol=1e-2)


@pytest.mark.parametrize(("width", "length"), [(2, 7), (5, 4), (17, 3), (37, 2), (3, 1)])
def test_the_best_path_beats_every_other(target, width, length):
    scores, transitions = drawn(2 * length, width)
    transitions[0, 1] = -np.inf
    found = best_path(scores.copy(), transitions, follows_of(np.array([length, length])))
    paths = np.array(list(product(range(width), repeat=length)))
    for own, states in zip(np.split(scores, 2), np.split(found, 2), strict=True):
        best = paths[np.argmax([score_of(path, own, transitions) for path in paths])]
        assert states.tolist() == best.tolist()


def test_scores_that_are_not_numbers_and_wrong_shapes(target):
    scores, transitions = drawn(4, 3)
    follows = follows_of(np.array([4]))
    assert set(best_path(scores * np.nan, transitions, follows)) <= {0, 1, 2}
    for call in (best_path, posterior):
        for arguments in ((transitions[:2], follows), (transitions, follows[:3])):
            with pytest.raises(ValueError, match=r"expected|agree"):
                call(scores, *arguments)
