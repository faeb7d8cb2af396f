"""fastmlp.train, evaluate and predict_files, which the commands only call."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import fastmlp

FAST = {"workers": 1, "epochs": 5}


@pytest.fixture
def table(run, tickets):
    pd.DataFrame({"text": tickets[0], "label": tickets[1]}).to_csv("t.csv", index=False)
    return "t.csv"


def without_time(text):
    return text.rpartition("(")[0]


def test_train_gives_what_the_command_does(run, table):
    model, report = fastmlp.train(table, "m", **FAST)
    saved = Path("m").read_bytes()
    flags = ("train", table, "-o", "m", "--workers", 1, "--epochs", 5)
    assert without_time(run(*flags)[1]) == without_time(str(report))
    assert Path("m").read_bytes() == saved
    printed = json.loads(run(*flags, "--json")[1])
    assert printed | {"seconds": 0} == report.to_dict() | {"seconds": 0}
    assert report.score == report.accuracy == report.scores["accuracy"] > 0.9
    assert report.baselines["majority"]["accuracy"] < 0.5
    assert not hasattr(report, "r2")
    assert model.predict(["my parcel is delayed"]).tolist() == ["shipping"]


def test_train_needs_no_output_and_no_held_out_rows(table):
    model, report = fastmlp.train([table], holdout=0, max_iter=3, word_ngrams=(1, 1))
    assert (report.score, report.trained_on) == (None, 400)
    assert model.settings_["word_ngrams"] == (1, 1)
    assert "Trained on 400" in str(report)
    assert "not scored" in report.to_html()
    with pytest.raises(ValueError, match="window= or --window does not apply"):
        fastmlp.train(table, window=3)


def test_the_command_sets_the_ngrams(run, table):
    run("train", table, "-o", "m", "--word-ngrams", 1, 2, "--char-ngrams", 0, 0, "--epochs", 2)
    settings = fastmlp.load("m").settings_
    assert (settings["word_ngrams"], settings["char_ngrams"]) == ((1, 2), None)


def test_word_vectors_mean_the_same_to_the_command_and_the_class(run, table, tickets):
    fastmlp.Word2Vec(tickets[0], vector_size=8).wv.save_word2vec_format("v.bin", binary=True)
    run("train", table, "-o", "m", "--embeddings", "v.bin", "--holdout", 0, "--workers", 1)
    model = fastmlp.TextClassifier(embeddings="v.bin", random_state=0).fit_file(table)
    assert fastmlp.load("m").get_params() == model.get_params()


def test_evaluate_takes_a_model_in_any_form(run, table):
    model, _ = fastmlp.train(table, "m", **FAST)
    printed = run("evaluate", "m", table)[1]
    assert printed == f"{fastmlp.evaluate('m', table)}\n"
    for given in (model, model.predictor_, fastmlp.Predictor.load("m"), Path("m")):
        assert fastmlp.evaluate(given, table).accuracy == model.score(
            *fastmlp.io.read_labeled(table)
        )
    with pytest.raises(TypeError, match="must be a text model"):
        fastmlp.evaluate(fastmlp.MLPClassifier(), table)


def test_a_report_is_a_page_and_a_notebook_cell(table, tickets):
    pd.DataFrame({"text": tickets[0], "label": [f"<b>{y}" for y in tickets[1]]}).to_csv(table)
    report = fastmlp.train(table, **FAST)[1]
    report.save_html("r.html")
    for html in (Path("r.html").read_text("utf-8"), report._repr_html_()):
        assert "<svg" in html
        assert "&lt;b&gt;login" in html
        assert "<b>" not in html
    assert pickle.loads(pickle.dumps(report)) == report


def test_predict_files_writes_what_the_command_does(run, table):
    model, _ = fastmlp.train(table, "m", **FAST)
    result = fastmlp.predict_files(model, table, "a.csv", top_k=2)
    run("predict", "m", table, "-o", "b.csv", "-k", 2)
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert (result["rows"], len(result["columns"])) == (400, 4)
    with pytest.raises(ValueError, match="one of the inputs"):
        fastmlp.predict_files(model, table, table)


@pytest.mark.parametrize("several", [False, True])
def test_labels_match_the_same_way_everywhere(run, tickets, several):
    numbers = {"billing": [1], "login": [1, 3] if several else [2], "shipping": [4]}
    y = [numbers[label] for label in tickets[1]]
    cells = ["|".join(map(str, labels)) for labels in y]
    pd.DataFrame({"text": tickets[0], "label": cells}).to_csv("t.csv")
    y = y if several else [label for (label,) in y]
    model = fastmlp.TextClassifier(random_state=0, class_weight={4: 2})
    model.fit_file("t.csv", label_separator="|" if several else None)
    assert model.score(tickets[0], y) == fastmlp.evaluate(model, "t.csv").score > 0.95
    assert model.explain(tickets[0][0], 4) == model.explain(tickets[0][0], "4")
    assert model.choose_min_confidence(tickets[0], y, recall=0.9) > 0.3
    before = model.classes_.tolist()
    assert model.partial_fit(tickets[0], y).classes_.tolist() == before
    new = [[7]] if several else [7]
    assert model.partial_fit(["a new thing"], new).classes_.tolist() == [*before, "7"]


def test_composed_and_decomposed_labels_are_one_class(tickets):
    y = ["other" if own != "login" else ("é", "e\u0301")[n % 2] for n, own in enumerate(tickets[1])]
    model = fastmlp.TextClassifier(random_state=0).fit(tickets[0], y)
    assert model.classes_.tolist() == ["other", "é"]
    assert model.score(tickets[0], y) > 0.95


@pytest.mark.parametrize(
    "arguments",
    [
        {"holdout": 2},
        {"seed": -1},
        {"max_mb": 1e-9},
        {"min_confidence": 3},
        {"precision": 3},
        {"offsets": "utf-8"},
        {"window": 2},
    ],
    ids=str,
)
def test_errors_of_train_name_the_argument_and_the_flag(table, arguments):
    (name,) = arguments
    with pytest.raises(ValueError, match=f"{name}=.*--{name.replace('_', '-')}"):
        fastmlp.train(table, **arguments)


def test_errors_about_files_name_the_argument_and_the_flag(table):
    model, _ = fastmlp.train(table, holdout=0, **FAST)
    with pytest.raises(ValueError, match=r"output_format=.*--output-format"):
        fastmlp.predict_files(model, table, "answers.xyz")
    Path("lines.txt").write_text("text\nmy card is lost\n")
    with pytest.raises(ValueError, match=r"format='table'.*--format table"):
        fastmlp.predict_files(model, "lines.txt", "answers.csv")
    Path("n.csv").write_text("text,n\n" + "".join(f"row {n},{n % 50}\n" for n in range(500)))
    with pytest.raises(ValueError, match=r"task='regress'.*--task regress"):
        fastmlp.train("n.csv")
