"""The vectors, phrases and corpora at the top of tests/saved, which have no answers.json."""

import pickle

import numpy as np
import pytest

import fastmlp
from fastmlp import CallbackAny2Vec, Corpus, TaggedDocument, Word2Vec
from fastmlp.embeddings.training import _plan, _schedule
from fastmlp.embeddings.training.weights import _word_choice
from tests.support.paths import SAVED
from tests.support.released_files import opened


@pytest.mark.parametrize("name", ["word2vec-1.model", "word2vec-1.pickle", "vectors-1.model"])
def test_released_word_vectors_open(name):
    loaded = opened(SAVED / name)
    wv = getattr(loaded, "wv", loaded)
    assert wv.index_to_key == ["the", "猫", 7]
    assert wv.vectors.tolist() == [[0, 0.125], [0.25, 0.375], [0.5, 0.625]]
    assert [wv.get_vecattr(key, "count") for key in wv.index_to_key] == [20, 10, 10]
    assert wv.most_similar(7, topn=1)[0][0] == "猫"
    if wv is not loaded:
        assert (loaded.sg, loaded.window, len(loaded.loss_history)) == (1, 2, 3)
        assert loaded.syn1neg.tolist() == [[0, -0.125], [-0.25, -0.375], [-0.5, -0.625]]
        assert loaded.train([["the", 7]], epochs=1) == (2, 2)


@pytest.mark.parametrize("name", ["word2vec-sums-1.model", "word2vec-sums-1.pickle"])
def test_released_sums_open(name):
    model = opened(SAVED / name)
    assert model.wv.vectors.tolist() == [[0, 0.125], [0.25, 0.375], [0.5, 0.625]]
    assert np.array_equal(model.keyed_vectors().vectors, model.wv.vectors - 0.25)


def test_released_pickles_of_vectors_and_helpers_open():
    wv = pickle.loads((SAVED / "vectors-1.pickle").read_bytes())
    assert (wv[7].tolist(), wv.get_vecattr("the", "count")) == ([0.5, 0.625], 20)
    assert wv.most_similar(7, topn=1)[0][0] == "猫"
    joined, callback, reader = pickle.loads((SAVED / "helpers-1.pickle").read_bytes())
    assert list(joined) == [["new_york", "x"]]
    assert (type(callback), reader.max_sentence_length) == (CallbackAny2Vec, 5)


@pytest.mark.parametrize("suffix", ["model", "pickle"])
def test_a_released_tree_opens(suffix):
    model = opened(SAVED / f"word2vec-tree-1.{suffix}")
    assert model.wv.vectors_lockf.tolist() == [1, 0, 1]
    assert (model.wv.get_vecattr(7, "kind"), model.wv.get_vecattr(7, "price")) == ("item", 2.5)
    assert dict(model.predict_output_word([7])) == pytest.approx({"the": 0.5, "猫": 0.25, 7: 0.25})


def test_released_subword_files_and_pickles_open():
    wv = fastmlp.load(SAVED / "fasttextvectors-1.model")
    for model in (
        fastmlp.load(SAVED / "fasttext-1.model"),
        pickle.loads((SAVED / "fasttext-1.pickle").read_bytes()),
    ):
        np.testing.assert_array_equal(model.wv[["walk1", "walked"]], wv[["walk1", "walked"]])
        assert model.wv.most_similar("walked")[0][0][:4] == "walk"
        model.train([["walk1", "walk2"]])


def test_released_doc2vec_files_and_pickles_open():
    model = fastmlp.load(SAVED / "doc2vec-1.model")
    pickled = pickle.loads((SAVED / "doc2vec-1.pickle").read_bytes())
    np.testing.assert_array_equal(model.dv.vectors, pickled.dv.vectors)
    for own in (model, pickled):
        assert own.dv.most_similar_to_given(0, ["walk", "sing"]) == "walk"
        own.train([TaggedDocument(["walk1", "walk2"], [0])])


@pytest.mark.parametrize("suffix", ["model", "pickle"])
@pytest.mark.parametrize("name", ["phrases-1", "frozenphrases-1"])
def test_released_phrases_open(name, suffix):
    loaded = opened(SAVED / f"{name}.{suffix}")
    assert loaded[["a", "bank", "of", "猫", "new", "york"]] == ["a", "bank_of_猫", "new_york"]


def test_a_released_corpus_opens():
    corpus = Corpus.load(SAVED / "corpus-1.model")
    assert list(corpus) == [["猫", 7, "猫"], [7]]
    assert (corpus.n_tokens, corpus.most_common()) == (5, [("猫", 2), (7, 2)])


def test_a_released_checkpoint_resumes(tmp_path, monkeypatch):
    # From the start and at the pace that wrote the file, an unbroken run must match it.
    start = np.random.PCG64(1).random_raw(6).view(np.int16).reshape(3, 8) * np.float32(2**-18)
    monkeypatch.setattr(_word_choice, "random_vectors", lambda *_: start.copy())
    monkeypatch.setattr(_plan, "plan_pace", lambda *_: _schedule.Pace(2, 0.5))
    (path := tmp_path / "run").write_bytes((SAVED / "checkpoint-1.model").read_bytes())
    options = {"vector_size": 8, "workers": 1, "epochs": 3, "sample": 0}
    text = [["the", "猫", 7]] * 700
    model = Word2Vec(text, checkpoint=path, resume=True, **options)
    assert model.loss_history == pytest.approx(Word2Vec(text, **options).loss_history, rel=1e-3)
