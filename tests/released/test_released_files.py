"""Every file and pickle that a release wrote opens, answers as it did, and can go on learning.

released_files.py recorded them, in a folder of tests/saved for each release.
"""

import json
import pickle
import shutil
from functools import cache
from operator import attrgetter

import numpy as np
import pytest
from sklearn.base import clone

import fastmlp
from tests.support import released_files as released
from tests.support.paths import SAVED
from tests.support.released_files import answers, opened

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    # The questions have unknown words on purpose, and the models have too few texts to learn much.
    pytest.mark.filterwarnings("ignore:.* texts have no known token"),
    pytest.mark.filterwarnings("ignore:the model .* no better than guessing"),
]

RELEASES = sorted(path.parent for path in SAVED.glob("*/answers.json"))


def files(*patterns):
    """Run a test on each file whose name matches one of these patterns."""
    found = {path for release in RELEASES for own in patterns for path in release.glob(own)}
    paths = sorted(path for path in found if path.stem not in ("answers", "public-names"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.name}")


@cache
def recorded(release):
    return json.loads((release / "answers.json").read_text())


def assert_agrees(found, expected, place):
    """Compare plain data. Numbers may differ by rounding, and objects may have gained settings."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{place} lacks {key}"
            assert_agrees(found[key], value, f"{place}[{key}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, pair in enumerate(zip(found, expected, strict=True)):
            assert_agrees(*pair, f"{place}[{number}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5), place
    else:
        assert found == expected, place


def assert_as_recorded(one, path):
    assert_agrees(answers(one), recorded(path.parent)[path.stem], path.name)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released.write_inputs()


@files("*.model", "*.pickle")
def test_a_released_file_answers_as_it_did_and_is_stored_again(path):
    one = opened(path)
    assert_as_recorded(one, path)
    if path.suffix == ".pickle":
        assert_as_recorded(pickle.loads(pickle.dumps(one)), path)
    else:
        one.save("again.model")
        assert_as_recorded(fastmlp.load("again.model"), path)


@files("textclassifier*.model", "textregressor*.model", "windowtagger*.model")
def test_a_released_file_is_served(path):
    expected = recorded(path.parent)[path.stem]["answers"]
    if "predict" not in expected:
        with pytest.raises(ValueError, match="not a fitted"):
            fastmlp.Predictor.load(path)
        return
    served = answers(fastmlp.Predictor.load(path, mmap="r"))["answers"]
    shared = expected.keys() & {"predict", "predict_proba", "spans", "classes_"}
    assert_agrees(served, {name: expected[name] for name in shared}, path.name)


@files("mlpclassifier.pickle", "textclassifier.pickle")
def test_a_calibrator_around_a_released_pickle_is_still_given_probabilities(path):
    model = opened(path)
    inputs = released.X if "mlp" in path.name else released.TEXTS
    assert not hasattr(model, "decision_function")
    assert not hasattr(pickle.loads(pickle.dumps(model)), "decision_function")
    assert hasattr(clone(model), "decision_function")
    assert hasattr(opened(path.with_stem(f"{path.stem}-unfitted")), "decision_function")
    model.save("again.model")
    again = pickle.loads(pickle.dumps(fastmlp.load("again.model")))
    assert len(again.decision_function(inputs)) == len(inputs)


@files("word2vec*", "fasttext.*", "fasttext-*", "doc2vec*")
def test_released_vectors_train_on(path):
    model, text = opened(path), released.SENTENCES
    if isinstance(model, fastmlp.Doc2Vec):
        tag = model.dv.index_to_key[0] if len(model.dv) else 0
        text = [fastmlp.TaggedDocument(own, [tag]) for own in text]
    elif "tokenized" in path.name:
        text = released.TEXTS
    if not len(model.wv):
        model.build_vocab(text)
    before = model.wv.vectors.copy()
    model.train(text, epochs=2)
    assert np.isfinite(model.wv.vectors).all()
    assert not np.array_equal(model.wv.vectors, before) or path.stem == "doc2vec-dbow"


@files("checkpoint-*")
def test_a_released_checkpoint_is_resumed(path):
    before = recorded(path.parent)[path.stem]["answers"]["loss_history"]
    shutil.copyfile(path, path.stem)
    model = released.train_with_checkpoint(path.stem, resume=True)
    assert 0 < len(before) < len(model.loss_history) == model.epochs
    assert model.loss_history[: len(before)] == pytest.approx(before, rel=1e-4)


@files("mlp*-unfitted.*", "*nb-unfitted.*", "*er-unfitted.*", "*or-unfitted.*", "*on-unfitted.*")
def test_a_released_unfitted_estimator_is_fitted(path):
    assert len(answers(released.fit(opened(path)))["answers"]) > 1


@files(
    *(f"textclassifier{kind}.*" for kind in ("", "-continued", "-subwords", "-table", "-pooled"))
)
def test_a_released_classifier_learns_another_class(path):
    model = opened(path).partial_fit(["parcel delayed"] * 4, ["shipping"] * 4)
    assert model.predict_proba(["parcel"]).shape == (1, len(model.classes_))
    assert "shipping" in model.classes_


@pytest.mark.parametrize("release", RELEASES, ids=attrgetter("name"))
def test_released_pickles_of_classes_and_functions_are_the_present_ones(release):
    then, now = opened(release / "public-names.pickle"), released.public_callables()
    assert then == {path: now[path] for path in then}


@pytest.mark.parametrize("release", RELEASES, ids=attrgetter("name"))
def test_no_recorded_file_is_missing(release):
    names = {path.stem for path in release.iterdir()}
    assert names == {*recorded(release), "answers", "public-names"}
