"""A forecast: means, and the recipe for joint sample paths around them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import scipy

from forecaster.core.arrays import Bools, Floats, Ints, ratio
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
class SitePaths:
    """Whole-number arrivals of one site, as (its series, times, paths)."""

    site: int
    daily: Ints
    hourly: Ints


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

    def draw(self, hourly_days: int = 0) -> Iterator[SitePaths]:
        """Each site's paths, with hours for the first `hourly_days`.

        Sites share their parents' shocks, so path i of every site belongs to one future, and sums
        of paths are paths of the sums. Asking for more hours changes none of the earlier draws.
        """
        hourly_days = max(hourly_days, bool(self.start))
        hours = self.hours.at(24 * hourly_days)
        shocks: dict[int, tuple[Floats, Floats]] = {}
        for site in range(len(self.hierarchy.sites)):
            rows = self.hierarchy.series_of(site)
            lineages = self.hierarchy.ancestors[:, rows].T
            shocks = {n: shocks.get(n) or self._shocks(n, hours) for n in np.unique(lineages)}
            own_day, own_hour = (
                np.array([shocks[n][unit] for n in lineages[:, -1]]) for unit in (0, 1)
            )
            shared_day, shared_hour = (
                np.prod([shocks[n][unit] for n in lineages[0, :-1]], axis=0) for unit in (0, 1)
            )
            rates = self.rates[rows, :, None] * own_day
            if self.hierarchy.category:
                rates *= ratio(self.rates[rows].sum(axis=0)[:, None], rates.sum(axis=0))
            drawn = [
                self._draw_series(series, *shocked, hourly_days)
                for series, shocked in enumerate(
                    zip(rates * shared_day, own_hour * shared_hour, strict=True), rows.start
                )
            ]
            yield SitePaths(site, *(np.stack(part) for part in zip(*drawn, strict=True)))

    def generator(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, fixed by the seed and the issue date."""
        return np.random.default_rng([self.seed, self.days.first.toordinal(), *purpose])

    def _shocks(self, node: int, hours: int) -> tuple[Floats, Floats]:
        by_hour = np.full(hours, self.spread.hourly[node])
        return (
            _multipliers(
                self.generator(0, node),
                self.spread.daily[node],
                self.spread.persistence[node],
                self.paths,
            ),
            _multipliers(
                self.generator(1, node), by_hour, self.spread.hour_persistence[node], self.paths
            ),
        )

    def _draw_series(
        self, series: int, rates: Floats, by_hour: Floats, hourly_days: int
    ) -> tuple[Ints, Ints]:
        random = self.generator(2, series)
        daily = random.poisson(rates).astype(np.int32)
        weights = self.hour_shares[series, : len(by_hour), None] * by_hour
        hourly = np.empty(weights.shape, np.int32)
        edges = [*self.hours.day_starts, len(self.hours)]
        for day in range(hourly_days):
            span = slice(edges[day], edges[day + 1])
            shares = weights[span].astype(float)
            hourly[span] = random.multinomial(daily[day], (shares / shares.sum(axis=0)).T).T
        if self.start:
            seen = np.flatnonzero(np.isfinite(self.arrived[series]))
            hourly[seen] = self.arrived[series, seen, None]
            daily[0] = hourly[: edges[1]].sum(axis=0)
        return daily, hourly


def _multipliers(
    random: np.random.Generator, variance: Floats, persistence: float, paths: int
) -> Floats:
    """(times, paths) of lognormal factors that average one and persist over time."""
    if not variance.any():
        return np.ones((len(variance), paths), np.float32)
    # Mirrored pairs keep the middle of the paths on the mean.
    noise = random.standard_normal((len(variance), (paths + 1) // 2), np.float32)
    noise[1:] *= np.sqrt(1 - persistence**2)
    noise = scipy.signal.lfilter([1], [1, -persistence], noise, axis=0).astype(np.float32)
    noise = np.hstack([noise, -noise])[:, :paths]
    factors = np.exp(np.sqrt(np.log1p(variance, dtype=np.float32))[:, None] * noise)
    return np.asarray(factors / factors.mean(axis=1, keepdims=True))
