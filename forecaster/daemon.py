"""Start the nightly run once per local date, its updates, and the outbox's retries."""

import logging
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from apscheduler.schedulers.background import BackgroundScheduler

from forecaster import settings
from forecaster.errors import DataIsLate, InputError, RunError
from forecaster.mail import delivery
from forecaster.progress import log
from forecaster.settings import Settings
from forecaster.store import runs
from forecaster.store.ledger import Store
from forecaster.watch.incidents import note_failure
from forecaster.watch.timetable import deadline_on, instant, start_on

TICK_SECONDS = 2
OUTBOX_SECONDS = 3
# The pause before each new try after a failure. The last is repeated.
RETRY_AFTER = (timedelta(minutes=10), timedelta(minutes=30), timedelta(hours=2))
LOOK_AGAIN_AFTER = timedelta(minutes=10)
# An update waits this long for its hour's extract, and is dropped once it is that late.
UPDATE_AFTER, UPDATE_UNTIL = timedelta(minutes=15), timedelta(hours=2)
STOP_SECONDS = 10


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    name: str
    started: datetime
    earlier_tries: int


def start_run(config: Path, options: list[str]) -> subprocess.Popen[bytes]:
    """In a process group of its own, so that its workers can be stopped with it."""
    # -P keeps the working folder off the child's import path.
    command = [sys.executable, "-P", "-m", "forecaster", "run", f"--config={config}", *options]
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    return subprocess.Popen(command, env=environment, process_group=0)


