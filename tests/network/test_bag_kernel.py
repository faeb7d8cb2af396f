"""The fast path for bags against the reference, on every target."""

from collections import Counter

import numpy as np
import pytest

from fastmlp._native.bags import GROUP, BagRunner
from fastmlp.network._bags import bag_network, label_weights
from fastmlp.network._design import LabelRows
from fastmlp.reference import Node
from fastmlp.reference._bags import objective
from fastmlp.reference._fasttext import tree_paths
from fastmlp.training.fasttext._gradient_case import BagSteps, Line, examples_of

HEADS = ["softmax", "sigmoid", "tree", "negatives"]
N_ROWS = 12


def network(head, dim, n_labels, rng, counts=None, n_negatives=4):
    counts = np.sort(rng.integers(1, 9, n_labels))[::-1] if counts is None else np.array(counts)
    inputs = rng.normal(size=(N_ROWS, dim)).astype(np.float32)
    outputs = rng.normal(size=(n_labels, dim)) / dim**0.5
    return bag_network(inputs, outputs, head, LabelRows(counts, n_negatives))


def examples(bags, labels):
    return examples_of(list(map(Line, bags, labels)))


def rows(*numbers):
    return np.array(numbers, np.int64)


def step(net, cases, rate):
    """Take the reference's step on these examples together. Return their summed loss."""
    start = {"inputs": net.parameters["inputs"].copy(), "outputs": label_weights(net)}
    steps = BagSteps(net.design.head, net.design.label_rows.counts, cases, start, rate)
    nodes = {name: Node(matrix) for name, matrix in start.items()}
    (loss := objective(steps)(nodes)).backward()
    for name, node in nodes.items():
        net.parameters[name][:, : node.shape[1]] -= rate * node.gradient
    return loss.value


