"""Folders of shards, and the options that filter rows."""

import bz2
import csv
import datetime
import io
import json
import lzma
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from gzip import compress as gzip
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fastmlp
from fastmlp import Predictor, predict_files
from fastmlp.io import read_labeled
from fastmlp.io._files.replace import compressed
from fastmlp.io._files.text import compression_of, read_chunks
from fastmlp.workflows._answers import Answerer
from tests.support.fasttext_files import tiny
from tests.support.paths import SAVED

TEXTS = ["refund my payment", "parcel is\ndelayed", "invoice charged", "password locked"]
KEEP = "billing:0.5"  # keeps the first and the third


@pytest.fixture(scope="module")
def model(tickets):
    return fastmlp.TextClassifier(random_state=0, n_jobs=1).fit(*tickets)


@pytest.fixture(autouse=True)
def _in_small_pieces(run, model, monkeypatch):
    model.save("m")
    monkeypatch.setattr("fastmlp.io._files.text.CHUNK_BYTES", 100)
    monkeypatch.setattr("fastmlp.io._tables.json.lines._BLOCK_BYTES", 100)
    for module in ("table", "arrow.reading"):
        monkeypatch.setattr(f"fastmlp.io._tables.{module}.BATCH_ROWS", 3)


def lines_of(texts=TEXTS, **fields):
    rows = ({"id": n, "text": text} | fields for n, text in enumerate(texts))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def content(path):
    return b"".join(read_chunks(path))


def rows_in(path):
    return list(map(json.loads, content(path).splitlines()))


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths)}


@pytest.fixture
def shards(write):
    for n in range(5):
        write(gzip(lines_of(shard=n)), f"in/{'ab'[n % 2]}/{n}.jsonl.gz")


def test_each_output_has_its_inputs_place_and_compression(run, write):
    data = lines_of(TEXTS * 3)
    inputs = {
        "a.jsonl": data,
        "x/b.json.gz": gzip(data),
        "x/y/c.jsonl.zst": compressed(data, ".zst"),
        "x/y/d.ndjson.xz": lzma.compress(data),
        "e.jsonl": bz2.compress(data),
    }
    for name, written in inputs.items():
        write(written, f"in/{name}")
    write("", "in/_SUCCESS")
    status, said, _ = run("predict", "m", "in", "-o", "out/", "--keep", KEEP, "--workers", 3)
    assert (status, "Wrote 30 of 60 rows to 5 files in out/" in said) == (0, True)
    assert files_in("out").keys() == inputs.keys()
    for name in inputs:
        assert compression_of(f"out/{name}") == compression_of(f"in/{name}")
        assert [row["id"] for row in rows_in(f"out/{name}")] == [0, 2, 4, 6, 8, 10]
    assert read_labeled("out") == (TEXTS[::2] * 15, ["billing"] * 30)


@pytest.mark.parametrize(
    ("inputs", "first"),
    [
        (["in/*/*.gz"], "a/0.jsonl.gz"),
        (["in/a/*"], "0.jsonl.gz"),
        (["in/a", "in/b", "in/a/0.jsonl.gz"], "a/0.jsonl.gz"),
        (["in/b/1.jsonl.gz", "in/a/0.jsonl.gz"], "a/0.jsonl.gz"),
        (["in/b/../a/0.jsonl.gz"], "0.jsonl.gz"),
    ],
)
def test_the_tree_starts_where_the_inputs_meet(shards, inputs, first):
    predict_files("m", inputs, "out/")
    assert next(iter(files_in("out"))) == first


@pytest.mark.parametrize("output", ["out/", "out/i.jsonl"])
def test_rows_stay_as_they_were_written(write, output):
    row = (
        '{"z":1.10,"n":123456789012345678901234567890,"e":1E400, "text":"refund \\u00e9é\\/",'
        '"a":{"b":[ -0.0,NaN,{} ],"b":"\\ud800"} '
    )
    write(f"\ufeff{row}}}\r\n\n{row}}}{row}}}", "in/i.jsonl")
    Path("out").mkdir()
    predict_files("m", "in", output)
    assert re.fullmatch(
        f'({re.escape(row)}, "label": "billing", "confidence": 0\\.[0-9]+}}\n){{3}}',
        content("out/i.jsonl").decode(),
    )


