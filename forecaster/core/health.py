"""Tell a quiet day from a feed that failed. docs/data.md states these rules for users."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import scipy

from forecaster.core.arrays import Bools, Floats, Ints, one_hot, ratio
from forecaster.core.calendar import Days, Hours
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.plans import Plans

# Arrivals expected over a silence before it stops being chance. The bar is lower at the end of
# the data, where an extract taken early is the likelier cause.
SILENCE_ARRIVALS = 14
FINAL_SILENCE_ARRIVALS = 5
# Shares of the usual count under which a day is a fault, and a feed's last day a part load.
SUSPECT_SHARE = 1 / 3
INCOMPLETE_SHARE = 0.7
USUAL_WINDOW_DAYS = 29


class State(IntEnum):
    OBSERVED = 0
    MISSING = 1
    INCOMPLETE = 2
    SUSPECT = 3
    CLOSED = 4
    OUTSIDE = 5


@dataclass(frozen=True)
class Counts:
    """`reported` is (series, times), NaN where nothing was. `state` is (sites, times)."""

    reported: Floats
    state: Ints


def judge(
    hierarchy: Hierarchy,
    plans: Plans,
    days: Days,
    daily: Floats,
    hourly: tuple[Hours, Floats] | None,
) -> tuple[Counts, Counts | None]:
    """Give raw daily and hourly counts, NaN where there was no row, their states.

    A day's count is the sum of its hours when they are all sound, and else the daily count.
    """
    has_row = hierarchy.by_site(np.isfinite(daily).astype(float)) > 0
    reported = np.where(has_row[hierarchy.site_of], np.nan_to_num(daily), np.nan)
    state = np.where(has_row, State.OBSERVED, State.MISSING).astype(np.int8)
    state[_lacks_a_category(hierarchy, days, daily, has_row)] = State.INCOMPLETE
    whole = np.zeros_like(has_row)
    by_hour = None
    if hourly:
        hours, raw = hourly
        by_hour = _judge_hours(
            hierarchy, days, hours, raw, plans.closed_hours(hierarchy, days, hours)
        )
        sound = hours.by_day(
            np.isin(by_hour.state, (State.OBSERVED, State.CLOSED)).astype(np.float32)
        )
        whole = sound == np.bincount(hours.day)
        sums = hours.by_day(np.nan_to_num(by_hour.reported))
        partial = ~whole & ~has_row & (hierarchy.by_site(sums) > 0)
        reported = np.where((whole | partial)[hierarchy.site_of], sums, reported)
        state[whole], state[partial] = State.OBSERVED, State.INCOMPLETE

    state[plans.during("ignore", hierarchy, days) & (state != State.MISSING)] = State.SUSPECT
    state[plans.closed_days(hierarchy, days)] = State.CLOSED
    totals = np.where(state == State.OBSERVED, hierarchy.by_site(np.nan_to_num(reported)), np.nan)
    expected = usual(totals, days)
    is_last = _is_final(state == State.OBSERVED) & ~whole & ~days.is_holiday
    state[is_last & _far_below(totals, expected, INCOMPLETE_SHARE)] = State.INCOMPLETE
    state[_far_below(totals, expected, SUSPECT_SHARE)] = State.SUSPECT
    state[np.cumsum(hierarchy.by_site(np.nan_to_num(reported)), axis=1) == 0] = State.OUTSIDE
    # A site that has only ever reported zeros is a quiet site, not one that is yet to open.
    silent = np.nansum(totals, axis=1, keepdims=True) == 0
    state[silent & (totals == 0)] = State.OBSERVED
    if hourly and by_hour:
        of_day = state[:, hourly[0].day]
        inherits = (of_day >= State.CLOSED) | (of_day == State.SUSPECT) & (
            by_hour.state == State.OBSERVED
        )
        by_hour = Counts(by_hour.reported, np.where(inherits, of_day, by_hour.state))
    return Counts(reported, state), by_hour


def usual(counts: Floats, days: Days) -> Floats:
    """(rows, days): the running median of the counts above zero, in each weekday's proportion."""
    return _running_median(counts) * weekday_factors(counts, days)


def weekday_factors(counts: Floats, days: Days) -> Floats:
    """(rows, days): the median ratio of each weekday's counts to the running median."""
    relative = ratio(counts, _running_median(counts), np.nan)
    factor = np.ones_like(relative)
    for weekday in range(7):
        same = days.weekday == weekday
        if same.sum() >= 3:
            known = np.isfinite(relative[:, same]).sum(axis=1) >= 3
            factor[np.ix_(known, same)] = np.nanmedian(relative[known][:, same], axis=1)[:, None]
    return factor


