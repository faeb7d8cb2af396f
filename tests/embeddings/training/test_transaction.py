"""Training in place: every row is noted before it is written, and a failed call is undone."""

import threading

import numpy as np
import pytest

from fastmlp import CallbackAny2Vec, Doc2Vec, FastText, TaggedDocument, Word2Vec
from fastmlp._native.word2vec import JOURNAL_CLAIM, Journal, draw_rows
from fastmlp.embeddings.training import _trainer
from fastmlp.embeddings.training.weights import _transaction

WORDS = 3000
MODELS = {
    "CBOW": (Word2Vec, {}),
    "skip-gram": (Word2Vec, {"sg": 1, "negative": 9, "sample": 1e-3}),
    "whole sequences": (Word2Vec, {"sg": 1, "window": None}),
    "tree": (Word2Vec, {"hs": 1, "negative": 0}),
    "softmax": (Word2Vec, {"loss": "softmax", "epochs": 1}),
    "sums": (Word2Vec, {"add_outputs": True, "hs": 1}),
    "threads": (Word2Vec, {"workers": 4, "sg": 1, "hs": 1}),
    "replicas": (Word2Vec, {"workers": 2, "deterministic": True}),
    "subwords": (FastText, {"bucket": 20_000, "workers": 3}),
    "subword replicas": (FastText, {"bucket": 20_000, "workers": 2, "deterministic": True}),
    "PV-DM": (Doc2Vec, {"workers": 2}),
    "PV-DBOW": (Doc2Vec, {"dm": 0}),
    "concatenation": (Doc2Vec, {"dm_concat": 1, "window": 2}),
    "document replicas": (Doc2Vec, {"workers": 2, "deterministic": True, "hs": 1}),
}


def text_for(kind, n_sentences):
    ids = np.random.default_rng(0).zipf(1.1, (n_sentences, 12)) % WORDS
    text = [[f"w{n}" for n in row] for row in ids]
    return [TaggedDocument(row, [k]) for k, row in enumerate(text)] if kind is Doc2Vec else text


def new_model(kind=Word2Vec, **options):
    usual = {"vector_size": 13, "sample": 0, "min_count": 1, "workers": 1, "epochs": 2}
    model = kind(**usual | options)
    model.build_vocab(text_for(kind, 1000))
    return model


def bits(model):
    weights = model._weights
    arrays = weights.tables_to_plain() | weights.arrays()
    if "buckets" in arrays:  # A bucket that has no row is the same as one whose row is zero.
        arrays |= {"subwords": model.wv.vectors_ngrams, "buckets": ()}
    return {name: np.asarray(array).tobytes() for name, array in arrays.items()}


def fail_at_the_end(model, text, monkeypatch, **options):
    """Train to the last step and fail there. Return the bits that the model had by then."""
    reached = []

    def fail(trainer):
        reached.append(bits(model))
        raise OSError("at the end")

    with monkeypatch.context() as patch:
        patch.setattr(_trainer.Trainer, "_checkpoint", fail)
        with pytest.raises(OSError, match="at the end"):
            model.train(text, **options)
    return reached[0]


