"""The sources' tables as one record of dense arrays."""

from datetime import date

import numpy as np
import polars as pl

from forecaster.core.arrays import Floats, Ints, ratio
from forecaster.core.calendar import Calendar, Hours
from forecaster.core.hierarchy import Hierarchy, Node, sort_key
from forecaster.core.history import Closure
from forecaster.core.record import Record
from forecaster.errors import InputError, suggestion
from forecaster.ingest.rows import COVARIATE
from forecaster.settings import Settings


def assemble(tables: dict[str, pl.DataFrame], settings: Settings) -> Record:
    """Where two sources of one unit have rows for a site on the same day, the later listed wins."""
    calendar = Calendar(settings.country, settings.subdivision, settings.timezone)
    tree, numbering = _hierarchy(list(tables.values()), settings)
    span = pl.concat(
        table.select(first=pl.min("time").dt.date(), last=pl.max("time").dt.date())
        for table in tables.values()
    )
    first, last = span.select(pl.min("first"), pl.max("last")).row(0)
    days = (last - first).days + 1
    hours = calendar.hours(first, days)
    daily = np.full((len(tree.series), days), np.nan, np.float32)
    hourly = None
    covariates: dict[str, Floats] = {}
    visits = pl.DataFrame(
        schema={"series": pl.Int64, "arrival": hours.times.dtype, "departure": hours.times.dtype}
    )

    for source in settings.sources:
        rows = tables[source.name].join(numbering, list(settings.keys), maintain_order="left")
        series, (day, column) = rows["series"].to_numpy(), _place(rows["time"], first, hours)
        covered = np.zeros((len(tree.sites), days), bool)
        covered[tree.site_of[series], day] = True
        covered = covered[tree.site_of]
        counts = rows["count"].to_numpy() if source.count else None
        if source.kind == "daily":
            daily[covered] = _total(series, day, counts, daily.shape)[covered]
        else:
            if hourly is None:
                hourly = np.full((len(tree.series), len(hours)), np.nan, np.float32)
            np.copyto(
                hourly, _total(series, column, counts, hourly.shape), where=covered[:, hours.day]
            )
        if source.kind == "visits":
            overruled = covered[
                visits["series"].to_numpy(), _place(visits["arrival"], first, hours)[0]
            ]
            own = rows.select("series", pl.col("time").alias("arrival"), "departure")
            visits = pl.concat([visits.filter(~overruled), own])
        for name in source.covariates:
            means = _mean(series, day, rows[COVARIATE + name].to_numpy(), daily.shape)
            covariates[name] = np.where(np.isnan(means), covariates.get(name, np.nan), means)

    inactive_after = settings.forecast.inactive_after_days
    closures = _closures(settings, tree)
    return Record(
        tree, calendar, first, daily, hourly, covariates, visits, closures, inactive_after
    )


def find_site(tree: Hierarchy, name: str, where: str) -> Node:
    found = [tree.sites[row] for row in tree.find_sites(name)]
    if len(found) != 1:
        hint = suggestion(name, (tree.label(site) for site in found or tree.sites))
        raise InputError(f"{where}: {name!r} is not one site in the data. {hint}")
    return found[0]


def _hierarchy(tables: list[pl.DataFrame], settings: Settings) -> tuple[Hierarchy, pl.DataFrame]:
    """The tree, with each name in its commonest spelling, and the series of every spelling."""
    keys = list(settings.keys)
    spellings = pl.concat(table.group_by(keys).len() for table in tables).group_by(keys).sum()
    chosen = spellings.select(keys)
    for key in keys:
        uses = spellings.group_by(key).agg(pl.sum("len")).sort("len", key, descending=[True, False])
        best = uses.select(pl.first(key).over(pl.col(key).str.to_lowercase())).to_series()
        chosen = chosen.with_columns(pl.col(key).replace_strict(uses[key], best))
    tree = Hierarchy.of(settings.levels, settings.category, chosen.rows())
    number = {sort_key(path): row for row, path in enumerate(tree.series)}
    series = [number[sort_key(path)] for path in chosen.rows()]
    return tree, spellings.select(*keys, series=pl.Series(series))


def _place(times: pl.Series, first: date, hours: Hours) -> tuple[Ints, Ints]:
    """Each time's day, and its column in an array of its own unit."""
    if times.dtype == pl.Date:
        day = (times.to_numpy() - np.datetime64(first, "D")).astype(int)
        return day, day
    hour = (times.dt.epoch("s").to_numpy() - hours.times.dt.epoch("s")[0]) // 3600
    return hours.day[hour], hour


def _total(series: Ints, column: Ints, values: Floats | None, shape: tuple[int, ...]) -> Floats:
    """The sum of `values` in each cell, or the number of rows; NaN where there is no row."""
    cell, size = series * shape[1] + column, shape[0] * shape[1]
    rows = np.bincount(cell, minlength=size)
    sums = rows if values is None else np.bincount(cell, values, size)
    return np.where(rows > 0, sums, np.nan).reshape(shape)


def _mean(series: Ints, day: Ints, values: Floats, shape: tuple[int, ...]) -> Floats:
    known = np.isfinite(values)
    cells = (series[known], day[known])
    return ratio(_total(*cells, values[known], shape), _total(*cells, None, shape), np.nan)


def _closures(settings: Settings, tree: Hierarchy) -> tuple[Closure, ...]:
    return tuple(
        Closure(find_site(tree, c.site, f"closures #{number}"), c.first, c.last, c.reason)
        for number, c in enumerate(settings.closures, 1)
    )
