"""The estimators and text models at the top of tests/saved, which have no answers.json."""

import json

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

import fastmlp
from fastmlp import TextEncoder, TfidfVectorizer, WindowTagger
from tests.estimators.test_estimator_files import outputs
from tests.support.paths import SAVED
from tests.support.released_files import opened

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

# The estimators on matrices were fitted on these rows.
X = np.arange(60).reshape(20, 3) % 7 / 7
Y = np.arange(20) % 3
ESTIMATORS = [
    "MLPClassifier",
    "MLPRegressor",
    "LogisticRegression",
    "Perceptron",
    "MultinomialNB",
    "BernoulliNB",
]


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("suffix", [".model", ".pickle"])
def test_released_estimators_open(name, suffix):
    loaded = opened(SAVED / f"{name.lower()}-1{suffix}")
    expected = np.load(SAVED / "estimator-outputs-1.npz")[name]
    np.testing.assert_allclose(outputs(loaded, X), expected, atol=1e-5)
    getattr(loaded, "partial_fit", loaded.fit)(sparse.csr_array(X), Y)


@pytest.mark.parametrize("name", ["tfidf-1.model", "tfidf-1.pickle"])
def test_a_released_vectorizer_opens(name):
    loaded = opened(SAVED / name)
    assert loaded.vocabulary_ == {"café": 0, "the": 1, "the café": 2}
    rare = 1 + np.log(3 / 2)
    np.testing.assert_allclose(loaded.transform(["The the CAFÉ"]).toarray(), [[rare, 2, rare]])


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
def test_released_counters_and_transformers_open(suffix):
    steps = [opened(SAVED / f"{name}-1{suffix}") for name in ("counts", "transformer")]
    found = make_pipeline(*steps).transform(["the the dog"])
    expected = TfidfVectorizer().fit(["the café", "the dog the"]).transform(["the the dog"])
    assert (type(found), found.dtype) == (type(expected), expected.dtype)
    np.testing.assert_allclose(found.toarray(), expected.toarray(), rtol=1e-6)


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.parametrize("version", [1, 2])
def test_released_text_models_open(version, suffix):
    texts = ["Lost my café card", "send 50 abroad"]
    expected = np.load(SAVED / f"text-outputs-{version}.npz")
    classifier = opened(SAVED / f"textclassifier-{version}{suffix}")
    regressor = opened(SAVED / f"textregressor-{version}{suffix}")
    tagger = opened(SAVED / f"windowtagger-{version}{suffix}")
    assert classifier.predict(texts) == [["card"], ["transfer"]]
    np.testing.assert_allclose(classifier.predict_proba(texts), expected["classifier"], atol=1e-5)
    np.testing.assert_allclose(regressor.predict(texts), expected["regressor"], 1e-5)
    assert tagger.extract("we met Zoë Lane") == [("Zoë Lane", "PER", 7, 15)]
    scores = next(tagger._predictor.decodings([["We", "met", "Chloë", "in", "1999"]], 1)).scores
    np.testing.assert_allclose(scores, expected["tagger"], atol=1e-4)


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.parametrize("name", ["grams", "pooled-grams", "compressed"])
def test_released_models_of_hashed_ngrams_open(name, suffix):
    path, texts = SAVED / f"{name}-2{suffix}", ["Lost my café card", "send 5 € abroad"]
    model = opened(path)
    expected = np.load(SAVED / "grams-outputs-2.npz")[name]
    np.testing.assert_allclose(outputs(model, texts), expected, atol=1e-5)
    if name != "compressed":
        model.partial_fit(texts, model.predict(texts))
        np.testing.assert_allclose(outputs(model, texts), expected, atol=0.3)


@pytest.mark.parametrize("suffix", [".model", ".pickle"])
@pytest.mark.parametrize("name", ["table-classifier", "textencoder", "word-encoder", "crf-tagger"])
def test_released_models_with_tables_open(name, suffix):
    path, texts = (SAVED / f"{name}-2{suffix}", ["my café van", "Refunding 5"])
    model = opened(path)
    if isinstance(model, WindowTagger):
        found = np.vstack(model.predict_proba([text.split() for text in texts]))
    else:
        found = (
            model.encode(texts) if isinstance(model, TextEncoder) else model.predict_proba(texts)
        )
    np.testing.assert_allclose(
        found, np.load(path.with_name("table-outputs-2.npz"))[name], atol=1e-5
    )


def test_a_model_of_format_1_compresses(tmp_path):
    model = fastmlp.load(SAVED / "textclassifier-1.model")
    model.save(path := tmp_path / "m")
    model.compress(size := 0.93 * path.stat().st_size / 1e6).save(path)
    assert path.stat().st_size <= size * 1e6
    assert fastmlp.load(path).predict(["Lost my card", "send 50 abroad"]) == [
        ["card"],
        ["transfer"],
    ]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.model")), ids=lambda path: path.stem)
def test_info_describes_any_saved_file(run, path):
    facts = json.loads(run("info", path, "--json")[1])
    assert facts["format_version"] == int(path.stem[-1])
    assert facts["bytes"] == path.stat().st_size
    assert facts["class"] in run("info", path)[1]
    assert len(facts) > 3
