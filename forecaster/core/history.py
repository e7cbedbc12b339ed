"""What was known on the morning of an issue."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from forecaster.core import gaps
from forecaster.core.arrays import Bools, Floats, ratio
from forecaster.core.calendar import Calendar, Days, Hours
from forecaster.core.health import Counts, State
from forecaster.core.hierarchy import Hierarchy, Node

# A site is forecast by the hour while it has had a day's worth of sound hours in this time.
HOURLY_WITHIN_DAYS = 56


@dataclass(frozen=True)
class Closure:
    site: Node
    first: date
    last: date
    reason: str


def closed_days(hierarchy: Hierarchy, closures: tuple[Closure, ...], days: Days) -> Bools:
    """(sites, days)."""
    closed = np.zeros((len(hierarchy.sites), len(days)), bool)
    for closure in closures:
        if closure.site in hierarchy.sites:
            during = (days.dates >= closure.first) & (days.dates <= closure.last)
            closed[hierarchy.sites.index(closure.site), during] = True
    return closed


@dataclass(frozen=True)
class History:
    """The active sites' counts, from their first day to the day before `issue`.

    `covariates` are (sites, days), NaN where unknown. `visits` has the columns `series`,
    `arrival` and `departure`, which is null for a patient who had not left by the issue time.
    `inactive` gives the last day with data of each site that has left the hierarchy.
    """

    hierarchy: Hierarchy
    calendar: Calendar
    days: Days
    daily: Counts
    hourly: Counts | None
    covariates: dict[str, Floats]
    visits: pl.DataFrame
    closures: tuple[Closure, ...]
    inactive: dict[Node, date]

    @property
    def issue(self) -> date:
        return self.days.first + timedelta(len(self.days))

    @cached_property
    def hours(self) -> Hours:
        return self.calendar.hours(self.days.first, len(self.days))

    def days_ahead(self, count: int) -> Days:
        return self.calendar.days(self.issue, count)

    def hours_ahead(self, days: int) -> Hours:
        return self.calendar.hours(self.issue, days)

    @property
    def closed(self) -> Bools:
        """(sites, days)."""
        return np.asarray(self.daily.state == State.CLOSED)

    def closed_ahead(self, days: int) -> Bools:
        """(sites, days)."""
        return closed_days(self.hierarchy, self.closures, self.days_ahead(days))

    @cached_property
    def observed(self) -> Bools:
        """(series, days)."""
        return np.asarray(self.daily.state == State.OBSERVED)[self.hierarchy.site_of]

    @cached_property
    def actual(self) -> Floats:
        """(series, days): the counts that may be scored or shown, and NaN."""
        return np.where(self.observed, self.daily.reported, np.nan)

    @cached_property
    def actual_hours(self) -> Floats:
        """(series, hours): as `actual`."""
        if self.hourly is None:
            return np.full((len(self.hierarchy.series), len(self.hours)), np.nan, np.float32)
        observed = (self.hourly.state == State.OBSERVED)[self.hierarchy.site_of]
        return np.where(observed, self.hourly.reported, np.nan)

    @cached_property
    def filled(self) -> Floats:
        """(nodes, days): counts with their gaps estimated, for models to learn from."""
        by_series = gaps.fill(self.daily.reported, self.observed, self.days.weekday)
        return self.hierarchy.sum_up(by_series)

    @cached_property
    def weight(self) -> Floats:
        """(nodes, days): the share of each filled count that was observed."""
        size = self.filled[self.hierarchy.series_rows].mean(axis=1, keepdims=True) + 1e-6
        return ratio(self.hierarchy.sum_up(size * self.observed), self.hierarchy.sum_up(size))

    @cached_property
    def has_hours(self) -> Bools:
        """Per site, whether it has hourly data recent enough to forecast from."""
        if self.hourly is None:
            return np.zeros(len(self.hierarchy.sites), bool)
        recent = self.hourly.state[:, -24 * HOURLY_WITHIN_DAYS :]
        return np.asarray((recent == State.OBSERVED).sum(axis=1) >= 23)

    @cached_property
    def days_observed(self) -> np.ndarray:
        """Per site."""
        return np.asarray((self.daily.state == State.OBSERVED).sum(axis=1))

    @cached_property
    def stale_days(self) -> np.ndarray:
        """Per site, the days since its last one that was observed or planned to be closed."""
        accounted = np.isin(self.daily.state, [State.OBSERVED, State.CLOSED])
        return np.asarray(accounted[:, ::-1].argmax(axis=1))

    def complete_through(self, site: int) -> date:
        return self.issue - timedelta(int(self.stale_days[site]) + 1)
