import os
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmlp import KeyedVectors
from fastmlp._native.vector_rows import Rows
from fastmlp.embeddings.vectors._keyed_table import fill

load = KeyedVectors.load_word2vec_format


def vectors_for(keys, dim=5):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(len(keys), dim)) * 10.0 ** rng.integers(-9, 9, (len(keys), dim))
    return fill(KeyedVectors(dim), keys, values.astype(np.float32))


def binary_row(key, *numbers):
    return key + b" " + struct.pack(f"<{len(numbers)}f", *numbers)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors"


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("options", [{"binary": True}, {}, {"write_header": False}])
@pytest.mark.parametrize("dim", [1, 5])
def test_round_trip_is_exact(path, suffix, options, dim):
    saved = vectors_for(["the", "猫", "no\xa0break", "\xa0", "1.5", "#"], dim)
    saved.save_word2vec_format(path.with_suffix(suffix), **options)
    loaded = load(path.with_suffix(suffix))
    assert loaded.index_to_key == saved.index_to_key
    assert np.array_equal(loaded.vectors, saved.vectors)
    assert load(path.with_suffix(suffix), limit=2).index_to_key == ["the", "猫"]


@pytest.mark.parametrize("binary", [True, False])
def test_files_larger_than_a_chunk(path, binary):
    saved = vectors_for([f"w{n}" for n in range(3000)], 100)
    saved.save_word2vec_format(path, binary=binary)
    assert np.array_equal(load(path).vectors, saved.vectors)


def test_bytes_written(path):
    wv = fill(KeyedVectors(2), ["a", 7], np.array([[1, -0.5], [0, 2]], np.float32))
    with pytest.warns(UserWarning, match="integer keys load .* as strings"):
        wv.save_word2vec_format(path)
    fill(wv, ["a", "7"], wv.vectors)
    assert path.read_bytes() == b"2 2\na 1 -0.5\n7 0 2\n"
    wv.save_word2vec_format(path, binary=True)
    assert path.read_bytes() == b"2 2\n" + binary_row(b"a", 1, -0.5) + binary_row(b"7", 0, 2)


@pytest.mark.parametrize(
    "data",
    [
        b"2 2\n" + binary_row(b"a", 1, 2) + b"\n" + binary_row(b"b", 3, 4) + b"\n",
        b"\xef\xbb\xbf2 2\r\na 1 2 \r\nb 3.0 4e0 \r\n\r\n",
        "a\t1\t2\nb\t3\t4\n".encode("utf-16"),
    ],
)
def test_other_writers(path, data):
    path.write_bytes(data)
    loaded = load(path)
    assert (loaded.index_to_key, loaded.vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


def test_a_key_with_a_space(path):
    saved = vectors_for(["new york", "route 66"])
    saved.save_word2vec_format(path)
    with pytest.raises(ValueError, match="'new york'"):
        saved.save_word2vec_format(path, binary=True)
    assert load(path).index_to_key == ["new york", "route 66"]
    assert os.listdir(path.parent) == ["vectors"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"just some prose\n", "not a vector file"),
        (b"3 2\na 1 2\nb 3 4\n", "after row 2, but its header promises 3"),
        (b"1 2\na 1 2\nb 3 4\n", "after row 2, but its header promises 1"),
        (b"999999999999 2\na 1 2\n", "after row 1"),
        (b"2 3\na 1 2\nb 3 4\n", "line 2: expected a key and 3 numbers"),
        (b"1 1\na 0.1234 0.5678\n", "line 2: expected a key and 1 numbers"),
        (b"2 2\na 1 2\nb 3\n", "line 3"),
        (b"2 2\na 1 2\nb 3 x\n", "line 3"),
        (b"2 2\na 1 2\nb nan 4\n", "row 2 .*nan"),
        (b"2 2\n" + binary_row(b"a", 1, 2) + binary_row(b"b", 3), "row 2: cut short"),
        (b"2 1\na 1 2\nb 3 4\n", "line 2: expected a key and 1 numbers, but it has 3 fields"),
        (b"2 1\na 1 0.2\nb 3 0.4\n", "line 2.*more than 1 numbers"),
        (b"2 2\na 0.5 0.25\nb 0.5 0.25 0.125\n", "line 3.*If 'b 0.5' is one key"),
        (b"2 2\na 1 2\nb 1e-05 3 4\n", "line 3.*4 fields"),
        (b"2 2\na 0.123456 0.234567\nb 0.345678 0.45678", "cut short.*'0.45678'"),
        (b"a 0.12345678 0.2345678\nb 0.345678912 -0", "cut short.*'-0'"),
        (b"1 2\n" + binary_row("café".encode("latin-1"), 1, 2), "row 1.*encoding="),
        (b'\x08\0\0\0\0\0\0\0{"a": 1}', "is a model file"),
        (b"\x80\x04\x95", "gensim.*fastmlp.load"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"fastText model.*load_facebook_model"),
    ],
)
def test_faults_are_placed(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=f"vectors.*{message}"):
        load(path)


