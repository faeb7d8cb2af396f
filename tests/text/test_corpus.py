import bz2
import codecs
import gzip
import io
import lzma
import os
import pickle
import sys
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from fastmlp import Corpus

TEXT = "café au lait\nthe naïve 猫 sat\n\n  the\tend of the text\n"
SENTENCES = [line.split() for line in TEXT.splitlines() if line]
SAVED_FORMS = {
    "plain": TEXT.encode(),
    "no final line break": TEXT.rstrip().encode(),
    "BOM": TEXT.encode("utf-8-sig"),
    "UTF-16 LE": codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "UTF-32": TEXT.encode("utf-32"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two members": gzip.compress(TEXT.encode()[:4]) + gzip.compress(TEXT.encode()[4:]),
    "bz2": bz2.compress(TEXT.encode()),
    "bz2 in two streams": bz2.compress(TEXT.encode()[:4]) + bz2.compress(TEXT.encode()[4:]) + b"\n",
    "xz with padding": b"".join(
        lzma.compress(line.encode()) + bytes(8) for line in TEXT.splitlines(True)
    ),
    "xz of UTF-16": lzma.compress(TEXT.encode("utf-16")),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "corpus"


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_any_saved_form_reads_as_the_clean_file(path, form, tiny_chunks):
    path.write_bytes(SAVED_FORMS[form])
    corpus = Corpus(path, workers=3)
    assert list(corpus) == SENTENCES
    assert (corpus.n_tokens, corpus.n_words, corpus.n_sentences) == (12, 10, 3)


@given(st.text("abcé猫 \n\r\t\xa0", max_size=300), st.integers(1, 4))
def test_file_and_list_give_the_same_ids(path, tiny_chunks, text, workers):
    path.write_bytes(text.encode())
    expected = [line.split() for line in text.split("\n" if "\n" in text else "\r") if line.split()]
    from_file, from_list = Corpus(path, workers=workers), Corpus(expected)
    assert list(from_file) == expected
    assert from_file.most_common() == Counter(text.split()).most_common()
    assert np.array_equal(from_file.encoded.ids[:], from_list.encoded.ids[:])
    assert from_file.encoded.longest_sentence == max(map(len, expected), default=0)


def test_many_words_on_many_threads_are_counted_exactly(path):
    rng = np.random.default_rng(0)
    words = [f"w{n}{'x' * (n % 23)}" for n in rng.zipf(1.2, 400_000).tolist()]
    path.write_text(" ".join(words))
    corpus = Corpus(path, workers=4)
    assert corpus.most_common() == Counter(words).most_common()
    assert list(corpus) == [words]


def test_files_and_folders(tmp_path):
    (tmp_path / "sub").mkdir()
    for name, text in {"b.txt": "b1 b2", "a.txt": "a1", "sub/c": "c1", ".hidden": "no"}.items():
        (tmp_path / name).write_text(text)
    if os.name == "posix":
        (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert list(Corpus(tmp_path)) == [["a1"], ["b1", "b2"], ["c1"]]
    assert list(Corpus([tmp_path / "sub/c", tmp_path / "a.txt"])) == [["c1"], ["a1"]]
    assert list(Corpus([str(tmp_path / "a.txt")] * 2)) == [["a1"], ["a1"]]
    for names in (["a.txt", "typo.txt"], ["typo.txt", "a.txt"]):
        with pytest.raises(FileNotFoundError, match="typo"):
            Corpus([str(tmp_path / name) for name in names])


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED_FORMS["gzip"])))
    assert list(Corpus("-")) == SENTENCES
    assert list(Corpus(io.BytesIO(SAVED_FORMS["BOM"]))) == SENTENCES
    text = io.StringIO("a header\n" + TEXT)
    text.readline()
    assert list(Corpus(text)) == SENTENCES


def test_an_iterable_is_read_exactly_once():
    class Counted:
        passes = 0

        def __iter__(self):
            self.passes += 1
            return iter(SENTENCES)

    source = Counted()
    corpus = Corpus(source)
    assert list(corpus) == list(corpus) == SENTENCES
    assert source.passes == 1


