"""Real MPI ranks on this machine. Skipped without mpiexec, except in CI."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fastmlp import KeyedVectors

pytestmark = pytest.mark.skipif(
    not shutil.which("mpiexec") and "FASTMLP_REQUIRE_MPI" not in os.environ, reason="needs MPI"
)
# Open MPI otherwise refuses a container's root user, and more ranks than cores.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


@pytest.fixture
def mpiexec(text_file):
    def launch(ranks, *arguments):
        return subprocess.run(
            ["mpiexec", "-n", str(ranks), sys.executable, "-m", *arguments],
            cwd=text_file.parent,
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )

    return launch


@pytest.mark.parametrize(
    ("case", "ranks"),
    [
        ("shares", 2),
        ("shares", 3),
        ("training", 3),
        ("logging_once", 2),
        ("rates", 2),
        ("merging", 3),
        ("interruptions", 2),
        ("failures", 2),
        ("resuming", 2),
    ],
)
def test_cases(mpiexec, case, ranks):
    done = mpiexec(ranks, "mpi4py", Path(__file__).with_name("mpi_cases.py"), case)
    assert done.returncode == 0, done.stderr


def test_the_command_reports_once(mpiexec, text_file):
    done = mpiexec(2, "fastmlp", "embed", "text.txt", "-o", "v.bin", "--mpi", "--json")
    facts = json.loads(done.stdout)
    assert (facts["ranks"], facts["sentences"]) == (2, 1500)
    assert facts["bytes_exchanged"] > 0
    assert len(KeyedVectors.load_word2vec_format(text_file.with_name("v.bin"))) == 100


def test_another_ranks_error_is_one_line(mpiexec, text_file):
    text_file.write_bytes(text_file.read_bytes() + b"caf\xe9 au lait\n")
    done = mpiexec(2, "fastmlp", "embed", "text.txt", "-o", "v.bin", "--mpi")
    [line] = [line for line in done.stderr.splitlines() if line.startswith("fastmlp:")]
    assert (done.returncode, "0xe9" in line, line.endswith("(on MPI rank 1)")) == (1, True, True)
    assert "Traceback" not in done.stderr
