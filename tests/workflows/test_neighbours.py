"""`similar --all` writes what `top_k` finds, as a table."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from fastmlp import KeyedVectors, workflows
from fastmlp.cli import main
from fastmlp.workflows._vectors import neighbours

READERS = {
    "n.csv": pd.read_csv,
    "n.tsv.gz": partial(pd.read_csv, sep="\t"),
    "n.jsonl": partial(pd.read_json, lines=True),
    "n.parquet": pd.read_parquet,
}


def saved(keys):
    wv = KeyedVectors(4)
    wv.add_vectors(keys, np.random.default_rng(0).normal(size=(len(keys), 4)))
    wv.save("v.model")
    return wv


@pytest.mark.parametrize("output", READERS)
@pytest.mark.parametrize("keys", [["a,b", 'c"d', "e\tf", "g\nh", "é", "i j"], [9, 7, 5, 3, 1, -1]])
def test_every_key_gets_its_neighbours(run, monkeypatch, output, keys):
    monkeypatch.setattr(neighbours, "_ROWS_AT_ONCE", 7)
    wv = saved(keys)
    printed = run("similar", "v.model", "--all", "-n", 2, "-o", output)
    assert printed == (0, f"Wrote 12 neighbours of 6 keys to {output}\n", "")
    expected = [
        {"key": key, "rank": rank, "neighbour": other, "similarity": pytest.approx(cos, abs=2e-6)}
        for key in keys
        for rank, (other, cos) in enumerate(wv.most_similar(key, topn=2), 1)
    ]
    assert READERS[output](output).to_dict("records") == expected


def test_restricted_and_missing_neighbours(run):
    wv = saved(list("abcd"))
    wv["d"] = np.zeros(4)
    result = workflows.write_neighbours(wv, Path("n.csv"), topn=10**12, restrict_vocab=2)
    assert (result["rows"], result["keys"], result["skipped"]) == (4, 3, 1)
    table = pd.read_csv("n.csv")
    assert sorted(table["key"] + table["neighbour"]) == ["ab", "ba", "ca", "cb"]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [([], "string"), ([1], "int64"), ([1, "a"], "string"), ([2**70, 1], "decimal128(38, 0)")],
)
def test_parquet_has_types_whatever_the_keys(run, keys, kind):
    workflows.write_neighbours(saved(keys), "n.parquet")
    types = [str(field.type).removeprefix("large_") for field in pq.read_schema("n.parquet")]
    assert types == [kind, "int64", kind, "double"]


def test_formulas_stay_text(run):
    saved(["=1+1", "b"])
    assert "Put ' before 2 cells" in run("similar", "v.model", "--all", "-o", "n.csv")[1]
    assert pd.read_csv("n.csv")["neighbour"].tolist() == ["b", "'=1+1"]


def test_standard_output_holds_only_the_table(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    saved(["a", "b"])
    assert main(["similar", "v.model", "--all", "-o", "-", "--output-format", "jsonl"]) == 0
    out, errors = capfd.readouterr()
    assert [json.loads(line)["neighbour"] for line in out.splitlines()] == ["b", "a"]
    assert "Wrote 2" in errors


def test_a_failure_keeps_the_old_table(run, monkeypatch):
    saved(["a", "b"])
    Path("n.csv").write_text("old")
    monkeypatch.setattr(KeyedVectors, "top_k", lambda *_: 1 / 0)
    assert run("similar", "v.model", "--all", "-o", "n.csv")[0] == 1
    assert {path.name for path in Path().iterdir()} == {"n.csv", "v.model"}
    assert Path("n.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give a WORD, or --all"),
        ("--all", "needs -o"),
        ("a -o n.csv", "need --all"),
        ("--all a -o n.csv", "no WORD"),
        ("--all -o n.csv --plot n.png", "no --plot"),
        ("--all -o n.txt", "end n.txt in .csv"),
        ("--all -o n.csv -n 0", "topn must be at least 1"),
        ("--all -o v.model --output-format csv", "one of the inputs"),
    ],
)
def test_mistakes_are_explained(run, capsys, flags, message):
    saved(["a", "b"])
    with suppress(SystemExit):
        assert main(["similar", "v.model", *flags.split()]) == 1
    assert message in capsys.readouterr().err
