"""Models' out-of-sample forecasts from the past year, beside what then happened."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np

from forecaster.core.arrays import Bools, Floats, Ints, ratio
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.history import History
from forecaster.core.tables import Unit
from forecaster.forecasting.members import Means, Members, Unavailable

# Not a multiple of seven, so that each lead meets every weekday.
EVERY_DAYS = 13
# Errors made on under a third of today's history, within these bounds, say little about today's.
MIN_HISTORY_DAYS = (21, 56)
HOURLY_DAYS = 14


@dataclass(frozen=True)
class Archive:
    """Columns are (issue time, lead) pairs whose outcome is known by today's issue time.

    `actual` is (today's series, columns), NaN where not observed. Each model's `means` are base
    forecasts (today's nodes, columns), NaN where it made none. `lead_days` is 0 for the first day.
    `issue` numbers the issue times, and `time` is each outcome's day or hour in the history.
    """

    hierarchy: Hierarchy
    actual: Floats
    means: dict[str, Floats]
    lead_days: Ints
    issue: Ints
    time: Ints

    def summed(self, spans: Ints) -> "Archive":
        """The outcomes' sums over `spans` (spans, their columns), without the models' means."""
        first = spans[:, 0]
        actual = self.actual[:, spans].sum(axis=-1)
        return Archive(
            self.hierarchy, actual, {}, self.lead_days[first], self.issue[first], self.time[first]
        )

    def spans(self, starts: Bools, length: int) -> Ints:
        """(spans, length): the runs of columns from each marked one, within one forecast."""
        first = np.flatnonzero(
            starts[: 1 - length] & (self.issue[: 1 - length] == self.issue[length - 1 :])
        )
        return first[:, None] + np.arange(length)

    def errors(self, base: Floats) -> Floats:
        """(nodes, columns): base forecasts less outcomes, over the share that was observed."""
        tree = self.hierarchy
        series = base[tree.series_rows]
        known = np.isfinite(series + self.actual)
        seen, whole = tree.sum_up(np.where(known, series, 0)), tree.sum_up(np.nan_to_num(series))
        errors = base * ratio(seen, whole, 1.0) - tree.sum_up(np.where(known, self.actual, 0))
        return np.where(tree.sum_up(known * 1.0) > 0, errors, np.nan)


def issue_dates(first_day: date, issue: date, span_days: int) -> list[date]:
    """Fixed by the calendar, so that tonight's archive is last night's, give or take an end."""
    least = int(np.clip((issue - first_day).days // 3, *MIN_HISTORY_DAYS))
    first = max(issue.toordinal() - span_days, first_day.toordinal() + least)
    days = range(first + -first % EVERY_DAYS, issue.toordinal(), EVERY_DAYS)
    return [date.fromordinal(day) for day in days]


def gather(members: Members, history: History, names: list[str], unit: Unit) -> Archive:
    tree, hourly = history.hierarchy, unit == "hour"
    actual = history.actual_hours if hourly else history.actual
    day_of = history.hours.day if hourly else np.arange(len(history.days))
    reach = min(HOURLY_DAYS, members.days) if hourly else members.days
    dates = issue_dates(history.days.first, history.issue, members.settings.forecast.archive_days)
    starts = np.array([(issue - history.days.first).days for issue in dates], int)
    spans = [np.arange(*np.searchsorted(day_of, [start, start + reach])) for start in starts]
    number = np.repeat(np.arange(len(dates)), [len(span) for span in spans])
    columns = np.concatenate([np.zeros(0, int), *spans])

    means = {name: np.full((len(tree.nodes), len(columns)), np.nan) for name in names}
    for name, table in means.items():
        for i, issue in enumerate(dates):
            with suppress(Unavailable):
                table[:, number == i] = _on_tree(members.means(name, unit, issue), tree)[
                    :, : len(spans[i])
                ]
    return Archive(
        tree,
        actual[:, columns].astype(float),
        means,
        day_of[columns] - starts[number],
        number,
        columns,
    )


def _on_tree(then: Means, tree: Hierarchy) -> Floats:
    """An earlier forecast on today's nodes. A parent loses the share of series that have left."""
    if then.series == tree.series:
        return then.values
    earlier = Hierarchy(tree.levels, tree.category, then.series)
    series = then.values[earlier.series_rows]
    stayed = np.array([path in tree.index for path in then.series])
    kept = then.values * ratio(
        earlier.sum_up(series * stayed[:, None]), earlier.sum_up(series), 1.0
    )
    rows = np.array([earlier.index.get(node, -1) for node in tree.nodes])
    return np.where(rows[:, None] >= 0, kept[rows], np.nan)