def test_strings_are_split_like_lines():
    assert list(Corpus(TEXT.splitlines())) == SENTENCES
    assert list(Corpus(np.array(TEXT.splitlines()))) == SENTENCES


def test_given_tokens_stay_as_they_are():
    given = [["New York", "", "a\nb", "\0", "7", 7, -1, 2**63 - 1]]
    assert list(Corpus(given)) == given


def test_latin_1_names_the_file_the_line_and_the_fix(path, tiny_chunks):
    path.write_bytes(b"fine\r\n" * 40 + "un café noir\n".encode("latin-1"))
    with pytest.raises(ValueError, match=r"corpus, line 41: byte 0xe9 .* encoding="):
        Corpus(path)
    assert list(Corpus(path, encoding="latin-1"))[-1] == ["un", "café", "noir"]
    assert list(Corpus(path, errors="ignore"))[-1] == ["un", "caf", "noir"]


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("text", TEXT)
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT.encode("utf-16-le"), "line 1: byte 0xe9.*encoding="),
        (SAVED_FORMS["gzip"][:-9], "cut short"),
        (SAVED_FORMS["bz2"][:-9], "cut short"),
        (SAVED_FORMS["xz of UTF-16"][:-9], "cut short"),
        ("ends in 猫".encode()[:-1], "line 1"),
        (zipped(), "zip archive"),
        (b"x" * (17 << 20), "16 MiB without a space"),
    ],
    ids=range(7),
)
def test_unreadable_files_say_why(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=f"corpus.*{message}"):
        Corpus(path)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_joined_streams_are_read_whole_or_refused(path, suffix):
    with xopen(packed := path.with_suffix(f".{suffix}"), "wb", threads=0) as file:
        file.write(TEXT.encode())
    one = packed.read_bytes()
    path.write_bytes(one + one)
    assert list(Corpus(path)) == SENTENCES * 2
    for second in (b"X" + one[1:], one[:1] + b"X" + one[2:], one[:2], one[:-5]):
        path.write_bytes(one + second)
        with pytest.raises(ValueError, match="damaged or cut short"):
            Corpus(path)


def test_the_content_decides_on_compression(tmp_path):
    (tmp_path / "plain.gz").write_text("BZh is a word\n")
    assert list(Corpus(tmp_path / "plain.gz")) == [["BZh", "is", "a", "word"]]


@pytest.mark.parametrize(
    "bad", [None, float("nan"), b"bytes", {"text": "a row"}, ["a", None], [1.5], [2**64], "\ud800"]
)
def test_a_bad_sentence_is_placed(bad):
    with pytest.raises((TypeError, ValueError), match="sentence at index 1"):
        Corpus([["fine"], bad])


def test_bad_arguments(tmp_path):
    with pytest.raises(TypeError, match="not int"):
        Corpus(3)
    with pytest.raises(TypeError, match="already split"):
        Corpus(SENTENCES, tokenize=True)
    with pytest.raises(ValueError, match="not a known text encoding"):
        Corpus(SENTENCES, encoding="hex")
    with pytest.raises(ValueError, match="holds no files"):
        Corpus(tmp_path)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(Corpus(SENTENCES))


def test_ids_go_to_the_cache_folder_and_leave_nothing(tmp_path):
    with Corpus(SENTENCES, cache_dir=tmp_path / "cache") as corpus:
        assert os.fstat(corpus.encoded.ids._file.fileno()).st_size == 4 * (12 + 3)
        if sys.platform == "linux":
            assert str(tmp_path) in os.readlink(
                f"/proc/self/fd/{corpus.encoded.ids._file.fileno()}"
            )
    assert not os.listdir(tmp_path / "cache")
    with pytest.raises(ValueError, match="closed"):
        list(corpus)
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="cache_dir="):
        Corpus(SENTENCES, cache_dir=tmp_path / "file")
