import pickle

import gensim.models.phrases
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmlp
from fastmlp import ENGLISH_CONNECTOR_WORDS, Phrases, Word2Vec
from fastmlp.embeddings.phrases import _pair_counts


@pytest.fixture(scope="module")
def text():
    rng = np.random.default_rng(0)
    parts = [[f"w{n}"] for n in range(200)] + [["of"], ["the"]] * 20
    parts += [["new", "york"], ["new", "york", "times"], ["bank", "of", "the", "é"], ["猫", "犬"]]
    lines = (rng.integers(len(parts), size=rng.integers(30)) for _ in range(1500))
    return [[word for at in line for word in parts[at]] for line in lines]


def assert_agree(text, **options):
    ours, theirs = Phrases(text, **options), gensim.models.Phrases(text, **options)
    assert dict(ours.vocab) == dict(theirs.vocab)
    assert ours.corpus_word_count == theirs.corpus_word_count
    assert [ours[line] for line in text] == [theirs[line] for line in text]
    assert [ours.freeze()[line] for line in text] == [ours[line] for line in text]
    assert ours.find_phrases(text) == pytest.approx(theirs.find_phrases(text))
    return ours, theirs


@pytest.mark.parametrize("connectors", [frozenset(), ENGLISH_CONNECTOR_WORDS])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_count": 1, "threshold": 0.5, "delimiter": " "},
        {"scoring": "npmi", "threshold": 0.3},
    ],
)
def test_agrees_with_gensim(text, options, connectors, monkeypatch):
    monkeypatch.setattr(_pair_counts, "_BLOCK", 97)
    ours, theirs = assert_agree(text, connector_words=connectors, **options)
    assert ours.export_phrases() == pytest.approx(theirs.export_phrases())
    assert len(ours.export_phrases()) > 2
    assert_agree(list(ours[text]), connector_words=connectors, **options)  # longer phrases


@given(st.lists(st.lists(st.sampled_from(["a", "b", "a_b", "b_", "_", "of", "of_a"])), min_size=1))
def test_tokens_that_hold_the_delimiter(text):
    assert_agree(text, min_count=1, threshold=0.01, connector_words={"of"})


def test_the_connector_words_are_gensims():
    assert ENGLISH_CONNECTOR_WORDS == gensim.models.phrases.ENGLISH_CONNECTOR_WORDS


def test_a_scoring_function(text, tmp_path):
    ours, _ = assert_agree(text, scoring=gensim.models.phrases.original_scorer)
    with pytest.raises(ValueError, match="scoring function"):
        ours.save(tmp_path / "p")


def test_counts_add_up_and_settings_can_change(text):
    phrases = Phrases(iter(text[:700]))
    phrases.export_phrases()
    phrases.add_vocab(text[700:])
    assert phrases.export_phrases() == Phrases(text).export_phrases() != {}
    phrases.threshold = 1e9
    assert phrases[["new", "york"]] == ["new", "york"]


def test_a_joined_corpus_trains(text):
    phrases = Phrases(text)
    assert len(phrases[text]) == len(text)
    for corpus in (phrases[text], phrases[iter(text)]):
        assert "new_york" in Word2Vec(corpus, vector_size=4, epochs=1).wv


def test_pruning_warns_and_keeps_the_frequent(text):
    with pytest.warns(UserWarning, match="max_vocab_size=1,000"):
        phrases = Phrases(text, max_vocab_size=1000)
    assert len(phrases.vocab) <= 1000
    exact = Phrases(text).vocab
    assert "new_york" in phrases.vocab
    assert dict(phrases.vocab) == {key: exact[key] for key in phrases.vocab}


@pytest.mark.parametrize("freeze", [False, True])
def test_round_trips(text, tmp_path, freeze):
    phrases = Phrases(text, connector_words=ENGLISH_CONNECTOR_WORDS)
    saved = phrases.freeze() if freeze else phrases
    saved.save(tmp_path / "p")
    for loaded in (fastmlp.load(tmp_path / "p"), pickle.loads(pickle.dumps(saved))):
        assert type(loaded) is type(saved)
        assert list(loaded[text]) == list(phrases[text])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Phrases(threshold=0), "threshold"),
        (lambda: Phrases(scoring="npmi"), "threshold.*npmi"),
        (lambda: Phrases(min_count=0), "min_count"),
        (lambda: Phrases(connector_words="of"), "connector_words"),
        (lambda: Phrases(common_terms=["of"]), "connector_words="),
        (lambda: Phrases([[1, 2]]), "integers"),
        (lambda: Phrases([["a", "b"]])["a b"], "list of tokens"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("delimiter", ["_", " "])
def test_strings_are_joined_as_their_tokens_are(delimiter):
    texts = ["hello", *(f"w{n} in new york x{n}" for n in range(30))]
    phrases = Phrases(texts, threshold=1, delimiter=delimiter)
    expected = list(phrases[[text.split() for text in texts]])
    assert any(delimiter in token for token in expected[1])
    assert list(phrases[texts]) == list(phrases[iter(texts)]) == expected
    assert (phrases[texts][0], list(phrases[texts][:2])) == (expected[0], expected[:2])
    assert phrases[["los angeles", "is", "big"]] == ["los angeles", "is", "big"]
