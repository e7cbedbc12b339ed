"""The hourly paper's 183 features, at any lead, and the few that we add."""

import numpy as np

from forecaster.core.arrays import Bools, Floats
from forecaster.core.calendar import Days
from forecaster.models.hourly.panel import LEADS, Examples, Panel
from forecaster.settings.models import Hourly
from forecaster.templating import counted

_CYCLES = ("hour", "weekday", "day of month", "month", "day of year")
_WINDOWS = ("last hour", "last 4 hours", "today", "last 72 hours")
# Each feature's group, and its name.
NAMES = (
    *(("cycles", f"{cycle}, {wave}") for cycle in _CYCLES for wave in ("sine", "cosine")),
    *(("events", name) for name in ("weekend", "holiday", "Ramadan")),
    *(("last-hours", f"{counted(hours, 'hour')} back") for hours in (1, 2, 3)),
    *(
        ("daily-lags", f"{counted(days, 'day')}{f' {hours} h' * (hours > 0)} back")
        for days in range(1, 31)
        for hours in range(4)
    ),
    *(
        ("volatility", f"{nth} difference, {h} h back")
        for nth in ("first", "second")
        for h in range(1, 25)
    ),
    *(("context", name) for name in ("lead", "size")),
    *(("context", f"{whose} {window}") for window in _WINDOWS for whose in ("own", "total's")),
)
FEATURES, CONTEXT_FEATURES = len(NAMES), 10
CALENDAR_FEATURES, SHORT_CALENDAR_FEATURES = 13, 7
# What the features are multiplied by. The context's running sums hold what many lags have in
# common, so they start out louder; the month and the year, by which dates are learned by heart,
# start out quietest.
_EMPHASIS = np.repeat([1, 0.05, 1, 0.1, 1], [4, 6, 3, 171, CONTEXT_FEATURES]).astype(np.float32)
_DAILY_LAGS = (24 * np.arange(30)[:, None] + np.arange(4)).ravel()


def features(panel: Panel, examples: Examples, options: Hourly) -> Floats:
    """(examples, FEATURES), as in `NAMES`. Those that the `options` leave out are zero."""
    parts = [calendar(panel, examples), lags(panel, examples), context(panel, examples)]
    return np.asarray(np.hstack(parts, dtype=np.float32) * (_EMPHASIS * used(options)))


def used(options: Hourly) -> Bools:
    kept = np.array([group not in options.without_features for group, _ in NAMES])
    first = NAMES.index(("daily-lags", "1 day back"))
    kept[first + 4 * options.lag_days : first + len(_DAILY_LAGS)] = False
    return kept


def calendar(panel: Panel, examples: Examples) -> Floats:
    """Of the hour forecast: five cycles as sine and cosine, then weekend, holiday and Ramadan."""
    day, clock = np.divmod(examples.hour, 24)
    found = np.empty((*day.shape, CALENDAR_FEATURES), np.float32)
    found[..., :2] = _cycle(np.arange(24) / 24)[clock]
    for nodes, days in panel.calendars:
        keeps = np.isin(examples.node, nodes)
        found[keeps, 2:] = _of_days(days)[day[keeps]]
    return found


def short_calendar(panel: Panel, examples: Examples) -> Floats:
    """Without the month and the year, by which a model with little data learns dates by heart."""
    return np.delete(calendar(panel, examples), np.s_[4:10], axis=-1)


def lags(panel: Panel, examples: Examples) -> Floats:
    """The last 3 hours; 4 hours up to the same time of day on the last 30 days on which that time
    is known; and the last 24 first and second differences.
    """
    last = panel.latest(examples, 26)[:, ::-1]
    same_time = examples.hour + 24 * (-examples.lead // 24)
    daily = panel.misses[examples.node[:, None], same_time[:, None] - _DAILY_LAGS]
    return np.hstack([last[:, :3], daily, -np.diff(last)[:, :24], np.diff(last, 2)])


def context(panel: Panel, examples: Examples) -> Floats:
    """The lead and the offset's size; the node's and the total's misses lately and today."""
    node, issue, running = examples.node, examples.issue, panel.running_misses
    columns = [np.log(examples.lead) / np.log(LEADS), np.log1p(panel.offset(examples)) / 3]
    # The shorter the window, the sooner it fades with the lead.
    windows = ((1, examples.lead), (4, 2 * np.sqrt(examples.lead)), (issue % 24, 4), (72, 8))
    for hours, scale in windows:
        columns += [
            (running[row, issue] - running[row, issue - hours]) / scale for row in (node, 0)
        ]
    return np.stack(columns, axis=-1, dtype=np.float32)


def _of_days(days: Days) -> Floats:
    of_year = (days.dates - days.dates.astype("M8[Y]")).astype(int) / 365.25
    cycles = (days.weekday / 7, days.day_of_month / 31, days.month / 12, of_year)
    return np.column_stack([*map(_cycle, cycles), days.weekend, days.is_holiday, days.ramadan])


def _cycle(turns: Floats) -> Floats:
    return np.column_stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
