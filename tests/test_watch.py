"""The status, drift, retention and backups."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from forecaster.watch.status import status
from tests.mail_server import mail_server
from tests.project import FIRST, daily_csv

DAY = date(2023, 3, 3)


@pytest.fixture
def project(project):
    project.init(daily_csv(sites="B"))
    project.edit("# days = 28", "days = 14\npaths = 200")
    return project


def test_status_is_well_until_a_run_is_overdue(project):
    assert "No run has finished" in project.cli("status", code=1).stdout
    assert not (project.folder / "store").exists()
    project.live(DAY)
    early, late = (
        status(project.settings(), datetime(2023, 3, 4, hour, tzinfo=UTC)) for hour in (4, 9)
    )
    assert early.ok and early.next_run == "2023-03-04T05:00:00+00:00"
    assert early.sites[0]["complete_through"] == "2023-03-02"
    assert late.problems == ["The run for 2023-03-04 is overdue."]


def test_status_loads_no_heavy_library(project):
    project.live(DAY)
    command = [sys.executable, "-X", "importtime", "-m", "forecaster", "status", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=project.folder)
    assert json.loads(result.stdout)["last_finished"] == str(DAY)
    assert not {"torch", "sklearn", "matplotlib", "polars"} & set(result.stderr.split())


def test_a_lasting_bias_is_told_once(project):
    counts = np.rint(300 * 1.01 ** np.arange(-60, 41).clip(0)).astype(int)
    days = [FIRST + timedelta(n) for n in range(101)]
    table = pl.DataFrame({"date": days, "site": "B", "visits": counts})
    with mail_server(project) as inbox:
        for seen in (100, 101):
            project.write(table.head(seen))
            project.live(FIRST + timedelta(seen), models=("weekday-mean",))
    assert len(inbox.alerts) == 1 and "too low over the last four weeks" in inbox.alerts[0]


def test_a_site_that_has_left_the_totals_is_still_a_stale_feed(project):
    rows = daily_csv(sites="AB").splitlines()
    project.write("\n".join(row for n, row in enumerate(rows) if n < 50 or ",B," in row))
    project.live(DAY)
    (problem,) = status(project.settings(), datetime(2023, 3, 3, 9, tzinfo=UTC)).problems
    assert problem.startswith("A has a stale feed")


def test_old_output_and_unused_cache_files_go_and_nothing_else(project):
    project.edit("# updates = [12, 18]", "keep_days = 2")
    project.live(DAY)
    mine, cache = (
        project.write("mine", "output/2020-01-01/notes.txt"),
        project.folder / "store/cache",
    )
    used, unused = set(cache.iterdir()), project.write("old", "store/cache/old.safetensors")
    for path in cache.iterdir():
        os.utime(path, (0, 0))
    project.live(DAY + timedelta(1))
    assert not unused.exists() and set() < used & set(cache.iterdir()) < used
    project.live(DAY + timedelta(3))
    assert sorted(path.name[5:] for path in mine.parents[1].iterdir()) == [
        "01-01",
        "03-04",
        "03-06",
    ]


def test_a_restored_backup_has_the_history_the_record_and_what_was_sent(project):
    with mail_server(project) as inbox:
        tables = (project.live(DAY) / "daily.csv").read_text()
        project.cli("backup", project.folder / "copy")
        assert "already exists" in project.cli("backup", project.folder / "copy", code=2).stderr
        shutil.rmtree(project.folder / "store")
        (project.folder / "copy").rename(project.folder / "store")
        project.write("\n".join(daily_csv(sites="B").splitlines()[::60]))
        assert (project.live(DAY) / "daily.csv").read_text() == tables
        assert len(inbox.received) == 2
        (page,) = project.live(DAY + timedelta(1)).glob("reports/b-*.html")
    assert "Since the report of Fri 3 Mar" in page.read_text()
