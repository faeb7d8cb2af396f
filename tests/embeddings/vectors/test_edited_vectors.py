"""Tables that scripts have edited by hand save whole, or are refused before any file changes."""

import copy
import pickle
import warnings
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmlp
from fastmlp import Doc2Vec, FastText, KeyedVectors, Phrases, TaggedDocument, Word2Vec

TEXT = [[f"word{(row * step) % 12}" for step in range(1, 9)] for row in range(60)]
SMALL = {"vector_size": 4, "min_count": 1, "sample": 0, "epochs": 2, "workers": 1}
DOCUMENTS = [TaggedDocument(words, [f"tag{row % 12}"]) for row, words in enumerate(TEXT)]
MAKERS = {
    "vectors": lambda: Word2Vec(TEXT, **SMALL).wv,
    "subword vectors": lambda: FastText(TEXT, bucket=50, **SMALL).wv,
    "word2vec": lambda: Word2Vec(TEXT, **SMALL),
    "sums": lambda: Word2Vec(TEXT, add_outputs=True, **SMALL),
    "tree": lambda: Word2Vec(TEXT, hs=1, negative=0, **SMALL),
    "fasttext": lambda: FastText(TEXT, bucket=50, hs=1, **SMALL),
    "doc2vec": lambda: Doc2Vec(DOCUMENTS, **SMALL),
}


@cache
def pickled(kind):
    return pickle.dumps(MAKERS[kind]())


def table_of(model):
    return getattr(model, "dv", getattr(model, "wv", model))


def set_keys(wv, keys):
    wv.index_to_key = keys
    wv.key_to_index = {key: row for row, key in enumerate(keys)}


def keep_rows(wv, rows):
    """Do as the scripts that align two models do."""
    wv.vectors = wv.vectors[rows]
    set_keys(wv, [wv.index_to_key[row] for row in rows])


def counts_of(wv):
    name = "count" if "count" in wv.expandos else "word_count"
    return {key: wv.get_vecattr(key, name) for key in wv.index_to_key}


