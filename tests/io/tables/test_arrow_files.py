"""Parquet and Arrow files: unused columns, structs, Hugging Face's labels and polars' types."""

import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmlp import Corpus, TextClassifier
from fastmlp.io import read_labeled, read_spans

TEXTS, LABELS = ["good film", "bad film"], ["a", "b"]
FAR = pa.array([2**62, 1], pa.timestamp("us"))
CLASSES = {"_type": "ClassLabel", "names": ["neg", "pos"]}


@pytest.fixture(params=["t.parquet", "t.arrow"])
def save(request, tmp_path):
    def save(features=None, **columns):
        metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
        table, path = pa.table(columns, metadata=metadata), tmp_path / request.param
        if path.suffix == ".parquet":
            pq.write_table(table, path)
        else:
            with pa.ipc.new_stream(str(path), table.schema) as writer:
                writer.write_table(table)
        return path

    return save


@pytest.mark.parametrize(
    "unused",
    [
        FAR,
        pa.array([1, 2], pa.time64("ns")),
        pa.array([1, 2], pa.timestamp("ns", "Mars/Olympus")),
        pa.array([2**31 - 1, 0], pa.date32()),
        pa.array([2**62, 1], pa.duration("s")),
        pa.StructArray.from_arrays([FAR], ["at"]),
        pa.ListArray.from_arrays([0, 2, 2], FAR),
        pa.array([b"\xff", b""]).view(pa.string()),
    ],
    ids=lambda array: str(array.type),
)
def test_an_unused_column_cannot_fail(save, unused):
    path = save(seen=unused, message_body=TEXTS, label=LABELS)
    assert read_labeled(path) == (TEXTS, LABELS)
    assert list(Corpus(path)) == [text.split() for text in TEXTS]


def test_a_damaged_column_that_is_used_is_named(save):
    path = save(text=pa.array([b"\xff", b""]).view(pa.string()), label=LABELS)
    with pytest.raises(ValueError, match="column 'text'"):
        read_labeled(path)


def test_fields_inside_structs(save):
    inner = pa.StructArray.from_arrays([pa.array(TEXTS), FAR], ["Body", "at"])
    outer = pa.StructArray.from_arrays([inner, pa.array([1, 0])], ["post", "y"])
    path = save({"outer": {"y": CLASSES}}, outer=outer)
    assert read_labeled(path, "outer.post.body", "Outer.y") == (TEXTS, ["pos", "neg"])
    assert Corpus(path, text="outer.post.Body").n_sentences == 2
    with pytest.raises(ValueError, match=r"no columns called 'outer\.absent'"):
        read_labeled(path, "outer.absent", "outer.y")


def test_class_labels_have_their_names(save):
    assert read_labeled(save({"label": CLASSES}, text=TEXTS, label=[1, 0]))[1] == ["pos", "neg"]
    with pytest.raises(ValueError, match="row 2: the label is missing"):
        read_labeled(save({"label": CLASSES}, text=TEXTS, label=[1, -1]))
    with pytest.raises(ValueError, match="row 2, 'label': the class 2 has no name"):
        read_labeled(save({"label": CLASSES}, text=TEXTS, label=[1, 2]))


@pytest.mark.parametrize("kind", ["Sequence", "List", "LargeList", None])
def test_lists_of_class_labels(save, kind):
    def listed(feature):
        return {"_type": kind, "feature": feature} if kind else [feature]

    path = save({"labels": listed(CLASSES)}, text=TEXTS, labels=[[0, 1], [1]])
    assert read_labeled(path)[1] == [["neg", "pos"], ["pos"]]
    tags = listed({"_type": "ClassLabel", "names": ["O", "B-PER"]})
    path = save({"ner_tags": tags}, tokens=[["Ann", "left"]], ner_tags=[[1, 0]], seen=FAR[:1])
    assert read_spans(path)[1] == [["B-PER", "O"]]


def test_class_labels_pass_through_as_integers(save, run):
    TextClassifier(max_iter=1).fit(TEXTS * 9, ["pos", "neg"] * 9).save("m")
    path = save({"label": CLASSES}, text=TEXTS, label=[1, -1])
    assert run("predict", "m", path, "-o", "o.parquet")[0] == 0
    found = pq.read_table("o.parquet")
    assert found["label"].to_pylist() == [1, -1]
    assert b"huggingface" in found.schema.metadata


@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_files_from_polars(tmp_path, method):
    frame = pl.DataFrame({"text": TEXTS, "label": LABELS, "tags": [["x"], ["x", "y"]]})
    getattr(frame.cast({"label": pl.Categorical}), method)(path := tmp_path / "t")
    assert read_labeled(path) == (TEXTS, LABELS)
    assert read_labeled(path, label="tags")[1] == [["x"], ["x", "y"]]


def test_a_stream_must_end_where_its_file_does(tmp_path):
    pl.DataFrame({"text": TEXTS, "label": LABELS}).write_ipc_stream(path := tmp_path / "t")
    whole = path.read_bytes()
    for content, message in ((whole[:-8], "lacks the mark"), (whole * 2, "more follows")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            read_labeled(path)
