"""The nightly forecast, issued at earlier times."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

import polars as pl

from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.core.ranges import read_ranges
from forecaster.core.record import Record
from forecaster.core.tables import Unit, daily_table, hourly_table
from forecaster.errors import InputError
from forecaster.forecasting.issue import forecast_days, issue_forecast, prepare
from forecaster.forecasting.members import Members
from forecaster.forecasting.update import update
from forecaster.progress import log, track
from forecaster.settings import Settings
from forecaster.settings.models import MAX_DAYS
from forecaster.store.cache import Cache


@dataclass(frozen=True)
class Plan:
    """Issue times are on the wall clock. `horizon` is in `unit`s."""

    unit: Unit
    first_issue: datetime
    issues: int
    step_hours: int
    horizon: int

    def __post_init__(self) -> None:
        if self.unit == "day" and any(issue.hour for issue in self.times):
            raise InputError(
                "Days are forecast from midnight: use --step-hours 24, 48, 72 and so on."
            )
        if self.days > MAX_DAYS:
            raise InputError(f"--horizon is past the limit of {MAX_DAYS} days.")

    @property
    def times(self) -> list[datetime]:
        return [self.first_issue + timedelta(hours=self.step_hours * i) for i in range(self.issues)]

    @property
    def days(self) -> int:
        latest = max(issue.hour for issue in self.times)
        return self.horizon if self.unit == "day" else -(-(latest + self.horizon) // 24)


def check(record: Record, plan: Plan) -> None:
    """Refuse a plan that the data cannot support, before any training."""
    for issue in (plan.times[-1], plan.times[0]):
        if not record.as_of(issue.date()).has_hours.any() and plan.unit == "hour":
            raise InputError(
                f"No source has hourly counts or visits just before {issue:%F}. Use --unit day."
            )


def backtest(
    record: Record, settings: Settings, cache: Cache, plan: Plan, models: tuple[str, ...]
) -> pl.DataFrame:
    """One forecast table for every issue time, and for each of `models` alone or the blend."""
    hourly = plan.unit == "hour"
    members = Members(record, settings, forecast_days(settings, plan.days), cache)
    choices: list[tuple[str, ...]] = [(name,) for name in dict.fromkeys(models)] or [()]

    tables, weights = [], []
    fallbacks: Counter[tuple[str, str]] = Counter()
    for choice in choices:
        for _, forecast in issued(members, plan.times, choice, hourly):
            tables.append(_table(forecast, plan))
            weights.append(forecast.weights)
            fallbacks.update(forecast.fallbacks.items())
    for (name, reason), count in fallbacks.items():
        log.warning("%s was left out at %d issue times, as %s.", name, count, reason)
    if not models:
        means = (
            pl.DataFrame(weights, infer_schema_length=None).fill_null(0).mean().row(0, named=True)
        )
        log.info("Mean daily weights: %s", ", ".join(f"{n} {w:.2f}" for n, w in means.items()))
    return pl.concat(tables)


def issued(
    members: Members, times: list[datetime], models: tuple[str, ...], hours: bool
) -> Iterator[tuple[History, Forecast]]:
    """Each morning's forecast is made once, and updated to each of that day's issue times."""
    prepare(members, [time.date() for time in times], models, hours)
    for day, that_day in groupby(track(times, "Forecasting"), datetime.date):
        morning = issue_forecast(members, day, models, hours)
        for time in that_day:
            history = members.record.during(members.history(day), time.hour)
            yield history, update(members, morning, history)


def _table(forecast: Forecast, plan: Plan) -> pl.DataFrame:
    if plan.unit == "day":
        return daily_table(forecast, read_ranges(forecast, plan.horizon, 0))
    return hourly_table(forecast, read_ranges(forecast, 0, plan.horizon))
