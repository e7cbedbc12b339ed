"""The state of things, for a person or a monitor. It reads the ledger alone, and takes no lock."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from forecaster.settings import Settings
from forecaster.store import outbox, runs
from forecaster.store.ledger import Store
from forecaster.templating import counted
from forecaster.watch.incidents import FAILED, UPDATE_FAILED, open_incidents, site_problems
from forecaster.watch.timetable import deadline_on, start_on

# How long after its deadline a run may take before it is called overdue.
GRACE = timedelta(hours=1)


@dataclass(frozen=True)
class Status:
    """Times are local, with their offset. `sites` are as of the last finished run."""

    ok: bool
    problems: list[str]
    running: int | None
    last_run: dict[str, Any] | None
    last_finished: str | None
    next_run: str
    sites: list[dict[str, Any]]
    outbox: dict[str, int]


def status(settings: Settings, now: datetime) -> Status:
    store, today = Store(settings.store), now.date()
    done, last = runs.last_done(store), next(iter(runs.latest(store, 1)), None)
    recent = outbox.since(store, now - 2 * outbox.GIVE_UP_AFTER)
    mail = [item for item in recent if item.recipient in settings.mail.recipients]
    incidents = open_incidents(store)
    problems = [text for key, text in incidents.items() if key in (FAILED, UPDATE_FAILED)]
    due = today - timedelta(now < deadline_on(settings, today) + GRACE)
    if done is None:
        problems.append("No run has finished yet.")
    elif not done.live or done.name < str(due):
        problems.append(f"The run for {due} is overdue.")
    problems += site_problems(settings, done.sites if done else (), frozenset(incidents)).values()
    unsent = Counter(f"{i.recipient} ({i.state}): {i.error}" for i in mail if i.error)
    problems += [f"{counted(n, 'message')} not sent to {what}" for what, n in unsent.items()]

    has_run = any(run.outcome == "done" for run in runs.tries(store, str(today)))
    next_run = max(start_on(settings, today + timedelta(has_run)), now)
    last_run = last and {
        "name": last.name,
        "outcome": last.outcome,
        "detail": last.detail,
        "live": last.live,
        "ended": last.ended.astimezone(now.tzinfo).isoformat(timespec="seconds"),
    }
    return Status(
        ok=not problems,
        problems=problems,
        running=store.holder,
        last_run=last_run or None,
        last_finished=done.name if done else None,
        next_run=next_run.astimezone(now.tzinfo).isoformat(timespec="seconds"),
        sites=[asdict(site) for site in done.sites] if done else [],
        outbox={s: sum(i.state == s for i in mail) for s in ("waiting", "sent", "given up")},
    )


def as_text(found: Status) -> str:
    run, dates = found.last_run, Counter(site["complete_through"] for site in found.sites)
    biased = [f"{site['name']} {site['bias']:+.0%}" for site in found.sites if site["bias"]]
    last = f"{run['name']}, {run['outcome']} at {run['ended']}. {run['detail']}" if run else "none"
    lines = {
        "Last run": last.strip(),
        "Running": f"process {found.running}" if found.running else "no",
        "Next run": f"{found.next_run}, if the daemon or the timer is on",
        "Data": "; ".join(
            f"{counted(n, 'site')} complete through {d}" for d, n in sorted(dates.items())
        ),
        "Drift": ", ".join(biased) or "none" * bool(found.sites),
        "Outbox": ", ".join(f"{count} {state}" for state, count in found.outbox.items()),
    }
    table = [f"{name + ':':10}{text or 'not known yet'}" for name, text in lines.items()]
    return "\n".join(
        ["OK" if found.ok else "NEEDS ATTENTION", *(f"- {p}" for p in found.problems), *table]
    )
