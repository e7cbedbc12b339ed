import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.project import daily_csv

DAY = "2023-03-03"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


class Inbox:
    def __init__(self):
        self.messages, self.logins, self.refuse = [], [], set()

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        return AuthResult(success=login == (b"nightly", b"secret"), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refuse:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((*envelope.rcpt_tos, message["Subject"].partition(":")[0]))
        return "250 OK"


@contextmanager
def server(project, monkeypatch, trusted=True, security="starttls"):
    authority, inbox = trustme.CA(), Inbox()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(project.folder / "ca.pem")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tls = {
        "starttls": {"tls_context": context, "require_starttls": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
        "none": {"auth_require_tls": False},
    }[security]
    project.init(daily_csv())
    project.edit(
        "[mail]",
        f'[mail]\nhost = "127.0.0.1"\nport = {port}\nusername = "nightly"\nca_file = "ca.pem"\n'
        f'security = "{"tls" if security == "tls" else "starttls"}"\n'
        'subscriptions = [{ to = "all@example.org" }, { to = "b@example.org", places = ["b"] }]',
    )
    monkeypatch.setenv("FORECASTER_SMTP_PASSWORD", "secret")
    controller = Controller(inbox, "127.0.0.1", port, authenticator=inbox.log_in, **tls)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_each_reader_gets_their_places_once(project, monkeypatch, security):
    with server(project, monkeypatch, security=security) as inbox:
        project.run(DAY, "--no-email")
        assert not inbox.messages
        project.run(DAY)
        project.run(DAY)
    assert sorted(inbox.messages) == [
        ("all@example.org", "A"),
        ("all@example.org", "All sites"),
        ("all@example.org", "B"),
        ("b@example.org", "B"),
    ]


def test_a_refused_recipient_alone_is_tried_again(project, monkeypatch):
    with server(project, monkeypatch) as inbox:
        inbox.refuse = {"all@example.org"}
        assert (project.run(DAY, code=1) / "daily.csv").exists()
        assert inbox.messages == [("b@example.org", "B")]
        inbox.refuse = set()
        project.run(DAY)
    assert len(inbox.messages) == len(set(inbox.messages)) == 4


@pytest.mark.parametrize("fault", [{"trusted": False}, {"security": "none"}])
def test_without_verified_tls_no_mail_and_no_password_is_sent(project, monkeypatch, fault):
    with server(project, monkeypatch, **fault) as inbox:
        project.run(DAY, code=1)
    assert not inbox.messages and not inbox.logins


def test_with_no_server_messages_are_written_as_files(project):
    project.init(daily_csv())
    folder = project.run(DAY)
    message = email.message_from_bytes(
        (folder / "mail/network.eml").read_bytes(), policy=email.policy.default
    )
    assert "arrivals on Fri 3 Mar" in message["Subject"]
    assert all(
        "Data complete through Thu 2 Mar" in message.get_body((kind,)).get_content()
        for kind in ("plain", "html")
    )
    (pdf,) = message.iter_attachments()
    assert pdf.get_content() == (folder / "reports/network.pdf").read_bytes()