def fitted(kind, tickets):
    texts, labels = tickets
    if kind == "several":
        return fastmlp.TextClassifier(max_iter=3).fit(texts, [[own, "a:b"] for own in labels])
    return SAVED / "7d2fa44" / f"{kind}.model"


@pytest.mark.filterwarnings("ignore:.*(no better than guessing|every)")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("textclassifier", {"top_k": 2, "min_confidence": 0.4, "explain": True}),
        ("several", {"keep": ["billing:0.5", "a:b:1"], "probability": "a:b"}),
        ("textregressor", {}),
        ("windowtagger", {}),
    ],
)
def test_every_way_of_writing_gives_the_same_answers(write, tickets, kind, options):
    texts, model = [*TEXTS, " we met Ada in Rome\u3000", None], fitted(kind, tickets)
    write(lines_of(texts), "in/a.jsonl")
    pq.write_table(pa.table({"id": range(6), "text": texts}), "in/b.parquet")
    predict_files(model, "in", "out/", **options)
    predict_files(model, "in", "one.jsonl", **options)
    expected = rows_in("one.jsonl")
    found = rows_in("out/a.jsonl") + pq.read_table("out/b.parquet").to_pylist()

    def rounded(rows):
        return json.loads(json.dumps(rows), parse_float=lambda text: round(float(text), 4))

    assert rounded(found) == rounded(expected) != []


@pytest.mark.parametrize("text", ["Meta.Body", "title,body", None])
def test_other_text_fields(write, model, text):
    rows = [{"title": own, "body": "x"} if text else {"content": own} for own in TEXTS]
    rows = [{"meta": {"BODY": own}} for own in TEXTS] if text == "Meta.Body" else rows
    write("".join(json.dumps(row) + "\n" for row in rows), "in/a.jsonl")
    predict_files("m", "in", "out/", text=text)
    assert [row["label"] for row in rows_in("out/a.jsonl")] == model.predict(TEXTS).tolist()


@pytest.mark.parametrize("options", [{}, {"output_format": "csv"}, {"shard": "2/2"}])
@pytest.mark.parametrize("odd", ["in/0.json", "in/b.jsonl"])
def test_all_shards_have_their_text_in_one_column(write, odd, options):
    write(lines_of(), "in/a.jsonl")
    write('{"id": 1, "url": "http://example.org/refund"}\n', odd)
    with pytest.raises(ValueError, match=r"text read from '(url|text)', and .* from '(text|url)'"):
        predict_files("m", "in", "out/", **options)


def test_parquet_has_its_types_though_no_row_is_kept(write):
    write(lines_of(["parcel"], meta={"year": 2020}), "in/a.jsonl")
    write(lines_of(meta={"year": 2021}), "in/b.jsonl")
    predict_files("m", "in", "out/", keep=KEEP, output_format="parquet")
    predict_files("m", "in/a.jsonl", "one.parquet", keep=KEEP)
    assert pq.read_schema("one.parquet") == pq.read_schema("out/b.parquet")
    found = pq.read_table("out", columns=["id", "meta"]).to_pydict()
    assert found == {"id": [0, 2], "meta": [{"year": 2021}] * 2}


def test_a_late_text_field_is_noticed(write):
    write('{"content": "refund"}\n' * 300 + '{"text": "parcel"}\n', "in/a.jsonl")
    with pytest.raises(ValueError, match="line 301: it has a field 'text'"):
        predict_files("m", "in", "out/", skip_bad_rows=True)


