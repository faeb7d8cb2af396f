"""Bad settings, data and weights get an error that names the cause and place."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastmlp
from fastmlp import LogisticRegression, MLPClassifier, MLPRegressor, MultinomialNB, Perceptron

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = np.random.default_rng(0).random((20, 4)), np.arange(20) % 2
CLASSIFIERS = [MLPClassifier, LogisticRegression, Perceptron, MultinomialNB, fastmlp.BernoulliNB]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLPClassifier((8, 0)), "hidden_layer_sizes"),
        (MLPClassifier((8, 9), residual=True), "equal width"),
        (MLPClassifier((), dropout=0.5), "hidden layer"),
        (MLPClassifier(dropout=1), "dropout"),
        (MLPClassifier(activation="gelu"), "activation must be one of"),
        (MLPClassifier(solver="lbfgs", input_dropout=0.1), "neither dropout"),
        (MLPClassifier(normalization="batch", batch_size=1), "batch_size above 1"),
        (MLPClassifier(learning_rate_init=float("nan")), "learning_rate_init"),
        (MLPClassifier(class_weight={"one": 2}), "class_weight has 'one'"),
        (MLPClassifier(early_stopping=True, validation_fraction=0), "two validation rows"),
        (MLPClassifier(scoring="f1"), "needs early_stopping"),
        (MLPClassifier((1 << 20,) * 2), "GB"),
        (MLPClassifier(verbose="yes"), "verbose"),
        (MLPRegressor(loss="huber"), "loss must be"),
        (LogisticRegression(C=0), "C must be"),
        (LogisticRegression("l1", solver="sgd"), "no L1 penalty"),
        (LogisticRegression(solver="newton"), "solver"),
        (LogisticRegression(l1_ratio=1.5), "l1_ratio"),
        (Perceptron(penalty="elasticnet"), "elasticnet"),
        (MultinomialNB(alpha=-1), "alpha"),
        (MultinomialNB(class_prior=[1]), "class_prior"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_settings(model, message):
    with pytest.raises((ValueError, TypeError, NotImplementedError, MemoryError), match=message):
        model.fit(X, Y)
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("cls", [*CLASSIFIERS, MLPRegressor])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_bad_value_is_located(cls, form):
    model, spoiled = cls().fit(X, Y), X.copy()
    spoiled[13, 2] = np.nan
    for call in (lambda: model.fit(form(spoiled), Y), lambda: model.predict(form(spoiled))):
        with pytest.raises(ValueError, match="NaN in row 13, column 2"):
            call()
    with pytest.raises(ValueError, match=r"sample_weight is -1\.0 in row 0"):
        model.fit(X, Y, sample_weight=Y - 1)
    assert len(model.predict(X)) == 20


def test_values_beyond_float32():
    with pytest.raises(ValueError, match="too large for float32"):
        MLPRegressor().fit(X * 1e300, Y)
    with pytest.raises(ValueError, match="overflows"):
        MLPRegressor().fit(X, Y * 1e30)


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_labels(cls):
    with pytest.raises(ValueError, match="only one class"):
        cls().fit(X, ["a"] * 20)
    with pytest.raises(ValueError, match="None in row 19"):
        cls().fit(X, ["a", "b"] * 9 + ["a", None])


@pytest.mark.parametrize("cls", CLASSIFIERS)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_broken_sparse_matrices(cls, form):
    for part, at, value in [("indices", 5, 99), ("indices", 5, -1), ("indptr", 2, 10**6)]:
        broken = form((X * 9).astype(int))
        getattr(broken, part)[at] = value
        with pytest.raises(ValueError, match=r"index|indptr"):
            cls().fit(broken, Y)


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_repeated_unsorted_wide_and_absent_entries(cls):
    clean = sparse.csr_array(X)
    halves = np.repeat(clean.data / 2, 2).reshape(20, 8)[:, ::-1].ravel()
    columns = np.repeat(clean.indices, 2).reshape(20, 8)[:, ::-1].ravel().astype(np.int64)
    odd = sparse.csr_array((halves, columns, 2 * clean.indptr.astype(np.int64)), X.shape)
    model = cls().fit(odd, Y)
    assert np.array_equal(model.predict(odd), model.predict(clean))
    assert odd.nnz == 160
    empty = sparse.csr_array(X.shape)
    assert len(set(cls().fit(empty, Y).predict(empty))) == 1


def test_swapped_weights_are_used_or_refused():
    model = MLPClassifier((3,)).fit(X, Y)
    model.coefs_[1], model.intercepts_[1] = np.zeros((6, 1))[::2], [50]
    assert model.predict(X).all()
    model.coefs_[0] = model.coefs_[0][:2]
    with pytest.raises(ValueError, match=r"coefs_\[0\] has shape \(2, 3\)"):
        model.predict(sparse.csr_array(X))


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_column_may_have_the_name_of_a_sparse_matrixs_attribute(kind):
    frame = pd.DataFrame(
        np.eye(4)[np.arange(40) % 4], columns=["format", "data", "indptr", "toarray"]
    )
    model = kind().fit(frame, np.arange(40) % 2)
    assert model.score(frame, np.arange(40) % 2) == 1
