"""What the multi-layer perceptrons learn, and how training is steered."""

import mmap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import (
    load_diabetes,
    load_digits,
    make_classification,
    make_multilabel_classification,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, log_loss, recall_score
from sklearn.preprocessing import scale

from fastmlp import MLPClassifier, MLPRegressor
from fastmlp.network import _network, _training

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DIGITS, NUMERALS = load_digits(return_X_y=True)
X, Y, X_TEST, Y_TEST = DIGITS[:1200] / 16, NUMERALS[:1200], DIGITS[1200:] / 16, NUMERALS[1200:]


def small(**options):
    return MLPClassifier(
        **{"hidden_layer_sizes": (16,), "max_iter": 5, "random_state": 0, **options}
    )


def same(first, second):
    return all(
        map(np.array_equal, first.coefs_ + first.intercepts_, second.coefs_ + second.intercepts_)
    )


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_one_hidden_layer_learns_xor_and_none_cannot(solver):
    corners, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    options = {"solver": solver, "learning_rate_init": 0.05, "max_iter": 300}
    assert small(**options).fit(corners, xor).score(corners, xor) == 1
    assert small(hidden_layer_sizes=(), **options).fit(corners, xor).score(corners, xor) < 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "learning_rate_init": 0.05},
        {"solver": "adagrad", "learning_rate_init": 0.05},
        {"solver": "lbfgs", "normalization": "layer"},
        {"dropout": 0.2, "input_dropout": 0.1, "activation": "leaky_relu"},
        {"normalization": "batch", "residual": True, "batch_size": 109},  # a last batch of one
        {"learning_rate": "linear", "activation": "logistic", "learning_rate_init": 0.03},
        {"n_jobs": 3, "batch_size": 20},
    ],
    ids=str,
)
def test_it_learns(options, form, monkeypatch):
    monkeypatch.setattr(_network, "_SLICE_WORK", 1)
    model = small(
        **{"hidden_layer_sizes": (32, 32), "max_iter": 50, "learning_rate_init": 0.005, **options}
    )
    assert model.fit(form(X), Y).score(form(X_TEST), Y_TEST) > 0.89
    np.testing.assert_allclose(
        model.predict_proba(X), model.predict_proba(sparse.coo_array(X)), atol=1e-4
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "learning_rate": "invscaling", "learning_rate_init": 0.1},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh"},
    ],
    ids=str,
)
def test_from_the_same_weights_it_follows_scikit_learn(options):
    options = {"shuffle": False, "alpha": 0.5, "warm_start": True, "random_state": 0, **options}
    ours, peer = (
        cls((9, 7), max_iter=1, **options).fit(X, Y)
        for cls in (MLPClassifier, neural_network.MLPClassifier)
    )
    ours.coefs_, ours.intercepts_, peer.t_ = peer.coefs_, peer.intercepts_, 0
    for model in (ours, peer):
        model.set_params(max_iter=3).fit(X, Y)
    np.testing.assert_allclose(ours.loss_curve_[1:], peer.loss_curve_[1:], rtol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


def test_several_labels_outputs_and_counts():
    rows, labels = make_multilabel_classification(400, n_classes=4, length=200, random_state=0)
    model = small(max_iter=200, learning_rate_init=0.01).fit(rows / 10, sparse.csr_array(labels))
    assert f1_score(labels, model.predict(rows / 10), average="micro") > 0.9
    targets = np.column_stack([X[:, 20] * X[:, 21], X[:, 30]])
    assert MLPRegressor(solver="lbfgs", random_state=0).fit(X, targets).score(X, targets) > 0.95
    counts = np.random.default_rng(0).poisson(np.exp(1 + 2 * X[:, 20]))
    model = MLPRegressor((), loss="poisson", solver="lbfgs").fit(X[:, [20]], counts)
    assert (model.intercepts_[0][0], model.coefs_[0][0, 0]) == pytest.approx((1, 2), abs=0.1)


def test_a_seed_repeats_whatever_the_slices_and_the_input_type(monkeypatch):
    first = small(dropout=0.3).fit(X, Y)
    monkeypatch.setattr(_network, "_SLICE_WORK", 1)
    assert same(first, small(dropout=0.3).fit(np.asfortranarray(X, np.float32), Y))
    assert not same(first, small(dropout=0.3, random_state=1).fit(X, Y))
    dense, csr = (
        small(solver="sgd", momentum=0, alpha=0).fit(m, Y) for m in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense.coefs_[0], csr.coefs_[0], atol=1e-6)


@pytest.mark.parametrize(
    ("depth", "given", "bound"), [(2, "auto", 3), (2, "he", 6), (11, "auto", 6)]
)
def test_first_weights(depth, given, bound):
    model = small(hidden_layer_sizes=(50,) * depth, initialization=given, learning_rate_init=1e-9)
    assert np.abs(model.fit(X, Y).coefs_[1]).max() == pytest.approx((bound / 50) ** 0.5, rel=0.01)


def test_unused_columns_cost_nothing_and_stay_as_they_are(monkeypatch):
    rows = sparse.csr_array(X)
    wide = sparse.csr_array((rows.data, rows.indices * 30_000, rows.indptr), (len(X), 64 * 30_000))
    model = small().fit(wide, Y)
    assert np.count_nonzero(model.coefs_[0].any(axis=1)) == len(np.unique(rows.indices))
    model.coefs_[0][1] = 7
    model.partial_fit(wide[:10], Y[:10])
    # Large weights are mapped, where tracemalloc cannot see them.
    mapped, real = [], mmap.mmap
    monkeypatch.setattr(mmap, "mmap", lambda *a, **k: mapped.append(a[1]) or real(*a, **k))
    tracemalloc.start()
    model.partial_fit(wide[:10], Y[:10]).predict(wide[:10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + sum(mapped) < model.coefs_[0].nbytes / 8
    assert (model.coefs_[0][1] == 7).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_partial_fit_carries_the_optimiser_on(form):
    whole, parts = small(shuffle=False, max_iter=3).fit(form(X), Y), small(shuffle=False)
    for _ in range(3):
        parts.partial_fit(form(X), Y, classes=range(10))
    assert same(whole, parts)
    assert (parts.loss_curve_, parts.t_) == (whole.loss_curve_, 3600)
    with pytest.raises(ValueError, match="11 in row 1, which is not among"):
        parts.partial_fit(X[:2], [1, 11])
    assert same(whole, parts)


def test_warm_start_goes_on_and_refuses_other_layers():
    model = small(warm_start=True).fit(X, Y).fit(X, Y)
    assert (model.n_iter_, len(model.loss_curve_)) == (5, 10)
    assert model.loss_curve_ == sorted(model.loss_curve_, reverse=True)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=r"coefs_\[0\] has shape \(64, 16\)"):
        model.set_params(hidden_layer_sizes=(9,), activation="tanh").fit(X, Y)
    assert np.array_equal(model.predict_proba(X), expected)


RARE, POSITIVE = make_classification(4000, weights=[0.98], flip_y=0, class_sep=1.5, random_state=0)


def test_weights():
    plain, balanced = (
        small(class_weight=w, max_iter=15).fit(RARE, POSITIVE) for w in (None, "balanced")
    )
    recalls = [recall_score(POSITIVE, model.predict(RARE)) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2
    by_row = small().fit(RARE, POSITIVE, 1 + 8 * POSITIVE)
    assert same(by_row, small(class_weight={1: 9}).fit(RARE, POSITIVE))
    ignoring = small().fit(np.vstack([X, X]), np.append(Y, Y[::-1]), np.arange(2400) < 1200)
    assert same(small().fit(X, Y), ignoring)
    labels = np.column_stack([POSITIVE, 1 - POSITIVE])
    found = [
        small(class_weight=w).fit(RARE, labels).predict_proba(RARE)[:, 0].mean()
        for w in (None, "balanced")
    ]
    assert found[1] > found[0] + 0.05


def test_weights_count_when_rows_come_one_at_a_time():
    model = small(hidden_layer_sizes=(), solver="sgd", learning_rate_init=0.02, class_weight={1: 9})
    for step in range(300):
        model.partial_fit([[0]], [step % 2], classes=[0, 1])
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.05)


def test_early_stopping_follows_the_loss_so_rare_positives_are_learned():
    model = small(early_stopping=True, max_iter=300).fit(RARE, POSITIVE)
    assert recall_score(POSITIVE, model.predict(RARE)) > 0.6
    best = np.argmin(model.validation_loss_curve_)
    assert model.best_validation_score_ == model.validation_scores_[best] > 0.98


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_early_stopping_restores_the_best_epoch(scoring, solver):
    noisy, table, held = (
        np.where(np.arange(1200) % 3, Y, Y[::-1]),
        pd.DataFrame(X),
        pd.DataFrame(X_TEST),
    )
    table.columns = held.columns = [f"pixel {n}" for n in range(64)]
    model = small(
        early_stopping=True, scoring=scoring, max_iter=500, learning_rate_init=0.03, solver=solver
    )
    model.fit(table, noisy, X_val=held, y_val=Y_TEST)
    assert len(model.loss_curve_) == len(model.validation_loss_curve_) == model.n_iter_ < 500
    if scoring:
        assert f1_score(Y_TEST, model.predict(held), average="macro") == max(
            model.validation_scores_
        )
    else:
        loss = log_loss(Y_TEST, model.predict_proba(held))
        assert loss == pytest.approx(min(model.validation_loss_curve_), rel=1e-5)
        assert loss < model.validation_loss_curve_[-1]


def test_the_split_leaves_every_class_a_training_row():
    labels = np.where(np.arange(1200) == 7, 99, Y)
    model = small(early_stopping=True, validation_fraction=0.5, max_iter=1).fit(X, labels)
    assert (model.t_, model.classes_[-1]) == (600, 99)


def test_stopping_rules_callbacks_and_output(capsys):
    assert small(tol=10, n_iter_no_change=2, max_iter=99).fit(X, Y).n_iter_ == 4
    adaptive = small(tol=10, n_iter_no_change=2, max_iter=99, learning_rate="adaptive").fit(X, Y)
    assert adaptive.n_iter_ == 4 + 3 * 5
    assert abs(np.diff(adaptive.loss_curve_[-2:])) < 1e-3
    scores = []
    hooks = [lambda model: scores.append(model.score(X, Y)), lambda model: model.n_iter_ == 3]
    model = small(verbose=True).fit(X, Y, callbacks=hooks)
    assert (len(scores), scores[-1]) == (3, model.score(X, Y))
    assert capsys.readouterr().out.splitlines()[-1] == f"Iteration 3, loss = {model.loss_:.8f}"
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        small().fit(X, Y)


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    small(verbose=True).fit(X, Y)
    assert "epoch 5" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_keeps_the_earlier_model_or_else_the_epochs_so_far(n_jobs, monkeypatch):
    fitted, new, real, calls = small().fit(X, Y), small(n_jobs=n_jobs), _training.run_slices, []

    def interrupt_third_epoch(*arguments):
        real(*arguments)
        calls.append(1)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt

    expected = fitted.predict_proba(X)
    monkeypatch.setattr(_training, "run_slices", interrupt_third_epoch)
    for model in (fitted, new):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :60], Y % 2)
    assert np.array_equal(fitted.predict_proba(X), expected)
    assert (new.n_iter_, new.predict(X[:, :60]).shape) == (2, Y.shape)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_divergence_names_the_rate_and_keeps_the_model(form, solver):
    for model in (small(solver=solver), MLPRegressor(solver=solver, max_iter=5, random_state=0)):
        expected = model.fit(form(X), Y).predict(X)
        for train, rows in ((model.fit, 1200), (model.partial_fit, 9)):
            model.set_params(learning_rate_init=1e4)
            with pytest.raises(FloatingPointError, match="learning_rate_init=10000"):
                train(form(X[:rows]), Y[:rows])
            assert np.array_equal(model.predict(X), expected)


def test_large_targets_and_features_are_not_divergence():
    model = MLPRegressor(max_iter=20, random_state=0).fit(DIGITS * 1e3, NUMERALS * 1e6)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_prediction_from_several_threads():
    model = small(normalization="batch", dropout=0.5, n_jobs=2).fit(X, Y)
    parts = np.array_split(np.tile(X, (20, 1)), 37)
    with ThreadPoolExecutor(4) as pool:
        found = np.vstack(list(pool.map(model.predict_proba, parts)))
    assert np.array_equal(found, np.tile(model.predict_proba(X), (20, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_lbfgs_goes_on_past_a_failed_line_search(seed):
    rows, targets = load_diabetes(return_X_y=True)
    model = MLPRegressor((30,), solver="lbfgs", random_state=seed).fit(scale(rows), targets * 1e4)
    assert model.score(scale(rows), targets * 1e4) > 0.5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_batch_normalisation_predicts_with_the_final_weights_statistics(form):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(2000, 4)), rng.integers(2019, 2025, 2000)])
    y = rows[:, 0] + rows[:, 1] > 0
    model = MLPClassifier((32,), normalization="batch", max_iter=40, random_state=0)
    assert model.fit(form(rows), y).score(form(rows), y) > 0.95