@pytest.mark.parametrize(("kind", "options"), MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("n_sentences", [10, 600])
def test_a_failed_call_restores_every_bit(monkeypatch, kind, options, n_sentences):
    model, text = new_model(kind, **options), text_for(kind, n_sentences)
    for _ in ("new", "trained"):
        before = bits(model)
        assert fail_at_the_end(model, text, monkeypatch) != before
        assert bits(model) == before
        model.train(text)


def test_a_long_call_notes_every_row_at_once(monkeypatch):
    model, text = new_model(workers=2, hs=1), text_for(Word2Vec, 1000)
    monkeypatch.setattr(_trainer, "_TOKENS_TO_NOTE_ALL", 1)
    before = bits(model)
    assert fail_at_the_end(model, text, monkeypatch) != before
    assert bits(model) == before


@pytest.fixture
def copies(monkeypatch):
    """Collect the room for old values that each call takes."""
    found = []

    def journal(matrix, copies, *arguments):
        found.append(copies)
        return Journal(matrix, copies, *arguments)

    monkeypatch.setattr(_transaction, "Journal", journal)
    return found


@pytest.mark.parametrize("name", ["tree", "threads", "replicas", "subwords", "concatenation"])
def test_a_new_model_trains_its_own_arrays_and_copies_no_row(copies, name):
    kind, options = MODELS[name]
    model = new_model(kind, **options)
    inputs = model._weights["inputs"]
    before = inputs.copy()
    model.train(text_for(kind, 600))
    assert model._weights["inputs"] is inputs
    assert inputs.flags.c_contiguous
    assert not np.array_equal(inputs, before)
    assert copies
    # FastText scales its words' own rows after they are drawn, so those are copied.
    for room in copies[kind is FastText :]:
        # A thread that loses the race for a row leaves a copy, which its next one overwrites.
        assert room.any(axis=1).sum() <= model.workers * (model.workers > 1)


def test_a_new_models_edited_rows_are_restored(monkeypatch):
    model = new_model()
    model.wv.vectors[0, -1] = np.nextafter(model.wv.vectors[0, -1], 1, dtype=np.float32)
    model.syn1neg[1, -1], model.syn1neg[2, 5] = -0.0, 1e-42
    before = bits(model)
    fail_at_the_end(model, text_for(Word2Vec, 600), monkeypatch)
    assert bits(model) == before


@pytest.mark.parametrize("has_room", [True, False])
def test_old_values_wait_on_disk_when_memory_is_short(monkeypatch, tmp_path, copies, has_room):
    model, text = new_model(cache_dir=tmp_path), text_for(Word2Vec, 600)
    model.train(text)
    monkeypatch.setattr(_transaction, "_LEAST_ON_DISK", 0)
    monkeypatch.setattr(_transaction, "memory_limit", lambda: 7 * model.syn1neg.nbytes)
    if not has_room:

        def reserve(*_):
            raise OSError("No space left on device")

        monkeypatch.setattr(_transaction.ArrayFile, "reserve", reserve)
    before = bits(model)
    fail_at_the_end(model, text, monkeypatch)
    assert bits(model) == before
    assert [isinstance(room.base, np.memmap) for room in copies] == [False] * 2 + [has_room] * 2


@pytest.mark.parametrize("how", ["r", "c", "float64", "strided", "tied"])
def test_mapped_and_foreign_matrices_are_restored(monkeypatch, tmp_path, how):
    model, text = new_model(), text_for(Word2Vec, 600)
    model.train(text)
    model.save(path := tmp_path / "m")
    saved, model = path.read_bytes(), Word2Vec.load(path, how if how in "rc" else None)
    if how == "float64":
        model.wv.vectors = model.wv.vectors.astype(float) / 3
    elif how == "strided":
        model.syn1neg = np.asfortranarray(model.syn1neg)
    elif how == "tied":
        model.syn1neg = model.wv.vectors
    before, held = bits(model), (model.wv.vectors, model.syn1neg)
    fail_at_the_end(model, text, monkeypatch)
    assert bits(model) == before
    assert model.wv.vectors is held[0]
    assert model.syn1neg is held[1]
    model.train(text)
    assert bits(model) != before
    assert path.read_bytes() == saved


@pytest.mark.parametrize("in_place", [True, False])
def test_a_callbacks_edits_are_undone_too(monkeypatch, in_place):
    class Halve(CallbackAny2Vec):
        def on_train_begin(self, model):
            model.wv.vectors = np.divide(
                model.wv.vectors, 2, out=model.wv.vectors if in_place else None
            )

    model = new_model()
    before = bits(model)
    text = text_for(Word2Vec, 600 if in_place else 10)
    fail_at_the_end(model, text, monkeypatch, callbacks=[Halve()])
    assert bits(model) == before


def test_a_resumed_call_that_fails_goes_back_before_the_checkpoint(monkeypatch, tmp_path):
    text, path = text_for(Word2Vec, 10), tmp_path / "run"
    first, model = new_model(), new_model()
    first.wv.vectors[...] *= 2
    first.train(text, checkpoint=path)
    before = bits(model)
    with pytest.warns(UserWarning, match="had finished"):
        reached = fail_at_the_end(model, text, monkeypatch, checkpoint=path, resume=True)
    assert (reached, bits(model)) == (bits(first), before)


@pytest.mark.parametrize("name", ["CBOW", "threads", "replicas"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_bad_number_in_a_rare_row_is_not_blamed_on_the_rate(name, value):
    model, text = new_model(**MODELS[name][1]), text_for(Word2Vec, 1000)
    model.wv.vectors[-1, -1] = value
    before = bits(model)
    for call in (model.train, model.evaluate_loss):
        with pytest.raises(ValueError, match="hold nan"):
            call(text)
    assert bits(model) == before


def test_threads_that_race_to_a_row_keep_its_first_value():
    matrix, writers = np.ones((20_000, 37), np.float32), 4
    draw_rows(matrix[:5000], 7, 100)
    matrix[5000:6000] = 0
    before, barrier = matrix.copy(), threading.Barrier(writers)
    room = np.zeros((len(matrix) + writers * JOURNAL_CLAIM, 37), np.float32)
    journal = Journal(matrix, room, writers, 7, 100)

    def write(writer):
        for rows in np.split(np.arange(len(matrix)), 10):
            barrier.wait()
            journal.note(writer, rows)
            matrix[rows] = -5

    threads = [threading.Thread(target=write, args=[k]) for k in range(writers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (journal.largest_before(), journal.largest_now(0, len(matrix))) == (1, 5)
    journal.undo()
    assert matrix.tobytes() == before.tobytes()


@pytest.mark.parametrize("dim", [1, 4, 7, 100])
def test_first_vectors_are_uniform_and_independent(dim):
    rows, shifted, other = np.zeros((3, 20_000, dim), np.float32)
    draw_rows(rows, 1, 0), draw_rows(shifted, 1, 5), draw_rows(other, 2, 0)
    assert np.array_equal(rows[5:], shifted[:-5])
    assert 0.99 / dim < np.abs(rows).max() <= np.float32(1 / dim)
    columns = np.hstack([rows[1:], rows[:-1], other[1:], other[:-1]]) * dim
    np.testing.assert_allclose(columns.T @ columns / len(columns), np.eye(4 * dim) / 3, atol=0.015)
