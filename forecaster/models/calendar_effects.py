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
PLANNED_SD = (0.15, 0.1)
DRIFT_SD = (0.015, 0.012)
DRIFT_HALF_LIFE_DAYS = 90
MEMORY_HALF_LIFE_DAYS = 1500
_GENERAL_COLUMNS = 6
_EASTER_DAYS = np.arange(-3, 3)

# For each calendar, the nodes that keep it and its (days, columns).
Designs = list[tuple[list[int], Floats]]


@dataclass(frozen=True, eq=False)
class CalendarEffects:
    """Log effects by node: of the calendar's columns, of each weekday's recent drift, and of each
    planned event or known-ahead covariate.

    `holidays` are checksums of the names of the holidays that have a column.
    """

    holidays: Ints
    effects: Floats
    drift: Floats
    planned: Floats

    def factors(self, history: History, ahead: int = 0) -> Floats:
        """(nodes, days) over the history, and `ahead` days more."""
        return np.asarray(np.exp(np.sum([*self.parts(history, ahead).values()], axis=0)))

    def parts(self, history: History, ahead: int) -> dict[str, Floats]:
        """The terms of the factors' logs."""
        past = len(history.days)
        weekday = history.calendar.days(history.days.first, past + ahead).weekday
        recency = np.append(_recency(past, DRIFT_HALF_LIFE_DAYS), np.ones(ahead))
        plain = self.effects[:, weekday]
        return {
            "weekday": plain + self.drift[:, weekday] * recency,
            "holiday": _apply(_designs(history, ahead, self.holidays), self.effects) - plain,
            "events": (_planned(history, ahead) * self.planned[:, None]).sum(axis=-1),
        }


def fit(history: History) -> CalendarEffects:
    """Robust ridge regression of counts on the calendar, around a smooth level.

    Each node is shrunk toward its parent, so a new or small site borrows its peers' patterns.
    """
    days, counts, weight = history.days, history.filled, history.weight
    names = np.concatenate([c.days(days.first, len(days)).holiday for c in history.calendars])
    holidays = np.unique(_checksums(names[names != ""]))
    designs, regressors = _designs(history, 0, holidays), _planned(history, 0)
    width = designs[0][1].shape[1]
    named = width - 7 - _GENERAL_COLUMNS
    prior_sd = np.array([WEEKDAY_SD] * 7 + [HOLIDAY_SD] * _GENERAL_COLUMNS + [NAMED_SD] * named)
    products = [_row_products(design) for _, design in designs]
    memory = _recency(len(days), MEMORY_HALF_LIFE_DAYS)

    effects: Floats = np.zeros((len(counts), width))
    planned: Floats = np.zeros((len(counts), regressors.shape[-1]))
    logs: Floats = np.zeros(counts.shape)
    planned_logs = logs
    gram, moment = np.empty((len(counts), width, width)), np.empty((len(counts), width))
    for step in range(3):
        miss, precision = _misses(counts, weight, np.exp(logs + planned_logs), robust=step > 0)
        precision = precision * memory
        for (nodes, design), product in zip(designs, products, strict=True):
            gram[nodes] = (precision[nodes] @ product).reshape(-1, width, width)
            moment[nodes] = (precision * (logs + miss))[nodes] @ design
        effects = _ridge_down(history, gram, moment, prior_sd)
        logs = _apply(designs, effects)
        if regressors.size:
            planned = _fit_planned(history, regressors, planned, np.exp(logs + planned_logs))
            planned_logs = (regressors * planned[:, None]).sum(axis=-1)

    miss, precision = _misses(counts, weight, np.exp(logs + planned_logs), robust=True)
    precision = precision * _recency(len(days), DRIFT_HALF_LIFE_DAYS)
    weekdays = one_hot(days.weekday, 7)
    gram = (precision @ weekdays)[..., None] * np.eye(7)
    drift = _ridge_down(history, gram, (precision * miss) @ weekdays, np.array([DRIFT_SD] * 7))
    return CalendarEffects(holidays, effects, drift, planned)


def _fit_planned(history: History, regressors: Floats, start: Floats, factor: Floats) -> Floats:
    """One more step for the planned effects, on the part of each that a level cannot follow."""
    miss, precision = _misses(history.filled, history.weight, factor, robust=False)
    columns = np.moveaxis(regressors, -1, 0)
    weight = sum_around(history.weight, LEVEL_HALF_LIFE_DAYS)
    sharp = np.moveaxis(
        columns - ratio(sum_around(columns * history.weight, LEVEL_HALF_LIFE_DAYS), weight), 0, -1
    )
    weighted = (sharp * precision[..., None]).transpose(0, 2, 1)
    target = miss + (sharp * start[:, None]).sum(axis=-1)
    prior_sd = np.array([PLANNED_SD] * start.shape[1])
    return _ridge_down(history, weighted @ sharp, (weighted @ target[..., None])[..., 0], prior_sd)


def _planned(history: History, ahead: int) -> Floats:
    """(nodes, days, regressors): a node's share at each named event; Ramadan; covariates."""
    tree, past = history.hierarchy, len(history.days)
    days = history.calendar.days(history.days.first, past + ahead)
    size = history.filled[tree.series_rows].mean(axis=1, keepdims=True)
    events = {
        e.name.lower()
        for e in history.plans.events
        if e.kind == "event" and e.first < history.issue
    }
    columns = [
        ratio(
            tree.sum_up(size * history.plans.during("event", tree, days, name)[tree.site_of]),
            tree.sum_up(size),
        )
        for name in sorted(events)
    ]
    fasting = np.zeros((len(tree.nodes), len(days)))
    for calendar, nodes in history.calendars.items():
        fasting[nodes] = calendar.days(days.first, len(days)).ramadan
    columns += [fasting] if fasting[:, :past].any() else []
    columns += [c.standard(tree, past, len(days)) / 3 for c in history.covariates if c.known_ahead]
    return np.stack(columns, axis=-1) if columns else np.zeros((len(tree.nodes), len(days), 0))


def _designs(history: History, ahead: int, holidays: Ints) -> Designs:
    first, count = history.days.first, len(history.days) + ahead
    return [(nodes, _design(c, first, count, holidays)) for c, nodes in history.calendars.items()]


def _apply(designs: Designs, effects: Floats) -> Floats:
    logs = np.empty((len(effects), len(designs[0][1])))
    for nodes, design in designs:
        logs[nodes] = effects[nodes] @ design.T
    return logs


def _row_products(design: Floats) -> sparse.csr_array:
    """Each row's outer product, flat. Weighing these gives every node's Gram matrix at once."""
    rows, ones = sparse.csr_array(design), np.ones((1, design.shape[1]))
    return sparse.kron(rows, ones, "csr") * sparse.kron(ones, rows, "csr")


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
