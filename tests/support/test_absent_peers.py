"""The skipping of tests whose peer is not installed, tried in a run of pytest of its own."""

import subprocess
import sys

from tests.support.paths import ROOT

CONFTEST = f"""
import sys
sys.path.append({str(ROOT)!r})
from tests.support.absent_peers import skip_users_if_absent
skip_users_if_absent("missing_peer", "needs the missing peer")
skip_users_if_absent("wave", "needs wave")
"""
TESTS = """
import wave
import missing_peer.models
from missing_peer.models.callbacks import Callback

class Logger(Callback):
    pass

def test_calling():
    missing_peer.models.Model.load("file")

def test_reading_a_constant():
    assert missing_peer.models.STOP_WORDS == {"a"}

def test_subclassing():
    Logger()

def test_an_installed_peer_is_itself():
    assert isinstance(wave.Error("message"), Exception)

def test_a_failure_is_not_hidden():
    assert False
"""


def test_only_tests_that_call_an_absent_peer_are_skipped(write, tmp_path):
    write(CONFTEST, "conftest.py")
    write(TESTS, "test_peers.py")
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "--color=no"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed, 3 skipped" in output
    assert "needs the missing peer" in output
