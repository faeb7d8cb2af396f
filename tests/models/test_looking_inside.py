"""The hidden activations, decision function and word vectors of text models and taggers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.exceptions import NotFittedError

import fastmlp
from fastmlp import Predictor, TextClassifier, TextRegressor, WindowTagger
from fastmlp._native.grams import Texts
from fastmlp.inference import _tag_predictor, _text_predictor
from tests.support import released_files as released
from tests.support.made_up_texts import topical
from tests.support.paths import SAVED

pytestmark = pytest.mark.filterwarnings("ignore:the model .* no better than guessing")

TEXTS, Y = topical(300, 0, n_classes=3, signal=0.6)
NEW = [*topical(120, 1, n_classes=3)[0], "", "жук"]
WORDS = sorted({word for text in TEXTS for word in text.split()})
SENTENCES = [text.split() for text in TEXTS[:100]]
TAGS = [["early" if word < "n" else "late" for word in words] for words in SENTENCES]
ANSWERS = {
    "two": [label == 0 for label in Y],
    "three": Y,
    "labels": np.column_stack([np.equal(Y, 0), np.less(Y, 2)]).astype(int),
}


@cache
def text_model(features="tfidf", answers="three"):
    model = TextClassifier(features, hidden_layer_sizes=(12, 7), max_iter=12, random_state=0)
    return model.fit(TEXTS, ANSWERS[answers])


@cache
def tagger():
    return WindowTagger(hidden_layer_sizes=(12, 7), max_iter=8, random_state=0).fit(SENTENCES, TAGS)


def by_numpy(model, entries, n_rows, dense=None):
    """Return the output of each layer but the last, and the first one's sums."""
    network, x, outputs = model.predictor_.model.network, dense, []
    for n, layer in enumerate(network.design.layers[:-1]):
        sums = (
            np.zeros((n_rows, layer.width)) if x is None else x @ network.parameters[f"weights{n}"]
        )
        for table, (starts, ids, values) in zip(network.design.lookups, entries, strict=True):
            if table.layer == n:
                values = np.ones(len(ids)) if values is None else values
                starts = np.arange(len(ids) + 1) if starts is None else starts
                bags = sparse.csr_array((values, ids, starts), (len(starts) - 1, table.n_rows))
                rows = (bags @ network.table(table)).reshape(n_rows, -1)
                sums[:, table.offset : table.offset + rows.shape[1]] += rows
        x = np.maximum(sums + network.parameters[f"bias{n}"], 0) if layer.bias else sums
        outputs.append((x, sums))
    return [x for x, _ in outputs], outputs[0][1]


def texts_by_numpy(model, texts):
    featurizer = model.predictor_.model.featurizer
    dense = featurizer.pool.vectors(texts) if featurizer.pool else None
    return by_numpy(model, featurizer.entries(Texts.of(texts)), len(texts), dense)


def sentences_by_numpy(model, sentences):
    entries = model.predictor_.model.featurizer.entries(model.predictor_.model.read(sentences, {}))
    return by_numpy(model, entries, sum(map(len, sentences)))


def assert_decisions_agree(model, texts):
    found, probabilities = model.decision_function(texts), model.predict_proba(texts)
    if (threshold := getattr(model, "threshold_", None)) is not None:
        np.testing.assert_allclose(special.expit(found), probabilities)
        if isinstance(predicted := model.predict(texts), np.ndarray):
            assert (predicted >= (found >= special.logit(threshold))).all()
    elif len(model.classes_) == 2:
        assert found.shape == (len(texts),)
        np.testing.assert_allclose(special.expit(found), probabilities[:, 1])
        np.testing.assert_array_equal(model.classes_[(found > 0) * 1], model.predict(texts))
    else:
        np.testing.assert_allclose(np.exp(found), probabilities)
        np.testing.assert_array_equal(model.classes_[found.argmax(axis=1)], model.predict(texts))


