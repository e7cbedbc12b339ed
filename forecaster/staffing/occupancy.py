"""Patients present at half past each hour, on every sample path."""

import numpy as np

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.history import History
from forecaster.models import hour_profile
from forecaster.staffing.stays import MAX_STAY_HOURS


def recent_arrivals(history: History) -> tuple[Floats, Ints]:
    """Arrivals (series, hours) of those who may still be present at the issue time, and the clock.

    Hours that were not observed are their day's estimate in the usual profile.
    """
    tree, hours = history.hierarchy, history.hours
    day, clock = hours.day[-MAX_STAY_HOURS:], hours.clock[-MAX_STAY_HOURS:]
    profile = hour_profile.fit(history)[tree.series_rows][:, history.days.weekday[day], clock]
    is_open = ~history.closed[tree.site_of]
    estimate = (history.filled[tree.series_rows] * is_open)[:, day] * profile
    actual = history.actual_hours[:, -MAX_STAY_HOURS:]
    return np.where(np.isfinite(actual), actual, estimate), clock


def occupancy(
    earlier: Floats, arrivals: Ints, clock: Ints, present: Floats, random: np.random.Generator
) -> Ints:
    """(hours, paths) for one series, from the `earlier` hours' arrivals and each path's own.

    `clock` covers both. Each patient stays on by chance, so the number present is a sum of
    binomials; it is drawn as one binomial with the same mean and nearly the same variance.
    """
    hours, paths = arrivals.shape
    everyone = np.vstack([np.repeat(earlier[:, None], paths, axis=1), arrivals], dtype=np.float32)
    since = np.arange(hours)[:, None] + len(earlier) - np.arange(len(clock))
    staying = np.where(
        (since >= 0) & (since < MAX_STAY_HOURS),
        present[clock, since.clip(0, MAX_STAY_HOURS - 1)],
        0,
    ).astype(np.float32)
    staying[staying < 1e-6] = 0
    mean = staying @ everyone
    trials = np.ceil(ratio(mean**2, staying**2 @ everyone).clip(mean) - 1e-3)
    return random.binomial(trials.astype(np.int64), ratio(mean, trials).clip(0, 1))
