"""Columns of probabilities, votes and weights in files."""

import json
import tracemalloc

import numpy as np
import pytest

import fastmlp
from fastmlp import TextClassifier, TextRegressor
from fastmlp.cli import main
from fastmlp.data._files import by_code, class_labels
from fastmlp.io._files.source import Layout
from fastmlp.io._labels.inputs import labeled_inputs
from fastmlp.io._labels.reading import LabeledReader

WORDS = ["apple", "river", "stone", "cloud"]
VOTES = np.array([[7, 3, 0], [1, 6, 3], [4, 0, 6], [5, 5, 0]])
QUICK = {"word_ngrams": (1, 1), "char_ngrams": None}
OPTIONS = {"workers": 1, "quiet": True, **QUICK}
KINDS = np.arange(400) % 4
TEXTS = [f"{WORDS[k]} w{n % 53} v{n % 59}" for n, k in enumerate(KINDS)]


def write(path, header, rows, delimiter=","):
    lines = [header.split(), *([text, *row] for text, row in zip(TEXTS, rows, strict=False))]
    path.write_text("".join(delimiter.join(map(str, line)) + "\n" for line in lines))
    return path


def test_a_file_of_probabilities_gives_what_a_matrix_does(tmp_path):
    rows = [[str(p).replace(".", ",") for p in row] for row in VOTES[KINDS] / 10]
    path = write(tmp_path / "a.csv", "text a b c", rows, ";")
    model = TextClassifier(random_state=0, **QUICK).fit_file(path, label=["a", "b", "c"])
    twin = TextClassifier(random_state=0, **QUICK).fit(TEXTS, VOTES[KINDS] / 10)
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(model.predict_proba(TEXTS), twin.predict_proba(TEXTS), atol=0.02)


def test_votes_are_trained_on_and_scored(tmp_path):
    path, saved = write(tmp_path / "a.csv", "text a b c", VOTES[KINDS]), tmp_path / "model"
    with pytest.raises(ValueError, match=r"sum to 10 in every row.*--soft-labels exclusive"):
        fastmlp.train(path, label="a,b,c", **OPTIONS)
    model, report = fastmlp.train(path, saved, label="a,b,c", soft_labels="exclusive", **OPTIONS)
    assert report.accuracy == report.baselines["Naive Bayes"]["accuracy"] == 1
    assert report.baselines["majority"]["accuracy"] == pytest.approx(0.5, abs=0.05)
    # The likeliest classes alone would be 0.27 away.
    assert np.abs(model.predict_proba(TEXTS) - VOTES[KINDS] / 10).mean() < 0.08
    assert fastmlp.evaluate(saved, path).accuracy == 1
    hard = write(tmp_path / "b.csv", "text label", [["a"], ["b"], ["a"]])
    assert fastmlp.evaluate(saved, hard).accuracy == pytest.approx(2 / 3)


def test_independent_probabilities_from_the_command_line(tmp_path):
    table = np.array([[0.9, 0.8], [0.1, 0.9], [0.2, 0.1], [0.7, 0.2]])
    path = write(tmp_path / "a.csv", "text w a b", np.column_stack([KINDS + 1, table[KINDS]]))
    flags = [
        "--label",
        "a,b",
        "--soft-labels",
        "independent",
        "--weight",
        "w",
        "--workers",
        "1",
        "-q",
        "-o",
    ]
    main(["train", str(path), *flags, str(tmp_path / "model")])
    found = fastmlp.load(tmp_path / "model").predict(TEXTS[:4])
    assert list(map(sorted, found)) == [["a", "b"], ["b"], [], ["a"]]
    assert fastmlp.evaluate(tmp_path / "model", path).micro_f1 > 0.95


