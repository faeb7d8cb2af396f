"""`top_k` against a plain search, and on the forms that queries come in."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastmlp import Doc2Vec, FastText, KeyedVectors, TaggedDocument
from fastmlp.embeddings.vectors.search import _batches, _nearest


def vectors_of(keys, size=6, dtype=np.float32, count=0):
    wv = KeyedVectors(size, count, dtype)
    wv.add_vectors(keys, np.random.default_rng(0).normal(size=(len(keys), size)))
    return wv


@pytest.fixture
def wv():
    return vectors_of([f"w{n}" for n in range(60)])


def plain_search(wv, history, k, candidates):
    units = {key: wv[key].astype(float) for key in wv.key_to_index}
    units = {key: vector / np.linalg.norm(vector) for key, vector in units.items()}
    found = []
    if known := [units[key] for key in history if key in units]:
        query = np.mean(known, axis=0) / np.linalg.norm(np.mean(known, axis=0))
        allowed = [key for key in units if key in candidates and key not in history]
        found = sorted(((key, units[key] @ query) for key in allowed), key=lambda pair: -pair[1])
    return [*found, *[(None, np.nan)] * k][:k]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("k", [0, 1, 7, 80])
@pytest.mark.parametrize("n_candidates", [None, 0, 1, 40])
def test_it_equals_a_plain_search(monkeypatch, dtype, k, n_candidates):
    monkeypatch.setattr(_nearest, "_TILE_ROWS", 16)
    monkeypatch.setattr(_nearest, "TILE_QUERIES", 5)
    monkeypatch.setattr(_batches, "_ITEMS_AT_ONCE", 7)
    wv, rng = vectors_of(range(100, 160), dtype=dtype, count=63), np.random.default_rng(1)
    # These repeat keys, and have some that are unknown.
    histories = [rng.integers(90, 170, size).tolist() for size in (0, 1, 1, 1, 2, 6, 6, 30, 200)]
    histories += [[0], list(range(100, 160))]
    candidates = None if n_candidates is None else rng.integers(95, 165, n_candidates)
    keys, cosines = wv.top_k(histories, k, candidates)
    assert keys.shape == cosines.shape == (len(histories), k)
    assert (keys.dtype, cosines.dtype) == (object, np.float32)
    for history, found, scores in zip(histories, keys, cosines, strict=True):
        expected = plain_search(wv, history, k, range(200) if candidates is None else candidates)
        assert found.tolist() == [key for key, _ in expected]
        np.testing.assert_allclose(scores, [cosine for _, cosine in expected], atol=1e-5)


def test_keys_histories_and_vectors_mix_and_agree_with_most_similar(wv, tmp_path):
    wv.save(tmp_path / "v")
    queries = ["w1", ["w2", "w3", "w2"], wv["w4"], "w1"]
    keys, cosines = KeyedVectors.load(tmp_path / "v", mmap="r").top_k(iter(queries), 4)
    for query, found, scores in zip(queries, keys, cosines, strict=True):
        expected = dict(wv.most_similar(query, topn=4))
        assert found.tolist() == list(expected)
        np.testing.assert_allclose(scores, list(expected.values()), atol=1e-6)
    for matrix in (wv.vectors[:3], pd.DataFrame(wv.vectors[:3])):
        assert wv.top_k(matrix, 1)[0].tolist() == [["w0"], ["w1"], ["w2"]]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("kind", [int, str])
def test_columns_are_read_as_lists_are(column, kind):
    wv = vectors_of([kind(n) for n in range(50, 0, -1)], size=2)
    singles, histories = [kind(3), kind(99), kind(4)], [[kind(3), kind(9)], [kind(5), kind(99)]]
    candidates = [kind(n) for n in range(20)]
    for queries in (singles, histories):
        found = wv.top_k(column(queries), 3, column(candidates))[0]
        assert found.tolist() == wv.top_k(queries, 3, set(candidates))[0].tolist()
        assert type(found[0, 0]) is kind
    with_gap = wv.top_k(column([kind(3), None]), 2)[0]
    assert with_gap.tolist() == [wv.top_k([kind(3)], 2)[0][0].tolist(), [None, None]]


def test_a_query_without_a_direction_is_marked(wv):
    wv["zero"], wv["opposite"] = np.zeros(6), -wv["w0"]
    queries = ["nope", [], np.array([]), None, np.nan, pd.NA, 3, "zero", np.zeros(6)]
    keys, cosines = wv.top_k([*queries, ["w0", "opposite"], ["w0", "zero", None]], 2)
    assert keys[:-1].tolist() == [[None, None]] * 10
    assert np.isnan(cosines[:-1]).all()
    assert keys[-1].tolist() == wv.top_k(["w0"], 2)[0][0].tolist()


def test_nothing_to_ask_or_to_find(wv):
    for empty in ([], pd.Series([], dtype=object), np.zeros((0, 6)), np.array([])):
        assert [part.shape for part in wv.top_k(empty, 3)] == [(0, 3), (0, 3)]
    assert KeyedVectors(6).top_k(["a", np.ones(6)], 1)[0].tolist() == [[None], [None]]


def test_ties_go_to_the_earlier_key():
    wv = KeyedVectors(2)
    wv.add_vectors(list("abcde"), np.ones((5, 2)))
    assert wv.top_k(["b"], 2, candidates=["e", "d", "c", "b"])[0].tolist() == [["c", "d"]]


@pytest.mark.parametrize(
    ("queries", "candidates", "message"),
    [
        ("a", None, r"pass \[query\]"),
        (np.ones(6), None, r"pass \[query\]"),
        (pd.DataFrame({"item": ["a"]}), None, "one column"),
        (["a"], pd.DataFrame({"item": ["a"]}), "one column"),
        (["a"], "ab", "list of keys"),
        ([[0.5] * 6], None, "as a NumPy array"),
        ([[("a", 2)]], None, "str or an integer"),
        ([[["a"]]], None, "str or an integer"),
        ([b"a"], None, "decode bytes"),
        ([7], None, "'7' is; convert the keys that you pass to str"),
        (["a"], ["8"], "8 is; convert the keys that you pass to int"),
        ([np.ones(5)], None, "6 finite numbers"),
        ({"ann": ["a", "7"]}, None, r"list\(queries.values"),
        ([{"a": 3, "7": 1}], None, "repeat it"),
        (["a"], np.array([False, True, True]), "mask"),
        (["a"], [np.False_, np.True_], "mask"),
        (pd.Series([True, False]), None, "mask"),
        (np.array([8, np.nan]), None, "tolist"),
        ([np.array([8, np.nan])], None, "tolist"),
    ],
)
def test_mistakes_are_not_taken_for_unknown_keys(queries, candidates, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vectors_of(["a", "7", 8]).top_k(queries, 2, candidates)


def test_subwords_give_unseen_words_neighbours():
    text = [["singer", "singing", "walker", "walking"]] * 9
    wv = FastText(text, vector_size=8, bucket=5000, sample=0, epochs=1, workers=1).wv
    queries = ["singers", ["walker", "singers"]]
    keys, _ = wv.top_k([*queries, 99], 3)
    assert keys[:2].tolist() == [list(dict(wv.most_similar(q, topn=3))) for q in queries]
    assert keys[2, 0] is None


def test_untrained_documents_are_neither_asked_about_nor_answers(sentences):
    documents = [TaggedDocument(sentences[tag], [tag]) for tag in (0, 2, 4)]
    dv = Doc2Vec(documents, vector_size=4, min_count=1, sample=0, epochs=1, workers=1).dv
    keys, _ = dv.top_k([0, 1, [0, 1]], 3, candidates=[1, 2, 3])
    assert keys.tolist() == [[2, None, None], [None] * 3, [2, None, None]]


@pytest.mark.memory
def test_memory_does_not_grow_with_the_product_of_sizes():
    wv = vectors_of(range(20_000), size=64)
    histories = [list(range(300))] * 1200  # Their vectors and their scores take over 90 MB each.
    tracemalloc.start()
    try:
        wv.top_k(histories, 5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6


def test_the_older_names_that_gensim_4_still_has_work(wv):
    assert (wv.word_vec("w1", norm=True) == wv.get_vector("w1", norm=True)).all()
    assert wv.words_closer_than("w1", "w2") == wv.closer_than("w1", "w2") != []
