"""Tell the operators of a failed run, a stale feed or lasting bias, once per incident."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from forecaster.errors import DataIsLate, RunError
from forecaster.mail import delivery, messages, smtp
from forecaster.progress import log
from forecaster.settings import Settings
from forecaster.store import outbox, runs
from forecaster.store.ledger import Store
from forecaster.store.runs import Run, SiteHealth
from forecaster.templating import counted

# A bias opens an incident at the first share, which lasts until it is under the second.
BIAS_OPENS, BIAS_CLOSES = 0.1, 0.05
FAILED, UPDATE_FAILED = "failed", "update failed"
# An empty file, which even a full disk can usually take, marks an alert sent past the outbox.
_TOLD = "operators-told"
Sites = tuple[SiteHealth, ...]


@contextmanager
def recorded(
    store: Store, settings: Settings, name: str, live: bool, now: datetime
) -> Iterator[Callable[[Sites], None]]:
    """Record how the block ends. It passes what it found at each site to the function given."""
    found: list[SiteHealth] = []
    started = time.monotonic()

    def ended() -> datetime:
        return now + timedelta(seconds=time.monotonic() - started)

    try:
        yield found.extend
    except DataIsLate as late:
        runs.record(store, Run(name, live, ended(), "waiting", str(late)))
        raise
    except Exception as error:
        # The text of an error that we did not write could quote a row of patients' data.
        is_safe = isinstance(error, RunError | OSError | sqlite3.Error)
        detail = str(error) if is_safe else f"{type(error).__name__}. The log has the traceback."
        note_failure(store, settings, Run(name, live, ended(), "failed", detail))
        if live:
            with suppress(OSError, sqlite3.Error, RunError):
                delivery.flush(store, settings.mail, now)
        raise
    if live and runs.is_update(name):
        _set(store, settings, {}, now, closes=[_failure_key(name)])
    elif live:
        known = frozenset(open_incidents(store))
        _set(
            store,
            settings,
            site_problems(settings, tuple(found), known),
            now,
            known - {UPDATE_FAILED},
        )
        (store.folder / _TOLD).unlink(missing_ok=True)
    runs.record(store, Run(name, live, ended(), "done", sites=tuple(found)))


def note_failure(store: Store, settings: Settings, run: Run) -> None:
    """Queues the alert. Whatever stopped the run may stop this too, and is then only logged."""
    text = f"The run for {run.name} failed: {run.detail}"
    try:
        runs.record(store, run)
        if run.live:
            _set(store, settings, {_failure_key(run.name): text}, run.ended, closes=())
    except (OSError, sqlite3.Error, RunError) as error:
        log.error("The failure could not be recorded: %s", error)
        if run.live and settings.mail.host and not (store.folder / _TOLD).exists():
            _tell_directly(store, settings, text, run)


def raise_if_late(store: Store, settings: Settings, stale_days: Mapping[str, int]) -> None:
    """A site that is known to be stale, and lacks more than its latest day, is not waited for."""
    known, allowed = open_incidents(store), settings.schedule.allowed_lag_days
    late = [
        name
        for name, days in stale_days.items()
        if days == allowed + 1 or (days > allowed and f"stale {name}" not in known)
    ]
    if late:
        raise DataIsLate(f"The latest data has not come for {', '.join(late)}.")


def open_incidents(store: Store) -> dict[str, str]:
    return dict(store.select("SELECT key, text FROM incidents ORDER BY rowid"))


def site_problems(
    settings: Settings, sites: Sites, biased: frozenset[str] = frozenset()
) -> dict[str, str]:
    """By their incidents' keys. Those in `biased` are open already."""
    found = {}
    for site in sites:
        if site.stale_days > settings.schedule.allowed_lag_days:
            found[f"stale {site.name}"] = (
                f"{site.name} has a stale feed: no complete data after {site.complete_through}."
            )
        key = f"bias {site.name}"
        if site.bias and abs(site.bias) >= (BIAS_CLOSES if key in biased else BIAS_OPENS):
            found[key] = (
                f"{site.name} has a lasting bias: forecasts ran {abs(site.bias):.0%} too"
                f" {'high' if site.bias > 0 else 'low'} over the last four weeks."
            )
    return found


def _failure_key(name: str) -> str:
    return UPDATE_FAILED if runs.is_update(name) else FAILED


def _set(
    store: Store, settings: Settings, found: dict[str, str], now: datetime, closes: Iterable[str]
) -> None:
    """Open those `found` that are new, in one message, and close the rest of `closes`."""
    known = open_incidents(store)
    new = {key: text for key, text in found.items() if key not in known}
    if new and settings.mail.host:
        identity = (
            str(now.date()),
            *new,
            len(store.select("SELECT 1 FROM runs WHERE outcome = 'done'")),
        )
        for operator, content in _alerts(settings, list(new.values()), identity, now):
            outbox.put(store, (str(now.date()), f"alert {identity}", operator), content, now)
    with store.transaction() as ledger:
        ledger.executemany("REPLACE INTO incidents VALUES (?, ?)", found.items())
        over = [(key,) for key in closes if key not in found]
        ledger.executemany("DELETE FROM incidents WHERE key = ?", over)


def _alerts(
    settings: Settings, texts: list[str], identity: object, now: datetime
) -> Iterator[tuple[str, bytes]]:
    news = texts[0].partition(":")[0] if len(texts) == 1 else counted(len(texts), "new problem")
    advice = "You are told of each problem once. `forecaster status` shows whether it lasts."
    message = messages.plain(f"forecaster, {settings.name}: {news}", "\n\n".join([*texts, advice]))
    for operator in settings.mail.operators:
        yield operator, messages.addressed(message, settings.mail.sender, [operator], identity, now)


def _tell_directly(store: Store, settings: Settings, text: str, run: Run) -> None:
    """Past the outbox, for when the store cannot be written, as on a full disk."""
    try:
        with smtp.session(settings.mail) as server:
            for operator, content in _alerts(settings, [text], run.name, run.ended):
                server.sendmail(settings.mail.sender, [operator], content)
    except OSError as error:
        log.error("The operators could not be told: %s", error)
    else:
        with suppress(OSError):
            (store.folder / _TOLD).touch()
