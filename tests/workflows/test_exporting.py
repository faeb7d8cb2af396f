"""`convert` to Parquet, to NumPy's format and to the files of TensorBoard's projector."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmlp import KeyedVectors, workflows
from fastmlp.io._formats import array_file

PAIRS = [("x.npy", "x.keys.json"), ("x.tsv", "x.metadata.tsv")]
AWKWARD = ["a\tb", "", " ", "\ufeff", "\xa0", "c\nd", "e\r", "route 66", '"é', "007", "=1"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(array_file, "_BLOCK_BYTES", 30)


def saved(keys, path="v.model", size=3, dtype=np.float32):
    wv = KeyedVectors(size, dtype=dtype)
    wv.add_vectors(keys, np.random.default_rng(len(keys)).normal(size=(len(keys), size)))
    wv.save(path)
    return wv.vectors.astype(np.float32)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("keys", [AWKWARD, [5, -1, 3], []])
def test_parquet_keeps_keys_and_numbers(run, keys, dtype):
    vectors = saved(keys, dtype=dtype)
    assert run("convert", "v.model", "x.parquet")[0] == 0
    table = pq.read_table("x.parquet")
    assert table.to_pydict() == {"key": keys, "embedding": vectors.tolist()}
    assert table.schema.field("embedding").type == pa.list_(pa.float32(), 3)


@pytest.mark.parametrize("keys", [[*AWKWARD, 7, "7", "\ud800"], []])
def test_npy_keeps_any_keys_beside_it(run, keys):
    vectors = saved(keys)
    assert "to x.npy, and their keys to x.keys.json" in run("convert", "v.model", "x.npy")[1]
    np.testing.assert_array_equal(np.load("x.npy"), vectors, strict=True)
    assert json.loads(Path("x.keys.json").read_text("ascii")) == keys


def test_the_projector_gets_a_label_for_each_point():
    vectors = saved(AWKWARD)
    assert workflows.convert("v.model", Path("x.tsv"))["keys_output"] == "x.metadata.tsv"
    np.testing.assert_array_equal(np.loadtxt("x.tsv", np.float32, delimiter="\t"), vectors)
    # The projector skips blank lines, and takes a first line with a tab for a header.
    escaped = [r"a\tb", "''", "' '", r"'\ufeff'", r"'\xa0'", r"c\nd", r"e\r"]
    assert Path("x.metadata.tsv").read_bytes().decode().split("\n") == [*escaped, *AWKWARD[7:], ""]


def test_a_format_overrules_the_name(run):
    vectors = saved(["a", "b"])
    assert run("convert", "v.model", "x.tsv", "--format", "text")[0] == 0
    assert np.array_equal(KeyedVectors.load_word2vec_format("x.tsv").vectors, vectors)
    assert run("convert", "v.model", "x.v2", "--format", "npy")[0] == 0
    assert files().keys() == {"v.model", "x.tsv", "x.v2", "x.v2.keys.json"}


@pytest.mark.parametrize(("output", "side"), PAIRS)
def test_only_an_earlier_pair_is_replaced(run, output, side):
    saved(["a", "b", "c"])
    assert run("convert", "v.model", output)[0] == 0
    assert run("convert", "v.model", output, "--limit", 2)[0] == 0
    ours = Path(side).read_bytes()
    assert b"c" not in ours
    for content in (b"notes", b"", b'["a"]', b"a\t1\nb\t2\n", ours):
        Path(side).write_bytes(content)
        if content is ours:
            os.remove(output)
        before = files()
        assert f"would replace {side}" in run("convert", "v.model", output)[2]
        assert files() == before


def test_the_keys_never_replace_the_input(run):
    Path("x.metadata.tsv").write_text("a 1 2\nb 3 4\n")
    Path("x.tsv").write_text("1\t2\n3\t4\n")
    assert "one of the inputs" in run("convert", "x.metadata.tsv", "x.tsv")[2]
    assert "one of the inputs" in run("embed", "x.metadata.tsv", "--lines", "-o", "x.tsv")[2]


@pytest.mark.parametrize("n_flushed", [0, 1])
@pytest.mark.parametrize("output", ["x.npy", "x.tsv"])
def test_a_full_disk_leaves_both_old_files(run, monkeypatch, output, n_flushed):
    saved(["a", "b", "c"])
    run("convert", "v.model", output, "--limit", 2)
    before, flushed = files(), set()

    def fsync(descriptor):
        flushed.add(os.fstat(descriptor).st_ino)
        if len(flushed) > n_flushed:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space" in run("convert", "v.model", output)[2]
    assert files() == before


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("x.npy.gz", "two plain files"),
        ("- --format projector", "two plain files"),
        ("x.tsv", "size 2 or more"),
        ("x.parquet", "both be written as '7'"),
    ],
)
def test_what_would_not_be_read_is_refused(run, output, message):
    saved([7, "7"], size=1)
    assert message in run("convert", "v.model", *output.split())[2]
    assert files().keys() == {"v.model"}


@pytest.mark.parametrize(
    ("output", "message"), [("x.npy", "no keys"), ("x.tsv", "no keys"), ("x.parquet", "pandas")]
)
def test_an_export_is_not_misread_as_a_vector_file(run, output, message):
    saved(list("abcdef"), size=8)
    run("convert", "v.model", output)
    assert message in run("convert", output, "y.vec")[2]


@pytest.mark.parametrize("keys", [["1", "2"], ["0.5", "1.5"], ["301.1412", "88.0757"]])
def test_numbers_can_still_be_keys(keys):
    Path("v.txt").write_text("".join(f"{key}\t0.12345\t-1.54321\n" for key in keys))
    assert KeyedVectors.load_word2vec_format("v.txt").index_to_key == keys


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("suffix", [".npy", ".parquet", ".tsv", ".bin", ".model"])
def test_vectors_in_memory_are_exported_as_their_file_is(suffix, limit):
    wv = KeyedVectors(2)
    wv.add_vectors(["c", "a", "b"], [[1, 2], [3, 4], [5, 6]])
    wv.save("saved.model")
    output = Path("x" + suffix)
    expected = workflows.convert("saved.model", output, limit=limit), output.read_bytes()
    for written in Path().glob("x.*"):
        written.unlink()
    found = workflows.convert(wv, output, limit=limit), output.read_bytes()
    assert found[0].items() <= expected[0].items()
    assert found[1] == expected[1]


def test_what_is_neither_a_path_nor_vectors_is_refused():
    with pytest.raises(TypeError, match=r"model\.wv"):
        workflows.convert(np.ones((2, 2)), "x.npy")
