"""Files that gensim saves during the test, opened here and compared with what gensim holds."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from gensim import models
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.doc2vec import TaggedDocument
from gensim.models.phrases import original_scorer
from numpy.testing import assert_allclose, assert_array_equal

import fastmlp
from fastmlp import Doc2Vec, FastText, FrozenPhrases, KeyedVectors, Phrases, Word2Vec

SMALL = {"vector_size": 12, "workers": 1, "min_count": 2, "sample": 0}
pytestmark = pytest.mark.filterwarnings("ignore:Adding single vectors")


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "saved.model")


@pytest.fixture(scope="module")
def trained(sentences):
    return pickle.dumps(models.Word2Vec(sentences, hs=1, sg=1, window=3, epochs=2, **SMALL))


@pytest.fixture
def theirs(trained):
    return pickle.loads(trained)


def assert_same_vectors(ours, theirs):
    assert ours.index_to_key == theirs.index_to_key
    assert_array_equal(ours.vectors, theirs.vectors)


def tree_chances(model, hidden):
    """Each word's probability, from gensim's paths: a node's score is for the code 0."""
    paths = zip(model.wv.expandos["point"], model.wv.expandos["code"], strict=True)
    return [
        np.prod(1 / (1 + np.exp((2.0 * code - 1) * (model.syn1[point] @ hidden))))
        for point, code in paths
    ]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2"])
@pytest.mark.parametrize("sep_limit", [1, 10**7])
@pytest.mark.parametrize("mmap", [None, "r"])
def test_word2vec_is_what_gensim_saved(theirs, path, suffix, sep_limit, mmap):
    theirs.save(path + suffix, sep_limit=sep_limit)
    ours = fastmlp.load(path + suffix, mmap)
    assert type(ours) is Word2Vec
    assert_same_vectors(ours.wv, theirs.wv)
    assert_array_equal(ours.syn1neg, theirs.syn1neg)
    assert list(ours.wv.expandos) == ["count"]
    assert_array_equal(ours.wv.expandos["count"], theirs.wv.expandos["count"])
    for name in ("window", "sg", "hs", "epochs", "alpha", "sample", "corpus_count", "train_count"):
        assert getattr(ours, name) == getattr(theirs, name)
    is_mapped = bool(mmap) and sep_limit == 1
    assert isinstance(ours.wv.vectors, np.memmap) == is_mapped != ours.wv.vectors.flags.writeable
    found, wanted = (dict(m.predict_output_word(["a1", "a2"], 100)) for m in (ours, theirs))
    assert found == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_and_plain_pickles(theirs, path, protocol):
    theirs.save(path, sep_limit=1, pickle_protocol=protocol)
    assert_same_vectors(Word2Vec.load(path).wv, theirs.wv)
    # The object still lists its side files, and the pickle's own arrays must win.
    theirs.wv.vectors = np.asfortranarray(theirs.wv.vectors + 1)
    theirs.syn1neg = theirs.syn1neg.astype(">f4")
    with open(path, "wb") as file:
        pickle.dump(theirs, file, protocol)
    ours = Word2Vec.load(path)
    assert_same_vectors(ours.wv, theirs.wv)
    assert_array_equal(ours.syn1neg, theirs.syn1neg)
    assert ours.wv.vectors.flags.c_contiguous
    assert ours.syn1neg.dtype == np.float32


def test_both_numpys_spellings(theirs, path):
    data = pickle.dumps(theirs, 3).replace(b"numpy._core.", b"numpy.core.")
    for spelling in (b"numpy.core.", b"numpy._core."):
        with open(path, "wb") as file:
            file.write(data.replace(b"numpy.core.", spelling))
        assert_same_vectors(Word2Vec.load(path).wv, theirs.wv)


@pytest.mark.parametrize("grown", [False, True])
def test_the_tree_predicts_as_gensims(sentences, path, grown):
    theirs = models.Word2Vec(sentences, hs=1, negative=0, epochs=3, **SMALL)
    if grown:
        theirs.build_vocab([["new", "words", "a1"]] * 9, update=True)
    theirs.save(path)
    found = dict(Word2Vec.load(path).predict_output_word(["a1", "a2"], 999))
    wanted = tree_chances(theirs, theirs.wv[["a1", "a2"]].mean(axis=0))
    assert max(wanted) > 5 * min(wanted)
    assert_allclose([found[word] for word in theirs.wv.index_to_key], wanted, rtol=1e-4)


