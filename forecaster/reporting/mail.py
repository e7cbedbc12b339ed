"""Reports as email: sent over verified TLS, or written as .eml files."""

import os
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from hashlib import sha256
from pathlib import Path

from forecaster.errors import InputError, RunError
from forecaster.progress import log
from forecaster.reporting.reports import Report
from forecaster.settings import Mail
from forecaster.store.ledger import Store

PASSWORD_VARIABLE = "FORECASTER_SMTP_PASSWORD"
TIMEOUT_SECONDS = 60


def check_mail(mail: Mail) -> None:
    if mail.host and mail.username and not os.environ.get(PASSWORD_VARIABLE):
        raise InputError(f"mail.username is set, so put its password in {PASSWORD_VARIABLE}.")
    if mail.ca_file and not mail.ca_file.is_file():
        raise InputError(f"mail.ca_file: {mail.ca_file} is not a file. Check the path.")


def write_messages(reports: list[Report], mail: Mail, day: date, folder: Path) -> None:
    folder.mkdir()
    for report in reports:
        message = _message(report, mail, day, _recipients(report, mail))
        (folder / f"{report.place.slug}.eml").write_bytes(message.as_bytes())


def send(reports: list[Report], mail: Mail, day: date, store: Store) -> None:
    """Send each recipient the day's reports that they have not had. One refusal stops no other."""
    done = store.deliveries(day)
    due = [
        (r, to) for r in reports for to in _recipients(r, mail) if (r.place.slug, to) not in done
    ]
    if not due:
        log.info("The mail for %s has already been sent.", day)
        return
    refusals = []
    try:
        with _session(mail) as server:
            for report, to in due:
                try:
                    server.send_message(_message(report, mail, day, [to]))
                except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
                    refusals.append(f"{report.place.title} to {to}: {error}")
                else:
                    store.record_delivery(day, report.place.slug, to)
    except OSError as error:  # Both SMTP's errors and TLS's are of this kind.
        refusals.append(f"{mail.host}:{mail.port}: {error}")
    if refusals:
        raise RunError(
            "The reports were written, but some mail was not sent. Run again to send the rest.\n"
            + "\n".join(refusals)
        )
    log.info("Sent %d messages.", len(due))


def _recipients(report: Report, mail: Mail) -> list[str]:
    return list(dict.fromkeys(s.to for s in mail.subscriptions if report.place.goes_to(s)))


def _message(report: Report, mail: Mail, day: date, recipients: list[str]) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["Subject"] = " ".join(f"{report.place.title}: {report.headline}".split())
    message["From"] = mail.sender
    message["To"] = ", ".join(recipients) or "undisclosed-recipients:;"
    message["Date"] = formatdate(localtime=True)
    identity = sha256(repr((report.place.title, report.place.slug, recipients)).encode())
    message["Message-ID"] = f"<{day}.{identity.hexdigest()[:16]}@{mail.sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(report.text)
    message.add_alternative(report.summary, subtype="html")
    message.add_attachment(
        report.pdf, "application", "pdf", filename=f"{report.place.slug}-{day}.pdf"
    )
    return message


@contextmanager
def _session(mail: Mail) -> Iterator[smtplib.SMTP]:
    """Nothing is sent, the password least of all, until the server's certificate is verified."""
    context = ssl.create_default_context(cafile=mail.ca_file)
    host = str(mail.host)
    server = (
        smtplib.SMTP_SSL(host, mail.port, timeout=TIMEOUT_SECONDS, context=context)
        if mail.security == "tls"
        else smtplib.SMTP(host, mail.port, timeout=TIMEOUT_SECONDS)
    )
    with server:
        if mail.security == "starttls":
            server.starttls(context=context)
        if mail.username:
            server.login(mail.username, os.environ[PASSWORD_VARIABLE])
        yield server