def check_same(found, expected):
    for name, array in found.parameters.items():
        np.testing.assert_allclose(array, expected.parameters[name], rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(("copies", "rate"), [(False, 0.2), (True, 0.2), (True, 30)])
@pytest.mark.parametrize("group", [1, GROUP])
@pytest.mark.parametrize("head", HEADS[:2])
def test_a_step_on_all_outputs(target, head, group, copies, rate):
    sizes = [(1, 2), (3, 5), (8, 16), (16, 73), (20, 7), (50, 131), (100, 45), (137, 3), (300, 33)]
    for seed, (dim, n_labels) in enumerate(sizes):
        rng = np.random.default_rng(seed)
        net, count = network(head, dim, n_labels, rng), max(1, group - seed % 3)
        bags = [rng.integers(N_ROWS, size=rng.integers(1, 45)) for _ in range(count)]
        sizes_of_labels = rng.integers(1, 4 if head == "sigmoid" else 2, count)
        labels = [rng.integers(n_labels, size=size) for size in sizes_of_labels]
        twin, cases = net.copy(), list(zip(bags, labels, strict=True))
        if head == "sigmoid":
            # It starts with single examples, until one has a low loss, as an empty one does.
            bags, labels = [[], *bags], [[], *labels]
        runner = BagRunner(net.design, net.parameters, group, range(n_labels * copies), 0.1)
        loss = runner.train(examples(bags, labels), rows(*range(len(bags))), rate=rate)
        assert loss == pytest.approx(step(twin, cases, rate), rel=1e-4)
        check_same(net, twin)


def test_sigmoids_take_examples_singly_while_the_loss_is_high(target):
    net = network("sigmoid", 5, 200, np.random.default_rng(3))
    twin, cases = net.copy(), [([n, 0], [n]) for n in range(7)]
    runner = BagRunner(net.design, net.parameters, GROUP)
    runner.train(examples(*zip(*cases, strict=True)), rows(*range(7)), rate=0.02)
    for case in cases:
        step(twin, [case], 0.02)
    check_same(net, twin)


@pytest.mark.parametrize(("copies", "rate"), [(False, 0.2), (True, 0.2), (True, 30)])
@pytest.mark.parametrize("head", HEADS[2:])
def test_steps_on_listed_outputs(target, head, copies, rate):
    for seed, (dim, n_labels) in enumerate([(1, 2), (5, 3), (16, 40), (50, 9), (137, 300)]):
        rng = np.random.default_rng(seed)
        net = network(head, dim, n_labels, rng, n_negatives=1 + 5 * seed)
        copied = range(n_labels // 2, n_labels * copies)
        runner = BagRunner(net.design, net.parameters, 1, copied, 0.1)
        for draw in range(4):
            bag, label = rng.integers(N_ROWS, size=7), int(rng.integers(n_labels))
            twin = net.copy()
            loss = runner.train(examples([bag], [[label]]), rows(0), rate=rate, seed=draw)
            expected = step(twin, [(bag, [label], runner.listed()[1:])], rate)
            assert loss == pytest.approx(expected, rel=1e-4, abs=1e-6)
            check_same(net, twin)


@pytest.mark.parametrize("head", HEADS)
def test_small_steps_are_seldom_taken_and_the_same_on_average(target, head):
    net, case = network(head, 5, 2, np.random.default_rng(4)), examples([[1, 2]], [[0]])

    def change(least_error, seed):
        twin = net.copy()
        runner = BagRunner(twin.design, twin.parameters, least_error=least_error)
        runner.train(case, rows(0), rate=0.05, seed=seed)
        return (twin.parameters["inputs"] - net.parameters["inputs"])[1]

    changes = np.array([change(3, seed) for seed in range(1500)])
    assert 0.05 < changes.any(axis=1).mean() < 0.6
    np.testing.assert_allclose(changes.mean(axis=0), change(0, 0), rtol=0.2)
    assert np.array_equal(change(0.01, 0), change(0, 0))


def draws(head, counts, labels, n_negatives=0):
    net = network(head, 2, len(counts), np.random.default_rng(0), counts, n_negatives)
    runner, case = BagRunner(net.design, net.parameters), examples([[0]], [labels])
    for seed in range(1500):
        runner.train(case, rows(0), seed=seed)
        yield runner.listed()


def test_negatives_follow_the_roots_of_the_counts_and_are_never_the_label():
    found = Counter(n for listed in draws("negatives", [81, 36, 9, 1], [0], 4) for n in listed[1:])
    assert {n: count / 6000 for n, count in found.items()} == pytest.approx(
        {1: 0.6, 2: 0.3, 3: 0.1}, abs=0.02
    )
    assert {tuple(listed) for listed in draws("negatives", [10**18, 1], [0], 2)} == {(0, 1, 1)}


def test_a_step_draws_one_of_the_labels():
    counts = [8, 4, 2, 1, 1]
    found = Counter(map(tuple, draws("tree", counts, [0, 3])))
    assert set(found) == {tuple(tree_paths(counts)[label]) for label in (0, 3)}
    assert min(found.values()) > 680


@pytest.mark.parametrize("head", HEADS[:3])
def test_the_rate_falls_in_steps_and_empty_examples_are_passed_over(head):
    net = network(head, 6, 4, np.random.default_rng(1))
    twin, cases = net.copy(), examples([[1, 2], [], [3], [2, 2], [5]], [[0], [1], [], [3], [2]])
    options = {"rate": 0.5, "rate_change": -0.125, "interval": 2, "phase": 1}
    BagRunner(net.design, net.parameters).train(cases, rows(0, 1, 2, 3, 4, 0, 3, 4), **options)
    for row, rate in [(0, 0.625), (3, 0.125), (4, 0.125)]:  # The rest would be below zero.
        BagRunner(twin.design, twin.parameters).train(cases, rows(row), rate=rate)
    for name, array in net.parameters.items():
        assert np.array_equal(array, twin.parameters[name])


def test_nothing_unchecked_reaches_a_kernel():
    net = network("softmax", 4, 3, np.random.default_rng(2))
    runner = BagRunner(net.design, net.parameters)
    for bag, label, row in [
        (N_ROWS, 0, 0),
        (-1, 0, 0),
        (0, 3, 0),
        (0, -1, 0),
        (0, 0, 1),
        (0, 0, -1),
    ]:
        with pytest.raises(ValueError, match=r"fit|among"):
            runner.train(examples([[bag]], [[label]]), rows(row))
    tree = net.with_design(head="tree")
    for design, group, copied in [
        (net.design, 2, range(0)),
        (net.design, 1, range(2)),
        (tree.design, GROUP, range(0)),
        (tree.design, 1, range(2, 4)),
        (tree.design, 1, range(-1, 2)),
    ]:
        with pytest.raises(ValueError, match=r"suit|fit"):
            BagRunner(design, net.parameters, group, copied)
