"""Everything that the sources reported, and the cut that makes a history of it."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats
from forecaster.core.calendar import Calendar
from forecaster.core.health import Counts, State, judge
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.history import Closure, History, closed_days
from forecaster.errors import InputError


@dataclass(frozen=True)
class Record:
    """Raw counts from the day `first`, NaN where there was no row. No model sees these.

    `daily` is (series, days), from daily sources alone; `hourly` is (series, hours), from hourly
    counts and visit logs; `covariates` are (series, days). `visits` is as in `History`.
    """

    hierarchy: Hierarchy
    calendar: Calendar
    first: date
    daily: Floats
    hourly: Floats | None
    covariates: dict[str, Floats]
    visits: pl.DataFrame
    closures: tuple[Closure, ...] = ()
    inactive_after_days: int = 28

    @property
    def end(self) -> date:
        """The day after the last with a row."""
        return self.first + timedelta(self.daily.shape[1])

    def as_of(self, issue: date) -> History:
        """The history on the morning of `issue`: cut first, and only then judged."""
        known = self.before(issue)
        daily, hourly = known.judged()
        alive = np.isin(daily.state, [State.OBSERVED, State.CLOSED])
        observed = (daily.state == State.OBSERVED).any(axis=1)
        if not observed.any():
            raise InputError(f"There is no complete day of data before {issue}. Use a later date.")
        stale_days = alive[:, ::-1].argmax(axis=1)
        active = observed & (stale_days <= self.inactive_after_days)
        last_days = [issue - timedelta(int(days) + 1) for days in stale_days]
        inactive = {
            known.hierarchy.sites[s]: last_days[s] for s in np.flatnonzero(observed & ~active)
        }
        if not active.any():
            last = max(inactive.values())
            raise InputError(
                f"The data ends on {last}, too long before {issue}. Add newer data, or forecast"
                f" from {last + timedelta(1)}."
            )

        keep = active[known.hierarchy.site_of]
        return History(
            hierarchy=known.hierarchy.subset(keep),
            calendar=self.calendar,
            days=self.calendar.days(known.first, known.daily.shape[1]),
            daily=Counts(daily.reported[keep], daily.state[active]),
            hourly=hourly and Counts(hourly.reported[keep], hourly.state[active]),
            covariates={
                name: _site_means(known.hierarchy, values)[active]
                for name, values in known.covariates.items()
            },
            visits=_renumber(known.visits, keep),
            closures=self.closures,
            inactive=inactive,
        )

    def judged(self) -> tuple[Counts, Counts | None]:
        """Daily and hourly counts with their states."""
        days = self.calendar.days(self.first, self.daily.shape[1])
        closed = closed_days(self.hierarchy, self.closures, days)
        if self.hourly is None:
            return judge(self.hierarchy, days, self.daily, closed, None)
        hours = self.calendar.hours(self.first, len(days))
        return judge(self.hierarchy, days, self.daily, closed, (hours, self.hourly))

    def before(self, issue: date) -> "Record":
        """The record as it would be had the sources been cut off at the start of `issue`."""
        if issue <= self.first:
            raise InputError(f"The data starts on {self.first}. Forecast from a later date.")
        days = (issue - self.first).days
        daily = _resize(self.daily, days)
        seen = np.asarray(np.isfinite(daily).any(axis=1))
        hourly = None
        if self.hourly is not None:
            hourly = _resize(self.hourly, self._hours_until(issue))
            seen_hourly = np.isfinite(hourly).any(axis=1)
            seen |= seen_hourly
            hourly = hourly[seen] if seen_hourly.any() else None
        if not seen.any():
            raise InputError(f"There is no data between {self.first} and {issue}.")
        covariates = {name: _resize(values, days)[seen] for name, values in self.covariates.items()}
        now = self.calendar.midnight(issue)
        visits = self.visits.filter(pl.col("arrival") < now).with_columns(
            departure=pl.when(pl.col("departure") < now).then("departure")
        )
        return replace(
            self,
            hierarchy=self.hierarchy.subset(seen),
            daily=daily[seen],
            hourly=hourly,
            covariates={name: v for name, v in covariates.items() if np.isfinite(v).any()},
            visits=_renumber(visits, seen),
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
            covariates={name: values[:, days:] for name, values in self.covariates.items()},
            visits=self.visits.filter(pl.col("arrival") >= self.calendar.midnight(first)),
        )

    def fingerprint(self, issue: date, horizon_days: int) -> str:
        """A digest of all that a model can read on the morning of `issue`."""
        known = self.before(issue)
        end = issue + timedelta(horizon_days)
        closures = [(c.site, c.first, min(c.last, end)) for c in self.closures if c.first < end]
        facts = (known.hierarchy, self.calendar, self.first, issue, closures, *known.covariates)
        digest = hashlib.sha256(repr((facts, self.inactive_after_days)).encode())
        for values in (known.daily, known.hourly, *known.covariates.values()):
            if values is not None:
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def _hours_until(self, day: date) -> int:
        start, end = (self.calendar.midnight(d).timestamp() for d in (self.first, day))
        return int(np.ceil((end - start) / 3600))


def _resize(values: Floats, times: int) -> Floats:
    if times <= values.shape[1]:
        return values[:, :times]
    return np.pad(values, [(0, 0), (0, times - values.shape[1])], constant_values=np.nan)


def _site_means(hierarchy: Hierarchy, values: Floats) -> Floats:
    known = hierarchy.by_site(np.isfinite(values).astype(float))
    return hierarchy.by_site(np.nan_to_num(values)) / np.where(known > 0, known, np.nan)


def _renumber(visits: pl.DataFrame, keep: np.ndarray) -> pl.DataFrame:
    """The visits of the kept series, with `series` counting only those."""
    if keep.all():
        return visits
    series = visits["series"].to_numpy()
    return visits.with_columns(series=(np.cumsum(keep) - 1)[series]).filter(keep[series])
