"""The vectorizer's results, against scikit-learn's and the reference's."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer as Peer

from fastmlp import TfidfVectorizer
from fastmlp.reference import _tfidf as reference
from fastmlp.text._tfidf import analysis, terms
from tests.support.unicode_text import KNOWN, texts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PATTERN = Peer().token_pattern
COMMON = ["the", "The", "cat", "of", "a", "naïve", "\n", "\t ", "\0", "x" * 12, "x" * 17, "\ud800"]
documents = st.lists(
    st.lists(st.sampled_from(COMMON) | texts, max_size=12).map(" ".join), min_size=1, max_size=8
)
grams = {
    "analyzer": st.sampled_from(["word", "char", "char_wb"]),
    "ngram_range": st.sampled_from([(1, 1), (1, 2), (2, 2), (2, 5), (4, 6)]),
}
weights = {
    "sublinear_tf": st.booleans(),
    "smooth_idf": st.booleans(),
    "norm": st.sampled_from(["l2", "l1", None]),
}
others = {
    "lowercase": st.booleans(),
    "strip_accents": st.sampled_from([None, "ascii", "unicode"]),
    "stop_words": st.sampled_from([None, "english", ["cat", "naïve"]]),
    "min_df": st.sampled_from([1, 2, 0.3]),
    "max_df": st.sampled_from([1.0, 0.8, 3]),
    "binary": st.booleans(),
    "use_idf": st.booleans(),
    "dtype": st.sampled_from([np.float32, np.float64]),
}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(analysis, "_BATCH_BYTES", 60)
    monkeypatch.setattr(terms, "_SORTED_AT_ONCE", 50)


def assert_same_matrix(ours, theirs):
    assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype)
    theirs.sort_indices()
    assert np.array_equal(ours.indptr, theirs.indptr)
    assert np.array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, rtol=2e-6 if ours.dtype == "f" else 1e-12)


def assert_as_peer(train, test, classes=(TfidfVectorizer, Peer), **options):
    ours, peer = classes[0](n_jobs=3, **{"token_pattern": PATTERN} | options), classes[1](**options)
    try:
        expected = peer.fit_transform(train)
    except ValueError as error:
        with pytest.raises(ValueError, match=str(error)[:16]):
            ours.fit_transform(train)
        return
    matrix = ours.fit_transform(train)
    assert ours.vocabulary_ == peer.vocabulary_
    assert ours.get_feature_names_out().tolist() == peer.get_feature_names_out().tolist()
    assert_same_matrix(matrix, expected)
    assert_same_matrix(ours.fit(iter(train)).transform(test), peer.transform(test))
    assert list(map(list, ours.inverse_transform(matrix))) == list(
        map(list, peer.inverse_transform(expected))
    )
    if ours.use_idf:
        np.testing.assert_allclose(ours.idf_, peer.idf_, rtol=1e-6)


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@given(documents, documents, st.fixed_dictionaries(grams | weights | others))
def test_scikit_learns_pattern_gives_its_results(small_batches, analyzer, train, test, options):
    assert_as_peer(train, train + test, **options | {"analyzer": analyzer})


@given(documents, st.fixed_dictionaries(grams), st.fixed_dictionaries(weights))
def test_the_default_matches_the_reference(small_batches, train, grams, weights):
    train = [*train, "at least six words to count"]
    columns, expected = reference.tfidf([reference.terms(d, **grams) for d in train], **weights)
    vectorizer = TfidfVectorizer(n_jobs=2, **grams, **weights)
    np.testing.assert_allclose(vectorizer.fit_transform(train).toarray(), expected, rtol=1e-12)
    assert vectorizer.get_feature_names_out().tolist() == columns
    assert sorted({term for d in train for term in vectorizer.build_analyzer()(d)}) == columns


@pytest.mark.parametrize("strip_accents", ["ascii", "unicode"])
def test_stripping_every_known_character(strip_accents):
    train = ["".join(KNOWN)]
    assert_as_peer(train, train, analyzer="char", strip_accents=strip_accents, norm=None)


@pytest.mark.parametrize("grams", [{}, {"ngram_range": (1, 3)}, {"analyzer": "char_wb"}])
def test_a_larger_corpus_on_any_number_of_threads(grams, monkeypatch):
    monkeypatch.setattr(analysis, "_BATCH_BYTES", 20_000)
    rng = np.random.default_rng(0)
    # Some words share a prefix longer than the radix sort goes.
    train = [
        " ".join(f"{'p' * (n % 3 * 40)}w{n}" for n in rng.zipf(1.2, rng.integers(300)))
        for _ in range(300)
    ]
    assert_as_peer(train, train[:50], sublinear_tf=True, **grams)
    one, many = (TfidfVectorizer(n_jobs=n, **grams).fit_transform(train) for n in (None, 5))
    assert one.data.tobytes() == many.data.tobytes()


@pytest.mark.parametrize(
    "options",
    [
        {"tokenizer": str.split, "ngram_range": (1, 2), "stop_words": ["the"]},
        {"tokenizer": lambda text: text.split(" "), "ngram_range": (1, 3)},
        {"analyzer": lambda text: (word[:3] for word in text.split()), "stop_words": ["the"]},
        {"analyzer": lambda text: [len(word) - 3 for word in text.split()]},
        {"preprocessor": str.upper, "strip_accents": "ascii"},
        {"preprocessor": str.title, "analyzer": "char_wb", "ngram_range": (2, 3)},
        {"strip_accents": str.swapcase},
        {"token_pattern": r"\S(\w*)", "ngram_range": (1, 2)},
        {"vocabulary": ["the", "cat", "unseen", "of"], "min_df": 2},
        {"vocabulary": {"the cat": 1, "of": 0}, "ngram_range": (1, 2)},
    ],
)
@given(train=documents)
def test_the_users_own_steps_and_vocabulary(small_batches, options, train):
    assert_as_peer(train, train[::-1], **options)


@pytest.mark.parametrize(
    ("hook", "wrap"),
    [
        ("build_analyzer", lambda step: lambda text: [term[:2] for term in step(text)]),
        ("build_tokenizer", lambda step: lambda text: step(text)[::-1]),
        ("build_preprocessor", lambda step: lambda text: step(text).replace("a", "O")),
        ("get_stop_words", lambda words: ["cat"]),
    ],
)
def test_subclasses_keep_their_hooks(hook, wrap):
    def subclass(base):
        return type("Own", (base,), {hook: lambda self: wrap(getattr(base, hook)(self))})

    train = ["The cat sat on the mat", "A catalogue of cats"]
    assert_as_peer(train, train, (subclass(TfidfVectorizer), subclass(Peer)), ngram_range=(1, 2))


def test_a_subclass_may_override_the_n_grams():
    class Own(TfidfVectorizer):
        def _word_ngrams(self, tokens, stop_words=None):
            return ["-".join(tokens)]

    assert Own().fit(["The cat"]).vocabulary_ == {"the-cat": 0}


def test_max_features_keeps_the_most_frequent_and_breaks_ties_by_term():
    train = ["zz zz zz zz yy dd cc", "yy bb ee dd", "cc yy bb"]
    for options, expected in [
        ({"max_features": 1}, ["zz"]),
        ({"max_features": 1, "binary": True}, ["yy"]),
        ({"max_features": 4}, ["bb", "cc", "yy", "zz"]),
        ({"max_features": 2, "min_df": 2}, ["bb", "yy"]),
    ]:
        vectorizer = TfidfVectorizer(**options)
        matrix = vectorizer.fit_transform(train)
        assert list(vectorizer.vocabulary_) == expected
        assert_same_matrix(matrix, Peer(**options, vocabulary=expected).fit_transform(train))


def test_marks_stay_in_their_word_and_forms_agree():
    text = "हिन्दी भाषा résumé İstanbul"
    vectorizer = TfidfVectorizer(stop_words=["nai\u0308ve"])
    matrix = vectorizer.fit_transform([text, unicodedata.normalize("NFD", text) + " naïve"])
    assert list(vectorizer.vocabulary_) == ["i\u0307stanbul", "résumé", "भाषा", "हिन्दी"]
    assert matrix.toarray().tolist() == [[0.5] * 4] * 2
