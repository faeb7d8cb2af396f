"""``partial_fit`` learns new rows, and keeps what a text model knew."""

import copy
import pickle

import numpy as np
import pytest
from scipy import optimize, sparse, special

import fastmlp
from fastmlp import TextClassifier, TextRegressor
from fastmlp.inference._linear_weights import LinearWeights, largest
from fastmlp.training.continuing import _continuation, _correction

NEW = ["refund my invoice", "my password is locked", "the parcel is delayed"]
TOPICS = ["billing", "login", "shipping"]
WORDS = np.array(
    ["".join(w) for w in np.random.default_rng(0).choice(list("abdegikmnorstu"), (900, 5))]
)


def only(tickets, *topics):
    pairs = [pair for pair in zip(*tickets, strict=True) if pair[1] in topics]
    return [text for text, _ in pairs], [label for _, label in pairs]


def noisy(n_texts, n_classes, seed, own=0.2):
    """Return texts of ten words, of which about the fraction `own` are their class's twenty."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_texts)
    common = rng.integers(len(WORDS), size=(n_texts, 10))
    words = np.where(rng.random(common.shape) < own, 20 * y[:, None] + common % 20, common)
    return np.array([" ".join(row) for row in WORDS[words]]), y


def without_summary(model):
    """Return the model as an earlier release would have saved it."""
    model = copy.copy(model)
    model._progress = {name: model._progress[name] for name in ("n_texts", "most_terms")}
    return model


def in_chunks(model, texts, y, size):
    for at in range(0, len(texts), size):
        model.partial_fit(texts[at : at + size], y[at : at + size])
    return model


@pytest.fixture(scope="module")
def fitted(tickets):
    return TextClassifier(random_state=0).fit(*tickets)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.fixture(scope="module")
def binary():
    return TextClassifier(random_state=0).fit(*noisy(2000, 2, 1))


@pytest.fixture(scope="module")
def regressor():
    return TextRegressor(random_state=0).fit(*noisy(2000, 2, 1))


@pytest.mark.parametrize(
    "options", [{}, {"hidden_layer_sizes": ()}, {"features": "embeddings"}], ids=str
)
@pytest.mark.parametrize("as_lists", [False, True])
def test_partial_fit_takes_new_classes_and_terms_and_keeps_the_old(tickets, options, as_lists):
    def rows(*topics):
        texts, y = only(tickets, *topics)
        return texts, [[label] for label in y] if as_lists else y

    model = TextClassifier(random_state=0, **options).fit(*rows("billing", "shipping"))
    n_terms = model.n_terms_
    assert model.partial_fit(*rows("login")) is model
    assert model.classes_.tolist() == TOPICS
    assert model.n_terms_ > n_terms
    found = model.classes_[model.predict_proba(tickets[0]).argmax(axis=1)]
    assert np.mean(found == tickets[1]) > 0.95


def test_partial_fit_alone_learns_from_a_stream(tickets):
    model, (texts, y) = TextClassifier(random_state=0), tickets
    with pytest.raises(ValueError, match="only one class"):
        model.partial_fit(texts[:1], y[:1])
    model.partial_fit(texts[:1], y[:1], classes=TOPICS)
    for start in range(1, 300, 20):
        model.partial_fit(texts[start : start + 20], y[start : start + 20])
    assert model.score(texts[301:], y[301:]) > 0.95


def test_a_regressor_goes_on_beyond_its_first_range(tickets):
    def rows(*topics):
        texts, y = only(tickets, *topics)
        return texts, [1e6 * TOPICS.index(label) for label in y]

    model = TextRegressor(random_state=0).fit(*rows("billing", "login")).partial_fit(*rows(*TOPICS))
    assert model.score(*rows(*TOPICS)) > 0.9


def test_a_saved_model_goes_on_as_the_original_does(model, tmp_path):
    model.save(tmp_path / "m")
    others = [fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))]
    expected = model.partial_fit(["reset code"] * 9, ["codes"] * 9).predict_proba(NEW)
    for other in others:
        other.partial_fit(["reset code"] * 9, ["codes"] * 9)
        assert np.array_equal(other.predict_proba(NEW), expected)


def test_a_failed_partial_fit_changes_nothing(model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = model.predict_proba(NEW)
    for y, message in (
        ([1], "other labels are like 'billing'"),
        ([["a"]], "takes one label a text"),
    ):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(["a text"], y)
    copy.copy(model).partial_fit(["new words"], ["login"])
    monkeypatch.setattr(LinearWeights, "with_blank_terms", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(["new words"], ["new"])
    assert np.array_equal(model.predict_proba(NEW), before)


@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize(("saved", "lost_r2"), [(copy.copy, 0.02), (without_summary, 0.05)])
def test_one_answer_alone_does_no_harm(binary, regressor, saved, lost_r2, size):
    (texts, y), test = noisy(2200, 2, 2), noisy(3000, 2, 3)
    for before, allowed in ((binary, 0.01), (regressor, lost_r2)):
        after = saved(before).partial_fit(texts[y == 1][:size], y[y == 1][:size])
        assert after.score(*test) > before.score(*test) - allowed


def test_many_tiny_calls_do_no_harm(binary):
    (texts, y), test = noisy(100, 2, 2), noisy(3000, 2, 3)
    after = in_chunks(copy.copy(binary), texts[y == 1], y[y == 1], 1)
    assert after.score(*test) > binary.score(*test) - 0.01


@pytest.mark.parametrize("target", [30, -1e6, 1e25])
def test_one_wild_target_barely_moves_a_regressor(regressor, target):
    texts, y = noisy(1000, 2, 3)
    after = copy.copy(regressor).partial_fit(texts[:1], [target])
    assert after.score(texts[1:], y[1:]) > regressor.score(texts[1:], y[1:]) - 0.02
    assert after.predict([""]) == pytest.approx(regressor.predict([""]), abs=0.01)


def test_a_regressor_follows_targets_that_have_all_risen(regressor):
    (texts, y), test = noisy(2000, 2, 2), noisy(1000, 2, 3)[0]
    after = copy.copy(regressor).partial_fit(texts, y + 10)
    assert after.predict(test).mean() == pytest.approx(5.5, abs=1)  # half of all rows have risen


@pytest.mark.parametrize("is_sorted", [False, True])
def test_chunks_end_near_a_fit_and_about_calibrated(is_sorted):
    (texts, y), test = noisy(3000, 12, 1, 0.3), noisy(2000, 12, 2, 0.3)
    whole = TextClassifier(random_state=0).fit(texts, y).score(*test)
    order = np.argsort(y, kind="stable") if is_sorted else np.arange(len(y))
    model = in_chunks(TextClassifier(random_state=0), texts[order], y[order], 400)
    assert (accuracy := model.score(*test)) > whole - 0.03
    assert model.predict_proba(test[0]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


@pytest.mark.parametrize(("saved", "behind"), [(copy.copy, 0.08), (without_summary, 0.2)])
def test_new_classes_join_those_of_sparse_linear_weights(saved, behind):
    (texts, y), (new, truth) = noisy(3000, 40, 1, 0.4), noisy(2000, 40, 2, 0.4)
    is_late, is_new = y % 8 == 3, truth % 8 == 3
    model = TextClassifier(random_state=0).fit(texts[~is_late], y[~is_late])
    assert model._predictor.linear
    before = model.score(new[~is_new], truth[~is_new])
    model = saved(model).partial_fit(texts[is_late], y[is_late])
    assert model.score(new[~is_new], truth[~is_new]) > before - 0.03
    assert model.score(new[is_new], truth[is_new]) > before - behind


def test_a_sorted_stream_may_begin_with_one_class(binary):
    (texts, y), test = noisy(2000, 2, 1), noisy(3000, 2, 3)
    texts, y = texts[np.argsort(y)], np.sort(y)
    model = TextClassifier(random_state=0).partial_fit(texts[:400], y[:400], classes=[0, 1])
    assert in_chunks(model, texts[400:], y[400:], 400).score(*test) > binary.score(*test) - 0.05


def test_weighted_labels_are_joined_by_another():
    model = TextClassifier(class_weight={"a": 3}, random_state=0)
    model.fit(["red", "green"] * 5, [["a"], ["b"]] * 5).partial_fit(["blue", ""], [["c"], []])
    assert model.predict(["red", "blue"]) == [["a"], ["c"]]


def test_two_texts_teach_a_third_class_to_a_model_of_two(binary):
    (texts, y), test = noisy(200, 2, 2), noisy(3000, 2, 3)
    model = copy.copy(binary).partial_fit(texts, y)
    model.partial_fit(["reset my password", "password forgotten"], [-1, -1])
    assert model.predict(["my password"]).tolist() == [-1]
    assert model.score(*test) > binary.score(*test) - 0.01


def test_a_heavier_row_counts_for_more_and_a_weightless_one_for_nothing(binary):
    text = " ".join(WORDS[[20, 21, 22, 500, 501]])

    def probability(weight):
        model = copy.copy(binary).partial_fit([text, WORDS[0]], [0, 0], sample_weight=[weight, 1])
        return model.predict_proba([text])[0, 0]

    assert probability(0) == pytest.approx(binary.predict_proba([text])[0, 0], abs=0.01)
    assert probability(0) < probability(1) < 0.5 < probability(30)


def test_balanced_weights_count_all_texts_so_far():
    (texts, y), test = noisy(1200, 2, 2), noisy(3000, 2, 3)
    model = TextClassifier(class_weight="balanced", random_state=0).fit(*noisy(2000, 2, 1))
    # Balanced within the batch, the last row, which is wrong, would weigh as much as the others.
    texts, y = [*texts[y == 1][:500], " ".join(WORDS[20:30])], [1] * 500 + [0]
    before = model.score(*test)
    assert model.partial_fit(texts, y).predict(texts[-1:]).tolist() == [1]
    assert model.score(*test) > before - 0.01


def test_a_large_batch_is_learned_in_parts(monkeypatch):
    monkeypatch.setattr(_continuation, "_MOST_BYTES", 50_000)
    model = TextClassifier(random_state=0).fit(*noisy(200, 2, 1, 0.4))
    assert model.partial_fit(*noisy(2000, 5, 2, 0.4)).score(*noisy(1000, 5, 3, 0.4)) > 0.93
    assert sum(model._progress["summary"]["counts"]) == pytest.approx(2200)


@pytest.mark.parametrize("head", ["softmax", "sigmoid", "squared"])
def test_a_correction_is_the_optimum(head, monkeypatch):
    monkeypatch.setattr(_correction, "_TOLERANCE", 1e-6)
    monkeypatch.setattr(_correction, "_STEP_TOLERANCE", 1e-7)
    rng, outputs = np.random.default_rng(0), np.array([0, 2, 3])
    bags = sparse.csr_array(rng.random((60, 8), np.float32) * (rng.random((60, 8)) < 0.4))
    scores, costs = rng.normal(size=(60, 5)).astype(np.float32), rng.random((60, 1))
    wanted = rng.dirichlet(np.full(5, 0.3), 60).astype(np.float32)

    def objective(flat):
        weights, moved = flat.reshape(9, 3), scores.astype(float)
        moved[:, outputs] += 2 * bags @ weights[:-1] + weights[-1]
        losses = {
            "softmax": -wanted * special.log_softmax(moved, axis=1),
            "sigmoid": np.logaddexp(0, moved) - wanted * moved,
            "squared": (moved - wanted) ** 2 / 2,
        }
        return (costs * losses[head]).sum() + flat @ flat / 2

    best = optimize.minimize(objective, np.zeros(27)).x.reshape(9, 3)
    correction = _correction.Correction(head, bags, 2, scores, wanted, costs, outputs)
    correction.solve(1)
    weights, bias = correction.weights(slice(None))
    np.testing.assert_allclose(np.vstack([weights / 2, bias]), best, atol=0.02)


def test_linear_weights_are_split_moved_and_replaced():
    rng, ones = np.random.default_rng(0), np.ones(30, np.float32)

    def some(width):
        weights = (rng.normal(size=(30, width)) * (rng.random((30, width)) < 0.5)).astype("f")
        return LinearWeights.of([largest(weights, ones[:width], ones, 1000)], 30)

    one, other = some(1), some(2)
    expected = np.zeros((30, 4))
    expected[:, [3, 1]] = one.dense() * [-0.5, 0.5]
    wider = one.split().with_outputs(np.array([3, 1]), 4)
    np.testing.assert_allclose(wider.dense(), expected)
    expected[:, :2] = other.dense()
    np.testing.assert_allclose(wider.replacing(np.array([0, 1]), other).dense(), expected)
