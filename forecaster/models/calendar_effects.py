"""How weekdays and holidays multiply each node's arrivals."""

import zlib
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from dateutil.easter import easter
from scipy import sparse

from forecaster.core.arrays import Floats, Ints, one_hot, ratio, sum_around
from forecaster.core.calendar import Calendar
from forecaster.core.history import History

LEVEL_HALF_LIFE_DAYS = 7
# Day-to-day relative variance that is left, beyond count noise, once the level is known.
NOISE = 0.03**2
# Prior standard deviations of log effects: the total's, and a node's difference from its parent.
WEEKDAY_SD = (0.3, 0.1)
HOLIDAY_SD = (0.15, 0.05)
NAMED_SD = (0.06, 0.025)
DRIFT_SD = (0.015, 0.012)
DRIFT_HALF_LIFE_DAYS = 90
MEMORY_HALF_LIFE_DAYS = 1500
_GENERAL_COLUMNS = 6
_EASTER_DAYS = np.arange(-3, 3)


@dataclass(frozen=True)
class CalendarEffects:
    """Log effects (nodes, columns), with `drift` (nodes, 7) for how weekdays have changed lately.

    `holidays` are checksums of the names of the holidays that have a column.
    """

    holidays: Ints
    effects: Floats
    drift: Floats

    def past(self, history: History) -> Floats:
        """(nodes, days) of factors over the history."""
        days = history.days
        design = _design(history.calendar, days.first, len(days), self.holidays)
        recent = self.drift[:, days.weekday] * _recency(len(days), DRIFT_HALF_LIFE_DAYS)
        return np.asarray(np.exp(self.effects @ design.T + recent))

    def ahead(self, history: History, days: int) -> Floats:
        design = _design(history.calendar, history.issue, days, self.holidays)
        drift = self.drift[:, history.days_ahead(days).weekday]
        return np.asarray(np.exp(self.effects @ design.T + drift))


def fit(history: History) -> CalendarEffects:
    """Robust ridge regression of counts on the calendar, around a smooth level.

    Each node is shrunk toward its parent, so a new or small site borrows its peers' patterns.
    """
    days, counts = history.days, history.filled
    holidays = np.unique(_checksums(days.holiday[days.is_holiday]))
    design = _design(history.calendar, days.first, len(days), holidays)
    width = design.shape[1]
    prior_sd = np.array(
        [WEEKDAY_SD] * 7
        + [HOLIDAY_SD] * _GENERAL_COLUMNS
        + [NAMED_SD] * (width - 7 - _GENERAL_COLUMNS)
    )
    rows = sparse.csr_array(design)
    ones = np.ones((1, width))
    products = sparse.kron(rows, ones, "csr") * sparse.kron(ones, rows, "csr")
    memory = _recency(len(days), MEMORY_HALF_LIFE_DAYS)

    effects: Floats = np.zeros((len(counts), width))
    for step in range(3):
        log_factor = effects @ design.T
        miss, precision = _misses(counts, history.weight, np.exp(log_factor), robust=step > 0)
        precision = precision * memory
        gram = (precision @ products).reshape(-1, width, width)
        effects = _ridge_down(history, gram, (precision * (log_factor + miss)) @ design, prior_sd)

    miss, precision = _misses(counts, history.weight, np.exp(effects @ design.T), robust=True)
    precision = precision * _recency(len(days), DRIFT_HALF_LIFE_DAYS)
    weekdays = one_hot(days.weekday, 7)
    gram = (precision @ weekdays)[..., None] * np.eye(7)
    drift = _ridge_down(history, gram, (precision * miss) @ weekdays, np.array([DRIFT_SD] * 7))
    return CalendarEffects(holidays, effects, drift)


def robustness(miss: Floats, expected: Floats, weight: Floats) -> Floats:
    """Huber weights for relative misses, against each node's own typical miss."""
    size = np.abs(miss) * np.sqrt(expected / (1 + NOISE * expected))
    typical = ratio((size * weight).sum(axis=1), weight.sum(axis=1))[:, None]
    # Among small counts a large relative miss is ordinary, and trimming it would bias the mean.
    limit = 2 * np.maximum(typical, 0.8) + 2 / np.sqrt(expected + 1e-9)
    return np.asarray(limit / np.maximum(size, limit))


def _misses(counts: Floats, weight: Floats, factor: Floats, robust: bool) -> tuple[Floats, Floats]:
    """Each count's relative miss from its level times its factor, and the precision of that."""
    level = ratio(
        sum_around(counts * weight, LEVEL_HALF_LIFE_DAYS),
        sum_around(factor * weight, LEVEL_HALF_LIFE_DAYS),
    )
    expected = level * factor
    miss = ratio(counts, expected, 1.0) - 1
    if robust:
        weight = weight * robustness(miss, expected, weight)
    return miss, weight * expected / (1 + NOISE * expected)


def _ridge_down(history: History, gram: Floats, moment: Floats, prior_sd: Floats) -> Floats:
    """Solve each node's ridge regression, centred on its parent's solution."""
    tree = history.hierarchy
    solved = np.zeros(moment.shape)
    only_child = np.bincount(tree.parent[1:], minlength=len(solved))[tree.parent] == 1
    for depth in range(tree.depths):
        rows = tree.at(depth)
        penalty = prior_sd[:, min(depth, 1)] ** -2.0
        centre = solved[tree.parent[rows]]
        target = moment[rows] + penalty * centre
        own = np.linalg.solve(gram[rows] + np.diag(penalty), target[..., None])[..., 0]
        solved[rows] = np.where(only_child[rows, None] & (depth > 0), centre, own)
    return solved


def _design(calendar: Calendar, first: date, count: int, holidays: Ints) -> Floats:
    """(days, columns): weekdays, kinds of holiday, then named days."""
    days = calendar.days(first - timedelta(3), count + 4)  # With the neighbours of both ends.
    holiday, weekend = days.is_holiday, days.weekend
    workday, off = ~holiday & ~weekend, holiday & ~weekend
    after_break = np.roll(off, 1) | np.roll(~workday, 1) & (
        np.roll(off, 2) | np.roll(~workday, 2) & np.roll(off, 3)
    )
    general = [
        off,
        holiday & weekend,
        off & np.roll(weekend, 1),
        workday & np.roll(off, -1),
        workday & after_break,
        weekend & ~holiday & (np.roll(off, 1) | np.roll(off, -1)),
    ]
    year_end = np.select([days.month == 12, days.month == 1], [-22, 9], -99) + days.day_of_month
    years = days.dates.astype("M8[Y]").astype(int) + 1970
    easters = np.array([easter(year) for year in range(years[0], years[-1] + 1)], "M8[D]")
    from_easter = (days.dates - easters[years - years[0]]).astype(int)
    named = np.where(holiday, _checksums(days.holiday), -1)
    design = np.column_stack(
        [
            one_hot(days.weekday, 7),
            *general,
            year_end[:, None] == np.arange(13),
            from_easter[:, None] == _EASTER_DAYS,
            named[:, None] == holidays,
        ]
    )
    return design[3:-1].astype(float)


def _checksums(names: np.ndarray) -> Ints:
    distinct, position = np.unique(names, return_inverse=True)
    return np.array([zlib.crc32(name.encode()) for name in distinct], np.int64)[position]


def _recency(days: int, half_life: float) -> Floats:
    return np.asarray(0.5 ** (np.arange(days)[::-1] / half_life))
