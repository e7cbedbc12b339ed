"""Tell a quiet day from a feed that failed. docs/data.md states these rules for users."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from forecaster.core import usual
from forecaster.core.arrays import Bools, Floats, Ints
from forecaster.core.calendar import Days, Hours
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.plans import Plans

# In raw counts, where NaN is no row: a row whose count could not be read.
UNREADABLE = -np.inf
# Arrivals expected over a silence before it stops being chance. The bar is lower at the end of
# the data, where an extract taken early is the likelier cause.
SILENCE_ARRIVALS = 14
FINAL_SILENCE_ARRIVALS = 5
# Shares of the usual count under which a feed's last day is a part load, and any day a fault.
# A fault that lasts half the window becomes the usual, so a deeper one has a longer window.
INCOMPLETE_SHARE = 0.7
SUSPECT_SHARES = {usual.WINDOW_DAYS: 1 / 3, 57: 1 / 8}
SPIKE_FACTOR = 3
# A daily feed this small that has never reported a zero is taken to leave its zeros out.
TINY_DAILY_ARRIVALS = 3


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
    tree: Hierarchy, plans: Plans, days: Days, daily: Floats, hourly: tuple[Hours, Floats] | None
) -> tuple[Counts, Counts | None]:
    """Give raw daily and hourly counts their states."""
    by_day = _read_days(tree, days, daily)
    if hourly is None:
        return _judge_days(tree, plans, days, by_day, np.zeros(by_day.state.shape, bool)), None
    hours, raw = hourly
    by_hour = _read_hours(tree, days, hours, raw, plans.closed_hours(tree, days, hours))
    by_day, from_hours = _with_hours(tree, by_day, hours, by_hour)
    by_day = _judge_days(tree, plans, days, by_day, from_hours)
    of_day = by_day.state[:, hours.day]
    # Hours that each look sound share the fault that their sum shows.
    inherits = from_hours[:, hours.day] & (by_hour.state == State.OBSERVED)
    inherits |= np.isin(of_day, (State.CLOSED, State.OUTSIDE))
    inherits |= (of_day == State.SUSPECT) & (by_hour.state == State.OBSERVED)
    return by_day, Counts(by_hour.reported, np.where(inherits, of_day, by_hour.state))


def judge_today(tree: Hierarchy, raw: Floats, expected: Floats, idle_hours: Floats) -> Floats:
    """Raw counts (series, hours) since midnight as actual ones, NaN where they are not sound.

    `expected` is (sites, hours). `idle_hours` is each site's time since the last arrival in its
    visit log, or zero without one.
    """
    counts, has_row, unreadable = _rows(tree, raw)
    totals = tree.by_site(counts)
    failed = np.array([_failed(*site) for site in zip(totals, has_row, expected, strict=True)])
    unsound = failed | unreadable | ~has_row.any(axis=1, keepdims=True)
    # An extract may have been taken part of the way through its last hour.
    unsound[:, :-1] |= failed[:, 1:]
    unsound[:, -1] |= _far_below(totals[:, -1], expected[:, -1], INCOMPLETE_SHARE)
    stopped = idle_hours * expected[:, -1] > FINAL_SILENCE_ARRIVALS
    unsound |= stopped[:, None] & (np.arange(raw.shape[1], 0, -1) <= np.ceil(idle_hours)[:, None])
    seen, usual_seen = ((v * ~unsound).sum(axis=1, keepdims=True) for v in (totals, expected))
    unsound |= _far_below(seen, usual_seen, SUSPECT_SHARES[usual.WINDOW_DAYS])
    unsound |= _far_below(usual_seen, seen, 1 / SPIKE_FACTOR)
    return np.where(unsound[tree.site_of], np.nan, counts)


def actual_hours(tree: Hierarchy, daily: Counts, hourly: Counts, hours: Hours) -> Floats:
    """(series, hours) that may be scored or shown, and NaN.

    The shut hours of a day that was observed are true counts too, and nearly all zero.
    """
    shut = (daily.state == State.OBSERVED)[:, hours.day] & (hourly.state == State.CLOSED)
    return np.where(
        (shut | (hourly.state == State.OBSERVED))[tree.site_of], hourly.reported, np.nan
    )


def stale_days(tree: Hierarchy, plans: Plans, days: Days, state: Ints) -> Ints:
    """Per site, the days after its last observed one, other than those closed or ignored."""
    excused = (state == State.CLOSED) | plans.during("ignore", tree, days) & (
        state == State.SUSPECT
    )
    since = np.cumsum(state[:, ::-1] == State.OBSERVED, axis=1) == 0
    return np.asarray((since & ~excused[:, ::-1]).sum(axis=1))


def _read_days(tree: Hierarchy, days: Days, raw: Floats) -> Counts:
    counts, has_row, unreadable = _rows(tree, raw)
    totals = tree.by_site(counts)
    state = np.where(has_row, State.OBSERVED, State.MISSING).astype(np.int8)
    for site in np.flatnonzero(has_row.sum(axis=1) >= usual.WINDOW_DAYS):
        reported = totals[site, has_row[site]]
        if reported.min() > 0 and reported.mean() < TINY_DAILY_ARRIVALS:
            rates = np.full(len(days), reported.mean())
            state[site, ~_failed(totals[site], has_row[site], rates)] = State.OBSERVED
    state[unreadable] = np.where(has_row[unreadable], State.INCOMPLETE, State.MISSING)
    return Counts(np.where((state == State.MISSING)[tree.site_of], np.nan, counts), state)


def _read_hours(tree: Hierarchy, days: Days, hours: Hours, raw: Floats, closed: Bools) -> Counts:
    counts, has_row, unreadable = _rows(tree, raw)
    totals = tree.by_site(counts)
    started = np.cumsum(hours.by_day(has_row.astype(np.float32)), axis=1) > 0
    running = started & (hours.by_day((~closed).astype(np.float32)) > 0)
    expected = usual.by_hour(totals, days, hours, running) * ~closed

    state = np.full(totals.shape, State.OBSERVED, np.int8)
    for site in range(len(totals)):
        failed = _failed(totals[site], has_row[site], expected[site])
        state[site, failed] = np.where(has_row[site, failed], State.SUSPECT, State.MISSING)
        # The feed may have stopped part of the way through its last hour.
        state[site, ~failed & np.append(failed[1:], False) & (hours.clock != 23)] = State.INCOMPLETE
    state[unreadable] = np.where(has_row[unreadable], State.INCOMPLETE, State.MISSING)
    state[closed] = State.CLOSED
    state[~started[:, hours.day]] = State.MISSING
    counts[(state == State.MISSING)[tree.site_of]] = np.nan
    return Counts(counts, state)


def _rows(tree: Hierarchy, raw: Floats) -> tuple[Floats, Bools, Bools]:
    """The counts, zero where there is none; and per site, where one is readable, and one is not."""
    readable = np.isfinite(raw)
    has_row, unreadable = (
        tree.by_site(m.astype(np.float32)) > 0 for m in (readable, raw == UNREADABLE)
    )
    return np.where(readable, raw, 0), has_row, unreadable


def _failed(arrivals: Floats, has_row: Bools, expected: Floats) -> Bools:
    """One site's times without arrivals that lie in a silence too long to be chance."""
    silence = np.cumsum(arrivals > 0)  # Numbers each run of empty times.
    too_long = np.bincount(silence, expected * (arrivals == 0)) > SILENCE_ARRIVALS
    after_last_row = np.cumsum(has_row[::-1])[::-1] == 0
    ended = expected[after_last_row].sum() > FINAL_SILENCE_ARRIVALS or not expected.any()
    return np.asarray(too_long[silence] & (arrivals == 0) | after_last_row & ended)


