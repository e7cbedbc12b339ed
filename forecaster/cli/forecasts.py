"""Commands that forecast."""

from datetime import datetime, time
from pathlib import Path

import click

from forecaster.cli.options import (
    DAY_OR_HOUR,
    config_option,
    load_settings,
    now,
)


@click.command()
@click.option(
    "--date",
    "day",
    type=DAY_OR_HOUR,
    help="The first day to forecast; with an hour, update that morning's forecast. Default: today.",
)
@click.option("--model", "models", multiple=True, help="Use this model; repeat to blend several.")
@click.option(
    "--email/--no-email",
    default=None,
    help="Send mail even for another date, or neither send nor write it.",
)
@click.option("--if-fresh", is_flag=True, help="Stop with exit code 75 if an extract is late.")
@config_option
def run(day: datetime | None, models: tuple[str, ...], email: bool | None, if_fresh: bool) -> None:
    """Ingest, retrain, forecast, plan shifts, write the reports and email them."""
    from forecaster import nightly

    settings = load_settings()
    moment = now(settings.timezone)
    when = day or datetime.combine(moment, time())
    click.echo(nightly.run(settings, nightly.Request(when, moment, models, email, if_fresh)))


@click.command()
@click.argument("folder", default="demo", type=click.Path(file_okay=False, path_type=Path))
@click.option("--sites", default=8, show_default=True, type=click.IntRange(1, 1000))
@click.option(
    "--days", default=730, show_default=True, type=click.IntRange(28, 3660), help="Of history."
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
def demo(folder: Path, sites: int, days: int, seed: int) -> None:
    """Generate a network in FOLDER, and run the nightly job on it."""
    from forecaster import nightly, settings
    from forecaster.demo import folder as demo_folder
    from forecaster.demo.network import TIMEZONE

    moment = now(TIMEZONE)
    path = demo_folder.write(folder, sites, days, seed, moment.date())
    request = nightly.Request(datetime.combine(moment, time()), moment)
    click.echo(nightly.run(settings.load(path), request))


COMMANDS = [run, demo]
