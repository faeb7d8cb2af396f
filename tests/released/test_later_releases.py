"""A file with anything that a later release added is refused, with the advice to upgrade."""

import copy
from functools import partial

import pytest

import fastmlp
from fastmlp.io._formats.model_file import read_model, saved_class_name, write_model
from tests.released.test_early_models import ESTIMATORS
from tests.support.paths import SAVED


def entries_of(saved):
    """Yield the list of pairs of each dict within a value in a model file."""
    if isinstance(saved, dict) and "dict" in saved:
        yield saved["dict"]
    if isinstance(saved, dict | list):
        for item in saved.values() if isinstance(saved, dict) else saved:
            yield from entries_of(item)


def with_one_addition(state):
    """Yield copies of a file's state, each with one name that this release lacks."""
    yield state | {"later": 1}
    yield state | {"settings": state["settings"] | {"later": 1}}
    if "fitted" in state:
        yield state | {"fitted": state["fitted"] | {"_later": 1}}
    for number in range(len(list(entries_of(state.get("fitted"))))):
        changed = copy.deepcopy(state)
        pairs = list(entries_of(changed["fitted"]))[number]
        by_name = {"weights0.first", "hidden.first", "steps", "weights1", "max_iter"}
        if not by_name & {name for name, _ in pairs}:
            pairs.append(["later", 1])
            yield changed


@pytest.mark.parametrize(
    "name",
    [f"{name.lower()}-1" for name in ESTIMATORS]
    + ["tfidf-1", "textclassifier-2", "textregressor-2", "windowtagger-2", "grams-2"],
)
def test_whatever_a_later_release_adds_is_put_down_to_it(name, tmp_path):
    kind = saved_class_name(path := SAVED / f"{name}.model")
    with read_model(path, kind) as (state, tensors):
        changes = list(with_one_addition(state))
    loaders = [fastmlp.load]
    if name.endswith("-2"):
        loaders += [fastmlp.Predictor.load, partial(fastmlp.Predictor.load, mmap="r")]
    for changed in changes:
        write_model(tmp_path / "m", kind, changed, tensors)
        for load in loaders:
            with pytest.raises(ValueError, match=r"a newer release wrote it, with the .*'_?later'"):
                load(tmp_path / "m")


@pytest.mark.parametrize("name", ["kind", "unicode", "task"])
def test_an_unknown_kind_of_featurizer_or_task_is_a_later_releases(name, tmp_path):
    with read_model(SAVED / "textclassifier-2.model", "TextClassifier") as (state, tensors):
        (pair,) = (p for pairs in entries_of(state["fitted"]) for p in pairs if p[0] == name)
    pair[1] = "later"
    write_model(tmp_path / "m", "TextClassifier", state, tensors)
    with pytest.raises(ValueError, match="a newer release wrote it"):
        fastmlp.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["word2vec", "vectors", "phrases", "frozenphrases", "corpus"])
def test_a_later_releases_setting_is_named(tmp_path, name):
    kind = saved_class_name(path := SAVED / f"{name}-1.model")
    with read_model(path, kind) as (state, tensors):
        state.get("settings", state)["min_n"] = 3
    write_model(tmp_path / "m", kind, state, tensors)
    with pytest.raises(ValueError, match=r"newer release wrote it.*'min_n'"):
        fastmlp.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["word2vec", "fasttext", "fasttextvectors", "vectors"])
def test_vectors_with_a_later_releases_setting_are_refused(run, name):
    kind = saved_class_name(path := SAVED / f"{name}-1.model")
    with read_model(path, kind) as (state, tensors):
        state.get("settings", state)["later"] = 1
        write_model("later.model", kind, state, tensors)
    assert "upgrade fastmlp" in run("convert", "later.model", "x.vec")[2]
