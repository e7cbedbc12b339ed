"""The daemon's decisions under a clock that the tests set, and then the real process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from forecaster import daemon, nightly
from forecaster.errors import RunError
from forecaster.store import runs
from forecaster.store.ledger import Store
from tests.mail_server import mail_server
from tests.project import FIRST, daily_csv

DAY = date(2023, 3, 3)
LONDON = ZoneInfo("Europe/London")


def finished(code):
    return subprocess.Popen(["sh", "-c", f"exit {code}"], process_group=0)


class Host:
    """Runs are made in this process at the simulated time, or only `pretended`."""

    def __init__(self, project, now, pretended=False):
        self.project, self.now, self.pretended = project, now.astimezone(UTC), pretended
        self.started = []
        self.restart()

    def restart(self):
        self.daemon = daemon.Daemon(self.project.config, lambda: self.now, self.start)

    def start(self, config, options):
        now, when = self.now.astimezone(LONDON), datetime.fromisoformat(options[0][7:])
        self.started.append((f"{now:%d %H:%M}", runs.name_of(when)))
        try:
            settings = self.project.settings()
            if self.pretended:
                runs.record(Store(settings.store), runs.Run(runs.name_of(when), True, now, "done"))
            else:
                nightly.run(settings, nightly.Request(when, now, if_fresh="--if-fresh" in options))
        except RunError as error:
            return finished(error.exit_code)
        return finished(0)

    def wait(self, **time):
        end = self.now + timedelta(**time)
        while self.now < end:
            self.daemon.tick()
            if self.daemon.child:
                self.daemon.child.process.wait()
                self.daemon.tick()
            self.daemon.retry_mail()
            self.now += timedelta(minutes=5)


def at(day, hour):
    return datetime(day.year, day.month, day.day, hour, tzinfo=LONDON)


@pytest.fixture
def project(project):
    project.init(daily_csv(sites="B"))
    project.edit("# days = 28", "days = 7\npaths = 200\nblend = { structural = 1 }")
    return project


@pytest.mark.parametrize("change", [date(2023, 3, 26), date(2023, 10, 29)])
def test_one_run_per_local_date_when_the_clocks_change(project, change):
    project.edit('# at = "05:00"', 'at = "01:30"')
    host = Host(project, at(change - timedelta(1), 0), pretended=True)
    host.wait(hours=60)
    assert [name for _, name in host.started] == [str(change + timedelta(n)) for n in (-1, 0, 1)]


def test_after_downtime_there_is_one_run_for_today_then_the_latest_update(project):
    project.edit("# updates = [12, 18]", "updates = [9, 12, 18]")
    host = Host(project, at(DAY, 13), pretended=True)
    host.wait(hours=1)
    host.restart()
    host.wait(hours=6)
    assert host.started == [
        ("03 13:00", "2023-03-03"),
        ("03 13:05", "2023-03-03T1200"),
        ("03 18:15", "2023-03-03T1800"),
    ]


def test_a_new_time_in_the_settings_needs_no_restart(project):
    host = Host(project, at(DAY, 1), pretended=True)
    project.edit('# at = "05:00"', 'at = "02:00"')
    host.wait(hours=5)
    assert host.started == [("03 02:00", "2023-03-03")]


def test_it_waits_for_a_late_extract(project):
    project.write(daily_csv(days=59, sites="B"))
    with mail_server(project) as inbox:
        host = Host(project, at(DAY, 5))
        host.wait(minutes=30)
        assert not inbox.received and "waiting" in project.cli("status", code=1).stdout
        project.write(daily_csv(sites="B"))
        host.wait(hours=3)
    assert len(inbox.received) == 2 and "stale" not in inbox.received[0][1]["Subject"]


def test_at_the_deadline_it_runs_on_stale_data_tells_the_operator_once_and_stops_waiting(project):
    project.write(daily_csv(days=59, sites="B"))
    project.edit("# wait_minutes = 120", "wait_minutes = 20")
    with mail_server(project) as inbox:
        host = Host(project, at(DAY, 5))
        host.wait(hours=26)
    assert [time for time, _ in host.started][-2:] == ["03 05:20", "04 05:00"]
    assert len(inbox.alerts) == 1 and "B has a stale feed" in inbox.alerts[0]
    reports = [m["Subject"] for to, m in inbox.received if to == "b@example.org"]
    assert len(reports) == 2 and all("(stale data)" in subject for subject in reports)


def test_after_one_missed_deadline_it_still_waits_for_an_extract_that_is_a_little_late(project):
    project.write(daily_csv(days=59, sites="B"))
    project.edit("# wait_minutes = 120", "wait_minutes = 10")
    host = Host(project, at(DAY, 5))
    host.wait(hours=6)
    project.write(daily_csv(sites="B"))
    host.wait(hours=19)
    assert [time for time, _ in host.started][-2:] == ["04 05:00", "04 05:10"]


def test_a_failed_update_hides_no_failed_morning(project):
    project.edit("# updates = [12, 18]", "updates = [6]")  # Daily counts allow none.
    with mail_server(project) as inbox:
        host = Host(project, at(DAY, 5))
        host.wait(hours=2)
        project.write("date,site,visits\nnonsense,B,1\n")
        host.wait(hours=23)
    assert [alert.split()[3] for alert in inbox.alerts] == ["2023-03-03T0600", "2023-03-04"]


def test_a_failed_run_is_tried_again_and_the_operator_is_told_once_per_incident(project):
    with mail_server(project) as inbox:
        host = Host(project, at(DAY, 5))
        project.write("date,site,visits\nnonsense,B,1\n")
        host.wait(hours=1)
        assert len(host.started) == 3 and len(inbox.alerts) == 1 and "data.csv" in inbox.alerts[0]
        project.write(daily_csv(sites="B"))
        host.wait(hours=3)
        assert len(inbox.received) == 3
        project.edit("# percentile = 85", "percentil = 85")
        host.wait(hours=22)
    assert len(inbox.alerts) == 2 and "Did you mean 'percentile'" in inbox.alerts[1]


def test_under_systemd_a_restart_with_broken_settings_still_tells_the_operator(
    project, monkeypatch
):
    monkeypatch.setenv("STATE_DIRECTORY", str(project.folder))
    with mail_server(project) as inbox:
        host = Host(project, at(DAY, 5))
        project.edit("[forecast]", "[forecast")
        host.restart()
        host.wait(minutes=5)
    assert "not valid TOML" in inbox.alerts[0]


def test_mail_goes_out_when_the_server_is_back_without_another_run(project):
    with mail_server(project) as inbox:
        inbox.down, host = True, Host(project, at(DAY, 5))
        host.wait(hours=3)
        host.restart()
        inbox.down = False
        host.wait(minutes=70)
    assert len(host.started) == 1 and len(inbox.received) == 2


def test_a_run_past_its_time_limit_is_ended_with_its_workers(project):
    with mail_server(project) as inbox:
        now = at(DAY, 9)
        stuck = subprocess.Popen(
            "sleep 600 & wait", shell=True, process_group=0, stdout=subprocess.PIPE
        )
        watching = daemon.Daemon(project.config, lambda: now, lambda *_: stuck)
        watching.tick()
        now += timedelta(minutes=181)
        watching.tick()
        watching.retry_mail()
    # The pipe closes only once the worker has gone too.
    assert stuck.communicate(timeout=5) and stuck.returncode == -signal.SIGTERM
    assert "stopped after 180 minutes" in inbox.alerts[0]


def until(condition):
    deadline = time.monotonic() + 45
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_the_real_daemon_survives_a_crash_stops_on_sigterm_and_catches_up_once(project):
    # A zone where it is about noon, so that the date cannot change during the test.
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    today = datetime.now(ZoneInfo(zone)).date()
    project.write(daily_csv(sites="B", first=FIRST + (today - DAY)))
    project.edit("Europe/London", zone)
    store = Store(project.folder / "store")
    command = [sys.executable, "-m", "forecaster", "daemon", "--config", project.config]
    with mail_server(project) as inbox, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0forecaster-{os.getpid()}")
        systemd.settimeout(60)
        told = os.environ | {"NOTIFY_SOCKET": f"@forecaster-{os.getpid()}"}
        with subprocess.Popen(command, env=told) as process:
            try:
                assert {systemd.recv(99), systemd.recv(99)} == {b"READY=1", b"WATCHDOG=1"}
                child = until(lambda: store.holder != process.pid and store.holder)
                os.kill(child, signal.SIGSTOP)
                assert f"Process {child} is using" in project.cli("run", code=1).stderr
                assert (
                    json.loads(project.cli("status", "--json", code=1).stdout)["running"] == child
                )
                os.kill(child, signal.SIGCONT)
            finally:
                process.terminate()
        assert process.returncode == 0 and not store.holder and not runs.latest(store, 1)

        with subprocess.Popen(command) as process:
            try:
                os.kill(until(lambda: store.holder != process.pid and store.holder), signal.SIGKILL)
                assert "SIGKILL" in until(lambda: inbox.alerts)[0] and process.poll() is None
            finally:
                process.terminate()
        with store.transaction() as ledger:
            ledger.execute("UPDATE runs SET ended = ended - 600")
        for _ in range(2):
            subprocess.run([*command, "--once"], check=True)
    assert [run.outcome for run in runs.latest(store, 9)] == ["done", "failed"]
    assert len(inbox.received) == 3 and project.cli("status").stdout.startswith("OK")
