"""The dated shifts of a forecast."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from forecaster.core.forecast import Forecast
from forecaster.settings import Shift


@dataclass(frozen=True)
class DatedShift:
    """`span` is its hours in the forecast: one more or fewer when the clocks change."""

    date: date
    name: str
    start: datetime
    end: datetime
    span: slice


def dated_shifts(forecast: Forecast, patterns: tuple[Shift, ...], days: int) -> list[DatedShift]:
    """Those that start in the first `days`. The forecast must run a day beyond them."""
    hours = forecast.hours
    wall = hours.day * 24 + hours.clock
    shifts = []
    for day in range(days):
        for pattern in sorted(patterns, key=lambda shift: shift.start):
            start = day * 24 + pattern.start
            first, last = (int(i) for i in np.searchsorted(wall, [start, start + pattern.hours]))
            if first < last:
                on = forecast.days.first + timedelta(day)
                span = slice(first, last)
                shifts.append(
                    DatedShift(on, pattern.name, hours.times[first], hours.times[last], span)
                )
    return shifts
