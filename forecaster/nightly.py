"""The nightly run."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from forecaster import inputs
from forecaster.forecasting.issue import forecast_days, issue_forecast
from forecaster.forecasting.members import Members
from forecaster.forecasting.training import train
from forecaster.forecasting.update import update
from forecaster.mail import delivery
from forecaster.mail.smtp import check_mail
from forecaster.models.registry import check_names
from forecaster.progress import log
from forecaster.reporting import as_issued, output, track
from forecaster.reporting.cautions import cautions
from forecaster.reporting.content import Edition
from forecaster.reporting.operations import RunFacts, site_health
from forecaster.reporting.reports import write_reports
from forecaster.settings import Settings
from forecaster.staffing.outlook import read_outlook
from forecaster.store import issued, retention, runs
from forecaster.store.ledger import Store
from forecaster.watch import incidents


@dataclass(frozen=True)
class Request:
    """Forecast from the wall-clock hour `when`; after midnight, as an update of that morning's.

    With `email` None, only this morning's run sends mail. `if_fresh` stops for a late extract.
    """

    when: datetime
    now: datetime
    models: tuple[str, ...] = ()
    email: bool | None = None
    if_fresh: bool = False

    @property
    def name(self) -> str:
        return runs.name_of(self.when)

    @property
    def live(self) -> bool:
        return self.when.date() == self.now.date() and self.email is not False

    @property
    def sends(self) -> bool:
        return self.live and not self.when.hour if self.email is None else self.email


def run(settings: Settings, request: Request) -> Path:
    """Returns the index of the reports."""
    check_names(request.models)
    store, folder, now = Store(settings.store), settings.output / request.name, request.now
    with (
        store.locked(),
        incidents.recorded(store, settings, request.name, request.live, now) as report,
    ):
        if request.sends:
            check_mail(settings.mail)
        edition = _write_output(settings, request, store, folder)
        if not request.when.hour:
            issued.record(store, as_issued.issue_of(edition.outlook, request.live))
        if request.sends and settings.mail.host:
            delivery.queue(store, folder, settings.mail, now)
        elif settings.mail.host and request.email is None:
            when = f"{request.when:%FT%H}:00" if request.when.hour else request.name
            log.info("Only this morning's run sends mail. To send this one's: send --date %s", when)
        if request.live:
            retention.prune(store, settings.output, settings.schedule.keep_days, now)
        report(site_health(edition))
    if request.sends or request.live:
        delivery.raise_if_unsent(delivery.flush(store, settings.mail, now))
    return folder / "reports" / "index.html"


def _write_output(settings: Settings, request: Request, store: Store, folder: Path) -> Edition:
    issue, hour, timings = request.when.date(), request.when.hour, output.Timings()
    loaded = inputs.load(settings, request.now.date())
    members = Members(loaded.record, settings, forecast_days(settings), store.cache())
    history = loaded.record.during(members.history(issue), hour)
    if request.if_fresh:
        names = map(history.hierarchy.label, history.hierarchy.sites)
        incidents.raise_if_late(store, settings, dict(zip(names, history.stale_days, strict=True)))
    loaded.commit()
    loaded.release_rows()
    loaded.log_files()
    timings.done("ingest")
    train(members, history, request.models)
    timings.done("train")
    forecast = update(members, issue_forecast(members, issue, request.models), history)
    timings.done("forecast")
    outlook = read_outlook(history, forecast, settings, loaded.staff)
    timings.done("staff")
    earlier = issued.between(store, issue - timedelta(2 * track.DAYS), issue - timedelta(not hour))
    edition = Edition(outlook, settings, earlier)
    files = {feed.source.name: feed.reports for feed in loaded.feeds}
    with output.drafted(folder) as draft:
        output.write_tables(outlook, draft)
        write_reports(edition, RunFacts(store, request.now, files, timings.seconds), draft)
        if request.email is not False and not settings.mail.host and (request.email or not hour):
            delivery.write_files(draft, request.name, settings.mail, request.now)
        timings.done("report")
        output.write_summary(outlook, settings, loaded.files, timings, draft)
    if request.live:
        members.cache.prune(request.now)
    for caution in cautions(outlook, ()):
        log.warning("%s", caution)
    return edition
