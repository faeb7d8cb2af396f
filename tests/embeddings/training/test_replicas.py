"""The merge of replicas, and deterministic threads."""

import random
import time

import numpy as np
import pytest

from fastmlp import Word2Vec
from fastmlp._native.replicas import assign, combine
from fastmlp.embeddings.training import _replicas, _sweeps
from fastmlp.reference._word2vec import adasum

SMALL = {"vector_size": 13, "sample": 0, "epochs": 3, "deterministic": True}


def test_the_reference_lies_between_sum_and_mean():
    a, b = np.array([3.0, 0]), np.array([0, 2.0])
    assert adasum(a, b, 1).tolist() == [3, 2]
    assert adasum(a, 2 * a, 1).tolist() == [4.5, 0]
    assert adasum(a, 2 * a, 0).tolist() == [9, 0]


@pytest.mark.parametrize("dim", [1, 5, 16, 37])
def test_kernels_match_the_reference(target, dim):
    rng = np.random.default_rng(dim)
    totals, values, bases = rng.normal(size=(3, 6, dim + 2)).astype(np.float32)
    totals[0], values[4] = 0, bases[4]
    to, source = np.array([[0, 1, 1, 2, 5], [3, 3, 0, 4, 2]], np.uint32)
    damping, expected = rng.random(5, np.float32), totals.astype(float)
    for i, j, share in zip(to, source, damping, strict=True):
        expected[i, :dim] = adasum(expected[i, :dim], (values - bases)[j, :dim], share)
    combine(dim, damping, (totals, to), (values, source), (bases, source))
    np.testing.assert_allclose(totals, expected, atol=1e-5)
    expected[to, :dim] = (values + bases)[source, :dim] - values[to, :dim]
    assign(dim, (totals, to), (values, source), (bases, source), (values, to))
    np.testing.assert_allclose(totals, expected, atol=1e-5)
    with pytest.raises(ValueError, match="do not fit"):
        assign(dim, (totals, to + 1), (values, source))


@pytest.mark.parametrize("options", [{"sg": 1}, {}, {"hs": 1}, {"loss": "softmax"}], ids=str)
@pytest.mark.parametrize("workers", [2, 5])
def test_threads_give_identical_bits_and_learn(sentences, monkeypatch, options, workers):
    monkeypatch.setattr(_replicas, "_ROWS_PER_REPLICA", 4)  # so that some rows wait
    options = options | {"epochs": 7}
    first = Word2Vec(sentences, workers=workers, **SMALL | options)
    real = _sweeps.Sweeper._train_slice

    def uneven(*arguments):
        time.sleep(random.random() / 2000)
        return real(*arguments)

    monkeypatch.setattr(_sweeps.Sweeper, "_train_slice", uneven)
    second = Word2Vec(sentences, workers=workers, **SMALL | options)
    assert first.wv.vectors.tobytes() == second.wv.vectors.tobytes()
    assert first.loss_history == second.loss_history
    alone = Word2Vec(sentences, workers=1, **SMALL | options)
    assert first.loss_history[-1] == pytest.approx(alone.loss_history[-1], rel=0.03)
    assert all(first.wv.most_similar(word)[0][0][0] == word[0] for word in first.wv.index_to_key)


def test_every_token_is_trained_once_and_frozen_words_stay(sentences):
    model = Word2Vec(workers=3, **SMALL)
    model.build_vocab(sentences)
    model.use_pretrained(model.keyed_vectors(), freeze=["a1"])
    before, tokens = model.wv["a1"].copy(), 3 * sum(map(len, sentences))
    assert model.train(sentences) == (tokens, tokens)
    assert np.array_equal(model.wv["a1"], before)
