"""Texts that differ only in an id stay on one side of every split."""

import csv
import random
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmlp
from fastmlp._native.grams import Texts
from fastmlp.data import _dataset
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._splits import copy_groups
from fastmlp.data._targets import Targets
from fastmlp.training._cross_validation import folds_to_try
from tests.support.made_up_texts import made_up_words
from tests.support.unicode_text import texts as any_text

FORMS = {
    "ticket": lambda text, rng: f"{text} ticket {rng.randrange(10**6)}",
    "date": lambda text, rng: f"[2024-{rng.randint(1, 12)}-{rng.randint(1, 28)}] {text}",
    "hash": lambda text, rng: f"{text} {rng.getrandbits(128):032x}",
    "uuid": lambda text, rng: f"{uuid.UUID(int=rng.getrandbits(128))} {text}",
    "case": lambda text, rng: rng.choice([str.upper, str.title])(text).replace(" ", "\n", 1),
}


def thrice(form, n_texts):
    """Return three copies of so many texts. Row n is a copy of text ``n % n_texts``."""
    rng = random.Random(0)
    words = made_up_words(500, rng)
    texts = [" ".join(rng.sample(words, 12)) for _ in range(n_texts)]
    return [FORMS[form](text, rng) for text in texts * 3]


def groups_of(texts):
    return copy_groups(Texts.of(texts).sketches())


@pytest.mark.parametrize("form", FORMS)
def test_copies_are_grouped_and_other_texts_are_not(form):
    groups = groups_of(thrice(form, 300)).reshape(3, -1)
    assert np.mean(groups == groups[0]) > 0.98
    assert len(set(groups[0])) == 300


def test_texts_that_are_mostly_ids_are_told_apart():
    assert len(set(groups_of([f"shop{n}" for n in range(500)]))) > 495


@given(st.lists(any_text, min_size=1, max_size=5))
def test_any_text_is_a_copy_of_itself(texts):
    first, second = groups_of([f"{text}." for text in texts] * 2).reshape(2, -1)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("most_held", [300, 30])
def test_a_split_keeps_copies_together_even_if_it_looks_at_a_sample(most_held, monkeypatch):
    monkeypatch.setattr(_dataset, "_BLOCK_BYTES", 1 << 16)
    rng = np.random.default_rng(0)
    data = Dataset.in_memory(TextRows.of(thrice("ticket", 1000), np.arange(3000) % 1000), rng)
    rest, held = data.split(0.1, most_held, lambda codes: None, rng)
    assert len(held) >= most_held * 0.9
    assert not rest.counts[np.unique(held.codes)[:-1]].any()


def test_folds_keep_copies_together():
    rows = TextRows.of(thrice("date", 60), np.arange(180) % 60)
    folds = folds_to_try(Dataset([rows]), None, Targets("softmax", 3, np.arange(60) % 3))
    assert [len(set(fold.codes)) for fold in folds] == [15] * 4
    assert [len(fold) for fold in folds] == [45] * 4


@pytest.mark.parametrize("form", ["ticket", "uuid"])
def test_a_report_is_not_flattered_by_copies(form, tmp_path):
    labels = random.Random(1).choices("ab", k=500) * 3
    with open(tmp_path / "t.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "label"), *zip(thrice(form, 500), labels, strict=True)]
        )
    with pytest.warns(UserWarning, match="no better than guessing"):
        report = fastmlp.train(tmp_path / "t.csv", random_state=0)[1]
    assert report.accuracy < 0.7
