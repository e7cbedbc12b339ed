import email
import email.policy
from datetime import UTC, date, datetime, timedelta

import pytest

from forecaster.core.hierarchy import Hierarchy
from forecaster.errors import RunError
from forecaster.mail import delivery
from forecaster.reporting.places import places
from forecaster.store import outbox
from forecaster.store.ledger import Store
from tests import builders
from tests.mail_server import mail_server
from tests.project import daily_csv

DAY = date(2023, 3, 3)
EVERYTHING = [
    *(("all@example.org", name) for name in ("A", "All sites", "B")),
    ("b@example.org", "B"),
]


@pytest.fixture
def project(project):
    project.init(daily_csv())
    project.edit("# days = 28", "days = 7\npaths = 200")
    return project


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_each_reader_gets_their_places_once(project, security):
    with mail_server(project, security=security) as inbox:
        project.live(DAY)
        project.live(DAY)
        project.cli("send", "--date", DAY)
        project.live(DAY, models=("seasonal-naive",), email=False)
        assert "from a later run" in project.cli("send", "--date", DAY, code=2).stderr
    assert sorted(inbox.messages) == EVERYTHING


def test_a_replay_sends_nothing_until_asked_and_again_only_when_asked(project):
    with mail_server(project) as inbox:
        assert "no finished run" in project.cli("send", "--date", DAY, code=2).stderr
        project.run(DAY)
        project.live(DAY, email=False)
        assert not inbox.messages
        project.cli("send", "--date", DAY)
        project.run(DAY, "--email")
        assert sorted(inbox.messages) == EVERYTHING
        project.cli("send", "--date", DAY, "--again")
    assert len({message["Message-ID"] for _, message in inbox.received}) == 8


def test_a_refused_recipient_alone_is_tried_again(project):
    with mail_server(project) as inbox:
        inbox.refuse = {"all@example.org"}
        assert (project.run(DAY, "--email", code=1) / "daily.csv").exists()
        assert inbox.messages == [("b@example.org", "B")]
        assert "550 No such mailbox" in project.cli("status", code=1).stdout
        inbox.refuse = set()
        project.cli("send")
    assert sorted(inbox.messages) == EVERYTHING


def test_with_the_server_down_mail_is_kept_and_retried_ever_less_often(project):
    with mail_server(project), pytest.raises(RunError, match="outbox keeps 4"):
        project.edit("port = ", "port = 1 # ")  # Nothing listens there.
        project.live(DAY)
    settings, start = project.settings(), datetime(2023, 3, 3, 5, tzinfo=UTC)
    store, tried = Store(settings.store), []
    for minutes in range(1, 200):
        waiting = delivery.flush(store, settings.mail, start + timedelta(minutes=minutes), True)
        tried += [minutes] * (waiting[0].tries - 1 - len(tried))
    assert tried == [1, 3, 7, 15, 31, 63, 123, 183]
    assert not delivery.flush(store, settings.mail, start + timedelta(8))
    assert {item.state for item in outbox.of_run(store, str(DAY))} == {"given up"}


def test_a_store_that_cannot_be_written_sends_nothing(project):
    with mail_server(project) as inbox:
        inbox.down = True
        project.run(DAY, "--email", code=1)
        with Store(project.folder / "store").transaction() as ledger:
            ledger.execute(
                "CREATE TRIGGER t BEFORE UPDATE ON outbox BEGIN SELECT RAISE(FAIL, ''); END"
            )
        inbox.down = False
        project.cli("send", code=1)
    assert not inbox.received


def test_a_corrected_address_takes_the_place_of_the_mistyped_one(project):
    with mail_server(project) as inbox:
        inbox.refuse = {"b@example.org"}
        project.run(DAY, "--email", code=1)
        project.edit('"b@example.org"', '"b@hôpital.example"')
        project.cli("send", "--date", DAY)
    assert inbox.messages[-1] == ("b@xn--hpital-ixa.example", "B")


def test_a_message_that_repeats_after_a_kill_has_the_same_id(project, monkeypatch):
    with mail_server(project) as inbox:
        with monkeypatch.context() as patched, pytest.raises(SystemExit):
            patched.setattr(outbox, "mark_sent", lambda *_: exit())
            project.live(DAY)
        project.live(DAY)
    ids = [message["Message-ID"] for _, message in inbox.received]
    assert (len(ids), len(set(ids))) == (5, 4)


@pytest.mark.parametrize("fault", [{"trusted": False}, {"security": "none"}])
def test_without_verified_tls_no_mail_and_no_password_is_sent(project, fault):
    with mail_server(project, **fault) as inbox:
        project.run(DAY, "--email", code=1)
        says = "mail.ca_file" if "trusted" in fault else "cannot be used"
        assert says in project.cli("check", "--mail", code=2).stderr
    assert not inbox.messages and not inbox.logins


@pytest.mark.parametrize("variable", ["FORECASTER_SMTP_PASSWORD", "CREDENTIALS_DIRECTORY"])
def test_the_password_may_come_from_the_environment_or_a_credential(project, monkeypatch, variable):
    with mail_server(project) as inbox:
        project.edit('password_file = "password"', "")
        assert "put its password in" in project.cli("check", code=2).stderr
        project.write("secret\n", "FORECASTER_SMTP_PASSWORD")
        monkeypatch.setenv(variable, "secret" if "SMTP" in variable else str(project.folder))
        project.live(DAY)
    assert len(inbox.messages) == 4


def test_a_subscription_names_one_report_or_a_region_with_all_below_it():
    sites = [("North", "North"), ("North", "General"), ("South", "General"), ("South", "Bay")]
    found = places(builders.settings(), Hierarchy.of(("region", "site"), None, sites))

    def reached(name):
        return {place.node for place in found if name in place.names}

    assert reached("south") == {("South",)} and reached("network") == {()}
    assert reached("south/*") == {("South",), *sites[2:]}
    assert reached("north") == {sites[0]} and reached("north/") == {("North",)}
    assert reached("general") == set() and reached("south/general") == {sites[2]}


def test_with_no_server_messages_are_written_as_files(project):
    folder = project.run(DAY)
    content = (folder / "mail/network.eml").read_bytes()
    message = email.message_from_bytes(content, policy=email.policy.default)
    assert "arrivals on Fri 3 Mar" in message["Subject"]
    text, html = (message.get_body((kind,)).get_content() for kind in ("plain", "html"))
    assert all("Data complete through Thu 2 Mar" in body for body in (text, html))
    (chart,) = (part for part in message.walk() if part.get_content_type() == "image/png")
    assert f'src="cid:{chart["Content-ID"][1:-1]}"' in html and chart.get_content()[1:4] == b"PNG"
    for part, suffix in zip(message.iter_attachments(), ("pdf", "xlsx"), strict=True):
        assert part.get_content() == (folder / f"reports/network.{suffix}").read_bytes()
