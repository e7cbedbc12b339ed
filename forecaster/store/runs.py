"""How each run ended, and what it found at each site."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from forecaster.store.ledger import Store

Outcome = Literal["done", "failed", "waiting"]


@dataclass(frozen=True)
class SiteHealth:
    """`bias` is the recent forecasts' error as a share of arrivals, if it is more than chance."""

    name: str
    complete_through: str
    stale_days: int
    bias: float | None = None


@dataclass(frozen=True)
class Run:
    """`name` is its output folder's. A `live` run is for its own day, and may send mail."""

    name: str
    live: bool
    ended: datetime
    outcome: Outcome
    detail: str = ""
    sites: tuple[SiteHealth, ...] = ()


def name_of(when: datetime) -> str:
    return f"{when:%FT%H}00" if when.hour else f"{when:%F}"


def record(store: Store, run: Run) -> None:
    sites = json.dumps([asdict(site) for site in run.sites])
    with store.transaction() as ledger:
        ledger.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)",
            (run.name, run.live, run.ended.timestamp(), run.outcome, run.detail, sites),
        )


def tries(store: Store, name: str) -> list[Run]:
    """The live runs of that name, newest first."""
    return _runs(store, "WHERE live AND name = ? ORDER BY rowid DESC", name)


def latest(store: Store, count: int) -> list[Run]:
    """Newest first."""
    return _runs(store, "ORDER BY rowid DESC LIMIT ?", count)


def last_done(store: Store) -> Run | None:
    """The finished run with the latest issue time."""
    found = _runs(store, "WHERE outcome = 'done' ORDER BY live DESC, name DESC, rowid DESC LIMIT 1")
    return found[0] if found else None


def _runs(store: Store, clause: str, *values: str | float) -> list[Run]:
    return [
        Run(
            name,
            bool(live),
            datetime.fromtimestamp(ended, UTC),
            outcome,
            detail,
            tuple(SiteHealth(**site) for site in json.loads(sites)),
        )
        for name, live, ended, outcome, detail, sites in store.select(
            f"SELECT * FROM runs {clause}", *values
        )
    ]