def _with_hours(
    tree: Hierarchy, by_day: Counts, hours: Hours, by_hour: Counts
) -> tuple[Counts, Bools]:
    """A day is the sum of its hours when they are all sound, and else the daily count.

    Also gives the (sites, days) of the first kind.
    """
    unsound = ~np.isin(by_hour.state, (State.OBSERVED, State.CLOSED))
    whole = hours.by_day(unsound.astype(np.float32)) == 0
    sums = hours.by_day(np.nan_to_num(by_hour.reported))
    partial = ~whole & (by_day.state == State.MISSING) & (tree.by_site(sums) > 0)
    state = np.select([whole, partial], [State.OBSERVED, State.INCOMPLETE], by_day.state)
    reported = np.where((whole | partial)[tree.site_of], sums, by_day.reported)
    return Counts(reported, state.astype(np.int8)), whole


def _judge_days(
    tree: Hierarchy, plans: Plans, days: Days, read: Counts, from_hours: Bools
) -> Counts:
    """Apply the plans, and doubt the days that are far too low or high."""
    state, arrivals = read.state.copy(), tree.by_site(np.nan_to_num(read.reported))
    state[plans.during("ignore", tree, days) & (state != State.MISSING)] = State.SUSPECT
    state[plans.closed_days(tree, days)] = State.CLOSED
    observed = state == State.OBSERVED
    totals = np.where(observed, arrivals, np.nan)
    weekday = usual.weekday_factors(totals, days)
    level = usual.running_median(totals)
    expected = level * weekday

    is_last = observed & (np.cumsum(observed, axis=1) == observed.sum(axis=1, keepdims=True))
    cut_short = (
        is_last & ~from_hours & ~days.is_holiday & _far_below(totals, expected, INCOMPLETE_SHARE)
    )
    state[cut_short | _lacks_a_category(tree, days, read.reported, expected - totals)] = (
        State.INCOMPLETE
    )
    for window, share in SUSPECT_SHARES.items():
        state[_far_below(totals, usual.running_median(totals, window) * weekday, share)] = (
            State.SUSPECT
        )
    state[_far_below(np.maximum(expected, level), totals, 1 / SPIKE_FACTOR)] = State.SUSPECT
    # Zeros before the first arrival mean that the site had not opened, unless there never is one.
    only_zeros = (arrivals.sum(axis=1, keepdims=True) == 0) & (np.cumsum(observed, axis=1) > 0)
    state[(np.cumsum(arrivals, axis=1) == 0) & ~only_zeros] = State.OUTSIDE
    return Counts(read.reported, state)


def _far_below(counts: Floats, expected: Floats, share: float) -> Bools:
    # The square root of a Poisson count has a standard deviation of one half.
    return (counts < share * expected) & (np.sqrt(expected) - np.sqrt(counts) > 3)


def _lacks_a_category(tree: Hierarchy, days: Days, counts: Floats, shortfall: Floats) -> Bools:
    """Days when a busy category has nobody, and its patients are not under another."""
    busy = (counts == 0).any(axis=1) & (counts > SILENCE_ARRIVALS).any(axis=1) & bool(tree.category)
    missed = np.zeros(counts.shape)
    missed[busy] = usual.by_day(counts[busy], days) * (counts[busy] == 0)
    lacking = tree.by_site(np.where(missed > SILENCE_ARRIVALS, missed, 0))
    return (lacking > 0) & (shortfall > np.maximum(lacking / 2, SILENCE_ARRIVALS))
