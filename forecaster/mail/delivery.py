"""From a run's folder to the outbox, and from the outbox to the mail server."""

import smtplib
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import filelock

from forecaster.errors import RunError
from forecaster.mail import messages, smtp
from forecaster.progress import log, track
from forecaster.reporting.letters import read_letters
from forecaster.settings.delivery import Mail
from forecaster.store import outbox
from forecaster.store.ledger import Store
from forecaster.templating import counted


def write_files(folder: Path, name: str, mail: Mail, now: datetime) -> None:
    """The messages of the run called `name`, as .eml files in its `folder`."""
    (folder / "mail").mkdir(exist_ok=True)
    for letter in track(read_letters(folder), "Writing mail"):
        message = messages.report(letter, folder, name)
        identity = (name, letter.slug, letter.title)
        content = messages.addressed(message, mail.sender, letter.readers(mail), identity, now)
        (folder / "mail" / f"{letter.slug}.eml").write_bytes(content)


def queue(store: Store, folder: Path, mail: Mail, now: datetime, again: bool = False) -> None:
    """Put a run's messages in the outbox, other than those already sent, unless `again`."""
    with _one_sender(store):
        sent = {item.key for item in outbox.of_run(store, folder.name) if item.state == "sent"}
        for letter in track(read_letters(folder), "Writing mail"):
            keys = [(folder.name, letter.slug, reader) for reader in letter.readers(mail)]
            if due := [key for key in keys if again or key not in sent]:
                message = messages.report(letter, folder, folder.name)
            for key in due:
                # Mail programs hide a second message with the same Message-ID.
                identity = (folder.name, letter.slug, letter.title, *[now] * (key in sent))
                content = messages.addressed(message, mail.sender, [key[2]], identity, now)
                outbox.put(store, key, content, now)


def flush(
    store: Store,
    mail: Mail,
    now: datetime,
    due_only: bool = False,
    stopping: Callable[[], bool] = lambda: False,
) -> list[outbox.Item]:
    """Try the messages that wait, and return those that still do. One refusal stops no other."""
    if not mail.host or not outbox.waiting(store):
        return []
    with _one_sender(store):
        for item in outbox.waiting(store):
            if item.recipient not in mail.recipients:
                outbox.drop(store, item)
        due = [item for item in outbox.waiting(store) if not due_only or item.next_try <= now]
        outbox.begin_try(store, due, now)
        tried = sent = 0
        try:
            if due:
                with smtp.session(mail) as server:
                    for item in takewhile(lambda _: not stopping(), track(due, "Sending mail")):
                        sent += _send(server, store, item, mail.sender, now)
                        tried += 1
        except OSError as error:  # Both SMTP's errors and TLS's are of this kind.
            outbox.mark_failed(store, due[tried:], f"{mail.host}:{mail.port}: {error}", now)
        if sent:
            log.info("Sent %s.", counted(sent, "message"))
        return outbox.waiting(store)


def raise_if_unsent(items: list[outbox.Item]) -> None:
    if items:
        reasons = dict.fromkeys(f"{item.recipient}: {item.error}" for item in items)
        raise RunError(
            f"The outbox keeps {counted(len(items), 'message')} that could not be sent. The daemon"
            " will try again, as will `forecaster send`.\n" + "\n".join(list(reasons)[:10])
        )


def _send(
    server: smtplib.SMTP, store: Store, item: outbox.Item, sender: str, now: datetime
) -> bool:
    try:
        server.sendmail(sender, [item.recipient], outbox.message_of(store, item))
    except (smtplib.SMTPRecipientsRefused, smtplib.SMTPResponseException) as error:
        if server.sock is None:  # The server has hung up, so the others need not be tried.
            raise
        outbox.mark_failed(store, [item], _refusal(error), now)
        return False
    outbox.mark_sent(store, item)
    return True


def _refusal(error: smtplib.SMTPRecipientsRefused | smtplib.SMTPResponseException) -> str:
    reply: bytes | str
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        ((code, reply),) = error.recipients.values()
    else:
        code, reply = error.smtp_code, error.smtp_error
    return f"{code} {reply if isinstance(reply, str) else reply.decode(errors='replace')}"


def _one_sender(store: Store) -> filelock.BaseFileLock:
    return filelock.FileLock(store.folder / "outbox.lock")
