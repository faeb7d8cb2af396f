"""What gensim scripts do beyond one training: grow, freeze, watch and predict."""

import copy
import math
from collections import Counter

import gensim.models
import numpy as np
import pytest

import fastmlp
from fastmlp import CallbackAny2Vec, KeyedVectors, Word2Vec

SMALL = {"vector_size": 20, "sample": 0, "workers": 1}
LOSSES = {"noise": {}, "tree": {"hs": 1, "negative": 0}, "softmax": {"loss": "softmax"}}
each_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


def counts(model):
    return {key: model.wv.get_vecattr(key, "count") for key in model.wv.index_to_key}


def rule(word, count, min_count):
    return {"a": fastmlp.RULE_DISCARD, "b": fastmlp.RULE_KEEP}.get(word[0], fastmlp.RULE_DEFAULT)


@pytest.mark.parametrize(
    "options",
    [{"min_count": 0}, {"max_final_vocab": 40}, {"min_count": 150, "trim_rule": rule}],
)
def test_the_vocabulary_and_totals_are_gensims(sentences, options):
    results = []
    for kind in (Word2Vec, gensim.models.Word2Vec):
        model = kind(**SMALL, **{k: v for k, v in options.items() if k != "trim_rule"})
        model.build_vocab(sentences, trim_rule=options.get("trim_rule"))
        totals = model.train(sentences, total_examples=model.corpus_count, epochs=2)
        results.append((counts(model), totals, model.corpus_total_words, model.effective_min_count))
    assert results[0] == results[1]


@each_loss
def test_an_update_adds_words_and_counts_and_keeps_vectors(sentences, loss):
    model = Word2Vec(sentences, **SMALL, **loss)
    before, more = copy.deepcopy(model), [["a1", "fresh", "a2", "a3"]] * 300 + [["b1", "rare"]]
    model.build_vocab(more, update=True)
    assert model.wv.index_to_key == [*before.wv.index_to_key, "fresh"]
    assert np.array_equal(model.wv.vectors[:-1], before.wv.vectors)
    assert counts(model) == Counter(counts(before)) + Counter(w for s in more for w in s) - Counter(
        ["rare"]
    )
    model.train(more + sentences)
    assert model.wv.most_similar("fresh")[0][0].startswith("a")


def test_vocabulary_from_counts():
    model = Word2Vec(min_count=2)
    model.build_vocab_from_freq({"a": 2, "b": 2**40, "c": 1}, keep_raw_vocab=True)
    model.build_vocab_from_freq({"c": 3, "b": 1}, update=True)
    assert list(counts(model).items()) == [("b", 2**40 + 1), ("a", 2), ("c", 3)]
    with pytest.raises(ValueError, match="count of 'a'"):
        model.build_vocab_from_freq({"a": -1})


def test_unsorted_vocabulary():
    assert Word2Vec([list("abbccc")], min_count=1, sorted_vocab=0, **SMALL).wv.index_to_key == [
        *"abc"
    ]


@each_loss
@pytest.mark.parametrize("options", [{"sg": 1}, {"workers": 2}])
def test_frozen_words_stay_and_guide_the_rest(sentences, loss, options):
    teacher = Word2Vec(sentences, **SMALL).wv
    known = [key for key in teacher.index_to_key if key != "a0"]
    model = Word2Vec(seed=5, **SMALL | loss | options)
    model.build_vocab(sentences)
    assert model.use_pretrained(teacher.vectors_for_all(known), freeze=known[1:]) == 99
    model.train(sentences)
    assert np.array_equal(model.wv[known[1:]], teacher[known[1:]])
    assert not np.array_equal(model.wv[known[0]], teacher[known[0]])
    assert model.predict_output_word(["a0"], topn=1)[0][0].startswith("a")


def test_gensims_way_to_freeze(sentences, tmp_path):
    (tmp_path / "v").write_text("a1 1 2\nother 3 4\n")
    model = Word2Vec(**SMALL | {"vector_size": 2})
    model.build_vocab(sentences)
    model.wv.vectors_lockf = np.ones(len(model.wv))
    model.wv.intersect_word2vec_format(tmp_path / "v", lockf=0.0)
    model.save(tmp_path / "m")
    model = Word2Vec.load(tmp_path / "m")
    model.train(sentences)
    assert model.wv["a1"].tolist() == [1, 2]


