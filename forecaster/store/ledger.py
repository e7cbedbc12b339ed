"""The store's folder, its lock, and the SQLite ledger that says which of its files are current."""

import os
import secrets
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import filelock
import polars as pl

from forecaster.errors import InputError, RunError
from forecaster.store.cache import Cache

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE tables (layout TEXT PRIMARY KEY, file TEXT NOT NULL);
CREATE TABLE reads (
    layout TEXT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, digest TEXT NOT NULL,
    mapping TEXT NOT NULL, report TEXT NOT NULL
);
CREATE TABLE id_key (hex TEXT NOT NULL);
CREATE TABLE runs (date TEXT PRIMARY KEY);
CREATE TABLE deliveries (
    date TEXT NOT NULL, report TEXT NOT NULL, recipient TEXT NOT NULL,
    PRIMARY KEY (date, report, recipient)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Read:
    """One file's content, read under one mapping of its columns. A mere copy has no `report`."""

    name: str
    stamp: str
    digest: str
    mapping: str
    report: str

    def has_content_of(self, other: "Read") -> bool:
        return (self.digest, self.mapping) == (other.digest, other.mapping)


@dataclass(frozen=True)
class Update:
    """A source's new reads, and its whole table if they changed it."""

    layout: str
    table: pl.DataFrame | None
    reads: list[Read]


@dataclass(frozen=True)
class Store:
    """Reading creates nothing; writing needs `locked`. A layout names one source's table."""

    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from changing the store or the output."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.folder.stat().st_mode & 0o077:
            self.folder.chmod(0o700)
        holder = self.folder / "lock.pid"
        lock = filelock.FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise RunError(
                f"Process {holder.read_text()} is using {self.folder}. Try again when it ends."
            ) from None
        try:
            holder.write_text(str(os.getpid()))
            yield
        finally:
            holder.unlink(missing_ok=True)
            lock.release()

    @cached_property
    def id_key(self) -> bytes:
        """The key with which visit ids are hashed. A new one is kept by the first commit."""
        found = self._select("SELECT hex FROM id_key")
        return bytes.fromhex(found[0][0]) if found else secrets.token_bytes(32)

    def cache(self) -> Cache:
        return Cache(self.folder / "cache")

    def table(self, layout: str) -> pl.DataFrame | None:
        found = self._select("SELECT file FROM tables WHERE layout = ?", layout)
        return pl.read_parquet(self.folder / "tables" / found[0][0], glob=False) if found else None

    def reads(self, layout: str) -> list[Read]:
        """Oldest first."""
        query = (
            "SELECT name, stamp, digest, mapping, report FROM reads WHERE layout = ? ORDER BY rowid"
        )
        return [Read(*row) for row in self._select(query, layout)]

    def commit(self, updates: list[Update]) -> None:
        """Write each table under a new name, then make them all current at once."""
        if not updates:
            return
        folder = self.folder / "tables"
        folder.mkdir(exist_ok=True)
        key = self.id_key.hex()
        with self._transaction() as ledger:
            ledger.execute("REPLACE INTO id_key (rowid, hex) VALUES (1, ?)", (key,))
            for update in updates:
                reads = [(update.layout, *astuple(read)) for read in update.reads]
                ledger.executemany("INSERT INTO reads VALUES (?, ?, ?, ?, ?, ?)", reads)
                if update.table is not None:
                    name = f"{uuid.uuid4().hex}.parquet"
                    with (folder / name).open("wb") as file:
                        update.table.write_parquet(file, compression="lz4", statistics=False)
                        file.flush()
                        os.fsync(file.fileno())
                    ledger.execute("REPLACE INTO tables VALUES (?, ?)", (update.layout, name))
        current = {name for (name,) in self._select("SELECT file FROM tables")}
        for path in folder.iterdir():
            if path.name not in current:
                path.unlink()

    def has_run(self, day: date) -> bool:
        return bool(self._select("SELECT date FROM runs WHERE date = ?", str(day)))

    def record_run(self, day: date) -> None:
        with self._transaction() as ledger:
            ledger.execute("REPLACE INTO runs VALUES (?)", (str(day),))

    def deliveries(self, day: date) -> set[tuple[str, ...]]:
        """The (report, recipient) pairs already sent for a day."""
        return set(
            self._select("SELECT report, recipient FROM deliveries WHERE date = ?", str(day))
        )

    def record_delivery(self, day: date, report: str, recipient: str) -> None:
        with self._transaction() as ledger:
            ledger.execute(
                "REPLACE INTO deliveries VALUES (?, ?, ?)", (str(day), report, recipient)
            )

    @property
    def _ledger(self) -> Path:
        return self.folder / "ledger.sqlite"

    def _select(self, query: str, *values: str) -> list[tuple[str, ...]]:
        if not self._ledger.exists():
            return []
        with self._transaction() as ledger:
            return ledger.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._ledger)) as ledger:
            (version,) = ledger.execute("PRAGMA user_version").fetchone()
            if version == 0:
                ledger.executescript(_SCHEMA)
            elif version > FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} has store format {version}, and this release reads up to"
                    f" {FORMAT_VERSION}. Upgrade forecaster."
                )
            with ledger:
                yield ledger
