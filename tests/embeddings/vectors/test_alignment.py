"""`align_to` against SciPy's solution, and `to_frame`."""

import pickle
import sys

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from fastmlp import FastText, KeyedVectors
from fastmlp.embeddings.vectors import _alignment

ROTATION = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0]


def vectors_of(keys, matrix=None, dtype=np.float32, count=0):
    if matrix is None:
        matrix = np.random.default_rng(0).normal(size=(len(keys), 5))
    wv = KeyedVectors(matrix.shape[1], count, dtype)
    wv.add_vectors(keys, matrix, {"count": range(len(keys))})
    return wv


@pytest.mark.parametrize(("dtype", "error"), [("f2", 5e-3), ("f4", 1e-5), ("f8", 1e-5)])
def test_the_rotation_is_scipys_for_the_shared_keys(monkeypatch, dtype, error):
    monkeypatch.setattr(_alignment, "_PAIRS_AT_ONCE", 7)
    ours, theirs = vectors_of(range(40), dtype=dtype, count=43), vectors_of(range(69, 9, -1))
    units = [[wv.get_vector(key, norm=True) for key in range(10, 40)] for wv in (ours, theirs)]
    aligned = ours.align_to(theirs)
    assert (aligned.index_to_key, aligned.vectors.dtype) == (ours.index_to_key, dtype)
    expected = ours.vectors @ orthogonal_procrustes(*units)[0]
    np.testing.assert_allclose(aligned.vectors, expected, atol=error)


def test_the_originals_are_unchanged_and_share_nothing(tmp_path):
    vectors_of(list("abcdefg")).save(tmp_path / "v")
    ours = KeyedVectors.load(tmp_path / "v", mmap="r")
    theirs = vectors_of(list("abcdefg"), ours.vectors @ ROTATION)
    before = pickle.dumps((ours, theirs))
    aligned = ours.align_to(theirs)
    np.testing.assert_allclose(aligned.vectors, theirs.vectors, atol=1e-5)
    assert aligned.get_vecattr("c", "count") == 2
    aligned.set_vecattr("c", "count", 9)
    aligned[["a", "new"]] = np.ones((2, 5))
    assert pickle.dumps((ours, theirs)) == before


def test_anchors_keep_moved_keys_out_of_the_fit():
    ours = vectors_of(range(30))
    theirs = vectors_of(range(30), ours.vectors @ ROTATION * np.repeat([1, -1], [10, 20])[:, None])
    aligned = ours.align_to(theirs, anchors=np.array([*range(10), 3, 99]))
    np.testing.assert_allclose(aligned.vectors, ours.vectors @ ROTATION, atol=1e-5)
    assert not np.allclose(ours.align_to(theirs).vectors, aligned.vectors, atol=0.1)


def test_unseen_words_are_rotated_too(sentences, tmp_path):
    wv = FastText(sentences[:200], vector_size=5, min_n=2, bucket=999, epochs=1, workers=1).wv
    words = ["a1", "a1b2"]
    before = wv[words]
    aligned = wv.align_to(vectors_of(wv.index_to_key, wv.vectors @ ROTATION))
    aligned.save(tmp_path / "v")
    loaded = KeyedVectors.load(tmp_path / "v")
    loaded.adjust_vectors()
    for rotated in (aligned, loaded):
        np.testing.assert_allclose(rotated[words], before @ ROTATION, atol=1e-5)
    np.testing.assert_array_equal(wv[words], before)


def test_an_undetermined_rotation_is_refused():
    wv = vectors_of(list("abcdef"))
    with pytest.raises(ValueError, match="same vector_size"):
        wv.align_to(KeyedVectors(4))
    with pytest.raises(TypeError, match="a model's wv"):
        wv.align_to(FastText())
    with pytest.raises(ValueError, match="only 4 of the 6 keys"):
        wv.align_to(vectors_of(list("cdefgh")))
    with pytest.raises(ValueError, match="only 2 of the 2 anchors"):
        wv.align_to(wv, ["a", "b"] * 5)
    other = vectors_of(list("abcdef"))
    other["a"] = np.zeros(5)
    other.set_vecattr("b", "untrained", True)
    with pytest.raises(ValueError, match="only 4 of the 6 keys"):
        wv.align_to(other)


@pytest.mark.parametrize("keys", [[], ["b", "a"], [7, 3], [7, "7"]])
def test_a_frame_is_a_copy_indexed_by_the_keys(keys):
    wv = vectors_of(keys, count=4)
    frame = wv.to_frame()
    assert (frame.index.tolist(), frame.index.name) == (keys, "key")
    assert frame.dtypes.to_dict() == dict.fromkeys(range(5), np.float32)
    np.testing.assert_array_equal(frame, wv.vectors[: len(keys)])
    assert not np.shares_memory(frame.to_numpy(), wv.vectors)


def test_a_frame_needs_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        KeyedVectors(2).to_frame()
