"""A forecast: means, and the recipe for joint sample paths around them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from forecaster.core.arrays import Bools, Floats, Ints, ratio
from forecaster.core.calendar import Days, Hours
from forecaster.core.hierarchy import Hierarchy

# How much of one hour's shock is still there in the next.
HOUR_PERSISTENCE = 0.5


@dataclass(frozen=True)
class Spread:
    """Relative variances of the shocks that multiply each node's rate, beyond count noise.

    `daily` is (nodes, days), and `persistence` (nodes,) is how much of a day's shock lasts to the
    next. A category's shock moves arrivals within its site. `hourly` is (nodes,), and moves
    arrivals within their day.
    A flag is false where too few past errors were known, so that a wide prior stands in.
    """

    daily: Floats
    persistence: Floats
    hourly: Floats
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

    `daily` is (series, days), and `unadjusted` is the same before closures and adjustments.
    `hour_shares` is (series, hours), each hour's share of its day; it is
    assumed for the sites outside `has_hours`. `weights` are the blend's, and `fallbacks` say why
    each model that was asked for and not used was left out.
    """

    hierarchy: Hierarchy
    days: Days
    hours: Hours
    daily: Floats
    unadjusted: Floats
    hour_shares: Floats
    has_hours: Bools
    spread: Spread
    paths: int
    seed: int
    model: str
    weights: dict[str, float]
    fallbacks: dict[str, str]

    @cached_property
    def hourly(self) -> Floats:
        """(series, hours)."""
        return self.daily[:, self.hours.day] * self.hour_shares

    def draw(self, hourly_days: int = 0) -> Iterator[SitePaths]:
        """Each site's paths, with hours for the first `hourly_days`.

        Sites share their parents' shocks, so path i of every site belongs to one future, and sums
        of paths are paths of the sums. Asking for more hours changes none of the earlier draws.
        """
        hours = int(np.searchsorted(self.hours.day, hourly_days))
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
            rates = self.daily[rows, :, None] * own_day
            if self.hierarchy.category:
                rates *= ratio(self.daily[rows].sum(axis=0)[:, None], rates.sum(axis=0))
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
            _multipliers(self.generator(1, node), by_hour, HOUR_PERSISTENCE, self.paths),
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
