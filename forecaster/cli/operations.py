"""Commands that deliver, schedule and watch."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from forecaster.cli.options import DAY_OR_HOUR, config_option, config_path, load_settings, now
from forecaster.errors import InputError


@click.command()
@click.option("--date", "when", type=DAY_OR_HOUR, help="The run's date. Default: today.")
@click.option("--again", is_flag=True, help="Send it also to those who have had it.")
@config_option
def send(when: datetime | None, again: bool) -> None:
    """Send a finished run's mail, and whatever else waits in the outbox."""
    from forecaster.mail import delivery
    from forecaster.mail.smtp import check_mail
    from forecaster.store import issued, outbox, runs
    from forecaster.store.ledger import Store

    settings = load_settings()
    check_mail(settings.mail)
    store, moment = Store(settings.store), now(settings.timezone)
    name = runs.name_of(when) if when else str(moment.date())
    folder = settings.output / name
    if not settings.mail.host:
        delivery.write_files(folder, name, settings.mail, moment)
        click.echo(f"No mail server is set, so the messages are files in {folder / 'mail'}")
        return
    if when or folder.exists() or not outbox.waiting(store):
        if runs.was_replaced(store, name) and not again:
            raise InputError(
                f"{folder} is from a later run than the one that went to readers. Run it again as"
                " usual, or send this one to everyone with --again."
            )
        store.create()
        delivery.queue(store, folder, settings.mail, moment, again)
        if name == str(moment.date()):
            issued.make_live(store, moment.date())
            runs.make_live(store, name)
    count = len(outbox.waiting(store))
    delivery.raise_if_unsent(delivery.flush(store, settings.mail, moment))
    if not count:
        click.echo(f"Every subscriber has had the mail for {name}. --again sends it again.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@config_option
def status(as_json: bool) -> None:
    """Show the runs, the data, the outbox and drift. Exits with 1 if any needs attention."""
    from forecaster.watch import status

    settings = load_settings()
    found = status.status(settings, now(settings.timezone))
    click.echo(json.dumps(asdict(found), indent=2) if as_json else status.as_text(found))
    click.get_current_context().exit(0 if found.ok else 1)


@click.command()
@click.option("--once", is_flag=True, help="Do what is due now and stop, as for a timer.")
@config_option
def daemon(once: bool) -> None:
    """Run every night at the time in the settings, until stopped."""
    from forecaster import daemon

    click.get_current_context().exit(daemon.serve(config_path().absolute(), once))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option
def backup(folder: Path) -> None:
    """Copy the store to the new FOLDER. To restore it, put that folder in the store's place."""
    from forecaster.store.ledger import Store

    Store(load_settings().store).back_up(folder)
    click.echo(folder)


COMMANDS = [send, status, daemon, backup]
