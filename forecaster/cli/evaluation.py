"""Commands that try the forecasts on the past."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forecaster.cli.options import (
    DAY,
    DAY_OR_HOUR,
    config_option,
    config_path,
    load_settings,
    today,
)
from forecaster.errors import InputError

if TYPE_CHECKING:
    from forecaster.core.record import Record
    from forecaster.core.tables import Unit
    from forecaster.evaluation.backtest import Target
    from forecaster.evaluation.tuning import Loss
    from forecaster.settings import Settings

_POSITIVE = click.IntRange(1, 10_000)
_STUDIES = click.Choice(["papers", "features", "penalty", "cascade", "alpha"])
_jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), help="Local processes. Default: one a core, up to 8."
)
_cluster = click.option("--cluster", metavar="ADDRESS", help="Train on this Dask cluster.")
_history_from = click.option("--history-from", type=DAY, help="Ignore data before this day.")


@click.command()
@click.option(
    "--unit",
    type=click.Choice(["day", "hour"]),
    help="Default: days; hours too with no other option.",
)
@click.option("--first-issue", type=DAY_OR_HOUR, help="Default: about a year before the data ends.")
@click.option("--issues", type=_POSITIVE, help="How many forecasts to issue.")
@click.option("--step-hours", type=_POSITIVE, help="Wall-clock hours between them.")
@click.option("--horizon", type=_POSITIVE, help="Days or hours ahead. Default: as in the settings.")
@_history_from
@click.option("--model", "models", multiple=True, help="Use this model; repeat to compare several.")
@click.option("--target", type=click.Choice(["arrivals", "occupancy"]), default="arrivals")
@click.option("--study", "studies", type=_STUDIES, multiple=True, help="Add an ablation or sweep.")
@click.option(
    "--variant", "typed", multiple=True, help="Also try these settings, like hierstt.alpha=0.5."
)
@click.option(
    "--seeds", type=click.IntRange(1, 20), default=1, help="Train each network this often."
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the forecasts here, as Parquet.",
)
@_jobs
@_cluster
@config_option
def backtest(
    unit: "Unit | None",
    first_issue: datetime | None,
    issues: int | None,
    step_hours: int | None,
    horizon: int | None,
    history_from: datetime | None,
    models: tuple[str, ...],
    target: "Target",
    studies: tuple[str, ...],
    typed: tuple[str, ...],
    seeds: int,
    out: Path | None,
    jobs: int | None,
    cluster: str | None,
) -> None:
    """Forecast from past dates, compare the models, and write an evaluation report."""
    from forecaster.evaluation import evaluate
    from forecaster.evaluation.report import write_report
    from forecaster.forecasting.training import Workers
    from forecaster.store.ledger import Store

    settings = load_settings()
    if out and not out.parent.is_dir():
        raise InputError(f"--out: the folder {out.parent} does not exist. Create it first.")
    question = evaluate.Question(
        unit,
        first_issue,
        issues,
        step_hours,
        horizon,
        models,
        target,
        studies,
        typed,
        seeds,
        alone=bool(out),
    )
    store = Store(settings.store)
    with _ingested(settings, history_from) as record:
        trials = evaluate.prepare(record, settings, store.cache(), question)
    for trial, variants in trials:
        found = evaluate.compare(trial, variants, Workers(jobs, cluster))
        if out:
            found.forecasts().write_parquet(out)
        click.echo(f"{target.capitalize()} by {trial.plan.unit}, from {trial.plan.first_issue:%F}")
        click.echo(found.as_text())
        if len(found.sites):
            folder = settings.output / f"backtest-{target}-by-{trial.plan.unit}"
            click.echo(f"{write_report(trial, variants, found, folder)}\n")


@click.command()
@click.option(
    "--model", required=True, help="hierstt, lightgbm, ridge, hourly-lightgbm, tcn or lstm."
)
@click.option(
    "--loss", type=click.Choice(["wape", "asymmetric"]), default="wape", show_default=True
)
@click.option(
    "--trials",
    type=_POSITIVE,
    default=100,
    show_default=True,
    help="In all, with those of earlier runs.",
)
@click.option(
    "--minutes",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Start no trial after this.",
)
@click.option(
    "--apply", "applies", is_flag=True, help="Write recommended settings to the settings file."
)
@_history_from
@_jobs
@_cluster
@config_option
def tune(
    model: str,
    loss: "Loss",
    trials: int,
    minutes: float,
    applies: bool,
    history_from: datetime | None,
    jobs: int | None,
    cluster: str | None,
) -> None:
    """Search for better settings for one model, and check them on a later period."""
    from forecaster.errors import suggestion
    from forecaster.evaluation import evaluate, tuning
    from forecaster.forecasting.training import Workers
    from forecaster.models.registry import MODELS
    from forecaster.store.cache import Cache

    settings = load_settings()
    if model not in tuning.SPACES:
        raise InputError(
            f"--model: {model!r} has nothing to tune. {suggestion(model, tuning.SPACES)}"
        )
    if applies and not all(os.access(p, os.W_OK) for p in (config_path(), config_path().parent)):
        raise InputError(f"--apply: this user cannot change {config_path()} and its folder.")
    unit = MODELS[model].units[0]
    with _ingested(settings, history_from) as record:
        ((trial, _),) = evaluate.prepare(record, settings, Cache(), evaluate.Question(unit))
    found = tuning.Tuner(trial, model, loss, Workers(jobs, cluster)).tune(
        settings.store, trials, minutes
    )
    click.echo(
        f"After {found.trials} trials, on a later period the best had a loss of {found.tuned:.4f}"
        f" against the current {found.current:.4f}, and won at {found.wins} of"
        f" {found.issues} issue times."
    )
    if not found.recommended:
        click.echo("Keep the current settings.")
        return
    click.echo(
        "Recommended:\n" + "\n".join(f"  {name} = {value}" for name, value in found.changes.items())
    )
    if applies:
        tuning.apply(config_path(), found.changes)
    click.echo(
        f"Wrote them to {config_path()}." if applies else "To use them, add: --minutes 0 --apply"
    )
    if model not in (*settings.forecast.blend, *settings.forecast.hour_blend):
        blend = "blend" if unit == "day" else "hour_blend"
        click.echo(f"The nightly run uses {model} only once it is in forecast.{blend}.")


@contextmanager
def _ingested(settings: "Settings", history_from: datetime | None) -> Iterator["Record"]:
    """What is new is stored only once the block has found nothing wrong."""
    from forecaster import inputs
    from forecaster.store.ledger import Store

    with Store(settings.store).locked():
        loaded = inputs.load(settings, today(settings.timezone))
        yield loaded.record.since(history_from.date()) if history_from else loaded.record
        loaded.commit()
        loaded.log_files()


COMMANDS = [backtest, tune]
