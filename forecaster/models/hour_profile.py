"""How each series' arrivals fall across the day, by weekday."""

import numpy as np

from forecaster.core.arrays import Floats, Ints, one_hot
from forecaster.core.calendar import Days
from forecaster.core.history import History

# A usual ED day, quietest near 05:00 and busiest late in the morning, for sites without hours.
_shape = np.interp(np.arange(24), [0, 5, 7, 10, 14, 19, 24], [2.4, 1.2, 2, 6.6, 5.8, 5.6, 2.4])
DEFAULT_PROFILE: Floats = _shape / _shape.sum()

HALF_LIFE_DAYS = 120
SEASON_WIDTH_DAYS = 30
SEASON_WEIGHT = 0.6
# Arrivals' worth of belief in each broader profile.
PARENT_ARRIVALS = 100
KIND_ARRIVALS = 1000
WEEKDAY_ARRIVALS = 4000


def fit(history: History) -> Floats:
    """(nodes, 7, 24) shares of the day. Each profile is shrunk toward a broader one."""
    tree, days = history.hierarchy, history.days
    if history.hourly is None:
        return np.tile(DEFAULT_PROFILE, (len(tree.nodes), 7, 1))
    grid = history.hours.by_clock(history.actual_hours)
    whole = np.isfinite(grid).all(axis=2, keepdims=True)
    like = one_hot(acts_like(history)[tree.series_rows], 7)
    by_weekday = (like * _relevance(len(days))[:, None]).astype(np.float32).transpose(0, 2, 1)
    counts = tree.sum_up(by_weekday @ np.where(whole, grid, 0))
    weekend = _weekend_by_weekday(days)
    same_kind = (weekend[:, None] == weekend).astype(float)

    overall = np.tile(DEFAULT_PROFILE, (len(counts), 1, 1))
    kind, week = np.tile(overall, (1, 7, 1)), np.tile(overall, (1, 7, 1))
    for depth in range(tree.depths):
        rows, parents = tree.at(depth), tree.parent[tree.at(depth)]
        own = counts[rows]
        new_overall = _shrink(own.sum(axis=1, keepdims=True), overall[parents], PARENT_ARRIVALS)
        new_kind = _shrink(
            same_kind @ own, new_overall * kind[parents] / overall[parents], KIND_ARRIVALS
        )
        week[rows] = _shrink(own, new_kind * week[parents] / kind[parents], WEEKDAY_ARRIVALS)
        overall[rows], kind[rows] = new_overall, new_kind
    return week


def acts_like(history: History, ahead: int = 0) -> Ints:
    """(nodes, days): the weekday whose profile each day takes, in the history and `ahead` of it."""
    found = np.empty((len(history.hierarchy.nodes), len(history.days) + ahead), int)
    for calendar, nodes in history.calendars.items():
        found[nodes] = _acts_like(calendar.days(history.days.first, found.shape[1]))
    return found


def _acts_like(days: Days) -> Ints:
    """A holiday is like the weekend's last day, and the workday after it like the week's first."""
    weekend = _weekend_by_weekday(days)
    last_off = int(np.argmax(weekend & ~np.roll(weekend, -1)))
    after_holiday = np.append(False, days.is_holiday[:-1])
    like = np.where(after_holiday, (last_off + 1) % 7, days.weekday)
    return np.where(days.weekend, days.weekday, np.where(days.is_holiday, last_off, like))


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
