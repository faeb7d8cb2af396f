"""`predict -o` and `encode -o` give back every value of their inputs."""

import base64
import csv
import datetime
import json
import math
import tracemalloc
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastmlp import KeyedVectors, TextClassifier
from fastmlp.io._tables.numbers import is_number
from fastmlp.io._tables.output.spool import AnsweredInput
from fastmlp.io._tables.output.writing import write_table

QUICK = settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
OUTPUTS = ["o.csv", "o.jsonl", "o.parquet"]


@pytest.fixture
def predict(run, tickets, monkeypatch):
    """Predict in batches of two rows, so that a third row is a late one."""
    TextClassifier(max_iter=2, random_state=0).fit(*tickets).save("m")
    for module in ("table", "arrow.reading"):
        monkeypatch.setattr(f"fastmlp.io._tables.{module}.BATCH_ROWS", 2)

    def predict(output, *arguments):
        status, _, errors = run("predict", "m", *arguments, "-o", output, "--workers", 1)
        assert status == 0, errors
        return rows_of(output)

    return predict


def rows_of(name):
    if name.endswith(".parquet"):
        table = pq.read_table(name)
        return table if "table" in name else table.to_pylist()
    with open(name, newline="" if name.endswith(".csv") else "\n", encoding="utf-8") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))


def write_lines(rows, name="i.jsonl"):
    Path(name).write_text("".join(json.dumps({"text": "refund"} | row) + "\n" for row in rows))
    return name


def write_arrow(columns, name):
    table = columns if isinstance(columns, pa.Table) else pa.table(columns)
    table = table.append_column("text", pa.array(["refund"] * len(table), pa.string()))
    if name.endswith(".parquet"):
        pq.write_table(table, name, row_group_size=3)
    else:
        with pa.ipc.new_file(name, table.schema) as writer:
            writer.write_table(table)
    return name


def is_kept(value, found):
    """Allow for what Parquet must do: text in a mixed column, and null for an absent key."""
    if isinstance(found, str) and not isinstance(value, str):
        return json.loads(found) == value
    if isinstance(value, dict):
        return all(is_kept(value.get(key), found[key]) for key in {*value, *found})
    if isinstance(value, list):
        return len(value) == len(found) and all(map(is_kept, value, found))
    return value == found and isinstance(value, bool) == isinstance(found, bool)


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.integers(-(2**140), 2**140)
    | st.sampled_from([2**53 + 1, 2**63, -(2**63)])
    | st.floats(allow_nan=False)
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@QUICK
@given(st.lists(st.dictionaries(st.sampled_from(["x", "y", "X"]), JSON_VALUES), min_size=1))
def test_any_json_rows_come_back(predict, rows):
    source = write_lines(rows)
    for row, found in zip(rows, predict("o.jsonl", source), strict=True):
        assert json.dumps(list(found.items())[1:-2]) == json.dumps(list(row.items()))
    for row, found in zip(rows, predict("o.parquet", source), strict=True):
        assert all(is_kept(row.get(key), found.get(key)) for key in ("x", "y", "X"))


def guarded(cell):
    return "'" + cell if cell.startswith(("\t", "\r")) and not is_number(cell) else cell


