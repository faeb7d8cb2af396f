"""The merge of replicas, and deterministic threads."""

import random
import time
from functools import reduce

import numpy as np
import pytest

from fastmlp import Word2Vec
from fastmlp._native.replicas import assign, combine, join, pack, unpack
from fastmlp.embeddings.training.parallel import _replicas, _sweeps
from fastmlp.reference._word2vec import adasum, in_eight_bits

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


def whole(matrix):
    return matrix, np.arange(len(matrix), dtype=np.uint32)


def packed(changes):
    scales = np.zeros(len(changes), np.float32)
    return pack(changes.shape[1], whole(changes), whole(np.zeros_like(changes)), scales)


def count(records, dim):
    return len(records) / len(packed(np.ones((1, dim), np.float32)))


def unpacked(records, shape):
    changes = np.zeros(shape, np.float32)
    unpack(shape[1], whole(changes), records)
    return changes


@pytest.mark.parametrize("spare", [0, 3])
@pytest.mark.parametrize("dim", [1, 5, 8, 16, 17, 37, 100])
def test_records_match_the_reference(target, dim, spare):
    rng = np.random.default_rng(dim)
    values, bases = rng.normal(size=(2, 7, dim + spare)).astype(np.float32)
    values[4, :dim] = bases[4, :dim]
    rows, scales = np.array([6, 4, 0, 3, 2], np.uint32), np.zeros(7, np.float32)
    own = pack(dim, (values, rows), (bases, rows), scales)
    sent = np.array([in_eight_bits(row) for row in (values - bases)[rows, :dim].astype(float)])
    assert (count(own, dim), np.flatnonzero(scales).tolist()) == (4, [0, 2, 3, 6])
    assert np.array_equal(unpacked(own, sent.shape), sent)

    others = rng.normal(size=(2, 5, dim)).astype(np.float32)
    others[:, 1] = others[0, 2] = 0
    lists = packed(others[0]), own, packed(0 * others[0]), packed(others[1])
    damping, expected = np.array([0, 1, 0.3, 1, 0.6], np.float32), []
    for *changes, share in zip(*(unpacked(a, sent.shape) for a in lists), damping, strict=True):
        expected.append(in_eight_bits(reduce(lambda a, b, d=share: adasum(a, b, d), changes)))
    joined = join(dim, damping, lists)
    total = unpacked(joined, sent.shape)
    assert count(joined, dim) == 4
    np.testing.assert_allclose(total, expected, rtol=1e-4)

    new_values, new_bases = values.copy(), bases.copy()
    unpack(dim, (new_values, rows), joined, own, (new_bases, rows))
    bases[rows, :dim] += total
    values[rows, :dim] += total - sent.astype(np.float32)
    # Ranks on different CPUs must get the same bits.
    assert np.array_equal(new_bases, bases)
    assert np.array_equal(new_values, values)


def test_what_is_rounded_off_goes_later_but_never_alone(target):
    values, bases = np.zeros((2, 1, 2), np.float32)
    scales, step = np.zeros(1, np.float32), np.array([1, 0.001], np.float32)
    for _ in range(100):
        values += step
        records = pack(2, whole(values), whole(bases), scales)
        unpack(
            2, whole(values), join(2, np.zeros(1, np.float32), (records,)), records, whole(bases)
        )
    np.testing.assert_allclose(bases[0], 100 * step, atol=0.004)
    assert (values != bases).any()
    assert not pack(2, whole(values), whole(bases), scales)


def test_changes_that_cancel_are_taken_back(target):
    values, bases = np.full((1, 3), 127, np.float32), np.zeros((1, 3), np.float32)
    own = packed(values)
    joined = join(3, np.zeros(1, np.float32), (own, packed(-values)))
    unpack(3, whole(values), joined, own, whole(bases))
    assert values.tolist() == bases.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 3e38, 1e-29, 1e-44])
@pytest.mark.parametrize("column", [0, 20])
def test_extreme_changes_arrive(target, number, column):
    changes = np.zeros((1, 21), np.float32)
    changes[0, column] = number
    arrived = unpacked(join(21, np.ones(1, np.float32), (packed(changes),)), changes.shape)
    if np.isfinite(number):
        np.testing.assert_allclose(arrived, changes, rtol=1e-4, atol=1e-30)
    else:
        assert np.isnan(arrived).all()


def test_records_that_do_not_fit_are_refused():
    ones = np.ones((4, 9), np.float32)
    with pytest.raises(ValueError, match="scales do not fit"):
        pack(9, whole(ones), whole(ones), np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="cannot hold"):
        pack(0, whole(ones), whole(ones), np.zeros(4, np.float32))
    with pytest.raises(ValueError, match="records do not fit"):
        unpack(5, whole(ones), packed(ones))
    with pytest.raises(ValueError, match="records do not fit"):
        join(20, np.zeros(4, np.float32), (packed(ones),))
    assert count(join(9, np.zeros(2, np.float32), (packed(ones),)), 9) == 2


def schedule(n_rows, pace):
    """Return each row's longest wait, and the number of rows that each round merges."""
    (waited, longest), sizes = np.zeros((2, n_rows), int), []
    for done in range(1, 200):
        places = np.concatenate(_replicas.due_places(done, 16, n_rows, pace))
        assert len(set(places)) == len(places)
        waited += 1
        longest = np.maximum(longest, waited)
        waited[places] = 0
        sizes.append(len(places))
    return longest, np.array(sizes)


@pytest.mark.parametrize("n_rows", [5, 16, 17, 256, 257, 1000])
def test_ranks_merge_evenly_and_less_as_the_rate_falls(n_rows):
    usual, bursts = schedule(n_rows, None)
    steady, sizes = schedule(n_rows, 1.0)
    assert np.array_equal(steady, usual)
    assert len(set(sizes) - {n_rows}) <= 1
    assert np.array_equal(schedule(n_rows, 9.0)[1], sizes)
    for pace, slower in ((0.6, 2), (0.5, 2), (0.0, 4)):
        longest, fewer = schedule(n_rows, pace)
        assert (longest <= slower * usual).all()
        # A checkpoint waits for a merge of all rows, so those must come no later.
        assert np.array_equal(fewer == n_rows, bursts == n_rows)
        assert fewer.sum() < sizes.sum() or n_rows <= 16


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