@pytest.mark.parametrize("codec", ["zstd", "none", "lz4"])
def test_parquet_keeps_its_schema_and_codec(codec):
    columns = {
        "id": pa.array([2**64 - 1, 1, 2, 3], pa.uint64()),
        "text": pa.array(TEXTS, pa.large_string()),
        "kind": pa.array(list("abab")).dictionary_encode(),
        "meta": [{"on": datetime.date(2020, 1, 2), "scores": [0.1]}] * 4,
    }
    table = pa.table(columns, metadata={"owner": "me"})
    Path("in/lang=en").mkdir(parents=True)
    for name, part in (("a", table), ("b", table[3:]), ("c", table[:0])):
        pq.write_table(part, f"in/lang=en/{name}.parquet", compression=codec)
    predict_files("m", "in", "out/", keep=KEEP, probability="login")
    source, *found = (
        pq.ParquetFile(f"{name[:-1]}/lang=en/{name[-1]}.parquet")
        for name in ("ina", "outa", "outb", "outc")
    )
    codecs = {file.metadata.row_group(0).column(1).compression for file in (source, found[0])}
    before, *after = (file.read() for file in (source, *found))
    for file in (source, *found):
        file.close()
    assert len(codecs) == 1
    assert after[0].select(range(4)).to_pylist() == before.take([0, 2]).to_pylist()
    added = pa.schema({"label": "str", "confidence": "f8", "probability_login": "f8"})
    assert all(list(own.schema) == [*before.schema, *added] for own in after)
    assert (after[0].schema.metadata, list(map(len, after))) == ({b"owner": b"me"}, [2, 0, 0])
    assert pq.read_table("out")["lang"].to_pylist() == ["en", "en"]


def test_sparks_times_stay_in_its_form(write):
    table = pa.table({"text": ["refund"], "seen": [datetime.datetime(9999, 12, 31)]})
    with pq.ParquetWriter(
        write("", "in/a.parquet"), table.schema, use_deprecated_int96_timestamps=True
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    predict_files("m", "in", "out/")
    assert pq.read_metadata("out/a.parquet").schema.column(1).physical_type == "INT96"
    found = pq.read_table("out/a.parquet", coerce_int96_timestamp_unit="us")
    assert (found["seen"], found.schema.metadata or None) == (table["seen"], None)


def test_arrow_files_keep_their_kind(write):
    table = pa.table({"text": pa.array(TEXTS, pa.string_view())})
    with pa.ipc.new_stream(write("", "in/a.arrow"), table.schema) as writer:
        writer.write_table(table)
    pa.feather.write_feather(pa.table({"text": TEXTS}), "in/b.feather", "zstd")
    write(gzip(pd.DataFrame({"text": TEXTS}).to_parquet()), "in/c.parquet.gz")
    predict_files("m", "in", "out/", keep=KEEP)
    found = [
        pa.ipc.open_stream(content("out/a.arrow")).read_all(),
        pa.ipc.open_file(content("out/b.feather")).read_all(),
        pq.read_table(io.BytesIO(content("out/c.parquet.gz"))),
    ]
    assert [own["text"].to_pylist() for own in found] == [TEXTS[::2]] * 3
    assert found[0]["text"].type == pa.string_view()
    assert compressed(b"a", ".zst")[:4] in content("out/b.feather")
    assert compression_of("out/c.parquet.gz") == ".gz"


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        (
            "a.csv",
            '\ufeffid;text\r\n=1;"refund;\n""now"""\r\n2;parcel\r\n',
            '\ufeffid;text;label;confidence\r\n\'=1;"refund;\n""now""";billing;P\r\n',
        ),
        ("a.csv", "id,text\n1,parcel\n", "id,text,label,confidence\n"),
        (
            "a.tsv",
            'id\ttext\n1\t"refund\n2\tparcel\n',
            'id\ttext\tlabel\tconfidence\n1\t"refund\tbilling\tP\n',
        ),
        ("a.txt", "__label__x refund it\nparcel\n", "__label__x refund it\n"),
        (
            "a.json",
            json.dumps([{"text": own} for own in ("refund", *["parcel"] * 5, "invoice")]),
            '[\n{"text": "refund", "label": "billing", "confidence": P},\n'
            '{"text": "invoice", "label": "billing", "confidence": P}\n]\n',
        ),
        (
            "a.jsonl",
            '{"a": 1,\n "text": "refund"}\n',
            '{"a": 1, "text": "refund", "label": "billing", "confidence": P}\n',
        ),
        ("a.jsonl", '{"text": "parcel"}\n', ""),
        ("a.jsonl", "", ""),
        ("a.json", "[]\n", "[]\n"),
    ],
)
def test_other_formats_are_written_as_they_came(write, name, written, expected):
    write(gzip(written.encode()), f"in/{name}.gz")
    predict_files("m", "in", "out/", keep=KEEP)
    assert re.sub(r"0\.[0-9]+", "P", content(f"out/{name}.gz").decode()) == expected
    assert compression_of(f"out/{name}.gz") == ".gz"


