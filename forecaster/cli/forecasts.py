"""Commands that forecast."""

from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecaster.cli.options import (
    DAY,
    DAY_OR_HOUR,
    config_option,
    load_settings,
    now,
    today,
    unit_option,
)
from forecaster.errors import InputError

if TYPE_CHECKING:
    from forecaster.core.tables import Unit

_POSITIVE = click.IntRange(1, 10_000)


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
@unit_option
@click.option("--first-issue", required=True, type=DAY_OR_HOUR)
@click.option("--issues", required=True, type=_POSITIVE, help="How many forecasts to issue.")
@click.option(
    "--step-hours",
    default=168,
    show_default=True,
    type=_POSITIVE,
    help="Wall-clock hours between them.",
)
@click.option("--horizon", type=_POSITIVE, help="Days or hours ahead. Default: as in the settings.")
@click.option("--history-from", type=DAY, help="Ignore data before this day.")
@click.option("--model", "models", multiple=True, help="Use this model; repeat to compare several.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the forecasts here, as Parquet.",
)
@config_option
def backtest(
    unit: "Unit",
    first_issue: datetime,
    issues: int,
    step_hours: int,
    horizon: int | None,
    history_from: datetime | None,
    models: tuple[str, ...],
    out: Path | None,
) -> None:
    """Forecast from past dates, and score the forecasts."""
    from forecaster import inputs
    from forecaster.evaluation import backtest, scores
    from forecaster.models.registry import check_names
    from forecaster.store.ledger import Store

    settings = load_settings()
    check_names(models)
    if out and not out.parent.is_dir():
        raise InputError(f"--out: the folder {out.parent} does not exist. Create it first.")
    usual = settings.forecast.days if unit == "day" else settings.forecast.hours
    plan = backtest.Plan(unit, first_issue, issues, step_hours, horizon or usual)
    store = Store(settings.store)
    with store.locked():
        loaded = inputs.load(settings, today(settings.timezone))
        record = loaded.record.since(history_from.date()) if history_from else loaded.record
        backtest.check(record, plan)
        loaded.commit()
        loaded.log_files()
    forecasts = backtest.backtest(record, settings, store.cache(), plan, models)
    if out:
        forecasts.write_parquet(out)
    click.echo(scores.as_text(scores.scores(forecasts, record, unit)))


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


COMMANDS = [run, backtest, demo]
