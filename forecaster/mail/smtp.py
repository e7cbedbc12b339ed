"""The mail server, over verified TLS."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from forecaster.errors import InputError
from forecaster.secrets import read_secret, secret
from forecaster.settings.delivery import Mail

PASSWORD_VARIABLE = "FORECASTER_SMTP_PASSWORD"
TIMEOUT_SECONDS = 60


def check_mail(mail: Mail) -> None:
    for name, path in (("ca_file", mail.ca_file), ("password_file", mail.password_file)):
        if path and not path.is_file():
            raise InputError(f"mail.{name}: {path} is not a file. Check the path.")
    if mail.host and mail.username and not _password(mail):
        raise InputError(
            f"mail.username is set, so put its password in {PASSWORD_VARIABLE}, or in a file named"
            " by mail.password_file."
        )
    if mail.host and not f"{mail.username}{_password(mail)}".isascii():
        raise InputError("mail.username and its password must be in ASCII letters and signs.")


def check_server(mail: Mail) -> None:
    if not mail.host:
        raise InputError("No mail server is set. Name it with mail.host.")
    try:
        with session(mail):
            pass
    except ssl.SSLCertVerificationError as error:
        raise InputError(
            f"mail: the certificate of {mail.host} is not trusted: {error.verify_message}. If your"
            " organisation signs its own, name its authority's file in mail.ca_file."
        ) from None
    except OSError as error:
        raise InputError(f"mail: {mail.host}:{mail.port} cannot be used: {error}") from None


@contextmanager
def session(mail: Mail) -> Iterator[smtplib.SMTP]:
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
            server.login(mail.username, _password(mail))
        yield server


def _password(mail: Mail) -> str:
    return read_secret(mail.password_file) if mail.password_file else secret(PASSWORD_VARIABLE)
