"""What the operations report says: the state of the runs, the feeds, the mail and the models."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from forecaster.ingest.set_aside import FileReport
from forecaster.reporting.content import Edition, Values
from forecaster.reporting.places import Place
from forecaster.store import outbox, runs
from forecaster.store.ledger import Store
from forecaster.templating import counted

RECENT_RUNS = 5
MOST_PROBLEMS = 8
# A site that has left the totals is a stale feed for this long, and is then taken to have gone.
WATCH_INACTIVE_DAYS = 90


@dataclass(frozen=True)
class RunFacts:
    """`files` are those read in this run, by source. `seconds` fills up as the run goes on."""

    store: Store
    now: datetime
    files: dict[str, list[FileReport]]
    seconds: dict[str, float]


def site_health(edition: Edition) -> tuple[runs.SiteHealth, ...]:
    history, tree = edition.outlook.history, edition.outlook.history.hierarchy
    gone = (
        runs.SiteHealth(site[-1], str(last), (history.issue - last).days - 1)
        for site, last in history.inactive.items()
        if (history.issue - last).days <= WATCH_INACTIVE_DAYS
    )
    return tuple(gone) + tuple(
        runs.SiteHealth(
            tree.label(site),
            str(history.complete_through(row)),
            int(history.stale_days[row]),
            edition.track.bias(row),
        )
        for row, site in enumerate(tree.sites)
    )


def content(edition: Edition, place: Place, facts: RunFacts) -> Values:
    forecast, health = edition.outlook.forecast, site_health(edition)
    mail = outbox.since(facts.store, facts.now - timedelta(7))
    unsent = [item for item in mail if item.state != "sent"]
    counts = {
        "site with stale data": sum(site.stale_days > 0 for site in health),
        "model left out": len(forecast.fallbacks),
        "message not sent": len(unsent),
        "site with lasting bias": sum(site.bias is not None for site in health),
    }
    news = [
        f"{counted(count, kind.split()[0])} {kind.partition(' ')[2]}"
        for kind, count in counts.items()
        if count
    ]
    return edition.heading(place) | {
        "headline": ", ".join(news) or "the run finished, with nothing to report",
        "runs": [
            vars(run) | {"ended": run.ended.astimezone(facts.now.tzinfo)}
            for run in runs.latest(facts.store, RECENT_RUNS)
        ],
        "mail_host": edition.settings.mail.host,
        "mail": Counter(item.state for item in mail),
        "unsent": list(dict.fromkeys(f"{i.recipient}: {i.error}" for i in unsent))[:MOST_PROBLEMS],
        "sources": [_source(name, reports) for name, reports in facts.files.items()],
        "sites": sorted(health, key=lambda site: (-site.stale_days, -abs(site.bias or 0))),
        "fallbacks": forecast.fallbacks,
        "leads": edition.track.by_lead(),
        "track_kind": edition.track.kind,
        "weights": {"days": forecast.weights, "hours": forecast.hour_weights},
        "seconds": facts.seconds,
        "charts": {},
        "workbook": None,
    }


def _source(name: str, reports: list[FileReport]) -> Values:
    changes: Counter[str] = sum((Counter(report.changes) for report in reports), Counter())
    problems = [f"{report.file}: {problem}" for report in reports for problem in report.set_aside]
    return {
        "name": name,
        "files": len(reports),
        "rows": sum(report.rows for report in reports),
        "changes": ", ".join(f"{count:,} {kind}" for kind, count in changes.items()),
        "set_aside": sum(report.rows_set_aside for report in reports),
        "problems": problems[:MOST_PROBLEMS],
    }
