"""What was known at an issue time."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from forecaster.core import gaps, health, level_shifts
from forecaster.core.arrays import Bools, Floats, ratio, resize
from forecaster.core.calendar import Calendar, Days, Hours
from forecaster.core.covariates import Covariate
from forecaster.core.health import Counts, State
from forecaster.core.hierarchy import Hierarchy, Node
from forecaster.core.plans import Plans

# A site is forecast by the hour while it has had a day's worth of sound hours in this time.
HOURLY_WITHIN_DAYS = 56
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class History:
    """The active sites' counts, from their first day to the day before `issue`.

    `today` is (series, hours) since that day's midnight, NaN where not observed; it has hours
    only for an issue time during the day. `visits` has the columns `series`, `arrival` and
    `departure`, which is null for a patient who had not left by the issue time.
    `inactive` gives the last day with data of each site that has left the hierarchy.
    """

    hierarchy: Hierarchy
    calendar: Calendar
    days: Days
    daily: Counts
    hourly: Counts | None
    covariates: tuple[Covariate, ...]
    visits: pl.DataFrame
    plans: Plans
    inactive: dict[Node, date]
    today: Floats = field(default_factory=lambda: np.zeros((1, 0)))

    def later(self, today: Floats, visits: pl.DataFrame) -> "History":
        """Later on the same day. What was worked out from the earlier days is kept."""
        later = copy(self)
        vars(later).update(today=today, visits=visits)
        return later

    def once(self, compute: Callable[..., Result], *more: Hashable) -> Result:
        """`compute(self, *more)`, kept for all who ask. It must not read the issue day's hours."""
        if (compute, more) not in self._kept:
            self._kept[compute, more] = compute(self, *more)
        result: Result = self._kept[compute, more]
        return result

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    @property
    def elapsed_hours(self) -> int:
        return int(self.today.shape[1])

    @property
    def now(self) -> datetime:
        """The issue time."""
        now: datetime = self.hours_ahead(1).times[self.elapsed_hours]
        return now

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
        return self.plans.closed_days(self.hierarchy, self.days_ahead(days))

    def closed_hours_ahead(self, days: int) -> Bools:
        """(sites, hours)."""
        return self.plans.closed_hours(
            self.hierarchy, self.days_ahead(days), self.hours_ahead(days)
        )

    @cached_property
    def calendars(self) -> dict[Calendar, list[int]]:
        """The nodes that keep each calendar: their sites' if those agree, else the network's."""
        tree = self.hierarchy
        own = np.array(
            [self.plans.of(site).calendar or self.calendar for site in tree.sites], object
        )
        found = np.full(len(tree.nodes), self.calendar, object)
        for calendar in set(own):
            found[tree.wholly_in(own == calendar)] = calendar
        return {c: np.flatnonzero(found == c).tolist() for c in dict.fromkeys(found)}

    def calendar_of(self, node: int) -> Calendar:
        return next(calendar for calendar, nodes in self.calendars.items() if node in nodes)

    @cached_property
    def shifts(self) -> list[level_shifts.Shift]:
        return level_shifts.find(self.hierarchy.by_site(self.actual), self.days)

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
        return health.actual_hours(self.hierarchy, self.daily, self.hourly, self.hours)

    def by_clock(self, days: int) -> Floats:
        """(series, days + 1, 24): the last `days` and today by the wall clock, or NaN."""
        days = min(days, len(self.days))
        hours = self.calendar.hours(self.issue - timedelta(days), days + 1)
        past = self.actual_hours[:, self.hours.at(24 * (len(self.days) - days)) :]
        today = np.broadcast_to(self.today, (len(past), self.elapsed_hours))
        return hours.by_clock(resize(np.hstack([past, today], dtype=np.float32), len(hours)))

    @cached_property
    def to_present_size(self) -> Floats:
        """(series, days) of the factors that undo level shifts."""
        return level_shifts.to_present_size(self.shifts, self.hierarchy, self.actual)

    @cached_property
    def filled(self) -> Floats:
        """(nodes, days): what models learn from, at each site's present size and without gaps."""
        counts = self.daily.reported * self.to_present_size
        return self.hierarchy.sum_up(gaps.fill(counts, self.observed, self.days.weekday))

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
        """Per site, the days of data that it owes."""
        return health.stale_days(self.hierarchy, self.plans, self.days, self.daily.state)

    def complete_through(self, site: int) -> date:
        if not self.stale_days[site]:
            return self.issue - timedelta(1)
        last = np.flatnonzero(self.daily.state[site] == State.OBSERVED)[-1]
        return self.days.first + timedelta(int(last))
