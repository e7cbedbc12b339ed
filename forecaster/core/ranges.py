"""Percentiles of every node, read from the sums of sample paths."""

from dataclasses import dataclass

import numpy as np

from forecaster.core.arrays import Floats, Ints
from forecaster.core.forecast import Forecast, SitePaths
from forecaster.core.hierarchy import Hierarchy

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


@dataclass(frozen=True)
class Ranges:
    """(nodes, times, percentiles)."""

    daily: Floats
    weekly: Floats
    hourly: Floats


class RangeReader:
    """Takes each site's paths in turn, and holds only the sums of its unfinished parents."""

    def __init__(self, hierarchy: Hierarchy, days: int, hours: int) -> None:
        self._hierarchy, self._days, self._hours = hierarchy, days, hours
        self._found = np.empty((len(hierarchy.nodes), days + days // 7 + hours, len(PERCENTILES)))
        self._sums: dict[int, Ints] = {}

    def add(self, drawn: SitePaths) -> None:
        daily = drawn.daily[:, : self._days]
        paths = np.hstack([daily, by_week(daily), drawn.hourly[:, : self._hours]])
        tree = self._hierarchy
        rows = tree.series_of(drawn.site)
        if tree.category:
            self._found[tree.series_rows][rows] = percentiles(paths)
        total = paths.sum(axis=0, dtype=np.int32)
        for row in tree.ancestors[: len(tree.levels) + 1]:
            node = row[rows.start]
            self._sums[node] = self._sums.get(node, 0) + total
            if rows.stop == len(row) or row[rows.stop] != node:
                self._found[node] = percentiles(self._sums.pop(node))

    def ranges(self) -> Ranges:
        return Ranges(*np.split(self._found, np.cumsum([self._days, self._days // 7]), axis=1))


def read_ranges(forecast: Forecast, days: int, hours: int) -> Ranges:
    """The ranges of the first `days` and the first `hours`."""
    reader = RangeReader(forecast.hierarchy, days, hours)
    for drawn in forecast.draw(int(forecast.hours.day[hours - 1]) + 1 if hours else 0):
        reader.add(drawn)
    return reader.ranges()
