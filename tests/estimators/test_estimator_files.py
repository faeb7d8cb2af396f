import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import fastmlp
from fastmlp import MLPClassifier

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


def test_a_subclass_does_not_lose_its_own_setting(tmp_path):
    class Narrow(MLPClassifier):
        def __init__(self, width=5):
            super().__init__((width,))
            self.width = width

    with pytest.raises(ValueError, match="own width; use pickle"):
        Narrow().save(tmp_path / "m")