@pytest.mark.parametrize("answers", ANSWERS)
def test_decisions_agree_with_predictions(answers):
    assert_decisions_agree(model := text_model("tfidf", answers), NEW)
    assert model.decision_function([]).shape == (0, *model.decision_function(NEW).shape[1:])


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
def test_a_text_models_activations_are_those_of_its_weights(features, monkeypatch):
    model = text_model(features)
    expected, _ = texts_by_numpy(model, NEW)
    np.testing.assert_allclose(model.hidden_activations(NEW, 0), expected[-2], atol=1e-5)
    whole = model.hidden_activations(NEW)
    np.testing.assert_allclose(whole, expected[-1], atol=1e-5)
    assert model.hidden_activations([]).shape == (0, 7)
    monkeypatch.setattr(_text_predictor, "_TEXTS_AT_ONCE", 50)
    monkeypatch.setattr(_text_predictor, "_SLICE_BYTES", 500)
    (served := model.predictor_).n_jobs = 2
    np.testing.assert_array_equal(served.hidden_activations(pd.Series(NEW)), whole)


def test_they_follow_the_model_through_its_life(tmp_path):
    text_model().save(tmp_path / "m")
    model = fastmlp.load(tmp_path / "m").partial_fit(["parcel delayed"] * 4, [3] * 4)
    for _ in "continued", "compressed":
        assert_decisions_agree(model, NEW)
        expected, _ = texts_by_numpy(model, NEW)
        model.save(tmp_path / "again")
        served = Predictor.load(tmp_path / "again", mmap="r")
        np.testing.assert_allclose(served.hidden_activations(NEW), expected[-1], atol=1e-5)
        np.testing.assert_array_equal(served.decision_function(NEW), model.decision_function(NEW))
        del served
        model.compress(0.05)


def test_columns_count_in_activations_but_not_in_word_vectors():
    frame = pd.DataFrame({"text": TEXTS, "size": np.arange(300) % 2})
    model = TextRegressor(max_iter=3, random_state=0).fit(frame, frame["size"] + 0.5 * np.array(Y))
    first, second = model.hidden_activations([{"text": TEXTS[0], "size": n} for n in (0, 1)])
    assert not np.allclose(first, second)
    assert model.word_vectors([WORDS[0], "жук"]).index_to_key == WORDS[:1]


def test_a_taggers_activations_are_those_of_its_weights(monkeypatch):
    monkeypatch.setattr(_tag_predictor, "_TOKENS_AT_ONCE", 15)
    sentences = [[], *(text.split() for text in NEW[:5]), WORDS[:40], []]
    expected, _ = sentences_by_numpy(tagger(), sentences)
    for layer in 0, 1:
        found = tagger().hidden_activations(sentences, layer)
        assert list(map(len, found)) == list(map(len, sentences))
        np.testing.assert_allclose(np.vstack(found), expected[1 + layer], atol=1e-5)
    assert tagger().hidden_activations([]) == []


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
def test_a_words_neighbours_are_words_of_its_class(features):
    counts = np.zeros((len(WORDS), 3))
    for text, label in zip(TEXTS, Y, strict=True):
        counts[np.searchsorted(WORDS, text.split()), label] += 1
    classes = {w: row.argmax() for w, row in zip(WORDS, counts, strict=True) if row.max() >= 10}
    vectors = text_model(features).word_vectors(classes)
    assert vectors.index_to_key == list(classes)
    np.testing.assert_allclose(
        vectors.vectors, texts_by_numpy(text_model(features), list(classes))[1], atol=1e-5
    )
    hits = [classes[vectors.most_similar(word, topn=1)[0][0]] == classes[word] for word in classes]
    assert np.mean(hits) > 0.9


def test_keys_are_as_given_and_unknown_words_are_left_out():
    known, unseen = SENTENCES[0][0], SENTENCES[0][0] + "s"
    given = ["жук", known.upper(), known, "", unseen, known, TEXTS[0]]
    subwords, whole, tokens = (
        model.word_vectors(iter(given))
        for model in (text_model(), text_model("embeddings"), tagger())
    )
    assert subwords.index_to_key == [known.upper(), known, unseen, TEXTS[0]]
    assert whole.index_to_key == [known.upper(), known, TEXTS[0]]
    assert tokens.index_to_key == [known.upper(), known]
    np.testing.assert_array_equal(subwords[known], subwords[known.upper()])
    mean = text_model("embeddings").word_vectors(SENTENCES[0])[SENTENCES[0]].mean(axis=0)
    np.testing.assert_allclose(whole[TEXTS[0]], mean, atol=1e-6)
    assert len(tagger().word_vectors([])) == len(text_model().word_vectors([])) == 0


