"""Whoever reads a model while it is refitted gets the old one or the new one, whole."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import fastmlp
from fastmlp import MLPClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = np.random.default_rng(0).random((30, 6)), np.arange(30) % 3
WIDE = sparse.hstack([sparse.csr_array(X), sparse.csr_array((30, 50))], "csr")
TEXTS = ["lost my card", "send money abroad", "card was stolen", "transfer fee"]
TOKENS = [text.split() for text in TEXTS]
MATRICES = (X, Y), (X[:, :4], Y % 2 + 7)
CASES = {
    "MLPClassifier": MATRICES,
    "MLPRegressor": ((X, Y), (X[:, :4], X[:, 4:])),
    "LogisticRegression": MATRICES,
    "Perceptron": MATRICES,
    "MultinomialNB": MATRICES,
    "BernoulliNB": MATRICES,
    "TfidfVectorizer": ((TEXTS,), (TEXTS[:2],)),
    "TextClassifier": ((TEXTS, list("abab")), (TEXTS[:3], [["x"], ["y", "z"], []])),
    "TextRegressor": ((TEXTS, [1, 2, 3, 4]), (TEXTS[:2], [[1, 5], [2, 9]])),
    "WindowTagger": (
        (TOKENS, [["O"] * (len(own) - 1) + ["B-X"] for own in TOKENS]),
        (TOKENS[:2], [[1, 2, 3]] * 2),
    ),
}


def new(name):
    model = getattr(fastmlp, name)()
    wanted = {"random_state": 0, "max_iter": 2, "hidden_layer_sizes": (3,)}
    return model.set_params(**{k: v for k, v in wanted.items() if k in model.get_params()})


def answer(model, method, inputs):
    try:
        found = getattr(model, method)(inputs)
    except ValueError as error:  # the other fit's number of features
        return str(error)
    return pickle.dumps(
        found.toarray().tolist() if sparse.issparse(found) else list(map(str, found))
    )


def methods_of(model):
    return [name for name in ("predict", "predict_proba", "transform") if hasattr(model, name)]


def at_every_line(action, between):
    """Run `action`, and call `between` whenever the package reaches a line for the first time."""
    seen = set()

    def trace(frame, event, _):
        if not frame.f_globals.get("__name__", "").startswith("fastmlp"):
            return None
        if (line := (frame.f_code, frame.f_lineno)) not in seen:
            seen.add(line)
            between()
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        return action()
    finally:
        sys.settrace(before)
        assert seen


@pytest.mark.parametrize("name", CASES)
def test_at_each_step_of_a_refit_the_model_is_the_old_or_the_new(name, tmp_path):
    first, second = CASES[name]
    model, seen = new(name).fit(*first), []

    def state(one):
        answers = [answer(one, method, first[0]) for method in methods_of(one)]
        return (*answers, str(getattr(one, "classes_", None)))

    def look():
        seen.append(state(model))
        if len(seen) % 40 == 0:
            model.save(tmp_path / "m")
            assert state(fastmlp.load(tmp_path / "m")) == seen[-1]
            assert state(pickle.loads(pickle.dumps(model))) == seen[-1]

    old = state(model)
    at_every_line(lambda: model.fit(*second), look)
    assert set(seen) == {old, state(new(name).fit(*second))}


def overtaken(read, change, step):
    """Return what `read` gives if `change` happens at its line number `step`, and its lines."""
    count = 0

    def between():
        nonlocal count
        count += 1
        if count == step:
            change()

    return at_every_line(read, between), count


def readers(model, inputs, path):
    """Yield ways to read a model: a function that reads, and one that makes that an answer."""
    last = methods_of(model)[-1]
    for method in methods_of(model):
        yield (lambda one, method=method: answer(one, method, inputs)), lambda found: found
    yield pickle.dumps, lambda saved: answer(pickle.loads(saved), last, inputs)
    yield (lambda one: one.save(path)), lambda _: answer(fastmlp.load(path), last, inputs)


def check_overtaking(start, change, inputs, path):
    for read, finish in readers(start, inputs, path):
        allowed, found = {finish(read(one)) for one in (start, change(copy.deepcopy(start)))}, set()
        n_lines = overtaken(lambda read=read: read(start), None, 0)[1]
        for step in {*range(1, 15), *range(1, n_lines, n_lines // 12 + 1)}:
            model = copy.deepcopy(start)
            result, _ = overtaken(lambda m=model, r=read: r(m), lambda m=model: change(m), step)
            found.add(finish(result))
        assert found <= allowed


@pytest.mark.parametrize("name", CASES)
def test_a_call_that_a_refit_overtakes_reads_one_model(name, tmp_path):
    first, second = CASES[name]
    check_overtaking(new(name).fit(*first), lambda one: one.fit(*second), first[0], tmp_path / "m")


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor", "Perceptron", "MultinomialNB"])
def test_partial_fit_writes_to_no_array_that_is_being_read(name, tmp_path):
    model = new(name).fit(WIDE, Y).partial_fit(WIDE, Y)
    check_overtaking(model, lambda one: one.partial_fit(WIDE, Y[::-1]), WIDE, tmp_path / "m")


def test_a_state_that_is_being_pickled_keeps_its_weights():
    model = new("MLPClassifier").fit(WIDE, Y)
    state, before = model.__getstate__(), model.coefs_[0].copy()
    table = model.partial_fit(WIDE, Y).coefs_[0]
    assert np.array_equal(state["coefs_"][0], before)
    assert model.partial_fit(WIDE, Y).coefs_[0] is table  # nobody is reading this one


@pytest.mark.parametrize("fails", [False, True])
def test_a_callback_sees_the_fit_and_other_threads_the_old_model(fails):
    model, seen = MLPClassifier((3,), max_iter=3, random_state=0).fit(X, Y), []
    old, last = model.predict_proba(X), clone(model).fit(X, Y % 2).predict_proba(X)

    def look(given):
        with ThreadPoolExecutor(1) as pool:
            assert np.array_equal(pool.submit(model.predict_proba, X).result(), old)
        assert given is model
        seen.append(model.predict_proba(X))
        if fails and len(seen) == 3:
            raise ZeroDivisionError

    if fails:
        with pytest.raises(ZeroDivisionError):
            model.fit(X, Y % 2, callbacks=look)
    else:
        model.fit(X, Y % 2, callbacks=look)
    assert np.array_equal(seen[-1], last)
    assert np.array_equal(model.predict_proba(X), old if fails else last)
