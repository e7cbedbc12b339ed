"""Forecast and backtest from a Polars or pandas table. docs/python.md shows how."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar, get_args
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl

from forecaster import inputs
from forecaster.core.tables import Unit
from forecaster.errors import InputError, suggestion
from forecaster.evaluation import evaluate
from forecaster.evaluation.backtest import Target
from forecaster.forecasting.issue import forecast_days, issue_forecast
from forecaster.forecasting.members import Members
from forecaster.forecasting.training import Workers, train
from forecaster.forecasting.update import update
from forecaster.ingest.detect.first_settings import settings_text
from forecaster.ingest.detect.probe import ROLES, Hints
from forecaster.models.registry import check_names
from forecaster.reporting.cautions import cautions
from forecaster.settings import changed, parse
from forecaster.staffing.outlook import read_outlook
from forecaster.store.cache import Cache

__all__ = ["Evaluation", "Forecaster", "Forecasts", "InputError"]
Table = TypeVar("Table", pl.DataFrame, pd.DataFrame)


@dataclass(frozen=True)
class Forecasts(Generic[Table]):
    """A run's tables, each None where the data does not allow it, and what to know of them."""

    daily: Table
    weekly: Table
    explanation: Table
    hourly: Table | None
    occupancy: Table | None
    staffing: Table | None
    cautions: list[str]


@dataclass(frozen=True)
class Evaluation(Generic[Table]):
    """The `forecasts` with each one's `actual`; `scores` by model and level; the finding."""

    forecasts: Table
    scores: Table
    verdict: list[str]


class Forecaster(Generic[Table]):
    """One table of counts or visits, understood as `forecaster init` would understand its file.

    `columns` gives a role to columns whose names do not show it, such as {"site": "Hosp"}.
    `settings` are the models', such as {"forecast.days": 14}. Results are tables of the kind given,
    and fits are kept in memory between calls. Bad input raises InputError.
    """

    def __init__(
        self,
        table: Table,
        *,
        country: str,
        timezone: str,
        subdivision: str | None = None,
        columns: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        _check(isinstance(table, pl.DataFrame | pd.DataFrame), "Give a Polars or pandas DataFrame.")
        for role in columns or ():
            _check(role in ROLES, f"columns: {role!r} is not a role. {suggestion(role, ROLES)}")
        self._as_pandas = isinstance(table, pd.DataFrame)
        place = {
            "country": country.upper(),
            "subdivision": subdivision and subdivision.upper(),
            "timezone": timezone,
        }
        hints = Hints({role: [name] for role, name in (columns or {}).items()})
        with TemporaryDirectory() as scratch:
            config = Path(scratch, "forecaster.toml")
            found = parse(
                settings_text([_saved(table, Path(scratch))], hints, config, place), config
            )
            self._settings = changed(found, settings or {}, "settings")
            loaded = inputs.load(self._settings, datetime.now(ZoneInfo(timezone)).date())
        self._record, self._staff, self._cache = loaded.record, loaded.staff, Cache()

    def forecast(self, issue: date | None = None, models: Sequence[str] = ()) -> Forecasts[Table]:
        """From the day `issue`, by default the one after the data; a datetime's hour updates it.

        Several `models` are blended, and none is the product's own blend.
        """
        names, when = _names(models), _wall(issue or self._record.end, self._settings.timezone)
        members = Members(self._record, self._settings, forecast_days(self._settings), self._cache)
        history = self._record.during(members.history(when.date()), when.hour)
        train(members, history, names)
        forecast = update(members, issue_forecast(members, when.date(), names), history)
        outlook = read_outlook(history, forecast, self._settings, self._staff)
        tables: dict[str, Any] = dict.fromkeys(("hourly", "occupancy", "staffing"))
        tables |= {name: self._given(table) for name, table in outlook.tables().items()}
        return Forecasts(**tables, cautions=cautions(outlook, ()))

    def backtest(
        self,
        unit: Unit = "day",
        *,
        first_issue: date | None = None,
        issues: int | None = None,
        step_hours: int | None = None,
        horizon: int | None = None,
        models: Sequence[str] = (),
        target: Target = "arrivals",
        cluster: str | None = None,
    ) -> Evaluation[Table]:
        """As `forecaster backtest` with the options of these names."""
        if unit not in ("day", "hour") or any(
            n is not None and n < 1 for n in (issues, step_hours, horizon)
        ):
            raise InputError('The unit is "day" or "hour", and each count is 1 or more.')
        _check(target in get_args(Target), 'The target is "arrivals" or "occupancy".')
        first = _wall(first_issue, self._settings.timezone) if first_issue else None
        question = evaluate.Question(
            unit, first, issues, step_hours, horizon, _names(models), target
        )
        ((trial, variants),) = evaluate.prepare(self._record, self._settings, self._cache, question)
        found = evaluate.compare(trial, variants, Workers(cluster=cluster))
        scores = found.by_level.drop("^.*_sd$").rename({"variant": "model"})
        forecasts = found.forecasts().with_columns(found.rows["actual"])
        return Evaluation(
            self._given(forecasts), self._given(scores), found.verdict() if len(found.sites) else []
        )

    def _given(self, table: pl.DataFrame) -> Any:
        return pd.DataFrame(table.to_dict(as_series=False)) if self._as_pandas else table


def _saved(table: pl.DataFrame | pd.DataFrame, folder: Path) -> Path:
    if isinstance(table, pl.DataFrame):
        table.write_parquet(path := folder / "table.parquet")
    else:
        has_index = any(table.index.names) or isinstance(table.index, pd.DatetimeIndex)
        names = [name or "time" for name in table.index.names] if has_index else None
        table.to_csv(path := folder / "table.csv", index=has_index, index_label=names)
    os.utime(path, (0, 0))  # It is whole, so ingest need not wait to see whether it grows.
    return path


def _check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def _wall(when: date, zone: str) -> datetime:
    _check(isinstance(when, date), f"{when!r} is not a date or a datetime.")
    if not isinstance(when, datetime):
        return datetime.combine(when, time())
    local = when.astimezone(ZoneInfo(zone)) if when.tzinfo else when
    return datetime.combine(local.date(), time(local.hour))


def _names(models: Sequence[str]) -> tuple[str, ...]:
    names = (models,) if isinstance(models, str) else tuple(models)
    check_names(names, "models")
    return names
