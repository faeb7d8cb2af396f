"""A tagger's confidence is the chance that it is right."""

import random
from dataclasses import replace

import numpy as np
import pytest

import fastmlp
from fastmlp import WindowTagger
from fastmlp.inference._spans import spans_of


def small(**options):
    return WindowTagger(hidden_layer_sizes=(32,), vector_size=12, random_state=0, **options)


def noisy(n, seed, noise=0.3, tags=("B-PER", "B-LOC", "O")):
    """Return sentences in which a cue tells a name's type, but for some that are the other type."""
    rng, sentences, truth = random.Random(seed), [], []
    for _ in range(n):
        kind = rng.randrange(2)
        words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(3)]
        sentences.append([words[0], ("met", "in")[kind], words[1].title(), words[2]])
        truth.append([tags[2], tags[2], tags[kind ^ (rng.random() < noise)], tags[2]])
    return sentences, truth


def uncalibrated(model):
    predictor = model.predictor_.model
    decoder = replace(predictor.decoder, span_scaling=None, temperature=None)
    return replace(predictor, decoder=decoder)


def overconfidence(predictor, sentences, tags):
    rows = zip(predictor.spans(sentences, 1, None), spans_of(tags), strict=True)
    return np.mean([span[3] - (span[:3] in true) for own, true in rows for span in own])


@pytest.mark.parametrize(("n", "crf"), [(100, True), (600, True), (600, False)])
def test_spans_are_as_often_right_as_they_say(n, crf):
    model, new = small(crf=crf).fit(*noisy(n, 0)), noisy(1000, 1)
    assert overconfidence(uncalibrated(model), *new) > 0.3
    assert abs(overconfidence(model.predictor_.model, *new)) < 0.15
    assert model.predict(new[0]) == uncalibrated(model).predict(new[0])


def test_one_long_sequence_is_calibrated_too():
    sentences, tags = ([np.concatenate(side).tolist()] for side in noisy(600, 0))
    new = [[np.concatenate(side).tolist()] for side in noisy(1000, 1)]
    assert abs(overconfidence(small().fit(sentences, tags).predictor_.model, *new)) < 0.1


def test_an_easy_task_stays_confident():
    model = small().fit(*noisy(300, 0, noise=0))
    assert -0.05 < overconfidence(model.predictor_.model, *noisy(300, 1, noise=0)) <= 0


def test_validation_data_calibrate_for_their_own_kind():
    X_val, y_val = noisy(500, 2)
    model = small().fit(*noisy(300, 0, noise=0), X_val=X_val, y_val=y_val)
    assert abs(overconfidence(model.predictor_.model, *noisy(1000, 1))) < 0.06


def test_validation_data_that_were_learned_do_not_calibrate():
    data = noisy(600, 0)
    model = small().fit(*data, X_val=data[0], y_val=data[1])
    new = noisy(1000, 1)
    assert overconfidence(model.predictor_.model, *new) < 0.6 * overconfidence(
        uncalibrated(model), *new
    )


def test_other_tags_have_one_calibrated_probability(tmp_path):
    def cues_and_names(n, seed):
        sentences, tags = noisy(n, seed, tags="xyz")
        return [own[1:3] for own in sentences], [[own[2]] * 2 for own in tags]

    small().fit(*cues_and_names(2000, 0)).save(tmp_path / "m")
    model, (sentences, tags) = fastmlp.load(tmp_path / "m"), cues_and_names(1000, 1)
    accuracy, surest = model.score(sentences, tags), np.max(model.predict_proba(sentences), axis=2)
    assert np.max(uncalibrated(model).probabilities(sentences, 1), axis=2).mean() > accuracy + 0.2
    assert abs(surest.mean() - accuracy) < 0.1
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
