"""Joint sample paths of a forecast, drawn one site at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.forecast import Forecast


@dataclass(frozen=True)
class SitePaths:
    """Whole-number arrivals of one site, as (its series, times, paths).

    `rates` (hours, paths) are the site's shocked means, around which the hours were drawn.
    """

    site: int
    daily: Ints
    hourly: Ints
    rates: Floats


def draw(forecast: Forecast, hourly_days: int = 0) -> Iterator[SitePaths]:
    return map(Sampler(forecast, hourly_days).site, range(len(forecast.hierarchy.sites)))


class Sampler:
    """Draws days, and hours for the first `hourly_days`. More hours change no earlier draw.

    Sites share their parents' shocks, so path i of every site belongs to one future, and sums of
    paths are paths of the sums. Sites may be drawn in any order, and in threads.
    """

    def __init__(self, forecast: Forecast, hourly_days: int) -> None:
        self._forecast = forecast
        self._days = max(hourly_days, bool(forecast.start))
        self._hours = forecast.hours.at(24 * self._days)
        self._edges = [*forecast.hours.day_starts[: self._days], self._hours]
        tree = forecast.hierarchy
        self._parents: list[tuple[Floats, Floats]] = []
        for node in range(tree.site_rows.start):
            self._parents.append(self._with_parent(node) if node else self._shocks(0))

    def site(self, site: int) -> SitePaths:
        forecast, tree = self._forecast, self._forecast.hierarchy
        rows = tree.series_of(site)
        by_day, by_hour = self._with_parent(tree.site_rows.start + site)
        rates = forecast.rates[rows, :, None] * by_day
        weights = forecast.hour_shares[rows, : self._hours, None].astype(np.float32) * by_hour
        if tree.category:
            whole = rates.sum(axis=0)
            for row, node in enumerate(tree.ancestors[-1, rows]):
                own_day, own_hour = self._shocks(node)
                rates[row] *= own_day
                weights[row] *= own_hour
            rates *= ratio(whole, rates.sum(axis=0))

        daily, hourly = np.empty(rates.shape, np.int32), np.empty(weights.shape, np.int32)
        site_rates = np.zeros(weights.shape[1:], np.float32)
        for row, series in enumerate(range(rows.start, rows.stop)):
            random = forecast.generator(2, series)
            daily[row] = random.poisson(rates[row])
            for day, span in enumerate(map(slice, self._edges, self._edges[1:])):
                shares = weights[row, span].astype(float)
                shares /= shares.sum(axis=0)
                hourly[row, span] = random.multinomial(daily[row, day], shares.T).T
                site_rates[span] += shares * rates[row, day]
        if forecast.start:
            arrived = forecast.arrived[rows, :, None]
            hourly[:, : forecast.start] = np.where(
                arrived >= 0, arrived, hourly[:, : forecast.start]
            )
            daily[:, 0] = hourly[:, : self._edges[1]].sum(axis=1)
        return SitePaths(site, daily, hourly, site_rates)

    def _with_parent(self, node: int) -> tuple[Floats, Floats]:
        (day, hour), above = (
            self._shocks(node),
            self._parents[self._forecast.hierarchy.parent[node]],
        )
        return day * above[0], hour * above[1]

    def _shocks(self, node: int) -> tuple[Floats, Floats]:
        """A node's own factors, (days, paths) and (hours, paths)."""
        forecast, spread = self._forecast, self._forecast.spread
        by_hour = np.full(self._hours, spread.hourly[node])
        return (
            self._factors(
                forecast.generator(0, node), spread.daily[node], spread.persistence[node]
            ),
            self._factors(forecast.generator(1, node), by_hour, spread.hour_persistence[node]),
        )

    def _factors(self, random: np.random.Generator, variance: Floats, persistence: float) -> Floats:
        if not variance.any():
            return np.ones((len(variance), self._forecast.paths), np.float32)
        return multipliers(
            noise(random, len(variance), persistence, self._forecast.paths), variance
        )


def noise(random: np.random.Generator, times: int, persistence: float, paths: int) -> Floats:
    """(times, paths) of standard normal values that persist over time."""
    found = random.standard_normal((times, (paths + 1) // 2), np.float32)
    found[1:] *= np.float32(np.sqrt(1 - persistence**2))
    found = scipy.signal.lfilter(np.ones(1, "f4"), np.array([1, -persistence], "f4"), found, axis=0)
    # Mirrored pairs keep the middle of the paths on the mean.
    return np.hstack([found, -found])[:, :paths]


def multipliers(normal: Floats, variance: Floats) -> Floats:
    """Lognormal factors that average one, with a `variance` for each time."""
    factors = np.exp(np.sqrt(np.log1p(variance, dtype=np.float32))[:, None] * normal)
    return np.asarray(factors / factors.mean(axis=1, keepdims=True))
