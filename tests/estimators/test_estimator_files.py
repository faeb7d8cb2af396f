import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import fastmlp
from fastmlp import MLPClassifier
from fastmlp.io._formats.model_file import read_model, saved_class_name, write_model
from tests.support.paths import SAVED

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.arange(60).reshape(20, 3) % 7 / 7
Y = np.arange(20) % 3
MODELS = [
    MLPClassifier(
        (4, 4), normalization="batch", residual=True, class_weight={1: 2.0}, random_state=0
    ),
    fastmlp.MLPRegressor(
        [4], "tanh", n_iter_no_change=np.inf, random_state=np.random.RandomState(0)
    ),
    fastmlp.LogisticRegression(C=np.inf),
    fastmlp.Perceptron(),
    fastmlp.MultinomialNB(alpha=np.ones(3)),
    fastmlp.BernoulliNB(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def outputs(model, rows):
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(rows)


@every_model
@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_loaded_model_is_whole_and_trains_on(model, how, tmp_path):
    model, rows = clone(model), sparse.csr_array(X)
    for step in ("fit", "partial_fit", "partial_fit"):
        model.save(tmp_path / "m")
        loaded = (
            fastmlp.load(tmp_path / "m") if how == "file" else pickle.loads(pickle.dumps(model))
        )
        assert vars(loaded).keys() == vars(model).keys()
        assert repr(loaded).split(" at 0x")[0] == repr(model).split(" at 0x")[0]
        first, second = (getattr(one, step, one.fit)(rows, Y) for one in (model, loaded))
        assert np.array_equal(outputs(first, X), outputs(second, X))


@pytest.mark.parametrize(
    "labels", [["007", "猫"], [False, True], np.array(["a", "b"], object), [1.0, 2.0]]
)
def test_labels_and_column_names_round_trip(labels, tmp_path):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    model = MLPClassifier().fit(table, np.asarray(labels)[Y % 2])
    model.save(tmp_path / "m")
    loaded = MLPClassifier.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table), strict=True)
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(table[["b", "a", "c"]])


def test_code_and_inconsistent_weights_are_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="scoring holds a function; use pickle"):
        MLPClassifier(scoring=lambda *_: 0).save(tmp_path / "m")
    model = MLPClassifier().fit(X, Y)
    model.coefs_[1] = model.coefs_[1][1:]
    with pytest.raises(ValueError, match=r"cannot save .* coefs_\[1\] has shape"):
        model.save(tmp_path / "m")
    with monkeypatch.context() as patch:
        patch.setattr(MLPClassifier, "_check_loaded", lambda self: None)
        model.save(tmp_path / "m")
    with pytest.raises(ValueError, match=r"cannot load .* coefs_\[1\] has shape"):
        fastmlp.load(tmp_path / "m")


@every_model
@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_files_open(model, suffix):
    name = type(model).__name__
    path = SAVED / f"{name.lower()}-1{suffix}"
    loaded = pickle.loads(path.read_bytes()) if suffix == ".pickle" else fastmlp.load(path)
    expected = np.load(SAVED / "estimator-outputs-1.npz")[name]
    np.testing.assert_allclose(outputs(loaded, X), expected, atol=1e-5)
    getattr(loaded, "partial_fit", loaded.fit)(sparse.csr_array(X), Y)


def test_a_subclass_does_not_lose_its_own_setting(tmp_path):
    class Narrow(MLPClassifier):
        def __init__(self, width=5):
            super().__init__((width,))
            self.width = width

    with pytest.raises(ValueError, match="own width; use pickle"):
        Narrow().save(tmp_path / "m")


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_text_models_open(suffix):
    def opened(name):
        path = SAVED / f"{name}-1{suffix}"
        return pickle.loads(path.read_bytes()) if suffix == ".pickle" else fastmlp.load(path)

    texts, expected = ["Lost my café card", "send 50 abroad"], np.load(SAVED / "text-outputs-1.npz")
    classifier, tagger = opened("textclassifier"), opened("windowtagger")
    assert classifier.predict(texts) == [["card"], ["transfer"]]
    np.testing.assert_allclose(classifier.predict_proba(texts), expected["classifier"], atol=1e-5)
    np.testing.assert_allclose(opened("textregressor").predict(texts), expected["regressor"], 1e-5)
    assert tagger.extract("we met Zoë Lane") == [("Zoë Lane", "PER", 7, 15)]
    scores = next(tagger._predictor.decodings([["We", "met", "Chloë", "in", "1999"]], 1)).scores
    np.testing.assert_allclose(scores, expected["tagger"], atol=1e-4)


