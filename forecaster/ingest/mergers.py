"""Sites whose counts are summed under one name."""

from datetime import timedelta

import polars as pl

from forecaster.core.health import SILENCE_ARRIVALS
from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import names
from forecaster.settings import Settings


def whole_days(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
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
