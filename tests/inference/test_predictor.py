"""Prediction apart from fitting, and the rules of text that saved models depend on."""

import ast
import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given

import fastmlp
from fastmlp._native.tokens import CHARACTERS, FIXED
from fastmlp.features._windows import keys_of
from fastmlp.inference._predictor_file import load_predictor
from tests.support.paths import SAVED
from tests.support.unicode_text import KNOWN, texts

TEXTS = ["Lost my café card", "send 50 abroad"]
INPUTS = {"textclassifier": TEXTS, "textregressor": TEXTS, "windowtagger": [["we", "met", "Zoë"]]}
PYTHON = CHARACTERS["python"]
SCRIPT = """
import sys
from fastmlp.cli import main
from fastmlp.inference._predictor_file import load_predictor

found = load_predictor(sys.argv[1])[0].predict({inputs!a})
assert main(["predict", sys.argv[1], sys.argv[2]]) == 0
assert not {{"sklearn", "scipy"}} & sys.modules.keys()
print(ascii(found if isinstance(found, list) else found.tolist()))
"""


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", INPUTS)
def test_a_file_predicts_without_scikit_learn_or_scipy(name, version, tmp_path):
    path, lines = SAVED / f"{name}-{version}.model", tmp_path / "lines.txt"
    lines.write_text("we met Ada\n")
    command = [sys.executable, "-c", SCRIPT.format(inputs=INPUTS[name]), path, lines]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    expected = list(fastmlp.load(path).predict(INPUTS[name]))
    assert np.array_equal(ast.literal_eval(output.splitlines()[-1]), expected)


def test_only_a_fitted_text_model_has_a_predictor(tmp_path):
    fastmlp.TextClassifier().save(tmp_path / "m")
    for path in (tmp_path / "m", SAVED / "perceptron-1.model"):
        with pytest.raises(ValueError, match="not a fitted text model or tagger"):
            load_predictor(path)


def test_edits_to_the_fitted_attributes_reach_prediction_and_the_file(tmp_path):
    model = fastmlp.load(SAVED / "textclassifier-1.model")
    model.classes_, model.threshold_ = [label.upper() for label in model.classes_], 1e-9
    model.save(tmp_path / "m")
    for one in (model, fastmlp.load(tmp_path / "m")):
        assert sorted(one.predict(TEXTS)[0]) == model.classes_.tolist()
    assert not hasattr(fastmlp.TextClassifier().fit(TEXTS, [0, 1]), "threshold_")


def test_a_model_keeps_the_tables_that_it_was_fitted_with(tmp_path):
    letter = "\U0001e4d0"  # of Nag Mundari, which came in Unicode 15
    old = fastmlp.load(SAVED / "windowtagger-1.model")
    new = fastmlp.WindowTagger(max_iter=1).fit([["a", "b"]], [[0, 1]])
    for model, tables in ((old, "python"), (new, "fixed")):
        model.save(tmp_path / "m")
        known = tables == "fixed" or unicodedata.category(letter) != "Cn"
        for one in (model, fastmlp.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
            featurizer = one._predictor.featurizer
            assert featurizer.unicode == tables
            assert list(featurizer.words(2 * letter)) == [[(0, 2)] if known else [(0, 1), (1, 2)]]
            shapes = keys_of([letter, "a"], featurizer.unicode)[:, 2]
            assert (shapes[0] == shapes[1]) == known


@pytest.mark.parametrize("characters", [FIXED, PYTHON], ids=["fixed", "python"])
def test_characters_have_pythons_properties(characters):
    # Five modifier letters became lower case in Unicode 15, and U+0295 has no case in Unicode 17.
    for char in set(KNOWN) - set("\u0295\u10fc\ua7f2\ua7f3\ua7f4\uab69"):
        inside = unicodedata.category(char)[0] in "LNM" or char in "_\u200c\u200d"
        space = char.isspace() or char in "\ufeff\u200b"
        alone = not space and (not inside or "\u3040" <= char <= "\u9fff")
        assert characters.stands_alone(char) == alone
        assert (characters.is_lower(char), characters.is_digit(char)) == (
            char.islower(),
            char.isdigit(),
        )
    assert set(characters.decimals()) & set(KNOWN) == set(filter(str.isdecimal, KNOWN))
    assert characters.words("It's 猫猫_e\u0301") == [
        (0, 2),
        (2, 3),
        (3, 4),
        (5, 6),
        (6, 7),
        (7, 10),
    ]


def test_the_two_tables_give_known_characters_the_same_keys():
    assert np.array_equal(keys_of(list(KNOWN), "fixed"), keys_of(list(KNOWN), "python"))


@given(texts)
def test_lower_case_is_pythons(text):
    assert FIXED.lower(text) == text.lower()
