"""train, predict and evaluate."""

import csv
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import classification_report

import fastmlp
from fastmlp.evaluation._baselines import verdicts

FAST = ["--workers", 1, "--epochs", 8]
NEW = "refund my invoice\n\nthe parcel is delayed\n"


def write_table(name, header, *columns):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])


def as_json(run, *arguments):
    status, out, err = run(*arguments, "--json")
    assert (status, err) == (0, "")
    return json.loads(out) if arguments[0] != "predict" else list(map(json.loads, out.splitlines()))


def test_train_predict_evaluate(run, tickets):
    write_table("t.csv", ["id", "note", "team"], range(400), *tickets)
    Path("new.txt").write_text(NEW)
    status, out, _ = run("train", "t.csv", "-o", "m", *FAST)
    assert status == 0
    for part in (
        "Task: classify (inferred",
        "80 held-out",
        "majority",
        "random",
        "Naive Bayes",
        "trained on 400 texts",
    ):
        assert part in out
    assert run("predict", "m", "new.txt")[1].splitlines()[::2] == ["billing", "shipping"]
    assert run("predict", "m", "t.csv")[1].split() == tickets[1]
    best = as_json(run, "predict", "m", "new.txt", "-k", 2, "--explain")[0]
    assert (len(best["labels"]), best["labels"][0]) == (2, "billing")
    assert best["words"][0][0] in ("refund", "invoice")

    spoiled = ["login", "new"] * 10 + tickets[1][20:]
    write_table("e.csv", ["text", "label"], tickets[0], spoiled)
    result = as_json(run, "evaluate", "m", "e.csv")
    expected = classification_report(spoiled, tickets[1], output_dict=True, zero_division=0)
    for row in result["classes"]:
        assert list(row.values())[1:] == pytest.approx(list(expected[row["label"]].values()))
    assert result["scores"]["accuracy"] == pytest.approx(expected["accuracy"])
    assert result["unknown_labels"] == ["new"]
    assert sum(row["count"] for row in result["confusions"]) == round(
        400 * (1 - expected["accuracy"])
    )
    confidences = [row["confidence"] for row in result["mistakes"]]
    assert confidences == sorted(confidences, reverse=True)
    assert {row["text"] for row in result["mistakes"]} < set(tickets[0][:20])


@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_a_useless_model_is_called_one(run):
    rng = np.random.default_rng(1)
    texts = [" ".join(f"w{n}" for n in row) for row in rng.integers(9000, size=(150, 8))]
    write_table("t.csv", ["text", "label"], texts, ["a", "b", "a"] * 50)
    out = run("train", "t.csv", "-o", "m", "--workers", 1)[1]
    assert "does not beat: majority" in out or "does not clearly beat a guess" in out
    assert "overfits" in out
    scores = [{"accuracy": value} for value in (0.8, 0.85, 0.5, 0.9)]
    simple = {"majority": scores[2], "Naive Bayes": scores[3]}
    assert verdicts(*scores[:2], simple, 500) == [
        "The model's accuracy of 0.800 does not beat: Naive Bayes (0.900)."
    ]
    assert verdicts(scores[3], scores[3], {"majority": scores[2]}, 500) == []
    perfect = {"accuracy": 1.0}
    assert verdicts(perfect, perfect, simple | {"Naive Bayes": perfect}, 500) == []
    assert "does not beat" in verdicts(perfect, perfect, {"majority": perfect}, 500)[0]


def test_regression_and_several_labels(run, tickets):
    texts, topics = tickets
    prices = [f"{len(topic) * 1e5 + n},5".replace(".0", "") for n, topic in enumerate(topics)]
    marks = [[int(word in text) for text in texts] for word in ("refund", "today")]
    write_table("t.csv", ["text", "price", "a", "b"], texts, prices, *marks)
    result = as_json(run, "train", "t.csv", "-o", "m", "--label", "price", *FAST)
    assert (result["task"], list(result["baselines"])) == ("regress", ["mean"])
    assert result["scores"]["R²"] > 0.8
    assert float(run("predict", "m", "t.csv")[1].split()[0]) == pytest.approx(
        len(topics[0]) * 1e5, rel=0.1
    )
    assert as_json(run, "evaluate", "m", "t.csv")["targets"][0]["target"] == "price"

    result = as_json(run, "train", "t.csv", "-o", "m", "--label", "a,b", "--test", "t.csv", *FAST)
    assert result["scores"]["micro-F1"] > 0.95 > result["baselines"]["majority"]["micro-F1"]
    found = [set(row["labels"]) for row in as_json(run, "predict", "m", "t.csv")]
    assert np.mean([("b" in own) == mark for own, mark in zip(found, marks[1], strict=True)]) > 0.95


def test_tagging(run, tagged):
    blocks = (
        "".join(f"{w} {t} X\n" for w, t in zip(*pair, strict=True))
        for pair in zip(*tagged, strict=True)
    )
    Path("t.txt").write_text("\n".join(blocks))
    Path("new.txt").write_text("we met Nalie Kosto.\n\nwe in Mista Tomas.\n")
    assert "column 2 has 0 spans" in run("train", "t.txt", "-o", "m")[2]
    result = as_json(
        run, "train", "t.txt", "-o", "m", "--column", 1, "--hidden", 24, "--report", "r.html", *FAST
    )
    assert result["scores"]["span F1"] > 0.9 > result["baselines"]["Naive Bayes"]["span F1"]
    assert as_json(run, "evaluate", "m", "t.txt")["scores"]["span F1"] > 0.9
    assert run("predict", "m", "new.txt")[1] == "PER: Nalie Kosto\n\nLOC: Mista Tomas\n"
    assert [row["tokens"] for row in as_json(run, "predict", "m", "t.txt")] == tagged[0]


