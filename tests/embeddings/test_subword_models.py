"""FastText, its vectors, and fastText's own files."""

import gzip
import json
import pickle
from pathlib import Path

import fasttext
import numpy as np
import pytest
from gensim.models import fasttext as gensim

import fastmlp
from fastmlp import (
    CallbackAny2Vec,
    Corpus,
    FastText,
    FastTextKeyedVectors,
    KeyedVectors,
    TextClassifier,
    WindowTagger,
    load_facebook_model,
    load_facebook_vectors,
    save_facebook_model,
)
from fastmlp.cli import main
from fastmlp.reference import _word2vec as reference

SMALL = {"vector_size": 12, "sample": 0, "bucket": 5000, "workers": 1}
STEMS = dict(zip("abcd", ("walk", "größ", "поле", "sing"), strict=True))
PROBES = ["walk3", "größ17", "walked", "полевой", "singé", "x"]


@pytest.fixture(scope="module")
def stemmed(sentences):
    return [[STEMS[word[0]] + word[1:] for word in sentence] for sentence in sentences]


@pytest.fixture(scope="module")
def model(stemmed):
    return FastText(stemmed, sg=1, **SMALL)


@pytest.fixture
def stemmed_file(stemmed, tmp_path):
    (path := tmp_path / "text.txt").write_text("\n".join(map(" ".join, stemmed)), "utf-8")
    return path


def assert_learnt(wv):
    for word in ("walk3", "walked", "größer", "полевой", "singing"):
        assert {key[:4] for key, _ in wv.most_similar(word, topn=5)} == {word[:4]}
    assert wv.similarity("walked", "sing4") < 0.8 < wv.similarity("walked", "walk4")


def assert_same(wv, other):
    assert wv.index_to_key == other.index_to_key
    np.testing.assert_array_equal(wv[PROBES[:-1]], other[PROBES[:-1]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sg": 1, "workers": 4},
        {"hs": 1, "negative": 0},
        {"sg": 1, "deterministic": True, "workers": 3},
        {"loss": "softmax", "cbow_mean": 0, "window": None},
    ],
)
def test_unseen_words_land_by_their_kin(stemmed, options):
    trained = FastText(stemmed, **SMALL | options)
    assert_learnt(trained.wv)
    assert trained.loss_history[-1] < trained.loss_history[0]


@pytest.mark.parametrize("options", [{"bucket": 1}, {"min_n": 1, "max_n": 1}, {"workers": 64}])
def test_crowded_buckets_do_not_diverge(stemmed, options):
    assert FastText(stemmed, sg=1, **SMALL | options).loss_history[-1] < 6 * np.log(2)


def test_vectors_are_the_means_of_their_parts(model):
    wv, rows = model.wv, model.wv.vectors_ngrams
    own = wv.vectors_vocab[wv.get_index("größ7")]
    parts = [own, *rows[reference.subword_buckets("größ7", 3, 6, 5000)]]
    np.testing.assert_allclose(wv["größ7"], np.mean(parts, axis=0), atol=1e-6)
    parts = rows[reference.subword_buckets("größte", 3, 6, 5000)]
    np.testing.assert_allclose(wv["größte"], parts.mean(axis=0), atol=1e-6)
    assert wv.buckets_word[2].tolist() == reference.subword_buckets(wv.index_to_key[2], 3, 6, 5000)


def test_unused_buckets_take_no_room(stemmed, tmp_path):
    FastText(stemmed, **SMALL | {"bucket": 50_000_000, "epochs": 1}).save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 100_000


def test_every_query_takes_unseen_words(model):
    wv = model.wv
    assert ("walked" in wv, wv.has_index_for("walked"), 10**6 in wv) == (True, False, False)
    assert wv.doesnt_match(["walked", "walking", "singer", "walk3"]) == "singer"
    assert wv.most_similar_cosmul(["walked"], ["singer"])[0][0][:4] == "walk"
    assert wv.most_similar_batch(["singer"])[0][0][0] == wv.most_similar("singer")[0][0]
    assert wv.rank("walked", "walk3") <= 25 < wv.rank("walked", "singer")
    assert wv.distances("walked", ["walks", "singer"]).argmin() == 0
    assert wv.get_sentence_vector(["walked", "sing3"]).shape == (12,)
    part = wv.vectors_for_all(["walked", "walk3"], copy_vecattrs=True)
    assert (type(part), part.get_vecattr("walked", "count")) == (KeyedVectors, 0)
    np.testing.assert_array_equal(part.vectors, wv[["walked", "walk3"]])
    assert wv.vectors_for_all(["walked", "walk3"], allow_inference=False).index_to_key == ["walk3"]
    assert model.predict_output_word(["walked", "walk3"])[0][0][:4] == "walk"
    with pytest.warns(UserWarning, match="zero.*'q'"):
        assert not wv["q"].any()


