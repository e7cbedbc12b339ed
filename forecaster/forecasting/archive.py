"""Models' out-of-sample forecasts from the past year, beside what then happened."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np

from forecaster.core.arrays import Floats, Ints
from forecaster.core.history import History
from forecaster.core.tables import Unit
from forecaster.forecasting.members import Members, Unavailable

# Not a multiple of seven, so that each lead meets every weekday.
EVERY_DAYS = 13
SPAN_DAYS = 364
# Errors made on less history than this say little about today's.
MIN_HISTORY_DAYS = 21
HOURLY_DAYS = 14


@dataclass(frozen=True)
class Archive:
    """Columns are (issue time, lead) pairs whose outcome is known by today's issue time.

    `actual` and each model's `means` are (today's series, columns), NaN where not observed or not
    forecast. `lead_days` is 0 for the first day. `issue` numbers the issue times.
    """

    actual: Floats
    means: dict[str, Floats]
    lead_days: Ints
    issue: Ints


def issue_dates(first_day: date, issue: date) -> list[date]:
    """Fixed by the calendar, so that tonight's archive is last night's, give or take an end."""
    first = max(issue.toordinal() - SPAN_DAYS, first_day.toordinal() + MIN_HISTORY_DAYS)
    days = range(first + -first % EVERY_DAYS, issue.toordinal(), EVERY_DAYS)
    return [date.fromordinal(day) for day in days]


def gather(members: Members, history: History, names: list[str], unit: Unit) -> Archive:
    hourly = unit == "hour"
    actual = history.actual_hours if hourly else history.actual
    day_of = history.hours.day if hourly else np.arange(len(history.days))
    reach = min(HOURLY_DAYS, members.days) if hourly else members.days
    dates = issue_dates(history.days.first, history.issue)
    starts = np.array([(issue - history.days.first).days for issue in dates], int)
    spans = [np.arange(*np.searchsorted(day_of, [start, start + reach])) for start in starts]
    number = np.repeat(np.arange(len(dates)), [len(span) for span in spans])
    columns = np.concatenate([np.zeros(0, int), *spans])

    rows = {path: row for row, path in enumerate(history.hierarchy.series)}
    means = {name: np.full((len(rows), len(columns)), np.nan) for name in names}
    for name, table in means.items():
        for i, issue in enumerate(dates):
            with suppress(Unavailable):
                then = members.means(name, unit, issue)
                kept = [row for row, path in enumerate(then.series) if path in rows]
                where = np.ix_([rows[then.series[row]] for row in kept], number == i)
                table[where] = then.values[kept, : len(spans[i])]
    return Archive(
        actual[:, columns].astype(float), means, day_of[columns] - starts[number], number
    )
