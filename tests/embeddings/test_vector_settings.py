"""Settings and tokens of the types that gensim's users pass, and copies of a model in training."""

import copy
import pickle
import threading

import numpy as np
import pytest

import fastmlp
from fastmlp import CallbackAny2Vec, Corpus, Doc2Vec, FastText, TaggedDocument, Word2Vec
from fastmlp.embeddings.training.weights import _transaction

SMALL = {"vector_size": 8, "sample": 0, "workers": 1, "epochs": 1}
INTEGERS = {
    "vector_size": 8,
    "window": 3,
    "min_count": 2,
    "negative": 4,
    "epochs": 2,
    "seed": 7,
    "workers": 1,
    "max_final_vocab": 50,
    "max_vocab_size": 1000,
}
OWN_INTEGERS = {
    Word2Vec: {"sg": 1},
    FastText: {"min_n": 2, "max_n": 3, "bucket": 2000},
    Doc2Vec: {"dm_tag_count": 1, "dm_concat": 1},
}


def text_for(kind, sentences):
    if kind is Doc2Vec:
        return [TaggedDocument(words, [number]) for number, words in enumerate(sentences)]
    return sentences


@pytest.mark.parametrize("kind", OWN_INTEGERS)
@pytest.mark.parametrize("number", [float, np.float32, np.float64, np.int16, np.array])
def test_whole_numbers_of_any_type_train_the_same_model(sentences, tmp_path, kind, number):
    text, plain = text_for(kind, sentences[:100]), INTEGERS | OWN_INTEGERS[kind]
    model = kind(text, **{name: number(value) for name, value in plain.items()})
    assert np.array_equal(model.wv.vectors, kind(text, **plain).wv.vectors)
    assert np.zeros(model.vector_size).shape == (8,)
    model.save(tmp_path / "m")
    assert type(fastmlp.load(tmp_path / "m").window) is int


def test_whole_floats_serve_in_later_calls_too(sentences):
    model = Word2Vec(**SMALL)
    model.build_vocab_from_freq({"a1": 9.0, "new": np.float32(6)}, corpus_count=2.0)
    model.build_vocab(sentences, update=True, min_count=2.0)
    model.window = 2.0
    model.train(sentences, epochs=2.0, total_examples=float(len(sentences)))
    assert (len(model.loss_history), model.wv.get_vecattr("new", "count")) == (2, 6)


@pytest.mark.parametrize("value", [2.5, float("nan"), float("inf"), "5", True, np.array([5])])
def test_other_numbers_are_refused_by_name(value):
    with pytest.raises(TypeError, match="window must be an integer"):
        Word2Vec(window=value)


@pytest.mark.parametrize("kind", OWN_INTEGERS)
@pytest.mark.parametrize(
    ("token", "advice"),
    [
        (("cat", "NOUN"), "join each one"),
        (b"cat", r"token\.decode\(\)"),
        (np.bytes_(b"cat"), r"token\.decode\(\)"),
        (3.0, r"int\(token\)"),
        (float("nan"), "drop missing values"),
        (np.float32(2.5), r"str\(token\)"),
        (2**70, r"str\(token\)"),
    ],
)
def test_a_token_of_another_type_is_told_how_to_convert(kind, token, advice):
    with pytest.raises(TypeError, match=f"index 1.*{advice}"):
        kind(text_for(kind, [["a", "b"], ["a", token]]), **SMALL)


@pytest.mark.parametrize("options", [{}, {"workers": 2, "deterministic": True}], ids=str)
def test_a_first_text_without_a_pair_is_an_error_whatever_the_subsampling(options):
    with pytest.raises(ValueError, match="no sentence holds two words"):
        Word2Vec([["a", n] for n in range(9)], **options)


def test_an_update_without_a_pair_leaves_the_model_as_it_is(sentences):
    model = Word2Vec(sentences, **SMALL | {"sample": 0.01})
    before = model.wv.vectors.copy()
    with pytest.warns(UserWarning, match="nothing was learnt"):
        model.train([["a1", "unknown"]])
    assert np.array_equal(model.wv.vectors, before)


@pytest.mark.parametrize("source", ["file", "folder", "saved"])
@pytest.mark.parametrize("resume", [False, True])
def test_a_checkpoint_never_replaces_the_corpus(tmp_path, source, resume):
    path = tmp_path / "text"
    path.write_text("a b c\n" * 9)
    if source == "saved":
        Corpus(path).save(path := tmp_path / "saved")
    before, corpus = path.read_bytes(), tmp_path if source == "folder" else path
    with pytest.raises(ValueError, match=path.name):
        Word2Vec(corpus_file=corpus, checkpoint=path, resume=resume, **SMALL)
    assert path.read_bytes() == before


# A rate so low that every true copy has the vectors that the model had before.
STILL = {"start_alpha": 1e-9, "end_alpha": 1e-9}
COPIERS = {
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
    "copy": copy.copy,
}
each_copier = pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)


@pytest.fixture(params=["in memory", "on disk"])
def summed(request, monkeypatch, sentences):
    """Return a model whose `wv` holds sums, and a check that another has its inputs and outputs."""
    if request.param == "on disk":
        monkeypatch.setattr(_transaction, "_needs_disk", lambda *_: True)
    model = Word2Vec(sentences, preset="fast", **SMALL)
    before = {which: model.keyed_vectors(which).vectors for which in ("input", "output")}

    def check(other):
        for which, vectors in before.items():
            np.testing.assert_allclose(other.keyed_vectors(which).vectors, vectors, atol=1e-4)

    return model, check


class Paused:
    """Runs `action` when it is pickled or copied, as another thread might at that moment."""

    def __init__(self, action):
        self.action = action

    def __reduce__(self):
        self.action()
        return int, ()


@each_copier
@pytest.mark.parametrize("moment", ["begins", "ends"])
def test_a_copy_is_true_although_training_begins_or_ends_meanwhile(
    sentences, summed, copier, moment
):
    (model, check), waiting, go_on = summed, threading.Event(), threading.Event()

    class Wait(CallbackAny2Vec):
        def on_epoch_end(self, model):
            waiting.set()
            go_on.wait(60)

    thread = threading.Thread(target=lambda: model.train(sentences, callbacks=[Wait()], **STILL))

    def begin():
        thread.start()
        assert waiting.wait(60)

    def end():
        go_on.set()
        thread.join()

    if moment == "ends":
        begin()
    model.pause = Paused(end if moment == "ends" else begin)
    try:
        check(other := copier(model))
    finally:
        if thread.ident is None:
            begin()
        end()
    check(other)


@each_copier
def test_copies_and_files_that_callbacks_make_stay_true(sentences, summed, copier, tmp_path):
    (model, check), copies = summed, []

    class Keep(CallbackAny2Vec):
        def keep(self, model):
            model.save(tmp_path / "m")
            copies.extend([copier(model), fastmlp.load(tmp_path / "m")])

        on_train_begin = on_epoch_end = on_train_end = keep

    model.train(sentences, callbacks=[Keep()], **STILL)
    assert len(copies) == 6
    for other in copies:
        check(other)
