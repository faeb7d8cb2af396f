"""The compiled tokenizer against Python's own Unicode functions."""

import itertools
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp import Corpus
from fastmlp._native.words import Encoder

# Characters that both this Python and the tokenizer's Unicode 15.1 know.
if tuple(map(int, unicodedata.unidata_version.split("."))) <= (15, 1, 0):
    category = unicodedata.category
else:
    category = unicodedata.ucd_3_2_0.category
KNOWN = [c for c in map(chr, range(sys.maxunicode + 1)) if category(c) not in ("Cn", "Cs", "Co")]
TRICKY = "aAeEİıΣσς'.: _-1½ȺȾ\u0301\u0323\u0307\u0345\u0344\u05b0\u093c\u094d\u0915\u0958\u212b"
TRICKY += "\u1100\u1161\u11a8\uac00\u0b47\u0b3e\u0f73\xa0\u2003\x85\x1c\u200d\U0001d15e"
texts = st.text(st.sampled_from(TRICKY) | st.sampled_from(KNOWN), max_size=30)


def words_of(text):
    words, inside = [], False
    for char in unicodedata.normalize("NFC", text.lower()):
        if char.isalnum() or char == "_" or (inside and unicodedata.category(char)[0] == "M"):
            if not inside:
                words.append("")
            words[-1] += char
            inside = True
        else:
            inside = False
    return words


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
