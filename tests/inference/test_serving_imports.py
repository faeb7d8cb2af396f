"""A service that only predicts loads little code."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.paths import SAVED

PROGRAM = """
import sys
import fastmlp

predictor = fastmlp.Predictor.load(sys.argv[1])
predictor.{call}
print(*sys.modules)
"""
UNNEEDED = {
    "sklearn",
    "scipy",
    "fastmlp.io._annotations.conll",
    "fastmlp.io._files.replace",
    "fastmlp.io._formats.gensim",
    "fastmlp.io._labels",
    "fastmlp.io._tables",
}


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("textclassifier", "predict(['lost my card'])"),
        ("textregressor", "predict(['lost my card'])"),
        ("windowtagger", "predict([['we', 'met', 'Ada']])"),
        ("windowtagger", "extract('we met Ada')"),
    ],
)
def test_serving_loads_few_modules_and_no_reader_or_writer(name, call):
    path = SAVED / "7d2fa44" / f"{name}.model"
    command = [sys.executable, "-c", PROGRAM.format(call=call), path]
    loaded = set(subprocess.check_output(command, text=True).split())
    ours = {module for module in loaded if module.partition(".")[0] == "fastmlp"}
    assert len(ours) < 50, sorted(ours)
    assert not loaded & UNNEEDED


@pytest.mark.parametrize("module", sorted(UNNEEDED))
def test_the_unneeded_modules_exist(module):
    """If one were renamed, the test above could no longer find it."""
    assert find_spec(module)
