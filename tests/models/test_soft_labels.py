"""Probabilities and votes as a text classifier's `y`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastmlp
from fastmlp import TextClassifier
from fastmlp.data._class_targets import ClassAnswers
from fastmlp.data._labels import read_labels
from fastmlp.data._targets import Targets

WORDS = ["apple", "river", "stone", "cloud"]
THREE = np.array([[0.7, 0.3, 0], [0.1, 0.6, 0.3], [0.4, 0, 0.6], [0.5, 0.1, 0.4]])
TWO = np.array([[0.9, 0.1], [0.5, 0.5], [0.3, 0.7], [0.1, 0.9]])
SEVERAL = np.array([[0.9, 0.7, 0], [0.5, 0.1, 0.2], [0.1, 0.8, 0.9], [0.2, 0.3, 0.1]])


def corpus(n=400, seed=0):
    """Return texts, and the number of the word that decides each one's answer."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 4
    return [f"{WORDS[k]} w{rng.integers(60)} v{rng.integers(60)}" for k in kinds], kinds


def model(**settings):
    return TextClassifier(random_state=0, word_ngrams=(1, 1), char_ngrams=None, **settings)


def learned(fitted):
    texts, kinds = corpus(200, seed=1)
    found = fitted.predict_proba(texts)
    return np.array([found[kinds == k].mean(axis=0) for k in range(4)])


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(
    ("table", "kind"), [(THREE, "auto"), (TWO, "auto"), (SEVERAL, "independent")]
)
def test_the_probabilities_are_learned(table, kind, linear):
    texts, kinds = corpus()
    fitted = model(soft_labels=kind, linear=linear).fit(texts, table[kinds])
    np.testing.assert_allclose(learned(fitted), table, atol=0.1)
    assert fitted.score(texts, table[kinds]) > 0.9


@pytest.mark.parametrize("names", ["ba", "cab"])
def test_one_hot_rows_are_hard_labels(names):
    texts, kinds = corpus()
    numbers, settings = kinds % len(names), {"class_weight": "balanced"}
    hard = model(**settings).fit(texts, [names[n] for n in numbers])
    frame = pd.DataFrame(np.eye(len(names))[numbers], columns=list(names))
    soft = model(soft_labels="exclusive", **settings).fit(texts, frame)
    assert soft.classes_.tolist() == sorted(names)
    assert np.array_equal(soft.predict_proba(texts), hard.predict_proba(texts))
    assert model().fit(texts, frame).predict(texts).shape == frame.shape


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.float16, list],
)
def test_every_form_of_a_matrix(form):
    labels = read_labels(form(THREE))
    assert (labels.form, labels.classes.tolist()) == ("single", [0, 1, 2])
    np.testing.assert_allclose(labels.values.toarray(), THREE, atol=1e-3)


def test_votes_rounding_and_a_single_column():
    for y, kind, expected in [
        ([[3, 1], [0, 2]], "exclusive", [[0.75, 0.25], [0, 1]]),
        ([[0.33, 0.33, 0.33]], "auto", [[1 / 3] * 3]),
        ([[0.3, 0.3, 0.3]], "auto", [[1 / 3] * 3]),
        ([0.25, 1], "exclusive", [[0.75, 0.25], [0, 1]]),
    ]:
        np.testing.assert_allclose(read_labels(y, soft_labels=kind).values.toarray(), expected)


@pytest.mark.parametrize(
    ("y", "kind", "message"),
    [
        ([[0.5, 0.5], [0.91, 0.72]], "auto", "row 1.*sum to 1.63.*soft_labels='independent'"),
        (np.array([[3, 1], [0, 2]]), "auto", "row 0.*soft_labels='exclusive'"),
        ([[3, 0, 0], [1, 2, 1]], "auto", "may hold labels, or votes"),
        ([[3, 2], [4, 1], [0, 5]], "auto", "may hold labels, or votes"),
        ([[0.5, 0.5], [np.nan, 1]], "auto", "row 1: nan is neither"),
        (pd.DataFrame({"a": [0.5, None], "b": [0.5, 1]}, dtype="Float64"), "auto", "row 1: nan"),
        ([[0.5, 0.5], [np.inf, 1]], "exclusive", "row 1: inf is neither"),
        ([[1.5, -0.5]], "auto", "row 0: -0.5 is neither"),
        ([[2, 1], [0, 0]], "exclusive", "row 1: every class has 0"),
        ([[0, 1], [2, 0]], "independent", "row 1: 2 is not a probability"),
        ([0.5, 1.5], "exclusive", "row 1: 1.5 is not a probability"),
        (pd.DataFrame(TWO, columns=["a", "a"]), "auto", "two columns of one name"),
        (TWO, True, "soft_labels must be"),
    ],
)
def test_bad_soft_labels(y, kind, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, soft_labels=kind)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 0, 2: 0.5}])
def test_class_weights_are_those_of_the_votes_as_rows(class_weight):
    votes = np.array([[3, 1, 0], [0, 4, 0], [2, 1, 1]])
    soft = ClassAnswers(votes, "y", np.ones(3), None, class_weight, None, "exclusive")
    found = soft.targets(soft.decoder())
    hard = ClassAnswers([0, 1, 2] * 3, "y", votes.ravel(), None, class_weight, None)
    expected = votes / 4 * hard.targets(hard.decoder()).weights.reshape(3, 3)
    np.testing.assert_allclose(found.values.toarray() * found.weights[:, None], expected, 1e-6)
    np.testing.assert_allclose(found.values.sum(axis=1), 1, 1e-6)


