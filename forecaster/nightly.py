"""The nightly run."""

from datetime import date
from pathlib import Path

from forecaster import inputs
from forecaster.forecasting.issue import forecast_days, issue_forecast, prepare
from forecaster.forecasting.members import Members
from forecaster.models.registry import check_names
from forecaster.progress import log
from forecaster.reporting import mail, output
from forecaster.reporting.cautions import cautions
from forecaster.reporting.reports import write_reports
from forecaster.settings import Settings
from forecaster.staffing.outlook import read_outlook
from forecaster.store.ledger import Store


def run(
    settings: Settings, issue: date, today: date, models: tuple[str, ...] = (), email: bool = True
) -> Path:
    """Forecast from `issue`, and return the index of the reports."""
    check_names(models)
    if email:
        mail.check_mail(settings.mail)
    store, folder, timings = Store(settings.store), settings.output / str(issue), output.Timings()
    with store.locked():
        loaded = inputs.load(settings, today)
        members = Members(loaded.record, settings, forecast_days(settings), store.cache())
        history = members.history(issue)
        loaded.commit()
        loaded.log_files()
        timings.done("ingest")
        prepare(members, [issue], models, bool(history.has_hours.any()))
        timings.done("train")
        forecast = issue_forecast(members, issue, models)
        timings.done("forecast")
        outlook = read_outlook(history, forecast, settings, loaded.roster)
        timings.done("staff")
        with output.drafted(folder) as draft:
            output.write_tables(outlook, draft)
            reports = write_reports(outlook, settings, draft / "reports")
            if email and not settings.mail.host:
                mail.write_messages(reports, settings.mail, issue, draft / "mail")
            timings.done("report")
            output.write_summary(outlook, settings, loaded.files, timings, draft)
        for caution in cautions(outlook, ()):
            log.warning("%s", caution)
        if email and settings.mail.host:
            mail.send(reports, settings.mail, issue, store)
        if email:
            store.record_run(issue)
    return folder / "reports" / "index.html"
