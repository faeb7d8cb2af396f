"""Files are mapped only on request, and a mapped file is checked as any other is."""

import inspect
import os
import struct
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import fastmlp
from fastmlp import Predictor, fasttext
from fastmlp.inference._predictor_file import SETTINGS
from fastmlp.io._formats import array_file as _array_file
from fastmlp.io._formats import fasttext_model as _fasttext_model
from fastmlp.io._formats.model_file import read_model, write_model
from tests.support.fasttext_files import tiny
from tests.support.paths import SAVED

OVERWRITING = """
import sys
from fastmlp import fasttext

model = fasttext.load_model(sys.argv[1])
before = model.predict("a few words", k=-1)
open(sys.argv[1], "wb").close()
after = model.predict("a few words", k=-1), model.predict("words that it has not met")
assert before[1].tolist() == after[0][1].tolist()
"""


@pytest.fixture
def large(tmp_path):
    """Write a fastText classifier of over 128 MiB, whose input matrix is a hole in the file."""
    dim, n_buckets = 64, 530_000
    small = tiny(dim=dim, bucket=0)
    outputs = small[-(17 + 4 * 3 * dim) :]
    head = bytearray(small[: -2 * len(outputs)])
    head[40:44] = struct.pack("<i", n_buckets)
    with open(tmp_path / "large.bin", "wb") as file:
        file.write(head + struct.pack("<?2q", False, 3 + n_buckets, dim))
        file.seek(4 * (3 + n_buckets) * dim, os.SEEK_CUR)
        file.write(outputs)
    return tmp_path / "large.bin"


def test_a_large_fasttext_model_outlives_its_file(large):
    assert large.stat().st_size > 1 << 27
    subprocess.run([sys.executable, "-c", OVERWRITING, large], check=True)


def test_nan_is_noticed_in_a_large_fasttext_model(large, run, write):
    with open(large, "r+b") as file:
        file.seek(-(17 + 4 * 3 * 64) - 4000, os.SEEK_END)
        file.write(struct.pack("<f", np.nan))
    for mmap in (None, False, True):
        with pytest.raises(ValueError, match="its input matrix holds nan"):
            fasttext.load_model(large, mmap=mmap)
    lines = write("__label__0 a\n", "a.txt")
    for command in (["predict", large, lines], ["evaluate", large, lines], ["info", large]):
        status, _, errors = run(*command)
        assert (status, "holds nan" in errors) == (1, True)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize(("place", "part"), [(-4, "output"), (-57, "input")])
@pytest.mark.parametrize(
    "load",
    [
        partial(fasttext.load_model, mmap=True),
        partial(fastmlp.load_facebook_vectors, mmap="r"),
        partial(fastmlp.load_facebook_model, mmap="r"),
    ],
)
def test_a_mapped_fasttext_model_is_searched_to_its_end(
    write, monkeypatch, load, place, part, value
):
    monkeypatch.setattr(_array_file, "_BLOCK_BYTES", 24)
    data = bytearray(tiny(model=2, counts=()))
    struct.pack_into("<f", data, place, value)
    with pytest.raises(ValueError, match=f"its {part} matrix holds nan or infinity"):
        load(write(bytes(data), "a.bin"))


@pytest.mark.parametrize("size", [1, 7, 13, 64])
def test_a_dictionary_is_read_in_pieces_of_any_size(write, monkeypatch, size):
    monkeypatch.setattr(_fasttext_model, "_DICTIONARY_BYTES_AT_ONCE", size)
    words = ["a", "b" * 200, "", "é"]
    model = fasttext.load_model(write(tiny([word.encode() for word in words]), "a.bin"))
    assert model.words == words
    assert model.get_labels(include_freq=True)[1].tolist() == [5, 3, 2]


@pytest.mark.parametrize(
    ("name", "load"),
    [
        *((name, Predictor.load) for name in ("grams-2", "textregressor-2", "crf-tagger-2")),
        *((name, fastmlp.load) for name in ("vectors-1", "word2vec-1", "doc2vec-1", "fasttext-1")),
    ],
)
def test_a_mapped_file_with_a_flipped_bit_is_refused(tmp_path, name, load):
    data = (SAVED / f"{name}.model").read_bytes()
    load(SAVED / f"{name}.model", mmap="r")
    for number, at in enumerate(np.linspace(0, len(data) - 1, 40).astype(int)):
        path = tmp_path / f"bad-{number}.model"
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x04]) + data[at + 1 :])
        with pytest.raises(ValueError, match=path.name):
            load(path, mmap="r")


@pytest.mark.parametrize("command", ["predict", "evaluate", "info"])
def test_commands_refuse_damage_and_later_settings(run, write, tmp_path, command):
    data = (SAVED / "grams-2.model").read_bytes()
    write(data[:-1] + bytes([data[-1] ^ 1]), "damaged.model")
    with read_model(SAVED / "grams-2.model", "TextClassifier") as (state, tensors):
        state["settings"]["later"] = True
        write_model(tmp_path / "later.model", "TextClassifier", state, tensors, 2)
    lines = [] if command == "info" else [write("__label__card lost card\n", "a.txt")]
    for name, cause in (("damaged.model", "checksum"), ("later.model", "a newer release")):
        status, _, errors = run(command, name, *lines)
        assert (status, cause in errors) == (1, True)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_predictor_knows_exactly_the_models_settings(name):
    assert sorted(SETTINGS[name]) == sorted(inspect.signature(getattr(fastmlp, name)).parameters)
