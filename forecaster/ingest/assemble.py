"""The sources' tables as one record of dense arrays."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, Ints
from forecaster.core.calendar import Calendar, Hours
from forecaster.core.covariates import Covariate
from forecaster.core.health import SILENCE_ARRIVALS
from forecaster.core.hierarchy import fold, sort_key
from forecaster.core.plans import Plans
from forecaster.core.record import Record
from forecaster.errors import InputError
from forecaster.ingest import names
from forecaster.ingest.rows import COVARIATE
from forecaster.ingest.series import Series
from forecaster.settings import Settings, Source


def assemble(
    tables: dict[str, pl.DataFrame], series: Series, plans: Plans, settings: Settings
) -> Record:
    """Where two sources of one unit have rows for a site on the same day, the later listed wins."""
    calendar = Calendar(settings.country, settings.subdivision, settings.timezone)
    tree, first, days = series.tree, series.first, (series.last - series.first).days + 1
    hours = calendar.hours(first, days)
    daily = np.full((len(tree.series), days), np.nan, np.float32)
    hourly = None
    covariates: list[Covariate] = []
    time = hours.times.dtype
    visits = pl.DataFrame(schema={"series": pl.Int64, "arrival": time, "departure": time})

    for source in settings.sources:
        rows = tables[source.name]
        if source.kind == "covariates":
            covariates += _covariates(_with_places(rows, source, series, settings), source, series)
            continue
        rows = _whole_mergers(rows, settings)
        rows = rows.join(
            series.numbering, list(settings.keys), nulls_equal=True, maintain_order="left"
        )
        number, (day, column) = rows["series"].to_numpy(), _place(rows["time"], first, hours)
        covered = np.zeros((len(tree.sites), days), bool)
        covered[tree.site_of[number], day] = True
        covered = covered[tree.site_of]
        counts = rows["count"].to_numpy() if "count" in rows else None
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
            own = rows.select("series", pl.col("time").alias("arrival"), "departure")
            visits = pl.concat([visits.filter(~overruled), own])
        if source.all_covariates:
            site = tree.ancestors[len(tree.levels)][number]
            covariates += _covariates(rows.with_columns(node=site), source, series)
    inactive_after = settings.forecast.inactive_after_days
    return Record(
        tree, calendar, first, daily, hourly, tuple(covariates), visits, plans, inactive_after
    )


def _whole_mergers(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Drop the days before a merger on which one of its sites sent nothing."""
    (site,) = names.identity(settings.levels[-1:], settings)
    day = pl.col("time").dt.date()
    size = pl.sum("count") if "count" in rows else pl.len()
    for merger in settings.mergers:
        is_part = site.is_in([fold(name) for name in merger.sites]) & (day < merger.date)
        sent = (
            rows.filter(is_part)
            .group_by(part=site, day=day)
            .agg(size=size)
            .filter(pl.col("size") > 0)
        )
        grid = sent.select(pl.col("part").unique()).join(
            sent.select(pl.col("day").unique()), how="cross"
        )
        latest = grid.sort("day").join_asof(
            sent.sort("day").with_columns(seen="day"),
            on="day",
            by="part",
            tolerance=timedelta(settings.forecast.inactive_after_days),
            check_sortedness=False,
        )
        silent = latest.filter(pl.col("seen") < pl.col("day"), pl.col("size") > SILENCE_ARRIVALS)
        rows = rows.filter(~(is_part & day.is_in(silent["day"].implode())))
    return rows


def _with_places(
    rows: pl.DataFrame, source: Source, series: Series, settings: Settings
) -> pl.DataFrame:
    """Rows with the `node` that they are about. Places with no arrivals are left out."""
    tree = series.tree
    levels = tuple(level for level in tree.levels if level in source.columns | source.fixed)
    if not levels:
        return rows.with_columns(node=0)
    nodes = [
        (*(sort_key(node)[tree.levels.index(level)] for level in levels), tree.index[node])
        for node in tree.nodes[tree.at(tree.levels.index(levels[-1]) + 1)]
    ]
    places = pl.DataFrame(nodes, [*levels, "node"], orient="row")
    found = rows.with_columns(names.identity(levels, settings)).join(places, levels)
    if found.is_empty():
        raise InputError(
            f"Source {source.name!r} has no {levels[-1]} that has arrivals. Check its names."
        )
    return found


def _covariates(rows: pl.DataFrame, source: Source, series: Series) -> list[Covariate]:
    """Daily means per place."""
    day = (pl.col("time").dt.date() - series.first).dt.total_days()
    found = []
    for name in source.all_covariates:
        known = rows.filter(day >= 0).select("node", day=day, value=COVARIATE + name).drop_nulls()
        means = known.sort("value").group_by("node", "day").mean()
        if len(means):
            nodes, row = np.unique(means["node"], return_inverse=True)
            days = means["day"].to_numpy()
            values = _total(row, days, means["value"].to_numpy(), (len(nodes), days.max() + 1))
            places = tuple(series.tree.nodes[node] for node in nodes)
            found.append(
                Covariate(name, name in source.known_ahead, places, values.astype(np.float32))
            )
    return found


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