@pytest.mark.parametrize("options", [{}, {"output_format": "csv"}])
def test_formulas_stay_text_in_a_folder(write, options):
    write("=id,text\n-1,@ann refund\n2,=1+1\n", "in/a.csv")
    assert predict_files("m", "in", "out/", **options)["guarded_cells"] == 3
    with open("out/a.csv", newline="") as file:
        found = [row[:2] for row in csv.reader(file)]
    assert found == [["'=id", "text"], ["-1", "'@ann refund"], ["2", "'=1+1"]]


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_a_compressed_output_with_no_rows_is_valid(write, suffix):
    write(compressed(lines_of(["parcel"]), suffix), "in/a.jsonl")
    predict_files("m", "in", "out/", keep=KEEP)
    predict_files("m", ["in", "in"], f"one.jsonl{suffix}", keep=KEEP)
    for path in ("out/a.jsonl", f"one.jsonl{suffix}"):
        assert (compression_of(path), content(path)) == (suffix, b"")


def test_shards_with_no_kept_rows_can_be_read(write):
    write(lines_of(), "in/a.jsonl")
    frame = pd.DataFrame({"text": ["parcel"]})
    write(frame.to_csv(index=False), "in/b.csv")
    write(frame.to_json(orient="records"), "in/c.json")
    write(frame.to_parquet(), "in/d.parquet")
    write(gzip(lines_of(["parcel"])), "in/e.jsonl.gz")
    write('{"text": "cut', "in/f.jsonl")
    assert predict_files("m", "in", "out/", keep=KEEP, skip_bad_rows=True)["bad_rows"] == 1
    assert read_labeled("out") == (TEXTS[::2], ["billing"] * 2)
    assert predict_files("m", "out", "again/")["rows"] == 2


def test_lines_get_their_answers_after_tabs(write):
    write("refund it\n", "in/a.txt")
    predict_files("m", "in", "out/")
    assert content("out/a.txt").split(b"\t")[:2] == [b"refund it", b"billing"]


def test_the_summary_names_only_columns_that_were_written(run, write):
    write("refund it\nparcel is delayed\n", "in/a.txt")
    command = "predict", "m", "in", "-o", "out/", "--keep", KEEP
    for _ in ("written", "resumed"):
        assert run(*command)[1].splitlines()[0] == "Wrote 1 of 2 rows to 1 file in out/"
    assert content("out/a.txt") == b"refund it\n"
    for options in ({"output_format": "csv"}, {"top_k": 1}):
        result = predict_files("m", "in", f"{min(options)}/", keep=KEEP, **options)
        assert result["columns"] == ["label", "confidence"]
    write(lines_of(), "in/b.jsonl")
    for _ in ("written", "resumed"):
        assert "in out/, with label, confidence\n" in run(*command)[1]


def test_a_folder_can_have_another_format(write):
    write(gzip(lines_of()), "in/a.jsonl.gz")
    write("", "in/empty.csv")
    pd.DataFrame({"text": TEXTS}).to_excel("in/b.xlsx", index=False)
    with pytest.raises(ValueError, match=r"b\.xlsx .* give output_format="):
        predict_files("m", "in", "failed/")
    result = predict_files("m", "in", "out/", output_format="parquet", keep=KEEP)
    assert (result["rows"], result["dropped_rows"]) == (4, 4)
    assert list(files_in("out")) == ["a.parquet", "b.parquet", "empty.parquet"]
    assert pq.read_schema("out/empty.parquet").types == [pa.string(), pa.float64()]
    write(lines_of(), "in/b.jsonl")
    with pytest.raises(ValueError, match="would both become"):
        predict_files("m", "in", "other/", output_format="csv")


@pytest.mark.parametrize("loss", [1, 3, 4])
def test_a_fasttext_model_filters_by_its_own_probabilities(run, write, loss):
    texts = ["a", "é a\na", "é", "a\r\né é", "b", ""]
    model = fastmlp.fasttext.load_model(write(tiny(loss=loss), "f.bin"))
    found = model.predict([" ".join(text.split()) for text in texts], k=-1)
    expected = [float(p[labels.index("__label__1")]) for labels, p in zip(*found, strict=True)]
    least = sorted(expected)[3]
    write(lines_of(texts), "in/a.jsonl")
    flags = "--keep", f"__label__1:{least!r}", "--probability", "1"
    assert run("predict", "f.bin", "in", "-o", "out/", *flags)[0] == 0
    kept = [row["probability_1"] for row in rows_in("out/a.jsonl")]
    assert kept == [p for p in expected if p >= least] != expected


