"""The nightly run."""

from datetime import date, datetime
from pathlib import Path

from forecaster import inputs
from forecaster.errors import InputError
from forecaster.forecasting.archive import issue_dates
from forecaster.forecasting.issue import forecast_days, issue_forecast, prepare
from forecaster.forecasting.members import Members
from forecaster.forecasting.update import update
from forecaster.models.registry import check_names
from forecaster.progress import log
from forecaster.reporting import mail, output
from forecaster.reporting.cautions import cautions
from forecaster.reporting.reports import write_reports
from forecaster.settings import Settings
from forecaster.staffing.outlook import read_outlook
from forecaster.store.ledger import Store


def run(
    settings: Settings,
    when: datetime,
    today: date,
    models: tuple[str, ...] = (),
    email: bool = True,
) -> Path:
    """Forecast from the wall-clock hour `when`, and return the index of the reports.

    After midnight it is an update: it has a folder of its own, and sends no mail.
    """
    issue, email = when.date(), email and not when.hour
    check_names(models)
    if email:
        mail.check_mail(settings.mail)
    store, folder, timings = (
        Store(settings.store),
        output.folder_of(settings, when),
        output.Timings(),
    )
    with store.locked():
        loaded = inputs.load(settings, today)
        members = Members(loaded.record, settings, forecast_days(settings), store.cache())
        history = loaded.record.during(members.history(issue), when.hour)
        if when.hour and not history.has_hours.any():
            raise InputError("An update needs hourly counts or visits. Give --date without a time.")
        loaded.commit()
        loaded.log_files()
        timings.done("ingest")
        if when.hour:
            members.keep_morning(issue)
        prepare(members, [issue], models, bool(history.has_hours.any()))
        if not when.hour:
            members.note_morning(issue, [*issue_dates(history.days.first, issue), issue])
        timings.done("train")
        forecast = update(members, issue_forecast(members, issue, models), history)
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