def test_callbacks_see_each_epoch_and_change_nothing(sentences, tmp_path):
    events, losses = [], []

    class Watcher(CallbackAny2Vec):
        def on_train_begin(self, model):
            events.append("(")

        def on_epoch_begin(self, model):
            events.append("<")

        def on_epoch_end(self, model):
            events.append(">")
            losses.append(model.get_latest_training_loss())
            model.save(tmp_path / "latest")
            with pytest.raises(RuntimeError, match="in train"):
                model.train(sentences)

        def on_train_end(self, model):
            events.append(")")

    model = Word2Vec(sentences, epochs=3, compute_loss=True, callbacks=[Watcher()], **SMALL)
    assert "".join(events) == "(<><><>)"
    per_word = np.diff(losses, prepend=0) / model.corpus_total_words
    np.testing.assert_allclose(per_word, model.loss_history)
    assert np.array_equal(fastmlp.load(tmp_path / "latest").wv.vectors, model.wv.vectors)
    assert np.array_equal(Word2Vec(sentences, epochs=3, **SMALL).wv.vectors, model.wv.vectors)


def test_a_callback_can_stop_early(sentences):
    class Stop(CallbackAny2Vec):
        def on_epoch_end(self, model):
            raise StopIteration

    model = Word2Vec(**SMALL)
    model.build_vocab(sentences)
    untrained = model.evaluate_loss(sentences)
    with pytest.raises(StopIteration):
        model.train(sentences, callbacks=[Stop()])
    assert len(model.loss_history) == 1
    assert model.evaluate_loss(sentences) < 0.9 * untrained


@each_loss
def test_held_out_loss_and_prediction(sentences, loss):
    model = Word2Vec(sentences[:1200], **SMALL, **loss)
    before, mixed = model.wv.vectors.copy(), [["a1", "b2", "c3", "d4"]] * 50
    held_out = model.evaluate_loss(sentences[1200:])
    assert held_out == model.evaluate_loss(sentences[1200:]) < model.evaluate_loss(mixed)
    assert held_out == pytest.approx(model.loss_history[-1], rel=0.1)
    assert np.array_equal(model.wv.vectors, before)
    if loss:  # a true likelihood, and a topic has 25 equally likely words
        assert held_out == pytest.approx(math.log(25), rel=0.05)
    predicted = model.predict_output_word(["c1", "c2", "unknown"], topn=100)
    assert sum(chance for _, chance in predicted) == pytest.approx(1, abs=1e-5)
    assert {word[0] for word, _ in predicted[:20]} == {"c"}
    with pytest.warns(UserWarning, match="no context word"):
        assert model.predict_output_word(["unknown"]) is None


def test_predictions_are_gensims_on_the_same_weights(sentences):
    ours, theirs = Word2Vec(sentences, **SMALL), gensim.models.Word2Vec(sentences, **SMALL)
    rows = [ours.wv.get_index(key) for key in theirs.wv.index_to_key]
    theirs.wv.vectors, theirs.syn1neg = ours.wv.vectors[rows], ours.syn1neg[rows]
    assert dict(ours.predict_output_word(["a1", "b2"])) == pytest.approx(
        dict(theirs.predict_output_word(["a1", "b2"])), rel=1e-4
    )


def test_input_output_and_summed_vectors(sentences):
    model = Word2Vec(sentences, **SMALL)
    inputs, outputs, sums = map(model.keyed_vectors, ("input", "output", "sum"))
    assert np.array_equal(inputs["a1"], model.wv["a1"])
    assert np.array_equal(outputs.vectors, model.syn1neg)
    assert np.array_equal(sums["a1"], inputs["a1"] + outputs["a1"])
    with pytest.raises(ValueError, match="no output vectors"):
        Word2Vec(sentences, **SMALL, **LOSSES["tree"]).keyed_vectors("sum")


def test_a_whole_basket_is_the_window():
    baskets = [list(range(n)) for n in (2, 40, 7)]
    model = Word2Vec(baskets, window=None, sg=1, min_count=1, epochs=1, **SMALL)
    pairs = model.get_latest_training_loss() / model.loss_history[0]
    assert pairs == pytest.approx(sum(n * (n - 1) for n in (2, 40, 7)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Word2Vec(size=5), "vector_size="),
        (lambda: Word2Vec(iter=5), "epochs="),
        (lambda: Word2Vec().train(sentences=[]), "corpus_iterable="),
        (lambda: Word2Vec().most_similar, "wv.most_similar"),
        (lambda: Word2Vec()["a"], "model.wv"),
        (lambda: KeyedVectors(2).vocab, "key_to_index"),
        (lambda: KeyedVectors(2).index2word, "index_to_key"),
    ],
)
def test_gensim_3_spellings_give_the_new_name(call, message):
    with pytest.raises((TypeError, AttributeError), match=message):
        call()
