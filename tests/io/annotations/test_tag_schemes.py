"""The ways in which tags mark spans, and slips among them."""

import json

import numpy as np
import pytest

import fastmlp
from fastmlp import WindowTagger
from fastmlp.io import read_conll, read_spans
from fastmlp.io._annotations.tag_names import Notation

TOKENS = ["we", "met", "Ann", "B", "Lee", "and", "Bob", "at", "a", "b"]


@pytest.mark.parametrize(
    ("tags", "types"),
    [
        ("O O B-PER M-PER E-PER O S-PER O B-LOC E-LOC", ("PER", "LOC")),
        ("O O B-PER M-PER E-PER O W-PER O B-LOC E-LOC", ("PER", "LOC")),
        ("O O PER-B PER-I PER-I O PER-B O LOC-B LOC-I", ("PER", "LOC")),
        ("O O PER_B PER_I PER_L O PER_U O E_MAIL_B E_MAIL_L", ("PER", "E_MAIL")),
        ("O O B-PER I-PER I-PER O B-PER O B-VITAMIN-E I-VITAMIN-E", ("PER", "VITAMIN-E")),
        ("o o b-per i-per i-per o b-per o b-loc i-loc", ("per", "loc")),
        ("O O B:PER I:PER I:PER O B:PER O B:LOC I:LOC", ("PER", "LOC")),
        ("O O B M E O S O B E", ("", "")),
    ],
)
def test_each_scheme_gives_spans_and_its_own_tags(tags, types, tmp_path):
    tags = tags.split()
    WindowTagger(random_state=0, max_iter=30).fit([TOKENS] * 5, [tags] * 5).save(tmp_path / "m")
    model = fastmlp.load(tmp_path / "m")
    assert model.predict([TOKENS]) == [tags]
    assert model.classes_[np.argmax(model.predict_proba([TOKENS])[0], axis=1)].tolist() == tags
    found = [span[:2] for span in model.extract(" ".join(TOKENS))]
    assert found == [("Ann B Lee", types[0]), ("Bob", types[0]), ("a b", types[1])]
    # Two of the three spans that it finds are right, and nine of the ten tags.
    assert model.score([TOKENS], [[*tags[:6], tags[0], *tags[7:]]]) == pytest.approx(0.8)


@pytest.mark.parametrize(
    "tags",
    [
        "O SIZE-S SIZE-M SIZE-L",
        "O PER LOC E-MAIL",
        "O PER LOC VITAMIN-B",
        "N V O S L B M E U ^ !",
        "N-S N-P V-I V-P ADJ-S ADV DET",
        "B M",
    ],
)
def test_other_tags_are_neither_spans_nor_slips(write, tags):
    assert not Notation(tags.split()).marks_spans
    assert read_conll(write("".join(f"w {tag}\n" for tag in tags.split())))[1] == [tags.split()]


@pytest.mark.parametrize("slip", ["0", "o", "OO", "\u041e", "BPER", "B-", "PER", "PER-B", "_"])
def test_a_slip_is_an_error_that_names_its_place(write, slip):
    tags = [["B-PER", "I-PER", "O"]] * 400 + [["O", slip, "O"]]
    tokens = [["a", "b", "c"]] * len(tags)
    lines = "\n".join("".join(f"w\t{tag}\n" for tag in own) for own in tags)
    with pytest.raises(ValueError, match=f"line 1602: the tag '{slip}'"):
        read_conll(write(lines))
    rows = (json.dumps({"tokens": tokens[0], "tags": own}) for own in tags)
    with pytest.raises(ValueError, match=f"line 401: the tag '{slip}'"):
        read_spans(write("\n".join(rows), "t.jsonl"))
    model = WindowTagger(max_iter=1).fit(tokens[:5], tags[:5])
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match=f"sentence 400: the tag '{slip}'"):
            method(tokens, tags)


def test_a_zero_for_every_outside_tag_is_refused_too(write):
    with pytest.raises(ValueError, match="line 2: the tag '0'"):
        read_conll(write("Ann B-PER\n" + "w 0\n" * 50))
