"""Commands about settings and data."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecaster.cli.options import config_option, config_path, load_settings, today, unit_option
from forecaster.errors import InputError, Problems

if TYPE_CHECKING:
    from forecaster.core.tables import Unit
    from forecaster.settings import DateOrder


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--country", required=True, help="ISO code, for holidays: GB, PT, US.")
@click.option("--subdivision", help="ISO code within the country: WLS, NY.")
@click.option("--timezone", required=True, help="For example Europe/London.")
@click.option(
    "--date-order",
    type=click.Choice(["day-first", "month-first"]),
    help="For dates like 03/04/2024.",
)
@config_option
def init(
    files: tuple[Path, ...],
    country: str,
    subdivision: str | None,
    timezone: str,
    date_order: "DateOrder | None",
) -> None:
    """Look at FILES and write the settings."""
    from forecaster import inputs, settings
    from forecaster.ingest import describe, detect

    path = config_path()
    if path.exists():
        raise InputError(f"{path} already exists. Edit it, or remove it and run init again.")
    layout = detect.detect(list(files), date_order)
    text = describe.settings_text(
        layout, path, country.upper(), subdivision and subdivision.upper(), timezone
    )
    found = settings.parse(text, path)
    loaded = inputs.load(found, today(timezone), reread=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    for line in (
        *map(describe.source, found.sources),
        *loaded.files,
        *describe.record(loaded.record),
    ):
        click.echo(line)
    click.echo(
        f"Wrote {path}. Next: forecaster run{describe.date_option(loaded.record, today(timezone))}"
    )


@click.command()
@config_option
def check() -> None:
    """Read the settings and sources, change nothing, and list every problem."""
    from forecaster import inputs
    from forecaster.ingest import describe
    from forecaster.reporting.mail import check_mail

    settings = load_settings()
    problems = Problems()
    with problems.noted():
        check_mail(settings.mail)
    with problems.noted():
        loaded = inputs.load(settings, today(settings.timezone), reread=True)
        for line in (
            *loaded.files,
            *describe.record(loaded.record),
            *describe.health(loaded.record),
        ):
            click.echo(line)
    problems.raise_any()


@click.command()
@config_option
def ingest() -> None:
    """Read new and changed files into the store."""
    from forecaster import inputs
    from forecaster.store.ledger import Store

    settings = load_settings()
    store = Store(settings.store)
    with store.locked():
        loaded = inputs.load(settings, today(settings.timezone))
        store.commit(loaded.updates)
    click.echo("\n".join(map(str, loaded.files)) or "Nothing new.")


@click.command()
@unit_option
@config_option
def history(unit: "Unit") -> None:
    """Print the stored counts, with their states, as CSV."""
    from forecaster import inputs
    from forecaster.core.tables import history_table, write_csv

    write_csv(history_table(inputs.stored_record(load_settings()), unit), sys.stdout.buffer)


COMMANDS = [init, check, ingest, history]
