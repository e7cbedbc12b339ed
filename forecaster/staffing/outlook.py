"""One issue time's published results, all read from one pass over the sample paths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, Ints
from forecaster.core.forecast import Forecast
from forecaster.core.hierarchy import Node
from forecaster.core.history import History
from forecaster.core.paths import Sampler, SitePaths, draw
from forecaster.core.ranges import PercentileReader, RangeReader, Ranges
from forecaster.core.tables import (
    daily_table,
    explanation_table,
    forecast_table,
    hourly_table,
    weekly_table,
)
from forecaster.forecasting.explain import explain
from forecaster.parallel import in_threads
from forecaster.settings import Settings
from forecaster.settings.staffing import Rules
from forecaster.staffing.crowding import crowding
from forecaster.staffing.occupancy import Occupancy
from forecaster.staffing.planner import Planner, Row
from forecaster.staffing.rules import Staff
from forecaster.staffing.stays import StayCurves, stay_curves


@dataclass(frozen=True)
class Staffing:
    """`present` is the percentiles (nodes, hours, percentiles) of `occupancy`."""

    shifts: pl.DataFrame
    rules: dict[Node, Rules]
    stays: StayCurves
    occupancy: Occupancy
    present: Floats


@dataclass(frozen=True)
class Outlook:
    """A network with no site level has no `staffing`."""

    history: History
    forecast: Forecast
    ranges: Ranges
    staffing: Staffing | None

    @property
    def days(self) -> int:
        return int(self.ranges.daily.shape[1])

    @cached_property
    def whole(self) -> Ints:
        """(nodes, days): the means as the whole numbers that reports print, which add up."""
        tree = self.forecast.hierarchy
        return tree.whole_numbers(tree.sum_up(self.forecast.daily[:, : self.days]))

    @cached_property
    def explanation(self) -> dict[str, Floats]:
        return explain(self.history, self.forecast)

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {
            "daily": daily_table(self.forecast, self.ranges),
            "weekly": weekly_table(self.forecast, self.ranges),
            "explanation": explanation_table(self.forecast, self.explanation, self.days),
        }
        if self.forecast.has_hours.any():
            tables["hourly"] = hourly_table(self.forecast, self.ranges)
        if self.staffing:
            tables["staffing"] = self.staffing.shifts
        if self.staffing and self.forecast.has_hours.any():
            tables["occupancy"] = _occupancy_table(self.staffing.occupancy, self.staffing.present)
        return tables


def read_outlook(history: History, forecast: Forecast, settings: Settings, staff: Staff) -> Outlook:
    tree = history.hierarchy
    hours = settings.forecast.hours if forecast.has_hours.any() else 0
    reader = RangeReader(forecast, settings.forecast.days, hours)
    if tree.levels[-1] != "site":
        for drawn in draw(forecast, forecast.days_to(hours)):
            reader.add(drawn)
        return Outlook(history, forecast, reader.ranges(), None)

    stays, occupancy = model_occupancy(history, forecast, staff.rules)
    sampler = Sampler(forecast, len(forecast.days))
    planner = Planner(history, forecast, settings, staff, stays)

    def one_site(site: int) -> tuple[SitePaths, Ints, list[Row]]:
        drawn = sampler.site(site)
        present = occupancy.draw(drawn)
        return drawn, present, planner.rows(drawn, present)

    crowds, rows = PercentileReader(tree, hours), []
    for drawn, present, own in in_threads(one_site, range(len(tree.sites)), "Planning shifts"):
        reader.add(drawn)
        crowds.add(drawn.site, present[:, :hours])
        rows += own
    staffing = Staffing(planner.table(rows), staff.rules, stays, occupancy, crowds.found)
    return Outlook(history, forecast, reader.ranges(), staffing)


def model_occupancy(
    history: History, forecast: Forecast, rules: dict[Node, Rules]
) -> tuple[StayCurves, Occupancy]:
    stays = stay_curves(history, np.array([rules[s].stay_hours for s in history.hierarchy.sites]))
    return stays, Occupancy.of(history, forecast, stays, crowding(history, forecast, stays))


def read_occupancy(
    history: History, forecast: Forecast, rules: dict[Node, Rules], hours: int
) -> pl.DataFrame:
    """The table of occupancy alone."""
    occupancy = model_occupancy(history, forecast, rules)[1]
    reader = PercentileReader(history.hierarchy, hours)
    for drawn in draw(forecast, forecast.days_to(hours)):
        reader.add(drawn.site, occupancy.draw(drawn)[:, :hours])
    return _occupancy_table(occupancy, reader.found)


def _occupancy_table(occupancy: Occupancy, present: Floats) -> pl.DataFrame:
    forecast, hours = occupancy.forecast, present.shape[1]
    nodes = np.flatnonzero(forecast.hierarchy.wholly_in(forecast.has_hours))
    times = forecast.hours.times[forecast.start : forecast.start + hours]
    return forecast_table(forecast, nodes, times, occupancy.mean[:, :hours], present)
