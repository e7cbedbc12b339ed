import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from forecaster import daemon, settings
from tests.project import daily_csv

LONDON = ZoneInfo("Europe/London")


def test_it_runs_at_its_time_stops_on_sigterm_and_does_not_run_twice(project):
    # A zone where it is about noon, so that the date cannot change during the test.
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    now = datetime.now(ZoneInfo(zone))
    project.init(daily_csv(days=30, first=now.date() - timedelta(30)))
    project.edit("Europe/London", zone)
    project.edit('# at = "05:00"', f'at = "{now + timedelta(seconds=6):%H:%M:%S}"')
    command = [sys.executable, "-m", "forecaster", "daemon", "--config", project.config]
    with subprocess.Popen(
        ["timeout", "120", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        ending = next(line for line in process.stderr if line.startswith("The run for"))
        process.terminate()
    assert "is done" in ending and process.returncode == 0
    assert (project.folder / "output" / str(now.date()) / "mail/network.eml").exists()

    restarted = daemon.Nightly(
        project.config, settings.load(project.config), lambda: now + timedelta(hours=1)
    )
    restarted.run_if_due()
    assert restarted.child is None


@pytest.mark.parametrize("change", [date(2023, 3, 26), date(2023, 10, 29)])
def test_one_run_per_local_date_when_the_clocks_change(project, monkeypatch, change):
    project.init(daily_csv())
    project.edit('# at = "05:00"', 'at = "01:30"')
    started = []

    def start(command):
        started.append(command[-1])
        return SimpleNamespace(wait=lambda: 1)

    monkeypatch.setattr(subprocess, "Popen", start)
    first = datetime(change.year, change.month, change.day - 1, 14, 30, tzinfo=UTC)
    ticks = ((first + timedelta(hours=n)).astimezone(LONDON) for n in range(48))
    nightly = daemon.Nightly(project.config, settings.load(project.config), ticks.__next__)
    for _ in range(48):
        nightly.run_if_due()
    assert started == [f"--date={change + timedelta(n)}" for n in (-1, 0, 1)]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    text = (Path(__file__).parent.parent / "systemd/forecaster.service").read_text()
    unit = tmp_path / "forecaster.service"
    unit.write_text(text.replace("/opt/forecaster/bin", str(Path(sys.executable).parent)))
    command = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
