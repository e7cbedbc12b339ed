"""The patients who really were present at half past each hour, from visit logs."""

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, ratio
from forecaster.core.history import History
from forecaster.staffing.stays import MAX_STAY_HOURS

# After a gap in a log, those who came during it are missed for about this long.
SETTLING_HOURS = 12
MIN_RECORDED_SHARE = 0.5


def census(history: History, first: int = 0) -> Floats:
    """(series, the history's hours from `first`), NaN where it is not known.

    Visits without a believable departure are taken to have stayed as the others did.
    """
    tree, hours = history.hierarchy, len(history.hours) - first
    start, now = history.hours.times[first], history.calendar.midnight(history.issue)

    def since_start(time: pl.Expr) -> pl.Expr:
        return (time - pl.lit(start, history.hours.times.dtype)).dt.total_seconds() / 3600

    came, left = since_start(pl.col("arrival")), since_start(pl.col("departure").fill_null(now))
    visits = history.visits.filter(came >= -MAX_STAY_HOURS, came < hours).select(
        "series",
        first=(came - 0.5).ceil().clip(0, hours).cast(pl.Int64),
        end=(left - 0.5).ceil().clip(0, hours).cast(pl.Int64),
        usable=(left - came).is_between(0, MAX_STAY_HOURS),
        finished=pl.col("departure").is_not_null(),
    )
    usable = visits.filter("usable")
    size, series = len(tree.series) * (hours + 1), usable["series"].to_numpy()
    came_in, went_out = (
        np.bincount(series * (hours + 1) + usable[edge].to_numpy(), minlength=size)
        for edge in ("first", "end")
    )
    present = np.cumsum((came_in - went_out).reshape(-1, hours + 1), axis=1)[:, :-1]

    counted, finished, every = (
        np.bincount(tree.site_of[v["series"].to_numpy()], minlength=len(tree.sites)).astype(float)
        for v in (usable, usable.filter("finished"), visits)
    )
    scale = np.where(finished > MIN_RECORDED_SHARE * every, ratio(every, counted), np.nan)
    return np.where(_logged(history, visits, first), present * scale[tree.site_of, None], np.nan)


def _logged(history: History, visits: pl.DataFrame, first: int) -> np.ndarray:
    """(series, hours) that were observed for a while, within the time that the log spans."""
    tree = history.hierarchy
    gaps = np.isnan(history.actual_hours[:, first:]).astype(int)
    gaps[:, 0] |= first == 0
    start, end = np.full(len(tree.sites), gaps.shape[1]), np.zeros(len(tree.sites), int)
    site = tree.site_of[visits["series"].to_numpy()]
    np.minimum.at(start, site, visits["first"].to_numpy())
    np.maximum.at(end, site, visits["first"].to_numpy() + SETTLING_HOURS)
    hour = np.arange(gaps.shape[1])
    gaps |= ((hour < start[:, None]) | (hour > end[:, None]))[tree.site_of]
    so_far = np.pad(np.cumsum(gaps, axis=1), [(0, 0), (SETTLING_HOURS, 0)])
    return np.asarray(so_far[:, SETTLING_HOURS:] == so_far[:, :-SETTLING_HOURS])
