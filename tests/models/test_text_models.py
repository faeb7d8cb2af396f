import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import fastmlp
from fastmlp import TextClassifier, TextRegressor, Word2Vec
from fastmlp.inference import _text_predictor
from fastmlp.network import _training
from fastmlp.training.inputs import _text_inputs

NEW = ["refund my invoice", "my password is locked", "the parcel is delayed"]
TOPICS = ["billing", "login", "shipping"]


@pytest.fixture(scope="module")
def model(tickets):
    return TextClassifier(random_state=0).fit(*tickets)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hidden_layer_sizes": (), "char_ngrams": None, "refit": False},
        {"hidden_layer_sizes": (8, 8), "word_ngrams": None, "early_stopping": False, "n_jobs": 2},
        {"features": "embeddings", "vector_size": 9},
        {"features": "embeddings", "pooling": "sum", "word_ngrams": (1, 2), "alpha": 0.01},
    ],
    ids=str,
)
def test_it_learns(tickets, options):
    assert TextClassifier(random_state=0, **options).fit(*tickets).predict(NEW).tolist() == TOPICS


def test_probabilities_top_k_and_any_batching_agree(model, tickets, monkeypatch):
    texts = [*tickets[0], "", "未知"]
    shares = model.predict_proba(texts)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert model.predict_top_k(texts[:1], 9)[0] == sorted(
        zip(TOPICS, shares[0], strict=True), key=lambda p: -p[1]
    )
    monkeypatch.setattr(_text_predictor, "_TEXTS_AT_ONCE", 7)
    assert np.array_equal(model.predict_proba(iter(texts)), shares)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(np.vstack(list(pool.map(model.predict_proba, zip(texts)))), shares)
    assert model.predict([]).shape == (0,)


def test_random_labels_give_no_confidence():
    rng = np.random.default_rng(0)
    texts, y = (
        [" ".join(f"w{n}" for n in row) for row in rng.integers(3000, size=(2000, 8))],
        rng.random(2000) < 0.2,
    )
    with pytest.warns(UserWarning, match="no better than guessing, on 488 validation texts"):
        model = TextClassifier(random_state=0).fit(texts[:1500], y[:1500])
    assert (
        log_loss(y[1500:], model.predict_proba(texts[1500:]))
        < log_loss(y[1500:], np.full(500, 0.2)) + 0.02
    )


def test_weights_shift_the_answer():
    texts, y = ["same words"] * 90 + ["other thing"] * 10, ["a"] * 60 + ["b"] * 30 + ["a"] * 10
    assert TextClassifier(random_state=0).fit(texts, y).predict(texts[:1]) == ["a"]
    assert TextClassifier(class_weight={"b": 9}, random_state=0).fit(texts, y).predict(
        texts[:1]
    ) == ["b"]
    assert TextClassifier(random_state=0).fit(texts, y, np.arange(100) > 55).predict(texts[:1]) == [
        "b"
    ]


def test_several_labels_come_back_in_the_form_given(tickets):
    texts = [f"{a} {b}" for a, b in zip(tickets[0], tickets[0][::-1], strict=True)] + ["hello"] * 20
    lists = [sorted({a, b}) for a, b in zip(tickets[1], tickets[1][::-1], strict=True)] + [[]] * 20
    matrix = np.array([[topic in own for topic in TOPICS] for own in lists], int)
    new = ["refund my invoice please the parcel is delayed again", "hello"]
    model = TextClassifier(random_state=0).fit(texts, lists)
    assert list(map(sorted, model.predict(new))) == [["billing", "shipping"], []]
    assert model.score(texts, lists) > 0.97
    for y in (matrix, matrix.tolist(), sparse.csr_array(matrix), pd.DataFrame(matrix)):
        assert model.fit(texts, y).predict(new).tolist() == [[1, 0, 1], [0, 0, 0]]
        assert model.score(texts, y) > 0.97


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
def test_prices_in_the_millions_train_as_ratings_do(tickets, features):
    ratings = np.array(
        [
            TOPICS.index(label) + 0.5 * ("today" in text)
            for text, label in zip(*tickets, strict=True)
        ]
    )
    small, large = (
        TextRegressor(features, random_state=0).fit(tickets[0], y)
        for y in (ratings, 3e6 * ratings + 1e9)
    )
    assert small.score(tickets[0], ratings) > 0.9
    np.testing.assert_allclose((large.predict(NEW) - 1e9) / 3e6, small.predict(NEW), atol=1e-3)
    both = TextRegressor(features, random_state=0).fit(
        tickets[0], [[f"{r}".replace(".", ","), 7] for r in ratings]
    )
    np.testing.assert_allclose(both.predict(NEW), [[0, 7], [1, 7], [2, 7]], atol=0.5)
    assert small.explain("hello the parcel")[0][0] == "parcel"


def test_explain_gives_each_word_its_effect(model, monkeypatch):
    text = "Hello, please REFUND the parcel; refund it"
    effects = dict(model.explain(text))
    assert max(effects, key=effects.get) == "refund"
    assert effects["parcel"] < 0 < dict(model.explain(text, "shipping"))["parcel"]
    whole, without = model.predict_proba([text, text.replace("parcel", "")])[:, 0]
    assert effects["parcel"] == pytest.approx(np.log(whole / (1 - whole) * (1 - without) / without))
    monkeypatch.setattr(_text_predictor, "_EXPLAIN_CHARACTERS", 1)
    assert {word for word, _ in model.explain(text, top=2)} == {"refund", "parcel"}
    assert model.explain("") == []


