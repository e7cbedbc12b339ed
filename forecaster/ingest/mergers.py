"""Sites whose counts are summed under one name."""

from datetime import timedelta

import polars as pl

from forecaster.core.health import SILENCE_ARRIVALS
from forecaster.core.hierarchy import fold
from forecaster.errors import InputError, suggestion
from forecaster.ingest import names
from forecaster.settings import Settings


def whole_days(tables: dict[str, pl.DataFrame], settings: Settings) -> dict[str, pl.DataFrame]:
    """Each source's rows, without the days before a merger that lack one of its sites."""
    (site,) = names.identity(settings.levels[-1:], settings)
    day = pl.col("time").dt.date()
    for number, merger in enumerate(settings.mergers, 1):
        is_part = site.is_in([fold(name) for name in merger.sites]) & (day < merger.date)
        own = {name: rows.filter(is_part) for name, rows in tables.items()}
        sent = pl.concat(
            rows.group_by(part=site, day=day)
            .agg(size=(pl.sum("count") if "count" in rows else pl.len()).cast(pl.Int64))
            .with_columns(source=pl.lit(name), daily=rows["time"].dtype == pl.Date)
            for name, rows in own.items()
        ).filter(pl.col("size") > 0)
        in_one_unit = sent.group_by("daily").agg(pl.n_unique("part"))["part"]
        if max(in_one_unit, default=0) < sent["part"].n_unique():
            raise InputError(
                f"mergers #{number}: one site has daily counts alone, and another hours alone, so"
                " they cannot be summed. Add a source with daily counts of the second."
            )
        peers = _sharing_categories(own, settings)
        silent = {
            daily: pl.concat(
                _silent_days(sent, group, daily, settings) for group in peers
            ).implode()
            for daily in (True, False)
        }
        tables = {
            name: rows.filter(~(is_part & day.is_in(silent[rows["time"].dtype == pl.Date])))
            for name, rows in tables.items()
        }
    return tables


def _sharing_categories(tables: dict[str, pl.DataFrame], settings: Settings) -> set[frozenset[str]]:
    """For each source, those that can stand in for it. One without categories has them all."""
    found: dict[str, set[str]] = {name: set() for name in tables}
    if settings.category:
        for name, rows in tables.items():
            categories = rows.select(pl.col(settings.category).unique())
            named = categories.select(names.identity((settings.category,), settings)).to_series()
            found[name] = set(named) - {names.UNKNOWN}
    return {
        frozenset(name for name, theirs in found.items() if ours & theirs or not (ours and theirs))
        for ours in found.values()
    }


def _silent_days(
    sent: pl.DataFrame, sources: frozenset[str], daily: bool, settings: Settings
) -> pl.Series:
    """Those on which a site that was lately busy in these sources has nothing in this unit."""
    days, sent = sent.select(pl.col("day").unique()), sent.filter(pl.col("source").is_in(sources))
    grid = sent.select(pl.col("part").unique()).join(days, how="cross")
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
