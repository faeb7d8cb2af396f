"""gensim's readers, and sequences of integers."""

import gensim.models.word2vec as theirs
import gensim.utils
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmlp
from fastmlp import Corpus, LineSentence
from fastmlp.text._corpus_encoder import CorpusEncoder


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LineSentence", {}),
        ("LineSentence", {"max_sentence_length": 5, "limit": 40}),
        ("PathLineSentences", {"max_sentence_length": 4, "limit": 3}),
        ("Text8Corpus", {"max_sentence_length": 70}),
    ],
)
def test_readers_agree_with_gensim_on_the_fast_path(text_file, monkeypatch, name, options):
    text_file.with_name("more.txt").write_text("x y\n\n z \t é\n", "utf-8")
    source = str(text_file.parent if name == "PathLineSentences" else text_file)
    expected = list(getattr(theirs, name)(source, **options))
    reader = getattr(fastmlp, name)(source, **options)
    assert list(reader) == list(reader) == expected
    monkeypatch.delattr(CorpusEncoder, "add_sentences")
    assert list(Corpus(reader)) == expected


def test_long_lines_are_cut_across_chunks(tmp_path, tiny_chunks):
    tokens = [f"w{n}" for n in range(103)]
    (tmp_path / "t").write_text(" ".join(tokens[:100]) + "\n" + " ".join(tokens[100:]))
    reader = LineSentence(tmp_path / "t", 10)
    assert list(reader) == list(Corpus(reader)) == [tokens[n : n + 10] for n in range(0, 103, 10)]


def test_a_subclass_is_iterated(text_file):
    class Upper(LineSentence):
        def __iter__(self):
            return ([word.upper() for word in line] for line in super().__iter__())

    assert Corpus(Upper(text_file)).most_common(1)[0][0].isupper()


@given(st.text("aZé9_ .'İßǅ猫", max_size=40), st.booleans())
def test_simple_preprocess_agrees_with_gensim(text, deacc):
    text = text.replace("İ", "I")
    assert fastmlp.simple_preprocess(text, deacc) == gensim.utils.simple_preprocess(text, deacc)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, ">i4"])
def test_integers_in_any_form_agree(dtype, monkeypatch):
    monkeypatch.setattr("fastmlp.text._sources._BLOCK_INTEGERS", 10)
    walks = np.random.default_rng(0).integers(9, size=(20, 7)).astype(dtype)
    expected = Corpus(walks.tolist())
    flat = Corpus(walks.ravel(), offsets=np.arange(0, 141, 7))
    for corpus in (Corpus(walks), Corpus(np.asfortranarray(walks)), flat):
        assert list(corpus) == walks.tolist()
        assert corpus.most_common() == expected.most_common()


def test_offsets():
    corpus = Corpus([5, -1, 2**40], offsets=[0, 0, 2, 2, 3])
    assert (list(corpus), corpus.n_sentences) == ([[5, -1], [2**40]], 4)
    for offsets in ([0, 2], [1, 3], [0, 2, 1, 3], []):
        with pytest.raises((ValueError, TypeError), match="offsets"):
            Corpus([1, 2, 3], offsets=offsets)
