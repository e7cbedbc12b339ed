"""Each recipient's messages, kept until a mail server has accepted them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from forecaster.store.ledger import Store

LONGEST_PAUSE = timedelta(hours=1)
GIVE_UP_AFTER = timedelta(days=7)
_ONE = "run = ? AND report = ? AND recipient = ?"
Key = tuple[str, str, str]


@dataclass(frozen=True)
class Item:
    run: str
    report: str
    recipient: str
    state: Literal["waiting", "sent", "given up"]
    queued: datetime
    tries: int
    next_try: datetime
    error: str

    @property
    def key(self) -> Key:
        return (self.run, self.report, self.recipient)


def put(store: Store, key: Key, message: bytes, now: datetime) -> None:
    """It takes the place of any earlier message with the same key."""
    with store.transaction() as ledger:
        ledger.execute(
            "REPLACE INTO outbox VALUES (?, ?, ?, 'waiting', ?, 0, 0, '', ?)",
            (*key, now.timestamp(), message),
        )


def message_of(store: Store, item: Item) -> bytes:
    return bytes(store.select(f"SELECT message FROM outbox WHERE {_ONE}", *item.key)[0][0])


def of_run(store: Store, run: str) -> list[Item]:
    return _items(store, "run = ?", run)


def waiting(store: Store) -> list[Item]:
    return _items(store, "state = 'waiting'")


def since(store: Store, start: datetime) -> list[Item]:
    return _items(store, "state = 'waiting' OR queued >= ?", start.timestamp())


def mark_sent(store: Store, item: Item) -> None:
    with store.transaction() as ledger:
        ledger.execute(
            f"UPDATE outbox SET state = 'sent', error = '', message = NULL WHERE {_ONE}", item.key
        )


def begin_try(store: Store, items: list[Item], now: datetime) -> None:
    """Each try doubles the pause before the next.

    It is recorded before anything is sent, so a store that cannot be written sends nothing.
    """
    with store.transaction() as ledger:
        for item in items:
            pause = min(timedelta(minutes=2 ** min(item.tries, 10)), LONGEST_PAUSE)
            ledger.execute(
                f"UPDATE outbox SET tries = tries + 1, next_try = ? WHERE {_ONE}",
                ((now + pause).timestamp(), *item.key),
            )


def mark_failed(store: Store, items: list[Item], error: str, now: datetime) -> None:
    with store.transaction() as ledger:
        for item in items:
            ledger.execute(f"UPDATE outbox SET error = ? WHERE {_ONE}", (error, *item.key))
            if now - item.queued > GIVE_UP_AFTER:
                ledger.execute(
                    f"UPDATE outbox SET state = 'given up', message = NULL WHERE {_ONE}", item.key
                )


def drop(store: Store, item: Item) -> None:
    with store.transaction() as ledger:
        ledger.execute(f"DELETE FROM outbox WHERE {_ONE}", item.key)


def _items(store: Store, condition: str, *values: str | float) -> list[Item]:
    columns = "run, report, recipient, state, queued, tries, next_try, error"
    rows = store.select(f"SELECT {columns} FROM outbox WHERE {condition} ORDER BY rowid", *values)
    return [
        Item(run, report, to, state, _time(queued), tries, _time(next_try), error)
        for run, report, to, state, queued, tries, next_try, error in rows
    ]


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
