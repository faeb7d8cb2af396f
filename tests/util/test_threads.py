import multiprocessing
import sys
import threading
import time

import pytest

from fastmlp._util.cores import _quota_cores, count_workers, group_settings, usable_cores
from fastmlp._util.threads import meanwhile, run_slices


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order(workers):
    results = []
    run_slices(lambda worker, n: (worker, n), range(200), workers, results.append)
    assert [n for _, n in results] == list(range(200))
    assert {worker for worker, _ in results} <= set(range(workers))


def test_slices_run_at_once_on_numbered_threads():
    barrier, workers = threading.Barrier(3, timeout=30), []
    run_slices(lambda worker, _: (barrier.wait(), worker)[1], range(3), 3, workers.append)
    assert sorted(workers) == [0, 1, 2]


def test_an_error_stops_the_work():
    started, ended = [], []

    def work(worker, n):
        started.append(n)
        time.sleep(0.002)
        ended.append(n)
        return 1 / (n - 5)

    with pytest.raises(ZeroDivisionError):
        run_slices(work, range(10_000), 2, lambda _: None)
    assert len(started) < 50
    assert sorted(ended) == sorted(started)


def test_a_lone_slice_stays_on_the_calling_thread():
    threads = []
    run_slices(lambda *_: threading.get_ident(), [0], 8, threads.append)
    assert threads == [threading.get_ident()]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_in_a_forked_child():
    def meet():
        barrier = threading.Barrier(2, timeout=30)
        run_slices(lambda *_: barrier.wait(), range(2), 2)

    meet()
    child = multiprocessing.get_context("fork").Process(target=meet, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, float("inf")),
        ({"cpu.max": "max 100000"}, float("inf")),
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        (
            {
                "own": "4:memory:/x\n3:cpuacct,cpu:/slurm/job/step\n0::/\n",
                "cpu/slurm/job/cpu.cfs_quota_us": "400000",
                "cpu/slurm/job/cpu.cfs_period_us": "100000",
            },
            4,
        ),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_container_quotas(tmp_path, files, cores):
    for name, text in {"own": "0::/a/b\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _quota_cores(root=tmp_path, membership=tmp_path / "own") == cores


def test_worker_counts():
    assert count_workers(None) == count_workers(-1) == usable_cores()
    with pytest.raises(ValueError, match="workers must be from 1"):
        count_workers(0)


def test_a_memory_limit_on_a_nested_group_of_version_1(tmp_path):
    (tmp_path / "memory/slurm/job").mkdir(parents=True)
    (tmp_path / "memory/slurm/job/memory.limit_in_bytes").write_text("5000\n")
    (tmp_path / "own").write_text("3:cpu:/\n4:memory:/slurm/job/step\n")
    places = {"root": tmp_path, "membership": tmp_path / "own"}
    assert group_settings("memory.max", "memory.limit_in_bytes", **places) == [[5000]]


def test_a_job_runs_meanwhile_and_its_error_surfaces():
    barrier = threading.Barrier(2, timeout=30)

    def job():
        barrier.wait()
        raise OSError("out of luck")

    with pytest.raises(OSError, match="out of luck"), meanwhile(job):
        barrier.wait()


def test_the_block_knows_when_its_job_has_ended():
    go, deadline = threading.Event(), time.monotonic() + 30
    with meanwhile(go.wait) as running:
        before = running()
        go.set()
        while running() and time.monotonic() < deadline:
            time.sleep(0.001)
        assert (before, running()) == (True, False)
