"""What validation decides for a text model: its n-grams, its mixture and its calibration."""

import numpy as np
import pytest
from scipy import special

from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._targets import Targets
from fastmlp.training._blending import best_blend, growth
from fastmlp.training._calibration import Truth
from fastmlp.training.inputs import _gram_choice
from fastmlp.training.inputs._gram_choice import choose_grams, grams_of
from tests.support.made_up_texts import topical


def truth_of(head, width, values):
    return Truth(Targets(head, width, values), np.arange(len(values)))


def answers(head, scores, rng):
    """Draw answers for which these scores are calibrated."""
    if head == "softmax":
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    noisy = scores + rng.logistic(size=scores.shape)
    return (noisy if head == "squared" else noisy > 0).astype(np.float32)


@pytest.mark.parametrize(
    ("head", "width"), [("softmax", 5), ("sigmoid", 1), ("sigmoid", 5), ("squared", 2)]
)
def test_the_better_model_gets_the_larger_weight(head, width):
    rng = np.random.default_rng(0)
    good, bad = 2 * rng.normal(size=(2, 2000, width))
    truth, prior = truth_of(head, width, answers(head, good, rng)), np.zeros(width)
    first, second = best_blend(truth, good, bad / 4, prior), best_blend(truth, bad, good / 4, prior)
    assert np.all(second.linear / second.network > 10 * first.linear / first.network)


@pytest.mark.parametrize("factor", [0.3, 4])
def test_confidence_matches_accuracy(factor):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(4000, 5))
    y = answers("softmax", scores, rng)
    network, linear = factor * scores, factor * scores / 4
    blended = best_blend(truth_of("softmax", 5, y), network, linear, np.zeros(5))
    probabilities = special.softmax(blended.scores(network, linear), axis=1)
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(probabilities.argmax(axis=1) == y), abs=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_cannot_be_predicted_do_not_undo_training(seed):
    rng, prior = np.random.default_rng(seed), np.log([0.9, 0.08, 0.02])
    truth = truth_of("softmax", 3, answers("softmax", np.tile(prior, (200, 1)), rng))
    network, linear = rng.normal(size=(2, 200, 3))
    blend = best_blend(truth, prior + network, linear / 4, prior)
    learned = 2 * np.eye(3) - 1
    assert blend.scores(prior + 2 * learned, learned).argmax(axis=1).tolist() == [0, 1, 2]


def test_growth_ignores_what_does_not_change_confidence():
    scores = np.random.default_rng(0).normal(size=(50, 4))
    assert growth(scores, 1.5 * scores + np.arange(50)[:, None], "softmax") == pytest.approx(1.5)
    assert growth(0 * scores, scores, "softmax") == 1


def chosen(texts, y):
    rows = TextRows.of(texts, np.arange(len(texts)))
    targets = Targets("softmax", max(y) + 1, np.array(y))
    grams = choose_grams(Dataset([rows]), targets, grams_of((1, 5), (1, 2)), True, True, 2)
    return grams.characters, grams.word_lengths


def test_sequences_get_long_character_grams():
    rng = np.random.default_rng(0)
    y = [n % 3 for n in range(150)]
    motifs = ["".join(rng.choice(list("acgt"), 16)) for _ in range(3)]
    texts = [motifs[c].join(map("".join, rng.choice(list("acgt"), (2, 300)))) for c in y]
    assert chosen(texts, y) == ((6, 8), None)


def test_prose_keeps_its_words():
    texts, y = topical(1000, 0, signal=0, length=40)
    endings = "goodish", "baddish"
    texts = [f"{text} {endings[label]}" for text, label in zip(texts, y, strict=True)]
    assert chosen(texts, y)[1] is not None


@pytest.mark.parametrize(
    ("n_texts", "first", "second", "wins"),
    [
        (300, 0.2, -0.2, False),
        (300, 0.2, 0.05, True),
        (3000, 0.2, 0.05, False),
        (3000, 0.2, 0.15, True),
        (60, 0.2, -0.2, True),
    ],
)
def test_a_lead_must_last_as_the_texts_grow(monkeypatch, n_texts, first, second, wins):
    def losses(rows, targets, tried, workers):
        lead = first if len(rows) == 50 else second
        return np.array([[1 - lead * (one.characters == (1, 2))] * len(rows) for one in tried])

    monkeypatch.setattr(_gram_choice, "_MOST_ROWS", 50)
    monkeypatch.setattr(_gram_choice, "_trial_losses", losses)
    found = chosen([f"text {n}" for n in range(n_texts)], [n % 2 for n in range(n_texts)])
    assert found == (((1, 2), None) if wins else ((1, 5), (1, 2)))


@pytest.mark.parametrize(
    ("sign", "n_words", "plenty", "characters"),
    [
        ("word", 120, 100_000, None),
        ("word", 120, 1_000_000, (1, 5)),
        ("word", 40, 10_000, (1, 5)),
        ("stem", 120, 100_000, (1, 5)),
        ("none", 120, 100_000, (1, 5)),
    ],
)
def test_plenty_of_long_texts_get_words_alone_if_those_do_as_well(
    monkeypatch, sign, n_words, plenty, characters
):
    monkeypatch.setattr(_gram_choice, "_PLENTY", plenty)
    monkeypatch.setattr(_gram_choice, "_RIVALS", ())
    rng, y, texts = np.random.default_rng(0), [n % 2 for n in range(300)], []
    for label in y:
        marker = ("stare", "tears")[rng.integers(2) if sign == "none" else label]
        signs = [marker + (str(n) if sign == "stem" else "") for n in rng.integers(10**6, size=8)]
        texts.append(" ".join([*signs, *(f"w{n}" for n in rng.integers(999, size=n_words))]))
    assert chosen(texts, y) == (characters, (1, 2))


@pytest.mark.parametrize("n_texts", [3, 60, 400])
def test_noise_keeps_the_usual_grams(n_texts):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(99, size=8)) for _ in range(n_texts)]
    assert chosen(texts, [n % 2 for n in range(n_texts)]) == ((1, 5), (1, 2))