@QUICK
@given(st.lists(st.text(st.sampled_from("ab1 ,;\t\"'\n\ré"), max_size=6), min_size=1))
def test_any_cells_come_back(predict, cells):
    with open("i.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "x"), *(("refund", cell) for cell in cells)])
    for name in OUTPUTS:
        expected = list(map(guarded, cells)) if name == "o.csv" else cells
        # Random cells can make a file read two ways, which these flags settle.
        rows = predict(name, "i.csv", "--header", "--quotechar", '"')
        assert [row["x"] for row in rows] == expected


def nullable(values, kind):
    return st.lists(st.none() | values, min_size=1, max_size=5).map(lambda v: pa.array(v, kind))


SMALL = st.integers(-100, 100)
ARRAYS = st.one_of(
    nullable(st.none(), pa.null()),
    nullable(st.booleans(), pa.bool_()),
    nullable(SMALL, pa.int8()),
    nullable(st.integers(-(2**63), 2**63 - 1), pa.int64()),
    nullable(st.integers(0, 2**64 - 1), pa.uint64()),
    nullable(st.floats(allow_nan=False, allow_infinity=False, width=32), pa.float32()),
    nullable(st.text(max_size=3), pa.large_string()),
    nullable(st.sampled_from("abc"), pa.dictionary(pa.int8(), pa.string())),
    nullable(st.lists(SMALL, max_size=2), pa.list_(pa.int8())),
    nullable(st.lists(st.just(0.5), max_size=2), pa.large_list(pa.float64())),
    nullable(st.fixed_dictionaries({"a": SMALL}), pa.struct([("a", pa.int8())])),
    nullable(st.just({"b": [1], "a": "x"}), pa.array([{"b": [1], "a": "x"}]).type),
)


@settings(QUICK, max_examples=100)
@given(st.lists(ARRAYS, min_size=1, max_size=3), st.sampled_from([".parquet", ".arrow"]))
def test_any_arrow_columns_come_back_together(predict, arrays, suffix):
    sources = [write_arrow({"x": array}, f"{n}{suffix}") for n, array in enumerate(arrays)]
    values = [value for array in arrays for value in array.to_pylist()]
    assert [row["x"] for row in predict("o.jsonl", *sources)] == values
    found = [row["x"] for row in predict("o.parquet", *sources)]
    assert is_kept(values, found)


def test_keys_and_types_that_come_after_a_row_group(predict, monkeypatch):
    monkeypatch.setattr("fastmlp.io._tables.output.parquet._GROUP_BYTES", 1000)
    early = {"meta": {"a": 1}, "score": 1, "id": 1, "items": []}
    late = {"meta": {"b": "x"}, "score": 0.75, "id": 2**64, "items": [{"c": 1}], "label": "mine"}
    source = write_lines([early] * 300 + [late])
    first, *_, last = predict("o.parquet", source)
    assert pq.read_metadata("o.parquet").num_row_groups > 1
    assert (first["meta"], first["score"], first["label"]) == ({"a": 1, "b": None}, 1, None)
    assert {key: last[key] for key in late} == late | {"meta": {"a": None, "b": "x"}}
    for name in OUTPUTS:
        last = predict(name, source)[-1]
        assert (last["label"], last["predicted_label"]) == ("mine", "billing")


def test_json_that_no_struct_or_number_holds_becomes_text(predict):
    deep = json.loads("[" * 200 + "]" * 200)
    rows = [
        {"counts": {f"w{n}_{k}": 1 for k in range(400)}, "empty": {}, "deep": deep, "n": number}
        for n, number in enumerate([2**53 + 1, 1, 0.5])
    ]
    for row, found in zip(rows, predict("o.parquet", write_lines(rows)), strict=True):
        assert is_kept(list(row.values()), [found[key] for key in row])
        assert {type(found[key]) for key in ("counts", "empty", "n")} == {str}


@pytest.mark.parametrize("name", OUTPUTS)
def test_inputs_with_other_columns_or_spellings(predict, name):
    Path("a.csv").write_text("id,text\n1,refund\n")
    Path("b.csv").write_text("Text,ID,extra\nparcel,2,x\n")
    write_arrow({"Id": ["3"], "EXTRA": ["y"], "extra": ["z"]}, "c.parquet")
    rows = predict(name, "a.csv", "b.csv", "c.parquet")
    found = [[row.get(key) or None for key in ("id", "text", "extra", "EXTRA")] for row in rows]
    assert found == [
        ["1", "refund", None, None],
        ["2", "parcel", "x", None],
        ["3", "refund", "z", "y"],
    ]


def awkward_table():
    grades = pa.DictionaryArray.from_arrays(
        [2, 1, 0, 2], ["low", "mid", "high", "top"], ordered=True
    )
    table = pa.table(
        {
            "grade": grades.cast(pa.dictionary(pa.int32(), pa.string(), True)),
            "time": pa.array([1, 2, None, 86399 * 10**9 + 1], pa.time64("ns")),
            "moment": pa.array([1, None, 3, 4], pa.timestamp("ns", "Asia/Tokyo")),
            "far": pa.array([2**62, 0, None, 1], pa.timestamp("us")),
            "took": pa.array([1, -(10**9), None, 1], pa.duration("ns")),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(16).reshape(4, 2, 2)),
            "pairs": pa.array([[("k", 1)], None, [], []], pa.map_(pa.string(), pa.date32())),
            "price": pa.array([Decimal("0.00000010")] * 4, pa.decimal128(30, 8)),
            "blob": [b"\xff\0", b"", None, b"a"],
            "ratio": [math.inf, -math.inf, None, 0.1],
            "nothing": pa.nulls(4),
        }
    )
    field = pa.field("id", pa.uint64(), nullable=False, metadata={"unit": "none"})
    table = table.append_column(field, pa.array([2**64 - 1, 1, 2, 3], pa.uint64()))
    return table.replace_schema_metadata({"owner": "me"})


