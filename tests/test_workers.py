"""The answer for a seed is the same here, on local processes, and on a Dask cluster on loopback."""

import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import holtzen
from holtzen.inference.registry import registered
from holtzen.inference.workers import Workers

MESHES = Path(__file__).parent.parent / "benchmarks" / "models" / "eight_meshes.py"
SAMPLED = """
def part(k):
    x = normal(0, 1)
    observe(student_t(3, x * normal(1, 0.3) * normal(1, 0.3), 1), k)
    return x > 0.5
count = sum(part(k) for k in range(3))
"""
ONE_SAMPLED = "x = normal(0, 1)\nobserve(student_t(3, x * normal(1, 0.3) * normal(1, 0.3), 1), 2)\n"
CENSORED = ONE_SAMPLED + "observe(normal(x, 1) > 3)\n"
SLOW = "def coin(k):\n    return flip(k / 10)\ncount = sum(coin(k) for k in range(1, 7))\n"


def slow_engine(folder):
    """Defined here so that it travels by value. It notes which process takes each call."""

    class Slow:
        name, functions = "slow", {"coin"}

        def bid(self, subquery):
            if not subquery.call:
                raise holtzen.Decline("it is no call")
            return holtzen.Bid("exact", 1e6, "it takes its time")

        def solve(self, subquery, bid, budget):
            (k,) = subquery.call.arguments
            (folder / str(os.getpid())).touch()
            time.sleep(0.5)
            return holtzen.from_distribution(subquery, {True: k / 10, False: 1 - k / 10})

    return Slow()


@pytest.fixture
def cluster(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    dask = [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *local]
    commands = [[*dask, "scheduler", "--host", address, *local], worker, worker]
    processes = [subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for command in commands]
    try:
        from distributed import Client

        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def sent(monkeypatch):
    """The name of the function in each call that goes to a worker. Here no work is too light to go."""
    names, run = [], Workers.run

    def noting(self, function, calls):
        names.extend([function.__name__] * len(calls))
        return run(self, function, calls)

    monkeypatch.setattr(Workers, "run", noting)
    monkeypatch.setattr("holtzen.inference.workers.WORTH_SENDING", 1)
    return names


def one_sampled(engine, tolerance, model=ONE_SAMPLED, **settings):
    return holtzen.infer(model, "x > 1", "E[x]", engines=engine, tolerance=tolerance, **settings).answers


def test_a_small_program_starts_no_worker(monkeypatch):
    monkeypatch.delattr(Workers, "run")
    assert holtzen.infer(
        "a, b = normal(0, 1), normal(0, 2)\n", "a > 0 and b > 0", jobs=2
    ).value == pytest.approx(0.25)


def test_the_pieces_of_one_sampler_on_processes(sent):
    assert one_sampled("sampling", 0.002, CENSORED, jobs=2) == one_sampled("sampling", 0.002, CENSORED)
    assert sent.count("_draw") > 1


def test_chains_and_pieces_on_a_cluster(cluster, sent):
    alone = one_sampled("nuts", 0.02)
    assert one_sampled("nuts", 0.02, jobs=2) == one_sampled("nuts", 0.02, scheduler=cluster[0]) == alone
    assert one_sampled("sampling", 0.002, scheduler=cluster[0]) == one_sampled("sampling", 0.002)
    assert {"_run", "_draw"} <= set(sent)


def test_exact_sub_queries_on_processes(sent):
    assert (
        holtzen.infer(MESHES, data={"n": 6}, jobs=2).answers == holtzen.infer(MESHES, data={"n": 6}).answers
    )
    assert "_plan" in sent


def test_sampled_sub_queries_on_processes(sent):
    def answers(jobs):
        return holtzen.infer(SAMPLED, "count == 2", engines="sampling", tolerance=0.003, jobs=jobs).answers

    assert answers(2) == answers(1)
    assert "_replay" in sent


def test_a_custom_engine_on_processes(tmp_path):
    with registered(slow_engine(tmp_path)):
        result = holtzen.infer(SLOW, "count == 6", engines="slow", jobs=2)
    assert result.value == pytest.approx(720 / 10**6)
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2


def test_an_engine_that_cannot_travel_runs_here(tmp_path, monkeypatch):
    engine = slow_engine(tmp_path)
    engine.lock = threading.Lock()
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with registered(engine):
        assert holtzen.infer(SLOW, "count == 6", engines="slow", jobs=2).value == pytest.approx(720 / 10**6)
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]


def test_a_cluster_that_loses_its_workers(cluster, tmp_path, monkeypatch):
    address, (victim, survivor) = cluster

    def kill_once_busy():
        deadline = time.monotonic() + 60
        while not (tmp_path / str(victim.pid)).exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        victim.kill()

    killer = threading.Thread(target=kill_once_busy)
    killer.start()
    with registered(slow_engine(tmp_path)):
        result = holtzen.infer(SLOW, "count == 6", engines="slow", scheduler=address)
    killer.join()
    assert result.value == pytest.approx(720 / 10**6)
    assert (tmp_path / str(victim.pid)).exists()
    assert (tmp_path / str(survivor.pid)).exists()

    survivor.kill()
    monkeypatch.setattr("holtzen.inference.cluster._CHECK_SECONDS", 0.1)
    monkeypatch.setattr("holtzen.inference.cluster._PATIENCE_SECONDS", 0.1)
    with registered(slow_engine(tmp_path)), pytest.raises(holtzen.NoAnswer, match="has had no worker"):
        holtzen.infer(SLOW, "count == 6", engines="slow", scheduler=address)
