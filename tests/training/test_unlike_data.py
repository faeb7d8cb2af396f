"""With no settings, text models are right on data of unusual shapes."""

import base64
import pickle
import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

import fastmlp
from fastmlp import TextClassifier, TextRegressor
from fastmlp.training.inputs import _text_inputs
from tests.support.made_up_texts import made_up_words, topical

may_guess = pytest.mark.filterwarnings("ignore:the model .* no better than guessing")


def classifier(**options):
    return TextClassifier(random_state=0, **options)


def test_many_classes_of_two_texts():
    rng, n_classes = random.Random(0), 600
    own, common = [made_up_words(3, rng) for _ in range(n_classes)], made_up_words(300, rng)

    def texts():
        return [" ".join(rng.sample(words, 2) + rng.sample(common, 6)) for words in own]

    model = classifier().fit(texts() + texts(), [*range(n_classes)] * 2)
    assert model.score(texts(), range(n_classes)) > 0.95


@pytest.mark.parametrize(("n_shops", "repeats"), [(600, 10), (600, 2), (40, 30)])
@pytest.mark.parametrize("options", [{}, {"linear": False}], ids=str)
def test_recurring_names_are_learned_though_new_ones_cannot_be_predicted(n_shops, repeats, options):
    shops, y = [f"shop{n}" for n in range(n_shops)], random.Random(0).choices("abcde", k=n_shops)
    model = classifier(**options).fit(shops * repeats, y * repeats)
    assert model.score(shops, y) > 0.97
    assert np.median(model.predict_proba(shops).max(axis=1)) > 0.8


def test_recurring_names_keep_their_numbers():
    shops, y = [f"shop{n}" for n in range(600)], np.random.default_rng(0).normal(size=600)
    assert TextRegressor(random_state=0).fit(shops * 10, np.tile(y, 10)).score(shops, y) > 0.97


@may_guess
def test_calibration_on_noise_changes_no_answer():
    names, y = made_up_words(1600, random.Random(0)), random.Random(1).choices("abcde", k=800)
    model = classifier().fit(names[:800], y)
    assert model.score(names[:800], y) > 0.97
    assert model.predict_proba(names[800:]).max(axis=1).mean() < 0.3


def test_rare_words_are_known_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(_text_inputs, "_SAMPLE_BYTES", 30_000)
    texts, y = topical(3000, 0, signal=0)
    deciding = made_up_words(1000, random.Random(9))
    texts = [f"{text} {word}" for text, word in zip(texts, deciding * 3, strict=True)]
    assert classifier(char_ngrams=None).fit(texts, y).score(deciding, y[:1000]) > 0.97


@pytest.mark.parametrize(
    "odd",
    [
        [base64.b64encode(random.Random(0).randbytes(1_000_000)).decode()],
        [""] * 50_000,
        ["N/A"] * 9000,
    ],
    ids=["base64", "empty", "placeholder"],
)
def test_odd_rows_change_little(odd):
    (texts, y), new = topical(600, 0, signal=0.2), topical(2000, 1, signal=0.2)
    clean = classifier().fit(texts, y).score(*new)
    assert classifier().fit(texts + odd, y + [0] * len(odd)).score(*new) > clean - 0.03 > 0.7


@pytest.mark.parametrize(
    "change",
    [str.upper, str.title, lambda text: text.replace(" ", "\n")],
    ids=["upper", "title", "lines"],
)
@pytest.mark.parametrize("n_texts", [30, 400])
def test_classes_that_differ_only_in_form(change, n_texts):
    def rows(count, seed):
        texts, y = topical(count, seed, signal=0)
        return [change(text) if label else text for text, label in zip(texts, y, strict=True)], y

    model = classifier().fit(*rows(n_texts, 0))
    assert pickle.loads(pickle.dumps(model)).score(*rows(200, 1)) > 0.9
    assert model.settings_["lowercase"] is False


def test_the_same_words_in_another_case_are_other_classes():
    texts, y = ["US", "us", "Apple", "apple"], ["country", "pronoun", "firm", "fruit"]
    assert classifier().fit(texts * 10, y * 10).predict(texts).tolist() == y