@pytest.mark.parametrize("cells", [VOTES.tolist(), [0.1, 0.8, 0.3, 1]])
def test_one_column_of_lists_or_of_fractions(tmp_path, cells):
    rows = ({"text": text, "label": cells[k]} for text, k in zip(TEXTS, KINDS, strict=True))
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model, report = fastmlp.train(path, soft_labels="exclusive", **OPTIONS)
    assert model.predict(TEXTS[:2]).tolist() == [0, 1]
    assert report.accuracy == fastmlp.evaluate(model, path).accuracy == 1
    if cells[0] != 0.1:
        with pytest.raises(ValueError, match="--soft-labels exclusive"):
            fastmlp.train(path, **OPTIONS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, -1, 3], "'a': '-1' is not from 0"),
        ([1, "n/a", 3], "'a': 'n/a' is not a finite number"),
        ([1, "nan", 3], "'a': 'nan' is not a finite number"),
        ([1, "", 3], "the label is missing"),
        ([1, 0, 0], "every class has 0"),
        ([-2, 1, 3], "'w': '-2' is not from 0"),
        (["inf", 1, 3], "'w': 'inf' is not a finite number"),
        (["", 1, 3], "'w': '' is not a finite number"),
    ],
)
def test_bad_cells_are_located(tmp_path, row, message):
    path = write(tmp_path / "a.csv", "text w a b", [[1, 2, 3]] * 5 + [row, [1, 3, 1]])
    with pytest.raises(ValueError, match=f"a.csv, line 7.*{message}"):
        TextClassifier(soft_labels="exclusive").fit_file(path, label="a,b", weight="w")


@pytest.mark.parametrize("kind", [TextClassifier, TextRegressor])
def test_weights_are_sample_weights(tmp_path, kind):
    y, weights = np.arange(400) // 4 % 2, np.random.default_rng(0).uniform(1, 2, 400)
    weights[y != KINDS % 2] *= 0.05
    weights[:20] = 0
    # The weights' column has a name that would otherwise be taken for the label's.
    path = write(tmp_path / "a.csv", "body score answer", zip(weights, y, strict=True))
    model = kind(random_state=0, **QUICK).fit_file(path, weight="score")
    twin = kind(random_state=0, **QUICK).fit(TEXTS, y, weights)
    trained, report = fastmlp.train(
        path, weight="score", task="regress" if kind is TextRegressor else None, **OPTIONS
    )
    assert report.trained_on == 380
    for one in (model, twin, trained):
        # Without the weights, each word has both answers equally often.
        assert np.abs(one.predict(TEXTS).astype(float) - KINDS % 2).mean() < 0.15
    assert model.origin_["label"] == ["answer"]


def test_a_row_of_totals_is_no_vote(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,a,b\nfine,3,1\npoor,0,4\nTotal,3,5\n")
    with pytest.raises(ValueError, match="line 4: this row is a total"):
        TextClassifier(soft_labels="exclusive").fit_file(path, label="a,b")


def test_misplaced_weights(tmp_path):
    path = write(tmp_path / "a.csv", "text label w", [[n % 2, 0] for n in range(9)])
    (lines := tmp_path / "a.txt").write_text("__label__a one\n__label__b two\n")
    for data, options, message in [
        (path, {"weight": "w"}, "every weight in 'w' is zero"),
        (path, {"weight": "x"}, "no columns called 'x'.*--weight"),
        (path, {"weight": "w", "label": "w"}, "both label and weight"),
        (path, {"weight": "w", "task": "tag"}, "does not apply to the task tag"),
        (lines, {"weight": "w"}, "no column of weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastmlp.train(data, **options)


def test_rows_of_their_own_are_kept_in_arrays(tmp_path):
    table = np.random.default_rng(0).random((30_000, 4)).round(6)
    path = tmp_path / "a.csv"
    path.write_text("text,a,b,c,d\n" + "".join(f"a b,{a},{b},{c},{d}\n" for a, b, c, d in table))
    reader = LabeledReader(labeled_inputs(path, Layout()), None, "a,b,c,d", None, None, "auto")
    tracemalloc.start()
    try:
        codes = np.concatenate([codes for _, codes in reader.blocks()])
        labels = by_code(class_labels(reader.answers, "independent"), reader)[0]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 120 * len(table)
    np.testing.assert_allclose(labels.values[codes].toarray(), table, atol=1e-6)
    assert reader.answers.packed.place(29_000).endswith("a.csv, line 29002")


def test_weights_may_be_in_a_nested_field(tmp_path):
    rows = [
        {"text": text, "label": WORDS[k], "meta": {"trust": int(k > 0)}}
        for text, k in zip(TEXTS, KINDS, strict=True)
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = TextClassifier(**QUICK).fit_file(path, weight="meta.trust")
    trained, _ = fastmlp.train(path, weight="meta.trust", **OPTIONS)
    assert model.classes_.tolist() == trained.classes_.tolist() == sorted(WORDS[1:])
