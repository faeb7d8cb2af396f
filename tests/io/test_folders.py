"""Folders, globs and shards mean the same to every reader, and no output replaces an input."""

import gzip
import json
import os
from pathlib import Path

import pandas as pd
import pytest

from fastmlp import Corpus, TextClassifier
from fastmlp.io import read_labeled

FAST = ["--workers", 1, "--epochs", 3]
WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    ".jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ".snappy.parquet": lambda frame, path: frame.to_parquet(path),
    ".arrow": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
}


@pytest.fixture
def frame(tickets, run):
    return pd.DataFrame({"text": tickets[0], "label": tickets[1]})


def save(frame, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    next(write for suffix, write in WRITERS.items() if path.endswith(suffix))(frame, path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_reader_takes_a_folder_of_shards(run, frame, tickets, suffix):
    for n, part in enumerate([frame[:0], frame[:150], frame[150:], frame[:0]]):
        save(part, f"parts/part-0000{n}{suffix}")
    Path("parts/part-00009.csv").touch()
    Path("parts/part-00010.csv.gz").write_bytes(gzip.compress(b""))
    for marker in ("_SUCCESS", ".part-00000.crc", "_committed_12", "README.md", "_temporary/0/x"):
        Path("parts", marker).parent.mkdir(parents=True, exist_ok=True)
        Path("parts", marker).write_text("not, data\n")
    for path in ("parts", "parts/*", "**/part-*"):
        assert read_labeled(path) == tickets
        assert list(Corpus(path)) == [text.split() for text in tickets[0]]
    assert "400 texts, 3 labels" in run("train", "parts", "-o", "m", *FAST)[1]
    assert run("evaluate", "m", "parts/part-*")[0] == 0
    assert len(run("predict", "m", "parts")[1].splitlines()) == 400


def test_shards_may_differ_in_format(frame, tickets):
    for n, suffix in enumerate(WRITERS):
        save(frame[80 * n : 80 * n + 80], f"parts/{n}/data{suffix}")
    assert read_labeled("parts") == tickets
    assert len(TextClassifier(max_iter=2).fit_file("parts").classes_) == 3


def test_partitions_become_columns(frame):
    frame = frame.assign(label=frame.label + " & co/ltd", year=2025)
    frame.to_parquet("parts", partition_cols=["year", "label"])
    for path in ("parts", "parts/*/*/*.parquet"):
        pairs = zip(*read_labeled(path), strict=True)
        assert sorted(pairs) == sorted(zip(frame.text, frame.label, strict=True))
    assert set(read_labeled("parts", label="year")[1]) == {"2025"}


def test_folders_of_shards_name_their_rows_classes(run, frame):
    for label, rows in frame.groupby("label"):
        urls = [f"https://example.org/{n}" for n in rows.index]
        save(rows[["text"]].assign(url=urls), f"pages/{label}/0.jsonl.gz")
        save(rows[["text"]].assign(score=1.5), f"scored/{label}/0.csv")
    pairs = sorted(zip(frame.text, frame.label, strict=True))
    assert sorted(zip(*read_labeled("pages"), strict=True)) == pairs
    with pytest.raises(ValueError, match="label='score' or label='folder'"):
        read_labeled("scored")
    assert sorted(zip(*read_labeled("scored", label="folder"), strict=True)) == pairs
    assert run("train", "pages", "-o", "m", *FAST)[0] == 0
    assert run("evaluate", "m", "scored")[0] == 0


def test_folders_of_fasttext_lines_and_of_tagged_sentences(run, write, tagged):
    for n in range(2):
        write(f"__label__{n} some words\n__label__2 more words\n", f"lines/{n}/shard.txt")
        rows = (zip(*pair, strict=True) for pair in zip(*tagged, strict=True))
        text = "\n".join("".join(f"{word} {tag}\n" for word, tag in row) for row in rows)
        write(text, f"tagged/{n}/shard.txt")
    assert read_labeled("lines")[1] == ["0", "2", "1", "2"]
    assert "600 sentences" in run("train", "tagged", "-o", "m", "--holdout", 0, *FAST)[1]


@pytest.mark.parametrize(
    "names",
    [
        ("train-0000.snappy.parquet", "test-0000.snappy.parquet"),
        ("data/train/0.csv", "data/validation/0.csv"),
        ("split=train/0.csv", "split=test/0.csv"),
        ("reviews.csv", "reviews_Test.csv"),
    ],
)
def test_a_folder_of_several_splits_is_refused(frame, names):
    for name in names:
        save(frame, f"set/{name}")
    for read in (read_labeled, Corpus):
        with pytest.raises(ValueError, match=r"several splits.*name the files"):
            read("set")
    assert len(read_labeled([f"set/{name}" for name in names])[0]) == 800


def test_names_that_only_look_like_splits(run, write):
    for name in ("train/pos/1.txt", "train/neg/1.txt", "test/pos/1.txt", "test/neg/1.txt"):
        write("a film", f"imdb/{name}")
    with pytest.raises(ValueError, match="several splits"):
        read_labeled("imdb")
    assert read_labeled("imdb/test")[1] == ["neg", "pos"]
    for name in ("train/test.txt", "bus/1.txt", "contest/dev.txt"):
        write("a trip", f"travel/{name}")
    assert read_labeled("travel")[1] == ["bus", "contest", "train"]
    assert Corpus("travel").n_sentences == 3


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_is_refused(frame, write, log):
    save(frame, "lake/t/part-0.snappy.parquet")
    write("{}", f"lake/t/{log}")
    for path in ("lake", "lake/t", "lake/t/*.parquet"):
        with pytest.raises(ValueError, match="deleted rows; name the files"):
            read_labeled(path)


def test_a_saved_hugging_face_data_set(frame, write, tickets):
    save(frame, "set/data-00000-of-00001.arrow")
    save(frame[:9], "set/cache-0123456789abcdef.arrow")
    for name in ("state.json", "dataset_info.json"):
        write('{"text": "x"}', f"set/{name}")
    assert read_labeled("set") == tickets


def test_patterns_and_names_that_look_like_them(run, write):
    write("a b\n", "notes [old]/1.txt")
    assert Corpus("notes [old]").n_tokens == Corpus(["notes*/*.txt"]).n_tokens == 2
    assert list(Corpus(["*", "what?"])) == [["*"], ["what?"]]
    with pytest.raises(FileNotFoundError, match="No file matches"):
        read_labeled("nothing/*.csv")


def test_texts_and_tables_in_one_folder_are_refused(run, write):
    write("good", "set/pos/1.txt")
    write("text\nbad\n", "set/neg/1.csv")
    with pytest.raises(ValueError, match=r"both tables.*name the files"):
        read_labeled("set")


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "parts", "-o", "parts/p0.csv"],
        ["train", "parts/*.csv", "-o", "link.csv"],
        ["train", "parts/p1.csv", "--test", "parts/p0*", "-o", "parts/../parts/p0.csv"],
        ["train", "parts/p1.csv", "--embeddings", "parts", "-o", "parts/p0.csv"],
        ["train", "parts", "-o", "new.html", "--report", "./new.html"],
        ["evaluate", "m", "parts", "--report", "link.csv"],
        ["predict", "m", "parts", "-o", "parts/p0.csv"],
        ["embed", "parts/p*", "-o", "v.bin", "--save-corpus", "parts/p0.csv"],
    ],
)
def test_no_output_replaces_an_input(run, frame, tickets, arguments):
    TextClassifier(max_iter=2).fit(*tickets).save("m")
    save(frame, "parts/p0.csv")
    save(frame, "parts/p1.csv")
    os.link("parts/p0.csv", "link.csv")
    before = Path("link.csv").read_bytes()
    status, _, errors = run(*arguments)
    assert status == 1
    assert "one of the inputs or another output" in errors
    assert Path("parts/p0.csv").read_bytes() == Path("link.csv").read_bytes() == before