@pytest.mark.parametrize("rows", [[0, 1, 2], [7, 2, 9, 4], [5], list(range(12))[::-1]])
@pytest.mark.parametrize("kind", MAKERS)
def test_each_kept_key_keeps_all_that_is_its_own(tmp_path, kind, rows):
    model = MAKERS[kind]()
    wv, before = table_of(model), copy.deepcopy(model)
    old = table_of(before)
    wv.vectors_lockf = np.arange(12, dtype=np.float32)
    if kind in ("subword vectors", "fasttext") or len(rows) == 12:
        wv.vectors_lockf = np.ones(1, np.float32)
    keep_rows(wv, rows)
    model.save(tmp_path / "m")
    for loaded in (fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        new = table_of(loaded)
        assert new.index_to_key == [old.index_to_key[row] for row in rows]
        assert np.array_equal(new.vectors, old.vectors[rows])
        assert counts_of(new).items() <= counts_of(old).items()
        assert new.vectors_lockf.tolist() in ([1], rows)
        if hasattr(new, "vectors_vocab"):
            new.adjust_vectors()
            assert np.allclose(new.vectors, old.vectors[rows])
        if kind in ("word2vec", "sums", "fasttext"):
            assert np.array_equal(loaded.syn1neg, before.syn1neg[rows])


def test_a_shortened_tree_keeps_its_answers_and_trains_on(tmp_path):
    model = MAKERS["tree"]()
    context = model.wv.index_to_key[:1]
    before = dict(model.predict_output_word(context, topn=12))
    keep_rows(model.wv, list(range(12))[::-1])
    assert dict(model.predict_output_word(context, topn=12)) == pytest.approx(before)
    keep_rows(model.wv, list(range(1, 12)))
    model.save(tmp_path / "m")
    loaded = Word2Vec.load(tmp_path / "m")
    after = dict(loaded.predict_output_word(context, topn=12))
    # Only the words below the dropped word's sibling gain its probability.
    assert sum(after.values()) == pytest.approx(1)
    assert all(after[key] > before[key] - 1e-6 for key in after)
    assert sum(after[key] == pytest.approx(before[key]) for key in after) > 6
    loaded.train(TEXT)


def test_arrays_that_the_script_moved_itself_are_not_moved_again(tmp_path):
    model, rows = MAKERS["word2vec"](), [*range(1, 12), 0]
    counts, outputs = counts_of(model.wv), model.syn1neg[rows]
    model.wv.expandos["count"] = model.wv.expandos["count"][rows]
    keep_rows(model.wv, rows)
    model.syn1neg = outputs.copy()
    model.save(tmp_path / "m")
    loaded = Word2Vec.load(tmp_path / "m")
    assert counts_of(loaded.wv) == counts
    assert np.array_equal(loaded.syn1neg, outputs)


def test_edits_in_place_renaming_and_later_additions(tmp_path):
    wv = MAKERS["vectors"]()
    counts = counts_of(wv)
    set_keys(wv, [key.upper() for key in wv.index_to_key])
    wv.save(tmp_path / "m")
    wv.vectors = wv.vectors[3:]
    del wv.index_to_key[:3]
    set_keys(wv, wv.index_to_key)
    wv.add_vector("new", np.ones(4))
    wv.save_word2vec_format(tmp_path / "v", tmp_path / "counts")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v", tmp_path / "counts")
    assert counts_of(loaded) == {key.upper(): counts[key] for key in [*counts][3:]} | {"new": 0}


def test_two_keys_swapped_in_place_keep_their_output_vectors(tmp_path):
    model = Word2Vec([[f"w{n}" for n in range(300)]] * 3, **SMALL)
    keys, vectors, outputs = model.wv.index_to_key, model.wv.vectors, model.syn1neg.copy()
    keys[1], keys[2], vectors[[1, 2]] = keys[2], keys[1], vectors[[2, 1]]
    set_keys(model.wv, keys)
    model.save(tmp_path / "m")
    assert np.array_equal(Word2Vec.load(tmp_path / "m").syn1neg[:4], outputs[[0, 2, 1, 3]])


def test_a_shallow_copy_is_shortened_alone(tmp_path):
    wv = MAKERS["vectors"]()
    counts, part = counts_of(wv), copy.copy(wv)
    keep_rows(part, [4, 2])
    part.save(tmp_path / "m")
    assert counts_of(wv) == counts


def test_a_model_from_fasttexts_file_is_reordered_whole(tmp_path):
    fastmlp.save_facebook_model(FastText(TEXT, bucket=50, **SMALL), tmp_path / "a.bin")
    model, rows = fastmlp.load_facebook_model(tmp_path / "a.bin"), [*range(1, 12), 0]
    vectors, outputs = model.wv.vectors[rows], model.syn1neg[rows]
    keep_rows(model.wv, rows)
    fastmlp.save_facebook_model(model, tmp_path / "b.bin")
    loaded = fastmlp.load_facebook_model(tmp_path / "b.bin")
    assert np.array_equal(loaded.syn1neg, outputs)
    assert np.allclose(loaded.wv.vectors, vectors)


def test_frozen_subwords_are_still_refused_after_loading(tmp_path):
    model = MAKERS["fasttext"]()
    model.wv.vectors_ngrams_lockf = np.zeros(50, np.float32)
    model.save(tmp_path / "m")
    with pytest.raises(NotImplementedError, match="vectors_ngrams_lockf"):
        FastText.load(tmp_path / "m").train(TEXT)


def grow(wv, key):
    wv.vectors = np.vstack([wv.vectors, np.ones((1, wv.vectors.shape[1]), np.float32)])
    set_keys(wv, [*wv.index_to_key, key])


def spoil(wv, number):
    wv.vectors = wv.vectors.astype(float)
    wv.vectors[-1:, 0] = number


def add(wv, key):
    if len(wv.vectors) == len(wv) and wv.vectors.shape[1] == 4 and wv.vectors.dtype == np.float32:
        wv[f"added {key!r}"] = np.ones(4)


ODD_KEYS = ["new", "", " a", "a b", "a 7", "a 0.125", "a\n", "\ufeffa", "\udc80", "7", 7, 1.5, b"a"]
ODD_KEYS += [("a", 1), None, np.int64(3), np.str_("b"), "word1"]
keys = st.sampled_from(ODD_KEYS)
columns = st.sampled_from(
    [np.ones(3), [1] * 12, np.ones((12, 2)), np.full(12, -0.5), np.array(["x"] * 12), [()] * 12]
)
EDITS = {
    "keep": (
        lambda wv, rows: keep_rows(wv, [r for r in rows if r < min(len(wv), len(wv.vectors))]),
        st.lists(st.integers(0, 12), unique=True),
    ),
    "reorder": (
        lambda wv, _: keep_rows(wv, [*range(min(len(wv), len(wv.vectors)))][::-1]),
        st.none(),
    ),
    "grow": (grow, keys),
    "add": (add, st.integers(0, 3)),
    "rename": (lambda wv, key: set_keys(wv, [key, *wv.index_to_key[1:]]), keys),
    "alias": (lambda wv, row: wv.key_to_index.update(alias=row), st.integers(0, 3)),
    "cut": (
        lambda wv, part: setattr(wv, "vectors", wv.vectors[part]),
        st.sampled_from([np.s_[1:], np.s_[:, :2], np.s_[::-1]]),
    ),
    "retype": (
        lambda wv, kind: setattr(wv, "vectors", wv.vectors.astype(kind)),
        st.sampled_from(["f2", "f8", ">f4", "i4", "?", "O"]),
    ),
    "spoil": (spoil, st.sampled_from([np.nan, np.inf, 1e300])),
    "counts": (lambda wv, column: wv.expandos.update(count=column), columns),
    "attribute": (lambda wv, column: wv.expandos.update(own=column), columns),
    "no counts": (lambda wv, _: wv.expandos.clear(), st.none()),
    "lockf": (
        lambda wv, scales: setattr(wv, "vectors_lockf", np.array(scales)),
        st.sampled_from([[0.0], [0.5] * 12, [0.5] * 5, [-1.0]]),
    ),
}
edits = st.one_of([st.tuples(st.just(name), values) for name, (_, values) in EDITS.items()])


def written_or_refused(write, *paths):
    """Return whether `write` wrote. If it refused, the old files must be as they were."""
    for path in paths:
        path.write_bytes(b"old")
    try:
        write(*paths)
    except (ValueError, TypeError):
        assert [path.read_bytes() for path in paths] == [b"old"] * len(paths)
        return False
    return True


def assert_same_table(loaded, wv):
    n_keys = len(loaded)
    assert loaded.index_to_key + [None] * (len(wv) - n_keys) == wv.index_to_key
    np.testing.assert_array_equal(loaded.vectors, wv.vectors[:n_keys])
    assert loaded.key_to_index == wv.key_to_index
    assert loaded.expandos.keys() == wv.expandos.keys()
    for name, column in wv.expandos.items():
        np.testing.assert_array_equal(loaded.expandos[name], column[:n_keys])


@settings(max_examples=200)
@given(st.sampled_from([*MAKERS]), st.booleans(), st.lists(edits, min_size=1, max_size=3))
def test_whatever_save_writes_load_opens(tmp_path, kind, words, chosen):
    model = pickle.loads(pickled(kind))
    table = (lambda own: getattr(own, "wv", own)) if words else table_of
    wv, path, other = table(model), tmp_path / "m", tmp_path / "counts"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Casts of nan warn, and so do integer keys.
        for name, value in chosen:
            EDITS[name][0](wv, value)
        if written_or_refused(model.save, path):
            assert_same_table(table(fastmlp.load(path)), wv)
        assert_same_table(table(pickle.loads(pickle.dumps(model))), wv)
        for options in ({}, {"binary": True}, {"write_header": False}):
            for paths in ([path], [path, other]):
                if written_or_refused(partial(wv.save_word2vec_format, **options), *paths):
                    loaded = KeyedVectors.load_word2vec_format(*paths)
                    assert loaded.index_to_key == list(map(str, wv.index_to_key))
                    assert np.array_equal(loaded.vectors, wv.vectors.astype(np.float32))
        if kind == "fasttext" and written_or_refused(
            partial(fastmlp.save_facebook_model, model), path
        ):
            assert fastmlp.load_facebook_model(path).wv.index_to_key == wv.index_to_key


PHRASE_EDITS = {
    "min_count": [2, 0, 2.5, np.int64(3)],
    "threshold": [0.5, -1, np.nan, np.inf, "1", np.float32(2)],
    "max_vocab_size": [10, 0, None],
    "delimiter": ["+", b"_", None],
    "connector_words": [["of"], {1}, "of", {b"of"}],
    "scoring": ["npmi", "other", None, len],
    "corpus_word_count": [5, None, np.nan],
    "vocab": [{"a": 1}],
    "phrasegrams": [{"a_b": 50}, {1: 50}, {("a", "b"): 50}, {"a_b": np.nan}],
}


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("name", PHRASE_EDITS)
def test_whatever_phrases_save_load_opens(tmp_path, name, freeze):
    for value in PHRASE_EDITS[name]:
        model = Phrases(TEXT, min_count=1, threshold=0.1)
        model = model.freeze() if freeze else model
        if not hasattr(model, name):
            return
        setattr(model, name, value)
        if written_or_refused(model.save, tmp_path / "p"):
            loaded = fastmlp.load(tmp_path / "p")
            assert list(loaded[TEXT]) == list(model[TEXT])
            expected = frozenset(value) if name == "connector_words" else value
            np.testing.assert_equal(getattr(loaded, name), expected)


@pytest.mark.parametrize("kind", ["vectors", "doc2vec"])
def test_the_counts_cannot_replace_the_vectors(tmp_path, kind):
    path, link = tmp_path / "v", tmp_path / "link"
    path.write_text("old")
    link.hardlink_to(path)
    for first, second in [(path, path), (path, link), (tmp_path / "new", f"{tmp_path}/./new")]:
        with pytest.raises(ValueError, match="another output"):
            MAKERS[kind]().save_word2vec_format(first, fvocab=second)
    with pytest.raises(FileNotFoundError):
        MAKERS[kind]().save_word2vec_format(path, fvocab=tmp_path / "no" / "counts")
    assert path.read_text() == "old"
    assert not (tmp_path / "new").exists()


def test_keys_that_end_in_numbers_survive_text(tmp_path):
    wv = KeyedVectors(3)
    wv.add_vectors(["road", "route 66", "windows 3.1"], np.eye(3))
    wv.save_word2vec_format(tmp_path / "v")
    assert_same_table(KeyedVectors.load_word2vec_format(tmp_path / "v"), wv)