@pytest.mark.parametrize("source", ["i.parquet", "i.arrow"])
def test_arrow_columns_keep_their_types_and_metadata(predict, source):
    found = predict("table.parquet", write_arrow(table := awkward_table(), source))
    assert found.column_names[-3:] == ["text", "label", "confidence"]
    assert found.select(table.column_names).equals(table)
    assert found.schema.field("id").metadata == {b"unit": b"none"}
    assert found.schema.metadata == {b"owner": b"me"}
    assert found["grade"].chunk(0).dictionary.to_pylist() == ["low", "mid", "high", "top"]


def test_arrow_values_lose_nothing_as_text(predict):
    source = write_arrow(awkward_table(), "i.parquet")
    expected = {
        "grade": "high",
        "time": "00:00:00.000000001",
        "moment": "1970-01-01 00:00:00.000000001+00:00",
        "far": "148108-07-06 14:00:27.387904",
        "took": "PT0.000000001S",
        "tensor": [0, 1, 2, 3],
        "pairs": [["k", "1970-01-02"]],
        "price": "0.00000010",
        "blob": base64.b64encode(b"\xff\0").decode(),
        "ratio": "Infinity",
        "id": 2**64 - 1,
    }
    first = predict("o.jsonl", source)[0]
    assert {key: first[key] for key in expected} == expected
    cells = {key: own if isinstance(own, str) else json.dumps(own) for key, own in expected.items()}
    first = predict("o.csv", source)[0]
    assert {key: first[key] for key in expected} == cells | {"ratio": "inf"}


def test_nan_is_not_taken_for_null(predict):
    for source in (
        write_lines([{"x": math.nan}, {"x": None}]),
        write_arrow({"x": [math.nan, None]}, "i.arrow"),
    ):
        for name in OUTPUTS:
            first, second = predict(name, source)
            assert math.isnan(float(first["x"]))
            assert not second["x"]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 16, 2, name="n"),
        pd.Index(["c", "a", "b"]),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")], names=["n", "label"]),
    ],
)
def test_a_pandas_frame_comes_back_whole(predict, index):
    columns = {
        "text": "refund",
        "size": pd.Categorical(["l", "s", "m"], ["s", "m", "l"], ordered=True),
        "count": pd.array([1, None, 2**60 + 1], "Int64"),
        "month": pd.period_range("2020-01", periods=3, freq="M"),
    }
    pd.DataFrame(columns, index).to_parquet("i.parquet")
    predict("o.parquet", "i.parquet")
    found = pd.read_parquet("o.parquet")[list(columns)]
    pd.testing.assert_frame_equal(found, pd.read_parquet("i.parquet"))


