"""Sites whose counts are summed under one name."""

from datetime import timedelta

import polars as pl

from forecaster.core.health import SILENCE_ARRIVALS
from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import names
from forecaster.settings import Settings
from forecaster.settings.sources import Source


def whole_days(
    tables: dict[str, pl.DataFrame], sources: list[Source], settings: Settings
) -> dict[str, pl.DataFrame]:
    """These sources' rows, without the days before a merger that lack one of its sites."""
    (site,) = names.identity(settings.levels[-1:], settings)
    day = pl.col("time").dt.date()
    tables = {source.name: tables[source.name] for source in sources}
    for merger in settings.mergers:
        is_part = site.is_in([fold(name) for name in merger.sites]) & (day < merger.date)
        sent = pl.concat(
            rows.filter(is_part)
            .group_by(part=site, day=day)
            .agg(size=(pl.sum("count") if "count" in rows else pl.len()).cast(pl.Int64))
            .with_columns(daily=rows["time"].dtype == pl.Date)
            for rows in tables.values()
        ).filter(pl.col("size") > 0)
        for name, rows in tables.items():
            silent = _silent_days(sent, rows["time"].dtype == pl.Date, settings)
            tables[name] = rows.filter(~(is_part & day.is_in(silent.implode())))
    return tables


def _silent_days(sent: pl.DataFrame, daily: bool, settings: Settings) -> pl.Series:
    """Those on which a site that was lately busy has nothing in this unit."""
    grid = sent.select(pl.col("part").unique()).join(
        sent.select(pl.col("day").unique()), how="cross"
    )
    absent = grid.join(sent.filter(daily=daily), ["part", "day"], "anti")
    latest = absent.sort("day").join_asof(
        sent.sort("day"),
        on="day",
        by="part",
        tolerance=timedelta(settings.forecast.inactive_after_days),
        check_sortedness=False,
    )
    return latest.filter(pl.col("size") > SILENCE_ARRIVALS)["day"]


def merged_names(sites: pl.Series, settings: Settings) -> pl.Series:
    present = {fold(name): name for name in sites.unique()}
    into = {}
    for number, merger in enumerate(settings.mergers, 1):
        for name in merger.sites:
            if fold(name) not in present:
                hint = suggestion(name, present.values())
                raise InputError(f"mergers #{number}: {name!r} is not a site in the data. {hint}")
            into[fold(name)] = " ".join(merger.into.split())
    return sites.str.to_lowercase().replace_strict(into, default=sites, return_dtype=pl.String)
