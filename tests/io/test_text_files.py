"""Bytes become lines: encodings, marks, line ends and compression."""

import codecs
import gzip
import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from fastmlp import Corpus, Doc2Vec, TextClassifier
from fastmlp.cli import main
from fastmlp.io import read_labeled
from fastmlp.io._files import text as _text
from fastmlp.io._files.text import is_plain, line_blocks, to_utf8


def lines_of(data, size=1 << 20, **options):
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    return [line for block in line_blocks(to_utf8(chunks, "t", **options), "t") for line in block]


lines = st.lists(st.text("aé猫 \r", max_size=6).map(lambda line: line.rstrip("\r")), min_size=1)


@given(lines, st.sampled_from(["\n", "\r\n", "\r\r\n"]), st.sampled_from(["utf-8", "utf-16"]))
def test_a_lone_return_stays_in_its_line_at_any_chunk_boundary(lines, end, encoding):
    data = "".join(line + end for line in lines).encode(encoding)
    for size in (1, 2, 3, 7, 1000):
        assert lines_of(data, size) == lines


@given(lines, st.integers(1, 9))
def test_returns_end_the_lines_of_a_file_without_line_feeds(lines, size):
    lines = [line.replace("\r", "") for line in lines]
    assert lines_of("".join(line + "\r" for line in lines).encode(), size) == lines


def test_a_long_file_of_returns_is_not_held_whole(monkeypatch):
    monkeypatch.setattr(_text, "MAX_RUN_BYTES", 100)
    chunks = iter([b"one line\r"] * 1000)
    assert next(to_utf8(chunks, "t")) == b"one line\n"
    assert len(list(chunks)) > 900


def test_a_lone_return_adds_no_row(write):
    assert list(Corpus(write("bake\rbread\ngreen tea\n", "t.txt"))) == [
        ["bake", "bread"],
        ["green", "tea"],
    ]
    texts, labels = read_labeled(write("__label__a bake\rbread\n__label__b green tea\n", "t.txt"))
    assert ([text.split() for text in texts], labels) == (
        [["bake", "bread"], ["green", "tea"]],
        ["a", "b"],
    )


def test_a_lone_return_shifts_no_answer_or_tag(write, tickets, tmp_path, capsys):
    path = write("bake\rbread\ngreen tea\n", "t.txt")
    model = Doc2Vec(corpus_file=path, min_count=1, sample=0, vector_size=4, epochs=1, workers=1)
    assert len(model.dv) == 2
    TextClassifier(max_iter=20, random_state=0).fit(*tickets).save(tmp_path / "m")
    main(["predict", str(tmp_path / "m"), str(path)])
    assert capsys.readouterr().out.count("\n") == 2


def test_a_short_first_line_is_not_held_back():
    def pipe():
        yield b"a\n"
        pytest.fail("The reader waited for a second line.")

    assert next(to_utf8(pipe(), "t")) == b"a\n"


@pytest.mark.parametrize(
    "encoding",
    ["cp437", "mac_roman", "utf-7", "utf-16", "utf-16-be", "utf-32", "utf-32-le", "cp500"],
)
def test_any_codec_of_python_can_be_named(encoding):
    assert lines_of("café\nthé\n".encode(encoding), 5, encoding=encoding) == ["café", "thé"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_overrides_the_encoding(write, encoding):
    data = "\ufeffcafé\n".encode(encoding)
    assert lines_of(data, encoding="latin-1") == ["café"]
    assert is_plain(write(data)) == (encoding == "utf-8")


def test_which_files_can_be_cut_at_any_byte(write):
    for data in (b"", b"a", "abc猫".encode(), "été".encode("latin-1"), codecs.BOM_UTF8):
        assert is_plain(write(data))
    assert not is_plain(write(gzip.compress(b"a")))


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_bad_byte_is_placed_and_errors_is_offered_first(end):
    data = end.join(["très bien".encode()] * 30 + [b"cut \xe2\x82 short", b"more"])
    for size in (8, 1000):
        with pytest.raises(ValueError, match=r"line 31: byte 0xe2.*--errors.*--encoding") as caught:
            lines_of(data, size)
        assert "latin" not in str(caught.value)
    assert lines_of(data, errors="ignore")[30] == "cut  short"


@pytest.mark.parametrize("magic", [0x184D2A50, 0x184D2A5F])
def test_zstandard_may_begin_with_a_skippable_frame(write, tmp_path, magic):
    with xopen(tmp_path / "t.zst", "wb", threads=0) as file:
        file.write(b"green tea\n")
    frame = (tmp_path / "t.zst").read_bytes()
    skippable = b"".join(n.to_bytes(4, "little") for n in (magic, 4, len(frame)))
    assert list(Corpus(write((skippable + frame) * 2, "t"))) == [["green", "tea"]] * 2
    with pytest.raises(ValueError, match="damaged or cut short"):
        Corpus(write(skippable + frame[:-3], "t"))


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_not_learned(write, tmp_path, form):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz", format=form) as archive:
        archive.add(write("green tea\n", "t.txt"), "t.txt")
    with pytest.raises(ValueError, match="tar archive"):
        Corpus(write(data.getvalue(), "t.tgz"))
