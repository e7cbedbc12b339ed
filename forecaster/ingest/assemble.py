"""The sources' tables as one record of dense arrays."""

from datetime import date

import numpy as np
import polars as pl

from forecaster.core.arrays import Bools, Floats, Ints
from forecaster.core.calendar import Calendar, Hours
from forecaster.core.covariates import Covariate
from forecaster.core.health import UNREADABLE
from forecaster.core.hierarchy import Hierarchy
from forecaster.core.plans import Plans
from forecaster.core.record import Record
from forecaster.ingest import mergers, names
from forecaster.ingest.covariates import daily_means, with_places
from forecaster.ingest.series import Series
from forecaster.settings import Settings


def assemble(
    tables: dict[str, pl.DataFrame], series: Series, plans: Plans, settings: Settings
) -> Record:
    """Where two sources of one unit have rows for a site on the same day, the later listed wins."""
    calendar = Calendar(settings.country, settings.subdivision, settings.timezone)
    tree, first, days = series.tree, series.first, (series.last - series.first).days + 1
    hours = calendar.hours(first, days)
    daily = np.full((len(tree.series), days), np.nan, np.float32)
    hourly = None
    filled = {unit: np.zeros(len(tree.series), bool) for unit in ("daily", "hourly")}
    covariates: list[Covariate] = []
    time = hours.times.dtype
    visits = pl.DataFrame(schema={"series": pl.Int64, "arrival": time, "departure": time})

    for source in settings.sources:
        rows = tables[source.name]
        if source.kind == "covariates":
            covariates += daily_means(with_places(rows, source, series, settings), source, series)
            continue
        rows = mergers.whole_days(rows, settings)
        numbering = series.numbering.cast(dict.fromkeys(settings.keys, pl.Categorical))
        numbered = rows.lazy().join(
            numbering.lazy(), list(settings.keys), nulls_equal=True, maintain_order="left"
        )
        rows = numbered.drop(*settings.keys, "file", "digest").collect(engine="streaming")
        number, (day, column) = rows["series"].to_numpy(), _place(rows["time"], first, hours)
        covered = np.zeros((len(tree.series), days), bool)
        covered[number, day] = True
        covered = tree.by_site(covered.astype(np.float32)) > 0
        own = np.bincount(number, minlength=len(tree.series)) > 0
        earlier = filled["daily" if source.kind == "daily" else "hourly"]
        covered = covered[tree.site_of] & _overruled(tree, earlier, own)[:, None]
        earlier |= own
        counts = (
            rows["count"].cast(pl.Float64).fill_null(UNREADABLE).to_numpy()
            if "count" in rows
            else None
        )
        if source.kind == "daily":
            daily[covered] = _total(number, day, counts, daily.shape)[covered]
        else:
            if hourly is None:
                hourly = np.full((len(tree.series), len(hours)), np.nan, np.float32)
            np.copyto(
                hourly, _total(number, column, counts, hourly.shape), where=covered[:, hours.day]
            )
        if source.kind == "visits":
            overruled = covered[
                visits["series"].to_numpy(), _place(visits["arrival"], first, hours)[0]
            ]
            log = rows.select("series", pl.col("time").alias("arrival"), "departure")
            visits = pl.concat([visits.filter(~overruled), log])
        if source.all_covariates:
            site = tree.ancestors[len(tree.levels)][number]
            covariates += daily_means(rows.with_columns(node=site), source, series)
    inactive_after = settings.forecast.inactive_after_days
    return Record(
        tree, calendar, first, daily, hourly, tuple(covariates), visits, plans, inactive_after
    )


def _overruled(tree: Hierarchy, earlier: Bools, own: Bools) -> Bools:
    """The series that a source speaks for: all of a site's, unless it adds other categories."""
    named = np.array([path[-1] != names.UNKNOWN for path in tree.series])
    theirs, ours, both = tree.by_site(
        np.stack([earlier, own, earlier & own], 1) * named[:, None] * 1.0
    ).T
    adds = (theirs > 0) & (ours > 0) & (both == 0)
    return np.asarray(own | ~adds[tree.site_of])


def _place(times: pl.Series, first: date, hours: Hours) -> tuple[Ints, Ints]:
    """Each time's day, and its column in an array of its own unit."""
    if times.dtype == pl.Date:
        day = (times.to_numpy() - np.datetime64(first, "D")).astype(int)
        return day, day
    hour = (times.dt.epoch("s").to_numpy() - hours.times.dt.epoch("s")[0]) // 3600
    return hours.day[hour], hour


def _total(row: Ints, column: Ints, values: Floats | None, shape: tuple[int, ...]) -> Floats:
    """The sum of `values` in each cell, or the number of rows; NaN where there is no row."""
    cell, size = row * shape[1] + column, shape[0] * shape[1]
    rows = np.bincount(cell, minlength=size)
    sums = rows if values is None else np.bincount(cell, values, size)
    return np.where(rows > 0, sums, np.nan).reshape(shape)
