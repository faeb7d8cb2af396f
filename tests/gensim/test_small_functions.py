import gzip
import os

import gensim as peer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp import KeyedVectors
from fastmlp.gensim import matutils, parsing, utils
from fastmlp.gensim.scripts.glove2word2vec import glove2word2vec
from fastmlp.gensim.test.utils import datapath, get_tmpfile, temporary_file

TEXTS = st.text("abcXY019 _\t\n<>/.,'-éÉßж中", max_size=40)
FILTERS = [name for name in parsing.__all__ if name.startswith(("strip_", "split_"))]


@given(TEXTS)
def test_text_functions_agree_with_gensim(text):
    for form in (text, text.encode()):
        for name in FILTERS:
            assert getattr(parsing, name)(form) == getattr(peer.parsing, name)(form)
        for name in ("deaccent", "to_unicode", "to_utf8"):
            assert getattr(utils, name)(form) == getattr(peer.utils, name)(form)
        for options in ({}, {"lower": True}, {"to_lower": True}, {"lowercase": 1, "deacc": 1}):
            ours, theirs = (each.tokenize(form, **options) for each in (utils, peer.utils))
            assert list(ours) == list(theirs)


def test_filters_are_applied_in_order_and_have_no_default():
    filters = [str.lower, parsing.strip_tags, parsing.strip_punctuation, parsing.strip_short]
    assert parsing.preprocess_string(b"<b>It is</b> HOT-dog", filters) == ["hot", "dog"]
    with pytest.raises(NotImplementedError, match="give filters"):
        parsing.preprocess_string("text")


@pytest.mark.parametrize("norm", ["l2", "l1", "unique"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, int])
@pytest.mark.parametrize("values", [[3, 0, -4], [0, 0]])
def test_unitvec_agrees_with_gensim(values, dtype, norm):
    vector = np.array(values, dtype)
    expected, expected_length = peer.matutils.unitvec(vector.copy(), norm, True)
    found, length = matutils.unitvec(vector, norm, True)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert length == pytest.approx(expected_length)
    assert found.dtype == (float if dtype is int else dtype)
    assert vector.tolist() == values


def test_unitvec_refuses_a_bag_of_words():
    with pytest.raises(TypeError, match="NumPy array"):
        matutils.unitvec([(0, 1.0), (5, 2.0)])


@pytest.mark.parametrize("topn", [None, 0, 2, 5, 9])
def test_argsort(topn):
    values = np.array([5, 0, 9, 3, 7], np.uint8)
    assert matutils.argsort(values, topn).tolist() == [1, 3, 0, 4, 2][:topn]
    assert matutils.argsort(values, topn, reverse=True).tolist() == [2, 4, 0, 3, 1][:topn]


def test_the_usual_recipe_for_glove(tmp_path):
    (tmp_path / "glove.txt").write_text("cat 1 2 3\ndog 4 5 6\n")
    output = get_tmpfile(tmp_path / "converted.txt")
    assert glove2word2vec(datapath(tmp_path / "glove.txt"), output) == (2, 3)
    assert (tmp_path / "converted.txt").read_text().startswith("2 3\n")
    assert KeyedVectors.load_word2vec_format(output)["dog"].tolist() == [4, 5, 6]
    with pytest.raises(FileNotFoundError, match="sample files"):
        datapath("lee_background.cor")


def test_temporary_paths():
    folder, name = os.path.split(get_tmpfile("model"))
    assert name == "model"
    os.rmdir(folder)
    with temporary_file("text.gz") as path:
        utils.save_as_line_sentence([["café", "noir"], [], "two words"], path)
        with gzip.open(path) as file:
            assert file.read().decode() == "café noir\n\ntwo words\n"
    assert not os.path.exists(os.path.dirname(path))
