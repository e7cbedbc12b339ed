"""The dated shifts of a forecast."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

import numpy as np

from forecaster.core.calendar import Hours
from forecaster.settings.staffing import WEEKDAYS, Shift


@dataclass(frozen=True)
class DatedShift:
    """`span` is the hours at whose half past it is on duty, and part hours that no other has."""

    pattern: Shift
    start: datetime
    end: datetime
    span: slice

    @property
    def date(self) -> date:
        return self.start.date()

    @property
    def cost(self) -> float:
        return self.pattern.cost * (self.end.timestamp() - self.start.timestamp()) / 3600


def dated_shifts(hours: Hours, patterns: tuple[Shift, ...]) -> list[DatedShift]:
    """Those on duty in any of the `hours`, by their start. The first may start the day before."""
    first: datetime = hours.times[0]
    checks = hours.times.dt.epoch("s").to_numpy() + 1800
    shifts = []
    for day in (first.date() + timedelta(n) for n in range(-1, len(hours.day_starts))):
        for pattern in sorted(patterns, key=lambda shift: shift.start):
            last_day = day + timedelta(pattern.end <= pattern.start)
            # By way of UTC, a time that the clocks skip becomes one that exists.
            start, end = (
                datetime.combine(on, at, first.tzinfo).astimezone(UTC).astimezone(first.tzinfo)
                for on, at in ((day, pattern.start), (last_day, pattern.end))
            )
            low, high = np.searchsorted(checks, [start.timestamp(), end.timestamp()]).tolist()
            if low < high and WEEKDAYS[day.weekday()] in pattern.days:
                shifts.append(DatedShift(pattern, start, end, slice(low, high)))
    covered = np.zeros(len(checks) + 1, bool)
    for shift in shifts:
        covered[shift.span] = True
    for number, shift in enumerate(shifts):
        low, high = shift.span.start, shift.span.stop
        low -= int(
            low > 0 and not covered[low - 1] and shift.start.timestamp() < checks[low] - 1800
        )
        high += int(
            high < len(checks) and not covered[high] and shift.end.timestamp() > checks[high] - 1800
        )
        covered[low:high] = True
        shifts[number] = replace(shift, span=slice(low, high))
    return shifts
