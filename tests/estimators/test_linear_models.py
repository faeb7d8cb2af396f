import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, naive_bayes
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastmlp import BernoulliNB, LogisticRegression, MultinomialNB, Perceptron
from fastmlp.network import _network

CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]


def documents(n_classes):
    """Word counts: a few common words and many rare ones, some favouring a class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=500)
    means = rng.gamma(2, size=(n_classes, 300)) / np.arange(2, 302)
    return sparse.csr_array(rng.poisson(means[y])), y, rng.uniform(0.5, 3, 500)


def peer_logistic(**options):
    """Return scikit-learn's estimator, with the options under the names that its version takes."""
    known = linear_model.LogisticRegression().get_params()
    if "alpha" in known:
        if "C" in options:
            options["alpha"] = 1 / options.pop("C")
        if options.pop("penalty", None) == "l1":
            options["l1_ratio"] = 1
    elif "alpha" in options:
        # Of the solvers before version 1.10, only "saga" takes every penalty.
        options |= {"C": 1 / options.pop("alpha"), "solver": "saga", "random_state": 0}
        if known["penalty"] != "deprecated":
            options["penalty"] = "elasticnet"
    return linear_model.LogisticRegression(**options)


@pytest.mark.parametrize(
    "options",
    [{}, {"C": 0.05, "class_weight": "balanced"}, {"C": 30, "fit_intercept": False}],
    ids=str,
)
@pytest.mark.parametrize(
    "data",
    [
        documents(2),
        documents(5),
        (*load_iris(return_X_y=True), None),
        (*load_wine(return_X_y=True), None),
    ],
)
def test_converged_probabilities_agree_with_scikit_learn(data, options):
    X, y, weights = data
    weights = None if "class_weight" in options else weights
    peer = peer_logistic(solver="newton-cg", tol=1e-9, max_iter=999, **options)
    ours = LogisticRegression(tol=1e-9, max_iter=5000, **options).fit(X, y, weights)
    # Without an intercept, columns far from zero make a valley too flat for float32 to finish:
    # where it stops varies this much with the order of the rows.
    tolerance = 3e-3 if X.max() > 1000 and "fit_intercept" in options else 2e-4
    np.testing.assert_allclose(
        ours.predict_proba(X), peer.fit(X, y, weights).predict_proba(X), atol=tolerance
    )
    assert ours.coef_.shape == peer.coef_.shape


@pytest.mark.parametrize("solver", ["sgd", "adagrad"])
@pytest.mark.parametrize("C", [0.03, 1])
def test_mini_batches_reach_the_same_minimum_with_rare_features(solver, C):
    X, y, weights = documents(3)
    exact = LogisticRegression(C=C, tol=1e-7).fit(X, y, weights)
    ours = LogisticRegression(C=C, solver=solver, max_iter=300, random_state=0).fit(X, y, weights)
    assert np.linalg.norm(ours.coef_ - exact.coef_) < 0.05 * np.linalg.norm(exact.coef_)
    np.testing.assert_allclose(ours.predict_proba(X), exact.predict_proba(X), atol=0.03)


@pytest.mark.parametrize("options", [{"solver": "sgd"}, {"max_iter": 2}])
def test_stopping_far_from_the_minimum_warns(options):
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        LogisticRegression(random_state=0, **options).fit(*load_wine(return_X_y=True))


def test_threads_give_lbfgs_a_repeatable_result(monkeypatch):
    monkeypatch.setattr(_network, "_SLICE_WORK", 1)
    X, y, _ = documents(3)
    X, y = sparse.vstack([X] * 25), np.tile(y, 25)
    first, second, alone = (LogisticRegression(C=0.01, n_jobs=n).fit(X, y).coef_ for n in (3, 3, 1))
    assert np.array_equal(first, second)
    np.testing.assert_allclose(first, alone, atol=1e-3)


@pytest.mark.parametrize("activation", ["step", "sign"])
@pytest.mark.parametrize("seed", range(8))
def test_a_perceptron_learns_and_and_or_but_not_xor(activation, seed):
    model = Perceptron(activation=activation, random_state=seed)
    for truth in ([0, 0, 0, 1], [0, 1, 1, 1]):
        assert model.fit(CORNERS, truth).predict(CORNERS).tolist() == truth
        assert model.loss_curve_.index(0) == model.n_iter_ - 1
    assert model.fit(CORNERS, [0, 1, 1, 0]).score(CORNERS, [0, 1, 1, 0]) < 1
    assert model.n_iter_ < model.max_iter


