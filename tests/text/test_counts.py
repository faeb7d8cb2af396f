"""CountVectorizer and TfidfTransformer against scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as peer

from fastmlp import CountVectorizer, TfidfTransformer, TfidfVectorizer
from fastmlp.text._tfidf import transformer


def assert_same(ours, theirs):
    assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
    np.testing.assert_allclose(ours.toarray(), theirs.toarray(), rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"binary": True, "dtype": np.float32},
        {"ngram_range": (1, 2), "min_df": 3, "max_df": 0.3, "stop_words": "english"},
        {"analyzer": "char_wb", "ngram_range": (2, 3), "dtype": np.uint8},
        {"tokenizer": str.split, "token_pattern": None, "dtype": bool},
        {"vocabulary": ["refund", "absent", "my"]},
    ],
    ids=str,
)
def test_counts_are_scikit_learns(tickets, options):
    ours, theirs = CountVectorizer(n_jobs=2, **options), peer.CountVectorizer(**options)
    assert_same(ours.fit_transform(tickets[0]), theirs.fit_transform(tickets[0]))
    assert_same(*(one.transform(["", "my my new refund"]) for one in (ours, theirs)))
    assert ours.vocabulary_ == theirs.vocabulary_


def test_a_fixed_vocabulary_needs_no_fit():
    assert CountVectorizer(vocabulary=["bb", "aa"]).transform(["aa aa"]).toarray().tolist() == [
        [0, 2]
    ]
    for unfitted in (CountVectorizer(), TfidfVectorizer(vocabulary=["aa"])):
        with pytest.raises(NotFittedError):
            unfitted.transform(["aa"])


def test_a_count_never_wraps_around():
    with pytest.raises(ValueError, match="300 times"):
        CountVectorizer(dtype=np.uint8).fit_transform(["aa " * 300])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.float32, np.asarray])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm": "l1", "sublinear_tf": True},
        {"use_idf": False},
        {"norm": None, "smooth_idf": False},
    ],
    ids=str,
)
def test_weights_are_scikit_learns(form, options, monkeypatch):
    monkeypatch.setattr(transformer, "_SLICE_ENTRIES", 20)
    counts = np.random.default_rng(0).poisson(0.7, (41, 7)) * (np.arange(41) % 9 > 0)[:, None]
    X, expected = form(counts), peer.TfidfTransformer(**options).fit_transform(form(counts))
    assert_same(TfidfTransformer(n_jobs=2, **options).fit_transform(X), expected)
    assert np.array_equal(sparse.csr_array(X).toarray(), counts)


def test_bad_counts_are_errors():
    fitted = TfidfTransformer(sublinear_tf=True).fit([[1, 2], [0, 1]])
    with pytest.raises(ValueError, match="negative"):
        fitted.transform([[-1, 2]])
    for part, value in (("indices", 2), ("indices", -1), ("indptr", 9)):
        X = sparse.csr_matrix([[1.0, 2], [3, 4]])
        getattr(X, part)[1] = value
        with pytest.raises(ValueError, match=r"column|indptr"):
            fitted.transform(X, copy=False)