def test_ids_that_pandas_keeps_as_a_range_come_back(predict):
    frame = pd.DataFrame({"text": "refund"}, pd.RangeIndex(10, 22, 2, name="id"))
    frame[:3].to_parquet("a.parquet")
    frame[3:].to_parquet("b.parquet")
    assert [row["id"] for row in predict("o.jsonl", "b.parquet")] == [16, 18, 20]
    predict("o.parquet", "a.parquet", "b.parquet")
    assert pd.read_parquet("o.parquet")[["text"]].equals(frame)
    pq.write_table(pq.read_table("a.parquet")[1:], "outdated.parquet")
    assert "id" not in predict("o.jsonl", "outdated.parquet")[0]


def test_a_polars_frame_comes_back_whole(predict):
    frame = pl.DataFrame(
        {
            "text": ["a refund for the long order"] * 5,
            "size": pl.Series(["l", "s", "m", "s", None], dtype=pl.Enum(["s", "m", "l"])),
            "words": [["a", "rather long word, this one"]] * 5,
            "meta": [{"by": "ann", "on": datetime.date(2020, 1, 2)}] * 5,
            "blob": [b"\xff"] * 5,
        }
    )
    frame.write_ipc("i.arrow")
    assert [
        dict(list(row.items())[:5]) for row in predict("o.parquet", "i.arrow")
    ] == frame.to_dicts()
    assert predict("o.jsonl", "i.arrow")[0]["meta"] == {"by": "ann", "on": "2020-01-02"}


@pytest.mark.parametrize("text", ["short", "too long to be stored in the view"])
def test_string_views_come_back(predict, text):
    views = pa.array([text, None] * 50, pa.string_view())
    found = predict("table.parquet", write_arrow({"x": views}, "i.arrow"))["x"]
    assert found.to_pylist() == views.to_pylist()
    # Parquet's writer takes views from pyarrow 21 on.
    assert found.type == (views.type if int(pa.__version__.split(".")[0]) >= 21 else pa.string())


