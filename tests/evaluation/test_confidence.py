"""Abstaining: in Python, on the command line and in the report."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from fastmlp import Predictor, TextClassifier, TextRegressor

STRAYS = ["hello about today", "thanks again", "please help"]


@pytest.fixture(scope="module")
def hard(tickets):
    """Drop half of the tickets' words, so that some say nothing."""
    rng = np.random.default_rng(1)
    return [" ".join(rng.permutation(text.split())[:3]) for text in tickets[0]], tickets[1]


@pytest.fixture(scope="module")
def model(tickets):
    return TextClassifier(random_state=0).fit(*tickets)


def write_rows(name, texts, labels):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])


def test_unsure_labels_become_none(model, hard, tmp_path):
    model.save(tmp_path / "m")
    is_sure = model.predict_proba(hard[0]).max(axis=1) >= 0.9
    assert 0.2 < is_sure.mean() < 0.8
    expected = np.where(is_sure, model.predict(hard[0]).astype(object), None).tolist()
    for one in (model, Predictor.load(tmp_path / "m")):
        assert one.predict(hard[0], min_confidence=0.9).tolist() == expected


def test_unsure_labels_leave_a_list_or_a_matrix(tickets):
    texts = ["refund invoice", "thanks"]
    lists = TextClassifier(random_state=0).fit(tickets[0], [[label] for label in tickets[1]])
    assert lists.predict(texts, min_confidence=0.9) == [["billing"], []]
    marks = np.array(tickets[1])[:, None] == lists.classes_
    matrix = TextClassifier(random_state=0).fit(tickets[0], marks.astype(int))
    assert matrix.predict(texts, min_confidence=0.9).tolist() == [[1, 0, 0], [0, 0, 0]]
    assert 0 <= matrix.choose_min_confidence(tickets[0], marks.astype(int), coverage=0.5) < 1


@pytest.mark.parametrize("goal", [{"precision": 0.95}, {"recall": 0.5}, {"coverage": 0.6}], ids=str)
def test_the_chosen_minimum_just_meets_its_goal(model, hard, goal):
    texts, y = hard[0] + STRAYS, np.array(hard[1] + ["other", None, "other"], object)
    least = model.choose_min_confidence(texts, y.tolist(), **goal)
    found = model.predict(texts, min_confidence=least)
    given = np.array([label is not None for label in found])
    right = (given & (found == y)).sum()
    figures = {"precision": right / given.sum(), "recall": right / 400, "coverage": given.mean()}
    ((measure, wanted),) = goal.items()
    assert wanted <= figures[measure] < wanted + 0.02


def test_bad_goals_and_minimums(model, hard, tickets, tmp_path):
    for goal, message in (
        ({}, "give one of"),
        ({"precision": 0.9, "recall": 0.9}, "give one of"),
        ({"precision": 95}, "precision"),
        ({"recall": 1}, "the most is 0."),
    ):
        with pytest.raises(ValueError, match=message):
            model.choose_min_confidence(*hard, **goal)
    with pytest.raises(ValueError, match="none of these labels"):
        model.choose_min_confidence(STRAYS, [1, 2, 3], precision=0.9)
    with pytest.raises(ValueError, match="min_confidence"):
        model.predict(STRAYS, min_confidence=float("nan"))
    TextRegressor(max_iter=20).fit(tickets[0], list(map(len, tickets[1]))).save(tmp_path / "r")
    with pytest.raises(AttributeError, match="no min_confidence"):
        Predictor.load(tmp_path / "r").predict(STRAYS, min_confidence=0.5)


@pytest.mark.parametrize("with_table", [False, True])
def test_a_text_with_nothing_known_gets_the_prior(tickets, token_table, with_table):
    y = ["billing" if label == "billing" else "other" for label in tickets[1]]
    model = TextClassifier(embeddings=token_table if with_table else None, random_state=0)
    blanks, share = ["", " \n", "ЖЩ ЮЯ", "😀"], y.count("billing") / len(y)
    model.fit(tickets[0], y)
    np.testing.assert_allclose(model.predict_proba(blanks)[:, 0], share, atol=0.01)
    np.testing.assert_allclose(model.compress(0.015).predict_proba(blanks)[:, 0], share, atol=0.01)


def test_the_commands(run, model, hard):
    model.save("m")
    write_rows("e.csv", hard[0] + STRAYS, hard[1] + ["oos"] * 3)
    result = json.loads(run("evaluate", "m", "e.csv", "--precision", 0.95, "--json")[1])
    chosen = result["confidence"]["chosen"]
    assert chosen["precision"] >= 0.95
    caught = model.predict_proba(STRAYS).max(axis=1) < chosen["min_confidence"]
    assert (result["out_of_scope_rows"], chosen["out_of_scope_caught"]) == (
        3,
        pytest.approx(caught.mean()),
    )
    assert [row["f1"] for row in result["classes"] if row["label"] == "oos"] == [0]
    least = chosen["min_confidence"]
    assert "out of scope" in run("evaluate", "m", "e.csv", "--min-confidence", least)[1]

    expected = [label or "" for label in model.predict(hard[0] + STRAYS, min_confidence=least)]
    assert run("predict", "m", "e.csv", "--min-confidence", least)[1].splitlines() == expected
    assert run("predict", "m", "e.csv", "--min-confidence", least, "-o", "a.csv")[0] == 0
    with open("a.csv", encoding="utf-8-sig") as file:
        assert [row["predicted_label"] for row in csv.DictReader(file)] == expected


def test_the_report_draws_confidence_and_points_to_class_weight(run, hard):
    labels = ["<rare>" if n % 40 == 0 else label for n, label in enumerate(hard[1])]
    write_rows("t.csv", hard[0], labels)
    arguments = ["t.csv", "-o", "m", "--test", "t.csv", "--workers", 1, "--report", "r.html"]
    status, out, _ = run("train", *arguments)
    page = Path("r.html").read_text("utf-8")
    assert status == 0
    assert "class_weight" in out
    assert "<rare>" not in page
    assert out.index("<rare>") < out.index("billing")
    for part in ("Reliability", "overage", "Precision", "class_weight"):
        assert part in page
