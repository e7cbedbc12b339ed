"""Reports and alerts as MIME messages."""

from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from hashlib import sha256
from pathlib import Path

from forecaster.reporting.letters import CHART_ID, Letter
from forecaster.reporting.pdf import to_png

_ATTACHMENTS = {
    "pdf": "pdf",
    "xlsx": "vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def report(letter: Letter, folder: Path, name: str) -> EmailMessage:
    """`folder` is the output of the run called `name`."""
    message = plain(letter.subject, letter.text)
    message.add_alternative(letter.html, subtype="html")
    if letter.chart:
        *_, html = message.iter_parts()
        assert isinstance(html, EmailMessage)
        html.add_related(to_png(letter.chart), "image", "png", cid=f"<{CHART_ID}>")
    for suffix, subtype in _ATTACHMENTS.items():
        if (path := folder / "reports" / f"{letter.slug}.{suffix}").exists():
            filename = f"{letter.slug}-{name}.{suffix}"
            message.add_attachment(path.read_bytes(), "application", subtype, filename=filename)
    return message


def plain(subject: str, text: str) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    # A space keeps a name that looks like an encoded word from being decoded.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text)
    return message


def addressed(
    message: EmailMessage, sender: str, recipients: list[str], identity: object, now: datetime
) -> bytes:
    """Its Message-ID follows from its `identity` and recipients, so a repeat has the same one."""
    digest = sha256(repr((identity, recipients)).encode()).hexdigest()[:24]
    headers = {
        "From": sender,
        "To": ", ".join(recipients) or "undisclosed-recipients:;",
        "Date": format_datetime(now),
        "Message-ID": f"<{digest}@{sender.rpartition('@')[2]}>",
    }
    for name, value in headers.items():
        del message[name]
        message[name] = value
    return message.as_bytes()
