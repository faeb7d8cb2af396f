"""What searches may answer with, what they take as keys, and the types that they return."""

import json
import pickle

import numpy as np
import pytest

import fastmlp
from fastmlp import Doc2Vec, KeyedVectors, TaggedDocument
from fastmlp.embeddings.vectors.search import _nearest

SMALL = {"vector_size": 4, "sample": 0, "epochs": 2, "workers": 1}


@pytest.fixture
def wv():
    wv = KeyedVectors(6)
    wv.add_vectors([f"w{n}" for n in range(200)], np.random.default_rng(0).normal(size=(200, 6)))
    return wv


def keys_of(nearest):
    return [key for key, _ in nearest]


def test_one_long_query_does_not_make_a_batch_keep_more_rows(wv, monkeypatch):
    kept, real = [], _nearest._top_of_each
    monkeypatch.setattr(_nearest, "_TILE_ROWS", 16)
    monkeypatch.setattr(_nearest, "_top_of_each", lambda *a: kept.append(a[2]) or real(*a))
    queries = [["w1", "w170"], wv.index_to_key[:150], wv.index_to_key[2:], "w199"]
    found = wv.most_similar_batch(queries, topn=5)
    assert list(map(keys_of, found)) == [keys_of(wv.most_similar(q, topn=5)) for q in queries]
    assert kept == [5]


def test_untrained_tags_are_never_answers(sentences, tmp_path):
    tags = range(5000, 5060, 2)
    documents = [TaggedDocument(words, [tag]) for words, tag in zip(sentences, tags, strict=False)]
    documents += [TaggedDocument([], ["blank"]), TaggedDocument(["rare"], ["unknown"])]
    model = Doc2Vec(documents, min_count=2, **SMALL)
    model.save(tmp_path / "m")
    model.dv.save(tmp_path / "dv")
    copies = [fastmlp.load(tmp_path / "m").dv, KeyedVectors.load(tmp_path / "dv", mmap="r")]
    copies += [pickle.loads(pickle.dumps(model)).dv, model.dv.vectors_for_all([3, *tags])]
    for dv in [model.dv, *copies]:
        for nearest in (
            dv.most_similar(5000, topn=99),
            dv.most_similar_cosmul(5000, topn=99),
            dv.most_similar_batch([5000], topn=99)[0],
        ):
            assert sorted(keys_of(nearest)) == [*tags[1:]]
        assert dv.rank(5000, nearest[-1][0]) == len(tags) - 1
        with pytest.raises(ValueError, match="3 has no neighbours"):
            dv.most_similar(3)
    assert keys_of(model.dv.most_similar(5000, clip_start=5001, clip_end=5004)) == [5002]

    # Scoring held-out documents trains nothing. Training and assigning do give rows a meaning.
    model.evaluate_loss([TaggedDocument(sentences[0], [4])])
    model.train([TaggedDocument(sentences[0], [5])])
    model.dv[6] = model.dv["new"] = np.ones(4)
    model.build_vocab([TaggedDocument(sentences[0], [7, 5100])], update=True)
    answers = set(keys_of(model.dv.most_similar(5000, topn=99)))
    assert answers - set(tags) == {5, 6, "new", 7, 5100}


def test_the_words_of_pv_dbow_are_not_searched(sentences, run):
    documents = [TaggedDocument(words, [n]) for n, words in enumerate(sentences[:200])]
    model = Doc2Vec(documents, dm=0, **SMALL)
    model.save("d.model")
    for wv in (model.wv, Doc2Vec.load("d.model").wv):
        with pytest.raises(ValueError, match="dbow_words=1"):
            wv.most_similar("a1")
    for command in (["similar", "d.model", "a1"], ["convert", "d.model", "d.vec"]):
        status, _, errors = run(*command)
        assert (status, "dbow_words=1" in errors) == (1, True)
    model.dbow_words = 1
    model.train(documents)
    model.save("d.model")
    assert len(run("similar", "d.model", "a1")[1].splitlines()) == 10


