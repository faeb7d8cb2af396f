"""Labels and amounts as people and annotation tools write them."""

import json

import pandas as pd
import pytest

from fastmlp import TextClassifier
from fastmlp.io import read_labeled


@pytest.fixture
def column(run):
    def column(*labels, texts=None):
        texts = texts or [f"this is the text number {n}" for n in range(len(labels))]
        pd.DataFrame({"text": texts, "label": labels}).to_csv("t.csv", index=False)
        return "t.csv"

    return column


@pytest.fixture
def json_lines(write):
    return lambda rows: write("".join(json.dumps(row) + "\n" for row in rows), "t.jsonl")


@pytest.mark.parametrize(
    "cell",
    ["[a, b]", "{a,b}", "['a', 'b']", '["a","b"]', '{"choices": ["a", "b"]}', "{'a': 1, 'b': 1}"],
)
def test_a_list_among_single_labels(column, cell):
    assert read_labeled(column("a", "b", cell))[1] == [["a"], ["b"], ["a", "b"]]


@pytest.mark.parametrize("mark", ["#", "|", ";", ",", "+", "/", " ", "&"])
def test_joined_labels_need_a_separator(column, mark):
    path = column("a", "b", f"a{mark}b")
    with pytest.raises(ValueError, match=r"line 4: .*label_separator="):
        read_labeled(path)
    assert read_labeled(path, label_separator=mark)[1][2] == ["a", "b"]
    assert read_labeled(path, label_separator="")[1][2] == f"a{mark}b"


@pytest.mark.parametrize(
    "labels",
    [
        ["C", "C#", "C++"],
        ["[bug]", "[idea]"],
        ["(0, 10]", "(10, 20]"],
        ["es", "ar", "es-ar"],
        ["web", "design", "web design", "real estate", "fine art"],
    ],
)
def test_marks_that_are_part_of_a_name(column, labels):
    assert read_labeled(column(*labels))[1] == labels


def test_spellings_of_one_class(column):
    assert read_labeled(column("cafe\u0301", "café", "tea"))[1] == ["café", "café", "tea"]
    assert read_labeled(column("1", "1.0", "2.0"))[1] == ["1", "1", "2.0"]
    assert read_labeled(column("é|a", "e\u0301"), label_separator="|")[1] == [["é", "a"], ["é"]]
    with pytest.raises(ValueError, match=r"line 4: .*'Spam' .* only in case"):
        read_labeled(column("spam", "ham", "Spam"))
    assert read_labeled("t.csv", label_separator="")[1] == ["spam", "ham", "Spam"]


@pytest.mark.parametrize(
    "labels",
    [
        ["9.99", "12.50", "n/a", "3.10"],
        ["1", "2", "-", "3"],
        ["$5", "$6", "on request", "$7"],
        ["1", "2", "x", *map(str, range(3, 40))],
    ],
)
def test_a_bad_cell_among_amounts_is_no_class(run, column, labels):
    status, _, errors = run("train", column(*labels), "-o", "m")
    assert status == 1
    assert "line 4" in errors
    assert "--task classify" in errors


def test_amounts_with_units_are_no_classes(run, column):
    assert "line 2" in run("train", column(*(f"{n} kg" for n in range(40))), "-o", "m")[2]
    assert "--label-separator" in run("train", column("1", "3", "1,3", "2"), "-o", "m")[2]


def test_percentages_and_points(column):
    assert read_labeled(column("12.5%", "7 %", "0"), numeric=True)[1] == [12.5, 7, 0]
    assert read_labeled(column("1.250", "0.125"), numeric=True)[1] == [1.25, 0.125]
    assert read_labeled(column("1.125", "2"), numeric=True)[1] == [1.125, 2]
    assert read_labeled(column("1.250 €", "9,50 €"), numeric=True)[1] == [1250, 9.5]
    for labels in (["950 €", "1.250 €"], ["950", "1.255"], ["80", "12.500"], ["12%", "0.3"]):
        with pytest.raises(ValueError, match="line 3"):
            read_labeled(column(*labels), numeric=True)


@pytest.mark.parametrize(
    ("texts", "line"),
    [
        (["a", "b", "c", "d", "Total"], 6),
        (["a", "b", "c", "d", "Gesamt"], 6),
        (["a", "b", "c", "d", ""], 6),
        (["a", "b", "c", "d", "Subtotal", "e"], 6),
    ],
)
def test_totals_are_not_data(column, texts, line):
    path = column(*[1.5, 2, 2, 4, 9.5, 3][: len(texts)], texts=texts)
    with pytest.raises(ValueError, match=f"line {line}: this row is a total"):
        read_labeled(path, numeric=True)


def test_total_may_be_a_rated_word(column):
    path = column(7.5, 5.1, 2.0, texts=["joy", "total", "war"])
    assert read_labeled(path, numeric=True)[1] == [7.5, 5.1, 2.0]


def test_spacy_categories(json_lines):
    rows = [{"text": "x", "cats": {"a": 1, "b": 0}}, {"text": "y", "cats": {"a": 0.0, "b": 1.0}}]
    assert read_labeled(json_lines(rows))[1] == ["a", "b"]
    pairs = [[row["text"], {"cats": row["cats"], "id": 1}] for row in rows]
    pairs.append(["z", {"cats": {"a": False, "b": False}}])
    assert read_labeled(json_lines(pairs))[1] == [["a"], ["b"], []]
    with pytest.raises(ValueError, match=r"line 1: .*0 or 1"):
        read_labeled(json_lines([{"text": "x", "cats": {"a": 0.4}}]))


