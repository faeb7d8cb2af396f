"""A model that is read, saved, edited or updated a little, between calls and during them."""

import copy
import io
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import fastmlp
from fastmlp import CallbackAny2Vec, KeyedVectors, Word2Vec
from fastmlp.embeddings.training import _plan
from fastmlp.embeddings.training.parallel import _sweeps
from fastmlp.embeddings.training.weights import _sampling, _transaction
from fastmlp.io._formats import tensor_file as _tensor_file

SMALL = {"vector_size": 9, "sample": 0, "workers": 1, "epochs": 2}
MODES = {
    "CBOW": {},
    "skip-gram": {"sg": 1, "shared_negatives": False, "negative": 2},
    "tree": {"hs": 1, "negative": 0},
    "tree and noise": {"sg": 1, "hs": 1},
    "sums": {"add_outputs": True},
    "replicas": {"workers": 3, "deterministic": True, "hs": 1},
}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
FEW = [["w3", "w900", "w7", "unknown", "w2"], ["w40", "w3", "w19999"]] * 30


def arrays(model):
    return [matrix.tobytes() for matrix in (model.wv.vectors, model.syn1neg, model.syn1)]


def counts(model):
    return dict(zip(model.wv.index_to_key, model.wv.expandos["count"].tolist(), strict=True))


