"""A morning's outlook as a row of the issued log, and such a row on today's sites."""

from datetime import timedelta

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats
from forecaster.core.hierarchy import Hierarchy, Node, fold
from forecaster.core.ranges import P10, P90
from forecaster.staffing.outlook import Outlook
from forecaster.store.issued import Issue

SHIFT_DAYS = 15
_SHIFT_COLUMNS = ("date", "shift", "role", "start", "end", "needed", "rostered", "short")


def site_key(site: Node) -> str:
    return "\t".join(map(fold, site))


def issue_of(outlook: Outlook, live: bool) -> Issue:
    forecast, tree = outlook.forecast, outlook.history.hierarchy
    ranges = outlook.ranges.daily[tree.site_rows]
    days = pl.DataFrame(
        {
            "site": np.repeat([site_key(site) for site in tree.sites], outlook.days),
            "time": np.tile(forecast.days.dates[: outlook.days], len(tree.sites)),
            "mean": tree.by_site(forecast.daily[:, : outlook.days]).ravel(),
            "p10": ranges[..., P10].ravel(),
            "p90": ranges[..., P90].ravel(),
        }
    )
    shifts = pl.DataFrame(schema={"site": pl.String})
    if outlook.staffing:
        soon = outlook.staffing.shifts.filter(
            pl.col("date") < forecast.days.first + timedelta(SHIFT_DAYS)
        )
        keys = pl.Series("site", map(site_key, soon.select(tree.levels).iter_rows()), pl.String)
        shifts = soon.select(keys, *_SHIFT_COLUMNS)
    return Issue(forecast.days.first, live, days, shifts)


def by_site(issue: Issue, tree: Hierarchy) -> Floats:
    """(mean, p10, p90; the sites of `tree`, leads), NaN for a site that it did not have."""
    leads = issue.days["time"].n_unique()
    values = issue.days.select("mean", "p10", "p90").to_numpy().reshape(-1, leads, 3)
    values = np.concatenate([values, np.full((1, leads, 3), np.nan)])
    then = {key: row for row, key in enumerate(issue.days["site"].gather_every(leads))}
    return np.moveaxis(values[[then.get(site_key(site), -1) for site in tree.sites]], -1, 0)
