"""Bring the store up to date with the sources."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from forecaster.errors import Problems
from forecaster.ingest import files, revisions
from forecaster.ingest.rows import read_rows
from forecaster.settings import Settings, Source
from forecaster.store.ledger import Read, Store, Update


@dataclass(frozen=True)
class FileReport:
    source: str
    file: str
    rows: int
    set_aside: list[str]

    def __str__(self) -> str:
        lines = [f"{self.file}: read {self.rows:,} rows"]
        return "\n".join(lines + [f"  set aside {problem}" for problem in self.set_aside])


@dataclass
class Intake:
    """Each source's table with its new files merged in, and what committing that would write."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    updates: list[Update] = field(default_factory=list)
    reports: list[FileReport] = field(default_factory=list)


def layout(source: Source, settings: Settings) -> str:
    """Settings that change what a stored row means give a source a new table."""
    return json.dumps([source.name, source.kind, settings.keys, settings.timezone])


def read_sources(settings: Settings, store: Store, today: date, reread: bool) -> Intake:
    """Read the files that the store has not seen, or all of them, changing nothing."""
    intake, problems = Intake(), Problems()
    for source in settings.sources:
        with problems.noted():
            _read_source(source, settings, store, today, reread, intake)
    problems.raise_any()
    return intake


def _read_source(
    source: Source, settings: Settings, store: Store, today: date, reread: bool, intake: Intake
) -> None:
    key = layout(source, settings)
    table, earlier = store.table(key), store.reads(key)
    content = files.read_bytes(source.path)
    mapping = source.model_dump_json(exclude={"path"})
    read = Read(source.path.name, hashlib.sha256(content).hexdigest(), mapping)
    if table is None or reread or _is_new(read, earlier):
        cells = files.read_table(content, str(source.path))
        rows = read_rows(cells, source, settings, today)
        new = rows.table.with_columns(file=pl.lit(read.name))
        table = revisions.merge(table, new, source.kind, settings)
        intake.updates.append(Update(key, table, [read]))
        problems = [str(problem) for problem in rows.set_aside]
        intake.reports.append(FileReport(source.name, read.name, len(cells.cells), problems))
    intake.tables[source.name] = table


def _is_new(read: Read, earlier: list[Read]) -> bool:
    """A file is read again when it changes, but a copy under another name is not."""
    if versions := [past for past in earlier if past.name == read.name]:
        return versions[-1] != read
    return all((past.digest, past.mapping) != (read.digest, read.mapping) for past in earlier)
