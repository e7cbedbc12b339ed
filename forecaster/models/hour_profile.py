"""How each series' arrivals fall across the day, by kind of day."""

from collections.abc import Iterable, Iterator

import numpy as np

from forecaster.core.arrays import Floats, Ints, one_hot, sum_around
from forecaster.core.calendar import Days
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.history import History

# A usual ED day, quietest near 05:00 and busiest late in the morning, for sites without hours.
_shape = np.interp(np.arange(24), [0, 5, 7, 10, 14, 19, 24], [2.4, 1.2, 2, 6.6, 5.8, 5.6, 2.4])
DEFAULT_PROFILE: Floats = _shape / _shape.sum()

# The kinds of day are the weekdays and Ramadan; their groups are workdays, weekends and Ramadan.
KINDS, RAMADAN = 8, 7
HALF_LIFE_DAYS = 120
SEASON_WIDTH_DAYS = 30
SEASON_WEIGHT = 0.6
# Arrivals' worth of belief in each broader profile.
PARENT_ARRIVALS = 100
GROUP_ARRIVALS = 1000
KIND_ARRIVALS = 4000
# Likewise that an hour of a holiday, with its neighbours, is like any other holiday's.
HOLIDAY_ARRIVALS = 60
HOLIDAY_HALF_LIFE_HOURS = 1


def fit(history: History) -> Floats:
    """(nodes, kinds of day, 24) shares of the day, for the days after the history."""
    return next(as_of(history, [len(history.days)]))


def as_of(history: History, ends: Iterable[int]) -> Iterator[Floats]:
    """The profiles learned from the days before each of `ends`."""
    tree, grid = history.hierarchy, _whole_days(history)
    like = one_hot(acts_like(history)[tree.series_rows], KINDS).transpose(0, 2, 1)
    group = np.append(_weekend_by_weekday(history.days), 2)
    for end in ends:
        relevant = like[..., :end] * _relevance(end).astype(np.float32)
        yield _pool(tree, tree.sum_up(relevant @ grid[:, :end]), group)


def shares(history: History, profile: Floats, days: int) -> Floats:
    """(nodes, hours) over the `days` from the issue day's start."""
    hours = history.hours_ahead(days)
    kind = acts_like(history, days)[:, -days:][:, hours.day]
    usual = profile[np.arange(len(profile))[:, None], kind, hours.clock]
    return hours.shares(usual * holiday_shapes(history, profile, days)[hours.day, hours.clock])


def holiday_shapes(history: History, profile: Floats, ahead: int) -> Floats:
    """(days ahead, 24): how the network's hours differed from their profile on the same holiday.

    The turn of the year counts wherever it falls in the week, as its night is like no other.
    """
    tree, past = history.hierarchy, len(history.days)
    days = history.calendar.days(history.days.first, past + ahead)
    names = np.select(
        [
            (days.month == 1) & (days.day_of_month == 1),
            (days.month == 12) & (days.day_of_month == 31),
        ],
        ["1 January", "31 December"],
        days.holiday,
    )
    shapes, holidays = np.ones((ahead, 24)), np.flatnonzero(names[past:] != "")
    if not len(holidays):
        return shapes
    grid, kinds = _whole_days(history), acts_like(history)[tree.series_rows]
    for day in holidays:
        earlier = np.flatnonzero(names[:past] == names[past + day])
        counts, kind = grid[:, earlier], kinds[:, earlier]
        usual = profile[tree.series_rows][np.arange(len(kind))[:, None], kind]
        actual, expected = (
            sum_around(v.sum(axis=(0, 1)), HOLIDAY_HALF_LIFE_HOURS)
            for v in (counts, usual * counts.sum(axis=2, keepdims=True))
        )
        shapes[day] = (actual + HOLIDAY_ARRIVALS) / (expected + HOLIDAY_ARRIVALS)
    return shapes


def _whole_days(history: History) -> Floats:
    """(series, days, 24), and zero on a day that lacks an hour."""
    grid = history.by_clock(len(history.days))[:, :-1]
    return np.where(np.isfinite(grid).all(axis=2, keepdims=True), grid, 0)


def _pool(tree: Hierarchy, counts: Floats, group: Ints) -> Floats:
    """Shrink each kind of day toward its group, that toward the node's, and all to the parent's."""
    same_group = (group[:, None] == group).astype(float)
    overall = np.tile(DEFAULT_PROFILE, (len(counts), 1, 1))
    grouped, kinds = np.tile(overall, (1, KINDS, 1)), np.tile(overall, (1, KINDS, 1))
    for depth in range(tree.depths):
        rows, parents = tree.at(depth), tree.parent[tree.at(depth)]
        own = counts[rows]
        ordinary = own[:, :RAMADAN].sum(axis=1, keepdims=True)
        new_overall = _shrink(ordinary, overall[parents], PARENT_ARRIVALS)
        new_grouped = _shrink(
            same_group @ own, new_overall * grouped[parents] / overall[parents], GROUP_ARRIVALS
        )
        kinds[rows] = _shrink(own, new_grouped * kinds[parents] / grouped[parents], KIND_ARRIVALS)
        overall[rows], grouped[rows] = new_overall, new_grouped
    return kinds


def acts_like(history: History, ahead: int = 0) -> Ints:
    """(nodes, days): the kind of each day, in the history and `ahead` of it."""
    found = np.empty((len(history.hierarchy.nodes), len(history.days) + ahead), int)
    for calendar, nodes in history.calendars.items():
        found[nodes] = _acts_like(calendar.days(history.days.first, found.shape[1]))
    return found


def _acts_like(days: Days) -> Ints:
    """A holiday is like the weekend's last day, and the workday after it like the week's first."""
    weekend = _weekend_by_weekday(days)
    last_off = int(np.argmax(weekend & ~np.roll(weekend, -1)))
    after_holiday = np.append(False, days.is_holiday[:-1])
    return np.select(
        [days.ramadan, days.weekend, days.is_holiday, after_holiday],
        [RAMADAN, days.weekday, last_off, (last_off + 1) % 7],
        days.weekday,
    )


def _weekend_by_weekday(days: Days) -> np.ndarray:
    return np.bincount(days.weekday[-7:], days.weekend[-7:], minlength=7) > 0


def _relevance(days: int) -> Floats:
    """Recent days count most, then the same time of earlier years."""
    age = np.arange(days)[::-1]
    years = np.maximum(np.rint(age / 365.25), 1)
    season = np.exp(-0.5 * ((age - 365.25 * years) / SEASON_WIDTH_DAYS) ** 2)
    return np.asarray(0.5 ** (age / HALF_LIFE_DAYS) + SEASON_WEIGHT**years * season)


def _shrink(counts: Floats, prior: Floats, arrivals: float) -> Floats:
    pooled = counts + arrivals * prior / prior.sum(axis=-1, keepdims=True)
    return np.asarray(pooled / pooled.sum(axis=-1, keepdims=True))
