"""Commands about settings and data."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecaster.cli.options import config_option, config_path, load_settings, today, unit_option
from forecaster.errors import InputError, Problems, suggestion

if TYPE_CHECKING:
    from forecaster.core.tables import Unit
    from forecaster.settings.sources import DateOrder, Kind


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
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=NAME",
    help="Name a column's role: time, departure, count, id, region, site, triage or unit.",
)
@click.option(
    "--kind",
    type=click.Choice(["visits", "covariates"]),
    help="What the last of FILES holds, if init cannot tell.",
)
@click.option("--sheet", "sheets", multiple=True, help="Read only this sheet; may be repeated.")
@click.option("--site", help="The name of the one site that files without a site column are for.")
@click.option(
    "--across-sites", is_flag=True, help="Each column of whole numbers is a site's counts."
)
@click.option("--add-repeats", is_flag=True, help="Add up counts for the same time and place.")
@config_option
def init(
    files: tuple[Path, ...],
    country: str,
    subdivision: str | None,
    timezone: str,
    date_order: "DateOrder | None",
    columns: tuple[str, ...],
    kind: "Kind | None",
    sheets: tuple[str, ...],
    add_repeats: bool,
    site: str | None,
    across_sites: bool,
) -> None:
    """Look at FILES, each a file, a folder or a quoted pattern, and write the settings."""
    from forecaster import inputs, settings
    from forecaster.ingest import describe
    from forecaster.ingest.detect.first_settings import settings_text
    from forecaster.ingest.detect.probe import ROLES, Hints

    path = config_path()
    if path.exists():
        raise InputError(f"{path} already exists. Edit it, or remove it and run init again.")
    roles: dict[str, list[str]] = {}
    for role, _, header in (column.partition("=") for column in columns):
        if role not in ROLES:
            raise InputError(f"--column: {role!r} is not a role. {suggestion(role, ROLES)}")
        roles.setdefault(role, []).append(header)
    place = {
        "country": country.upper(),
        "subdivision": subdivision and subdivision.upper(),
        "timezone": timezone,
    }
    text = settings_text(
        list(files),
        Hints(roles, kind, sheets, date_order, add_repeats, across_sites, site),
        path,
        place,
    )
    found = settings.parse(text, path)
    loaded = inputs.load(found, today(timezone))
    understood = (
        *map(describe.source, found.sources),
        *loaded.files,
        describe.record(loaded.record),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    click.echo("\n".join(map(str, understood)))
    if not subdivision:
        click.echo("Only national holidays are used. Set `subdivision` if yours differ.")
    if found.category == "triage" and not found.triage_scale:
        click.echo("Set `triage_scale` to give the most urgent patients more nurses.")
    click.echo(
        f"Wrote {path}. Next: forecaster run{describe.date_option(loaded.record, today(timezone))}"
    )


@click.command()
@click.option("--mail", "logs_in", is_flag=True, help="Also log in to the mail server.")
@config_option
def check(logs_in: bool) -> None:
    """Read the settings and sources, change nothing, and list every problem."""
    from forecaster import inputs
    from forecaster.ingest import describe
    from forecaster.mail.smtp import check_mail, check_server

    settings = load_settings()
    problems = Problems()
    with problems.noted():
        check_mail(settings.mail)
        if logs_in:
            check_server(settings.mail)
            click.echo(f"The mail server {settings.mail.host} accepted the connection.")
    with problems.noted():
        for name, folder in (("store", settings.store), ("output", settings.output)):
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise InputError(f"{name}: {nearest} is not a folder that this user can write in.")
    with problems.noted():
        loaded = inputs.load(settings, today(settings.timezone))
        reports = [report for feed in loaded.feeds for report in feed.latest_reports()]
        notable = [r for r in reports if r.set_aside or r in loaded.files]
        for line in (
            *notable,
            describe.record(loaded.record),
            *describe.health(loaded.record, reports),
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
    with Store(settings.store).locked():
        loaded = inputs.load(settings, today(settings.timezone))
        loaded.commit()
    click.echo("\n".join(map(str, loaded.files)) or "Nothing new.")


@click.command()
@unit_option
@config_option
def history(unit: "Unit") -> None:
    """Print the stored counts, with their states, as CSV."""
    from forecaster import inputs
    from forecaster.core.tables import history_table, write_csv

    write_csv(history_table(inputs.load(load_settings(), None).record, unit), sys.stdout.buffer)


COMMANDS = [init, check, ingest, history]
