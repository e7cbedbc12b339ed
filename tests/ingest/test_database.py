import os
import shutil
import socket
import subprocess
import tempfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sql

from forecaster.demo.network import generate
from tests.project import Project

VISITS = generate(2, 20, 0, date(2023, 2, 1)).visits.with_columns(
    pl.col(pl.Datetime).dt.replace_time_zone(None)
)
TABLE = sql.Table(
    "visits",
    sql.MetaData(),
    *(sql.Column(name, sql.DateTime) for name in ("arrival", "departure")),
    *(sql.Column(name, sql.Text) for name in ("region", "site")),
    sql.Column("triage", sql.Integer),
)


@pytest.fixture(scope="module")
def postgres():
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    if not found:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*words):
            command = [found, "--silent", "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True)

        control("init", "-o", "-U reader -A trust --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        yield f"postgresql+psycopg://reader:hunter2@127.0.0.1:{port}/postgres"
        control("stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, project, monkeypatch):
    sqlite = f"sqlite:///{project.folder}/ed.sqlite"
    url = sqlite if request.param == "sqlite" else request.getfixturevalue("postgres")
    monkeypatch.setenv("FORECASTER_DATABASE_URL", url)
    project.init(VISITS)
    project.edit(
        f'path = "{project.folder}/data.csv"',
        'query = "SELECT * FROM visits WHERE arrival >= :since"',
    )
    engine = sql.create_engine(url, poolclass=sql.NullPool)
    with engine.connect() as connection:

        def insert(rows):
            connection.execute(TABLE.insert(), rows.to_dicts())
            connection.commit()

        TABLE.create(engine)
        yield insert
        TABLE.drop(engine)


def test_a_query_is_fetched_incrementally_with_an_overlap_for_late_rows(
    project, database, tmp_path
):
    day = pl.col("arrival").dt.day()
    is_late = (day == 26) & (pl.col("triage") == 2)
    database(VISITS.filter(day <= 28, ~is_late))
    project.cli("ingest")
    rest = VISITS.filter((day > 28) | is_late)
    database(rest)
    said = project.cli("ingest").stdout
    assert (
        f"read {len(VISITS.filter(day >= 21)):,} rows; {len(rest):,} added, 0 changed, 0 removed"
        in said
    )
    from_file = Project(tmp_path / "file")
    from_file.init(VISITS)
    assert project.history("hour").equals(from_file.history("hour"))


def test_a_bad_query_is_refused_without_showing_the_url(project, database):
    project.edit("FROM visits", "FROM vists")
    message = project.cli("ingest", code=2).output
    assert "vists" in message and "hunter2" not in message


def test_the_url_must_come_from_the_environment(project, database, monkeypatch):
    monkeypatch.delenv("FORECASTER_DATABASE_URL")
    assert "FORECASTER_DATABASE_URL" in project.cli("check", code=2).stderr
