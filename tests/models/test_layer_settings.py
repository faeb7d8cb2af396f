"""A dropout rate for each layer, and Gaussian starting weights, in every model that has layers."""

import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastmlp
from fastmlp import MLPClassifier, MLPRegressor, TextClassifier, TextRegressor, WindowTagger
from fastmlp.reference import check_gradients
from tests.support.made_up_texts import topical

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:the model .* no better than guessing"),
]

TEXTS, Y = topical(60, 0)
X = np.random.default_rng(0).normal(size=(60, 50))
SENTENCES = [text.split() for text in TEXTS[:20]]
TAGS = [[int(word < "n") for word in words] for words in SENTENCES]
QUICK = {"early_stopping": False, "linear": False}
CASES = {
    "dense": (MLPClassifier(), X, Y),
    "sparse": (MLPRegressor(), sparse.csr_array(X), Y),
    "tfidf": (TextClassifier(**QUICK), TEXTS, Y),
    "embeddings": (TextRegressor("embeddings", **QUICK), TEXTS, Y),
    "tagger": (WindowTagger(crf=False), SENTENCES, TAGS),
}
every_model = pytest.mark.parametrize("case", CASES)


def fitted(case, **settings):
    model, inputs, y = CASES[case]
    settings = {"hidden_layer_sizes": (40, 30), "max_iter": 1, "random_state": 0} | settings
    return clone(model).set_params(**settings).fit(inputs, y)


def matrices(model):
    """Return the weights that were drawn at random."""
    if hasattr(model, "coefs_"):
        return model.coefs_
    network = model.predictor_.model.network.with_bits(32)
    return [a for name, a in network.parameters.items() if a.ndim == 2 and name != "direct"]


def same(first, second):
    return all(map(np.array_equal, matrices(first), matrices(second)))


@every_model
def test_a_number_is_the_rate_of_every_layer(case):
    number = fitted(case, dropout=0.25)
    assert same(number, fitted(case, dropout=np.array([0.25, 0.25])))
    assert not same(number, fitted(case, dropout=(0.25, 0)))
    assert not same(number, fitted(case, dropout=[0, 0.25]))


@pytest.mark.parametrize("rates", [(0.9999, 0), (0, 0.9999)])
def test_each_rate_reaches_its_own_layer(rates):
    """No gradient reaches the weights that leave a layer whose units are all dropped."""
    start, model = (
        MLPClassifier((4, 4), "tanh", dropout=rates, alpha=0, random_state=0, max_iter=epochs)
        for epochs in (1, 2)
    )
    pairs = zip(start.fit(X, Y).coefs_, model.fit(X, Y).coefs_, strict=True)
    assert [not np.array_equal(*pair) for pair in pairs] == [False, False, rates[1] == 0]


def test_the_gradients_are_right_with_unequal_rates():
    model = MLPClassifier((6, 6, 6), "tanh", dropout=(0.5, 0, 0.2), initialization="normal")
    assert max(check_gradients(model, X[:12, :5], Y[:12]).values()) < 1e-3


@every_model
def test_gaussian_weights_have_the_deviation_that_is_asked_for(case):
    model = fitted(case, initialization="normal", initialization_std=0.3, learning_rate_init=1e-9)
    for matrix in matrices(model):
        assert matrix.std() == pytest.approx(0.3, rel=3 / matrix.size**0.5 + 0.01)
    values = np.concatenate([matrix.ravel() for matrix in matrices(model)])
    assert abs(values.mean()) < 0.02
    assert abs(stats.kurtosis(values)) < 0.3  # a uniform distribution has -1.2
    assert all(np.abs(bias).max() < 1e-6 for bias in getattr(model, "intercepts_", ()))


@every_model
def test_gaussian_weights_are_otherwise_as_large_as_the_default_ones(case):
    models = (
        fitted(case, **given, learning_rate_init=1e-9)
        for given in ({}, {"initialization": "normal"})
    )
    for uniform, normal in zip(*map(matrices, models), strict=True):
        assert normal.std() == pytest.approx(uniform.std(), rel=3 / normal.size**0.5 + 0.01)
        assert normal.size < 1000 or np.abs(normal).max() > 1.5 * np.abs(uniform).max()


@every_model
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": (0.1, 0.2, 0.3)}, r"one rate for each hidden layer \(2\)"),
        ({"dropout": [0.1]}, "one rate for each hidden layer"),
        ({"dropout": (0.1, 1)}, "each rate in dropout must be from 0"),
        ({"dropout": (0.1, None)}, "each rate in dropout must be a number"),
        ({"dropout": "01"}, "dropout must be a number"),
        ({"initialization": "gaussian"}, "'normal'"),
        ({"initialization_std": 0.1}, "needs initialization='normal'"),
        ({"initialization": "normal", "initialization_std": -1}, "initialization_std must be"),
    ],
)
def test_bad_settings_are_named(case, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(case, **settings)


def test_lbfgs_takes_only_rates_of_zero():
    fitted("dense", solver="lbfgs", dropout=(0, 0))
    with pytest.raises(ValueError, match="neither dropout"):
        fitted("dense", solver="lbfgs", dropout=(0, 0.1))


@every_model
def test_the_settings_are_saved(case, tmp_path):
    model = fitted(case, dropout=(0.1, 0.3), initialization="normal", initialization_std=0.1)
    model.save(tmp_path / "m")
    for copy in fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert same(clone(copy).fit(*CASES[case][1:]), model)
    if hasattr(model, "settings_"):
        assert model.settings_["dropout"] == (0.1, 0.3)


def test_a_search_tries_them():
    grid = {"dropout": [0.1, (0.5, 0)], "initialization_std": [0, 0.3]}
    model = MLPClassifier((8, 8), initialization="normal", learning_rate_init=0.05, random_state=0)
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X[:, :2], X[:, 0] > 0)
    assert search.best_params_["initialization_std"] == 0.3  # equal weights cannot learn
