"""One morning's published results, all read from one pass over the sample paths."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from forecaster.core.arrays import Ints
from forecaster.core.forecast import Forecast
from forecaster.core.history import History
from forecaster.core.ranges import RangeReader, Ranges
from forecaster.core.tables import daily_table, explanation_table, hourly_table, weekly_table
from forecaster.forecasting.explain import explain
from forecaster.ingest.roster import Roster
from forecaster.progress import track
from forecaster.settings import Settings
from forecaster.staffing.nurses import NursePlanner
from forecaster.staffing.stays import StayCurves


@dataclass(frozen=True)
class Outlook:
    """`shifts` and `stays` are None for a network with no site level."""

    history: History
    forecast: Forecast
    ranges: Ranges
    shifts: pl.DataFrame | None
    stays: StayCurves | None

    @property
    def days(self) -> int:
        return int(self.ranges.daily.shape[1])

    @cached_property
    def whole(self) -> Ints:
        """(nodes, days): the means as the whole numbers that reports print, which add up."""
        tree = self.forecast.hierarchy
        return tree.whole_numbers(tree.sum_up(self.forecast.daily[:, : self.days]))

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {
            "daily": daily_table(self.forecast, self.ranges),
            "weekly": weekly_table(self.forecast, self.ranges),
            "explanation": explanation_table(
                self.forecast, explain(self.history, self.forecast), self.days
            ),
        }
        if self.forecast.has_hours.any():
            tables["hourly"] = hourly_table(self.forecast, self.ranges)
        return tables if self.shifts is None else tables | {"staffing": self.shifts}


def read_outlook(
    history: History, forecast: Forecast, settings: Settings, roster: Roster
) -> Outlook:
    tree, days = history.hierarchy, settings.forecast.days
    hours = settings.forecast.hours if forecast.has_hours.any() else 0
    reader = RangeReader(forecast, days, hours)
    planner = None
    if tree.levels[-1] == "site":
        planner = NursePlanner(history, forecast, settings, roster)
    paths = forecast.draw(len(forecast.days) if planner or hours else 0)
    for _, drawn in zip(track(tree.sites, "Drawing sample paths"), paths, strict=True):
        reader.add(drawn)
        if planner:
            planner.add(drawn)
    shifts, stays = (planner.table(), planner.stays) if planner else (None, None)
    return Outlook(history, forecast, reader.ranges(), shifts, stays)
