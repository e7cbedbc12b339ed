"""Forecasts that a planner would make by hand."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from forecaster.core.arrays import Floats, ratio
from forecaster.core.history import History
from forecaster.core.tables import Unit
from forecaster.models.hour_profile import DEFAULT_PROFILE
from forecaster.models.protocol import Context, State


@dataclass(frozen=True)
class WeekdayMean:
    """The mean of the last six observed values on the same weekday, and at the same hour."""

    unit: Unit
    weeks: ClassVar[int] = 6

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        return cls(context.unit)

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        return cls(context.unit)

    def state(self) -> State:
        return {}

    def predict(self, history: History, days: int) -> Floats:
        week = self.week(history)
        if self.unit == "day":
            return history.hierarchy.sum_up(week[:, np.arange(days) % 7, 0])
        hours = history.hours_ahead(days)
        return history.hierarchy.sum_up(week[:, hours.day % 7, hours.clock])

    def week(self, history: History) -> Floats:
        """(series, the next 7 days, 1 or 24)."""
        recent = history.filled[history.hierarchy.series_rows, -7:].mean(axis=1, keepdims=True)
        days = self._week(history.actual[..., None], recent[..., None])
        if self.unit == "day":
            return days
        return self._week(history.by_clock(364)[:, :-1], days * DEFAULT_PROFILE)

    def _week(self, actual: Floats, otherwise: Floats) -> Floats:
        """(series, days, slots) to (series, the next 7 days, slots)."""
        year = actual[:, -364:]
        padded = np.pad(year, [(0, 0), (-year.shape[1] % 7, 0), (0, 0)], constant_values=np.nan)
        newest_first = padded.reshape(len(actual), -1, 7, actual.shape[2])[:, ::-1]
        known = np.isfinite(newest_first)
        used = known & (np.cumsum(known, axis=1) <= self.weeks)
        total = np.where(used, newest_first, 0).sum(axis=1, dtype=float)
        return ratio(total, used.sum(axis=1).astype(float), otherwise)


class SeasonalNaive(WeekdayMean):
    """The last observed week, repeated."""

    weeks = 1