def _running_median(counts: Floats) -> Floats:
    level = np.zeros(counts.shape)
    for row, values in enumerate(counts):
        if len(known := np.flatnonzero(values > 0)):
            window = min(USUAL_WINDOW_DAYS, 2 * len(known) - 1)
            medians = scipy.ndimage.median_filter(
                values[known].astype(float), window, mode="mirror"
            )
            level[row] = np.interp(np.arange(len(values)), known, medians)
    return level


def _far_below(counts: Floats, expected: Floats, share: float) -> Bools:
    # The square root of a Poisson count has a standard deviation of one half.
    return (counts < share * expected) & (np.sqrt(expected) - np.sqrt(counts) > 3)


def _is_final(marked: Bools) -> Bools:
    """The last marked time of each row."""
    return np.asarray(marked & (np.cumsum(marked, axis=1) == marked.sum(axis=1, keepdims=True)))


def _lacks_a_category(hierarchy: Hierarchy, days: Days, daily: Floats, has_row: Bools) -> Bools:
    """Days when a busy category has no row, and its patients are not under another."""
    absent = np.isnan(daily) & has_row[hierarchy.site_of]
    if not absent.any():
        return np.zeros_like(has_row)
    lacking = hierarchy.by_site(usual(daily, days) * absent)
    totals = np.where(has_row, hierarchy.by_site(np.nan_to_num(daily)), np.nan)
    shortfall = usual(totals, days) - totals
    return (lacking > SILENCE_ARRIVALS) & (shortfall > np.maximum(lacking / 2, SILENCE_ARRIVALS))


def _judge_hours(
    hierarchy: Hierarchy, days: Days, hours: Hours, raw: Floats, closed: Bools
) -> Counts:
    """An hour without arrivals is a true zero unless its silence is too long to be chance."""
    has_row = hierarchy.by_site(np.isfinite(raw).astype(np.float32)) > 0
    counts = np.nan_to_num(raw)
    totals = hierarchy.by_site(counts)
    started = np.cumsum(hours.by_day(has_row.astype(np.float32)), axis=1) > 0
    running = started & (hours.by_day((~closed).astype(np.float32)) > 0)
    expected = _usual_by_hour(totals, days, hours, running) * ~closed

    state = np.full(totals.shape, State.OBSERVED, np.int8)
    for site, (arrivals, rates) in enumerate(zip(totals, expected, strict=True)):
        silence = np.cumsum(arrivals > 0)  # Numbers each run of empty hours.
        missed = np.bincount(silence, rates * (arrivals == 0))
        too_long = missed > SILENCE_ARRIVALS
        after_last_row = np.cumsum(has_row[site, ::-1])[::-1] == 0
        ended = rates[after_last_row].sum() > FINAL_SILENCE_ARRIVALS or not rates.any()
        failed = too_long[silence] & (arrivals == 0) | after_last_row & ended
        state[site, failed] = np.where(has_row[site, failed], State.SUSPECT, State.MISSING)
        # The feed may have stopped part of the way through its last hour.
        cut_short = ~failed & np.append(failed[1:], False) & (hours.clock != 23)
        state[site, cut_short] = State.INCOMPLETE
    state[closed] = State.CLOSED
    state[~started[:, hours.day]] = State.MISSING
    counts[(state == State.MISSING)[hierarchy.site_of]] = np.nan
    return Counts(counts, state)


def _usual_by_hour(totals: Floats, days: Days, hours: Hours, running: Bools) -> Floats:
    by_day = np.where(running, hours.by_day(totals), np.nan)
    level = _running_median(by_day)
    # The median of busy days overstates a site that often has none; its weekly pattern corrects
    # that, and is zero where a unit is always shut.
    exposure = (level * running)[:, hours.day]
    slot = days.weekday[hours.day] * 24 + hours.clock
    week, clock = one_hot(slot, 168), one_hot(hours.clock, 24)
    by_clock = ratio(totals @ clock, exposure @ clock)
    seen = (exposure > 0).astype(np.float32) @ week
    by_week = np.where(seen >= 4, ratio(totals @ week, exposure @ week), np.tile(by_clock, 7))
    # Files in local time put both passes of the repeated hour in the first.
    return np.asarray(exposure * by_week[:, slot] * ~hours.repeated)
