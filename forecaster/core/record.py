"""Everything that the sources reported, and the cut that makes a history of it."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, ratio, resize
from forecaster.core.calendar import Calendar
from forecaster.core.covariates import Covariate
from forecaster.core.health import Counts, State, judge, judge_today, stale_days
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.history import History
from forecaster.core.plans import Plans
from forecaster.errors import InputError


@dataclass(frozen=True)
class Record:
    """Raw counts from the day `first`, NaN where there was no row. No model sees these.

    `daily` is (series, days), from daily sources alone; `hourly` is (series, hours), from hourly
    counts and visit logs. `visits` is as in `History`.
    """

    hierarchy: Hierarchy
    calendar: Calendar
    first: date
    daily: Floats
    hourly: Floats | None
    covariates: tuple[Covariate, ...]
    visits: pl.DataFrame
    plans: Plans = field(default_factory=Plans)
    inactive_after_days: int = 28

    @property
    def end(self) -> date:
        """The day after the last with a row."""
        return self.first + timedelta(self.daily.shape[1])

    def as_of(self, issue: date) -> History:
        """The history on the morning of `issue`: cut first, and only then judged."""
        known = self.before(issue)
        daily, hourly = known.judged
        days = self.calendar.days(known.first, known.daily.shape[1])
        tree, seen = known.hierarchy, daily.state == State.OBSERVED
        observed = seen.any(axis=1)
        if not observed.any():
            raise InputError(f"There is no complete day of data before {issue}. Use a later date.")
        stale = stale_days(tree, self.plans, days, daily.state)
        # A name that fell silent for as long as it had reported was a slip, and never a site.
        lasted = stale - stale[observed].min() < seen.sum(axis=1)
        active = lasted & observed & (stale <= self.inactive_after_days)
        inactive = {
            tree.sites[s]: days.dates[seen[s]][-1].item()
            for s in np.flatnonzero(observed & ~active)
        }
        if not active.any():
            last = max(inactive.values())
            raise InputError(
                f"The data ends on {last}, too long before {issue}. Add newer data, or forecast"
                f" from {last + timedelta(1)}."
            )

        keep = active[tree.site_of]
        return History(
            hierarchy=tree.subset(keep),
            calendar=self.calendar,
            days=days,
            daily=Counts(daily.reported[keep], daily.state[active]),
            hourly=hourly and Counts(hourly.reported[keep], hourly.state[active]),
            covariates=known.covariates,
            visits=_renumber(known.visits, keep),
            plans=self.plans,
            inactive=inactive,
        )

    def during(self, morning: History, hour: int) -> History:
        """The history of `morning`, with what had happened by `hour` on the wall clock that day."""
        tree, hours = morning.hierarchy, morning.hours_ahead(1)
        elapsed = min(hours.at(hour), len(hours) - 1)
        if not elapsed:
            return morning
        if self.hourly is None or not morning.has_hours.any():
            raise InputError(
                f"An update needs hourly counts or visits from just before {morning.issue}."
                " Give the date without a time."
            )
        now = hours.times[elapsed]
        keep = np.array([path in tree.index for path in self.hierarchy.series])
        visits = _renumber(_cut(self.visits, now), keep)
        raw = resize(self.hourly[keep, self._hours_until(morning.issue) :], elapsed)
        weeks = morning.by_clock(28)[:, -8::-7][..., hours.clock[:elapsed]]
        usual = ratio(np.nansum(weeks, axis=1), np.isfinite(weeks).sum(axis=1))
        expected = tree.by_site(usual) * ~morning.closed_hours_ahead(1)[:, :elapsed]
        today = judge_today(tree, raw, expected, _idle_hours(morning, visits, now))
        ignored = morning.plans.during("ignore", tree, morning.days_ahead(1))
        usable = morning.has_hours[:, None] & ~ignored & ~morning.closed_ahead(1)
        return morning.later(np.where(usable[tree.site_of], today, np.nan), visits)

    @cached_property
    def judged(self) -> tuple[Counts, Counts | None]:
        """Daily and hourly counts with their states."""
        days = self.calendar.days(self.first, self.daily.shape[1])
        hourly = None
        if self.hourly is not None:
            hourly = (self.calendar.hours(self.first, len(days)), self.hourly)
        return judge(self.hierarchy, self.plans, days, self.daily, hourly)

    def before(self, issue: date) -> "Record":
        """The record as it would be had the sources been cut off at the start of `issue`."""
        if issue <= self.first:
            raise InputError(f"The data starts on {self.first}. Forecast from a later date.")
        days = (issue - self.first).days
        daily = resize(self.daily, days)
        seen = np.asarray(np.isfinite(daily).any(axis=1))
        hourly = None
        if self.hourly is not None:
            hourly = resize(self.hourly, self._hours_until(issue))
            seen_hourly = np.isfinite(hourly).any(axis=1)
            seen |= seen_hourly
            hourly = (hourly if seen.all() else hourly[seen]) if seen_hourly.any() else None
        if not seen.any():
            raise InputError(f"There is no data between {self.first} and {issue}.")
        covariates = (covariate.cut(days) for covariate in self.covariates)
        return replace(
            self,
            hierarchy=self.hierarchy.subset(seen),
            daily=daily[seen],
            hourly=hourly,
            covariates=tuple(covariate for covariate in covariates if covariate.places),
            visits=_renumber(_cut(self.visits, self.calendar.midnight(issue)), seen),
        )

    def since(self, first: date) -> "Record":
        """The record without what came before `first`."""
        if first >= self.end:
            raise InputError(f"The data ends on {self.end - timedelta(1)}, before {first}.")
        first = max(first, self.first)
        days = (first - self.first).days
        return replace(
            self,
            first=first,
            daily=self.daily[:, days:],
            hourly=None if self.hourly is None else self.hourly[:, self._hours_until(first) :],
            covariates=tuple(replace(c, values=c.values[:, days:]) for c in self.covariates),
            visits=self.visits.filter(pl.col("arrival") >= self.calendar.midnight(first)),
        )

    def fingerprint(self, issue: date, horizon_days: int) -> tuple[str, str]:
        """Digests of all that a model can read on the morning of `issue`: its form, its numbers."""
        known = replace(self, visits=self.visits.clear()).before(issue)
        end = issue + timedelta(horizon_days)
        events = [
            event for event in self.plans.events if event.first < end and event.kind != "adjust"
        ]
        covariates = [(c.name, c.known_ahead, c.places) for c in known.covariates]
        facts = (
            known.hierarchy,
            self.calendar,
            self.first,
            issue,
            events,
            self.plans.sites,
            covariates,
        )
        form = hashlib.sha256(repr((facts, self.inactive_after_days)).encode())
        digest = hashlib.sha256()
        reach = (end - self.first).days
        for values in (
            known.daily,
            known.hourly,
            *(resize(c.values, reach) for c in known.covariates),
        ):
            for row in () if values is None else values:
                digest.update(np.ascontiguousarray(row).data)
        return form.hexdigest(), digest.hexdigest()

    def _hours_until(self, day: date) -> int:
        start, end = (self.calendar.midnight(d).timestamp() for d in (self.first, day))
        return int(np.ceil((end - start) / 3600))


def _cut(visits: pl.DataFrame, now: datetime) -> pl.DataFrame:
    return visits.filter(pl.col("arrival") < now).with_columns(
        departure=pl.when(pl.col("departure") < now).then("departure")
    )


def _idle_hours(morning: History, visits: pl.DataFrame, now: datetime) -> Floats:
    """Per site, the time since its last visit of the day; zero where it has had none."""
    tree = morning.hierarchy
    today = visits.filter(pl.col("arrival") >= morning.now)
    idle = np.full(len(tree.sites), np.inf)
    seconds = now.timestamp() - today["arrival"].dt.epoch("s").to_numpy()
    np.minimum.at(idle, tree.site_of[today["series"].to_numpy()], seconds / 3600)
    return np.where(np.isfinite(idle), idle, 0)


def _renumber(visits: pl.DataFrame, keep: np.ndarray) -> pl.DataFrame:
    """The visits of the kept series, with `series` counting only those."""
    if keep.all():
        return visits
    series = visits["series"].to_numpy()
    return visits.with_columns(series=(np.cumsum(keep) - 1)[series]).filter(keep[series])
