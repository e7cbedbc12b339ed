"""Holt-Winters smoothing of each node's hours, as the hourly paper's classical baseline."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from forecaster.core.arrays import Floats
from forecaster.core.history import History
from forecaster.models.baselines import WeekdayMean
from forecaster.models.protocol import Context, State, TooLittleHistory

MIN_DAYS = 14
TRAINING_DAYS = 56
# The paper looks one hour ahead. Over weeks, a trend that is not damped runs away.
DAMPING = 0.9
_SMOOTHING = ("smoothing_level", "smoothing_trend", "smoothing_seasonal")


@dataclass(frozen=True)
class HourlyETS:
    """An additive trend and a 24-hour season. `smoothing` is (nodes, 3)."""

    smoothing: Floats

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        if len(history.days) < MIN_DAYS or not history.has_hours.any():
            raise TooLittleHistory(f"it needs {MIN_DAYS} days of hourly data")
        with warnings.catch_warnings(action="ignore"):  # A constant series has no best fit.
            fits = [
                model.fit(damping_trend=DAMPING, start_params=[0.05, 0.005, 0.05]).params
                for model in _models(history)
            ]
        return cls(np.array([[fit[name] for name in _SMOOTHING] for fit in fits]))

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        return cls(state["smoothing"])

    def state(self) -> State:
        return {"smoothing": self.smoothing}

    def predict(self, history: History, days: int) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            means = [
                model.fit(*smoothing, DAMPING, optimized=False).forecast(24 * days)
                for model, smoothing in zip(_models(history), self.smoothing, strict=True)
            ]
        ahead = history.hours_ahead(days).slot - history.now.hour
        return np.asarray(np.array(means)[:, np.where(ahead < 0, ahead % 24, ahead)].clip(0))


def _models(history: History) -> list[ExponentialSmoothing]:
    """Of the wall-clock hours up to the issue time. Gaps take that hour's mean."""
    actual = history.by_clock(TRAINING_DAYS)
    week = WeekdayMean("hour").week(history).mean(axis=1, keepdims=True)
    counts = np.where(np.isfinite(actual), actual, week).reshape(len(actual), -1)
    return [
        ExponentialSmoothing(
            row, "add", True, "add", seasonal_periods=24, initialization_method="heuristic"
        )
        for row in history.hierarchy.sum_up(counts[:, : history.now.hour - 24])
    ]
