"""The reader and writer of fastText's format."""

import gzip
import io
import struct

import fasttext
import numpy as np
import pytest

from fastmlp.io._formats.fasttext_model import (
    Arguments,
    FastTextFile,
    SparseMatrix,
    fasttext_kind,
    read_fasttext_model,
)
from fastmlp.io._formats.fasttext_writing import file_size, write_fasttext_model
from tests.support.fasttext_files import SEEDS, expanded, tiny

ARGUMENTS = Arguments(5, 4, 3, 2, 6, 1, "ns", "skipgram", 11, 2, 4, 100, 1e-3)
WORDS, COUNTS = [b"</s>", "żółw".encode(), b"caf\xe9"], [7, 2**40, 1]
INPUTS, OUTPUTS = np.split(np.random.default_rng(0).normal(size=(17, 5)).astype(np.float32), [14])


def contents(inputs, words=WORDS):
    counts = np.array(COUNTS)
    return FastTextFile(ARGUMENTS, words, [], counts, counts[:0], 99, None, inputs, OUTPUTS)


def save(file, words=WORDS, blocks=(INPUTS[:3], INPUTS[3:])):
    write_fasttext_model(file, contents(blocks[0], words), iter(blocks[1:]))


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", ["a.bin", "a.bin.gz"])
def test_what_is_written_is_read(tmp_path, name, mmap):
    save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith("gz")
    assert fasttext_kind(tmp_path / name) == "skipgram"
    file = read_fasttext_model(tmp_path / name, mmap)
    assert (file.arguments, file.words, file.labels) == (ARGUMENTS, WORDS, [])
    assert (file.word_counts.tolist(), file.n_tokens, file.pruned) == (COUNTS, 99, None)
    assert np.array_equal(file.inputs, INPUTS)
    assert np.array_equal(file.outputs, OUTPUTS)
    assert file.inputs.flags.writeable != mmap


def test_fasttext_reads_what_is_written_and_saves_the_same_bytes(tmp_path, write):
    save(file := io.BytesIO())
    model = fasttext.load_model(str(write(file.getvalue(), "a.bin")))
    assert np.array_equal(model.get_input_matrix(), INPUTS)
    model.save_model(str(tmp_path / "b.bin"))
    assert (tmp_path / "b.bin").read_bytes() == file.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"words": [b"a", b"b\0", b"c"]}, "NUL"),
        ({"blocks": [INPUTS[1:]]}, "13 rows"),
        ({"blocks": [INPUTS[:, 1:]]}, "shape"),
    ],
)
def test_a_refused_write_leaves_the_old_file(write, change, message):
    path = write(b"old", "a.bin")
    with pytest.raises(ValueError, match=message):
        save(path, **change)
    assert path.read_bytes() == b"old"


def test_absent_buckets_are_written_as_zeros_a_block_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("fastmlp.io._formats.array_file._BLOCK_BYTES", 80)
    monkeypatch.setattr(SparseMatrix, "decoded", None)
    held, wanted = [0, 1, 2, 13, 3, 8], np.zeros_like(INPUTS)
    wanted[held] = INPUTS[held]
    file = contents(SparseMatrix(INPUTS[held], np.array([10, 0, 5], np.int32), 11))
    write_fasttext_model(path := tmp_path / "a.bin", file)
    assert np.array_equal(fasttext.load_model(str(path)).get_input_matrix(), wanted)
    assert file_size(file) == path.stat().st_size


@pytest.mark.parametrize("seed", SEEDS)
def test_a_file_that_is_read_and_written_holds_the_same(write, tmp_path, seed):
    first = read_fasttext_model(path := write(expanded(seed), "a.bin"))
    write_fasttext_model(tmp_path / "b.bin", first)
    second = read_fasttext_model(tmp_path / "b.bin")
    assert file_size(first) == (tmp_path / "b.bin").stat().st_size == path.stat().st_size
    for name, value in vars(first).items():
        found = getattr(second, name)
        np.testing.assert_equal(*(getattr(own, "__dict__", own) for own in (found, value)))


def test_the_format_without_a_magic_number(write):
    save(file := io.BytesIO())
    new, matrix = file.getvalue(), struct.pack("<?2q", False, 14, 5)
    dictionary, _, rest = new[92:].partition(matrix)
    old = new[8:84] + dictionary + matrix[1:] + rest[: INPUTS.nbytes] + rest[INPUTS.nbytes + 1 :]
    found = read_fasttext_model(path := write(old, "a.bin"))
    assert (found.arguments, found.words, fasttext_kind(path)) == (ARGUMENTS, WORDS, "skipgram")
    assert np.array_equal(found.outputs, OUTPUTS)


@pytest.mark.parametrize("whole", SEEDS[:2])
def test_a_file_cut_anywhere_is_refused(write, whole):
    for size in range(4, len(whole), 3):
        with pytest.raises(ValueError, match=r"a\.bin is cut short: it ends inside its"):
            read_fasttext_model(write(expanded(whole[:size]), "a.bin"), mmap=size % 2)


def changed(data, at, layout, *values):
    struct.pack_into(layout, data := bytearray(data), at, *values)
    return bytes(data)


MATRIX = tiny().index(struct.pack("<2q", 10, 3))
CODED = tiny(quantised=True)
DAMAGED = {
    "not a fastText model": b"2 2\na 1 2\nb 3 4\n" * 9,
    "format 13": tiny(version=13),
    "setting dim is 0": tiny(dim=0),
    "setting loss is 5": tiny(loss=5),
    "setting maxn is 256": tiny(maxn=256),
    "setting word_ngrams is 256": tiny(word_ngrams=256),
    "and 0 labels": tiny(counts=()),
    "negative count": tiny(counts=(1, -1)),
    "not 4 words and then labels": changed(tiny(), 68, "<2i", 4, 2),
    "ends inside its dictionary": changed(tiny(), 64, "<2i", 2**31 - 1, 2**31 - 4),
    "ends inside its list of kept": changed(tiny(), 84, "<q", 2**60),
    "do not each have one row": tiny(pairs=[(1, 0), (1, 1)]),
    "buckets do not each": tiny(pairs=[(7, 0)]),
    "kept buckets do not": tiny(pairs=[(1, 1)]),
    "makes it 11 by 3": changed(tiny(), 40, "<i", 8),
    "ends inside its input": changed(changed(tiny(), 40, "<i", 2**30), MATRIX, "<q", 2**30 + 3),
    "byte 2 stands": changed(tiny(), MATRIX - 1, "<B", 2),
    "input matrix holds nan": changed(tiny(), MATRIX + 16, "<f", np.nan),
    "quantiser of its input": CODED.replace(struct.pack("<4i", 3, 2, 2, 1), bytes(16)),
    "has 20 codes": CODED.replace(struct.pack("<4i", 3, 2, 2, 1), struct.pack("<4i", 3, 3, 1, 1)),
    "1 bytes follow": tiny() + b"\n",
    "damaged or cut short": gzip.compress(tiny())[:-9],
}


@pytest.mark.parametrize("message", DAMAGED)
def test_an_inconsistent_file_is_refused_with_its_cause(write, message):
    with pytest.raises(ValueError, match=rf"a\.bin .*{message}"):
        read_fasttext_model(write(expanded(DAMAGED[message]), "a.bin"))
