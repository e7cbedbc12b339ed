"""Delete what has grown old, so that disk use stays bounded."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

from forecaster.store.ledger import Store

LEDGER_DAYS = 400


def prune(store: Store, output: Path, keep_days: int, now: datetime) -> None:
    """Only folders that a run wrote are deleted, `keep_days` after it did. Hold the lock."""
    query = "SELECT name FROM runs WHERE outcome = 'done' GROUP BY name HAVING max(ended) < ?"
    for (name,) in store.select(query, (now - timedelta(keep_days)).timestamp()):
        shutil.rmtree(output / name, ignore_errors=True)
    for draft in output.glob(".????-??-??*.draft"):  # Of runs that were killed.
        shutil.rmtree(draft, ignore_errors=True)
    oldest = now - timedelta(max(keep_days, LEDGER_DAYS))
    with store.transaction() as ledger:
        ledger.execute("DELETE FROM runs WHERE ended < ?", (oldest.timestamp(),))
        ledger.execute(
            "DELETE FROM outbox WHERE queued < ? AND state != 'waiting'", (oldest.timestamp(),)
        )
        ledger.execute("DELETE FROM issued WHERE date < ?", (str(oldest.date()),))