def test_one_file_and_printed_answers_are_filtered_too(run, write, model):
    write(lines_of(), "a.jsonl")
    flags = "--keep", "__label__billing:0.5", "--keep", "login:0.5", "--probability", "shipping"
    kept, expected = [TEXTS[n] for n in (0, 2, 3)], model.predict_proba(TEXTS)[[0, 2, 3], 2]
    printed = [line.split("\t") for line in run("predict", "m", "a.jsonl", *flags)[1].splitlines()]
    assert [line[1:] for line in printed] == [
        [f"{p:.4f}", text] for p, text in zip(expected, kept, strict=True)
    ]
    write(run("predict", "m", "a.jsonl", *flags, "--json")[1], "printed.jsonl")
    for name in ("o.jsonl", "o.csv", "o.parquet"):
        assert "Wrote 3 of 4 rows" in run("predict", "m", "a.jsonl", "-o", name, *flags)[1]
    for frame in (
        *(pd.DataFrame(rows_in(name)) for name in ("printed.jsonl", "o.jsonl")),
        pd.read_csv("o.csv"),
        pd.read_parquet("o.parquet"),
    ):
        assert frame["text"].tolist() == kept
        assert frame["probability_shipping"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--keep", "bills:0.5"],
            "no label 'bills'. Its labels are 'billing', 'login', 'shipping'",
        ),
        (["--probability", "bills"], "no label 'bills'"),
        (["--keep", "billing"], "a label, a colon and a probability"),
        (["--keep", "0.5"], "a label, a colon and a probability"),
        (["--keep", "billing:50"], "from 0 to 1"),
        (["--keep", "billing:nan"], "from 0 to 1"),
        (["--shard", "0/2"], "I from 1 to N"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["--text", "body"], "no columns called 'body'"),
    ],
)
def test_a_mistake_leaves_the_folder_free(run, shards, flags, message):
    assert message in run("predict", "m", "in", "-o", "out/", *flags)[2]
    assert predict_files("m", "in", "out/")["rows"] == 20


def test_a_regressor_has_no_labels(shards):
    with pytest.raises(ValueError, match="does not apply to a TextRegressor"):
        predict_files(SAVED / "textregressor-2.model", "in", "out/", keep="a:1")


def test_the_answers_have_one_name_in_the_whole_folder(write):
    write(lines_of(Label="mine"), "in/a.jsonl")
    write(lines_of(), "in/b.jsonl")
    for part in ("2/2", "1/2"):
        assert predict_files("m", "in", "out/", shard=part)["columns"][0] == "predicted_label"
    write(lines_of(), "parts/label=x/a.jsonl")
    assert predict_files("m", "parts", "other/")["columns"][0] == "predicted_label"


@pytest.mark.parametrize("late", ["b.jsonl", "b.csv", "b.parquet"])
def test_a_later_field_is_never_overwritten(write, late):
    write(lines_of(), "in/a.jsonl")
    frame = pd.DataFrame({"text": ["refund"], "label": "mine"})
    data = {"b.csv": frame.to_csv(), "b.parquet": frame.to_parquet()}
    write(data.get(late) or lines_of() + lines_of(label="mine"), f"in/{late}")
    # Four rows have the field, and any thread may be the first to meet one.
    with pytest.raises(ValueError, match=rf"{late}(, line [5-8])?: it has a field 'label'.*--pre"):
        predict_files("m", "in", "failed/", skip_bad_rows=True)
    assert predict_files("m", "in", "out/", prefix="my_")["columns"][0] == "my_label"


GOOD = b'{"text": "refund"}\n'
BAD_ROWS = {
    b'{"text": "cut': "not valid JSON",
    b'{"text": ': "not valid JSON",
    b"garbage": "not valid JSON",
    b"7": "expected a JSON object",
    b'{"text": 7}': "'text' is 7, not text",
    b'{"Text": "refund"}': "it lacks 'text' and has 'Text'",
    b'{"text": "caf\xe9"}': "byte 0xe9 is not valid utf-8",
}


