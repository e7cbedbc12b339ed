"""The forecasts as they were issued: the track record."""

import io
from dataclasses import dataclass
from datetime import date

import polars as pl

from forecaster.store.ledger import Store


@dataclass(frozen=True)
class Issue:
    """One morning's rows of the daily and staffing tables, by site.

    It is `live` if it went to its readers on the day, and otherwise a replay.
    """

    date: date
    live: bool
    days: pl.DataFrame
    shifts: pl.DataFrame


def record(store: Store, issue: Issue) -> None:
    """A live issue is never changed. A replay gives way to any later run for its date."""
    with store.transaction() as ledger:
        ledger.execute("DELETE FROM issued WHERE date = ? AND NOT live", (str(issue.date),))
        ledger.execute(
            "INSERT OR IGNORE INTO issued VALUES (?, ?, ?, ?)",
            (str(issue.date), issue.live, _packed(issue.days), _packed(issue.shifts)),
        )


def make_live(store: Store, day: date) -> None:
    with store.transaction() as ledger:
        ledger.execute("UPDATE issued SET live = 1 WHERE date = ?", (str(day),))


def between(store: Store, first: date, last: date) -> list[Issue]:
    """Oldest first."""
    query = "SELECT * FROM issued WHERE date BETWEEN ? AND ? ORDER BY date"
    return [
        Issue(date.fromisoformat(day), bool(live), pl.read_parquet(days), pl.read_parquet(shifts))
        for day, live, days, shifts in store.select(query, str(first), str(last))
    ]


def _packed(table: pl.DataFrame) -> bytes:
    packed = io.BytesIO()
    table.write_parquet(packed, statistics=False)
    return packed.getvalue()