def test_any_class_of_a_tie_is_right():
    texts, kinds = corpus()
    fitted = model().fit(texts, kinds)
    ties = (np.eye(4)[kinds] + np.eye(4)[(kinds + 1) % 4]) / 2
    assert fitted.score(texts, ties) == 1
    assert fitted.score(texts, np.roll(ties, 1, axis=1)) == 0
    assert fitted.choose_min_confidence(texts, ties, precision=1) < 1


def test_validation_rows_are_matched_by_name():
    (texts, kinds), (others, their) = corpus(), corpus(100, seed=2)
    y, y_val = (pd.DataFrame(THREE[own], columns=list("cab")) for own in (kinds, their))
    fitted = model().fit(texts, y, X_val=others, y_val=y_val[list("bca")])
    np.testing.assert_allclose(learned(fitted), THREE[:, [1, 2, 0]], atol=0.1)
    hard = model().fit(texts, y, X_val=others, y_val=y_val.idxmax(axis=1))
    assert hard.score(others, y_val) == 1
    with pytest.raises(ValueError, match="columns without names"):
        fitted.score(others, THREE[their])


@pytest.mark.parametrize(
    ("table", "kind"), [(THREE, "auto"), (TWO, "auto"), (SEVERAL, "independent")]
)
def test_partial_fit_learns_probabilities(table, kind, tmp_path):
    texts, kinds = corpus()
    texts, first = np.array(texts), (kinds != 2) & (np.arange(400) < 300)
    model(soft_labels=kind).fit(texts[first], table[kinds[first]]).save(tmp_path / "model")
    fitted = fastmlp.load(tmp_path / "model").partial_fit(texts[~first], table[kinds[~first]])
    np.testing.assert_allclose(learned(fitted), table, atol=0.15)


def test_partial_fit_refuses_to_balance_soft_labels():
    texts, kinds = corpus()
    fitted = model(class_weight="balanced").fit(texts, THREE[kinds])
    with pytest.raises(ValueError, match="cannot balance soft labels"):
        fitted.partial_fit(texts, THREE[kinds])


def test_faint_preferences_are_not_taken_for_guessing():
    texts, kinds = corpus()
    y = 0.3 + 0.1 * THREE[kinds]
    assert model().fit(texts, y).score(texts, y) > 0.9


@pytest.mark.parametrize("head", ["softmax", "sigmoid"])
def test_drawn_labels_follow_the_probabilities(head):
    targets = Targets(head, 3, sparse.csr_array(THREE.astype(np.float32)))
    drawn = targets.drawn(np.arange(8000) % 4, np.random.default_rng(0))[0]
    drawn = np.eye(3)[drawn] if head == "softmax" else drawn
    np.testing.assert_allclose(drawn.reshape(-1, 4, 3).mean(axis=0), THREE, atol=0.04)


def test_sampled_outputs_learn_distributions():
    texts, kinds = corpus(800)
    table = np.hstack([0.9 * THREE, np.full((4, 597), 0.1 / 597)])
    # Dropout would hide the one word that matters, and so draw the answers to their mean.
    plain = model(linear=False, hidden_layer_sizes=[16], dropout=0, input_dropout=0)
    fitted = plain.fit(texts, table[kinds])
    np.testing.assert_allclose(learned(fitted), table, atol=0.15)


@pytest.mark.parametrize("n_classes", [5, 40])
def test_a_common_class_keeps_its_probability_beside_rare_ones(n_classes):
    rng, numbers = np.random.default_rng(0), np.arange(600) % n_classes
    texts = [f"class{n} w{rng.integers(50)} v{rng.integers(50)}" for n in [*numbers, *numbers]]
    table = 0.7 * np.eye(n_classes)[numbers]
    table[:, 0] += 0.3
    found = model().fit(texts[:600], table).predict_proba(texts[600:])
    assert found[numbers > 0, 0].mean() == pytest.approx(0.3, abs=0.1)
    assert np.mean(found.argmax(axis=1) == numbers) > 0.95
