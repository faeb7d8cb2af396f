"""The tagger's transitions, probabilities and validation."""

import json
import pickle
import re
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from fastmlp import Predictor, WindowTagger
from fastmlp.evaluation._meter import tagging_scores
from fastmlp.inference._spans import Runs, spans_of
from fastmlp.inference._tag_decoding import Decoding


def small(**options):
    return WindowTagger(hidden_layer_sizes=(24,), vector_size=8, random_state=0, **options)


@pytest.fixture(scope="module")
def tagged(tagged):
    """Give half of the places the cue that people have."""
    sentences = [
        ["met" if token == "in" and n % 2 else token for token in own]
        for n, own in enumerate(tagged[0])
    ]
    return sentences, tagged[1]


@pytest.fixture(scope="module", params=[True, False], ids=["crf", "softmax"])
def unsure(request, tagged):
    return small(max_iter=4, crf=request.param).fit(tagged[0][:60], tagged[1][:60])


def test_transitions_carry_a_tag_beyond_the_window():
    sentences = [[first, *"xxxxxx"] for first in "ab"] * 40
    tags = [[own[0].upper()] * 7 for own in sentences]
    assert small(window=1).fit(sentences, tags).score(sentences, tags) == 1
    assert small(window=1, crf=False).fit(sentences, tags).score(sentences, tags) < 0.7


def test_a_spans_probability_is_that_of_the_sequences_that_have_it(unsure):
    encoder, rng = unsure._predictor.decoder, np.random.default_rng(0)
    encoder = replace(encoder, span_scaling=None)
    scores, transitions = (rng.normal(size=(n, 9)).astype(np.float32) for n in (4, 9))
    masses, total = Counter(), 0
    for path in map(np.array, product(range(9), repeat=4)):
        if encoder.allowed[np.append(0, path), np.append(path, 0)].all():
            mass = np.exp(scores[range(4), path].sum() + transitions[path[:-1], path[1:]].sum())
            masses.update(dict.fromkeys(zip(*Runs.among(path), strict=True), mass))
            total += mass
    decoding = Decoding(encoder, scores, transitions, np.array([4]))
    for least in (None, 0.05):
        runs, found = decoding.spans(least)
        assert len(found)
        np.testing.assert_allclose(
            found, [masses[run] / total for run in zip(*runs, strict=True)], 1e-3
        )
    assert found.max() == pytest.approx(max(masses.values()) / total, 1e-3)


def test_probabilities_are_in_the_datas_own_tags(unsure, tagged, tmp_path):
    sentences = [[], *tagged[0]]
    shares = unsure.predict_proba(sentences)
    assert [own.shape for own in shares] == [(len(own), 5) for own in sentences]
    np.testing.assert_allclose((flat := np.vstack(shares)).sum(axis=1), 1)
    assert (
        np.mean(unsure.classes_[flat.argmax(axis=1)] == np.hstack(unsure.predict(tagged[0]))) > 0.85
    )
    unsure.save(tmp_path / "m")
    assert np.array_equal(np.vstack(Predictor.load(tmp_path / "m").predict_proba(sentences)), flat)


def test_a_span_has_a_confidence_and_four_values(tagged):
    model = small(max_iter=8).fit(*tagged)
    (span,) = model.extract("we in Alan Turing.")
    text, label, start, end = span
    assert (text, label, start, end) == ("Alan Turing", "LOC", 6, 17)
    assert 0.5 < span.confidence == pickle.loads(pickle.dumps(span)).confidence < 1
    assert model.extract("we in Alan Turing.", min_confidence=(1 + span.confidence) / 2) == []


def test_a_minimum_trades_recall_for_precision(unsure, tagged):
    def at(least):
        return tagging_scores(tagged[1], unsure.predict(tagged[0], min_confidence=least), True)

    least = unsure.choose_min_confidence(*tagged, recall=0.15)
    assert 0.15 <= at(least)["recall"] < 0.17 < at(0.02)["recall"]
    assert at(least)["precision"] > at(0.02)["precision"]
    for tags in unsure.predict(tagged[0], min_confidence=0.02):
        assert all(tags[start].startswith("B-") for _, start, _ in next(spans_of([tags])))


def test_unsure_tags_of_other_kinds_become_none():
    sentences, tags = [["a", "x"]] * 40, [["A", "B"], ["A", "C"]] * 20
    assert small().fit(sentences, tags).predict([["a", "x"]], min_confidence=0.8) == [["A", None]]


def test_validation_stops_training_and_restores_the_best_epoch(tagged):
    # The better the model learns, the worse it does on these.
    wrong = [[tag.replace("LOC", "PER") for tag in own] for own in tagged[1]]
    model = small(max_iter=40, n_iter_no_change=2).fit(*tagged, X_val=tagged[0], y_val=wrong)
    scores = model.validation_scores_
    assert model.n_iter_ < len(scores) < 40
    assert model.score(tagged[0], wrong) == scores[model.n_iter_ - 1] == max(scores)
    model.set_params(max_iter=9, early_stopping=False).fit(*tagged, X_val=tagged[0], y_val=wrong)
    assert model.n_iter_ == len(model.validation_scores_) == 9


def test_the_commands(run, unsure, tagged):
    unsure.save("m")
    lines = ("".join(map("{} {}\n".format, *pair)) for pair in zip(*tagged, strict=True))
    Path("e.conll").write_text("\n".join(lines))
    result = json.loads(run("evaluate", "m", "e.conll", "--recall", 0.15, "--json")[1])
    least = result["confidence"]["chosen"]["min_confidence"]
    assert least == unsure.choose_min_confidence(*tagged, recall=0.15)
    assert run("evaluate", "m", "e.conll", "--report", "r.html")[0] == 0
    assert re.search(r"<td>LOC: (\w[\w ]*)</td>.*we met \[\1\]", Path("r.html").read_text("utf-8"))
    Path("new.txt").write_text(text := " ".join(tagged[0][0]))
    (found,) = map(
        json.loads,
        run("predict", "m", "new.txt", "--json", "--min-confidence", 0.02)[1].splitlines(),
    )
    expected = [span.confidence for span in unsure.extract(text, min_confidence=0.02)]
    assert [span["confidence"] for span in found["spans"]] == pytest.approx(expected, abs=1e-3)