def entries_of(saved):
    """Yield the list of pairs of each dict within a value in a model file."""
    if isinstance(saved, dict) and "dict" in saved:
        yield saved["dict"]
    if isinstance(saved, dict | list):
        for item in saved.values() if isinstance(saved, dict) else saved:
            yield from entries_of(item)


def with_one_addition(state):
    """Yield copies of a file's state, each with one name that this release lacks."""
    yield state | {"later": 1}
    yield state | {"settings": state["settings"] | {"later": 1}}
    if "fitted" in state:
        yield state | {"fitted": state["fitted"] | {"_later": 1}}
    for number in range(len(list(entries_of(state.get("fitted"))))):
        changed = copy.deepcopy(state)
        pairs = list(entries_of(changed["fitted"]))[number]
        by_name = {"weights0.first", "hidden.first", "steps", "weights1", "max_iter"}
        if not by_name & {name for name, _ in pairs}:
            pairs.append(["later", 1])
            yield changed


@pytest.mark.parametrize(
    "name",
    [f"{type(model).__name__.lower()}-1" for model in MODELS]
    + ["tfidf-1", "textclassifier-2", "textregressor-2", "windowtagger-2", "grams-2"],
)
def test_whatever_a_later_release_adds_is_put_down_to_it(name, tmp_path):
    kind = saved_class_name(path := SAVED / f"{name}.model")
    with read_model(path, kind) as (state, tensors):
        changes = list(with_one_addition(state))
    loaders = [fastmlp.load]
    if name.endswith("-2"):
        loaders += [fastmlp.Predictor.load, partial(fastmlp.Predictor.load, mmap="r")]
    for changed in changes:
        write_model(tmp_path / "m", kind, changed, tensors)
        for load in loaders:
            with pytest.raises(ValueError, match=r"a newer release wrote it, with the .*'_?later'"):
                load(tmp_path / "m")


@pytest.mark.parametrize("name", ["kind", "unicode", "task"])
def test_an_unknown_kind_of_featurizer_or_task_is_a_later_releases(name, tmp_path):
    with read_model(SAVED / "textclassifier-2.model", "TextClassifier") as (state, tensors):
        (pair,) = (p for pairs in entries_of(state["fitted"]) for p in pairs if p[0] == name)
    pair[1] = "later"
    write_model(tmp_path / "m", "TextClassifier", state, tensors)
    with pytest.raises(ValueError, match="a newer release wrote it"):
        fastmlp.load(tmp_path / "m")


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
def test_released_text_models_of_format_2_open(suffix):
    def opened(name):
        path = SAVED / f"{name}-2{suffix}"
        return pickle.loads(path.read_bytes()) if suffix == ".pickle" else fastmlp.load(path)

    texts, expected = ["Lost my café card", "send 50 abroad"], np.load(SAVED / "text-outputs-2.npz")
    classifier, tagger = opened("textclassifier"), opened("windowtagger")
    assert classifier.predict(texts) == [["card"], ["transfer"]]
    np.testing.assert_allclose(classifier.predict_proba(texts), expected["classifier"], atol=1e-5)
    np.testing.assert_allclose(opened("textregressor").predict(texts), expected["regressor"], 1e-5)
    assert tagger.extract("we met Zoë Lane") == [("Zoë Lane", "PER", 7, 15)]
    scores = next(tagger._predictor.decodings([["We", "met", "Chloë", "in", "1999"]], 1)).scores
    np.testing.assert_allclose(scores, expected["tagger"], atol=1e-4)


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.parametrize("name", ["grams", "pooled-grams", "compressed"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_models_of_hashed_ngrams_open(name, suffix):
    path, texts = SAVED / f"{name}-2{suffix}", ["Lost my café card", "send 5 € abroad"]
    model = pickle.loads(path.read_bytes()) if suffix == ".pickle" else fastmlp.load(path)
    expected = np.load(SAVED / "grams-outputs-2.npz")[name]
    np.testing.assert_allclose(outputs(model, texts), expected, atol=1e-5)
    if name != "compressed":
        model.partial_fit(texts, model.predict(texts))
        np.testing.assert_allclose(outputs(model, texts), expected, atol=0.3)
