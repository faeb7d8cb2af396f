"""What happens to a text model after its fit: compressing and serving."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmlp
from fastmlp import Predictor, TextClassifier, TextRegressor
from tests.support.paths import SAVED

NEW = ["refund my invoice", "my password is locked", "the parcel is delayed"]
TOPICS = ["billing", "login", "shipping"]


@pytest.fixture(scope="module")
def fitted(tickets):
    return TextClassifier(random_state=0).fit(*tickets)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize("features", ["tfidf", "embeddings"])
def test_compress_meets_each_size_and_keeps_the_answers(tickets, features, tmp_path):
    model, path = TextClassifier(features, random_state=0).fit(*tickets), tmp_path / "m"
    before = model.predict_proba(NEW)
    assert np.array_equal(model.compress(100).predict_proba(NEW), before)
    model.save(path)
    least = 0.009 if features == "tfidf" else 0.0595
    for size in np.linspace(0.99 * path.stat().st_size / 1e6, least, 4):
        model.compress(size).save(path)
        assert path.stat().st_size <= size * 1e6
        assert model.score(*tickets) > 0.95
        assert np.array_equal(fastmlp.load(path).predict_proba(NEW), model.predict_proba(NEW))
    with pytest.raises(ValueError, match=r"as small as 0.001 MB: it takes 0.0\d+ MB without its"):
        model.compress(0.001)
    with pytest.raises(ValueError, match="cannot go on learning"):
        model.partial_fit(NEW, TOPICS)
    assert model.predict(NEW).tolist() == TOPICS


def test_train_prints_the_score_before_and_after_compression(run, tickets):
    Path("t.txt").write_text("".join(map("__label__{1} {0}\n".format, *tickets)))
    assert "before compression, and" in run("train", "t.txt", "-o", "m", "--max-mb", 0.01)[1]
    assert (size := Path("m").stat().st_size) <= 10_000
    status, _, err = run("train", "t.txt", "-o", "m", "--max-mb", 0.001)
    (spare,) = Path().glob("m.*.uncompressed")
    assert (status, err.count("\n"), Path("m").stat().st_size) == (1, 1, size)
    assert spare.name in err
    assert fastmlp.load(spare).predict(NEW).tolist() == TOPICS


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_predictor_gives_the_models_answers(model, mmap, tmp_path):
    model.save(tmp_path / "m")
    served = Predictor.load(tmp_path / "m", mmap=mmap)
    table = served.model.network.parameters["hidden"]
    assert isinstance(table, np.memmap) == bool(mmap)
    assert served.classes_.tolist() == served.predict(NEW).tolist() == TOPICS
    assert np.array_equal(served.predict_proba(NEW), model.predict_proba(NEW))
    assert served.predict_top_k(NEW, 2) == model.predict_top_k(NEW, 2)
    assert served.explain(NEW[0], "login", top=1) == model.explain(NEW[0], "login", top=1)
    assert pickle.loads(pickle.dumps(served)).predict(NEW).tolist() == TOPICS
    with pytest.raises(AttributeError, match="serves a TextClassifier, which has no extract"):
        served.extract("text")
    with pytest.raises(TypeError, match="must be a list"):
        served.predict("one text")
    tagger = Predictor.load(SAVED / "windowtagger-1.model", mmap=mmap)
    assert tagger.extract("we met Zoë Lane") == [("Zoë Lane", "PER", 7, 15)]
    assert tagger.predict([["we", "met", "Zoë", "Lane"]]) == [["O", "O", "B-PER", "I-PER"]]


def test_info_gives_a_text_models_facts_and_finds_damage(run, model):
    model.compress(0.015).save("m")
    facts = json.loads(run("info", "m", "--json")[1])
    assert (facts["labels"], facts["terms"], facts["bits_a_weight"]) == (TOPICS, model.n_terms_, 4)
    assert facts["settings"]["max_iter"] == model.settings_["max_iter"]
    Path("m").write_bytes(Path("m").read_bytes()[:-1] + b"?")
    assert "checksum" in run("info", "m")[2]


def test_a_data_frames_columns_are_matched_by_name(tickets, tmp_path):
    texts, marks = tickets[0], pd.get_dummies(tickets[1], dtype=int)
    marks.assign(text=texts).to_csv(tmp_path / "t.csv", index=False)
    from_file = TextClassifier(random_state=0).fit_file(tmp_path / "t.csv", label=TOPICS)
    with pytest.raises(ValueError, match="columns of 0 and 1 without names"):
        from_file.score(texts, marks.to_numpy())
    in_memory = [kind(random_state=0).fit(texts, marks) for kind in (TextClassifier, TextRegressor)]
    for model in (from_file, *in_memory):
        assert model.score(texts, marks[TOPICS[::-1]]) == model.score(texts, marks) > 0.9
        assert model.partial_fit(texts, marks[TOPICS[::-1]]).score(texts, marks) > 0.9
    assert in_memory[0].score(texts, marks.to_numpy()) > 0.9
    in_memory[0].partial_fit(["reset code"], pd.DataFrame({"codes": [1], "pins": [0]}))
    assert in_memory[0].classes_.tolist() == [*TOPICS, "codes", "pins"]


def test_a_model_of_label_lists_knows_that_zero_and_one_are_labels(tickets):
    lists = [[TOPICS.index(label)] for label in tickets[1]]
    model = TextClassifier(random_state=0).fit(tickets[0], lists)
    assert model.score(NEW[:1], [[0, 1]]) == pytest.approx(2 / 3)
    assert model.score(NEW[:2], [[0, 9], [2]], sample_weight=[3, 1]) == pytest.approx(6 / 11)
    assert model.partial_fit(["refund password"], [[0, 1]]).classes_.tolist() == [0, 1, 2]


def test_labels_that_files_spell_differently(run, tickets):
    numbers = pd.Series(tickets[1]).map(TOPICS.index)
    pd.DataFrame({"text": tickets[0], "label": numbers}).to_csv("whole.csv")
    pd.DataFrame({"text": tickets[0], "label": numbers * 1.0}).to_csv("point.csv")
    Path("b.jsonl").write_text('{"text": "a parcel", "label": 2}')
    result = json.loads(run("train", "whole.csv", "--test", "point.csv", "-o", "m", "--json")[1])
    assert result["baselines"]["Naive Bayes"]["accuracy"] > 0.9
    model = TextClassifier(max_iter=5).fit_file(["whole.csv", "point.csv"])
    assert model.classes_.tolist() == ["0", "1", "2"]
    assert "b.jsonl, line 1: the label is 2" in run("train", "whole.csv", "b.jsonl", "-o", "m")[2]
