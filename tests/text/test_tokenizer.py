"""The compiled tokenizer against Python's own Unicode functions."""

import itertools
import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp import Corpus, Word2Vec, load
from fastmlp._native.words import Encoder
from fastmlp.reference import _tfidf as reference
from tests.support.paths import SAVED
from tests.support.unicode_text import KNOWN, TRICKY, texts


def words_of(text):
    return reference.words(reference.normalize(text), keep_joiners=True)


def tokens(text, **options):
    return list(itertools.chain.from_iterable(Corpus(iter([text]), **options)))


@given(texts)
def test_plain_splitting_is_str_split(text):
    assert tokens("x" + text) == ("x" + text).split()


@given(st.lists(texts, max_size=30).map(" ".join))
def test_words_match_python(text):
    assert tokens(text, tokenize=True) == words_of(text)


def test_every_known_character():
    text = " ".join(f"a{char}b {char}" for char in KNOWN)
    assert tokens(text) == text.split()
    words = tokens(text, tokenize=True)
    assert words == words_of(text)
    assert tokens(unicodedata.normalize("NFD", text), tokenize=True) == words


def test_every_triple_of_tricky_characters():
    text = " ".join(map("".join, itertools.product(TRICKY, repeat=3)))
    assert tokens(text, tokenize=True) == words_of(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("Re\u0301sume\u0301, résumé!", ["résumé", "résumé"]),
        ("İstanbul", ["i\u0307stanbul"]),
        ("ΟΔΟΣ", ["οδος"]),
        ("It's a 3-way tie_break", ["it", "s", "a", "3", "way", "tie_break"]),
    ],
)
def test_whole_words(text, expected):
    assert tokens(text, tokenize=True) == expected


def test_endless_marks_are_kept():
    (word,) = tokens("x" + "\u0301\u0323" * 200_000, tokenize=True)
    assert len(unicodedata.normalize("NFD", word[:1])) + len(word) - 1 == 400_001


@given(st.binary(max_size=200), st.booleans())
def test_invalid_utf8_is_harmless(data, tokenize):
    encoder = Encoder(tokenize)
    encoder.add_lines(data + b" end")
    assert encoder.words.counts().sum() >= 1


def test_joiners_stay_inside_words_except_in_saved_models(tmp_path):
    word = "می\u200cخواهم"
    assert tokens(f"{word} \u200ca\u200c", tokenize=True) == [word, "a"]
    Word2Vec([f"{word} a"], tokenize=True, min_count=1, sample=0).save(tmp_path / "m")
    pickled = (
        pickle.loads((SAVED / "word2vec-1.pickle").read_bytes()) if np.__version__ > "2" else None
    )
    for model in filter(None, (load(tmp_path / "m"), load(SAVED / "word2vec-1.model"), pickled)):
        is_new, model.tokenize, model.min_count = word in model.wv, True, 1
        model.build_vocab([f"x{word}"], update=True)
        assert (f"x{word}" in model.wv, "خواهم" in model.wv) == (is_new, not is_new)
