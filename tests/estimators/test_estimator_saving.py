"""Whatever an estimator's ``save`` writes, ``load`` opens."""

import copy
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmlp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = np.arange(60).reshape(20, 3) % 7 / 7, np.arange(20) % 2
TEXTS = ["lost my card", "send money abroad"] * 10
MATRIX_MODELS = ["MLPClassifier", "MLPRegressor", "LogisticRegression", "Perceptron"]
MATRIX_MODELS += ["MultinomialNB", "BernoulliNB", "TfidfTransformer"]
TEXT_MODELS = ["TextClassifier", "TextRegressor", "CountVectorizer", "TfidfVectorizer"]
NAMES = [*MATRIX_MODELS, *TEXT_MODELS, "TextEncoder", "WindowTagger"]
VALUES = [
    *(None, True, 0, -1, 2**70, 0.5, np.nan, np.inf, np.float16(2), 1j, "", "x", "\ud800", b"x"),
    *([], [1, 2], (), (1, 2), ["a", None], {}, {1: 2.0}, {(1, 2): [np.nan]}, {"a"}, range(3)),
    *(np.zeros(0), np.full(2, np.nan), np.eye(3)[::2], np.array(1.0), np.ones(2, ">f4")),
    *(np.array(["a", "b"]), np.array([1, "a"], object), np.array(["2020-01-01"], "M8[D]")),
    *(np.random.RandomState(0), np.random.RandomState(np.random.PCG64(0)), len),
]
CHANGES = [
    *(lambda _, value=value: value for value in VALUES),
    *(lambda old: old[1:], lambda old: old[::-1], lambda old: old.T, lambda old: [old]),
    *(lambda old: old * np.nan, lambda old: old.tolist(), lambda old: old.astype(int)),
]


@cache
def fitted(name):
    if name == "TextEncoder":
        vectors = fastmlp.KeyedVectors(2)
        vectors.add_vectors(["card", "money"], np.eye(2))
        return fastmlp.TextEncoder(vectors).fit(TEXTS)
    if name == "WindowTagger":
        model = fastmlp.WindowTagger(0, hidden_layer_sizes=(4,), vector_size=2, max_iter=1)
        return model.fit([["met", "Ada"]], [["O", "B-PER"]])
    return getattr(fastmlp, name)().fit(X if name in MATRIX_MODELS else TEXTS, Y)


def saved_and_loaded(model):
    """Return the model as it is loaded, or None if `save` refused it and changed nothing."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "m")).write_bytes(b"the old file")
        try:
            model.save(path)
        except (ValueError, TypeError, AttributeError):
            assert (path.read_bytes(), os.listdir(folder)) == (b"the old file", ["m"])
            return None
        if hasattr(model, "predictor_"):
            fastmlp.Predictor.load(path)
        return fastmlp.load(path)


@pytest.mark.parametrize("name", NAMES)
def test_an_unedited_model_is_saved(name):
    assert type(saved_and_loaded(fitted(name))) is type(fitted(name))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=80)
@given(data=st.data())
def test_an_edited_model_is_loadable_or_refused(name, data):
    model = copy.deepcopy(fitted(name))
    learned = [own for own in dir(model) if own.endswith("_") and not own.startswith("_")]
    attribute = data.draw(st.sampled_from([*model.get_params(deep=False), *learned, "note_"]))
    change = data.draw(st.sampled_from([*CHANGES, None]))
    # An edit that does not apply to this attribute, or that a setter refuses, changes nothing.
    with suppress(ValueError, TypeError, AttributeError, LookupError, OverflowError):
        if change is None:
            delattr(model, attribute)
        else:
            setattr(model, attribute, change(getattr(model, attribute, None)))
    saved_and_loaded(model)


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        ("MLPClassifier", "random_state", np.random.RandomState(np.random.PCG64(0))),
        ("MultinomialNB", "classes_", np.arange(5)),
        ("CountVectorizer", "ngram_range", None),
        ("TextClassifier", "_progress", {"unknown": 1}),
    ],
)
def test_what_load_would_refuse_is_not_written(name, attribute, value):
    model = copy.deepcopy(fitted(name))
    setattr(model, attribute, value)
    assert saved_and_loaded(model) is None


@pytest.mark.parametrize("labels", [["\ud800", "\0"], [-(2**63), 2**63 - 1], ["", " "], [0.0, 1.0]])
@pytest.mark.parametrize("name", ["TextClassifier", "MultinomialNB"])
def test_odd_labels_come_back(name, labels):
    rows = X if name in MATRIX_MODELS else TEXTS
    model = getattr(fastmlp, name)().fit(rows, [labels[n] for n in Y])
    assert saved_and_loaded(model).predict(rows).tolist() == model.predict(rows).tolist()


def test_weights_that_are_not_finite_come_back_as_they_are():
    model = copy.deepcopy(fitted("MLPRegressor"))
    model.coefs_[0][0, :2] = np.nan, np.inf
    np.testing.assert_array_equal(saved_and_loaded(model).coefs_[0], model.coefs_[0])
