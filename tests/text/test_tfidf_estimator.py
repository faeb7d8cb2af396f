"""The vectorizer's inputs, errors and life as an estimator."""

import io
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer as Peer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastmlp
from fastmlp import TfidfVectorizer
from fastmlp.text._tfidf import analysis

TEXTS = ["The café sat.", "", "the dog, the cat", "Dog days"]


def dense(vectorizer, texts=TEXTS):
    return vectorizer.transform(texts).toarray().tolist()


@pytest.fixture
def fitted():
    return TfidfVectorizer().fit(TEXTS)


def test_arguments_and_defaults_are_scikit_learns():
    assert TfidfVectorizer().get_params() == Peer(token_pattern=None).get_params() | {
        "n_jobs": None
    }


@pytest.mark.parametrize(
    "kind",
    [
        iter,
        tuple,
        np.array,
        lambda texts: pd.Series(texts, ["columns", *"abc"]),
        lambda texts: [text.encode() for text in texts],
    ],
)
def test_any_iterable(fitted, kind):
    assert TfidfVectorizer().fit_transform(kind(TEXTS)).toarray().tolist() == dense(fitted)


def test_files_and_encodings(fitted, tmp_path):
    paths = [tmp_path / str(n) for n in range(len(TEXTS))]
    for path, text in zip(paths, TEXTS, strict=True):
        path.write_text(text, "latin-1")
    assert dense(TfidfVectorizer(input="filename", encoding="latin-1").fit(paths), paths) == dense(
        fitted
    )
    assert (
        TfidfVectorizer(input="file").fit(map(io.StringIO, TEXTS)).vocabulary_ == fitted.vocabulary_
    )
    with pytest.raises(UnicodeDecodeError, match="row 0; see encoding="):
        TfidfVectorizer(input="filename").fit(paths)


def test_fit_holds_no_documents():
    class Text(str):
        pass

    alive, most = weakref.WeakSet(), 0

    def stream():
        nonlocal most
        for n in range(2000):
            alive.add(text := Text(f"word{n}"))
            most = max(most, len(alive))
            yield text

    assert len(TfidfVectorizer(n_jobs=2).fit(stream()).vocabulary_) == 2000
    assert most <= 2


@pytest.mark.parametrize("bad", [None, np.nan, pd.NA, 3, ["split", "already"]])
@pytest.mark.parametrize("options", [{}, {"tokenizer": str.split}])
def test_a_missing_document_is_placed_and_spares_the_fit(bad, options, monkeypatch):
    monkeypatch.setattr(analysis, "_BATCH_BYTES", 40)
    vectorizer = TfidfVectorizer(n_jobs=2, **options).fit(TEXTS)
    before = dense(vectorizer)
    for call in (vectorizer.fit, vectorizer.transform):
        with pytest.raises(ValueError, match=r"row 7 is .*, not text"):
            call(["other words"] * 7 + [bad])
    assert dense(vectorizer) == before


def test_an_error_in_the_users_code_is_placed():
    with pytest.raises(ZeroDivisionError, match="row 1"):
        TfidfVectorizer(analyzer=lambda text: [1 // len(text)]).fit(TEXTS)
    with pytest.raises(TypeError, match="preprocessor returned int"):
        TfidfVectorizer(preprocessor=len).fit(TEXTS)


def test_documents_that_are_already_tokens():
    same = {"tokenizer": list, "lowercase": False, "ngram_range": (2, 2)}
    assert TfidfVectorizer(**same).fit([["New York", "is"]]).vocabulary_ == {"New York is": 0}


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ("one string", {}, "not one string"),
        (pd.DataFrame({"text": TEXTS}), {}, "text column"),
        ([], {}, "empty vocabulary: the 0 documents"),
        ([], {"vocabulary": ["a"]}, "no documents"),
        (["the of", "a"], {"stop_words": "english"}, "empty vocabulary: the 2 documents"),
        (TEXTS, {"min_df": 3}, "no terms remain: none of the 6"),
        (TEXTS, {"ngram_range": (2, 1)}, "ngram_range"),
        (TEXTS, {"ngram_range": (0, 1)}, "ngram_range"),
        (TEXTS, {"norm": "l3"}, "norm"),
        (TEXTS, {"analyzer": "line"}, "analyzer"),
        (TEXTS, {"n_jobs": 0}, "n_jobs"),
        (TEXTS, {"vocabulary": ["a", "a"]}, "Duplicate"),
    ],
)
def test_bad_input_is_explained(documents, options, message):
    with pytest.raises(ValueError, match=message):
        TfidfVectorizer(**options).fit(documents)


