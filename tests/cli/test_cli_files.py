"""The files that commands take and write, and what they say of them."""

import csv
import datetime
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmlp import KeyedVectors, TextClassifier, TextRegressor, WindowTagger

FAST = ["--workers", 1, "--epochs", 8]
READERS = {
    "o.csv": pd.read_csv,
    "o.tsv.gz": lambda name: pd.read_csv(name, sep="\t"),
    "o.jsonl": lambda name: pd.read_json(name, lines=True),
    "o.parquet": pd.read_parquet,
}


@pytest.fixture
def model(run, tickets):
    TextClassifier(max_iter=5, random_state=0).fit(*tickets).save("m")


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "fastmlp", *map(str, arguments)], **options)


def test_commands_say_how_they_read_a_table(run, tickets):
    pd.DataFrame({"label": tickets[1], "body": tickets[0]}).to_csv("t.csv", sep=";", index=False)
    said = "Read t.csv: delimiter ';', header on line 1; text from 'body'"
    assert said in run("train", "t.csv", "-o", "m", *FAST)[1]
    assert said in run("evaluate", "m", "t.csv", "--workers", 1)[1]
    assert said in run("predict", "m", "t.csv")[2]
    assert said in run("embed", "t.csv", "-o", "v.bin")[1]
    assert set(KeyedVectors.load_word2vec_format("v.bin").index_to_key) == set(
        " ".join(tickets[0]).split()
    )
    assert "from 'label', 'body'" in run("embed", "t.csv", "-o", "v.bin", "--text", "label,body")[1]
    assert "billing" in KeyedVectors.load_word2vec_format("v.bin")
    run("embed", "t.csv", "-o", "v.bin", "--lines", "--min-count", 1)
    assert "label;body" in KeyedVectors.load_word2vec_format("v.bin")


def test_flags_overrule_the_guesses(run, tickets):
    Path("t.txt").write_text("".join(f"{b} {a}\n" for a, b in zip(*tickets, strict=True)))
    assert "--delimiter" in run("train", "t.txt", "-o", "m")[2]
    flags = ["--delimiter", " ", "--no-header", "--quotechar", ""]
    assert "400 texts, 3 labels" in run("train", "t.txt", "-o", "m", *flags, *FAST)[1]
    assert run("predict", "m", "t.txt", *flags)[1].split() == tickets[1]


def test_a_models_columns_are_matched_or_missed_aloud(run, tickets):
    frame = pd.DataFrame({"title": tickets[0], "body": "see above", "label": tickets[1]})
    frame.to_csv("t.csv")
    run("train", "t.csv", "-o", "m", "--text", "title,body", *FAST)
    frame.rename(columns=str.title).to_csv("e.csv")
    assert "Score: accuracy 1.000" in run("evaluate", "m", "e.csv")[1].splitlines()[-1]
    for changed in (frame.drop(columns="title"), frame.set_axis(["a", "content", "label"], axis=1)):
        changed.to_csv("e.csv")
        for name in ("evaluate", "predict"):
            status, _, err = run(name, "m", "e.csv")
            assert status == 1
            assert "'title'" in err


@pytest.mark.parametrize(
    "content",
    [
        "refund it\nmy parcel is late\nlocked out\n",
        "text\nrefund\n\nlocked out\n",
        "text\nwell, refund it\nso, my parcel\nlocked out\n",
        "my parcel is late\n\nwell, locked out\n",
        '{"text": "refund"}\n{"text": null}\n{"text": ""}\n',
    ],
)
def test_an_answer_for_each_row(run, model, content):
    Path("new.csv").write_text(content)
    assert len(run("predict", "m", "new.csv")[1].splitlines()) == 3
    run("predict", "m", "new.csv", "-o", "o.csv")
    assert len(pd.read_csv("o.csv")) == 3


@pytest.mark.parametrize("source", ["i.csv", "i.jsonl", "i.parquet", "i.xlsx"])
@pytest.mark.parametrize("name", READERS)
def test_the_output_has_the_inputs_columns_then_the_answers(run, model, tickets, source, name):
    frame = pd.DataFrame({"id": range(2400), "text": [f"{t}\n," for t in tickets[0]] * 6})
    if source == "i.jsonl":
        frame.to_json(source, orient="records", lines=True)
    else:
        getattr(frame, "to_" + source[2:].replace("xlsx", "excel"))(source, index=False)
    assert "Wrote 2,400 rows" in run("predict", "m", source, "-o", name)[1]
    found = READERS[name](name)
    assert list(found.columns) == ["id", "text", "label", "confidence"]
    assert found[["id", "text"]].astype(str).equals(frame.astype(str))
    assert found["label"].tolist() == tickets[1] * 6
    assert found["confidence"].between(0.34, 1).all()


def test_parquet_columns_keep_their_types(run, model):
    columns = {"text": ["refund"], "n": pa.array([None], pa.int8()), "on": [datetime.date.today()]}
    pq.write_table(table := pa.table(columns), "i.parquet")
    run("predict", "m", "i.parquet", "-o", "o.parquet")
    assert pq.read_table("o.parquet").select(range(3)).equals(table)


