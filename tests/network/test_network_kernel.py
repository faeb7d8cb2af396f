"""The compiled network against the reference, on every target."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.network import Examples, Runner
from fastmlp.estimators._gradient_case import open_step
from fastmlp.network._design import Design, Layer, Lookup, OutputSampling
from fastmlp.network._network import Network
from fastmlp.network._training import add_state
from fastmlp.reference import Node, _network
from fastmlp.reference._optimisers import UpdateRule

ACTIVATIONS = [("identity", 0), ("logistic", 0), ("tanh", 0), ("relu", 0), ("relu", 0.2)]
HEADS = [("softmax", 5), ("sigmoid", 1), ("sigmoid", 11), ("squared", 1), ("squared", 3)]
RULES = {
    "sgd": {},
    "momentum": {"beta1": 0.8},
    "nesterov": {"beta1": 0.8},
    "adagrad": {"epsilon": 1e-3},
    "adam": {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3},
    "row_adagrad": {"epsilon": 1e-3},
}


def network(hidden, head, sparse, input_dropout=0.0, columns=23):
    layers = (*hidden, Layer(head[1]))
    if not sparse:
        return Design(layers, head[0], columns, input_dropout)
    table = Lookup("weights0", columns, layers[0].width, dropout=input_dropout)
    return Design(layers, head[0], lookups=(table,))


def random_parameters(design, rng):
    values = {name: rng.normal(size=shape) for name, shape in design.shapes().items()}
    for name, array in values.items():
        array[:] = 0.5 + array**2 if name.startswith("variance") else array / len(array) ** 0.5
    return {name: array.astype(np.float32) for name, array in values.items()}


def random_examples(design, rows, rng, longest=9):
    """Bags may be empty, and their ids are unsorted and repeat."""
    entries = []
    for table in design.lookups:
        starts = np.append(0, rng.integers(longest + 1, size=rows * table.slots).cumsum())
        ids = rng.integers(table.n_rows, size=starts[-1], dtype=np.int32)
        entries.append((starts, ids, rng.normal(size=len(ids)).astype(np.float32)))
    dense = rng.normal(size=(rows, design.n_inputs)).astype(np.float32) if design.n_inputs else None
    width = design.layers[-1].width
    if design.head == "softmax":
        targets = rng.integers(width, size=rows, dtype=np.int32)
    else:
        targets = rng.integers(2 if design.head == "sigmoid" else 4, size=(rows, width)).astype("f")
    return Examples(rows, dense, entries, targets, rng.uniform(0.2, 2, rows).astype(np.float32))


def close(found, expected, name, beside=1):
    """Allow for the rounding of the result, and of numbers of the size `beside`."""
    allowed = 1e-4 * np.abs(expected).max() + 1e-6 * beside
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=allowed, err_msg=name)


def compare(design, parameters, batches, rule, decay=0.05):
    """Check the loss, the gradients and the update of a step on each batch, then the scores."""
    options, state = {"rate": 0.05, **RULES[rule]}, add_state({}, design, rule)
    twins = {
        name: UpdateRule(rule, parameters[name].shape, decay=decay * design.decay(name), **options)
        for name in design.learned()
    }
    for name, twin in twins.items():
        twin.rate *= design.rate(name)
    for seed, examples in enumerate(batches):
        case = open_step(design, parameters, examples, seed)
        nodes = {name: Node(array) for name, array in parameters.items()}
        loss = _network.mean_loss(nodes, case)
        loss.backward()
        close(case.loss, loss.value, "loss")
        largest = max(np.abs(node.gradient).max() for node in nodes.values())
        for name in twins:
            close(case.gradients[name], nodes[name].gradient, f"gradient of {name}", largest + 0.1)

        runner = Runner(design, parameters, examples, examples.n_rows, rule, state)
        scale = 1 / case.weights.mean()
        runner.train(np.arange(examples.n_rows), decay=decay, row_scale=scale, seed=seed, **options)
        for name, node in nodes.items():
            before = node.value.copy()
            if name in twins and name in case.inputs:
                ids = examples.entries[[t.name for t in design.lookups].index(name)][1]
                used = ids[case.kept[name]] if name in case.kept else ids
                twins[name].lazy_step(node.value, case.gradients[name], used)
                assert np.array_equal(
                    np.delete(parameters[name], used, 0), np.delete(before, used, 0)
                )
            elif name in twins:
                twins[name].dense_step(node.value, case.gradients[name])
            if not name.startswith(("mean", "variance")):
                close(
                    parameters[name] - before,
                    node.value - before,
                    f"step of {name}",
                    abs(before).max(),
                )

    plain = replace(
        design, input_dropout=0, lookups=tuple(replace(t, dropout=0) for t in design.lookups)
    )
    case = open_step(plain, parameters, examples, 0)
    nodes = {name: Node(array) for name, array in parameters.items()}
    scores, loss = Network(design, parameters).forward(examples)
    close(scores, _network.scores(nodes, case, False).value, "scores")
    close(loss / case.weights.sum(), _network.mean_loss(nodes, case, False).value, "plain loss")


@pytest.mark.parametrize("head", HEADS, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_every_combination(target, activation, head):
    options = product([None, "batch", "layer"], [0, 0.3], [False, True], [False, True])
    for seed, (normalization, dropout, residual, sparse) in enumerate(options):
        rng, first = np.random.default_rng(seed), Layer(19, *activation, normalization, dropout)
        design = network([first, replace(first, residual=residual)], head, sparse, dropout / 2)
        batch = random_examples(design, 13, rng)
        compare(design, random_parameters(design, rng), [batch], list(RULES)[seed % len(RULES)])


@pytest.mark.parametrize("width", [1, 3, 37])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_rules_over_many_steps_with_rare_rows(target, rule, sparse, width):
    rng = np.random.default_rng(1)
    design = network([Layer(width, "tanh")], ("softmax", 3), sparse, 0.2, columns=60)
    batches = [random_examples(design, 4, rng, longest=3) for _ in range(25)]
    compare(design, random_parameters(design, rng), batches, rule, decay=2 if width == 3 else 0.05)


@given(
    widths=st.lists(st.integers(1, 70), max_size=2),
    head=st.tuples(st.sampled_from(["softmax", "sigmoid", "squared"]), st.integers(1, 40)),
    rows=st.integers(1, 40),
    columns=st.integers(1, 70),
    sparse=st.booleans(),
)
def test_any_size(target, widths, head, rows, columns, sparse):
    rng = np.random.default_rng(2)
    design = network([Layer(width, "tanh") for width in widths], head, sparse, columns=columns)
    compare(design, random_parameters(design, rng), [random_examples(design, rows, rng)], "adam")


def test_windows_bags_frozen_tables_and_a_path_to_the_scores(target):
    rng = np.random.default_rng(3)
    tables = (
        Lookup("words", 9, 5, slots=3),
        Lookup("frozen", 4, 5, slots=3),
        Lookup("bag", 30, 2, offset=15, dropout=0.3),
        Lookup("direct", 30, 6, layer=2),
    )
    layers = (Layer(17, dropout=0.2, bias=False), Layer(9, "relu"), Layer(6))
    rates, positives = {"frozen": 0, "direct": 3}, np.arange(1, 7, dtype=np.float32)
    design = Design(layers, "sigmoid", 0, 0, tables, positives, rates, {"words": 0.1})
    batches = []
    for _ in range(3):
        drawn = random_examples(design, 7, rng)
        window = (None, rng.integers(9, size=21, dtype=np.int32), None)
        batches.append(Examples(7, None, [window, *drawn.entries[1:]], drawn.targets))
    compare(design, random_parameters(design, rng), batches, "adam")


@pytest.mark.parametrize("head", [("poisson", 3), ("softmax", 4), ("sigmoid", 4)])
def test_large_scores_are_stable(target, head):
    rng, design = np.random.default_rng(4), network([], head, False)
    parameters = random_parameters(design, rng)
    parameters["weights0"] *= 1 if head[0] == "poisson" else 1e4
    compare(design, parameters, [random_examples(design, 9, rng)], "sgd", decay=0)


@pytest.mark.parametrize("size", [1, 1e3])
@pytest.mark.parametrize("width", [1, 3, 16, 37])
@pytest.mark.parametrize("head", ["softmax", "sigmoid"])
def test_probabilities_as_targets(target, head, width, size):
    rng, design = np.random.default_rng(10), network([Layer(7, "tanh")], (head, width), True)
    if head == "sigmoid":
        design = replace(design, positive_weights=rng.uniform(0, 3, width).astype(np.float32))
        targets = rng.choice([0, 0.1, 0.5, 0.8, 1], (9, width))
    else:
        targets = rng.dirichlet(np.full(width, 0.3), 9)
    drawn, parameters = random_examples(design, 9, rng), random_parameters(design, rng)
    parameters["weights1"] *= size
    examples = Examples(9, None, drawn.entries, targets.astype(np.float32), drawn.weights)
    compare(design, parameters, [examples], "sgd", decay=0)


def test_running_statistics_and_a_batch_of_one(target):
    rng = np.random.default_rng(5)
    design = network([Layer(11, "tanh", normalization="batch")], ("squared", 1), False)
    parameters, examples = random_parameters(design, rng), random_examples(design, 41, rng)
    sums = examples.dense @ parameters["weights0"]
    runner = Runner(design, parameters, examples, 20, "sgd", add_state({}, design, "sgd"))
    runner.train(np.arange(41))
    halves = sums[:40].reshape(2, 20, -1)
    close(parameters["mean0"], halves.mean(1).mean(0), "mean")
    close(parameters["variance0"], halves.var(1, ddof=1).mean(0), "variance")
    compare(design, parameters, [random_examples(design, 1, rng)], "sgd")


@pytest.mark.parametrize("head", ["softmax", "sigmoid"])
@pytest.mark.parametrize("width", [2, 37, 150])
@pytest.mark.parametrize("soft", [False, True])
def test_a_sampled_step_is_a_whole_step_of_the_candidates(target, head, width, soft):
    rng, whole = np.random.default_rng(8), network([Layer(19, "tanh")], (head, width), True)
    corrections = rng.uniform(0, 2, width).astype(np.float32)
    design = replace(whole, sampling=OutputSampling(0.2, corrections))
    parameters, drawn = random_parameters(design, rng), random_examples(design, 5, rng)
    labels = rng.integers(width, size=5, dtype=np.int32)
    marks = np.eye(width, dtype=np.float32)[labels]
    marks = 0.75 * marks + 0.25 * marks[::-1] if soft else marks
    takes_labels = head == "softmax" and not soft
    examples = Examples(5, None, drawn.entries, labels if takes_labels else marks)
    case = open_step(design, parameters, examples, 0)
    assert set(labels) <= set(case.candidates)
    assert len(case.candidates) <= 5 + 0.4 * width

    nodes = {name: Node(array) for name, array in parameters.items()}
    (expected := _network.mean_loss(nodes, case)).backward()
    close(case.loss, expected.value, "loss")
    for name, node in nodes.items():
        close(case.gradients[name], node.gradient, name)
    for name in ("weights1", "bias1"):
        assert not np.delete(case.gradients[name], case.candidates, -1).any()


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("width", [1, 2, 7, 16, 32, 33, 70])
def test_quantised_tables_score_as_the_weights_that_they_stand_for(target, bits, width):
    rng = np.random.default_rng(9)
    design = Design((Layer(2 * width + 1),), "squared", lookups=(Lookup("t", 9, width, 0, 2, 1),))
    whole = Network(design, random_parameters(design, rng))
    whole.parameters["t"][0] = 0
    small, examples = whole.with_bits(bits), random_examples(design, 11, rng)
    weights, exact = small.with_bits(32).parameters, whole.parameters["t"]
    step = 2 * np.abs(exact).max(axis=1, keepdims=True) / (2**bits - 1)
    assert (np.abs(weights["t"] - exact) <= 0.51 * step + np.abs(exact) / 256).all()
    nodes = {name: Node(array) for name, array in weights.items()}
    expected = _network.scores(nodes, open_step(design, weights, examples, 0), False)
    close(small.forward(examples)[0], expected.value, "scores")
    with pytest.raises(ValueError, match="only predicts"):
        Runner(small.design, small.parameters, examples, 4, "sgd", add_state({}, design, "sgd"))
    with pytest.raises(ValueError, match="expected aligned"):
        Network(small.design, whole.parameters).forward(examples)


def test_dropout_keeps_its_share_and_differs_by_batch():
    rng, design = np.random.default_rng(6), network([Layer(99, dropout=0.3)], ("squared", 1), False)
    parameters, examples = random_parameters(design, rng), random_examples(design, 300, rng)
    first, second = (open_step(design, parameters, examples, seed).kept[0] for seed in (0, 1))
    assert first.mean() == pytest.approx(0.7, abs=0.01)
    assert (first & second).mean() == pytest.approx(0.49, abs=0.01)


def test_nothing_unchecked_reaches_a_kernel():
    rng, design = np.random.default_rng(7), network([], ("softmax", 3), True)
    parameters, good = random_parameters(design, rng), random_examples(design, 4, rng)
    starts, ids, values = good.entries[0]
    for entries, targets in [
        ((starts, ids + 23, values), good.targets),
        ((starts, -ids, values), good.targets),
        ((starts[::-1].copy(), ids, values), good.targets),
        ((starts + 1, ids, values), good.targets),
        ((starts, ids, values[1:]), good.targets),
        (good.entries[0], good.targets + 3),
        (good.entries[0], np.zeros((4, 2), np.float32)),
    ]:
        with pytest.raises(ValueError, match=r"fit|expected"):
            Network(design, parameters).forward(Examples(4, None, [entries], targets))
    longest = np.diff(starts).argmax()
    for rows in ([4], [-1], [], [longest] * 4):
        with pytest.raises(ValueError, match=r"among|repeats"):
            Runner(design, parameters, good, 4).score(np.array(rows, np.int64))
