import os
import sqlite3
from contextlib import closing

from forecaster.store.ledger import Store
from tests.project import daily_csv


def test_a_second_writer_is_told_who_holds_the_lock(project):
    project.init(daily_csv())
    project.cli("ingest")
    with Store(project.folder / "store").locked():
        assert f"Process {os.getpid()}" in project.cli("run", code=1).stderr
        project.cli("history")


def test_a_newer_store_is_refused(project):
    project.init(daily_csv())
    project.cli("ingest")
    with closing(sqlite3.connect(project.folder / "store" / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert "Upgrade forecaster" in project.cli("ingest", code=2).stderr
