"""Start the nightly run once per local date."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger

from forecaster import settings
from forecaster.progress import log
from forecaster.settings import Settings
from forecaster.store.ledger import Store


@dataclass
class Nightly:
    """Each run is a child process, so its memory is released and its crash is survived."""

    config: Path
    settings: Settings
    now: Callable[[], datetime]
    child: subprocess.Popen[bytes] | None = None
    tried: date | None = None

    def run_if_due(self) -> None:
        now = self.now()
        today = now.date()
        if now.time() < self.settings.schedule.at or today == self.tried:
            return
        self.tried = today
        if Store(self.settings.store).has_run(today):
            return
        log.info("Starting the run for %s.", today)
        # -P keeps the working folder off the child's import path.
        command = ["-P", "-m", "forecaster", "run", f"--config={self.config}", f"--date={today}"]
        self.child = subprocess.Popen([sys.executable, *command])
        if code := self.child.wait():
            log.error("The run for %s failed with exit code %d.", today, code)
        else:
            log.info("The run for %s is done.", today)


def serve(config: Path) -> None:
    """Run until SIGTERM or SIGINT. A run missed earlier today is made up at the start."""
    found = settings.load(config)
    zone, at = ZoneInfo(found.timezone), found.schedule.at
    nightly = Nightly(config, found, lambda: datetime.now(zone))
    stopping = threading.Event()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: stopping.set())

    # The job decides whether it is due, so it can fire every hour: a time that the clocks skip or
    # repeat, and a host that was asleep, then need no care of their own.
    scheduler = BackgroundScheduler(timezone=zone)
    scheduler.add_job(
        nightly.run_if_due,
        CronTrigger(minute=at.minute, second=at.second, timezone=zone),
        next_run_time=datetime.now(zone),
        misfire_grace_time=None,
        coalesce=True,
    )
    scheduler.start()
    log.info("Running every day at %s, %s time.", f"{at:%H:%M}", found.timezone)
    stopping.wait()
    scheduler.pause()
    if nightly.child:
        nightly.child.terminate()
    scheduler.shutdown()
