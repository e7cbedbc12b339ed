"""Sudden, lasting changes in a site's size, as when it splits or takes over another's patients."""

from dataclasses import dataclass

import numpy as np
import scipy

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.calendar import Days
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.usual import weekday_factors

WINDOW_DAYS = 14
# A shift is believed once it has lasted this many observed days.
MIN_DAYS = 6
MIN_FACTOR = 1.4
MIN_STANDARD_ERRORS = 6
# Arrivals a day's worth of belief that a category shifted as its site did.
PRIOR_ARRIVALS = 3


@dataclass(frozen=True)
class Shift:
    """`before` and `after` are the days from which the factor was measured."""

    site: int
    before: Ints
    after: Ints
    factor: float

    @property
    def day(self) -> int:
        return int(self.after[0])


def find(totals: Floats, days: Days) -> list[Shift]:
    """`totals` is (sites, days), NaN where not observed."""
    weekday = weekday_factors(totals, days)
    ordinary = ratio(totals, weekday, np.nan)
    shifts = []
    for site, counts in enumerate(ordinary):
        known = np.flatnonzero(np.isfinite(counts) & ~days.is_holiday)
        steps = _steps(np.log1p(counts[known]))
        edges = [0, *steps, len(known)]
        for start, step, end in zip(edges, edges[1:], edges[2:], strict=False):
            before = known[max(start, step - 2 * WINDOW_DAYS) : step]
            after = known[step : min(end, step + 2 * WINDOW_DAYS)]
            was, now = counts[before].mean(), counts[after].mean()
            if min(was, now) > 1:
                shifts.append(Shift(site, before, after, float(now / was)))
    return shifts


def to_present_size(shifts: list[Shift], tree: Hierarchy, actual: Floats) -> Floats:
    """(series, days) of the factors that put earlier days on each series' present scale."""
    factors = np.ones(actual.shape)
    for shift in shifts:
        rows = tree.series_of(shift.site)
        was, now = (actual[rows, days].mean(axis=1) for days in (shift.before, shift.after))
        own = (now + PRIOR_ARRIVALS * shift.factor) / (was + PRIOR_ARRIVALS)
        factors[rows, : shift.day] *= (own * shift.factor * was.sum() / (own @ was))[:, None]
    return factors


def _steps(logs: Floats) -> Ints:
    """Positions at which the level jumps and stays."""
    if len(logs) < WINDOW_DAYS + MIN_DAYS:
        return np.zeros(0, int)
    sums = np.append(0, np.cumsum(logs))
    at = np.arange(WINDOW_DAYS, len(logs))
    end = np.minimum(at + WINDOW_DAYS, len(logs))
    before, after = (
        (sums[at] - sums[at - WINDOW_DAYS]) / WINDOW_DAYS,
        (sums[end] - sums[at]) / (end - at),
    )
    jump = after - before
    strength = np.abs(jump) / np.sqrt(1 / WINDOW_DAYS + 1 / (end - at))
    noise = 1.05 * np.median(np.abs(np.diff(logs)))  # The standard deviation, if it is normal.
    peaks, _ = scipy.signal.find_peaks(
        np.pad(strength, 1), height=MIN_STANDARD_ERRORS * noise, distance=MIN_DAYS
    )
    found = []
    for i in peaks - 1:
        if abs(jump[i]) < np.log(MIN_FACTOR) or end[i] - at[i] < MIN_DAYS:
            continue
        # How far each day has gone from the old level to the new.
        gone = (logs[at[i] - WINDOW_DAYS : end[i]] - before[i]) / jump[i]
        old, new = gone[:WINDOW_DAYS], gone[WINDOW_DAYS:]
        is_sudden = new[:3].mean() - old[-3:].mean() > 0.7
        if is_sudden and (old < 0.5).mean() > 0.8 and (new > 0.5).mean() > 0.8:
            found.append(at[i])
    return np.array(found, int)