@pytest.mark.parametrize("row", BAD_ROWS)
def test_a_bad_row_is_an_error_with_its_place(run, write, row):
    path = write(GOOD * 20 + row + b"\n" + GOOD * 20 + b"?\n", "in/a.jsonl").relative_to(Path.cwd())
    status, _, errors = run("predict", "m", "in", "-o", "out/", "--workers", 3)
    assert (status, f"{path}, line 21: {BAD_ROWS[row]}" in errors) == (1, True)
    assert not files_in("out")


@pytest.mark.parametrize("output", [["-o", "out/"], ["-o", "o.jsonl"], ["-o", "o.csv"], []])
@pytest.mark.parametrize("before", [0, 1, 300])
def test_bad_rows_are_skipped_and_counted(run, write, output, before):
    write(GOOD * before + b"".join(row + b"\n" + GOOD for row in BAD_ROWS), "in/a.jsonl")
    status, said, errors = run("predict", "m", "in", *output, "--skip-bad-rows")
    assert (status, "Skipped 7 bad rows" in said + errors) == (0, True)
    assert f"a.jsonl, line {before + 1}: not valid JSON" in said + errors
    assert f"Wrote {before + 7} rows" in said if output else len(said.split()) == before + 7


@pytest.mark.parametrize("output", ["out/", "out.jsonl"])
@pytest.mark.parametrize("first", [b"[INFO] started", b"[1, 2]", b'"id": 3, "text": "a"}', b"null"])
def test_a_bad_first_row_is_skipped_like_any_other(write, output, first):
    write(first + b"\n" + lines_of(), "in/a.jsonl")
    result = predict_files("m", "in", output, skip_bad_rows=True)
    assert (result["rows"], result["bad_rows"]) == (len(TEXTS), 1)


@pytest.mark.parametrize("before", [b"", lines_of()])
def test_the_reason_for_a_bad_row_is_a_whole_phrase(write, before):
    write(before + b'{"text": "cut', "in/a.jsonl")
    with pytest.raises(ValueError, match=r"not valid JSON \(Unterminated string\)$"):
        predict_files("m", "in", "out/")


def test_bad_rows_of_other_formats(write):
    write(b'id,text\n1,a\n2,b,c\n3,"open\n4,d\n5,"e\nf"\n6,\xff\n7,g\n', "in/a.csv")
    write(b"a\n\xff\nb\n", "in/b.txt")
    write('[{"text": "a"}, 7, {"text": ["b"]}]', "in/c.json")
    write(lines_of().decode().encode("utf-16") + "?\n".encode("utf-16-le"), "in/d.jsonl")
    result = predict_files("m", "in", "out/", skip_bad_rows=True)
    assert (result["rows"], result["bad_rows"]) == (4 + 2 + 1 + 4, 3 + 1 + 2 + 1)
    with open("out/a.csv", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["1", "4", "5", "7"]


@pytest.mark.parametrize("output", ["out/", "o.csv"])
def test_a_damaged_file_is_no_bad_row(write, output):
    write(gzip(lines_of(TEXTS * 60, more="x" * 400))[:-20], "in/a.jsonl.gz")
    with pytest.raises(ValueError, match="damaged or cut short"):
        predict_files("m", "in", output, skip_bad_rows=True, keep="login:1")


def test_a_missing_text_counts_as_empty(write):
    write(GOOD + b'{"url": "a"}\n{"text": "b", "url": "c"}\n{}\n', "in/a.jsonl")
    with pytest.warns(UserWarning, match="line 2: 'text' is missing") as caught:
        assert predict_files("m", "in", "out/")["rows"] == 4
    assert len(caught) == 1


def test_a_run_goes_on_with_bad_rows_skipped_but_not_back(shards, write):
    write(GOOD + b"?\n", "in/z.jsonl")
    with pytest.raises(ValueError, match="line 2"):
        predict_files("m", "in", "out/", workers=1)
    for before in (5, 6):
        result = predict_files("m", "in", "out/", skip_bad_rows=True)
        assert (result["finished_before"], result["rows"], result["bad_rows"]) == (before, 21, 1)
    with pytest.raises(ValueError, match="line 2"):
        predict_files("m", "in", "out/")


def test_only_what_has_changed_is_done_again(shards, write, model):
    first, outputs = predict_files("m", "in", "out/", keep=KEEP), files_in("out")
    shutil.copytree("in", "moved")
    again = predict_files(model, "moved", "out", keep={"billing": 0.5}, workers=1)
    assert again == first | {"output": "out", "finished_before": 5, "read": []}
    write(gzip(lines_of(TEXTS[:1])), "in/a/0.jsonl.gz")
    write(lines_of(), "in/new.jsonl")
    Path("out/a/2.jsonl.gz").unlink()
    write(outputs["b/1.jsonl.gz"][:9], "out/b/1.jsonl.gz")
    result = predict_files(Predictor.load("m"), "in", "out/", keep=KEEP)
    assert (result["finished_before"], result["rows"]) == (2, 11)
    changed = {name for name, data in files_in("out").items() if data != outputs.get(name)}
    assert changed == {"a/0.jsonl.gz", "new.jsonl"}
    assert len(os.listdir("out/.fastmlp/shards")) == 6


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model": SAVED / "textclassifier-2.model"}, "model="),
        ({"keep": KEEP}, "keep={billing: 0.5}"),
        ({"probability": "login"}, "probability_login"),
        ({"min_confidence": 0.5}, "min_confidence=0.5"),
        ({"text": "shard"}, r"text=\[shard\]"),
        ({"errors": "replace"}, "errors=replace"),
        ({"output_format": "csv"}, "output_format=csv"),
    ],
)
def test_other_results_are_not_mixed_in(shards, options, named):
    predict_files("m", "in", "out/", shard=(1, 2))
    outputs, arguments = files_in("out"), {"model": "m", "inputs": "in", "output": "out/"} | options
    with pytest.raises(ValueError, match=f"another model or other settings .*{named}"):
        predict_files(**arguments, shard=(2, 2))
    assert files_in("out") == outputs


