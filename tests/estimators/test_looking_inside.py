"""The hidden activations and decision function of the multi-layer perceptrons."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import average_precision_score, get_scorer, log_loss, roc_auc_score

import fastmlp
from fastmlp import MLPClassifier, MLPRegressor
from fastmlp.estimators import _mlp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DIGITS, Y = load_digits(return_X_y=True)
X = DIGITS / 16
TARGETS = {"two": Y > 4, "ten": Y, "labels": np.column_stack([Y > 4, Y % 2, Y % 3 == 0])}
FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "tanh": np.tanh,
    "logistic": special.expit,
    "identity": lambda x: x,
}


def small(kind=MLPClassifier, **settings):
    defaults = {"hidden_layer_sizes": (9, 9, 20), "max_iter": 3, "learning_rate_init": 0.01}
    return kind(**defaults | settings, random_state=0)


def by_numpy(model, x):
    """Return each hidden layer's output, and then the last layer's."""
    outputs = []
    for n, (weights, bias) in enumerate(zip(model.coefs_[:-1], model.intercepts_, strict=False)):
        sums = x @ weights
        if model.normalization == "batch":
            sums = (sums - model.running_means_[n]) / np.sqrt(model.running_variances_[n] + 1e-5)
        elif model.normalization:
            sums = (sums - sums.mean(1, keepdims=True)) / np.sqrt(sums.var(1, keepdims=True) + 1e-5)
        active = FUNCTIONS[model.activation](sums * (model.gains_[n] if model.gains_ else 1) + bias)
        x = active + x if model.residual and n and active.shape == x.shape else active
        outputs.append(x)
    return [*outputs, x @ model.coefs_[-1] + model.intercepts_[-1]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        *(small(activation=name) for name in FUNCTIONS),
        small(dropout=(0.5, 0.1, 0.3), input_dropout=0.2),
        small(normalization="batch", residual=True),
        small(MLPRegressor, normalization="layer", residual=True, dropout=0.2),
        small(MLPRegressor, loss="poisson", solver="lbfgs"),
    ],
    ids=lambda _: "",
)
def test_activations_are_those_of_the_weights(model, form, target):
    model.fit(form(X[:300]), Y[:300])
    for layer, expected in enumerate(by_numpy(model, X[-200:])[:-1]):
        found = model.hidden_activations(form(X[-200:]), layer)
        np.testing.assert_allclose(found, expected, atol=1e-4)
        np.testing.assert_array_equal(model.hidden_activations(form(X[-200:]), layer - 3), found)
    np.testing.assert_array_equal(model.hidden_activations(form(X[-200:])), found)


@pytest.mark.parametrize("kind", TARGETS)
def test_decisions_agree_with_the_weights_and_the_predictions(kind):
    model = small().fit(X, TARGETS[kind])
    found, logits = model.decision_function(X), by_numpy(model, X)[-1]
    expected = {"two": logits[:, 0], "ten": special.log_softmax(logits, 1), "labels": logits}[kind]
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=1e-4)
    chosen = found.argmax(axis=1) if kind == "ten" else found > 0
    np.testing.assert_array_equal(chosen, model.predict(X))
    probabilities = special.softmax(found, 1) if kind == "ten" else special.expit(found)
    columns = 1 if kind == "two" else slice(None)
    np.testing.assert_allclose(probabilities, model.predict_proba(X)[:, columns], atol=1e-9)


@pytest.mark.parametrize("kind", TARGETS)
def test_scorers_give_what_they_would_from_probabilities(kind):
    model, y = small().fit(X, TARGETS[kind]), TARGETS[kind]
    probabilities = model.predict_proba(X)[:, 1 if kind == "two" else slice(None)]
    metrics = {"average_precision": average_precision_score}
    for name, metric in (metrics | ({} if kind == "ten" else {"roc_auc": roc_auc_score})).items():
        assert get_scorer(name)(model, X, y) == pytest.approx(metric(y, probabilities))


@pytest.mark.parametrize("kind", ["two", "ten"])
def test_calibration_and_stacking_do_about_as_well_as_from_probabilities(kind, monkeypatch):
    y = TARGETS[kind]
    model = small(hidden_layer_sizes=(30,), max_iter=10).fit(X[::3], y[::3])

    def losses(method):
        last = fastmlp.LogisticRegression(max_iter=1000)
        stacked = StackingClassifier([("mlp", model)], last, stack_method=method, cv="prefit")
        built = CalibratedClassifierCV(FrozenEstimator(model)), stacked
        return [log_loss(y[2::3], b.fit(X[1::3], y[1::3]).predict_proba(X[2::3])) for b in built]

    from_decisions = losses("decision_function")
    monkeypatch.delattr(MLPClassifier, "decision_function")
    np.testing.assert_array_less(from_decisions, 1.1 * np.array(losses("predict_proba")))


def test_they_follow_the_fitted_model_wherever_it_goes(tmp_path):
    frame = pd.DataFrame(X.astype(np.float32)).add_prefix("pixel")
    model = small().fit(frame, Y).partial_fit(frame[:50], Y[:50])
    expected = by_numpy(model, X)
    model.set_params(hidden_layer_sizes=(3,), activation="tanh", n_jobs=2).save(tmp_path / "m")
    for copy in model, fastmlp.load(tmp_path / "m"), fastmlp.load(tmp_path / "m", mmap="r"):
        assert copy.hidden_activations(frame).dtype == copy.decision_function(frame).dtype == "f4"
        np.testing.assert_allclose(copy.hidden_activations(frame, 1), expected[1], atol=1e-4)
    with pytest.raises(ValueError, match="feature names"):
        model.hidden_activations(frame.add_suffix("s"))


def test_little_memory_is_needed_beside_the_result(monkeypatch):
    monkeypatch.setattr(_mlp, "SCORES_AT_ONCE", 10_000)
    model = small(hidden_layer_sizes=(1000, 300), max_iter=1).fit(X[:50, :8], Y[:50])
    tracemalloc.start()
    found, peak = model.hidden_activations(X[:, :8]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * found.nbytes
    np.testing.assert_allclose(found, by_numpy(model, X[:, :8])[1], atol=1e-5)


def test_what_cannot_be_shown_is_an_error():
    with pytest.raises(NotFittedError):
        small().hidden_activations(X)
    model = small().fit(X[:50], Y[:50])
    for layer in 3, -4, 1.0, "last", None, True:
        with pytest.raises((ValueError, TypeError), match="layer, an index into the model's 3"):
            model.hidden_activations(X, layer)
    with pytest.raises(ValueError, match="no hidden layer"):
        small(hidden_layer_sizes=()).fit(X[:50], Y[:50]).hidden_activations(X)
    assert not hasattr(MLPRegressor(), "decision_function")
