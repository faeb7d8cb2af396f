"""Annotated spans, and the tagger's tokenizer."""

import json
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmlp
from fastmlp import WindowTagger
from fastmlp.io import read_spans
from tests.support.paths import SAVED

ROWS = [
    ("Ada's in London/Paris.", [(0, 3, "PER"), (9, 15, "LOC"), (16, 21, "LOC")]),
    ("No one", []),
]
TOKENS = [["Ada", "'s", "in", "London", "/", "Paris", "."], ["No", "one"]]
TAGS = [["B-PER", "O", "O", "B-LOC", "O", "B-LOC", "O"], ["O", "O"]]


def named(spans, start="start", end="end"):
    return [{start: a, end: b, "label": label} for a, b, label in spans]


def studio(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def task(text, spans):
    results = [{"type": "labels", "value": value} for value in studio(text, spans)]
    others = [{"type": "choices", "value": {"choices": ["x"]}}, {"from_id": "a", "to_id": "b"}]
    guess = [{"result": [{"value": studio(text, [(0, 2, "X")])[0]}]}]
    work = [{"result": results + others, "was_cancelled": False}]
    return {"id": 1, "data": {"text": text}, "annotations": work, "predictions": guess}


EXPORTS = {
    "spaCy pairs": lambda text, spans: [text, {"entities": spans}],
    "spaCy Doc": lambda text, spans: {
        "text": text,
        "ents": named(spans),
        "tokens": [{"id": 0, "start": 0, "end": 2}],
    },
    "spaCy groups": lambda text, spans: {"text": text, "spans": {"sc": named(spans)}},
    "Prodigy": lambda text, spans: (
        {"text": text, "answer": "accept", "tokens": [{"text": "x", "start": 0, "end": 1}]}
        | ({"spans": named(spans)} if spans else {})
    ),
    "doccano": lambda text, spans: {"id": 1, "text": text, "label": spans, "Comments": []},
    "doccano, older": lambda text, spans: {"id": 1, "data": text, "label": spans},
    "doccano, relations": lambda text, spans: {
        "text": text,
        "entities": named(spans, "start_offset", "end_offset"),
        "relations": [],
    },
    "Label Studio": task,
    "Label Studio, short": lambda text, spans: {"text": text, "id": 2, "ner": studio(text, spans)},
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_tools_export(write, tool):
    rows = [EXPORTS[tool](*row) for row in ROWS]
    for content in ("\n".join(map(json.dumps, rows)), json.dumps(rows, indent=1)):
        assert read_spans(write(content, "t.json")) == (TOKENS, TAGS)


def test_lists_of_tokens_and_tags(tmp_path):
    other = [["X"] * len(own) for own in TOKENS]
    frame = pd.DataFrame({"id": [1, 2], "tokens": TOKENS, "pos_tags": other, "ner_tags": TAGS})
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    for path in tmp_path.iterdir():
        assert read_spans(path) == (TOKENS, TAGS)
        assert read_spans(path, label="pos_tags") == (TOKENS, other)


def test_spans_that_do_not_fit_are_counted(write):
    spans = [(0, 7, "A"), (0, 3, "B"), (4, 11, "C"), (8, 10, "D"), (14, 16, "E"), (0, 7, "A")]
    rows = [{"text": "one two three  x", "spans": spans}, {"text": "no", "answer": "reject"}]
    with pytest.warns(UserWarning, match="first") as caught:
        assert read_spans(write("\n".join(map(json.dumps, rows))))[1] == [
            ["B-A", "I-A", "B-D", "B-E"]
        ]
    said = sorted(str(warning.message) for warning in caught)
    assert [own[:14] for own in said] == ["1 spans cut a ", "1 texts were r", "2 spans overla"]
    assert "line 1, 'th' in 'three'" in said[0]


def test_offsets_that_count_an_emoji_twice(write):
    row = {
        "text": "😀😀 in Rome",
        "label": [{"start": 8, "end": 12, "text": "Rome", "labels": ["L"]}],
    }
    assert read_spans(write(json.dumps([row]))) == (
        [["😀", "😀", "in", "Rome"]],
        [["O"] * 3 + ["B-L"]],
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "abc", "spans": [[0, 9, "A"]]}, "line 2: .* not within the text's 3"),
        ({"text": "abc", "spans": [[2, 1, "A"]]}, "line 2: .* not within"),
        ({"text": "abc", "spans": [{"start": 0, "end": 1}]}, "line 2: .* has no label"),
        ({"text": "abc", "spans": "A"}, "line 2: 'A' is not a span"),
        ({"text": None, "spans": []}, "line 2: 'text' is None"),
    ],
)
def test_a_bad_span_is_placed(write, row, message):
    with pytest.raises(ValueError, match=message):
        read_spans(write('{"text": "a", "spans": [[0, 1, "A"]]}\n' + json.dumps(row)))


@pytest.fixture(scope="module")
def annotated(tagged):
    rows = []
    for tokens, tags in zip(*tagged, strict=True):
        text, spans = "", []
        for token, tag in zip(tokens, tags, strict=True):
            start = len(text := text + " " * token.isalpha())
            text += token
            if tag != "O":
                spans.append((spans.pop()[0] if tag[0] == "I" else start, len(text), tag[2:]))
        rows.append((text, spans))
    return rows


