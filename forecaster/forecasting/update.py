"""Bring a morning's forecast up to an issue time later that day, without retraining."""

from dataclasses import replace

import numpy as np

from forecaster.core.arrays import Floats, ratio
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.forecasting.members import Members
from forecaster.forecasting.reconcile import reconcile
from forecaster.models.registry import MODELS


def update(members: Members, morning: Forecast, history: History) -> Forecast:
    """Each hourly model changes the morning's rates by its share of the blend."""
    if not history.elapsed_hours or not morning.hour_weights:
        return morning
    hours = morning.hours
    factors = sum(
        weight * _factors(name, members, morning, history)
        for name, weight in morning.hour_weights.items()
    )
    shares = morning.hour_shares * factors
    change = hours.by_day(shares)
    return replace(
        morning,
        rates=morning.rates * change,
        unadjusted=morning.unadjusted * change,
        hour_shares=hours.shares(shares),
        arrived=history.today,
    )


def _factors(name: str, members: Members, morning: Forecast, history: History) -> Floats:
    """(series, hours)."""
    if MODELS[name].latest_hours == "ignores":
        return np.ones(morning.hour_shares.shape)
    if MODELS[name].latest_hours == "corrected":
        return expected_shocks(morning, history.today)
    now, then = (
        reconcile(history.hierarchy, base.astype(float), base[:, :0], members.settings.forecast)
        for base in (
            members.means_now(name, history),
            members.means(name, "hour", history.issue).values,
        )
    )
    return ratio(now, then, 1.0)


def expected_shocks(forecast: Forecast, today: Floats) -> Floats:
    """(series, hours): the mean of the paths' shocks, given the arrivals of `today` so far.

    This is the best linear estimate under the calibrated spread, found for each place from the top
    down. So a busy morning counts for as much as past mornings have, and fades as they did.
    """
    tree, spread, hours, elapsed = (
        forecast.hierarchy,
        forecast.spread,
        forecast.hours,
        today.shape[1],
    )
    known = np.isfinite(today)
    actual, mean = (
        tree.sum_up(np.where(known, v, 0)) for v in (today, forecast.hourly[:, :elapsed])
    )
    places = tree.site_rows.stop
    steps = np.arange(len(hours))
    hour_kept = spread.hour_persistence[:places, None] ** steps
    day_kept = spread.persistence[:places, None] ** hours.day
    lasting = np.sqrt(spread.daily[:places, :1] * spread.daily[:places, hours.day]) * day_kept
    passing = spread.hourly[:places, None] * hour_kept
    apart = np.abs(steps[:, None] - steps[:elapsed])
    # Covariances of today's relative misses: from a place's own shocks, then with those below it.
    covariance = lasting[:, :1, None] + passing[:, apart[:elapsed]]
    for depth in range(len(tree.levels), 0, -1):
        rows = tree.at(depth)
        share = ratio(mean[rows], mean[tree.parent[rows]])
        np.add.at(
            covariance, tree.parent[rows], covariance[rows] * share[:, None] * share[..., None]
        )
    covariance += ratio(np.ones((places, elapsed)), mean[:places], 1e9)[..., None] * np.eye(elapsed)

    shocks = np.zeros((places, len(hours)))
    for depth in range(len(tree.levels) + 1):
        rows = tree.at(depth)
        above = shocks[tree.parent[rows]]
        misses = ratio(actual[rows], mean[rows], 1.0) - 1 - above[:, :elapsed]
        pull = np.linalg.solve(covariance[rows], misses[..., None])
        own = (lasting[rows, :, None] + passing[rows][:, apart]) @ pull
        shocks[rows] = above + own[..., 0]
    return np.asarray((1 + shocks[tree.site_rows][tree.site_of]).clip(0.1))