@pytest.mark.parametrize(
    ("flags", "hidden", "dropout"),
    [
        ("--hidden 8 t.csv", (8,), "auto"),
        ("--hidden 8,4 t.csv", (8, 4), "auto"),
        ("--hidden t.csv", (), "auto"),
        ("--hidden 8 4 --dropout 0.5 0 t.csv", (8, 4), (0.5, 0)),
        ("--hidden 8 4 --dropout 0.1 2026", (8, 4), 0.1),
    ],
)
def test_flags_with_several_numbers_may_come_before_the_data(run, tickets, flags, hidden, dropout):
    Path("2026").mkdir()
    for name in ("t.csv", "2026/t.csv"):
        write_table(name, ["text", "label"], *tickets)
    assert run("train", *flags.split(), "-o", "m", "--holdout", 0, *FAST)[0] == 0
    model = fastmlp.load("m")
    assert (model.hidden_layer_sizes, model.dropout) == (hidden, dropout)


def test_text_stays_text_in_the_page_and_the_terminal(run, tickets):
    nasty = "<script>alert(1)</script>$x^\x1b[2J"
    labels = [nasty if n % 9 == 0 else label for n, label in enumerate(tickets[1])]
    write_table("t.csv", ["text", "label"], [f"{text} {nasty}" for text in tickets[0]], labels)
    out = (
        run("train", "t.csv", "-o", "m", "--report", "r.html", *FAST)[1]
        + run("predict", "m", "t.csv", "-k", 4)[1]
    )
    page = Path("r.html").read_text("utf-8")
    assert "\x1b" not in out + page
    assert "&lt;script&gt;" in page
    assert all(part in page for part in ("<svg", "Confusion matrix", "Most confident mistakes"))
    assert not any(part in page for part in ("<script", "src=", 'href="http'))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 2, 3, 4, 5], "Task: classify"),
        ([f"{n:03}" for n in range(100)], "Task: classify"),
        ([1, 2.5, 4], "Task: regress"),
        (range(200), "Task: regress"),
        (range(50), "--task classify or --task regress"),
        ([*range(99), "n/a"], "'n/a' is not a number"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_the_task_is_inferred_only_where_it_is_clear(run, tickets, labels, expected):
    write_table("t.csv", ["text", "label"], tickets[0], (list(labels) * 400)[:400])
    assert expected in "".join(run("train", "t.csv", "-o", "m", "--epochs", 1, "--holdout", 0)[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "t.csv", "-o", "t.csv"], "is one of the inputs"),
        (["train", "t.csv", "-o", "m", "--report", "m"], "is one of the inputs"),
        (["train", "t.csv", "-o", "no/m"], "No such folder"),
        (["train", "t.csv", "-o", "m", "--window", 3], "--window does not apply"),
        (["train", "t.csv", "-o", "m", "--label", "text"], "not clear"),
        (["train", "t.csv", "-o", "m", "--learning-rate", 1e9], "diverged"),
        (["predict", "t.csv"], "not a fastmlp model"),
    ],
)
def test_errors_are_one_line_and_lose_no_file(run, tickets, arguments, message):
    write_table("t.csv", ["text", "label"], *tickets)
    Path("m").write_text("earlier")
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert Path("m").read_text() == "earlier"


def test_predict_answers_each_line_of_a_pipe_as_it_comes(tmp_path, tickets):
    fastmlp.TextClassifier(max_iter=5, random_state=0).fit(*tickets).save(tmp_path / "m")
    command = [sys.executable, "-m", "fastmlp", "predict", tmp_path / "m"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        guard = threading.Timer(60, process.kill)
        guard.start()
        for text, label in (
            (b"refund my invoice\n", b"billing"),
            (b"the parcel\n", b"shipping"),
        ):
            os.write(process.stdin.fileno(), text)
            assert process.stdout.readline() == label + os.linesep.encode()
        guard.cancel()
        assert process.communicate()[0] == b""


def test_predict_answers_every_row(run, tickets):
    fastmlp.TextClassifier(max_iter=2).fit(*tickets).save("m")
    for content in (
        'text\nlost card\n""\nrate\n',
        "lost my card\nrate\nlink\n",
        "id,text\n1,a\n,\n3,b\n",
        "id,text\n1,a\n  \n2,b\n\t\n\n3,c\n",
        "id\ttext\n1\ta\n  \n\t\n3\tc\n",
    ):
        Path("new.csv").write_text(content)
        assert len(run("predict", "m", "new.csv")[1].splitlines()) == 3


def test_labels_as_other_tools_save_them(run, tickets):
    numbers = np.unique(tickets[1], return_inverse=True)[1]
    write_table("t.csv", ["text", "label"], tickets[0], np.eye(3, dtype=int)[numbers].tolist())
    assert as_json(run, "train", "t.csv", "-o", "m", *FAST)["scores"]["micro-F1"] > 0.95
    write_table("e.csv", ["text", "label"], tickets[0], numbers * 1.0)
    assert as_json(run, "evaluate", "m", "e.csv")["scores"]["micro-F1"] > 0.95
    write_table("e.csv", ["text", "label"], *tickets)
    assert "none of these labels" in run("evaluate", "m", "e.csv")[2]
