"""Pickles that are no model of gensim 4's, are damaged, or are made to do harm."""

import copy
import gzip
import os
import pickle
import struct
import tracemalloc
import warnings
from contextlib import suppress

import joblib
import numpy as np
import pytest
from gensim import corpora, models

import fastmlp
from tests.support.gensim_seeds import tiny_models

START = b"\x80\x04"


@pytest.fixture(scope="module")
def originals():
    return tiny_models()


@pytest.fixture
def model(originals):
    return copy.deepcopy(originals[1])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved"


def refused(path, content, message):
    path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
    with pytest.raises(ValueError, match=f"cannot load .*saved: .*{message}"):
        fastmlp.load(path)


class Calls:
    """Pickles as a call, with a state if one is given."""

    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


def test_no_code_runs(model, path, tmp_path):
    harm = Calls(os.mkdir, (str(made := tmp_path / "made"),))
    refused(path, harm, r"a pickle of a '\w+\.mkdir'")
    model.wv.extra = [{"deep": harm}]
    refused(path, model, r"attribute 'extra' needs '\w+\.mkdir'")
    del model.wv.extra
    model.hashfxn = harm
    path.write_bytes(pickle.dumps(model))
    assert len(fastmlp.load(path).wv) == 4
    assert not made.exists()
    pickle.loads(path.read_bytes())
    assert made.exists()


def test_other_pickles_are_named(model, path):
    refused(path, corpora.Dictionary([["a"]]), "gensim.corpora.dictionary.Dictionary.*Word2Vec")
    refused(path, [model], "a pickle of a 'list'")
    refused(path, fastmlp.Word2Vec(), "pickle.load")
    refused(path, b"\x80\x02U\x01a.", "Python 2")
    joblib.dump(model, path)
    refused(path, path.read_bytes(), "joblib.load")


def test_gensim_3(model, originals, path):
    vars(model.wv)["index2word"] = vars(model.wv).pop("index_to_key")
    del model.wv.key_to_index
    phrases = copy.copy(originals[5])
    phrases.delimiter = b"_"
    for old in (model, model.wv, phrases):
        refused(path, old, "gensim 3 or earlier saved it; load it in gensim 4")


def test_cuts_are_noticed(originals, path):
    data = pickle.dumps(originals[0])
    for length in range(2, len(data), 3):
        refused(path, data[:length], "cut short")
    path.write_bytes(gzip.compress(data)[:-9])
    with pytest.raises(ValueError, match="saved is damaged or cut short"):
        fastmlp.load(path)


HUGE = struct.pack("<Q", 2**40)
DEEP_TUPLE = b")" + pickle.TUPLE1 * 200_000
# Each tuple holds the one before it twice, so hashing or showing the last takes 2 ** 200 steps.
SHARED_TUPLE = b")\x94" + b"".join(b"h%c\x86\x94" % n for n in range(200))


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"N" + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f" + b"N" * 9, id="memo"),
        pytest.param(pickle.BINBYTES8 + HUGE, id="bytes"),
        pytest.param(pickle.BYTEARRAY8 + HUGE, id="bytearray"),
        pytest.param(pickle.FRAME + HUGE, id="frame"),
        pytest.param(b"}" + DEEP_TUPLE + b"Ns", id="deep key"),
        pytest.param(b"}" + SHARED_TUPLE + b"Ns", id="shared key"),
        pytest.param(b"(" + SHARED_TUPLE + pickle.FROZENSET, id="shared member"),
        pytest.param(b"]" * 200_000 + b"a" * 199_999, id="deep list"),
        pytest.param(b"}" * 200_000 + b"b" * 199_999, id="deep state"),
    ],
)
def test_pickles_that_would_exhaust_python(path, body):
    refused(path, START + body + b".", "(damaged|a pickle of)")


@pytest.mark.memory
def test_sizes_are_checked_before_memory_is_reserved(model, path):
    build, arguments, state = model.syn1neg.__reduce__()
    tracemalloc.start()
    try:
        model.syn1neg = Calls(build, arguments, (1, (2**31, 2), *state[2:]))
        refused(path, model, "bytes do not fill it")
        model.wv.index_to_key = ["a" * 100_000] * 10_000
        refused(path, model, "repeats its values")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_paths_that_are_no_tree(model, path):
    for name, change in (("code", lambda code: 1 - code), ("point", lambda point: point + 1)):
        broken = copy.deepcopy(model)
        broken.wv.expandos[name][0] = change(broken.wv.expandos[name][0])
        refused(path, broken, "do not form a tree")
    del model.wv.expandos["code"]
    refused(path, model, "path for hierarchical softmax is missing")


def test_keys_of_other_kinds(path):
    vectors = models.KeyedVectors(1)
    vectors.add_vectors([("a", "b")], np.ones((1, 1)))
    refused(path, vectors, "index_to_key holds a 'tuple'")


@pytest.mark.parametrize(("name", "suffix"), [("m", "npy"), ("m.gz", "npz")])
@pytest.mark.parametrize("array", ["wv.vectors", "syn1neg"])
@pytest.mark.parametrize("mmap", [None, "r"])
def test_side_files_that_do_not_fit(model, tmp_path, name, suffix, array, mmap):
    def refused(message):
        with pytest.raises(ValueError, match=f"{side.name} {message}"):
            fastmlp.load(tmp_path / name, mmap)

    model.save(str(tmp_path / name), sep_limit=1)
    side = tmp_path / f"{name}.{array}.{suffix}"
    side.write_bytes(side.read_bytes()[:-1])
    refused("is damaged or cut short")
    write = np.save if suffix == "npy" else lambda path, values: np.savez(path, val=values)
    for shape in ((3, 2), (5, 2), (4, 3), (8,)):
        write(side, np.zeros(shape, np.float32))
        refused(r"has the shape .*, not \(4, 2\); is it from another model")
    write(side, np.full((4, 2), None))
    refused("is not an array of numbers")
    side.unlink()
    refused("is missing")


ODD = [None, -1, 2**70, 1e300, "x", b"x", [[]], {"a": None}, len, np.ones(()), np.ones((1, 2))]


@pytest.mark.parametrize("number", range(7))
def test_any_attribute_may_hold_anything(originals, path, number):
    model, outcomes = copy.deepcopy(originals[number]), set()
    for held in (vars(model), vars(getattr(model, "wv", model))):
        for at, (name, own) in enumerate(list(held.items())):
            for held[name] in ODD[at % 2 :: 2]:
                path.write_bytes(pickle.dumps(model))
                loaded = None
                with warnings.catch_warnings(action="ignore"), suppress(ValueError):
                    loaded = fastmlp.load(path)
                outcomes.add(loaded is None)
            held[name] = own
    assert outcomes == {True, False}
