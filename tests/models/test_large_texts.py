"""Text models on many rows, many classes and files, and the faults that those bring out."""

import gzip
import json
import sys
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score

import fastmlp
from fastmlp import TextClassifier, TextRegressor
from fastmlp.data import _dataset
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._labelled import TaggedSentences

NEW = ["refund my invoice", "my password is locked", "the parcel is delayed"]
TOPICS = ["billing", "login", "shipping"]


def write_lines(path, texts, labels):
    Path(path).write_text("".join(map("__label__{} {}\n".format, labels, texts)), "utf-8")


def few_texts_each(n_classes, each, rng):
    labels = np.repeat(np.arange(n_classes), each)
    own = ([f"c{c}w{n}" for n in rng.choice(3, 2, replace=False)] for c in labels)
    return [
        " ".join([*words, *map("w{}".format, rng.integers(50, size=10))]) for words in own
    ], labels


def peak_megabytes(call, *arguments):
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def on_disk(monkeypatch):
    """Make a few kilobytes as many runs and blocks as a file larger than memory has."""
    monkeypatch.setattr("fastmlp.io._labels.reading._BLOCK_TEXTS", 20)
    monkeypatch.setattr("fastmlp.io._files.text.CHUNK_BYTES", 1000)
    for name, size in {"_RUN_BYTES": 3000, "_BLOCK_BYTES": 2000, "_READ_BYTES": 1}.items():
        monkeypatch.setattr(_dataset, name, size)


