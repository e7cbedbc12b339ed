"""Percentiles of every node, read from the sums of sample paths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Floats, Ints
from forecaster.core.forecast import Forecast
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.paths import SitePaths, draw

PERCENTILES = (2.5, 5, 10, 25, 50, 75, 90, 95, 97.5)
P10, P90 = PERCENTILES.index(10), PERCENTILES.index(90)


def percentiles(paths: np.ndarray, wanted: tuple[float, ...] = PERCENTILES) -> Floats:
    """(..., paths) to (..., len(wanted)); each is the value of one of the paths."""
    ranks = np.ceil(np.array(wanted) / 100 * paths.shape[-1]).astype(int) - 1
    return np.sort(paths, axis=-1)[..., ranks].astype(float)


def by_week(daily: np.ndarray) -> np.ndarray:
    """Axis 1 summed over each whole seven days from the first."""
    weeks = daily.shape[1] // 7
    days = daily[:, : 7 * weeks].reshape(len(daily), weeks, 7, *daily.shape[2:])
    return np.asarray(days.sum(axis=2, dtype=daily.dtype))


class PercentileReader:
    """Takes each site's paths in turn, and holds only the sums of its unfinished parents.

    `found` is (nodes, columns, percentiles), once every site has been added.
    """

    def __init__(
        self, hierarchy: Hierarchy, columns: int, wanted: tuple[float, ...] = PERCENTILES
    ) -> None:
        self._hierarchy, self._wanted = hierarchy, wanted
        self._sums: dict[int, Ints] = {}
        self.found = np.empty((len(hierarchy.nodes), columns, len(wanted)))

    def add(self, site: int, paths: Ints) -> None:
        """`paths` is (the site's series, columns, paths)."""
        tree = self._hierarchy
        rows = tree.series_of(site)
        if tree.category:
            self.found[tree.series_rows][rows] = percentiles(paths, self._wanted)
        total = paths.sum(axis=0, dtype=np.int32)
        for row in tree.ancestors[: len(tree.levels) + 1]:
            node = row[rows.start]
            self._sums[node] = self._sums.get(node, 0) + total
            if rows.stop == len(row) or row[rows.stop] != node:
                self.found[node] = percentiles(self._sums.pop(node), self._wanted)


@dataclass(frozen=True)
class Ranges:
    """(nodes, times, percentiles). The hours start at the issue time."""

    daily: Floats
    weekly: Floats
    hourly: Floats


class RangeReader:
    """The ranges of a forecast's first `days`, their weeks and its first `hours`, site by site."""

    def __init__(self, forecast: Forecast, days: int, hours: int) -> None:
        self._days, self._hours = days, slice(forecast.start, forecast.start + hours)
        self._reader = PercentileReader(forecast.hierarchy, days + days // 7 + hours)

    def add(self, drawn: SitePaths) -> None:
        daily = drawn.daily[:, : self._days]
        columns = np.hstack([daily, by_week(daily), drawn.hourly[:, self._hours]])
        self._reader.add(drawn.site, columns)

    def ranges(self) -> Ranges:
        edges = np.cumsum([self._days, self._days // 7])
        return Ranges(*np.split(self._reader.found, edges, axis=1))


def read_ranges(forecast: Forecast, days: int, hours: int) -> Ranges:
    reader = RangeReader(forecast, days, hours)
    for drawn in draw(forecast, forecast.days_to(hours)):
        reader.add(drawn)
    return reader.ranges()


def read_spans(
    forecast: Forecast, spans: Sequence[range], wanted: tuple[float, ...] = PERCENTILES
) -> Floats:
    """(nodes, spans, percentiles) of arrivals in spans of hours, counted from the issue time."""
    reader = PercentileReader(forecast.hierarchy, len(spans), wanted)
    for drawn in draw(forecast, forecast.days_to(max(span.stop for span in spans))):
        ahead = drawn.hourly[:, forecast.start :]
        reader.add(drawn.site, np.stack([ahead[:, span].sum(axis=1) for span in spans], axis=1))
    return reader.found