def test_formulas_stay_text_and_columns_are_never_replaced(run, model):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "-3.5", "a=b"]
    pd.DataFrame({"text": "refund", "label": "x", "=name": cells}).to_csv("i.csv", index=False)
    run("predict", "m", "-k", 2, "i.csv", "-o", "o.csv")
    header, *rows = csv.reader(Path("o.csv").read_text().splitlines())
    assert header[:5] == ["text", "label", "'=name", "predicted_label", "predicted_confidence"]
    assert [row[2] for row in rows] == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert {(row[1], row[3], len(row)) for row in rows} == {("x", "billing", 7)}


@pytest.mark.filterwarnings("ignore:.*no better than guessing")
@pytest.mark.parametrize("name", READERS)
def test_other_models_answers(run, tickets, tagged, name):
    texts, labels = tickets
    Path("i.txt").write_text("we met Nalie Kosto.\n\n")
    for fitted, added in (
        (TextRegressor(max_iter=1).fit(texts, range(400)), ["value"]),
        (
            TextClassifier(max_iter=1).fit(texts, [[y, "x"] for y in labels]),
            ["label", "confidence"],
        ),
        (WindowTagger(max_iter=3).fit(*tagged), ["spans"]),
    ):
        fitted.save("m")
        assert run("predict", "m", "i.txt", "-o", name)[0] == 0
        assert (list((found := READERS[name](name)).columns), len(found)) == (["text", *added], 2)


def test_a_failure_leaves_the_old_output(run, model):
    Path("i.csv").write_text("id,text\n" + "1,refund\n" * 3000 + "1,2,3\n")
    Path("o.csv").write_text("earlier")
    assert "line 3002" in run("predict", "m", "i.csv", "-o", "o.csv")[2]
    assert Path("o.csv").read_text() == "earlier"
    assert "is one of the inputs" in run("predict", "m", "i.csv", "-o", "i.csv")[2]
    assert "--output-format" in run("predict", "m", "i.csv", "-o", "o.xlsx")[2]


def test_flags_go_anywhere(run, model, text_file):
    Path("a.txt").write_text("refund\n")
    assert len(run("predict", "m", "-k", 2, "a.txt", "--workers", 1, "a.txt")[1].split()) == 8
    result = json.loads(run("embed", text_file, "-o", "v.bin", text_file, "--json")[1])
    assert result["sentences"] == 3000
    assert len(run("similar", "v.bin", "a1", "-n", 2, "-", "a2", "+", "b1")[1].splitlines()) == 2
    assert run("convert", "v.bin", "--limit", 3, "w.txt")[0] == 0
    assert run("info", "--json", "m")[0] == 0
    with pytest.raises(SystemExit):
        run("predict", "m", "a.txt", "--nonsense")


@pytest.mark.parametrize("arguments", [["train", "-o", "new"], ["evaluate", "m"]])
def test_files_are_written_before_anything_is_printed(model, tickets, arguments):
    pd.DataFrame({"text": tickets[0], "label": tickets[1]}).to_csv("t.csv")
    reading, writing = os.pipe()
    os.close(reading)
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    done = command(*arguments, "t.csv", "--report", "r.html", stdout=writing, env=unbuffered)
    os.close(writing)
    assert done.returncode == (1 if sys.platform == "win32" else 141)
    assert Path("r.html").exists()


def test_output_is_utf8_with_only_controls_escaped(run):
    labels = ["спорт", "a\u00a0b\u3000c", "x\x1b\u202ey"]
    TextClassifier(random_state=0).fit(["one", "two", "three"] * 9, labels * 9).save("m")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = command("predict", "m", input=b"one\ntwo\nthree\n", capture_output=True, env=environment)
    assert done.stdout.decode().splitlines() == [*labels[:2], "x\\x1b\\u202ey"]


def test_a_query_is_tokenized_as_the_text_was(run, text_file):
    run("embed", text_file, "--tokenize", "-o", "v.model.gz", "--epochs", 1)
    assert run("similar", "v.model.gz", "A1!") == run("similar", "v.model.gz", "a1")
    assert run("similar", "v.model.gz", "A1, B2")[1] == run("similar", "v.model.gz", "a1", "b2")[1]
    run("embed", text_file, "-o", "v.model", "--epochs", 1)
    assert "did you mean 'a1'" in run("similar", "v.model", "A1")[2]


@pytest.mark.parametrize(
    "flags", [["-o", "v.bin"], ["-o", os.devnull, "--format", "text", "--checkpoint", "c"]]
)
def test_a_full_disk_is_found_before_training(run, text_file, monkeypatch, flags):
    usage = shutil.disk_usage(".")._replace(free=30_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.setattr("fastmlp.Word2Vec.train", None)
    status, _, err = run("embed", text_file, *flags)
    assert status == 1
    assert "No space left" in err