def test_sorted_rows_on_disk_come_back_once_each_and_mixed(on_disk, tmp_path):
    rng, numbers = np.random.default_rng(0), np.arange(3000)
    parts = (TextRows.of([f"té{n}" for n in own], own // 1000) for own in np.split(numbers, 60))
    data = Dataset.stored(parts, rng, tmp_path)
    assert len(data.runs) == 20
    assert data.counts.tolist() == [1000] * 3
    epochs = [list(data.blocks(rng)) for _ in range(2)]
    first, second = ([t for rows in blocks for t in rows.texts.strings()] for blocks in epochs)
    assert first != second
    assert sorted(first) == sorted(second) == sorted(f"té{n}" for n in numbers)
    for rows in epochs[0]:
        assert np.bincount(rows.codes, minlength=3).min() > len(rows) / 6
        assert [int(text[2:]) // 1000 for text in rows.texts.strings()] == rows.codes.tolist()
    if sys.platform != "win32":  # where a temporary file has a name until it is closed
        assert not list(tmp_path.iterdir())


def test_equal_texts_stay_on_one_side(tagged):
    rng = np.random.default_rng(0)
    texts = [spelling.format(n) for spelling in ("a {}", "A  {} ", "a {}") for n in range(300)]
    data = Dataset.in_memory(TextRows.of(texts, np.arange(900) % 3), rng)
    rest, held = data.split(0.2, 1000, lambda codes: codes, rng)
    sides = [Counter(t.split()[1] for t in r.texts.strings()) for r in (rest.sample(np.inf), held)]
    assert [len(side) for side in sides] == [240, 60]
    assert not sides[0] & sides[1]
    rest, held = TaggedSentences(tagged[0] * 3, tagged[1] * 3).split(0.2, 1000, rng)
    assert 150 < len(held) < 210
    assert not set(map(tuple, rest.sentences)) & set(map(tuple, held.sentences))


@pytest.mark.filterwarnings("ignore:.*no better than guessing")
def test_repeated_rows_do_not_flatter_the_held_out_score(run):
    rng = np.random.default_rng(0)
    texts = [" ".join(map("w{}".format, row)) for row in rng.integers(9000, size=(300, 8))]
    write_lines("t.txt", texts * 3, rng.choice(["a", "b"], 300).tolist() * 3)
    result = json.loads(run("train", "t.txt", "-o", "m", "--json", "--workers", 1)[1])
    assert result["scores"]["accuracy"] < 0.7
    assert result["trained_on"] == 900
    assert fastmlp.load("m").score(*fastmlp.io.read_labeled("t.txt")) > 0.6


def test_fit_file_takes_several_sorted_files_of_any_format(on_disk, tickets, tmp_path):
    frame = pd.DataFrame({"note": tickets[0], "topic": tickets[1]}).sort_values("topic")
    paths = [tmp_path / name for name in ("a.tsv", "b.jsonl", "c.txt")]
    frame[:150].to_csv(paths[0], sep="\t", index=False)
    frame[150:300].assign(other="x y").to_json(paths[1], orient="records", lines=True)
    write_lines(paths[2], *frame[300:].to_numpy().T)
    paths[2].write_bytes(gzip.compress(paths[2].read_bytes()))
    model = TextClassifier(random_state=0).fit_file(paths, cache_dir=tmp_path / "cache")
    assert model.score(*tickets) == 1
    assert model.origin_["text"] == ["note"]
    assert not list((tmp_path / "cache").iterdir())

    paths[2].write_text("__label__login fine\nno label\n")
    for path, error, message in [
        (paths, ValueError, "c.txt, line 2: the label is missing"),
        ([paths[0], tmp_path / "gone"], FileNotFoundError, "gone"),
        ([], TypeError, "a path or a list"),
    ]:
        with pytest.raises(error, match=message):
            model.fit_file(path)
    assert model.predict(NEW).tolist() == TOPICS


def test_a_file_of_numbers_weighs_each_answer_by_its_rows(tickets, tmp_path):
    prices = [1e6 if label == "login" else 5 for label in tickets[1]]
    pd.DataFrame({"text": tickets[0], "price": prices}).to_csv(tmp_path / "t.csv", index=False)
    from_file = TextRegressor(random_state=0).fit_file(tmp_path / "t.csv", label="price")
    in_memory = TextRegressor(random_state=0).fit(tickets[0], prices)
    np.testing.assert_allclose(from_file.predict(NEW), in_memory.predict(NEW), atol=1e3)


def test_commands_give_the_same_from_disk(run, tickets, request):
    labels = ["login" if n % 7 == 0 else label for n, label in enumerate(tickets[1])]
    write_lines("a.txt", tickets[0][:200], labels[:200])
    write_lines("b.txt", tickets[0][200:], labels[200:])
    write_lines("c.txt", [f"{text} now" for text in tickets[0][:200]], labels[:200])
    train = ["train", "a.txt", "b.txt", "--test", "c.txt", "--json", "--workers", 1, "-o"]
    whole = json.loads(run(*train, "m")[1]), json.loads(run("evaluate", "m", "b.txt", "--json")[1])
    request.getfixturevalue("on_disk")
    parts = json.loads(run(*train, "n")[1]), json.loads(run("evaluate", "m", "b.txt", "--json")[1])
    assert parts[0]["trained_on"] == 400
    for name in ("majority", "Naive Bayes"):
        assert parts[0]["baselines"][name] == whole[0]["baselines"][name]
    for name in ("rows", "scores", "classes", "mistakes", "matrix"):
        assert parts[1][name] == whole[1][name]


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_baseline_never_costs_the_model(run, tickets, monkeypatch, error):
    def fail(*_):
        raise error

    write_lines("t.txt", *tickets)
    monkeypatch.setattr("fastmlp.workflows._train.baselines", fail)
    status, _, err = run("train", "t.txt", "-o", "m")
    assert status
    assert "(m was saved)" in err
    assert fastmlp.load("m").predict(NEW).tolist() == TOPICS


def test_every_stage_shows_progress(run, tickets, monkeypatch):
    write_lines("t.txt", *tickets)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    err = run("train", "t.txt", "-o", "m")[2]
    for stage in ("reading", "choosing terms", "epoch 1", "held-out texts", "scoring", "baselines"):
        assert stage in err
    assert not run("train", "t.txt", "-o", "m", "-q")[2]


@pytest.mark.parametrize("form", ["single", "lists"])
def test_hundreds_of_classes_with_three_texts_each(form):
    rng = np.random.default_rng(0)
    (texts, y), (new, truth) = few_texts_each(700, 3, rng), few_texts_each(700, 1, rng)
    model = TextClassifier(random_state=0).fit(
        texts, y if form == "single" else y[:, None].tolist()
    )
    assert np.mean(model.predict_proba(new).argmax(axis=1) == truth) > 0.9
    # All these scores would take 160 MB.
    assert peak_megabytes(model.predict, new * 40) < 40
    assert peak_megabytes(model.predict_top_k, new * 40, 1) < 40


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [fastmlp.MLPClassifier((4,), max_iter=1), fastmlp.MultinomialNB()]
)
def test_estimators_on_matrices_predict_a_batch_at_a_time(model):
    X = np.random.default_rng(0).random((30_000, 3))
    model.fit(X[:4000], np.arange(4000) % 1000)
    assert peak_megabytes(model.predict, X) < 80  # all the scores would take 240 MB
    assert np.array_equal(model.predict(X)[-99:], model.predict_proba(X[-99:]).argmax(axis=1))


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
@pytest.mark.parametrize("marks", ["15", "+-", "👍👎", "好差", "aI"])
def test_one_character_can_decide(tickets, features, marks):
    y = np.arange(400) % 2
    texts = [f"{text} rated {marks[n]} star" for text, n in zip(tickets[0], y, strict=True)]
    model = TextClassifier(features, char_ngrams=None, random_state=0).fit(texts, y)
    assert model.predict([f"rated {mark} star" for mark in marks]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "form", [list, pd.Series, lambda rows: [tuple(map(bool, r)) for r in rows]]
)
def test_lists_of_zeros_and_ones_are_a_matrix(tickets, form):
    y = [[1, 0] if label == "billing" else [0, 1] for label in tickets[1]]
    model = TextClassifier(random_state=0).fit(tickets[0], form(y))
    assert model.predict(NEW).tolist() == [[1, 0], [0, 1], [0, 1]]


def test_label_lists_cross_validate_with_plain_folds(tickets):
    lists = [[label] + ["today"] * ("today" in text) for text, label in zip(*tickets, strict=True)]
    assert (
        cross_val_score(TextClassifier(random_state=0), tickets[0], lists, cv=KFold(2)).min() > 0.9
    )


def test_given_validation_texts_steer_the_fit_and_are_never_learned(tickets):
    texts, y = tickets
    model = TextClassifier(random_state=0).fit(texts[:60], y[:60], X_val=texts[60:], y_val=y[60:])
    assert model.validation_loss_curve_[-1] < 0.5
    assert TextClassifier(**model.settings_).fit(texts[:60], y[:60]).n_terms_ == model.n_terms_
    assert model.settings_.keys() == {n for n, v in model.get_params().items() if v == "auto"}
    with pytest.warns(UserWarning, match="is no better than guessing, on 340 validation texts"):
        model.fit(texts[:60], y[:60], X_val=texts[60:], y_val=y[:340])
    with pytest.raises(ValueError, match="y_val has 'new' in row 1, which is not among the model"):
        model.fit(texts, y, X_val=NEW[:2], y_val=["login", "new"])
    with pytest.raises(ValueError, match="given together"):
        model.fit(texts, y, X_val=NEW)


def test_texts_without_weight_change_nothing(tickets):
    plain = TextClassifier(random_state=0).fit(*tickets)
    more = [*tickets[0], *["noise"] * 99], [*tickets[1], *["login"] * 99], np.arange(499) < 400
    weighted = TextClassifier(random_state=0).fit(*more)
    assert np.array_equal(weighted.predict_proba(NEW), plain.predict_proba(NEW))