@pytest.mark.parametrize("words", [["a"], ["a", "b"]])
def test_the_smallest_trees(path, words):
    theirs = models.Word2Vec(hs=1, negative=0, **SMALL)
    theirs.build_vocab([words] * 3)
    theirs.save(path)
    assert sum(dict(Word2Vec.load(path).predict_output_word(["a"])).values()) == pytest.approx(1)


@pytest.mark.parametrize("loss", [{}, {"hs": 1, "negative": 0}])
@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_training_goes_on_from_gensims_weights(sentences, path, loss, mmap):
    theirs = models.Word2Vec(sentences, sg=1, epochs=2, **loss, **SMALL)
    theirs.save(path, sep_limit=1)
    ours, fresh = Word2Vec.load(path, mmap), Word2Vec(sg=1, **loss, **SMALL)
    fresh.build_vocab(sentences)
    assert (before := ours.evaluate_loss(sentences)) < 0.85 * fresh.evaluate_loss(sentences)
    with pytest.raises(RuntimeError, match="would discard"):
        ours.build_vocab(sentences)
    ours.train(sentences, epochs=1, start_alpha=0.005)
    assert ours.evaluate_loss(sentences) < 1.02 * before
    assert not np.array_equal(ours.wv.vectors, theirs.wv.vectors)
    assert_same_vectors(Word2Vec.load(path).wv, theirs.wv)
    ours.build_vocab([["new", "a1"]] * 5, update=True)
    ours.save(path)
    assert_same_vectors(Word2Vec.load(path).wv, ours.wv)


@pytest.mark.parametrize("kind", ["Word2Vec", "FastText", "Doc2Vec"])
def test_untrained_models_can_start(sentences, path, kind):
    getattr(models, kind)(hs=1, max_vocab_size=1e6, **SMALL).save(path)
    ours = fastmlp.load(path)
    if kind == "Doc2Vec":
        sentences = [TaggedDocument(words, [0]) for words in sentences]
    ours.build_vocab(sentences)
    ours.train(sentences, epochs=1)
    assert len(ours.wv) == 100


def test_raw_counts_frozen_words_and_added_keys(sentences, path):
    theirs = models.Word2Vec(comment="mine", hs=1, **SMALL)
    theirs.build_vocab([*sentences, ["rare"]], keep_raw_vocab=True)
    theirs.wv.vectors_lockf = np.array([0, 1], np.float32)
    theirs.wv.add_vectors(["added"], np.ones((1, 12)))
    theirs.save(path, sep_limit=3)
    ours = Word2Vec.load(path)
    assert (ours.raw_vocab, ours.comment) == (theirs.raw_vocab, "mine")
    assert_same_vectors(ours.wv, theirs.wv)
    ours.train(sentences, epochs=1)
    moved = np.any(ours.wv.vectors != theirs.wv.vectors, axis=1)
    assert moved.tolist() == [False, True] * 50 + [False]


def test_outputs_that_were_not_saved(theirs, path):
    theirs.save(path, ignore=["syn1neg"])
    with pytest.warns(UserWarning, match="saved without syn1neg"):
        assert_same_vectors(Word2Vec.load(path).wv, theirs.wv)
    theirs.wv.save(path, ignore=["vectors"])
    with pytest.raises(ValueError, match="its vectors was not saved"):
        KeyedVectors.load(path)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_vectors_with_attributes_and_unused_slots(path, dtype):
    theirs = models.KeyedVectors(2, count=4, dtype=dtype)
    for n, key in enumerate(["é\ud800" * 200, np.int64(7), np.str_("c")]):
        theirs.add_vector(key, [n, 0.1])
    theirs.set_vecattr("c", "kind", "letter")
    theirs.set_vecattr("c", "weight", 0.5)
    theirs.set_vecattr("c", "senses", ["sea", "see"])
    theirs.add_vectors([2**64 - 1] * 2, np.eye(2))
    theirs.expandos["places"] = np.ones((6, 2))
    theirs.save(path)
    with pytest.warns(UserWarning, match="'(senses|places)' of its keys holds a 'list'"):
        ours = KeyedVectors.load(path)
    assert ours.index_to_key == ["é\ud800" * 200, 7, "c", 2**64 - 1]
    assert ours.vectors.dtype == dtype
    assert_array_equal(ours.vectors, theirs[ours.index_to_key])
    assert {name: column.tolist() for name, column in ours.expandos.items()} == {
        "kind": [0, 0, "letter", 0],
        "weight": [0, 0, 0.5, 0],
    }


