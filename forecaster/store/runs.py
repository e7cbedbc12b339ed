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


def is_update(name: str) -> bool:
    return "T" in name


def record(store: Store, run: Run) -> None:
    sites = json.dumps([asdict(site) for site in run.sites])
    with store.transaction() as ledger:
        ledger.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)",
            (run.name, run.live, run.ended.timestamp(), run.outcome, run.detail, sites),
        )


def make_live(store: Store, name: str) -> None:
    with store.transaction() as ledger:
        ledger.execute("UPDATE runs SET live = 1 WHERE name = ? AND outcome = 'done'", (name,))


def was_replaced(store: Store, name: str) -> bool:
    """Whether a trial run has overwritten the output of a live one."""
    done = _runs(store, "WHERE name = ? AND outcome = 'done' ORDER BY rowid DESC", name)
    return any(run.live for run in done) and not done[0].live


def tries(store: Store, name: str) -> list[Run]:
    """The live runs of that name, newest first."""
    return _runs(store, "WHERE live AND name = ? ORDER BY rowid DESC", name)


def latest(store: Store, count: int) -> list[Run]:
    """Newest first."""
    return _runs(store, "ORDER BY rowid DESC LIMIT ?", count)


def last_done(store: Store) -> Run | None:
    """The finished morning run with the latest date."""
    mornings = "WHERE outcome = 'done' AND name NOT LIKE '%T%'"
    found = _runs(store, f"{mornings} ORDER BY live DESC, name DESC, rowid DESC LIMIT 1")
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