def test_label_studio_choices(run, write, tickets):
    def annotation(*choices, **flags):
        result = {"from_name": "topic", "type": "choices", "value": {"choices": list(choices)}}
        return {"id": 1, "result": [result], **flags}

    annotations = [[annotation(label)] for label in tickets[1]]
    annotations[0] = [annotation(tickets[1][0], ground_truth=True), annotation("other")]
    annotations[1:3] = [], [annotation("other", was_cancelled=True)]
    tasks = [
        {"id": n, "data": {"text": text}, "annotations": own, "project": 1}
        for n, (text, own) in enumerate(zip(tickets[0], annotations, strict=True))
    ]
    path = write(json.dumps(tasks), "t.json")
    with pytest.warns(UserWarning, match="2 rows"):
        assert read_labeled(path) == tuple(own[:1] + own[3:] for own in tickets)
    path = write(json.dumps(tasks[3:]), "t.json")
    assert "397 texts, 3 labels" in run("train", path, "-o", "m", "--epochs", 2)[1]
    flat = 'annotation_id,annotator,text,topic\n1,1,x y,a\n,,to do,\n2,1,z,"{""choices"": [""b""]}"'
    with pytest.warns(UserWarning, match="1 rows"):
        assert read_labeled(write(flat)) == (["x y", "z"], ["a", "b"])


def test_prodigy_verdicts(json_lines, tickets):
    rows = [
        {"text": text, "label": "LOGIN", "answer": "accept" if label == "login" else "reject"}
        for text, label in zip(*tickets, strict=True)
    ]
    truth = [["LOGIN"] * (label == "login") for label in tickets[1]]
    assert read_labeled(json_lines(rows)) == (tickets[0], truth)
    model = TextClassifier(random_state=0).fit_file(json_lines(rows))
    assert model.score(tickets[0], truth) > 0.95
    choices = [{"text": "x", "accept": [own], "answer": "accept", "options": []} for own in "ab"]
    assert read_labeled(json_lines(choices))[1] == ["a", "b"]


@pytest.mark.parametrize("name", ["t.csv", "t.txt", "t.jsonl"])
def test_a_few_bad_bytes_can_be_replaced(run, write, tickets, name):
    row = {
        "t.csv": "{0}# é,{1}",
        "t.txt": "__label__{1} {0}# é",
        "t.jsonl": '{{"text": "{0}# é", "label": "{1}"}}',
    }[name]
    lines = ["text,label"] * (name == "t.csv") + list(map(row.format, *tickets))
    path = write("\n".join(lines).encode().replace(b"#", b"\xff"), name)
    assert "--errors" in run("train", path, "-o", "m")[2]
    assert read_labeled(path, errors="ignore")[0] == [f"{text} é" for text in tickets[0]]
    assert run("train", path, "-o", "m", "--errors", "replace", "--epochs", 2)[0] == 0


@pytest.mark.parametrize("prefix", ["__class__", "#", "LABEL"])
def test_evaluate_follows_a_fasttext_models_own_prefix(run, write, tickets, prefix):
    fasttext = pytest.importorskip("fasttext")
    lines = (f"{prefix}{label} {text}\n" for text, label in zip(*tickets, strict=True))
    path = str(write("".join(lines), "t.txt"))
    model = fasttext.train_supervised(path, label=prefix, dim=8, epoch=30, thread=12, verbose=0)
    model.save_model("m.bin")
    result = json.loads(run("evaluate", "m.bin", path, "--json")[1])
    assert result["scores"]["accuracy"] == pytest.approx(model.test(path)[1])


def test_commas_in_prices_group_thousands_only_in_currencies_with_a_decimal_point(column):
    assert read_labeled(column("$950", "$1,250"), numeric=True)[1] == [950, 1250]
    assert read_labeled(column("£12,000", "£7"), numeric=True)[1] == [12000, 7]
    assert read_labeled(column("$9,50", "$1,25"), numeric=True)[1] == [9.5, 1.25]
    with pytest.raises(ValueError, match=r"line 3: .* could be 1250 or 1\.25"):
        read_labeled(column("950 €", "1,250 €"), numeric=True)


@pytest.mark.parametrize("mark", "|#;")
def test_joined_labels_that_never_occur_alone_are_doubted(column, mark):
    cells = [mark.join(parts) for parts in ("ab", "bc", "ac")]
    with pytest.raises(ValueError, match=r"line 3: .*label_separator="):
        read_labeled(column(*cells))
    names = [f"food{mark}price", f"food{mark}general", f"other{mark}other", "general"]
    assert read_labeled(column(*names))[1] == names


def test_a_last_row_that_sums_the_others_is_a_total_under_any_heading(column):
    texts = ["a flat", "a house", "a barn", "a shed", "All the buildings taken together"]
    with pytest.raises(ValueError, match="line 6: this row is a total"):
        read_labeled(column("10.5", "20", "30", "4", "64.5", texts=texts), numeric=True)
