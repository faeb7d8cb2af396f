import io
import pickle

import numpy as np
import pytest

import fastmlp
from fastmlp import Corpus, Doc2Vec, KeyedVectors, TaggedDocument, TaggedLineDocument

SMALL = {"vector_size": 10, "sample": 0, "workers": 1}
KINDS = {
    "mean": {},
    "sum": {"dm_mean": 0},
    "concatenated": {"dm_concat": 1, "window": 2},
    "dbow": {"dm": 0},
    "dbow and words": {"dm": 0, "dbow_words": 1, "hs": 1},
    "tree": {"hs": 1, "negative": 0},
    "no window": {"window": 0},
}
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def documents(sentences):
    return [TaggedDocument(words * 3, [number]) for number, words in enumerate(sentences[:400])]


@pytest.fixture(scope="module")
def model(documents):
    return Doc2Vec(documents, **SMALL)


@each_kind
@pytest.mark.parametrize("threads", [{}, {"workers": 3}, {"workers": 3, "deterministic": True}])
def test_an_inferred_vector_finds_its_own_document(documents, kind, threads):
    model = Doc2Vec(documents, epochs=30, **SMALL | KINDS[kind] | threads | {"vector_size": 24})
    nearest = model.dv.most_similar_batch(model.infer_vectors(documents), topn=10)
    assert np.mean([tag in dict(own) for tag, own in enumerate(nearest)]) > 0.9


def test_new_documents_land_in_their_topic(documents, sentences):
    model, new = Doc2Vec(documents, dm=0, **SMALL), [words * 3 for words in sentences[400:500]]
    nearest = model.dv.most_similar_batch(model.infer_vectors(new), topn=1)
    assert [documents[tag].words[0][0] for ((tag, _),) in nearest] == [words[0][0] for words in new]


def test_only_dbow_words_trains_the_words(documents):
    for dbow_words in (0, 1):
        model = Doc2Vec(dm=0, dbow_words=dbow_words, **SMALL)
        model.build_vocab(documents)
        before = model.wv.vectors.copy()
        model.train(documents)
        assert np.array_equal(before, model.wv.vectors) != dbow_words


@each_kind
def test_inference_repeats_and_leaves_the_model(documents, kind):
    model = Doc2Vec(documents[:60], min_count=1, **SMALL | KINDS[kind])
    before, together = pickle.dumps(model), model.infer_vectors(documents * 2, workers=3)
    np.testing.assert_array_equal(together[:400], together[400:])
    for at in (0, 399):
        alone = model.infer_vector(iter(["unknown", *documents[at].words]))
        np.testing.assert_array_equal(alone, together[at])
    assert pickle.dumps(model) == before


def test_long_inference_is_the_same_in_pieces(model, documents, monkeypatch):
    whole = model.infer_vector(documents[0].words)
    monkeypatch.setattr("fastmlp.embeddings.training._document_inference._WORDS_UNINTERRUPTED", 1)
    np.testing.assert_array_equal(model.infer_vector(documents[0].words), whole)


def test_inference_says_what_is_wrong(model):
    with pytest.warns(UserWarning, match="no word is in the vocabulary in the document"):
        model.infer_vector(["unknown"])
    with pytest.warns(UserWarning, match="2 documents, first at index 1"):
        assert model.infer_vectors([["a1"], [], ["unknown"]]).shape == (3, 10)
    with pytest.raises(TypeError, match="split it"):
        model.infer_vector("a1 a2")
    with pytest.raises(TypeError, match="index 1"):
        model.infer_vectors([["a1"], None])
    with pytest.raises(FloatingPointError, match="alpha"):
        model.infer_vector(["a1", "b1"], alpha=1e300)
    assert model.infer_vectors([]).shape == (0, 10)


def moved_tags(documents, **options):
    """Return the tags whose vectors an epoch changes."""
    model = Doc2Vec(**SMALL | {"epochs": 2} | options)
    model.build_vocab(documents)
    before = model.dv.vectors.copy()
    model.train(documents)
    return [model.dv.index_to_key[r] for r in np.flatnonzero((before != model.dv.vectors).any(1))]


@pytest.mark.parametrize("options", [{}, {"dm": 0}, {"dm": 0, "shared_negatives": False}])
def test_every_document_trains_its_own_tags(options):
    rng = np.random.default_rng(0)
    lengths = [0, 0, *rng.choice([0, 1, 2, 30, 3000], 300, p=[0.3, 0.3, 0.2, 0.19, 0.01]), 0]
    # A document of rare words is in the encoded text, and an empty one is not. Neither trains.
    documents = [
        TaggedDocument([f"rare{n}"] if n % 7 == 3 else rng.choice(list("abcdef"), size), [n])
        for n, size in enumerate(lengths)
    ]
    expected = [n for n, size in enumerate(lengths) if size and n % 7 != 3]
    assert moved_tags(documents, **options) == expected


def test_no_kind_of_space_shifts_the_tags():
    spaces = [
        "\ufeff \ufeff",
        *(chr(code) for code in range(0x3001) if not chr(code).isprintable()),
    ]
    texts = [*spaces, "a a a a a"]
    documents = [TaggedDocument(text, [n]) for n, text in enumerate(texts)]
    assert moved_tags(documents, dm=0) == [len(spaces)]


def test_no_document_is_cut_short():
    model = Doc2Vec([TaggedDocument(["a", "b"] * 30_000 + ["y", "z"] * 9, [0])], dm=0, **SMALL)
    assert model.train([TaggedDocument(["a"] * 60_000, [0])], epochs=1) == (60_000, 60_000)
    assert model.syn1neg[model.wv.get_index("z")].any()