UNITS = {
    "step": (lambda z: 1.0 * (z > 0), lambda output: 1, 0),
    "sign": (lambda z: np.where(z > 0, 1, -1), lambda output: 1, -1),
    "logistic": (lambda z: 1 / (1 + np.exp(-z)), lambda output: output * (1 - output), 0),
    "tanh": (np.tanh, lambda output: 1 - output**2, -1),
    "identity": (lambda z: z, lambda output: 1, -1),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("activation", UNITS)
def test_the_perceptron_and_delta_rules(target, activation, form):
    (unit, derivative, low), rng = UNITS[activation], np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 5)), rng.integers(3, size=60), rng.uniform(0.5, 2, 60)
    w = np.zeros((3, 6))
    for x, label, weight in zip(np.column_stack([X, np.ones(60)]), y, weights, strict=True):
        output, wanted = unit(w @ x), np.where(np.arange(3) == label, 1, low)
        w += 0.05 * weight * np.outer((wanted - output) * derivative(output), x)
    model = Perceptron(activation=activation, eta0=0.05, shuffle=False)
    model.partial_fit(form(X), y, [0, 1, 2], weights)
    np.testing.assert_allclose(np.column_stack([model.coef_, model.intercept_]), w, atol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("options", [{}, {"alpha": np.linspace(0.1, 2, 300), "fit_prior": False}])
@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
def test_naive_bayes_agrees_with_scikit_learn(cls, options, n_classes, form):
    X, y, weights = documents(n_classes)
    if options and cls is BernoulliNB:  # scikit-learn's takes only one alpha
        options = options | {"alpha": 0.3, "binarize": 1}
    peer = getattr(naive_bayes, cls.__name__)(**options).fit(X, y, weights)
    parts = cls(**options)
    for rows in (y == 1, y != 1):
        parts.partial_fit(form(X[rows]), y[rows], range(n_classes), weights[rows])
    for ours in (cls(**options).fit(form(X), y, weights), parts):
        np.testing.assert_allclose(ours.feature_log_prob_, peer.feature_log_prob_)
        np.testing.assert_allclose(
            ours.predict_joint_log_proba(form(X)), peer.predict_joint_log_proba(X)
        )


@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
def test_no_smoothing_gives_certainty_not_nan(cls):
    assert (
        cls(alpha=0).fit(np.eye(2), [0, 1]).predict_proba(np.eye(2)).tolist() == np.eye(2).tolist()
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("cls", [MultinomialNB, BernoulliNB])
def test_logistic_regression_starts_from_naive_bayes(cls, n_classes):
    X, y, _ = documents(n_classes)
    X = X > 0
    bayes = cls().fit(X, y)
    start = {"coef_init": bayes.coef_, "intercept_init": bayes.intercept_}
    still = LogisticRegression(solver="sgd", learning_rate_init=1e-12, max_iter=1).fit(
        X, y, **start
    )
    np.testing.assert_allclose(still.predict_proba(X), bayes.predict_proba(X), atol=1e-4)
    warm, cold = (
        LogisticRegression(tol=1e-7, max_iter=999).fit(X, y, **given) for given in (start, {})
    )
    np.testing.assert_allclose(warm.predict_proba(X), cold.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("activation", UNITS)
def test_every_unit_learns_at_the_default_rate(activation, form):
    X, y = load_wine(return_X_y=True)
    X = form(5 * (X - X.mean(axis=0)) / X.std(axis=0))
    assert Perceptron(activation=activation).fit(X, y).score(X, y) > 0.95


# scikit-learn is retiring these options, and warns of them. Older scripts still use them.
@pytest.mark.filterwarnings("ignore:.*(penalty|l1_ratio|liblinear|dual|intercept_scaling)")
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"solver": "liblinear"}),
        (2, {"solver": "liblinear", "dual": True, "intercept_scaling": 0.1}),
        (2, {"solver": "liblinear", "penalty": "l1", "C": 0.3}),
        (2, {"solver": "liblinear", "penalty": "l1", "intercept_scaling": 0.05}),
        (2, {"solver": "saga", "penalty": "l1", "C": 0.3, "fit_intercept": False}),
        (3, {"solver": "saga", "penalty": "l1", "C": 0.3}),
        (3, {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0.6, "C": 0.3}),
        (3, {"solver": "sag", "C": 0.3}),
        (3, {"solver": "newton-cg", "C": 10}),
        (3, {"solver": "newton-cholesky"}),
    ],
    ids=str,
)
def test_each_solvers_minimum_is_reached_with_the_same_zeros(n_classes, options):
    X, y, weights = documents(n_classes)
    X = sparse.csr_matrix(X.toarray())
    peer = peer_logistic(tol=1e-7, max_iter=20_000, random_state=0, **options)
    peer.fit(X, y, weights)
    ours = LogisticRegression(**options).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=5e-3)
    assert np.mean((ours.coef_ == 0) != (peer.coef_ == 0)) < 0.01
    assert ((ours.coef_ == 0).mean() > 0.6) == ("penalty" in options)


def test_l1_forgets_a_starting_weight_that_no_row_uses():
    X, y = sparse.csr_array([[0, 1.0, 0], [0, -1.0, 0]]), [1, 0]
    model = LogisticRegression(l1_ratio=1, C=2).fit(X, y, coef_init=[[5, -5, 5]])
    np.testing.assert_allclose(model.coef_, [[0, np.log(3), 0]], rtol=1e-3)


def test_liblinear_refuses_more_classes_as_scikit_learn_does():
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        LogisticRegression(solver="liblinear").fit(*documents(3))


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("alpha", "C"), [(0.25, 4), (8, 0.125), (0, np.inf)])
def test_alpha_is_the_inverse_of_c(alpha, C, l1_ratio):
    X, y = np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 3
    by_alpha = LogisticRegression(alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
    assert np.array_equal(
        by_alpha.coef_, LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y).coef_
    )
    assert not np.array_equal(by_alpha.coef_, LogisticRegression(l1_ratio=l1_ratio).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.1, "C": 10}, "either alpha or C"),
        ({"alpha": 0, "C": np.inf}, "either alpha or C"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
    ],
)
def test_a_doubtful_strength_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(CORNERS, [0, 0, 1, 1])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
def test_the_newer_solvers_find_scikit_learns_minimum(solver, l1_ratio):
    X, y = load_wine(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    options = {"solver": solver, "alpha": 4, "l1_ratio": l1_ratio, "tol": 1e-7, "max_iter": 5000}
    ours = LogisticRegression(**options).fit(X, y)
    peer = peer_logistic(**options).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-3)
    assert ours.solver_ == "lbfgs"


def test_the_settings_of_scikit_learns_own_estimator_are_taken():
    X, y, _ = documents(2)
    settings = linear_model.LogisticRegression().get_params()
    settings.pop("multi_class", None)  # deprecated in every version that has it
    assert np.array_equal(
        LogisticRegression(**settings).fit(X, y).coef_, LogisticRegression().fit(X, y).coef_
    )