def test_a_schema_that_would_hide_the_answers_is_dropped(predict):
    seen = pa.array([datetime.datetime(9999, 12, 31)])
    table = pa.table({"text": ["refund"], "seen": seen})
    with pq.ParquetWriter(
        "i.parquet", table.schema, use_deprecated_int96_timestamps=True
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    assert predict("o.parquet", "i.parquet")[0]["seen"] == seen[0].as_py()
    assert not pq.read_schema("o.parquet").metadata


def test_types_that_parquet_lacks_become_text(predict):
    kinds = pa.array([0, 1], pa.int8())
    union = pa.UnionArray.from_sparse(kinds, [pa.array([1, 2]), pa.array(["a", "b"])])
    runs = pa.RunEndEncodedArray.from_arrays([2], [7])
    rows = predict("o.parquet", write_arrow({"either": union, "runs": runs}, "i.arrow"))
    assert [(row["either"], row["runs"]) for row in rows] == [("1", 7), ("b", 7)]


def test_an_input_with_no_rows_keeps_its_columns(predict):
    found = predict("table.parquet", write_arrow(awkward_table()[:0], "i.arrow"))
    assert (len(found), found.schema.field("time").type) == (0, pa.time64("ns"))
    Path("i.csv").write_text("id,text\n")
    assert predict("table.parquet", "i.csv").column_names == ["id", "text", "label", "confidence"]


@pytest.mark.parametrize("name", OUTPUTS)
def test_folders_globs_and_partitions(predict, run, name):
    table = pa.table({"text": ["refund", "parcel"], "day": ["mon", "tue"]})
    pq.write_to_dataset(table, "parts", partition_cols=["day"])
    Path("parts/_SUCCESS").touch()
    for source in ("parts", "parts/*/*.parquet"):
        assert [(row["text"], row["day"]) for row in predict(name, source)] == [
            ("refund", "mon"),
            ("parcel", "tue"),
        ]
    shard = next(Path("parts").rglob("*.parquet"))
    assert "is one of the inputs" in run("predict", "m", "parts", "-o", shard)[2]


def test_a_field_inside_another_adds_no_column(predict):
    Path("i.jsonl").write_text('{"data": {"text": "refund"}}\n')
    write_arrow({"data": [{"body": "refund"}]}, "i.parquet")
    assert list(predict("o.jsonl", "i.jsonl")[0]) == ["data", "label", "confidence"]
    row = predict("o.parquet", "i.parquet", "--text", "data.body")[0]
    assert list(row) == ["data", "text", "label", "confidence"]


def test_guarded_cells_are_counted(predict, run):
    source = write_lines([{"x": "@ann hello"}, {"x": "-1.5"}, {"x": ["=1"]}])
    assert "before 1 cells" in run("predict", "m", source, "-o", "o.csv")[1]
    assert predict("o.parquet", source)[0]["x"] == "@ann hello"


@pytest.mark.filterwarnings("ignore:.*counts as empty")
def test_a_text_under_another_name_is_not_taken_for_an_empty_one(predict, run):
    start = '{"id": "a", "text": "refund"}\n' * 300
    Path("i.jsonl").write_text(start + '{"id": "b"}\n')
    assert len(predict("o.csv", "i.jsonl")) == 301
    Path("i.jsonl").write_text(start + '{"id": "b", "note": "parcel"}\n')
    assert "line 301: it lacks 'text' and has 'note'" in run("predict", "m", "i.jsonl")[2]
    assert len(predict("o.csv", "i.jsonl", "--text", "text")) == 301
    Path("i.jsonl").write_text(start + '{"id": "b", "Text": "parcel"}\n')
    assert "has 'Text'" in run("predict", "m", "i.jsonl", "--text", "text")[2]


def test_a_first_line_that_may_be_a_header_stops_the_command(predict, run):
    Path("i.txt").write_text("Text\nrefund\n")
    status, out, errors = run("predict", "m", "i.txt")
    assert (status, out, "--format table" in errors) == (1, "", True)
    assert len(predict("o.csv", "i.txt", "--format", "table")) == 1
    assert len(predict("o.csv", "i.txt", "--format", "lines")) == 2


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_memory_follows_a_batch(tmp_path, kind):
    def peak(n_batches):
        batches = (([{"x": f"{n}" * 20_000}], [[n]]) for n in range(100, 100 + n_batches))
        tracemalloc.start()
        write_table(str(tmp_path / "o"), kind, [AnsweredInput(["x"], batches)], ["y"], "new_")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # This imports what is needed.
    assert peak(100) < 2 * peak(10)


@pytest.fixture
def vectors(run):
    keyed = KeyedVectors(2)
    keyed.add_vectors(["refund", "parcel"], np.eye(2))
    keyed.save("v.kv")


@pytest.mark.parametrize("flags", [[], ["--fit"]])
def test_encode_passes_columns_through(run, vectors, flags):
    write_arrow(table := awkward_table(), "a.parquet")
    write_arrow(table[:0], "b.parquet")
    assert run("encode", "v.kv", "?.parquet", "-o", "out.parquet", *flags)[0] == 0
    found = pq.read_table("out.parquet")
    assert found.select(table.column_names).equals(table)
    assert found["embedding"].type == pa.list_(pa.float32(), 2)


def test_encode_replaces_no_file_of_its_embeddings(run, token_table):
    gensim = pytest.importorskip("gensim")
    model = gensim.models.Word2Vec([["refund", "parcel"]], vector_size=2, min_count=1)
    model.save("g.model", sep_limit=1)
    Path("in.txt").write_text("refund\n")
    for arguments in (
        ["g.model", "in.txt", "-o", "g.model.wv.vectors.npy"],
        [
            token_table,
            "in.txt",
            "-o",
            "o.npy",
            "--save-encoder",
            Path(token_table, "tokenizer.json"),
        ],
        ["g.model", "in.txt", "-o", "o.npy", "--save-encoder", "o.npy"],
    ):
        assert "is one of the inputs or another output" in run("encode", *arguments)[2]
