"""The commands on word vectors, called as Python functions."""

import numpy as np
import pytest

import fastmlp
from fastmlp import workflows


@pytest.fixture
def vectors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v.vec").write_text("4 2\nman 1 0\nwoman 0 1\nking 3 1\nqueen -1 3\n")
    return "v.vec"


def test_embed_trains_as_word2vec_does_and_prints_nothing(vectors, tmp_path, capsys):
    (tmp_path / "t.txt").write_text("the cat sat on the mat\nthe dog sat on the log\n" * 50)
    settings = {"vector_size": 8, "sample": 0, "workers": 1}
    result = workflows.embed(["t.txt"], "t.model", **settings)
    assert (result["words"], result["tokens"], result["format"]) == (7, 600, "model")
    assert capsys.readouterr().out == ""
    expected = fastmlp.Word2Vec(fastmlp.Corpus("t.txt"), **settings)
    np.testing.assert_array_equal(fastmlp.load("t.model").wv.vectors, expected.wv.vectors)
    assert workflows.describe_model("t.model")["class"] == "Word2Vec"
    assert "more training needs" in workflows.convert("t.model", "t.bin")["left_out"][0]
    with pytest.raises(TypeError, match="epoks"):
        workflows.embed(["t.txt"], "t.model", epoks=3)


def test_similar_takes_an_analogy_as_one_string(vectors):
    assert workflows.similar(vectors, "king - man + woman", topn=1)[0]["word"] == "queen"


def test_convert_refuses_an_unknown_format(vectors, tmp_path):
    with pytest.raises(ValueError, match="format must be one of"):
        workflows.convert(vectors, "out", format="bin")
    assert not (tmp_path / "out").exists()


def test_score_vectors_counts_the_pairs_with_known_words(vectors, tmp_path):
    (tmp_path / "p.txt").write_text("man king 9\nman woman 5\nman queen 1\nman dog 3\n")
    (result,) = workflows.score_vectors(vectors, "p.txt")
    assert (result["scored"], result["total"], result["spearman"]) == (3, 4, pytest.approx(1))


def test_encode_files_writes_what_the_encoder_gives(vectors, tmp_path):
    (tmp_path / "t.txt").write_text("man\nking woman\n")
    assert workflows.encode_files(vectors, "t.txt", "t.npy")["rows"] == 2
    expected = fastmlp.TextEncoder(vectors).encode(["man", "king woman"])
    np.testing.assert_array_equal(np.load("t.npy"), expected)
