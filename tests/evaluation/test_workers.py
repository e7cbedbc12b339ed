"""Fits that are shared out give the local result."""

import os
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

from forecaster.forecasting import training
from forecaster.forecasting.members import Members
from tests.evaluation.test_backtest import backtest
from tests.project import Project, daily_csv

OPTIONS = "--first-issue 2023-06-20 --issues 12 --step-hours 120 --model hierstt"


def new_project(folder):
    project = Project(folder)
    project.init(daily_csv(days=240))
    project.add("[hierstt]\nfull_steps = 2\nnightly_steps = 1")
    project.edit("# days = 28", "days = 7\narchive_days = 40\npaths = 200")
    return project


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return backtest(new_project(tmp_path_factory.mktemp("alone")), f"{OPTIONS} --jobs 1")[1]


def fits_here(monkeypatch):
    days, issue = [], Members._issue
    monkeypatch.setattr(Members, "_issue", lambda *args: days.append(args[-1]) or issue(*args))
    return days


def test_on_local_cores(alone, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "PARALLEL_FROM_SECONDS", 0)
    here = fits_here(monkeypatch)
    assert_frame_equal(
        backtest(new_project(tmp_path), f"{OPTIONS} --jobs 2")[1], alone, check_exact=True
    )
    assert len(here) == 2


def test_on_a_dask_cluster_that_loses_a_worker_midway(alone, tmp_path, monkeypatch):
    project, here, killed = new_project(tmp_path), fits_here(monkeypatch), []
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers = client.run(os.getpid)

        def kill_a_busy_worker():
            deadline = time.monotonic() + 100
            while not killed and time.monotonic() < deadline:
                busy = [address for address, tasks in client.processing().items() if tasks]
                if busy and len(list(project.folder.glob("store/cache/*"))) >= 5:
                    os.kill(workers[busy[0]], signal.SIGKILL)
                    killed.append(busy[0])
                time.sleep(0.01)

        (killer := threading.Thread(target=kill_a_busy_worker)).start()
        _, found = backtest(project, f"{OPTIONS} --cluster {cluster.scheduler_address}")
        killer.join()
    assert killed and not here
    assert_frame_equal(found, alone, check_exact=True)
