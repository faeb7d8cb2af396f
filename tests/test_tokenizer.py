"""The compiled tokenizer against Python's own Unicode functions."""

import itertools
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_text import KNOWN, TRICKY, texts

from fastmlp import Corpus
from fastmlp._native.words import Encoder
from fastmlp.reference import _tfidf as reference


def words_of(text):
    return reference.words(reference.normalize(text))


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
