"""Runs in real processes that are killed or cannot write, for the tests and the benchmark."""

import multiprocessing
import os
import resource
import shutil
import time
from datetime import date, timedelta

from forecaster.demo.network import generate
from forecaster.store.ledger import Store
from tests.project import Project

DAY = date(2023, 3, 3)
# Children start from a process that has only imported the product, which saves seconds each.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.faults", "scipy.signal", "scipy.ndimage"])


def _run(folder, file_limit):
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    Project(folder).live(DAY)


class Trial:
    """A store that had yesterday's run, with a new day's visits waiting to be read."""

    def __init__(self, project):
        visits = generate(2, 45, 0, DAY).visits
        project.init(visits.filter(visits["arrival"].dt.date() < DAY - timedelta(1)))
        project.edit("# days = 28", "days = 7\npaths = 200")
        self.project, self.saved = project, project.folder / "saved"
        self.yesterday = self.tables(project.live(DAY - timedelta(1)))
        project.write(visits)
        for name in ("store", "output"):
            shutil.copytree(project.folder / name, self.saved / name)

    def tables(self, folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.csv")}

    def learn(self, inbox):
        """What an undisturbed run writes and sends, and how long it takes."""
        self.run()  # The first also starts the server of processes.
        self.reset(inbox)
        started = time.monotonic()
        assert self.run() == 0
        self.seconds = time.monotonic() - started
        self.expected = self.tables(self.project.folder / "output" / str(DAY))
        self.mail = {message["Message-ID"] for _, message in inbox.received}
        assert len(self.expected) == 6 and len(self.mail) == 4

    def reset(self, inbox):
        inbox.received.clear()
        for name in ("store", "output"):
            shutil.rmtree(self.project.folder / name)
            shutil.copytree(self.saved / name, self.project.folder / name)

    def run(self, kill_after=None, file_limit=None):
        process = processes.Process(target=_run, args=(self.project.folder, file_limit))
        process.start()
        process.join(kill_after)
        process.kill()
        process.join()
        return process.exitcode

    def check_recovery(self, inbox):
        """Returns how many messages came twice."""
        output = self.project.folder / "output"
        assert self.tables(output / str(DAY - timedelta(1))) == self.yesterday
        assert self.tables(output / str(DAY)) in ({}, self.expected)
        assert self.run() == 0
        assert self.tables(output / str(DAY)) == self.expected
        assert Store(self.project.folder / "store").select("PRAGMA integrity_check") == [("ok",)]
        reports = [m["Message-ID"] for to, m in inbox.received if to != "it@example.org"]
        assert set(reports) == self.mail and len(reports) <= len(self.mail) + 1
        return len(reports) - len(self.mail)
