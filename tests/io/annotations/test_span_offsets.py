"""The unit of spans' offsets, quotes, the shapes of spans, and Label Studio's annotations."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmlp
from fastmlp import WindowTagger
from fastmlp.io import read_spans
from fastmlp.io._annotations.offsets import UNITS, character_offsets
from fastmlp.io._annotations.tagged_rows import TaggedRows, has_later_spans
from fastmlp.io._files.source import Layout, Source
from fastmlp.io._tables.opening import open_table

AMBIGUOUS = {"text": "😀😀😀😀 Ann met Bob", "label": [[9, 12, "PER"]]}
TEXTS = [
    ("😀😀😀😀 Ann met Bob", "Ann"),
    ("so 🎉 we saw Carol", "Carol"),
    ("Très bien,\r\nsaid 👍🏽\r\nZoë Day to us", "Zoë Day"),
    ("plain Dan", "Dan"),
]


def length(text, unit):
    text = text.replace("\r\n", "\n") if unit.endswith("-lf") else text
    if unit.startswith("characters"):
        return len(text)
    return len(text.encode()) if "8" in unit else len(text.encode("utf-16-le")) // 2


def span(text, name, unit):
    start = text.index(name)
    return [length(text[:start], unit), length(text[: start + len(name)], unit), "PER"]


def tagged_words(sentences, tags):
    return [
        " ".join(word for word, tag in zip(*pair, strict=True) if tag != "O")
        for pair in zip(sentences, tags, strict=True)
    ]


@pytest.fixture
def words(write):
    def words(rows, **options):
        path = write("\n".join(map(json.dumps, rows)), "rows.jsonl")
        return tagged_words(*read_spans(path, **options))

    return words


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("n_before", [0, 300])
def test_the_unit_is_chosen_for_the_file(words, unit, n_before):
    pairs = [TEXTS[-1]] * n_before + TEXTS
    rows = [{"text": text, "label": [span(text, name, unit)]} for text, name in pairs]
    assert words(rows) == words(rows, offsets=unit) == [name for _, name in pairs]


@given(st.text("a é猫😀\r\n\ud800", max_size=12), st.sampled_from(UNITS))
def test_every_boundary_is_converted_and_nothing_else(text, unit):
    counted = text.replace("\ud800", "猫")  # It is as long in every unit, and can be encoded.
    expected = {
        length(counted[:n], unit): n
        for n in range(len(text) + 1)
        if not (unit.endswith("-lf") and n and text[n - 1 : n + 1] == "\r\n")
    }
    assert character_offsets(text, range(-2, 60), unit) == expected


def test_two_units_that_fit_equally_need_the_option(words):
    with pytest.raises(ValueError, match=r"line 1: .* 'met' .* 'Ann' .* offsets= or --offsets"):
        words([{"text": AMBIGUOUS["text"], "entities": AMBIGUOUS["label"]}])
    assert words([AMBIGUOUS]) == ["Ann"]  # It has doccano's form, whose unit is known.
    assert words([AMBIGUOUS], offsets="utf-16") == ["Ann"]
    assert words([AMBIGUOUS], offsets="characters") == ["met"]
    with pytest.raises(ValueError, match="offsets must be one of"):
        words([AMBIGUOUS], offsets="bytes")


def test_a_file_that_mixes_units_is_refused(words):
    text, name = "🎉🎉 we saw Al there", "Al"
    rows = [{"text": text, "label": [span(text, name, unit)]} for unit in UNITS[:2]] * 20
    with pytest.raises(ValueError, match="offsets="):
        words(rows)


def test_other_scripts_need_no_option(words):
    rows = [
        {"text": "张三丰在北京\n工作", "label": [[0, 3, "PER"]]},
        {"text": "他去了上海", "label": [[3, 5, "LOC"]]},
        {"text": "Анна в Москве 😀", "label": [[7, 13, "LOC"]]},
    ]
    assert words(rows) == ["张 三 丰", "上 海", "Москве"]


def test_a_span_past_the_end_does_not_turn_into_bytes(words):
    with pytest.raises(ValueError, match="line 1"):
        words([{"text": "Анна в Москве", "label": [[2, 18, "LOC"]]}])


def test_offsets_of_tokens_are_refused(words):
    with pytest.raises(ValueError, match="must not count tokens"):
        words([{"text": "Yesterday we met Ann", "label": [[3, 4, "PER"]]}] * 12)


def test_in_a_program_offsets_are_indices_unless_they_do_not_fit():
    texts, names = zip(*TEXTS * 10, strict=True)
    spans = [[span(text, name, "utf-16")] for text, name in TEXTS * 10]
    model = WindowTagger(random_state=0, max_iter=30).fit(texts, spans)
    assert tuple(model.extract(text)[0].text for text in texts) == names
    assert model.score([AMBIGUOUS["text"]], [[(5, 8, "PER")]]) == 1
    assert model.score([AMBIGUOUS["text"]], [[(9, 12, "PER")]]) == 0


def quoting(text, start, end, quoted):
    return {"text": text, "spans": [{"start": start, "end": end, "text": quoted, "label": "X"}]}


def test_a_quote_tells_the_unit(words):
    assert words([quoting("a\r\nb\r\nc\r\nd\r\nAnn met Bob", 12, 15, "met")]) == ["met"]
    assert words([quoting(AMBIGUOUS["text"], 9, 12, "Ann")]) == ["Ann"]
    assert words([quoting("Ann\nLee left", 0, 7, "Ann\\nLee")]) == ["Ann \n Lee"]


@pytest.mark.parametrize(
    ("row", "expected", "warning"),
    [
        (quoting("Ann met Bob", 4, 7, "Bob"), "Bob", "1 spans were moved"),
        (quoting("Ann met Bob", 40, 43, "Bob"), "Bob", "1 spans were moved"),
        (quoting("we Anna and Ann", 0, 2, "Ann"), "Ann", "1 spans were moved"),
        (quoting("Ann met Ann", 9, 12, "Ann"), "Ann", "1 spans were moved"),
        (quoting("Ann met Ann", 4, 7, "Ann"), "", "1 spans quote .* left out"),
        (quoting("Ann met Bob", 4, 7, "Eve"), "", "1 spans quote .* left out"),
    ],
)
def test_a_span_away_from_its_quote_never_tags_other_words(words, row, expected, warning):
    with pytest.warns(UserWarning, match=warning):
        assert words([row]) == [expected]


@pytest.mark.parametrize(
    "shape",
    [
        {"name": "Ann", "span": [3, 6], "type": "PER"},
        {"name": "Ann Smith", "offsets": [[3, 6]], "type": "PER"},
        {"BeginOffset": 3, "EndOffset": 6, "Type": "PER", "Text": "Ann"},
        {"offset": 3, "length": 3, "category": "PER"},
        {"start": 3, "end": 6, "entity_group": "PER", "word": "ann"},
        {"start_char": 3.0, "end_char": 6.0, "label_": "PER"},
        {"begin": 3, "end": 6, "tag": "PER"},
    ],
)
def test_shapes_of_spans(words, shape):
    assert words([{"text": "Hi Ann", "mentions": [shape]}] * 2) == ["Ann"] * 2


@pytest.mark.parametrize("shape", [{"from": 3, "to": 6, "label": "PER"}, ["PER", 3, 6]])
@pytest.mark.parametrize("options", [{}, {"label": "entities"}])
def test_an_unknown_shape_is_told_the_keys(words, shape, options):
    with pytest.raises(ValueError, match="'start' and 'end'"):
        words([{"id": "a", "line": "Hi Ann", "entities": [shape]}] * 2, text="line", **options)


def test_a_lack_of_spans_is_reported_before_an_unclear_text(words):
    with pytest.raises(ValueError, match="'start' and 'end'"):
        words([{"a": "one", "b": "two"}] * 2)


def work(start=None, **flags):
    value = {"start": start, "end": (start or 0) + 3, "labels": ["PER"]}
    return {"result": [] if start is None else [{"value": value}], **flags}


def task(*annotations, key="annotations"):
    return {"data": {"body": "Ann met Bob"}, key: list(annotations), "predictions": [work(4)]}


@pytest.mark.parametrize("key", ["annotations", "completions"])
@pytest.mark.parametrize("n_before", [0, 250])
def test_tasks_without_submitted_work_are_left_out(words, key, n_before):
    rows = [task(key=key)] * n_before + [
        task(work(was_cancelled=True), key=key),
        task(work(4, skipped=True), key=key),
        {"data": {"body": "not begun"}},
        task(work(), key=key),
        task(work(0), work(4, was_cancelled=True), key=key),
        task(work(8, ground_truth=True), work(4, ground_truth=False), key=key),
        task(work(4, ground_truth=True, was_cancelled=True), work(0), key=key),
    ]
    with pytest.warns(UserWarning, match=f"^{n_before + 3} texts were rejected"):
        assert words(rows) == ["", "Ann", "Bob", "Ann"]


def test_spans_are_found_under_a_key_that_comes_late(words):
    rows = [{"text": "no one"}] * 250 + [{"text": "Ann", "ner": [[0, 3, "PER"]]}]
    assert words([*rows, {"text": "Bob", "entities": [[0, 3, "PER"]]}])[-3:] == ["", "Ann", "Bob"]


@pytest.mark.parametrize(
    "row",
    [
        task({"result": [{"type": "choices", "value": {"choices": ["a"]}}]}),
        {"text": "a b", "cats": {"a": 1, "b": 0}, "ents": []},
        {"text": "a b", "label": "a", "answer": "reject", "spans": [[0, 1, "a"]]},
        {"text": "a b", "accept": ["a"], "options": [{"id": "a"}], "answer": "accept"},
    ],
)
def test_labels_of_whole_texts_are_not_for_a_tagger(write, row):
    source = Source(write("\n".join([json.dumps(row)] * 3), "t.jsonl"), Layout())
    assert not TaggedRows(open_table(source), None, None).looks_tagged


def test_folders_globs_and_bad_bytes(write, tmp_path):
    write('{"text": "Ann", "label": [[0, 3, "PER"]]}', "set/a.jsonl")
    write(b'{"text": "\xff Bob", "label": [[2, 5, "PER"]]}', "set/b.jsonl")
    write("", "set/_SUCCESS")
    for path in (tmp_path / "set", tmp_path / "set/*.jsonl"):
        assert tagged_words(*read_spans(path, errors="replace")) == ["Ann", "Bob"]
    with pytest.raises(ValueError, match=r"b\.jsonl, line 1"):
        read_spans(tmp_path / "set")
    write("", "set/test.jsonl")
    with pytest.raises(ValueError, match="several splits"):
        read_spans(tmp_path / "set")


@pytest.mark.parametrize("empty", [task(), task(work()), {"text": "no one", "label": []}])
def test_a_shard_may_have_no_spans_but_not_all_of_them(write, tmp_path, empty, recwarn):
    write(json.dumps([empty] * 2), "set/a.json")
    with pytest.raises(ValueError, match="nor spans"):
        read_spans(tmp_path / "set")
    write(json.dumps([task(work(0))]), "set/b.json")
    assert tagged_words(*read_spans(tmp_path / "set"))[-1] == "Ann"


@pytest.mark.parametrize(
    ("last", "expected"),
    [(work(0), True), ({"result": [{"value": {"choices": ["a"]}}]}, False)],
)
def test_the_first_label_tells_the_task_however_late_it_comes(write, last, expected):
    path = write(json.dumps([task(), task(work(4, was_cancelled=True))] * 150 + [task(last)]))
    assert TaggedRows(open_table(Source(path, Layout())), None, None).is_undecided
    assert has_later_spans(open_table(Source(path, Layout()))) == expected


@pytest.mark.parametrize(
    "row",
    [
        {"id": 1, "data": "Ann met Bob", "label": [[0, 3, "PER"]]},
        {"entities": [{"name": "Ann", "span": [0, 3], "type": "PER"}], "content": "Ann met Bob"},
        task(work(0)),
    ],
)
def test_a_file_of_one_row(write, row):
    for content in (json.dumps(row), json.dumps(row, indent=1)):
        assert tagged_words(*read_spans(write(content, "t.json"))) == ["Ann"]


@pytest.mark.parametrize("unit", ["characters", "utf-16-lf"])
def test_line_breaks_in_the_cells_of_a_csv_file(tmp_path, unit):
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as file:
        rows = [(text, json.dumps([span(text, name, unit)])) for text, name in TEXTS]
        csv.writer(file).writerows([("text", "label"), *rows, (), ("", ""), ("text", "label")])
    assert tagged_words(*read_spans(tmp_path / "t.csv")) == [name for _, name in TEXTS]


def test_the_command_takes_the_unit(run, write):
    rows = [{"text": f"{AMBIGUOUS['text']} {n}", "spans": AMBIGUOUS["label"]} for n in range(30)]
    write("\n".join(map(json.dumps, rows)), "t.jsonl")
    assert "--offsets" in run("train", "t.jsonl", "-o", "m")[2]
    assert run("train", "t.jsonl", "-o", "m", "--offsets", "utf-16", "--no-refit")[0] == 0
    assert [span.text for span in fastmlp.load("m").extract(rows[0]["text"])] == ["Ann"]


@pytest.mark.filterwarnings("ignore:.*not annotated")
def test_the_command_finds_spans_after_many_unannotated_tasks(run, write):
    done = [task(work(0)) | {"data": {"body": f"Ann met {n}"}} for n in range(30)]
    write(json.dumps([task()] * 250 + done), "t.json")
    assert "Task: tag" in run("train", "t.json", "-o", "m", "--no-refit")[1]
