import os
import pickle
import stat

import numpy as np
import pytest
from safetensors.numpy import save_file

import fastmlp
from fastmlp import KeyedVectors, Word2Vec
from fastmlp.io._formats import model_file as _model_file
from fastmlp.io._formats.tensor_file import checksum
from tests.support.paths import SAVED

# Files that released versions wrote. They are never regenerated.


@pytest.fixture
def model(sentences):
    text = (line for line in [*sentences, ["猫", 7, "7", "a b"] * 5])
    return Word2Vec(text, vector_size=np.int64(9), sg=1, epochs=2, workers=1, comment="note")


@pytest.fixture
def path(tmp_path, model):
    model.save(tmp_path / "saved.model")
    return tmp_path / "saved.model"


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_loaded_model_trains_on_as_the_original_does(model, path, sentences, how):
    loaded = fastmlp.load(path) if how == "file" else pickle.loads(pickle.dumps(model))
    assert loaded.wv.index_to_key == model.wv.index_to_key
    assert (loaded.comment, loaded.corpus_count, loaded.sg) == ("note", 1501, 1)
    loaded.train(sentences)
    model.train(sentences)
    assert loaded.loss_history == model.loss_history
    assert np.array_equal(loaded.wv.vectors, model.wv.vectors)


def test_attributes_that_are_not_saved_get_a_warning(model, path):
    model.graph = "mine"
    with pytest.warns(UserWarning, match="graph"):
        model.save(path)


def test_an_untrained_model_and_strided_vectors_round_trip(model, path):
    Word2Vec(window=3).save(path)
    assert Word2Vec.load(path).window == 3
    model.wv.vectors = np.asfortranarray(model.wv.vectors)
    model.wv.save(path)
    loaded = fastmlp.load(path)
    assert isinstance(loaded, KeyedVectors)
    assert np.array_equal(loaded.vectors, model.wv.vectors)
    assert loaded.get_vecattr(7, "count") == 5


def test_any_flipped_byte_or_cut_is_refused(tmp_path):
    data, path = (SAVED / "word2vec-1.model").read_bytes(), tmp_path / "bad.model"
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x04]) + data[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"bad\.model"):
                fastmlp.load(path)


def test_other_files_are_refused_with_the_cause(model, path, monkeypatch):
    with pytest.raises(ValueError, match="holds a 'Word2Vec', not a 'KeyedVectors'"):
        KeyedVectors.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(Word2Vec, "_format_version", 99)
        model.save(path)
    with pytest.raises(ValueError, match=r"format version 99 .* upgrade"):
        fastmlp.load(path)
    save_file({"x": np.zeros(1)}, path)
    with pytest.raises(ValueError, match="did not write"):
        fastmlp.load(path)
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ValueError, match=r"is a pickle of .*Word2Vec.*pickle\.load"):
        fastmlp.load(path)
    path.write_text("some text")
    with pytest.raises(ValueError, match="not a fastmlp model file"):
        fastmlp.load(path)
    with pytest.raises(FileNotFoundError):
        fastmlp.load(path.with_name("missing"))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_keeps_the_old_file(model, path, monkeypatch, error):
    def write_half(file, tensors, metadata):
        file.write(b"half")
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(_model_file, "write_tensors", write_half)
    with pytest.raises(type(error)):
        model.save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_modes_and_links_are_respected(model, path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    assert path.stat().st_mode == plain.stat().st_mode
    plain.chmod(0o640)
    link.symlink_to(plain)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(plain.stat().st_mode) == 0o640
    assert len(fastmlp.load(plain).wv) == len(model.wv)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outputs": np.zeros((2**58, 0), np.uint8)}, "impossible shape"),
        ({"keys": _model_file.pack_json(["a", "a"])}, "repeats a key"),
        ({"vectors": np.zeros((3, 2), np.float32)}, "vectors have shape"),
        ({"lockf": np.zeros(3, np.float32)}, "lockf"),
    ],
)
def test_inconsistent_tensors_are_refused(tmp_path, change, cause):
    tensors = {"keys": _model_file.pack_json(["a", "b"]), "vectors": np.eye(2, dtype=np.float32)}
    description = '{"format_version": 1, "class": "KeyedVectors", "state": {}}'
    filled = {name: array for name, array in (tensors | change).items() if array.size}
    metadata = {"fastmlp": description, "checksum": checksum(description, filled)}
    save_file(tensors | change, tmp_path / "m", metadata)
    with pytest.raises(ValueError, match=cause):
        fastmlp.load(tmp_path / "m", "r")