def test_any_number_of_tags():
    documents = [TaggedDocument(list("abcabc"), [f"t{k}" for k in range(n)]) for n in (0, 1, 40)]
    assert len(moved_tags(documents, dm=0, dbow_words=1, min_count=1)) == 40
    assert len(moved_tags(documents, min_count=1)) == 40


def test_integer_tags_are_rows_and_strings_follow(documents):
    tagged = [TaggedDocument(d.words, [d.words[0][0], np.int64(2 * d.tags[0])]) for d in documents]
    model = Doc2Vec(iter(tagged), dm=0, **SMALL)
    assert model.dv.index_to_key[:799] == list(range(799))
    assert sorted(model.dv.index_to_key[799:]) == list("abcd")
    assert model.dv.get_vecattr("a", "doc_count") == sum(d.tags[0] == "a" for d in tagged)
    assert model.dv.get_vecattr(2, "word_count") == len(tagged[1].words)
    assert model.dv.most_similar_to_given(0, list("abcd")) == tagged[0].tags[0]
    np.testing.assert_array_equal(model[[4, "a", "a1"]], [*model.dv[[4, "a"]], model.wv["a1"]])


def test_a_file_and_its_documents_train_alike(documents, tmp_path):
    lines = ["", *(" ".join(d.words) for d in documents[:99]), " \t", "a1", ""]
    (path := tmp_path / "text.txt").write_text("\n".join(lines) + "\n", "utf-8-sig", newline="\r\n")
    expected = Doc2Vec([TaggedDocument(x.split(), [n]) for n, x in enumerate(lines)], **SMALL)
    assert len(expected.dv) == 103
    for source in (
        {"corpus_file": path},
        {"corpus_file": io.BytesIO(path.read_bytes())},
        {"documents": TaggedLineDocument(path)},
        {"documents": (TaggedDocument(x.replace(" ", "\n"), n) for n, x in enumerate(lines))},
    ):
        np.testing.assert_array_equal(Doc2Vec(**source, **SMALL).dv.vectors, expected.dv.vectors)


def test_a_generator_serves_build_vocab_and_train(documents, model):
    other, stream = Doc2Vec(**SMALL), iter(documents)
    other.build_vocab(stream)
    other.train(stream, total_examples=other.corpus_count, epochs=other.epochs)
    np.testing.assert_array_equal(other.dv.vectors, model.dv.vectors)


def test_new_tags_need_an_update_and_frozen_ones_stay(model, documents):
    own, more = pickle.loads(pickle.dumps(model)), [TaggedDocument(documents[0].words, ["new", 0])]
    with pytest.warns(UserWarning, match="'new'.*update=True"):
        own.train(more)
    own.build_vocab(more, update=True)
    own.dv.vectors_lockf = np.float32(np.arange(401) > 0)
    before = own.dv[[0, "new"]]
    own.train(more)
    assert (before != own.dv[[0, "new"]]).any(axis=1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([["a", "b"]], {}, "index 0.*TaggedDocument"),
        ([TaggedDocument(["a"], [0]), TaggedDocument(None, [1])], {}, "index 1.*words"),
        ([TaggedDocument(["a"], [1.5])], {}, "index 0.*1.5"),
        ([TaggedDocument(["a"], [-1])], {}, "row number"),
        ([TaggedDocument(["a"], [10**13])], {}, "sparse ones as str"),
        ([TaggedDocument(["a"], [])], {}, "no document has a tag"),
        ([TaggedDocument([], [0])], {}, "empty"),
        ([TaggedDocument(["a"], [0, 1])], {"dm_concat": 1}, "dm_tag_count=1"),
        (None, {"dm_concat": 1, "window": 10**6}, "lower window"),
        (None, {"sg": 1}, "dm="),
        (None, {"tokenize": True}, "tokenize"),
        (None, {"dv": KeyedVectors(3)}, "dv"),
    ],
)
def test_refusals_name_the_cause(given, options, message):
    with pytest.raises((TypeError, ValueError, MemoryError, NotImplementedError), match=message):
        Doc2Vec(given, min_count=1, **options)


def test_a_surprising_text_is_no_divergence(documents):
    model = Doc2Vec(documents[:40] * 90, dm=0, **SMALL)
    swapped = [TaggedDocument(documents[n + 1].words, [n]) for n in range(39)]
    model.train(swapped, epochs=1, start_alpha=0.001)
    assert model.loss_history[-1] > 2 * 6 * np.log(2)


def test_a_corpus_is_refused(sentences):
    with pytest.raises(TypeError, match="no tags"):
        Doc2Vec(Corpus(sentences))


@each_kind
@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_saved_model_infers_and_trains_alike(documents, tmp_path, kind, mmap):
    model = Doc2Vec(documents[:60], min_count=1, **SMALL | KINDS[kind])
    model.save(tmp_path / "m")
    results = []
    for copy in (fastmlp.load(tmp_path / "m", mmap), pickle.loads(pickle.dumps(model)), model):
        inferred = copy.infer_vectors(documents[:3])
        copy.train(documents[:60], epochs=1)
        results.append(np.vstack([inferred, copy.dv.vectors]).tobytes())
    assert len(set(results)) == 1


def test_words_and_tags_go_to_one_vector_file(model, tmp_path):
    model.save_word2vec_format(tmp_path / "v.bin", doctag_vec=True, binary=True)
    both = KeyedVectors.load_word2vec_format(tmp_path / "v.bin")
    np.testing.assert_array_equal(both[["a1", "*dt_7"]], model[["a1", 7]])
