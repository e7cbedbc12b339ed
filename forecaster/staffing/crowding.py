"""How much more occupancy varies than arrivals explain, as stays run long on bad days."""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Bools, Floats, ratio
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.forecasting import conformal
from forecaster.staffing.census import census
from forecaster.staffing.stays import LEARN_FROM_DAYS, StayCurves, survivors

PERSISTENCE = 0.9
PRIOR_SD = 0.12
PRIOR_SHARED = 0.2
MIN_HOURS = 24 * 21
MIN_MEAN = 2
# Past forecasts are up to 12 days old, and have about this lead's shocks.
TYPICAL_LEAD_DAYS = 6
# Occupancy averages the shocks of about this many hours' arrivals.
TYPICAL_STAY_HOURS = 5


@dataclass(frozen=True)
class Crowding:
    """Per site, the relative `variance` of a shock to occupancy, and whether it is `calibrated`.

    `shared` is the share of that variance that the sites have in common.
    """

    variance: Floats
    calibrated: Bools
    shared: float


def crowding(history: History, forecast: Forecast, stays: StayCurves) -> Crowding:
    """From real occupancy against past forecasts of arrivals, put through the stay curves."""
    tree = history.hierarchy
    variance, calibrated = np.full(len(tree.sites), PRIOR_SD**2), np.zeros(len(tree.sites), bool)
    if forecast.past_hours is None or not stays.learned.any():
        return Crowding(variance, calibrated, PRIOR_SHARED)
    first = max(len(history.hours) - 24 * LEARN_FROM_DAYS, 0)
    arrivals = forecast.past_hours.latest(first, len(history.hours))
    expected = survivors(np.nan_to_num(arrivals), history.hours.clock[first:], stays.present)
    mean, actual = tree.by_site(expected), tree.by_site(census(history, first))
    forecast_for_a_day = np.isfinite(tree.by_site(arrivals + np.roll(arrivals, 24, axis=1)))
    usable = forecast_for_a_day & np.isfinite(actual) & (mean >= MIN_MEAN)
    usable[:, :24] = False

    explained, misses = _from_arrivals(forecast), np.zeros(mean.shape)
    calibrated = stays.learned & (usable.sum(axis=1) >= MIN_HOURS)
    for site in np.flatnonzero(calibrated):
        real, means = actual[site, usable[site]], mean[site, usable[site]]
        excess = PRIOR_SD**2
        for _ in range(3):  # The scale of the scores depends on the answer.
            spread = means + excess * means**2
            stretch = conformal.stretch(real, means, np.sqrt(spread))
            excess = max(excess + (stretch**2 - 1) / (means**2 / spread).mean(), 0)
        variance[site] = max(excess - explained[site], 0)
        misses[site, usable[site]] = real / means - (real / means).mean()
    return Crowding(
        variance, calibrated, _shared(misses[calibrated], variance[calibrated], forecast)
    )


def _from_arrivals(forecast: Forecast) -> Floats:
    """Per site, the relative variance that the shocks to arrivals give its occupancy."""
    tree, spread = forecast.hierarchy, forecast.spread
    apart = np.abs(np.arange(TYPICAL_STAY_HOURS) - np.arange(TYPICAL_STAY_HOURS)[:, None])
    kept = (spread.hour_persistence[:, None, None] ** apart).mean(axis=(1, 2))
    by_node = spread.daily[:, TYPICAL_LEAD_DAYS] + spread.hourly * kept
    by_series = by_node[tree.ancestors[: len(tree.levels) + 1]].sum(axis=0)
    return np.asarray(by_series[np.unique(tree.site_of, return_index=True)[1]])


def _shared(misses: Floats, variance: Floats, forecast: Forecast) -> float:
    """The sites' mean covariance, beyond the network's shock to arrivals, as a share."""
    if len(misses) < 2:
        return PRIOR_SHARED
    seen = (misses != 0).astype(float)
    products, pairs = ((v.sum(axis=0) ** 2).sum() - (v**2).sum() for v in (misses, seen))
    beyond = products / max(pairs, 1) - forecast.spread.daily[0, TYPICAL_LEAD_DAYS]
    return float(np.clip(ratio(beyond, np.sqrt(variance).mean() ** 2), 0, 1))