@pytest.mark.parametrize("last", ["0.5 0.25\nb 1 0.03", "0.123456 0.000000\nb 0.654321 0.030000"])
def test_a_whole_file_needs_no_last_line_break(path, last):
    path.write_text(f"2 2\na {last}")
    assert load(path)["b"][1] == np.float32(0.03)


@pytest.mark.parametrize("word", ["café", "猫猫", "a😀", "x" * 97 + "猫"])
def test_a_key_cut_at_any_byte_loads(path, word):
    for lost in range(1, 2 if word == "a😀" else len(word[-1].encode())):
        path.write_bytes(b"2 1\n" + binary_row(word.encode()[:-lost], 1) + binary_row(b"b", 2))
        with pytest.warns(UserWarning, match="1 keys were cut"):
            assert load(path).index_to_key == [word[:-1] + "\ufffd", "b"]
        assert load(path, unicode_errors="ignore").index_to_key == [word[:-1], "b"]


def test_repeated_and_cut_keys_load_with_a_warning(path):
    path.write_bytes(b"a 1 2\na 3 4\n")
    with pytest.warns(UserWarning, match="first of each is kept"):
        assert load(path).vectors.tolist() == [[1, 2]]
    path.write_bytes(b"1 1\n" + binary_row("é猫".encode()[:-1], 1))
    with pytest.warns(UserWarning, match="mid-character"):
        assert load(path).index_to_key == ["é\ufffd"]


@given(st.floats(-3e38, 3e38), st.sampled_from(["{!r}", "{:.6f}", "{:.9g}", "{:+.3E}", "{:.25e}"]))
def test_numbers_are_parsed_as_python_does(value, form):
    text = form.format(value)
    assert Rows(f"key {text}\n".encode(), 1, False, 1).numbers.tolist() == [
        [np.float32(float(text))]
    ]


@pytest.mark.parametrize("row", [b"\xe9t\xe9 1 2\n", binary_row(b"\xe9t\xe9", 1, 2)])
def test_other_encodings(path, row):
    path.write_bytes(b"1 2\n" + row)
    assert load(path, encoding="latin-1")["été"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="encoding"):
        load(path)


def test_what_gensim_takes(tmp_path):
    (tmp_path / "v").write_bytes(b"3 2\n 1 2\na\xff 3 4\nb 5 6\n")
    (tmp_path / "counts").write_bytes(b" 9\na\xff 8\nb 7\n")
    vectors = KeyedVectors.load_word2vec_format(
        tmp_path / "v", fvocab=tmp_path / "counts", unicode_errors="ignore"
    )
    assert (vectors.index_to_key, vectors[""].tolist()) == (["", "a", "b"], [1, 2])
    assert vectors.get_vecattr("a", "count") == 8
    assert vectors.most_similar(np.array([1, 2]), topn=1)[0][0] == ""
    for suffix, magic in {"gz": b"\x1f\x8b", "bz2": b"BZh", "zst": b"\x28\xb5"}.items():
        vectors.save(path := tmp_path / f"m.model.{suffix}")
        assert path.read_bytes().startswith(magic)
        for mmap in (None, "r"):
            assert KeyedVectors.load(path, mmap=mmap)["b"].tolist() == [5, 6]
