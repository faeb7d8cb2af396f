"""Threads' own copies of the dense layers and the most used rows. One thread plays them in turn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from fastmlp import MLPClassifier
from fastmlp._native.network import Examples, Runner
from fastmlp.network import _training
from fastmlp.network._batches import Cutting, InMemory, Part, pieces_of
from fastmlp.network._copies import Copies, Copying, plan_copies
from fastmlp.network._design import Design, Layer, Lookup, OutputSampling, initial_parameters
from fastmlp.network._monitor import Hooks
from fastmlp.network._network import Network
from fastmlp.network._training import OptimiserState, Plan, add_state, train
from tests.network.test_network_kernel import RULES, random_examples, random_parameters

BATCH = 6
SMALL = Design(
    (Layer(42, "tanh", normalization="layer"), Layer(5)),
    "softmax",
    lookups=(Lookup("words", 23, 21, slots=2, dropout=0.2), Lookup("direct", 9, 5, layer=1)),
)
WIDE = Design((Layer(100, "relu"), Layer(4)), "softmax", lookups=(Lookup("words", 400, 100),))


def some_rows(lookup, rows):
    table, places = SMALL.lookups[lookup], np.zeros(SMALL.lookups[lookup].n_rows, np.uint16)
    places[rows] = np.arange(1, len(rows) + 1)
    return Copying(table.name, np.array(rows, np.uint32), lookup, places)


def whole(name, height=1):
    return Copying(name, np.arange(height, dtype=np.uint32))


PLANS = [some_rows(0, [7, 2, 22, 0, 11]), some_rows(1, [3]), whole("weights1", 42), whole("gain0")]


class Model:
    def __init__(self, rule):
        rng, self.rule = np.random.default_rng(0), rule
        self.parameters, self.state = random_parameters(SMALL, rng), add_state({}, SMALL, rule)
        self.examples = random_examples(SMALL, 40 * BATCH, rng)

    def thread(self, plans=PLANS):
        copies = Copies(plans, self.parameters, self.state, self.rule, 2) if plans else None
        arguments = self.parameters, self.examples, BATCH, self.rule, self.state, copies
        return Runner(SMALL, *arguments), copies

    def steps(self, runner, first, count):
        rows = np.arange(first * BATCH, (first + count) * BATCH)
        return runner.train(rows, rate=0.02, decay=0.05, seed=first, **RULES[self.rule])


@pytest.mark.parametrize("rule", RULES)
def test_a_lone_thread_learns_with_copies_what_it_learns_without(target, rule):
    plain, copied = Model(rule), Model(rule)
    expected = plain.steps(plain.thread([])[0], 0, 40)
    start = copied.steps(copied.thread([])[0], 0, 3)  # so that there is state to copy
    runner, copies = copied.thread()
    found = np.add(start, copied.steps(runner, 3, 37))
    runner.merge(0.4)
    copies.hand_back(runner.own_steps, (0.8, 0.9) if rule == "adam" else None)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    for name, array in (plain.parameters | plain.state).items():
        result = (copied.parameters | copied.state)[name]
        np.testing.assert_allclose(result, array, rtol=2e-3, atol=2e-4, err_msg=name)


@pytest.mark.parametrize("rule", ["sgd", "row_adagrad"])
def test_merging_adds_up_the_changes(target, rule):
    model, rng = Model(rule), np.random.default_rng(1)
    threads = [model.thread(), model.thread()]
    expected = [one.shared.copy() for one in threads[0][1].merged]
    for _, copies in threads:
        for one, total in zip(copies.merged, expected, strict=True):
            one.own[0] += (change := rng.random(one.own[0].shape, np.float32))
            total[one.copying.rows] += change
    for k, (runner, _) in enumerate(threads):
        runner.merge(k / 2)
    for one, total in zip(threads[1][1].merged, expected, strict=True):
        np.testing.assert_allclose(one.shared, total, atol=1e-5)
        assert np.array_equal(one.own, [one.shared[one.copying.rows]] * 2)


def test_a_row_is_merged_after_its_uses_and_a_dense_layer_after_each_step():
    model = Model("sgd")
    (runner, copies), before = model.thread(), model.parameters["direct"][3].copy()
    model.steps(runner, 0, 15)
    assert np.array_equal(model.parameters["weights1"], copies.arrays["weights1"])
    assert np.array_equal(model.parameters["direct"][3], before)
    model.steps(runner, 15, 10)
    assert not np.array_equal(model.parameters["direct"][3], before)


@pytest.mark.parametrize(("absence", "catches_up"), [(32, False), (33, True)])
def test_a_thread_that_was_away_catches_up_before_its_step(absence, catches_up):
    model = Model("sgd")
    runner, copies = model.thread()
    model.parameters["direct"] += 100
    model.state["steps"] += absence
    model.steps(runner, 0, 1)
    assert (copies.arrays["direct"].min() > 50) == catches_up


def test_copies_age_by_their_own_steps_and_are_handed_back_at_the_shared_age():
    alone, beside = Model("adam"), Model("adam")
    everything = [some_rows(0, range(23)), some_rows(1, range(9)), *PLANS[2:]]
    everything += [whole("bias0"), whole("bias1")]
    for model, others in ((alone, 0), (beside, 1)):
        runner, copies = model.thread(everything)
        for step in range(5):
            model.state["steps"] += others
            model.steps(runner, step, 1)
        runner.merge()
        copies.hand_back(runner.own_steps, (0.8, 0.9))
    for name, array in alone.parameters.items():
        assert np.array_equal(beside.parameters[name], array), name
    for part, beta in (("words.first", 0.8), ("words.second", 0.9)):
        np.testing.assert_allclose(beside.state[part], alone.state[part] * (1 + beta**5), rtol=1e-5)
    assert np.array_equal(beside.state["words.last_step"], alone.state["words.last_step"] + 5)


@pytest.mark.parametrize(
    "plan",
    [
        PLANS[0]._replace(places=np.full(23, 6, np.uint16)),
        PLANS[0]._replace(places=np.zeros(22, np.uint16)),
        PLANS[0]._replace(lookup=2),
        PLANS[3]._replace(rows=np.ones(1, np.uint32)),
    ],
)
def test_copies_that_do_not_fit_are_refused(plan):
    with pytest.raises(ValueError, match=r"not among|expected aligned|can be copied"):
        Model("sgd").thread([plan])


def topics(n_rows=1600):
    """Return rows with three of 20 common words, which tell the class, and a rare word."""
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=n_rows, dtype=np.int32)
    common = 380 + 5 * labels[:, None] + rng.integers(5, size=(n_rows, 3))
    ids = np.column_stack([common, np.arange(n_rows) % 380]).astype(np.int32).ravel()
    entries = [(np.arange(0, len(ids) + 1, 4), ids, None)]
    return Part(Examples(n_rows, None, entries, labels), np.arange(n_rows))


def planned(design, workers, n_batches=100):
    cutting = Cutting(design, 16, workers)
    return {p.name: p for p in plan_copies(pieces_of(topics(), cutting), cutting, n_batches)}


def test_what_is_copied():
    assert list(plans := planned(WIDE, 2)) == ["words", "bias0", "weights1", "bias1"]
    assert sorted(plans["words"].rows) == list(range(380, 400))
    assert list(planned(WIDE, 3)) == ["words"]
    sampled = replace(WIDE, sampling=OutputSampling(0.5, np.zeros(4, np.float32)))
    assert list(planned(sampled, 2)) == ["words", "bias0"]
    narrow = replace(WIDE, lookups=(Lookup("words", 400, 16),))
    assert not (planned(narrow, 2))
    assert not (planned(replace(WIDE, rates={"words": 0}), 2))
    assert not (planned(WIDE, 2, n_batches=8))
    assert not (planned(WIDE, 10, n_batches=1000))


@pytest.mark.parametrize("workers", [2, 4])
def test_each_epoch_ends_with_every_change_in_the_shared_weights(workers, monkeypatch):
    made, part, rng = [], topics(), np.random.default_rng(0)
    monkeypatch.setattr(_training, "Copies", lambda *a: made.append(Copies(*a)) or made[-1])

    def check(history):
        assert made
        assert all(np.array_equal(*one.own) for copies in made for one in copies.merged)

    network, state = Network(WIDE, initial_parameters(WIDE, rng)), OptimiserState("adam")
    plan = Plan("adam", 3, 16, 0.003, beta1=0.9, beta2=0.999, workers=workers)
    train(network, InMemory(part), plan, rng, Hooks(after_epoch=check), state)
    assert np.mean(network.forward(part.examples)[0].argmax(axis=1) == part.examples.targets) > 0.99
    assert state.arrays["words.second"][380:].any(axis=1).all()
    assert state.arrays["words.last_step"][380:].min() > 250


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_call_that_fails_after_merging_leaves_the_model_as_it_was(error, monkeypatch):
    examples = topics().examples
    (starts, ids, _), y = examples.entries[0], examples.targets
    X = sparse.csr_array((np.ones(len(ids), np.float32), ids, starts))
    model, twin = (
        MLPClassifier(batch_size=16, shuffle=False, random_state=0).partial_fit(X, y, classes=y)
        for _ in range(2)
    )

    def fail(*_):
        raise error

    monkeypatch.setattr(Copies, "hand_back", fail)
    with pytest.raises(error):
        model.set_params(n_jobs=2).partial_fit(X, y)
    # Another epoch shows that the optimiser's state is unchanged too.
    found, expected = (m.set_params(n_jobs=1).partial_fit(X, y) for m in (model, twin))
    assert np.array_equal(found.predict_proba(X), expected.predict_proba(X))