@pytest.mark.parametrize(
    "options", [{"sg": 1}, {"hs": 1, "negative": 0}, {"max_n": 0}, {"min_n": 0, "max_n": 0}]
)
@pytest.mark.parametrize("mmap", [None, "r"])
def test_fasttext(sentences, path, options, mmap):
    theirs = models.FastText(sentences, epochs=3, bucket=500, **options, **SMALL)
    words = theirs.wv.index_to_key + (["a1x", "zoë猫"] if theirs.wv.max_n else [])
    theirs.wv.save(path, sep_limit=1)
    assert_allclose(fastmlp.load(path, mmap)[words], theirs.wv[words], atol=1e-6)
    theirs.save(path, sep_limit=1)
    ours, fresh = FastText.load(path, mmap), FastText(bucket=500, **options, **SMALL)
    assert_allclose(ours.wv[words], theirs.wv[words], atol=1e-6)
    fresh.build_vocab(sentences)
    assert (before := ours.evaluate_loss(sentences)) < 0.85 * fresh.evaluate_loss(sentences)
    ours.train(sentences, epochs=1, start_alpha=0.005)
    assert ours.evaluate_loss(sentences) < 1.02 * before
    assert not np.allclose(ours.wv[words], theirs.wv[words], atol=1e-4)


def test_fasttext_in_commands(sentences, path, run):
    (theirs := models.FastText(sentences, epochs=1, bucket=500, **SMALL)).save(path)
    assert theirs.wv.most_similar("a1x")[0][0] in run("similar", path, "a1x")[1]
    assert json.loads(run("info", path, "--json")[1])["words"] == 100
    assert run("convert", path, "out.bin", "--format", "fasttext")[0] == 0
    again = models.fasttext.load_facebook_model("out.bin")
    assert_allclose(again.wv["a1", "a1x"], theirs.wv["a1", "a1x"], atol=1e-6)
    assert_array_equal(again.syn1neg, theirs.syn1neg)
    again.save(path)
    with pytest.raises(RuntimeError, match="would discard"):
        FastText.load(path).build_vocab(sentences)


@pytest.mark.parametrize(
    "options", [{}, {"dm": 0, "hs": 1, "negative": 0}, {"dm_concat": 1, "window": 2}]
)
@pytest.mark.parametrize("mmap", [None, "r"])
def test_doc2vec(sentences, path, options, mmap):
    # Two topics have integers for tags, and two have strings.
    tags = {"a": 0, "b": 1, "c": "c", "d": "d"}
    documents = [TaggedDocument(words, [tags[words[0][0]]]) for words in sentences[:400]]
    theirs = models.Doc2Vec(documents, epochs=10, **options, **SMALL)
    theirs.save(path, sep_limit=1)
    ours = Doc2Vec.load(path, mmap)
    assert (ours.dm, ours.dm_concat) == (theirs.dm, theirs.dm_concat)
    assert_same_vectors(ours.wv, theirs.wv)
    assert_same_vectors(ours.dv, theirs.dv)
    assert ours.dv.get_vecattr("c", "doc_count") == theirs.dv.get_vecattr("c", "doc_count")
    for _ in range(2):
        inferred = ours.infer_vectors(documents[:40], epochs=30)
        found = [ours.dv.most_similar([vector])[0][0] for vector in inferred]
        assert sum(tag == own.tags[0] for tag, own in zip(found, documents, strict=False)) >= 36
        ours.train(documents, epochs=1)
    assert not np.array_equal(ours.dv.vectors, theirs.dv.vectors)


class Logger(CallbackAny2Vec):
    def __init__(self):
        self.write = print


class Mine(models.Word2Vec):
    pass


def own_hash(word):
    return len(word)