def large_model(**options):
    model = Word2Vec(**SMALL | options)
    model.build_vocab_from_freq({f"w{n}": 5 + 10**5 // (n + 1) for n in range(20_000)})
    model.train([[f"w{n}" for n in range(start, 20_000, 100)] for start in range(100)])
    return model


@pytest.fixture(params=["in memory", "on disk"])
def where(request, monkeypatch):
    """Keep the rows' old values in memory, and then on disk."""
    if request.param == "on disk":
        monkeypatch.setattr(_transaction, "_needs_disk", lambda *_: True)


def at_every_line(action, call):
    """Run `action` before each line of the training code, as another thread might."""

    def trace(frame, event, _):
        name = Path(frame.f_code.co_filename).name
        if name not in ("_transaction.py", "_working_copy.py", "_trainer.py"):
            return None
        action()
        return trace

    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("options", [{}, {"add_outputs": True}, {"hs": 1}], ids=str)
@pytest.mark.parametrize("rate", [0.001, 1000])
def test_a_word_has_its_vector_at_every_moment(sentences, where, options, rate):
    model, seen = Word2Vec(sentences, **SMALL | options), []
    usual = [model.wv["a1"].copy(), model.keyed_vectors()["a1"]]

    def train():
        if rate < 1:
            return model.train(sentences[:50], start_alpha=rate)
        with pytest.raises(FloatingPointError):
            model.train(sentences[:50], start_alpha=rate)

    at_every_line(lambda: seen.append(model.wv["a1"].copy()), train)
    assert len(seen) > 50
    assert all(vector.any() for vector in seen)
    if rate < 1:
        assert all(any(np.allclose(v, near, atol=0.05) for near in usual) for v in seen)
    else:
        assert np.array_equal(seen[-1], usual[0])


@pytest.mark.parametrize("options", [{}, {"add_outputs": True}], ids=str)
@pytest.mark.parametrize("size", [3, 1500])
def test_saving_and_searching_while_another_thread_trains(
    sentences, tmp_path, where, options, size
):
    model, done = Word2Vec(sentences, **SMALL | options), threading.Event()
    before = model.keyed_vectors()

    def train():
        while not done.is_set():
            model.train(sentences[:size], start_alpha=1e-5, end_alpha=1e-5)

    (thread := threading.Thread(target=train)).start()
    try:
        for _ in range(15):
            model.save(tmp_path / "m")
            inputs = fastmlp.load(tmp_path / "m").keyed_vectors().vectors
            np.testing.assert_allclose(inputs, before.vectors, atol=0.2)
            model.wv.save(tmp_path / "v")
            for wv in (
                model.wv,
                fastmlp.load(tmp_path / "v"),
                pickle.loads(pickle.dumps(model)).wv,
            ):
                assert wv.most_similar("a1")[0][0][0] == "a"
    finally:
        done.set()
        thread.join()
    assert model.train_count > 1


def test_a_file_is_whole_although_its_arrays_change_as_it_is_written(
    sentences, tmp_path, monkeypatch
):
    wv, as_bytes = Word2Vec(sentences, **SMALL).wv, _tensor_file.as_bytes

    def and_train(block):
        wv.vectors[...] += 1
        return as_bytes(block)

    with monkeypatch.context() as patch:
        patch.setattr(_tensor_file, "as_bytes", and_train)
        wv.save(tmp_path / "v")
    assert fastmlp.load(tmp_path / "v").index_to_key == wv.index_to_key


def test_another_thread_sees_a_long_training_advance(sentences, monkeypatch):
    model, real, seen = Word2Vec(**SMALL), _sweeps.Sweeper._train_slice, set()
    model.build_vocab(sentences)

    def look(*arguments):
        seen.add(model.wv["a1"].tobytes())
        assert model.wv.most_similar(model.wv["a1"])[0] == ("a1", pytest.approx(1))
        return real(*arguments)

    monkeypatch.setattr(_sweeps.Sweeper, "_train_slice", look)
    model.train(sentences)
    assert len(seen) > 20


@each_mode
def test_a_small_call_copies_few_rows_and_gives_the_same_bits(mode, monkeypatch):
    class Edit(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.wv.vectors[[3, 5000]] *= 0.5

    def update(model):
        model.wv["w7"] = np.full(9, 0.1)
        model.train(FEW)
        if not model.add_outputs:
            model.use_pretrained(model.wv.vectors_for_all(["w2"]), freeze=True)
            model.train(FEW, callbacks=[Edit()])
        # With several threads, held-out text is scored by Hogwild, whose batches vary.
        return model.workers == 1 and model.evaluate_loss(FEW), model.loss_history, arrays(model)

    model, sizes, real = large_model(**mode), [], _transaction.Transaction.keep
    twin = copy.deepcopy(model)

    def keep(transaction, *arguments):
        sizes.extend(len(journal.noted()) for journal in transaction.journals.values())
        real(transaction, *arguments)

    monkeypatch.setattr(_transaction.Transaction, "keep", keep)
    monkeypatch.setattr(_sampling.Sampling, "__init__", None)  # It visits every word.
    found = update(model)
    assert 0 < max(sizes) < 5000
    monkeypatch.undo()
    monkeypatch.setattr(_plan.TextPlan, "is_small", lambda *arguments: False)
    assert found == update(twin)


@each_mode
def test_a_small_call_that_fails_changes_nothing(mode):
    class Wild(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.alpha = 1e9

    model = large_model(**mode)
    before, losses = arrays(model), model.loss_history
    for options in ({"start_alpha": 1e9}, {"callbacks": [Wild()]}):
        with pytest.raises(FloatingPointError):
            model.train(FEW, **options)
        assert (arrays(model), model.loss_history, model.alpha) == (before, losses, 0.025)


def test_a_small_call_follows_edited_counts_and_a_mapped_model(tmp_path):
    large_model().save(tmp_path / "m")
    mapped, edited, fresh = (Word2Vec.load(tmp_path / "m", mode) for mode in ("r", None, None))
    mapped.train(FEW)
    edited.evaluate_loss(FEW)
    for model in (edited, fresh):
        model.wv.set_vecattr("w500", "count", 10**9)
        model.train(FEW)
    assert arrays(edited) == arrays(fresh) != arrays(mapped)


def test_a_small_update_of_the_vocabulary_copies_no_matrix():
    model = large_model()
    model.build_vocab([["first", "w1"]] * 5, update=True)
    vectors, outputs = model.wv.vectors, model.syn1neg
    model.build_vocab([["second", "w1"]] * 5, update=True)
    assert model.wv.index_to_key[-2:] == ["first", "second"]
    assert np.shares_memory(vectors, model.wv.vectors)
    assert np.shares_memory(outputs, model.syn1neg)
    assert model.wv["second"].any()
    assert not model.syn1neg[-1].any()


@pytest.mark.parametrize("rewind", [True, False])
@pytest.mark.parametrize("kind", ["text", "binary", "memory"])
def test_a_rewritten_file_is_read_anew(tmp_path, kind, rewind):
    file = (
        io.StringIO()
        if kind == "memory"
        else (tmp_path / "f").open("w+" + "b" * (kind == "binary"))
    )
    model, spell = Word2Vec(min_count=1, **SMALL), str.encode if kind == "binary" else str
    with file:
        for update, text in enumerate(["old words\n", "new words here\n"]):
            file.truncate(file.seek(0))
            file.write(spell(text))
            if rewind or not update:
                file.seek(0)
            model.build_vocab(corpus_file=file, update=update)
    assert counts(model) == {"old": 1, "words": 2, "new": 1, "here": 1}
    assert model.train(corpus_file=file, epochs=1) == (3, 3)


@pytest.mark.parametrize("once", [iter, lambda rows: (row for row in rows)])
def test_a_generator_outlasts_other_readings(sentences, once):
    model, first, second = Word2Vec(**SMALL), once(sentences[:900]), once(sentences[900:])
    model.build_vocab(first)
    model.build_vocab(second, update=True)
    for _ in range(9):
        model.evaluate_loss(once(sentences[:9]))
    assert model.train(first)[1] + model.train(second)[1] == 2 * sum(map(len, sentences))
    before = counts(model)
    with pytest.raises(ValueError, match="counted already"):
        model.build_vocab(second, update=True)
    assert counts(model) == before


class FirstSight(CallbackAny2Vec):
    def on_train_begin(self, model):
        self.vector = model.wv["a1"].copy()


@pytest.mark.parametrize("how", ["intersect", "item", "in place", "matrix"])
@pytest.mark.parametrize("between", ["nothing", "file", "mapped", "pickle"])
def test_a_vector_put_among_sums_is_where_training_starts(sentences, tmp_path, how, between):
    model = Word2Vec(sentences, preset="fast", **SMALL)
    given, other = -model.wv["a1"], model.keyed_vectors()["b1"]
    row = model.wv.get_index("a1")
    if how == "intersect":
        (tmp_path / "v").write_text(f"a1 {' '.join(map(str, given))}\n")
        model.wv.intersect_word2vec_format(tmp_path / "v", lockf=1.0)
    elif how == "item":
        model.wv["a1"] = given
    else:
        model.wv.vectors = model.wv.vectors if how == "in place" else model.wv.vectors.astype(float)
        model.wv.vectors[row] = given
    if between == "pickle":
        model = pickle.loads(pickle.dumps(model))
    elif between != "nothing":
        model.save(tmp_path / "m")
        model = fastmlp.load(tmp_path / "m", "r" if between == "mapped" else None)
    assert np.array_equal(model.keyed_vectors()["b1"], other)
    assert np.array_equal(model.keyed_vectors("sum")["a1"], given)
    model.train(sentences, start_alpha=1e-7, end_alpha=0, callbacks=[first := FirstSight()])
    assert np.array_equal(first.vector, given)
    np.testing.assert_allclose(model.wv["a1"], given, atol=1e-3)


@pytest.mark.parametrize("mode", [*MODES.values(), {"loss": "softmax"}, {"workers": 2}], ids=str)
def test_an_added_key_is_saved_and_leaves_training_alone(sentences, tmp_path, where, mode):
    model = Word2Vec(sentences, **SMALL | mode)
    plain = copy.deepcopy(model)
    model.wv.add_vector("<pad>", np.ones(9))
    model.save(tmp_path / "m")
    model = fastmlp.load(tmp_path / "m")
    assert model.predict_output_word(["a1"]) == plain.predict_output_word(["a1"])
    assert model.keyed_vectors()["<pad>"].tolist() == [1] * 9
    assert model.evaluate_loss([["a1", "<pad>", "a2"]]) > 0
    for each in (model, plain):
        each.train(sentences)
    assert model.wv["<pad>"].tolist() == [1] * 9
    assert np.array_equal(model.wv.vectors[:-1], plain.wv.vectors) or mode == {"workers": 2}
    model.train([[*sentence, "<pad>"] for sentence in sentences])
    assert model.wv["<pad>"].tolist() != [1] * 9
    model.wv.add_vector("<unk>", np.ones(9))
    model.build_vocab([["new", "<unk>"]] * 5, update=True)
    assert list(counts(model).items())[-3:] == [("<pad>", 0), ("<unk>", 5), ("new", 5)]
    assert model.train([["new", "<unk>"]], epochs=1) == (2, 2)


def test_a_key_added_during_training_stays(sentences, where):
    class Add(CallbackAny2Vec):
        def on_epoch_end(self, model):
            model.wv[f"after {len(model.loss_history)}"] = np.ones(9)

    model = Word2Vec(sentences, callbacks=[Add()], **SMALL)
    assert model.wv[["after 1", "after 2"]].tolist() == [[1] * 9] * 2
    assert np.array_equal(model.wv.vectors[:-2], Word2Vec(sentences, **SMALL).wv.vectors)


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("from_counts", [True, False])
def test_kept_raw_counts_add_up_over_updates(sentences, tmp_path, keep, from_counts):
    model = Word2Vec(sentences, **SMALL)
    for _ in range(2):
        assert "new" not in model.wv
        if from_counts:
            model.build_vocab_from_freq({"new": 3, 7: 1}, keep, update=True)
        else:
            model.build_vocab([["new"] * 3 + [7]], update=True, keep_raw_vocab=keep)
        model.save(tmp_path / "m")
        model = fastmlp.load(tmp_path / "m")
    assert counts(model).get("new") == (6 if keep else None)
    assert model.raw_vocab == ({"new": 6, 7: 2} if keep else None)


@pytest.mark.parametrize("sizes", [(100, 100), (100, 60)])
def test_vectors_can_be_searched_over(sentences, sizes):
    wv = Word2Vec(sentences, **SMALL).wv
    options = [wv.vectors_for_all(wv.index_to_key[:size]) for size in sizes]
    texts, labels = list(map(" ".join, sentences[:60])), [row[0][0] for row in sentences[:60]]
    model = fastmlp.TextClassifier("embeddings", max_iter=2, random_state=0)
    search = GridSearchCV(model, {"embeddings": options}, cv=2).fit(texts, labels)
    assert list(map(id, search.cv_results_["param_embeddings"])) == list(map(id, options))
    assert isinstance(search.best_estimator_.embeddings, KeyedVectors)
    with pytest.raises(TypeError, match="matrix is in vectors"):
        np.asarray(wv, np.float32)


def test_a_failed_call_on_an_added_key_keeps_the_tree(sentences):
    model = Word2Vec(sentences, hs=1, **SMALL)
    model.wv["<unk>"] = np.ones(9)
    before = arrays(model)
    with pytest.raises(FloatingPointError):
        model.train([*sentences, ["a1", "<unk>"]], start_alpha=1e9)
    assert arrays(model) == before