@pytest.mark.parametrize("method", ["fit", "transform"])
@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("e\u0301", {"analyzer": "char", "ngram_range": (2, 2)}),
        ("\u1112\u1161\u11ab", {}),  # A Korean syllable, as its three letters.
    ],
)
def test_a_fixed_term_that_composing_would_hide_is_refused(term, options, method):
    vectorizer = TfidfVectorizer(vocabulary=["cat", term], use_idf=False, **options)
    with pytest.raises(ValueError, match="token_pattern="):
        getattr(vectorizer, method)([term])
    vectorizer.set_params(token_pattern=r"(?u)\b\w\w+\b")
    assert vectorizer.transform([term]).toarray().tolist() == [[0, 1]]


def test_terms_that_cannot_work_are_reported():
    with pytest.warns(UserWarning, match="can never match"):
        TfidfVectorizer(vocabulary=["Cat"]).fit(TEXTS)
    unsmoothed = TfidfVectorizer(vocabulary=["cat", "owl"], smooth_idf=False).fit(TEXTS)
    with pytest.raises(ValueError, match="smooth_idf=True"):
        unsmoothed.transform(["owl"])


def test_unfitted_and_empty(fitted):
    assert not hasattr(TfidfVectorizer(), "vocabulary_")
    with pytest.raises(NotFittedError):
        TfidfVectorizer().transform(TEXTS)
    assert fitted.transform([]).shape == (0, 6)
    assert fitted.transform(["unknown", ""]).nnz == 0


def test_rebuilding_from_vocabulary_and_idf(fitted):
    rebuilt = TfidfVectorizer(vocabulary=fitted.vocabulary_)
    rebuilt.idf_ = fitted.idf_
    assigned = TfidfVectorizer()
    assigned.vocabulary_, assigned.idf_ = fitted.vocabulary_, fitted.idf_.tolist()
    assert dense(rebuilt) == dense(assigned) == dense(fitted)
    with pytest.raises(ValueError, match="6 terms"):
        rebuilt.idf_ = [1.0]
    assigned.vocabulary_["owl"] = 6
    with pytest.raises(ValueError, match="a weight for each term"):
        assigned.transform(TEXTS)
    with pytest.raises(ValueError, match="for 7 terms"):
        assigned.save("never written")


def test_editing_the_vocabulary_in_place(fitted):
    before = dense(fitted, ["cat"])
    fitted.vocabulary_["kitty"] = fitted.vocabulary_.pop("cat")
    assert (
        dense(pickle.loads(pickle.dumps(fitted)), ["kitty"]) == dense(fitted, ["kitty"]) == before
    )
    assert fitted.transform(["cat"]).nnz == 0
    assert type(pickle.loads(pickle.dumps(fitted.vocabulary_))) is dict


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"analyzer": "char", "ngram_range": (1, 3), "dtype": np.float32, "max_df": 2, "n_jobs": -1},
        {"vocabulary": ["dog", "cat"], "use_idf": False, "stop_words": ["days"]},
    ],
)
def test_save_load_pickle_and_clone(tmp_path, options):
    original = TfidfVectorizer(**options).fit(TEXTS)
    original.save(tmp_path / "tfidf.model")
    for copy in (
        fastmlp.load(tmp_path / "tfidf.model"),
        pickle.loads(pickle.dumps(original)),
        clone(original).fit(TEXTS),
    ):
        assert copy.get_params() == original.get_params()
        assert (copy.vocabulary_, dense(copy)) == (original.vocabulary_, dense(original))


def test_code_is_not_saved(tmp_path):
    vectorizer = TfidfVectorizer(tokenizer=str.split).fit(TEXTS)
    with pytest.raises(ValueError, match="tokenizer is your own; use pickle"):
        vectorizer.save(tmp_path / "tfidf.model")
    assert dense(pickle.loads(pickle.dumps(vectorizer))) == dense(vectorizer)


def test_pipelines_and_grid_search(sentences):
    table = pd.DataFrame({"text": [" ".join(sentence) for sentence in sentences[:200]]})
    topics = [sentence[0][0] for sentence in sentences[:200]]
    columns = ColumnTransformer([("words", TfidfVectorizer(), "text")])
    grid = {"columntransformer__words__max_features": [1, None]}
    search = GridSearchCV(make_pipeline(columns, LogisticRegression()), grid, cv=2, n_jobs=2)
    assert search.fit(table, topics).best_score_ > 0.95
    assert search.best_estimator_[0].get_feature_names_out()[0] == "words__a0"


def test_transform_from_several_threads(fitted):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: dense(fitted, TEXTS * 500), range(16)))
    assert results == [dense(fitted) * 500] * 16
