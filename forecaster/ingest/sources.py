"""Bring each source's table up to date, without yet storing it."""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field, replace
from datetime import date, timedelta
from itertools import dropwhile
from pathlib import Path

import polars as pl

from forecaster.errors import InputError
from forecaster.ingest import database, files, folders, revisions
from forecaster.ingest.rows import EARLIEST, read_rows
from forecaster.ingest.set_aside import FileReport
from forecaster.ingest.table import Table
from forecaster.progress import log, track
from forecaster.settings import Settings
from forecaster.settings.sources import Source
from forecaster.store.ledger import Read, Store, Update


@dataclass
class Feed:
    """One source: its stored rows with whatever has been read since, and its reads."""

    source: Source
    settings: Settings
    table: pl.DataFrame | None
    earlier: list[Read]
    id_key: bytes
    reads: list[Read] = field(default_factory=list)
    reports: list[FileReport] = field(default_factory=list)

    @classmethod
    def stored(cls, source: Source, settings: Settings, store: Store) -> "Feed":
        layout = _layout(source, settings)
        return cls(source, settings, store.table(layout), store.reads(layout), store.id_key)

    @property
    def rows(self) -> pl.DataFrame:
        if self.table is None:
            raise InputError(
                f"Nothing is stored for {self.source.name!r} yet. Run `forecaster ingest`."
            )
        return self.table

    def update(self) -> Update:
        layout = _layout(self.source, self.settings)
        return Update(layout, self.rows if self.reports else None, self.reads)

    def latest_reports(self) -> list[FileReport]:
        """The report of each file's last read, whenever that was."""
        reports = {read.name: read.report for read in (*self.earlier, *self.reads) if read.report}
        return [FileReport(**json.loads(report)) for report in reports.values()]

    def refresh(self, today: date) -> None:
        path = self.source.path
        if path is None:
            self._fetch(today)
        else:
            self._read_files(path, today)
        if self.table is None:
            raise InputError(
                f"{path or self.source.name} has no finished file or rows to read yet."
            )

    def _read_files(self, path: Path, today: date) -> None:
        latest = {read.name: read for read in self.earlier}
        stamps = {file: folders.stamp(file) for file in folders.list_files(path)}

        def is_read(file: Path) -> bool:
            last = latest.get(self._name(file))
            return last is not None and (last.stamp, last.mapping) == (stamps[file], self._mapping)

        due = list(dropwhile(is_read, stamps))
        for file in track(due, "Reading files") if len(due) > 1 else due:
            # Once an older file has been merged in, the newer ones must have their say again.
            if self.reports or not is_read(file):
                self._read(file, stamps[file], latest.get(self._name(file)), today)

    def _read(self, path: Path, stamp: str, last: Read | None, today: date) -> None:
        folders.wait_to_settle(path)
        content = files.read_bytes(path)
        if folders.stamp(path) != stamp:
            log.warning("%s is still being written, so it is left for the next run.", path)
            return
        read = Read(self._name(path), stamp, hashlib.sha256(content).hexdigest(), self._mapping, "")
        twins = {
            r.name for r in (*self.earlier, *self.reads) if r.report and r.has_content_of(read)
        }
        is_copy = twins and read.name not in twins
        if is_copy or (last and last.has_content_of(read) and not self.reports):
            self.reads.append(read)
            return
        table = files.read_table(
            path, self.source.sheets, content, may_be_empty=path != self.source.path
        )
        if len(table):
            self._merge(table, read, today)
        else:  # One site's failed export must not stop the others.
            log.warning("%s has no rows.", path)
            self.reads.append(read)

    def _fetch(self, today: date) -> None:
        since = EARLIEST
        if self.table is not None and self.earlier[-1].mapping == self._mapping:
            # A site whose feed has stalled may yet send its backlog.
            last = self.table.group_by(self.settings.levels).agg(pl.max("time").dt.date())["time"]
            oldest = max(last) - timedelta(self.settings.forecast.inactive_after_days)
            behind = min(day for day in last if day >= oldest)
            since = min(behind, today) - timedelta(self.source.overlap_days)
        if len(table := database.fetch(self.source, since)):
            self._merge(
                table, Read(self.source.name, "", secrets.token_hex(), self._mapping, ""), today
            )

    def _merge(self, table: Table, read: Read, today: date) -> None:
        report = FileReport(read.name)
        rows = read_rows(table, self.source, self.settings, today, self.id_key, report)
        # As categories, these few names take a quarter of the memory.
        new = rows.with_columns(
            pl.col(self.settings.keys).cast(pl.Categorical),
            file=pl.lit(read.name, pl.Categorical),
            digest=pl.lit(read.digest[:12], pl.Categorical),
        )
        self.table = revisions.merge(self.table, new, self.source, self.settings, report)
        self.reads.append(replace(read, report=json.dumps(asdict(report))))
        self.reports.append(report)

    def _name(self, file: Path) -> str:
        """From the source's own folder, so that moving a whole project changes no name."""
        path = self.source.path
        assert path is not None
        return str(file.relative_to(next(p for p in (path, *path.parents) if p.is_dir())))

    @property
    def _mapping(self) -> str:
        """The settings that decide how a file is read."""
        own = self.source.model_dump(exclude={"path", "overlap_days"}, exclude_defaults=True)
        return json.dumps([own, self.settings.aliases, self.settings.date_order])


def _layout(source: Source, settings: Settings) -> str:
    """Settings that change what a stored row means give a source a new table."""
    return json.dumps([source.name, source.kind, settings.keys, settings.timezone])