@pytest.mark.parametrize("has_features", [False, True])
def test_a_taggers_vector_is_what_its_window_holds_for_the_word(has_features):
    pretrained = fastmlp.KeyedVectors(5)
    pretrained.add_vectors(["unseen", WORDS[0]], np.arange(10).reshape(2, 5) + 1)
    convert = released.with_features if has_features else list
    model = WindowTagger(0, vector_size=6, embeddings=pretrained, max_iter=1, random_state=0)
    words = [*SENTENCES[0][:1], "unseen"]
    vectors = model.fit(convert(SENTENCES), TAGS).word_vectors([*words, "unknown"])
    assert vectors.index_to_key == words
    expected = sentences_by_numpy(model, convert([words]))[1][:, : 6 + 32 + 5]
    np.testing.assert_allclose(vectors.vectors, expected, atol=1e-6)


def test_a_taggers_vector_does_not_depend_on_the_width_of_its_window():
    window = sentences_by_numpy(tagger(), [SENTENCES[0][:1]])[1][0]
    middle = np.append(window[:240].reshape(5, 48)[2], window[240:].reshape(5, 32)[2])
    np.testing.assert_allclose(tagger().word_vectors(SENTENCES[0]).vectors[0], middle, atol=1e-6)


@pytest.mark.parametrize(
    "path",
    sorted(
        path
        for pattern in ("textclassifier*", "textregressor*", "*tagger*", "*grams-2")
        for path in SAVED.rglob(f"{pattern}.model")
        if "unfitted" not in path.name
    ),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_released_models_can_be_looked_into(path):
    model, texts = fastmlp.load(path), released.QUESTIONS
    if getattr(model, "origin_", {}).get("numeric"):
        assert len(model.hidden_activations(released.with_columns(texts))) == len(texts)
    elif isinstance(model, WindowTagger):
        sentences = [text.split() for text in texts]
        if model.predictor_.model.featurizer.features:
            sentences = released.with_features(sentences)
        found = np.vstack(model.hidden_activations(sentences))
        np.testing.assert_allclose(found, sentences_by_numpy(model, sentences)[0][-1], atol=1e-4)
    else:
        found = model.hidden_activations(texts)
        np.testing.assert_allclose(found, texts_by_numpy(model, texts)[0][-1], atol=1e-4)
        if isinstance(model, TextClassifier):
            assert_decisions_agree(model, texts)
    assert len(model.word_vectors(["card", "money", "the", "in", "York", "Ada", "met"]))


def test_what_cannot_be_shown_is_an_error():
    with pytest.raises(NotFittedError):
        TextClassifier().word_vectors(["card"])
    with pytest.raises(TypeError, match="words must be a list"):
        tagger().word_vectors("card")
    with pytest.raises(ValueError, match="row 1 of words is None"):
        text_model().word_vectors(["card", None])
    for model in text_model("embeddings"), tagger():
        with pytest.raises(ValueError, match="model's 2 hidden"):
            model.hidden_activations([], 2)
    for features in "tfidf", "embeddings":
        linear = TextRegressor(features, hidden_layer_sizes=(), max_iter=1).fit(TEXTS[:30], Y[:30])
        with pytest.raises(ValueError, match="no hidden layer"):
            linear.hidden_activations(NEW)
        if features == "tfidf":
            with pytest.raises(ValueError, match="no hidden layer"):
                linear.word_vectors(WORDS)
    assert linear.word_vectors(WORDS).vector_size == 100
    assert not hasattr(linear, "decision_function")
    with pytest.raises(AttributeError, match="TextRegressor, which has no decision_function"):
        linear.predictor_.decision_function(NEW)
