"""Exponential smoothing of each node's level and weekdays, as a baseline."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from forecaster.core.arrays import Floats
from forecaster.core.history import History
from forecaster.models.protocol import Context, State, TooLittleHistory

MIN_DAYS = 28
TRAINING_DAYS = 728


@dataclass(frozen=True)
class ETS:
    """ETS(A,N,A). `smoothing` is (nodes, 2), for the level and for the weekdays."""

    smoothing: Floats

    @classmethod
    def fit(cls, history: History, context: Context, previous: State | None) -> Self:
        if len(history.days) < MIN_DAYS:
            raise TooLittleHistory(f"it needs {MIN_DAYS} days of history")
        with warnings.catch_warnings(action="ignore"):  # A constant series has no best fit.
            fits = [model.fit(start_params=[0.1, 0.03]).params for model in _models(history)]
        return cls(np.array([(fit["smoothing_level"], fit["smoothing_seasonal"]) for fit in fits]))

    @classmethod
    def restore(cls, state: State, context: Context) -> Self:
        return cls(state["smoothing"])

    def state(self) -> State:
        return {"smoothing": self.smoothing}

    def predict(self, history: History, days: int) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            means = [
                model.fit(level, smoothing_seasonal=weekdays, optimized=False).forecast(days)
                for model, (level, weekdays) in zip(_models(history), self.smoothing, strict=True)
            ]
        return np.asarray(np.array(means).clip(0))


def _models(history: History) -> list[ExponentialSmoothing]:
    dates = pd.date_range(history.days.first, periods=len(history.days))
    table = pd.DataFrame(history.filled.T, dates).tail(TRAINING_DAYS)
    return [
        ExponentialSmoothing(
            counts, seasonal="add", seasonal_periods=7, initialization_method="heuristic"
        )
        for _, counts in table.items()
    ]