def test_an_emptied_folder_is_free_again(shards):
    predict_files("m", "in", "out/")
    for name in "ab":
        shutil.rmtree(f"out/{name}")
    assert predict_files("m", "in", "out/", keep=KEEP)["rows"] == 10


def test_no_other_file_is_replaced(shards, write):
    write("mine", "theirs/notes.txt")
    predict_files("m", "in/a", "out/")
    write(lines_of(), "other/0.jsonl.gz")
    write("mine", "out/1.jsonl.gz")
    before = files_in(".")
    for inputs, output, message in (
        ("in", "theirs/", "holds other files"),
        ("in", "store://out/", "is a URL"),
        ("in", "in/", "is within the input"),
        ("in", "in/scored/", "is within the input"),
        ("in/a", "in/", "inputs are within the output"),
        ("other", "out/", r"0\.jsonl\.gz exists, and was not made from"),
        ("in/b", "out/", r"1\.jsonl\.gz exists, and was not made from"),
        (io.BytesIO(b"a\n"), "new/", "only from regular files"),
    ):
        with pytest.raises(ValueError, match=message):
            predict_files("m", inputs, output)
    assert files_in(".") == before


@pytest.mark.parametrize(("first", "second"), [("in", "in/a"), ("in/a", "in")])
def test_an_input_never_gets_a_second_output(shards, first, second):
    predict_files("m", first, "out/")
    before = files_in("out")
    with pytest.raises(ValueError, match=r"0\.jsonl\.gz has the output .* would now get"):
        predict_files("m", second, "out/")
    assert files_in("out") == before


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_broken_link_is_named_as_one(shards):
    Path("in/9.jsonl").symlink_to("gone")
    with pytest.raises(ValueError, match=r"9\.jsonl is a link to gone, which does not exist"):
        predict_files("m", "in", "out/")


def test_a_glob_does_not_take_the_output_for_input(shards):
    found = [predict_files("m", "in/**/*.gz", "in/scored/")["finished_before"] for _ in range(2)]
    assert (found, len(files_in("in/scored"))) == ([0, 5], 5)


