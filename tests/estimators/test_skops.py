"""Saving with skops, which MLflow uses in place of pickle."""

import numpy as np
import pytest
import skops.io
from sklearn.pipeline import make_pipeline

import fastmlp
from fastmlp import CountVectorizer, LogisticRegression, TfidfVectorizer

PUBLIC = {f"fastmlp.{name}" for name in fastmlp.__all__}


def saved_and_loaded(model):
    data = skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=data)
    # Users must list these types, and a saved file breaks if one of them moves.
    assert {name for name in trusted if name.startswith("fastmlp")} <= PUBLIC
    return skops.io.loads(data, trusted=trusted)


@pytest.mark.parametrize(
    "steps",
    [
        [TfidfVectorizer(ngram_range=(1, 2), dtype=np.float32), LogisticRegression(alpha=0.1)],
        [TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2), fastmlp.Perceptron()],
        [TfidfVectorizer(use_idf=False), fastmlp.MLPClassifier((4,), solver="lbfgs", tol=0.1)],
        [CountVectorizer(), fastmlp.TfidfTransformer(), fastmlp.MultinomialNB()],
        [CountVectorizer(vocabulary={"refund": 1, "parcel": 0}), fastmlp.BernoulliNB()],
        [fastmlp.TextClassifier()],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_a_pipeline_gives_the_same_answers(tickets, steps):
    texts, labels = tickets
    pipeline = make_pipeline(*steps).fit(texts, labels)
    loaded = saved_and_loaded(pipeline)
    method = "predict_proba" if hasattr(pipeline, "predict_proba") else "decision_function"
    assert np.array_equal(getattr(loaded, method)(texts), getattr(pipeline, method)(texts))
    assert list(loaded.predict(texts)) == list(pipeline.predict(texts))


def test_a_regressor_and_a_tagger_give_the_same_answers(tickets, tagged):
    regressor = fastmlp.TextRegressor().fit(tickets[0], list(map(len, tickets[1])))
    tagger = fastmlp.WindowTagger(max_iter=2).fit(*tagged)
    for model, inputs in ((regressor, tickets[0]), (tagger, tagged[0])):
        assert list(saved_and_loaded(model).predict(inputs)) == list(model.predict(inputs))


def test_an_encoder_keeps_its_pretrained_table(tickets, token_table):
    encoder = fastmlp.TextEncoder(str(token_table)).fit(tickets[0])
    loaded = saved_and_loaded(encoder)
    assert np.array_equal(loaded.transform(tickets[0]), encoder.transform(tickets[0]))


def test_terms_keep_their_types_and_edits():
    vectorizer = CountVectorizer(analyzer=list).fit([["1", "猫", 1]])
    vectorizer.vocabulary_["new"] = 3
    assert saved_and_loaded(vectorizer).vocabulary_ == vectorizer.vocabulary_


def test_an_unfitted_vectorizer_can_be_fitted_after_loading():
    loaded = saved_and_loaded(TfidfVectorizer(lowercase=False))
    assert loaded.fit(["An owl"]).get_feature_names_out().tolist() == ["An", "owl"]