@may_guess
@pytest.mark.parametrize("n_texts", [60, 190, 600])
@pytest.mark.parametrize("options", [{}, {"features": "embeddings"}], ids=str)
def test_confidence_is_the_accuracy_at_any_size(n_texts, options):
    (new, truth), gaps = topical(2000, 99, 3, signal=0.15), []
    for seed in range(4):
        model = TextClassifier(random_state=seed, **options).fit(*topical(n_texts, seed, 3, 0.15))
        gaps.append(model.predict_proba(new).max(axis=1).mean() - model.score(new, truth))
    assert abs(np.mean(gaps)) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_regressor_on_few_noisy_pages_is_as_good_as_ridge(seed):
    def pages(count, seed):
        texts, y = topical(count, seed, signal=0.05, length=150)
        return texts, y + np.random.default_rng(seed).normal(0, 0.6, count)

    training, new = pages(400, seed), pages(1500, 9)
    ridge = make_pipeline(TfidfVectorizer(sublinear_tf=True), Ridge()).fit(*training)
    assert TextRegressor(random_state=seed).fit(*training).score(*new) > ridge.score(*new) - 0.01


def test_a_row_without_weight_is_as_if_absent():
    texts, y = topical(300, 0)
    plain = TextRegressor(random_state=0).fit(texts, y)
    more = TextRegressor(random_state=0).fit([*texts, "a"], [*y, 2**63], [1] * 300 + [0])
    np.testing.assert_allclose(more.predict(texts), plain.predict(texts), atol=0.02)


def tagged(n_texts, seed):
    """Return texts and a column for each of 40 labels, most of which are rare."""
    words, rng = made_up_words(400, random.Random(0)), np.random.default_rng(seed)
    marks = rng.random((n_texts, 40)) < 0.5 / np.arange(1, 41)
    marks[~marks.any(axis=1), 0] = True
    cues = [[3 * label + rng.integers(3) for label in np.flatnonzero(row)] for row in marks]
    rows = [
        [*(cue for cue in own if rng.random() < 0.8), *rng.integers(400, size=8)] for own in cues
    ]
    return [" ".join(words[n] for n in row) for row in rows], marks.astype(int)


@pytest.fixture(scope="module")
def tagger():
    return classifier().fit(*tagged(2500, 0))


def test_balanced_labels_raise_macro_f1_and_keep_micro_f1(tagger):
    new, truth = tagged(3000, 1)
    balanced = classifier(class_weight="balanced").fit(*tagged(2500, 0))
    micro, macro = (
        [f1_score(truth, model.predict(new), average=kind) for model in (tagger, balanced)]
        for kind in ("micro", "macro")
    )
    assert macro[1] > macro[0]
    assert micro[1] > micro[0] - 0.03


def test_a_low_minimum_finds_more_labels(tagger):
    new, truth = tagged(1000, 1)
    least = tagger.choose_min_confidence(new, truth, recall=0.9)
    recalls = [tagger.predict(new, min_confidence=own)[truth > 0].mean() for own in (None, least)]
    assert recalls[0] < 0.8
    assert recalls[1] == pytest.approx(0.9, abs=0.01)


def test_thresholds_for_each_label_are_given_and_saved(tagger, tmp_path):
    new, model = tagged(300, 1)[0], pickle.loads(pickle.dumps(tagger))
    model.threshold_ = {3: 0.002}
    model.save(tmp_path / "m")
    given = fastmlp.load(tmp_path / "m").predict(new)
    np.testing.assert_array_equal(given[:, 3], model.predict_proba(new)[:, 3] >= 0.002)
    assert given[:, 3].sum() > tagger.predict(new)[:, 3].sum()


def test_each_class_can_have_its_own_minimum():
    model, (new, truth) = classifier().fit(*topical(900, 0, 3, 0.15)), topical(3000, 1, 3, 0.15)
    least = model.choose_min_confidence(new, truth, precision=0.9, per_class=True)
    given = model.predict(new, min_confidence=least)
    for label in range(3):
        assert np.mean(np.array(truth)[given == label] == label) == pytest.approx(0.9, abs=0.01)


def test_sparse_linear_weights_are_saved_mapped_and_compressed(tmp_path):
    model, (new, truth) = classifier().fit(*topical(1500, 0, 50, 0.5)), topical(1000, 1, 50, 0.5)
    assert model.predictor_.model.linear is not None
    model.save(tmp_path / "m")
    served = fastmlp.Predictor.load(tmp_path / "m", mmap="r")
    np.testing.assert_array_equal(served.predict_proba(new), model.predict_proba(new))
    accuracy, size = model.score(new, truth), (tmp_path / "m").stat().st_size
    model.compress(size / 4e6).save(tmp_path / "small")
    assert (tmp_path / "small").stat().st_size <= size / 4
    assert fastmlp.load(tmp_path / "small").score(new, truth) > accuracy - 0.03 > 0.8
