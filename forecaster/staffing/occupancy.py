"""Patients present at half past each hour from the issue time: the mean, and every sample path."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.core.paths import SitePaths, multipliers, noise
from forecaster.models import hour_profile
from forecaster.staffing.crowding import PERSISTENCE, Crowding
from forecaster.staffing.stays import MAX_STAY_HOURS, StayCurves, survivors


@dataclass(frozen=True)
class Occupancy:
    """Per series, those `known` to be there at the issue time, and the mean number of `others`.

    `mean` and `staying` are (series, hours). `staying` is the chance that someone present at one
    half past, or arriving in the next hour, is present at the next half past.
    """

    forecast: Forecast
    crowding: Crowding
    known: Floats
    others: Floats
    mean: Floats
    staying: Floats

    @classmethod
    def of(
        cls, history: History, forecast: Forecast, stays: StayCurves, crowding: Crowding
    ) -> "Occupancy":
        earlier, clock, observed = _recent_arrivals(history, forecast)
        # The chance of still being there at the issue time, between two half pasts.
        curves = np.concatenate([np.ones_like(stays.present[..., :1]), stays.present[..., 1:]], -1)
        age = np.arange(MAX_STAY_HOURS, 0, -1).clip(max=MAX_STAY_HOURS - 1)
        lasted = (curves[:, clock, age - 1] + curves[:, clock, age]) / 2
        counted = np.isfinite(stays.remaining) & observed[:, -1:]
        known = np.where(counted, stays.remaining, 0)
        others = np.where(counted, 0, earlier * lasted)

        arrivals = forecast.hourly[:, forecast.start :]
        everyone = np.hstack([ratio(known + others, lasted), arrivals])
        clocks = np.append(clock, forecast.hours.clock[forecast.start :])
        mean = survivors(everyone, clocks, stays.present)[:, MAX_STAY_HOURS:]
        before = np.hstack([(known + others).sum(axis=1, keepdims=True), mean[:, :-1]])
        staying = ratio(mean, before + arrivals).clip(0, 1)
        return cls(forecast, crowding, known.sum(axis=1), others.sum(axis=1), mean, staying)

    def draw(self, drawn: SitePaths) -> Ints:
        """(the site's series, hours, paths), as far as its arrivals were drawn.

        Each hour thins those present and arriving, so a full hour tends to follow a full one.
        """
        forecast = self.forecast
        rows, random = forecast.hierarchy.series_of(drawn.site), forecast.generator(3, drawn.site)
        arrivals = drawn.hourly[:, forecast.start :]
        shape = (len(arrivals), forecast.paths)
        rounding = random.random(shape, np.float32)
        here = (self.known[rows, None] + rounding).astype(int)
        here += random.poisson(self.others[rows, None], shape)
        present = np.empty(arrivals.shape, np.int32)
        for hour in range(arrivals.shape[1]):
            here = random.binomial(here + arrivals[:, hour], self.staying[rows, hour, None])
            present[:, hour] = here
        crowded = self._crowded(drawn.site, arrivals.shape[1])
        return (present.astype(np.float32) * crowded + rounding[:, None]).astype(np.int32)

    def _crowded(self, site: int, hours: int) -> Floats:
        """(hours, paths) of factors for days when stays run long. They build up from the start."""
        forecast, shared = self.forecast, self.crowding.shared
        own = noise(forecast.generator(4, site), hours, PERSISTENCE, forecast.paths)
        mixed = shared**0.5 * self._shared_noise[:hours] + (1 - shared) ** 0.5 * own
        begun = 1 - PERSISTENCE ** (2 * np.arange(hours) + 1)
        return multipliers(mixed, self.crowding.variance[site] * begun)

    @cached_property
    def _shared_noise(self) -> Floats:
        forecast = self.forecast
        return noise(forecast.generator(5), len(forecast.hours), PERSISTENCE, forecast.paths)


def _recent_arrivals(history: History, forecast: Forecast) -> tuple[Floats, Ints, np.ndarray]:
    """Arrivals (series, hours) of those who may still be present, their clock, and which were seen.

    Hours that were not observed are their day's estimate in the usual profile.
    """
    tree, hours, last = history.hierarchy, history.hours, slice(-MAX_STAY_HOURS, None)
    columns = np.arange(len(hours) - MAX_STAY_HOURS, len(hours))
    day, clock = hours.day[columns.clip(0)], hours.clock[columns % len(hours)]
    kind = hour_profile.acts_like(history)[tree.series_rows, day]
    profile = history.once(hour_profile.fit)[tree.series_rows][
        np.arange(len(kind))[:, None], kind, clock
    ]
    is_open = ~history.plans.closed_hours(tree, history.days, hours)[:, columns.clip(0)]
    estimate = history.filled[tree.series_rows, day] * profile * is_open[tree.site_of]
    actual = np.where(columns >= 0, history.actual_hours[:, columns.clip(0)], np.nan)
    today = slice(0, forecast.start)
    return (
        np.hstack([np.where(actual >= 0, actual, estimate), forecast.hourly[:, today]])[:, last],
        np.append(clock, forecast.hours.clock[today])[last],
        np.isfinite(np.hstack([actual, forecast.arrived]))[:, last],
    )