def test_the_test_file_is_not_trained_on(run, frame):
    save(frame[:300], "parts/a.csv")
    save(frame[300:], "parts/b.csv")
    assert "also among" in run("train", "parts", "--test", "parts/b.csv", "-o", "m")[2]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("items", [["Toy Story", "Heat", "it's"], [10, 20, 1]])
def test_lists_in_cells_are_tokens_as_given(run, suffix, items):
    rows = [items, items[:2]] * 3000
    frame = pd.DataFrame({"user": range(6000), "items": rows})
    save(frame, f"baskets{suffix}")
    for source in (frame, f"baskets{suffix}"):
        corpus = Corpus(source, text="items")
        assert list(corpus) == rows
        assert corpus.n_sentences == 6000


def test_lists_and_texts_together(run, write):
    rows = [{"text": ["New York", 7]}, {"text": None}, {"text": "a b"}, {"text": ["New York"]}]
    path = write("\n".join(map(json.dumps, rows)), "a.jsonl")
    corpus = Corpus([path, write("c d\n", "b.txt")])
    assert list(corpus) == [["New York", 7], ["a", "b"], ["New York"], ["c", "d"]]
    assert corpus.n_sentences == 4
    assert next(iter(Corpus(path, tokenize=True))) == ["new", "york", "7"]
    with pytest.raises(ValueError, match=r"line 1: 'text' is .*not a list of strings"):
        Corpus(write('{"text": [1.5]}', "c.jsonl"))