@pytest.mark.parametrize("options", [{"bucket": 0}, {"max_n": 0}, {"min_n": 5, "max_n": 4}])
def test_without_subwords_an_unseen_word_is_an_error(stemmed, options, tmp_path):
    FastText(stemmed, **SMALL | options).save(tmp_path / "m")
    wv = fastmlp.load(tmp_path / "m").wv
    assert wv.most_similar("walk3")[0][0][:4] == "walk"
    assert "walked" not in wv
    with pytest.raises(KeyError, match="walked"):
        wv["walked"]


def test_given_vectors_stand_and_train_on(model, stemmed):
    own = pickle.loads(pickle.dumps(model))
    own.wv[["walk3", "walkway"]] = np.eye(2, 12)
    own.wv.adjust_vectors()
    np.testing.assert_allclose(own.wv[["walk3", "walkway"]], np.eye(2, 12), atol=1e-5)
    own.use_pretrained(model.wv)
    more = [[*sentence, "swim1", "walkway"] for sentence in stemmed if sentence[0][:4] == "sing"]
    own.build_vocab(more, update=True)
    own.wv.adjust_vectors()
    np.testing.assert_allclose(own.wv["walk3"], model.wv["walk3"], atol=1e-5)
    own.train(more)
    assert own.wv.similarity("swimmer", "sing3") > own.wv.similarity("swimmer", "größ3")


def test_callbacks_see_current_vectors_and_errors_lose_nothing(model, stemmed):
    class Look(CallbackAny2Vec):
        def on_epoch_end(self, trained):
            seen.append(trained.wv[PROBES[:-1]])

    seen, own = [], pickle.loads(pickle.dumps(model))
    with pytest.raises(FloatingPointError, match="alpha"):
        own.train(stemmed, start_alpha=1e4)
    assert_same(own.wv, model.wv)
    own.train(stemmed, epochs=2, callbacks=[Look()])
    assert np.abs(seen[0] - seen[1]).max(axis=1).min() > 0
    np.testing.assert_array_equal(seen[1], own.wv[PROBES[:-1]])


def test_a_saved_corpus_and_deterministic_threads_repeat(stemmed, tmp_path):
    Corpus(stemmed).save(tmp_path / "corpus")
    options = SMALL | {"deterministic": True, "workers": 3}
    assert_same(FastText(stemmed, **options).wv, FastText(tmp_path / "corpus", **options).wv)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"word_ngrams": 2}, "word_ngrams"),
        ({"add_outputs": True}, "add_outputs"),
        ({"preset": "fast"}, "preset"),
        ({"bucket": 2**40}, "bucket"),
        ({"min_n": -1}, "min_n"),
        ({"size": 5}, "FastText.*vector_size"),
    ],
)
def test_refusals_name_the_argument(options, message):
    with pytest.raises((ValueError, TypeError, NotImplementedError), match=message):
        FastText(**options)


def test_changes_that_cannot_hold_are_refused(model, stemmed):
    for change, message in (
        (lambda own: setattr(own, "max_n", 4), "max_n"),
        (lambda own: setattr(own.wv, "vectors_lockf", np.zeros(1)), "freeze"),
        (lambda own: own.wv.vectors_ngrams_lockf.fill(0), "vectors_ngrams_lockf"),
        (lambda own: setattr(own.wv, "vectors_vocab", np.zeros((100, 3))), "vectors_vocab"),
    ):
        change(own := pickle.loads(pickle.dumps(model)))
        with pytest.raises((ValueError, NotImplementedError), match=message):
            own.train(stemmed)


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_saved_model_trains_on_alike(model, stemmed, tmp_path, mmap):
    model.save(tmp_path / "model")
    model.wv.save(tmp_path / "vectors")
    assert_same(FastTextKeyedVectors.load(tmp_path / "vectors", mmap), model.wv)
    assert_same(KeyedVectors.load(tmp_path / "vectors", mmap), model.wv)
    copies = fastmlp.Word2Vec.load(tmp_path / "model", mmap), pickle.loads(pickle.dumps(model))
    for copy in copies:
        assert_same(copy.wv, model.wv)
        copy.train(stemmed, epochs=1)
    assert_same(copies[0].wv, copies[1].wv)