def test_fit_takes_raw_text(annotated, tmp_path):
    texts, spans = zip(*annotated, strict=True)
    model = WindowTagger(random_state=0, max_iter=8).fit(texts, spans)
    assert model.score(texts, spans) > 0.95
    found = [model.extract(text) for text in texts]
    assert model.score(texts, found) == 1
    pairs = [(text, {"entities": own}) for text, own in annotated]
    assert WindowTagger(random_state=0, max_iter=8).fit(pairs).extract(texts[0]) == found[0]
    model.save(tmp_path / "m")
    text = "Lee's $5 well-known A/B test. See http://a.b/c-d on 1/2."
    expected = "Lee 's $ 5 well - known A / B test . See http://a.b/c-d on 1/2 ."
    for own in (model, fastmlp.Predictor.load(tmp_path / "m"), WindowTagger()):
        assert [token.text for part in own.tokenize(text) for token in part] == expected.split()


def test_a_span_may_hold_a_full_stop():
    texts = [f"we met J. {name} today. Then we left." for name in ("Ames", "Bell", "Cole")] * 9
    model = WindowTagger(random_state=0).fit(texts, [[(7, 14, "PER")]] * 27)
    assert [span.text for span in model.extract(texts[0])] == ["J. Ames"]


def test_new_models_split_at_a_slash_and_saved_ones_do_not():
    model = WindowTagger(max_iter=1).fit([["Mr.", "AC/DC", "e-mail"]], [["A", "B", "A"]])
    found = [token.text for token in model.tokenize("Mr. London/Paris, AC/DC. x-ray")[0]]
    assert found == ["Mr.", "London", "/", "Paris", ",", "AC/DC", ".", "x-ray"]
    old = fastmlp.load(SAVED / "windowtagger-1.model")
    assert old.tokenize("London/Paris") == [[("London/Paris", 0, 12)]]


@given(st.lists(st.sampled_from([*"aS1 .,'’-/$(猫\u0301:", "N'T", "://", "!" * 70]), max_size=12))
def test_the_standard_tokens_are_not_cut_again(pieces):
    """That is how a tagger knows that its data were cut in the standard way."""
    tokenize = WindowTagger().tokenize
    for token in (token for sentence in tokenize("".join(pieces)) for token in sentence):
        assert tokenize(token.text) == [[(token.text, 0, len(token.text))]]


def test_the_commands_take_spans_and_token_lists(run, write, annotated, tagged):
    write("\n".join(json.dumps({"text": text, "label": own}) for text, own in annotated), "s.jsonl")
    rows = ({"text": " ".join(a), "tokens": a, "tags": b} for a, b in zip(*tagged, strict=True))
    write("\n".join(map(json.dumps, rows)), "t.jsonl")
    for name, other in (("s.jsonl", "t.jsonl"), ("t.jsonl", "s.jsonl")):
        assert "Task: tag" in run("train", name, "-o", "m", "--epochs", 8, "--no-refit")[1]
        assert json.loads(run("evaluate", "m", other, "--json")[1])["scores"]["span F1"] > 0.9
    first = json.loads(run("predict", "m", "t.jsonl", "--json")[1].partition("\n")[0])
    assert first == {"tokens": tagged[0][0], "tags": tagged[1][0]}


def test_rows_with_a_label_and_entities_are_classified(run, write, tickets):
    rows = (
        {"text": a, "label": b, "entities": [[0, 2, "X"]]} for a, b in zip(*tickets, strict=True)
    )
    write("\n".join(map(json.dumps, rows)), "t.jsonl")
    assert "Task: classify" in run("train", "t.jsonl", "-o", "m", "--epochs", 5)[1]


def test_a_tagger_answers_the_files_that_it_learns_from(run, write, annotated, tagged):
    write(json.dumps([task(*row) for row in annotated]), "s.json")
    pd.DataFrame({"tokens": tagged[0], "tags": tagged[1]}).to_csv("t.csv")
    run("train", "s.json", "-o", "m", "--epochs", 8, "--no-refit")
    assert "Wrote 300 rows to o.csv, with spans" in run("predict", "m", "s.json", "-o", "o.csv")[1]
    assert "with predicted_tags" in run("predict", "m", "t.csv", "-o", "o.csv")[1]
    write('{"tokens": ["a", "b"], "ner_tags": [0, 1]}', "n.jsonl")
    with pytest.warns(UserWarning, match="tags are numbers"):
        read_spans("n.jsonl")
    with warnings.catch_warnings(action="ignore"):
        assert "none of these" in run("evaluate", "m", "n.jsonl")[2]
        numbers = [[int(tag != "O") for tag in own] for own in tagged[1]]
        pd.DataFrame({"tokens": tagged[0], "tags": numbers}).to_parquet("n.parquet")
        result = json.loads(run("train", "n.parquet", "-o", "m", "--epochs", 8, "--json")[1])
    assert result["scores"]["accuracy"] > 0.9 > result["baselines"]["majority"]["accuracy"] > 0.4


def test_work_still_to_do_is_left_out(write):
    rows = [{"text": "a", "label": [[0, 1, "X"]], "annotation_id": 1}, {"annotation_id": ""}, None]
    with pytest.warns(UserWarning, match="2 texts were rejected or not annotated"):
        assert read_spans(write(json.dumps(rows))) == ([["a"]], [["B-X"]])
