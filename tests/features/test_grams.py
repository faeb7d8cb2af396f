"""The compiled n-gram keys and bags against the reference, on every target."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp._native.grams import TermTable, Texts, count_keys, count_terms, whole_keys
from fastmlp.features._grams import GramFeaturizer
from fastmlp.reference import _grams
from tests.support.unicode_text import texts

lengths = st.none() | st.tuples(st.integers(1, 6), st.integers(0, 14)).map(lambda p: (p[0], sum(p)))
WORDS = [f"w{n}" for n in range(2000)]


def table(keys=(), weights=None, characters=None, words=(1, 1), sublinear=False, norm=None):
    weights = np.ones(len(keys)) if weights is None else weights
    arrays = np.array(keys, np.uint32), np.array(weights, np.float32)
    return TermTable(*arrays, characters, words, sublinear, norm)


@given(texts, st.sampled_from([1, 2, 23]), lengths, lengths)
def test_keys(target, text, repeats, characters, words):
    text *= repeats  # long enough to cross the kernel's blocks
    found = table(characters=characters, words=words).keys_in(Texts.of([text]))
    expected = _grams.character_keys(text, characters) + _grams.word_keys(text, words)
    assert Counter(found.tolist()) == Counter(expected)


@given(texts, st.sampled_from([1, 2, 23]), lengths)
def test_verbatim_keys(target, text, repeats, characters):
    text = "\r\n".join([text] * repeats)
    featurizer = GramFeaturizer(characters, (1, 2), verbatim=True)
    found = featurizer.table.keys_in(Texts.of([text]))
    expected = _grams.character_keys(text, characters, True) + _grams.word_keys(text, (1, 2))
    assert Counter(found.tolist()) == Counter(expected)


@pytest.mark.parametrize("verbatim", [False, True])
def test_keys_of_long_and_mostly_plain_texts(target, verbatim):
    rng = np.random.default_rng(0)
    odd = [*map(chr, range(128)), "  ", "\r\n", "é", "e\u0301", "\u200d", "Σ", "’", "x" * 700]
    featurizer = GramFeaturizer((2, 3), (1, 3), verbatim=verbatim)
    for number, piece in enumerate(odd * 2):
        plain = rng.choice(["The", "a_1", " ", " ", "Z.", "q"], (6, 1 + number % 90))
        text = piece.join(" ".join("".join(own).split()) for own in plain)
        expected = _grams.character_keys(text, (2, 3), verbatim) + _grams.word_keys(text, (1, 3))
        assert Counter(featurizer.table.keys_in(Texts.of([text])).tolist()) == Counter(expected)


def test_a_large_result_outlives_later_calls():
    terms, text = table(whole_keys(Texts.of(WORDS), True)), " ".join(WORDS)
    _, ids, values = terms.bags(Texts.of([text] * 1100))
    assert terms.bags(Texts.of(["w7 w7"]))[2].tolist() == [2]
    del terms
    assert np.bincount(ids, values).tolist() == [1100] * 2000


@given(st.lists(texts, max_size=5), st.booleans(), st.sampled_from([None, "l1", "l2"]))
def test_bags(target, documents, sublinear, norm):
    documents = [*documents, "", "a " * 40 + "b b"]
    kinds = [(_grams.character_keys(d, (1, 3)), _grams.word_keys(d, (1, 2))) for d in documents]
    known = sorted({key for own in kinds for keys in own for key in keys if key % 5})
    weights = {key: 1 + key % 7 for key in known}
    terms = table(known, list(weights.values()), (1, 3), (1, 2), sublinear, norm)
    starts, ids, values = terms.bags(Texts.of(documents))
    for own, start, end in zip(kinds, starts, starts[1:], strict=False):
        first, second = (_grams.bag(keys, weights, sublinear, norm) for keys in own)
        assert end - start == len(first | second)
        found = {known[ids[at]]: values[at] for at in range(start, end)}
        assert found == pytest.approx(first | second, rel=1e-5)


def test_every_word_and_symbol_is_a_term():
    assert _grams.words("I rated 5★, 👍🏽 a_b") == ["i", "rated", "5", "★", ",", "👍", "🏽", "a_b"]
    whole = whole_keys(Texts.of(["Rated", "rated  5"]), True).tolist()
    assert whole == [*_grams.word_keys("rated", (1, 1)), *_grams.word_keys("rated 5", (2, 2))]
    assert Texts.of(["\ud800", "", "é"]).strings() == ["\ud800", "", "é"]


def test_dropout_keeps_its_share_and_the_expected_values():
    text = Texts.of([" ".join(WORDS)] * 2)
    terms = table(whole_keys(Texts.of(WORDS), True))
    starts, ids, values = terms.bags(text, 0.75, seed=1)
    assert len(ids) / 4000 == pytest.approx(0.25, abs=0.03)
    assert set(values) == {4}
    assert len(set(ids[: starts[1]]) & set(ids[starts[1] :])) / 2000 == pytest.approx(
        1 / 16, abs=0.02
    )
    thinned = terms.bags(text, 0.5, text.nbytes / 4, seed=1)
    assert len(thinned[1]) / 4000 == pytest.approx(0.25, abs=0.03)


def test_counts_are_exact_with_room_and_keep_the_commonest_without():
    rng = np.random.default_rng(0)
    keys = np.append(rng.integers(1 << 32, size=999), 0).astype(np.uint32)[
        -rng.zipf(1.5, 9000) % 1000
    ]
    expected = Counter(keys.tolist())
    for size, most in ((4000, None), (20, 10)):
        count_keys(buckets := np.zeros((size, 2, 8), np.uint32), keys)
        pairs = zip(buckets[:, 0].flat, buckets[:, 1].flat, strict=True)
        found = {key: count for key, count in pairs if count}
        assert dict(expected.most_common(most)).items() <= found.items()


def test_terms_are_counted_in_each_row_of_their_bag():
    counts, terms = np.zeros((2, 3), np.float32), np.array([0, 2, 2, 3], np.int32)
    starts = np.array([0, 2, 3, 4, 5])
    count_terms(counts, np.array([0, 1, 0]), np.array([0, 0, 1]), starts, terms)
    assert counts.tolist() == [[1, 0, 2], [1, 0, 1]]
    for row, bag in ((2, 0), (-1, 0), (0, -1), (0, 2), (0, 3), (0, 4)):
        with pytest.raises((IndexError, ValueError), match=r"no such|agree"):
            count_terms(counts, np.array([row]), np.array([bag]), starts, terms)


def test_nothing_unchecked_reaches_a_kernel():
    data = np.zeros(4, np.uint8)
    for starts in ([], [0, 5], [-1, 2], [3, 1]):
        with pytest.raises(ValueError, match=r"agree|limit"):
            Texts(data, np.array(starts, np.int64))
    with pytest.raises(IndexError):
        Texts.of(["a"]).take(np.array([1]))
    with pytest.raises(ValueError, match="cannot be 1 to 21"):
        table(characters=(1, 21))
    with pytest.raises(ValueError, match="do not agree"):
        table([1, 2], [1])
    with pytest.raises(ValueError, match="wrong shape"):
        count_keys(np.zeros((1, 2, 7), np.uint32), data.view(np.uint32))
