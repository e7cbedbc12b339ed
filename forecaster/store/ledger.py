"""The store's folder, its lock, and the SQLite ledger that says which of its files are current."""

import os
import secrets
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import filelock

from forecaster.errors import Busy, InputError

if TYPE_CHECKING:
    import polars as pl

    from forecaster.store.cache import Cache

FORMAT_VERSION = 2
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS tables (layout TEXT PRIMARY KEY, file TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS reads (
    layout TEXT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, digest TEXT NOT NULL,
    mapping TEXT NOT NULL, report TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS id_key (hex TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    name TEXT NOT NULL, live INTEGER NOT NULL, ended REAL NOT NULL, outcome TEXT NOT NULL,
    detail TEXT NOT NULL, sites TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS incidents (key TEXT PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS issued (
    date TEXT PRIMARY KEY, live INTEGER NOT NULL, days BLOB NOT NULL, shifts BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS outbox (
    run TEXT NOT NULL, report TEXT NOT NULL, recipient TEXT NOT NULL, state TEXT NOT NULL,
    queued REAL NOT NULL, tries INTEGER NOT NULL, next_try REAL NOT NULL, error TEXT NOT NULL,
    message BLOB, PRIMARY KEY (run, report, recipient)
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
    """A source's new reads, and its whole table if any was merged into it."""

    layout: str
    table: "pl.DataFrame | None"
    reads: list[Read]


@dataclass(frozen=True)
class Store:
    """Reading creates nothing; writing needs `locked`. A layout names one source's table."""

    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from changing the store or the output."""
        self.create()
        holder = self.folder / "lock.pid"
        lock = filelock.FileLock(self.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise Busy(
                f"Process {self.holder} is using {self.folder}. Try again when it ends."
            ) from None
        try:
            with suppress(OSError):  # On a full disk, the run itself should be what fails.
                holder.write_text(str(os.getpid()))
            yield
        finally:
            holder.unlink(missing_ok=True)
            lock.release()

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.folder.stat().st_mode & 0o077:
            self.folder.chmod(0o700)

    def is_locked(self) -> bool:
        try:
            with self.locked():
                return False
        except Busy:
            return True
        except OSError:
            return False

    @property
    def holder(self) -> int | None:
        """The living process that last took the lock and has not let go."""
        try:
            process = int((self.folder / "lock.pid").read_text())
            os.kill(process, 0)
        except (OSError, ValueError):
            return None
        return process

    @cached_property
    def id_key(self) -> bytes:
        """The key with which visit ids are hashed. A new one is kept by the first commit."""
        found = self.select("SELECT hex FROM id_key")
        return bytes.fromhex(found[0][0]) if found else secrets.token_bytes(32)

    def cache(self) -> "Cache":
        from forecaster.store.cache import Cache

        return Cache(self.folder / "cache")

    def table(self, layout: str) -> "pl.DataFrame | None":
        import polars as pl  # The daemon and `status` use the ledger alone, and stay small.

        found = self.select("SELECT file FROM tables WHERE layout = ?", layout)
        return pl.read_parquet(self.folder / "tables" / found[0][0], glob=False) if found else None

    def reads(self, layout: str) -> list[Read]:
        """Oldest first."""
        query = (
            "SELECT name, stamp, digest, mapping, report FROM reads WHERE layout = ? ORDER BY rowid"
        )
        return [Read(*row) for row in self.select(query, layout)]

    def commit(self, updates: list[Update]) -> None:
        """Write each table under a new name, then make them all current at once."""
        if not updates:
            return
        folder = self.folder / "tables"
        folder.mkdir(exist_ok=True)
        key = self.id_key.hex()
        with self.transaction() as ledger:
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
        current = {name for (name,) in self.select("SELECT file FROM tables")}
        for path in folder.iterdir():
            if path.name not in current:
                path.unlink()

    def back_up(self, target: Path) -> None:
        """Copy this store, without its cache and tuning trials, to the new folder `target`."""
        if not self._ledger.exists():
            raise InputError(f"There is no store at {self.folder} yet.")
        if target.exists() or not target.absolute().parent.is_dir():
            raise InputError(f"{target} already exists, or its parent does not. Name a new folder.")
        with self.locked(), TemporaryDirectory(dir=target.absolute().parent) as scratch:
            draft = Path(scratch, "store")
            draft.mkdir(mode=0o700)
            shutil.copytree(self.folder / "tables", draft / "tables")
            with (
                self.transaction() as ledger,
                closing(sqlite3.connect(draft / "ledger.sqlite")) as to,
            ):
                ledger.backup(to)
            draft.rename(target)

    @property
    def _ledger(self) -> Path:
        return self.folder / "ledger.sqlite"

    def select(self, query: str, *values: str | float) -> list[tuple[Any, ...]]:
        if not self._ledger.exists():
            return []
        with self.transaction() as ledger:
            return ledger.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._ledger, timeout=30)) as ledger:
            (version,) = ledger.execute("PRAGMA user_version").fetchone()
            if version == 0:
                ledger.executescript(_SCHEMA)
            elif version > FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} has store format {version}, and this release reads up to"
                    f" {FORMAT_VERSION}. Upgrade forecaster."
                )
            elif version < FORMAT_VERSION:
                raise InputError(
                    f"{self.folder} has store format {version}, which no release has had. Move it"
                    " away, and the sources will be read again."
                )
            with ledger:
                yield ledger