@dataclass
class Daemon:
    """Each run is a child process, so its memory is released and its crash is survived.

    What is due follows from the ledger and the clock, so a restart repeats and skips no run.
    """

    config: Path
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    start: Callable[[Path, list[str]], subprocess.Popen[bytes]] = start_run
    child: Child | None = None
    stopping: threading.Event = field(default_factory=threading.Event)
    settings: Settings = field(init=False)
    # Failures that the ledger may have been unable to take, as on a full disk.
    _unrecorded: list[runs.Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.settings = _last_good_settings(self.config)

    @property
    def now(self) -> datetime:
        return self.clock().astimezone(ZoneInfo(self.settings.timezone))

    @property
    def store(self) -> Store:
        return Store(self.settings.store)

    def tick(self) -> None:
        """Look in on the run in progress, or start the one that is due. It does not wait."""
        if self.child:
            self._look_in(self.child)
            return
        with suppress(InputError):
            self.settings = _last_good_settings(self.config)
        if (when := self._due()) and not self.store.is_locked():
            name, now = runs.name_of(when), self.now
            options = [f"--date={when:%FT%H}:00"]
            if not when.hour and now < deadline_on(self.settings, now.date()):
                options.append("--if-fresh")
            log.info("Starting the run for %s.", name)
            tries = len(self._recorded(name))
            self.child = Child(self.start(self.config, options), name, self.clock(), tries)

    def retry_mail(self) -> None:
        try:
            delivery.flush(self.store, self.settings.mail, self.now, True, self.stopping.is_set)
        except (OSError, sqlite3.Error, RunError) as error:
            log.error("The outbox could not be read: %s", error)

    def stop(self) -> None:
        """A run that is cut short loses nothing, and is made again at the next start."""
        if self.child:
            _end(self.child.process)
            log.info("The run for %s was stopped.", self.child.name)
            self.child = None

    def _due(self) -> datetime | None:
        now, today = self.now, self.now.date()
        if now < start_on(self.settings, today):
            return None
        tries = self._tries(str(today))
        if not any(run.outcome == "done" for run in tries):
            is_due = not tries or now >= self._next_try(tries)
            return datetime.combine(today, time()) if is_due else None
        for hour in sorted(self.settings.schedule.updates, reverse=True):
            late = now - instant(self.settings, today, time(hour))
            if late >= UPDATE_AFTER:
                when = datetime.combine(today, time(hour))
                return when if late < UPDATE_UNTIL and not self._tries(runs.name_of(when)) else None
        return None

    def _next_try(self, tries: list[runs.Run]) -> datetime:
        if tries[0].outcome == "waiting":
            return min(
                tries[0].ended + LOOK_AGAIN_AFTER, deadline_on(self.settings, self.now.date())
            )
        failures = sum(run.outcome == "failed" for run in tries)
        return tries[0].ended + RETRY_AFTER[min(failures, len(RETRY_AFTER)) - 1]

    def _tries(self, name: str) -> list[runs.Run]:
        """Newest first."""
        found = self._recorded(name) + [run for run in self._unrecorded if run.name == name]
        return sorted(found, key=lambda run: run.ended, reverse=True)

    def _recorded(self, name: str) -> list[runs.Run]:
        try:
            return runs.tries(self.store, name)
        except (OSError, sqlite3.Error, InputError):  # The run will fail too, and say why.
            return []

    def _look_in(self, child: Child) -> None:
        limit = self.settings.schedule.run_limit_minutes
        code = child.process.poll()
        if code is None and self.clock() - child.started < timedelta(minutes=limit):
            return
        _end(child.process)
        self.child = None
        if len(tries := self._recorded(child.name)) > child.earlier_tries:
            ending = {"done": "is done", "failed": "failed", "waiting": "waits for its data"}
            log.info("The run for %s %s.", child.name, ending[tries[0].outcome])
            return
        if code is None:
            why = f"it was stopped after {limit:g} minutes, the schedule's run_limit_minutes."
        elif code < 0:
            why = f"it was ended by {signal.Signals(-code).name}, perhaps for lack of memory."
        else:
            why = self._settings_problem() or f"it ended with exit code {code}. See the log."
        failure = runs.Run(child.name, True, self.now, "failed", why)
        log.error("The run for %s failed: %s", child.name, why)
        note_failure(self.store, self.settings, failure)
        if len(self._recorded(child.name)) == child.earlier_tries:
            self._unrecorded = [*self._unrecorded[-len(RETRY_AFTER) :], failure]

    def _settings_problem(self) -> str:
        try:
            settings.load(self.config)
        except InputError as error:
            return str(error)
        return ""


def serve(config: Path, once: bool = False) -> int:
    """Until SIGTERM or SIGINT; or `once`, until what is due now is done. Gives the exit code."""
    daemon, ticking = Daemon(config), threading.Lock()
    stopping = daemon.stopping
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: stopping.set())

    def tick() -> None:
        with ticking:
            if not stopping.is_set():
                daemon.tick()
        _notify("WATCHDOG=1")

    if once:
        daemon.tick()
        child = daemon.child
        while daemon.child and not stopping.wait(0.2):
            daemon.tick()
        daemon.stop()
        daemon.retry_mail()
        failed = child and child.process.returncode not in (0, DataIsLate.exit_code)
        return int(bool(failed) and not stopping.is_set())

    # The jobs decide what is due, so they can simply fire often: a time that the clocks skip or
    # repeat, a host that was asleep and a changed schedule then need no care of their own.
    # A job that waits on a slow mail server skips its turns, which APScheduler would log.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    for job, seconds in ((tick, TICK_SECONDS), (daemon.retry_mail, OUTBOX_SECONDS)):
        scheduler.add_job(job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
    scheduler.start()
    at, zone = daemon.settings.schedule.at, daemon.settings.timezone
    log.info("Running every day at %s, %s time.", f"{at:%H:%M}", zone)
    _notify("READY=1")
    stopping.wait()
    _notify("STOPPING=1")
    with ticking:
        daemon.stop()
    scheduler.shutdown()
    return 0


def _last_good_settings(config: Path) -> Settings:
    """With a mistake in the settings, the last good ones say whom to tell when the run fails.

    Under systemd, a copy outlasts the process.
    """
    folder = os.environ.get("STATE_DIRECTORY")
    copy = Path(folder, "last-good-settings.toml") if folder else None
    try:
        found = settings.load(config)
    except InputError:
        if copy and copy.exists():
            return settings.parse(copy.read_text(encoding="utf-8-sig"), config)
        raise
    with suppress(OSError):
        if copy and not (copy.exists() and copy.read_bytes() == config.read_bytes()):
            shutil.copyfile(config, copy)
    return found


def _end(process: subprocess.Popen[bytes]) -> None:
    """The process, and any worker that it left behind."""
    for stop in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)


def _notify(state: str) -> None:
    """Tell systemd, if it started us. See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            abstract = address.startswith("@")
            channel.sendto(
                state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if abstract else address
            )
