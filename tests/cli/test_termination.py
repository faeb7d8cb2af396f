"""A command that is told to stop leaves no temporary files."""

import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from fastmlp import TextClassifier

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")

# Runs a command, and sends it a signal twice when it first calls the function that is named.
SCRIPT = """
import os, pkgutil, signal, sys
from fastmlp.cli import main

number, disposition, owner, name, *arguments = sys.argv[1:]
signal.signal(int(number), getattr(signal, disposition))
original = getattr(owner := pkgutil.resolve_name(owner), name)

def signalled(*args):
    try:
        signal.raise_signal(int(number))
    finally:
        signal.raise_signal(int(number))
    return original(*args)

setattr(owner, name, signalled)
sys.exit(main(arguments))
"""
ANSWERING, FLUSHING = ("fastmlp.workflows._answers:Answerer", "cells"), ("os", "fsync")
PREDICT = ["predict", "m", "in.parquet.gz", "-o", "out"]


@pytest.fixture
def signalled(run, tickets):
    TextClassifier(max_iter=1, random_state=0).fit(*tickets).save("m")
    frame = pd.DataFrame({"text": tickets[0], "label": tickets[1]})
    Path("in.parquet.gz").write_bytes(gzip.compress(frame.to_parquet()))
    Path("out").write_text("earlier")
    Path("temporary").mkdir()

    def signalled(name, disposition, moment, arguments):
        words = [str(int(getattr(signal, name))), disposition, *moment, *arguments]
        environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
        done = subprocess.run([sys.executable, "-c", SCRIPT, *words], env=environment)
        left = {path.name for path in Path().rglob("*")}
        assert left == {"m", "in.parquet.gz", "out", "temporary"}
        return done.returncode

    return signalled


@pytest.mark.parametrize(
    ("name", "moment", "arguments", "status"),
    [
        ("SIGTERM", ANSWERING, [*PREDICT, "--output-format", "csv"], 143),
        ("SIGHUP", FLUSHING, [*PREDICT, "--output-format", "parquet"], 129),
        ("SIGTERM", FLUSHING, ["train", "in.parquet.gz", "-o", "out", "--epochs", "1"], 143),
        ("SIGHUP", FLUSHING, ["embed", "in.parquet.gz", "-o", "out", "--format", "text"], 129),
    ],
)
def test_nothing_stays_behind(signalled, name, moment, arguments, status):
    assert signalled(name, "SIG_DFL", moment, arguments) == status
    assert Path("out").read_text() == "earlier"


def test_an_ignored_signal_stays_ignored(signalled):
    assert signalled("SIGHUP", "SIG_IGN", ANSWERING, [*PREDICT, "--output-format", "csv"]) == 0
    assert len(pd.read_csv("out")) == 400


def test_a_callers_handlers_are_restored(run):
    before = list(map(signal.getsignal, (signal.SIGTERM, signal.SIGHUP)))
    assert run("info", "absent")[0] == 1
    assert list(map(signal.getsignal, (signal.SIGTERM, signal.SIGHUP))) == before
