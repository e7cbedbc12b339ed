"""Drive the daemon through simulated nights, with real child processes and a real mail server.

Two sites grow to three. Some extracts are late, the host is down for three days, and the mail
server for two. Run it from the repository's root, as `python -m benchmarks.soak`.
"""

import os
import sys
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import click
import numpy as np
import polars as pl
import psutil

from forecaster import nightly, settings
from forecaster.daemon import Daemon
from forecaster.demo.network import CALENDAR, generate
from forecaster.errors import RunError
from forecaster.store.ledger import Store
from tests.faults import processes
from tests.mail_server import mail_server
from tests.project import Project

FIRST_NIGHT, HISTORY_DAYS = date(2023, 1, 9), 150
SITE_OPENS, HOST_DOWN, MAIL_DOWN = 100, range(150, 153), range(200, 202)
# The hour at which each night's extract comes: usually in time, or late, or after the deadline.
EXTRACT_HOURS, EXTRACT_CHANCES = (4, 6, 12), (0.94, 0.04, 0.02)


def child(config, options, now):
    os.setpgid(0, 0)
    os.dup2(os.open(config.with_name("log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    when, started = datetime.fromisoformat(options[0].removeprefix("--date=")), time.process_time()
    try:
        nightly.run(
            settings.load(config), nightly.Request(when, now, if_fresh="--if-fresh" in options)
        )
    except RunError as error:
        sys.exit(error.exit_code)
    with config.with_name("costs.csv").open("a") as costs:
        memory = psutil.Process().memory_info().rss / 1e6
        print(
            (when.date() - FIRST_NIGHT).days,
            time.process_time() - started,
            memory,
            sep=",",
            file=costs,
        )


class Finished:
    """A child that has ended, as the daemon would see one that it had started itself."""

    def __init__(self, config, options, now):
        process = processes.Process(target=child, args=(config, options, now))
        process.start()
        process.join()
        self.pid, self.code = process.pid, process.exitcode

    def poll(self):
        return self.code

    def wait(self, timeout):
        return self.code


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def soak(project, nights):
    visits = generate(3, HISTORY_DAYS + nights, 0, FIRST_NIGHT + timedelta(nights)).visits
    day = pl.col("arrival").dt.date()
    is_open = (pl.col("site") != "Harbour View") | (day >= FIRST_NIGHT + timedelta(SITE_OPENS))
    counts = (
        visits.filter(is_open)
        .group_by("site", hour=pl.col("arrival").dt.truncate("1h"))
        .len("arrivals")
    )
    day = pl.col("hour").dt.date()
    project.write(counts.filter(day < FIRST_NIGHT - timedelta(1)), "data/history.csv")
    project.init_path("data")
    project.edit("# days = 28", "days = 7\npaths = 200\nblend = { structural = 1 }")
    project.edit("# updates = [12, 18]", "keep_days = 30")
    hours = np.random.default_rng(0).choice(EXTRACT_HOURS, nights, p=EXTRACT_CHANCES)
    now, daemon, received = CALENDAR.midnight(FIRST_NIGHT).astimezone(UTC), None, []

    def new_daemon():
        def start(config, options):
            return Finished(config, options, now.astimezone(ZoneInfo(CALENDAR.timezone)))

        return Daemon(project.config, lambda: now, start)

    with mail_server(project, readers='[{ to = "all@example.org", places = "network" }]') as inbox:
        for night in range(nights):
            today, inbox.down = FIRST_NIGHT + timedelta(night), night in MAIL_DOWN
            extract = counts.filter(day == today - timedelta(1))
            comes = CALENDAR.midnight(today) + timedelta(hours=int(hours[night]))
            while now < CALENDAR.midnight(today + timedelta(1)):
                if extract is not None and now >= comes:
                    project.write(extract, f"data/{today}.csv")
                    extract = None
                if night in HOST_DOWN:
                    daemon = None
                else:
                    daemon = daemon or new_daemon()
                    daemon.tick()
                    if daemon.child:
                        daemon.tick()
                    daemon.retry_mail()
                now += timedelta(minutes=20)
            received += [(to, str(message["Message-ID"])) for to, message in inbox.received]
            inbox.received.clear()
            if (night + 1) % 50 == 0:
                sizes = {
                    name: round(megabytes(project.folder / name), 1)
                    for name in ("output", "store/cache", "store")
                }
                memory = psutil.Process().memory_info().rss / 1e6
                print(f"night {night + 1}: this process {memory:.0f} MB; disk {sizes}", flush=True)

    up = {str(FIRST_NIGHT + timedelta(n)) for n in range(nights) if n not in HOST_DOWN}
    store = Store(project.folder / "store")
    assert Counter(
        name for (name,) in store.select("SELECT name FROM runs WHERE outcome = 'done'")
    ) == Counter(up)
    assert not store.select("SELECT detail FROM runs WHERE outcome = 'failed'")
    reports = [identity for to, identity in received if to == "all@example.org"]
    assert len(reports) == len(set(reports)) == len(up)
    print(f"{len(up)} dates up, as many runs and reports; {len(received) - len(up)} alerts")
    print(f"extracts by the hour that they came: {dict(Counter(hours.tolist()))}")
    costs = pl.read_csv(
        project.folder / "costs.csv", has_header=False, new_columns=["night", "cpu_seconds", "mb"]
    )
    print(costs.group_by(pl.col("night") // 50 * 50).median().sort("night"))


@click.command(help=__doc__)
@click.option("--nights", default=400)
def main(nights):
    with TemporaryDirectory() as scratch:
        soak(Project(Path(scratch)), nights)


if __name__ == "__main__":
    main()