def test_jobs_share_a_folder(shards):
    results = []

    def job(n):
        results.append(predict_files("m", "in", "out/", shard=f"{n}/6")["shards"])

    jobs = [threading.Thread(target=job, args=[n + 1]) for n in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, jobs))
    assert sorted(results) == [0, 1, 1, 1, 1, 1]
    assert predict_files("m", "in", "whole/", workers=1)["shards"] == 5
    assert files_in("out") == files_in("whole")
    assert predict_files("m", "in", "out/")["finished_before"] == 5
    assert predict_files("m", "in", "part.csv", shard="2/2")["rows"] == 8


def test_of_two_jobs_that_start_together_only_one_kind_gets_in(shards, monkeypatch):
    cells = Answerer.cells

    def overtaken(self, inputs):
        monkeypatch.setattr(Answerer, "cells", cells)
        predict_files("m", "in", "out/", shard="2/5", keep=KEEP)
        return cells(self, inputs)

    monkeypatch.setattr(Answerer, "cells", overtaken)
    with pytest.raises(ValueError, match="other settings"):
        predict_files("m", "in", "out/", shard="1/5", workers=1)
    assert list(files_in("out")) == ["a/2.jsonl.gz"]


# Sends itself a signal at the third call of a function, and waits until that has had its effect.
SIGNALLED = """
import os, pkgutil, sys, time
from fastmlp.cli import main
from fastmlp.workflows._shards import _Run

number, owner, name, *arguments = sys.argv[1:]
original, calls, runs = getattr(owner := pkgutil.resolve_name(owner), name), [], []
write = _Run.write
_Run.write = lambda run, *given: runs.append(run) or write(run, *given)

def signalled(*given):
    calls.append(None)
    if len(calls) == 3:
        os.kill(os.getpid(), int(number))
        while not runs[0]._is_stopped:
            time.sleep(0.01)
    return original(*given)

setattr(owner, name, signalled)
sys.exit(main(arguments))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize(
    ("name", "moment", "status", "n_left"),
    [
        ("SIGKILL", ["os", "fsync"], -9, 3),
        ("SIGKILL", ["fastmlp.io._files.output_folder:OutputFolder", "finish"], -9, 3),
        ("SIGTERM", ["fastmlp.workflows._answers:Answerer", "cells"], 143, 2),
    ],
)
def test_a_killed_run_goes_on(write, name, moment, status, n_left):
    for n in range(5):
        write(lines_of(), f"in/{'long' * 15}{n}.jsonl")
    command = ["predict", "m", "in", "-o", "out/", "--workers", "1"]
    words = [sys.executable, "-c", SIGNALLED, str(int(getattr(signal, name))), *moment, *command]
    assert subprocess.run(words).returncode == status
    assert len(files_in("out")) == n_left
    assert predict_files("m", "in", "out/")["finished_before"] == 2
    predict_files("m", "in", "whole/")
    assert files_in("out") == files_in("whole")


@pytest.mark.parametrize("n_files", [1, 12])
def test_as_many_threads_work_as_were_asked_for(write, monkeypatch, n_files):
    for n in range(n_files):
        write(lines_of(TEXTS * (12 // n_files)), f"in/{n}.jsonl")
    cells, together, busy, most = Answerer.cells, threading.Barrier(3, timeout=60), [], [0]

    def watched(self, inputs):
        busy.append(None)
        most.append(len(busy))
        if len(most) <= 4:
            together.wait()
        busy.pop()
        return cells(self, inputs)

    monkeypatch.setattr(Answerer, "cells", watched)
    assert predict_files("m", "in", "out/", workers=3)["rows"] == 48
    assert max(most) == 3


@pytest.mark.parametrize("output", ["out/", "o.csv"])
def test_the_bar_counts_the_inputs_bytes(shards, monkeypatch, output):
    counts = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar, count: counts.append((count, bar.total)))
    predict_files("m", "in", output, progress=True)
    assert sum(count for count, _ in counts) == counts[0][1]
    assert counts[0][1] == sum(map(len, files_in("in").values()))


@pytest.mark.memory
def test_memory_does_not_grow_with_a_shard(write, monkeypatch):
    monkeypatch.setattr("fastmlp.io._files.text.CHUNK_BYTES", 100_000)

    def peak(n_rows):
        path = write(lines_of(["refund"] * n_rows, more="x" * 2000), "a.jsonl")
        tracemalloc.start()
        predict_files("m", path, f"{n_rows}/", workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1000) * 1.5 > peak(10_000)
