"""What a feed usually reports, robustly enough to judge its faults by."""

import numpy as np
import scipy

from forecaster.core.arrays import Bools, Floats, one_hot, ratio
from forecaster.core.calendar import Days, Hours

WINDOW_DAYS = 29


def by_day(counts: Floats, days: Days) -> Floats:
    """(rows, days): the running median, in each weekday's proportion."""
    return running_median(counts) * weekday_factors(counts, days)


def by_hour(totals: Floats, days: Days, hours: Hours, running: Bools) -> Floats:
    """(sites, hours), on the (sites, days) marked as `running`."""
    daily = np.where(running, hours.by_day(totals), np.nan)
    level = running_median(daily)
    # The median of busy days overstates a site that often has none; its weekly pattern corrects
    # that, and is zero where a unit is always shut.
    exposure = (level * running * _in_a_live_week(daily))[:, hours.day]
    slot = days.weekday[hours.day] * 24 + hours.clock
    week, clock = one_hot(slot, 168), one_hot(hours.clock, 24)
    by_clock = ratio(totals @ clock, exposure @ clock)
    seen = (exposure > 0).astype(np.float32) @ week
    by_week = np.where(seen >= 4, ratio(totals @ week, exposure @ week), np.tile(by_clock, 7))
    # Files in local time put both passes of the repeated hour in the first.
    return np.asarray((level * running)[:, hours.day] * by_week[:, slot] * ~hours.repeated)


def weekday_factors(counts: Floats, days: Days) -> Floats:
    """(rows, days): the median ratio of each weekday's counts to the running median."""
    relative = ratio(counts, running_median(counts) * _in_a_live_week(counts), np.nan)
    factor = np.ones_like(relative)
    for weekday in range(7):
        same = days.weekday == weekday
        known = np.isfinite(relative[:, same]).sum(axis=1) >= 3
        if known.any():
            factor[np.ix_(known, same)] = np.nanmedian(relative[known][:, same], axis=1)[:, None]
    return factor


def _in_a_live_week(counts: Floats) -> Bools:
    """Weeks of nothing, as before a site opens or while its feed is down, are no pattern."""
    return np.asarray(scipy.ndimage.maximum_filter1d(counts > 0, 7, axis=1))


def running_median(counts: Floats, window: int = WINDOW_DAYS) -> Floats:
    """Of the counts above zero. Each end keeps a whole window, so a few days cannot sway it."""
    level = np.zeros(counts.shape)
    for row, values in enumerate(counts):
        known = np.flatnonzero(values > 0)
        if len(known) >= window:
            inner = slice(window // 2, len(known) - window // 2)
            medians = scipy.ndimage.median_filter(values[known].astype(float), window)
            level[row] = np.interp(np.arange(len(values)), known[inner], medians[inner])
        elif len(known):
            level[row] = np.median(values[known])
    return level