@pytest.mark.parametrize("frozen", [False, True])
def test_pretrained_vectors_carry_over_to_unseen_words(sentences, frozen, tmp_path):
    vectors = Word2Vec(sentences, vector_size=12, sg=1, sample=0, workers=1).wv
    vectors.save_word2vec_format(tmp_path / "v.txt")
    before = vectors.vectors.copy()
    seen, unseen = (
        [f"{t}{n} {t}{n + 1}" for t in "abcd" for n in part] for part in (range(10), range(12, 22))
    )
    labels, found = [text[0] for text in seen], []
    for given in (vectors, tmp_path / "v.txt"):
        model = TextClassifier(
            "embeddings", embeddings=given, freeze_embeddings=frozen, random_state=0
        )
        model.fit(seen, labels).save(tmp_path / "m")
        assert fastmlp.load(tmp_path / "m").score(unseen, labels) > 0.9
        found.append(model._predictor.network.parameters["word_vectors"])
    longer = (
        model.set_params(max_iter=3).fit(seen, labels)._predictor.network.parameters["word_vectors"]
    )
    assert np.array_equal(*found)
    assert np.array_equal(longer, found[0]) == frozen
    assert np.array_equal(vectors.vectors, before)
    model.set_params(embeddings=vectors).save(tmp_path / "m")
    with pytest.raises(ValueError, match="set embeddings= again"):
        fastmlp.load(tmp_path / "m").fit(seen, labels)


def test_scripts_without_spaces_and_texts_without_words():
    for texts in (
        ["我喜欢这部电影", "非常喜欢", "我讨厌这部电影", "非常讨厌"],
        ["👍", "👍 !", "👎", "👎 !"],
    ):
        assert TextClassifier(random_state=0).fit(texts, [1, 1, 0, 0]).predict(texts).tolist() == [
            1,
            1,
            0,
            0,
        ]


def test_embeddings_of_a_script_without_spaces():
    texts = ["我的卡丢了", "我要转账给他", "卡被偷了", "转账手续费"] * 20
    model = TextClassifier("embeddings", random_state=0).fit(texts, list("ctct") * 20)
    assert model.predict(["我的卡", "转账"]).tolist() == ["c", "t"]


def test_prices_are_never_negative(tickets):
    prices = [10 ** (2 * TOPICS.index(label)) for label in tickets[1]]
    assert TextRegressor(random_state=0).fit(tickets[0], prices).predict(tickets[0]).min() >= 1


def test_size_is_bounded(tickets, monkeypatch):
    assert TextClassifier(max_features=50).fit(*tickets).n_terms_ == 50
    monkeypatch.setattr(_text_inputs, "_NGRAM_BYTES", 21_000)
    parameters = TextClassifier().fit(*tickets)._predictor.network.with_bits(32).parameters
    assert 17_000 < sum(array.nbytes for array in parameters.values()) < 32_000


@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_it_is_a_scikit_learn_estimator_that_saves(model, tickets, tmp_path):
    search = GridSearchCV(
        TextClassifier(max_iter=3, linear=False, random_state=0),
        {"learning_rate_init": [1e-9, 0.1]},
        cv=2,
    )
    assert (
        search.fit(pd.Series(tickets[0]), pd.Series(tickets[1])).best_params_["learning_rate_init"]
        == 0.1
    )
    model.save(tmp_path / "m")
    for copy in (
        fastmlp.load(tmp_path / "m"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(*tickets),
    ):
        assert np.array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))
        assert copy.validation_loss_curve_ == model.validation_loss_curve_
    with pytest.raises(NotFittedError):
        clone(model).predict(NEW)


@pytest.mark.parametrize(
    ("model", "texts", "y", "message"),
    [
        (TextClassifier(), "one text", "a", "must be a list"),
        (TextClassifier(), pd.DataFrame({"text": NEW, "n": b"1"}), TOPICS, "which is not text"),
        (TextClassifier(), ["aa", None], [0, 1], "text in row 1 is None"),
        (TextClassifier(), ["aa", "bb"], [0], "2 texts and 1 targets"),
        (TextClassifier(), [], [], "0 texts"),
        (TextClassifier(), ["aa", "bb"], ["x", "x"], "one class"),
        (TextClassifier(), ["aa", "bb"], ["x", np.nan], "nan in row 1"),
        (TextClassifier(), ["aa", "bb"], ["x", 1], "1 in row 1"),
        (TextClassifier(), ["aa", "bb"], [0.5, 1.7], "continuous"),
        (TextClassifier(), ["aa", "bb"], [[], []], "no text has a label"),
        (TextClassifier(), ["aa", "bb"], [["x"], "y"], "row 1"),
        (TextClassifier(), ["", " "], [0, 1], "no words"),
        (TextClassifier(embeddings=5), NEW, TOPICS, "KeyedVectors, a path or a model's name"),
        (TextClassifier(freeze_embeddings=True), NEW, TOPICS, "needs pretrained"),
        (TextClassifier(pooling="sum"), NEW, TOPICS, "features='embeddings'"),
        (TextClassifier(word_ngrams=(2, 1)), NEW, TOPICS, "word_ngrams"),
        (TextClassifier(learning_rate_init=1e6), NEW, TOPICS, "diverged"),
        (TextRegressor(), NEW, [1, np.inf, 2], "infinity in row 1"),
        (TextRegressor(), NEW, ["1", "2", "n/a"], "row 2: 'n/a'"),
        (TextRegressor(), NEW, ["1,250", "2", "3"], "could be 1250 or 1.25"),
        (TextRegressor(), NEW, [4, 4, 4], "same target"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(model, texts, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(texts, y)


def test_an_interrupted_fit_keeps_the_model(tickets, monkeypatch):
    model = TextClassifier(random_state=0).fit(*tickets)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(_training, "run_slices", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(NEW, [1, 2, 3])
    assert model.predict(NEW).tolist() == TOPICS
