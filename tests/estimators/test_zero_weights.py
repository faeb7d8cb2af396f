"""A row of weight 0 is as if it were absent, whatever it holds."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from fastmlp import (
    BernoulliNB,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    MultinomialNB,
    Perceptron,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT = {"random_state": 0, "max_iter": 5}
CLASSIFIERS = [
    LogisticRegression(),
    LogisticRegression(l1_ratio=1),
    LogisticRegression(solver="sgd", **SHORT),
    LogisticRegression(solver="adagrad", early_stopping=True, scoring="accuracy", **SHORT),
    Perceptron(**SHORT),
    Perceptron(activation="tanh", **SHORT),
    MLPClassifier((8,), **SHORT),
    MLPClassifier((8,), solver="lbfgs", **SHORT),
    MLPClassifier((8,), solver="sgd", normalization="batch", early_stopping=True, **SHORT),
]
MODELS = [
    *CLASSIFIERS,
    LogisticRegression(class_weight="balanced"),
    MLPRegressor((8,), early_stopping=True, **SHORT),
    MLPRegressor((8,), solver="lbfgs", loss="poisson", **SHORT),
    MultinomialNB(),
    BernoulliNB(binarize=0.5),
]
FORMS = [np.asarray, sparse.csr_array]

X = np.random.default_rng(0).random((90, 5))
X[:, 4] = 0  # Only the added rows use this column.
Y = X[:, :3].argmax(axis=1)
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, len(X))
PLACES = [0, 40, 90]


def with_rows(value, target, weight=0.0):
    """Return X, Y and WEIGHTS with three more rows: at the start, in the middle and at the end."""
    return (
        np.insert(X, PLACES, value, axis=0),
        np.insert(Y.astype(type(target)), PLACES, target),
        np.insert(WEIGHTS, PLACES, weight),
    )


def assert_same(first, second):
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(first, method):
            np.testing.assert_array_equal(getattr(first, method)(X), getattr(second, method)(X))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("value", "target"), [(999999, 0), (-1e300, -1), (1, 2.0**63), (np.nan, np.nan)]
)
def test_a_row_of_weight_zero_changes_nothing(model, form, value, target):
    more_X, more_y, weights = with_rows(value, target)
    assert_same(
        clone(model).fit(form(more_X), more_y, sample_weight=weights),
        clone(model).fit(form(X), Y, sample_weight=WEIGHTS),
    )


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_more_rows_of_a_class_of_weight_zero_change_nothing(model, form):
    model = clone(model).set_params(class_weight={2: 0})
    more_X, more_y, weights = with_rows(999999, 2, weight=1)
    assert_same(
        clone(model).fit(form(more_X), more_y, sample_weight=weights),
        model.fit(form(X), Y, sample_weight=WEIGHTS),
    )
    assert model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("model", [m for m in MODELS if hasattr(m, "partial_fit")], ids=repr)
def test_partial_fit_leaves_out_rows_of_weight_zero(model):
    if hasattr(model, "early_stopping"):
        model = clone(model).set_params(early_stopping=False)
    options = {} if isinstance(model, MLPRegressor) else {"classes": [0, 1, 2]}
    padded, plain = clone(model), clone(model)
    more_X, more_y, weights = with_rows(999999, 7)
    for _ in range(2):
        padded.partial_fit(more_X, more_y, sample_weight=weights, **options)
        plain.partial_fit(X, Y, sample_weight=WEIGHTS, **options)
    assert_same(padded, plain)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(early_stopping=True),
        MLPClassifier((8,), early_stopping=True, scoring="neg_log_loss", **SHORT),
        MLPRegressor((8,), early_stopping=True, **SHORT),
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", FORMS)
def test_validation_leaves_out_rows_of_weight_zero(model, form):
    def curves(X_val, y_val, weights):
        held = {"X_val": form(X_val), "y_val": y_val, "sample_weight_val": weights}
        fitted = clone(model).fit(form(X), Y, **held)
        return fitted.validation_loss_curve_, fitted.validation_scores_

    assert curves(*with_rows(np.inf, 7)) == curves(X, Y, WEIGHTS)


def test_a_scorer_gets_the_weighted_rows_of_a_frame():
    pandas, seen = pytest.importorskip("pandas"), []

    def scorer(model, X, y, sample_weight):
        seen.append(X)
        return model.score(X, y, sample_weight)

    more_X, more_y, weights = with_rows(999999, 0)
    frame = pandas.DataFrame(more_X, columns=list("abcde"))
    model = LogisticRegression(scoring=scorer, class_weight={2: 0}, max_iter=1)
    model.fit(frame, more_y, weights, X_val=frame, y_val=list(more_y), sample_weight_val=weights)
    np.testing.assert_array_equal(seen[0][list("abcde")], X[Y != 2])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weight", [1e-60, 1e-20, 1e-12])
def test_an_outlier_of_tiny_weight_does_not_spoil_the_l1_search(form, weight):
    more_X, more_y, weights = with_rows(999999, 0, weight)
    padded = LogisticRegression(l1_ratio=1).fit(form(more_X), more_y, weights)
    plain = LogisticRegression(l1_ratio=1).fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(padded.predict_proba(X), plain.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("model", [LogisticRegression(), MultinomialNB()], ids=repr)
def test_errors_in_the_other_rows_are_still_found(model):
    more_X, more_y, weights = with_rows(0, 0)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(more_X, more_y[1:], weights)
    more_X[3, 1] = np.nan
    with pytest.raises(ValueError, match="without its rows of weight 0, contains NaN in row 2,"):
        model.fit(more_X, more_y, weights)
