"""Options that several commands share."""

import os
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

if TYPE_CHECKING:
    from forecaster.settings import Settings

DAY = click.DateTime(["%Y-%m-%d"])
DAY_OR_HOUR = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:00"])


def _remember_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["config"] = path


config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    expose_value=False,
    callback=_remember_config,
    help="Settings file. Default: $FORECASTER_CONFIG, else ./forecaster.toml.",
)
unit_option = click.option(
    "--unit", type=click.Choice(["day", "hour"]), default="day", show_default=True
)


def config_path() -> Path:
    """`--config` may come before or after the command."""
    given = click.get_current_context().meta.get("config")
    return Path(given or os.environ.get("FORECASTER_CONFIG") or "forecaster.toml")


def load_settings() -> "Settings":
    from forecaster import settings

    return settings.load(config_path())


def now(zone: str) -> datetime:
    return datetime.now(ZoneInfo(zone))


def today(zone: str) -> date:
    return now(zone).date()
