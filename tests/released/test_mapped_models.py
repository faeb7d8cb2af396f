"""A released file of any class can be mapped."""

import numpy as np
import pytest

import fastmlp
from tests.support import released_files as released
from tests.support.paths import SAVED

RELEASE = SAVED / "7d2fa44"


@pytest.mark.parametrize("path", sorted(RELEASE.glob("*.model")), ids=lambda path: path.stem)
def test_a_mapped_model_answers_as_a_copied_one(path):
    mapped, copied = fastmlp.load(path, mmap="r"), fastmlp.load(path)
    assert released.answers(mapped) == released.answers(copied)


def is_mapped(array):
    return array is not None and (isinstance(array, np.memmap) or is_mapped(array.base))


@pytest.mark.parametrize("kind", ["TextClassifier", "TextRegressor", "WindowTagger"])
def test_the_weights_stay_in_the_file(kind):
    path = RELEASE / f"{kind.lower()}.model"
    for load in (fastmlp.load, getattr(fastmlp, kind).load):
        for mmap in ("r", "c", None):
            weights = load(path, mmap=mmap)._predictor.network.parameters.values()
            assert is_mapped(max(weights, key=np.size)) == bool(mmap)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("textclassifier", (["parcel delayed"] * 4, ["shipping"] * 4)),
        ("textregressor", (["parcel delayed"] * 4, [1.0] * 4)),
        ("mlpregressor-continued", (released.X, released.X[:, :2])),
        ("multinomialnb", (abs(released.X), None)),
        ("perceptron", (released.X, None)),
    ],
)
def test_a_mapped_model_trains_on_as_a_copied_one(name, data):
    X, y = data
    mapped, copied = (fastmlp.load(RELEASE / f"{name}.model", mmap) for mmap in ("r", None))
    for model in (mapped, copied):
        model.partial_fit(X, model.predict(X) if y is None else y)
    assert released.answers(mapped) == released.answers(copied)
