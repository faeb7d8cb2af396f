"""A tagger's confidence is the chance that it is right."""

import random
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import fastmlp
from fastmlp import WindowTagger
from fastmlp.inference._spans import spans_of
from fastmlp.inference._tag_decoding import TagEncoder
from fastmlp.training.tagger import _calibration, _training


def small(**options):
    return WindowTagger(hidden_layer_sizes=(32,), vector_size=12, random_state=0, **options)


def noisy(n, seed, noise=0.3, tags=("B-PER", "B-LOC", "O")):
    """Return sentences in which a cue tells a name's type, but for some that are the other type."""
    rng, sentences, truth = random.Random(seed), [], []
    # An exact number are wrong, so that samples differ less by chance.
    wrong = set(rng.sample(range(n), round(noise * n)))
    for row in range(n):
        kind = rng.randrange(2)
        words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(3)]
        sentences.append([words[0], ("met", "in")[kind], words[1].title(), words[2]])
        truth.append([tags[2], tags[2], tags[kind ^ (row in wrong)], tags[2]])
    return sentences, truth


def uncalibrated(model):
    predictor = model.predictor_.model
    decoder = replace(predictor.decoder, span_scaling=None, temperature=None)
    return replace(predictor, decoder=decoder)


def overconfidence(predictor, sentences, tags):
    rows = zip(predictor.spans(sentences, 1, None), spans_of(tags), strict=True)
    return np.mean([span[3] - (span[:3] in true) for own, true in rows for span in own])


@pytest.mark.parametrize(
    ("n", "crf", "most"), [(100, True, 0.1), (600, True, 0.07), (600, False, 0.07)]
)
def test_spans_are_as_often_right_as_they_say(n, crf, most):
    model, new = small(crf=crf).fit(*noisy(n, 0)), noisy(1000, 1)
    assert overconfidence(uncalibrated(model), *new) > 0.25
    assert abs(overconfidence(model.predictor_.model, *new)) < most
    assert model.predict(new[0]) == uncalibrated(model).predict(new[0])


@pytest.mark.parametrize("n", [20, 60])
def test_few_sentences_err_to_neither_side(n):
    new = noisy(1000, 100)
    models = (small().fit(*noisy(n, seed)) for seed in range(6))
    gaps = [overconfidence(model.predictor_.model, *new) for model in models]
    assert abs(np.mean(gaps)) < 0.05
    # Twenty answers measure a precision with a standard error of 0.11.
    assert np.mean(np.abs(gaps)) < 0.12


@pytest.mark.parametrize(
    ("spare_fits", "fractions"),
    [
        (100, [3 / 4] * 4),
        (2, [2 / 3] * 3),
        (1, [1 / 2] * 2),
        (0.9, [1 / 2]),
        (0.3, [0.3]),
        (0.001, [0.16]),
    ],
)
def test_pilots_learn_less_as_fits_grow(spare_fits, fractions):
    sentences, tags = noisy(300, 0)
    data, encoder = (sentences * 2, tags * 2), TagEncoder(np.unique(tags))
    work, rng = _calibration._SPARE_WORK / spare_fits, np.random.default_rng(0)
    splits = list(_calibration.pilot_splits(data, encoder, work, rng))
    assert [len(learned[0]) / 600 for learned, _ in splits] == pytest.approx(fractions, abs=0.03)
    for learned, others in splits:
        assert not set(map(tuple, learned[0])) & set(map(tuple, others[0]))
    if len(splits) > 1:
        assert sorted(own for _, others in splits for own in others[0]) == sorted(data[0])


@pytest.mark.parametrize(("noise", "n_networks"), [(0, 2), (0.3, 5)])
def test_cross_validation_stops_once_the_precision_is_known(monkeypatch, noise, n_networks):
    train = Mock(wraps=_training.train)
    monkeypatch.setattr(_training, "train", train)
    small().fit(*noisy(240, 0, noise))
    assert train.call_count == n_networks


def test_one_long_sequence_is_calibrated_too():
    sentences, tags = ([np.concatenate(side).tolist()] for side in noisy(600, 0))
    new = [[np.concatenate(side).tolist()] for side in noisy(1000, 1)]
    assert abs(overconfidence(small().fit(sentences, tags).predictor_.model, *new)) < 0.05


def test_an_easy_task_stays_confident():
    model = small().fit(*noisy(300, 0, noise=0))
    assert -0.02 < overconfidence(model.predictor_.model, *noisy(300, 1, noise=0)) <= 0


def test_validation_data_calibrate_for_their_own_kind():
    X_val, y_val = noisy(500, 2)
    model = small().fit(*noisy(300, 0, noise=0), X_val=X_val, y_val=y_val)
    assert abs(overconfidence(model.predictor_.model, *noisy(1000, 1))) < 0.06


def test_validation_data_that_were_learned_do_not_calibrate():
    data = noisy(600, 0)
    model = small().fit(*data, X_val=data[0], y_val=data[1])
    assert abs(overconfidence(model.predictor_.model, *noisy(1000, 1))) < 0.05


def test_other_tags_have_one_calibrated_probability(tmp_path):
    def cues_and_names(n, seed):
        sentences, tags = noisy(n, seed, tags="xyz")
        return [own[1:3] for own in sentences], [[own[2]] * 2 for own in tags]

    small().fit(*cues_and_names(2000, 0)).save(tmp_path / "m")
    model, (sentences, tags) = fastmlp.load(tmp_path / "m"), cues_and_names(1000, 1)
    accuracy, surest = model.score(sentences, tags), np.max(model.predict_proba(sentences), axis=2)
    assert np.max(uncalibrated(model).probabilities(sentences, 1), axis=2).mean() > accuracy + 0.2
    assert abs(surest.mean() - accuracy) < 0.05
    confidences = [span.confidence for span in model.extract(" ".join(sentences[0]))]
    assert confidences == pytest.approx(surest[0], 1e-4)


def test_a_minimum_is_compared_with_the_calibrated_confidence():
    model, text = small().fit(*noisy(200, 0)), "abc met Abcde fgh"
    (span,) = model.extract(text)
    assert model.extract(text, min_confidence=span.confidence) == [span]
    assert model.extract(text, min_confidence=span.confidence + 1e-6) == []


@pytest.mark.parametrize("copies", [1, 30])
def test_a_single_sentence_is_learned(copies):
    model = small().fit([["we", "met", "Ada"]] * copies, [["O", "O", "B-PER"]] * copies)
    (span,) = model.extract("we met Ada")
    assert span.text == "Ada"
    assert 0 < span.confidence < 1