# fastText's files


@pytest.mark.peer_vectors
@pytest.mark.parametrize("options", [{}, {"sg": 1, "hs": 1, "negative": 0}, {"max_n": 0}])
def test_the_peers_read_what_we_write(stemmed, tmp_path, options):
    ours, path = FastText(stemmed, **SMALL | options), str(tmp_path / "m.bin")
    save_facebook_model(ours, path)
    words = PROBES[:-1] if ours.wv.bucket else PROBES[:2]
    peer, back = fasttext.load_model(path), load_facebook_model(path)
    for vectors in (map(peer.get_word_vector, words), gensim.load_facebook_vectors(path)[words]):
        np.testing.assert_allclose(list(vectors), ours.wv[words], atol=1e-6)
    np.testing.assert_allclose(back.wv[words], ours.wv[words], atol=1e-6)
    back.workers = 1
    assert back.evaluate_loss(stemmed) == pytest.approx(ours.evaluate_loss(stemmed), rel=1e-5)


@pytest.mark.peer_vectors
@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_we_read_what_fasttext_writes(stemmed, stemmed_file, tmp_path, loss):
    options = {"dim": 12, "bucket": 5000, "t": 1, "thread": 12, "verbose": 0, "loss": loss}
    peer, path = fasttext.train_unsupervised(str(stemmed_file), **options), tmp_path / "m.bin"
    peer.save_model(str(path))
    (packed := tmp_path / "m.bin.gz").write_bytes(gzip.compress(path.read_bytes()))
    words = [*PROBES, "</s>"]
    for wv in (load_facebook_vectors(packed), load_facebook_vectors(path, mmap="r")):
        np.testing.assert_allclose(wv[words], [*map(peer.get_word_vector, words)], atol=1e-6)
    ours = load_facebook_model(path, mmap="r")
    # Only with fastText's own tree do its nodes predict anything.
    untrained = FastText(**SMALL, sg=1, hs=ours.hs, negative=ours.negative)
    untrained.build_vocab(stemmed)
    ours.sample = 0
    assert ours.evaluate_loss(stemmed) < 0.85 * untrained.evaluate_loss(stemmed)
    with pytest.raises(RuntimeError, match="discard"):
        ours.build_vocab(stemmed)
    ours.build_vocab([["walked", "walk1"]] * 5, update=True)
    ours.train(stemmed)
    assert_learnt(ours.wv)


def test_we_read_what_gensim_writes(stemmed, tmp_path):
    peer, path = gensim.FastText(stemmed, **SMALL), str(tmp_path / "m.bin")
    gensim.save_facebook_model(peer, path)
    np.testing.assert_allclose(load_facebook_model(path).wv[PROBES], peer.wv[PROBES], atol=1e-6)


def test_a_cut_file_is_named(model, tmp_path):
    save_facebook_model(model, path := tmp_path / "m.bin")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"m\.bin is cut short"):
        load_facebook_vectors(path)


# Other parts of the package


@pytest.mark.parametrize("output", [["m.model"], ["m.bin", "--format", "fasttext"]])
def test_the_commands(stemmed_file, monkeypatch, capsys, output):
    def run(*arguments):
        assert not main([*arguments, "--json"])
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(stemmed_file.parent)
    flags = ["--subwords", "--bucket", "5000", "--sample", "0", "--vector-size", "12"]
    run("embed", "text.txt", *flags, "-o", *output)
    assert run("similar", output[0], "walked")[0]["word"][:4] == "walk"
    Path("pairs.tsv").write_text("walked\twalk1\t9\nsinger\twalks\t1\nsings\tsinger\t8\n")
    (result,) = run("evaluate", output[0], "pairs.tsv")
    assert (result["scored"], result["pearson"] > 0.9) == (3, True)


def test_text_models_get_vectors_for_their_own_words(model):
    texts = ["walked walker", "walking walks", "singer sings", "singing singers"] * 5
    labels = [text[:4] for text in texts]
    options = {"embeddings": model, "freeze_embeddings": True, "random_state": 0}
    classifier = TextClassifier(features="embeddings", **options).fit(texts, labels)
    assert classifier.predict(["walker", "sings", "walk7"]).tolist() == ["walk", "sing", "walk"]
    tagger = WindowTagger(**options).fit([t.split() for t in texts], [[x, x] for x in labels])
    assert tagger.predict([["walks", "walked"]]) == [["walk", "walk"]]