def test_a_document_with_no_known_word_is_near_nothing(sentences):
    model = Doc2Vec([TaggedDocument(words, [0]) for words in sentences[:200]], **SMALL)
    with pytest.warns(UserWarning, match="the vector is zero"):
        assert model.similarity_unseen_docs(["unknown"], ["other"]) == 0
    with pytest.raises(TypeError, match="decode bytes"):
        model.infer_vector([b"a1"])
    with pytest.raises(TypeError, match="decode bytes"):
        Doc2Vec([TaggedDocument(sentences[0], b"tag")])


def test_scores_are_both_numpy_and_python_floats(wv):
    for score in (
        wv.similarity("w1", "w2"),
        wv.distance("w1", "w2"),
        wv.n_similarity(["w1"], ["w2", "w3"]),
        wv.rank_by_centrality(["w1", "w2", "w3"])[0][0],
    ):
        assert score.round(2) == pytest.approx(json.loads(json.dumps(score)), abs=0.005)


def test_reserved_rows_are_filled_in_order(tmp_path):
    wv = KeyedVectors(2, count=4)
    assert (wv.vectors.tolist(), wv.index_to_key, len(wv)) == ([[0, 0]] * 4, [None] * 4, 4)
    assert wv.add_vector("a", [1, 0]) == 0
    wv.add_vectors(["b", 7], [[-1, 0], [-1, 1]], extras={"count": [5, 6]})
    assert (wv.index_to_key, wv.get_vecattr(7, "count"), 1 in wv) == (["a", "b", 7, None], 6, False)
    assert keys_of(wv.most_similar("a")) == keys_of(wv.most_similar_batch(["a"])[0]) == [7, "b"]
    wv.save(tmp_path / "m")
    assert KeyedVectors.load(tmp_path / "m").index_to_key == ["a", "b", 7]
    wv[["c", "d"]] = np.eye(2)
    assert (wv.index_to_key, wv.vectors[3:].tolist()) == (["a", "b", 7, "c", "d"], [[1, 0], [0, 1]])


@pytest.mark.parametrize("key", [b"a", b"ab", 1.5, np.float32(2.5), ("w1", "x")])
def test_other_keys_get_an_error_that_says_what_to_do(wv, key):
    calls = [
        lambda: wv.add_vector(key, np.ones(6)),
        lambda: wv.add_vectors([key], np.ones((1, 6))),
        lambda: wv.__setitem__(key, np.ones(6)),
        lambda: wv.get_vector(key),
        lambda: wv.similarity("w1", key),
        lambda: wv.most_similar([key]),
    ]
    if not isinstance(key, tuple):  # A tuple on its own is a list of keys, as in gensim.
        calls += [lambda: wv[key], lambda: wv.most_similar(key), lambda: wv.distances(key)]
    for call in calls:
        with pytest.raises((TypeError, KeyError), match="turn a tuple or a float into a str"):
            call()
    assert (len(wv), key in wv) == (200, False)


def test_a_key_given_twice_must_have_one_vector(wv):
    with pytest.raises(ValueError, match="'x' is given twice"):
        wv.add_vectors(["x", "x"], np.eye(2, 6))
    wv.add_vectors(["x", "x"], np.ones((2, 6)))
    assert len(wv) == 201


def test_a_model_saved_without_output_vectors_does_not_predict(sentences, tmp_path):
    gensim = pytest.importorskip("gensim")
    documents = [TaggedDocument(words, [0]) for words in sentences[:200]]
    gensim.models.Doc2Vec(documents, **SMALL).save(str(tmp_path / "g"), ignore=["syn1neg"])
    with pytest.warns(UserWarning, match="without syn1neg"):
        model = Doc2Vec.load(tmp_path / "g")
    for predict in (model.infer_vector, model.predict_output_word):
        with pytest.raises(RuntimeError, match="call train first"):
            predict(["a1"])
    model.train(documents)
    assert model.infer_vector(["a1"]).any()


def test_an_indexer_answers_for_the_direction_of_the_query():
    class Indexer:
        def most_similar(self, vector, num_neighbors):
            return vector.tolist(), num_neighbors

    vectors = KeyedVectors(2)
    vectors.add_vectors(["a", "b"], [[0, 3], [1, 0]])
    assert vectors.most_similar("a", topn=7, indexer=Indexer()) == ([0, 1], 7)
    with pytest.raises(ValueError, match="restrict_vocab"):
        vectors.most_similar("a", restrict_vocab=1, indexer=Indexer())
