"""A forecast: means, and the recipe for joint sample paths around them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from forecaster.core.arrays import Bools, Floats, Ints, last_of_each
from forecaster.core.calendar import Days, Hours
from forecaster.core.hierarchy import Hierarchy


@dataclass(frozen=True)
class Spread:
    """Relative variances of the shocks that multiply each node's rate, beyond count noise.

    `daily` is (nodes, days), and `persistence` (nodes,) is how much of a day's shock lasts to the
    next. A category's shock moves arrivals within its site. `hourly` and `hour_persistence`
    are (nodes,), for the shocks that move arrivals within their day.
    A flag is false where too few past errors were known, so that a wide prior stands in.
    """

    daily: Floats
    persistence: Floats
    hourly: Floats
    hour_persistence: Floats
    days_calibrated: bool
    hours_calibrated: bool


@dataclass(frozen=True)
class Past:
    """The blend's out-of-sample means (series, columns), oldest issue time first; NaN for none.

    `time` is each column's day or hour in the history.
    """

    means: Floats
    time: Ints
    lead_days: Ints

    def latest(self, first: int, end: int) -> Floats:
        """(series, times): the last forecast of each time from `first` to `end`."""
        found = np.full((len(self.means), end - first), np.nan)
        columns = last_of_each(self.time)
        columns = columns[self.time[columns] >= first]
        found[:, self.time[columns] - first] = self.means[:, columns]
        return found


@dataclass(frozen=True)
class Forecast:
    """Mean arrivals by series, from which every sum and every range follows.

    `rates` is (series, days), and `unadjusted` is the same before closures and adjustments.
    `hour_shares` is (series, hours), each hour's share of its day; it is assumed for the sites
    outside `has_hours`. `arrived` is as `History.today`, and takes the place of those hours' rates.
    `weights` and `hour_weights` are the blends', and `fallbacks` say why each model that was
    asked for and not used was left out.
    """

    hierarchy: Hierarchy
    days: Days
    hours: Hours
    rates: Floats
    unadjusted: Floats
    hour_shares: Floats
    arrived: Floats
    has_hours: Bools
    spread: Spread
    paths: int
    seed: int
    model: str
    weights: dict[str, float]
    hour_weights: dict[str, float]
    fallbacks: dict[str, str]
    past_days: Past
    past_hours: Past | None

    @property
    def start(self) -> int:
        """The first hour after the issue time."""
        return int(self.arrived.shape[1])

    @cached_property
    def hourly(self) -> Floats:
        """(series, hours), from midnight."""
        hourly = self.rates[:, self.hours.day] * self.hour_shares
        np.copyto(hourly[:, : self.start], self.arrived, where=np.isfinite(self.arrived))
        return hourly

    @cached_property
    def daily(self) -> Floats:
        """(series, days). The first day includes those who have arrived."""
        return self.hours.by_day(self.hourly) if self.start else self.rates

    def days_to(self, hours: int) -> int:
        """How many days it takes to reach the end of the first `hours` after the issue time."""
        return int(self.hours.day[self.start + hours - 1]) + 1 if hours else 0

    def issued(self, dtype: pl.DataType) -> pl.Expr:
        """The column `issued`: a date where `dtype` is one and the issue time is midnight."""
        if dtype == pl.Date and not self.start:
            return pl.lit(self.days.first).alias("issued")
        return pl.lit(self.hours.times[self.start], self.hours.times.dtype).alias("issued")

    def generator(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, fixed by the seed and the issue date."""
        return np.random.default_rng([self.seed, self.days.first.toordinal(), *purpose])