def own_scorer(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return 2 * original_scorer(
        worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count
    )


def test_the_users_own_code_is_left_out(sentences, path):
    theirs = Mine(sentences[:99], hashfxn=own_hash, epochs=1, **SMALL)
    theirs.callbacks, theirs.notes = [Logger()], {("a", 1): {2.5}}
    theirs.save(path)
    own = r"your own class '.*\.Mine', callbacks, attribute 'notes'"
    with pytest.warns(UserWarning, match=f"plain Word2Vec, without {own}"):
        assert_same_vectors(fastmlp.load(path).wv, theirs.wv)


@pytest.fixture(scope="module")
def prose(sentences):
    return [[*words, "bank", "of", "zoë"] if len(words) < 6 else words for words in sentences]


@pytest.mark.parametrize("options", [{"threshold": 2}, {"scoring": "npmi", "threshold": 0.3}])
def test_phrases_join_as_gensims_and_count_on(prose, path, options):
    theirs = models.Phrases(prose, connector_words={"of"}, delimiter="+", **options)
    theirs.freeze().save(path)
    for frozen in (FrozenPhrases.load(path), Phrases.load(path), fastmlp.load(path)):
        assert type(frozen) is FrozenPhrases
        assert frozen.phrasegrams == theirs.export_phrases()
        assert list(frozen[prose]) == list(theirs[prose])
    theirs.save(path)
    ours = Phrases.load(path)
    assert "bank+of+zoë" in ours.export_phrases()
    for _ in range(2):
        assert dict(ours.vocab) == theirs.vocab
        assert ours.export_phrases() == pytest.approx(theirs.export_phrases())
        for model in (ours, theirs):
            model.add_vocab([["new", "york"]] * 30)


def test_a_scoring_function_must_be_given_again(prose, path):
    theirs = models.Phrases(prose, scoring=own_scorer, threshold=3)
    theirs.save(path)
    with pytest.warns(UserWarning, match="own_scorer"):
        ours = Phrases.load(path)
    with pytest.raises(ValueError, match="set its scoring"):
        ours[prose[0]]
    ours.scoring = own_scorer
    assert ours.export_phrases() == pytest.approx(theirs.export_phrases())
    theirs.freeze().save(path)
    assert FrozenPhrases.load(path).phrasegrams == theirs.export_phrases()


def test_commands(theirs, path, run):
    theirs.save(path, sep_limit=1)
    for name in ("out.bin", "out.model"):
        assert run("convert", path, name)[0] == 0
    assert_same_vectors(KeyedVectors.load_word2vec_format("out.bin"), theirs.wv)
    assert_array_equal(Word2Vec.load("out.model").syn1neg, theirs.syn1neg)
    assert run("convert", path, "few.model", "--limit", 3)[0] == 0
    assert len(KeyedVectors.load("few.model")) == 3
    assert theirs.wv.most_similar("a1")[0][0] in run("similar", path, "a1")[1]
    assert run("similar", path, "unknown")[0] == 1
    facts = json.loads(run("info", path, "--json")[1])
    assert (facts["class"], facts["format_version"], facts["words"]) == (
        "Word2Vec",
        "gensim 4",
        100,
    )


def test_convert_keeps_phrases(prose, path, run):
    (theirs := models.Phrases(prose)).save(path)
    assert run("convert", path, "out.model") == (0, "Wrote the whole Phrases to out.model\n", "")
    assert dict(Phrases.load("out.model").vocab) == theirs.vocab
    status, _, errors = run("convert", path, "out.vec")
    assert (status, errors.count("\n"), "holds a 'Phrases'" in errors) == (1, 1, True)


def test_as_embeddings_and_without_gensim(theirs, path, sentences):
    theirs.save(path)
    texts, labels = [" ".join(words) for words in sentences], [words[0][0] for words in sentences]
    model = fastmlp.TextClassifier(features="embeddings", embeddings=path)
    model.fit(texts[:200], labels[:200])
    assert model.score(texts[200:], labels[200:]) > 0.9
    script = f"import sys; sys.modules['gensim'] = None; import fastmlp; fastmlp.load({path!r})"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_is_no_checkpoint_and_no_corpus(theirs, path, sentences):
    theirs.save(path)
    for resume in (False, True):
        with pytest.raises(ValueError, match="is a model but no checkpoint"):
            Word2Vec(sentences, checkpoint=path, resume=resume)
    with pytest.raises(ValueError, match="holds a 'Word2Vec', not a 'Corpus'"):
        Word2Vec(path)
