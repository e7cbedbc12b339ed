"""A real SMTP server on the loopback address, with TLS and a login."""

import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

READERS = '[{ to = "all@example.org" }, { to = "b@example.org", places = ["b"] }]'


class Inbox:
    def __init__(self):
        self.received, self.logins, self.refuse, self.down = [], [], set(), False

    @property
    def messages(self):
        """Each one's recipient, and the place in its subject."""
        return [(to, message["Subject"].partition(":")[0]) for to, message in self.received]

    @property
    def alerts(self):
        return [message.get_content() for to, message in self.received if to == "it@example.org"]

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        return AuthResult(success=login == (b"nightly", b"secret"), handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return "421 Service not available" if self.down else "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refuse:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append((*envelope.rcpt_tos, message))
        return "250 OK"


@contextmanager
def mail_server(project, trusted=True, security="starttls", readers=READERS):
    """Points the project's settings at a new server, and gives its inbox."""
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
    project.write("secret\n", "password")
    project.edit(
        "[mail]",
        f'[mail]\nhost = "127.0.0.1"\nport = {port}\nusername = "nightly"\nca_file = "ca.pem"\n'
        f'security = "{"tls" if security == "tls" else "starttls"}"\npassword_file = "password"\n'
        f'operators = "it@example.org"\nsubscriptions = {readers}',
    )
    controller = Controller(
        inbox, "127.0.0.1", port, authenticator=inbox.log_in, server_hostname="localhost", **tls
    )
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()
