"""Which series each row belongs to, after aliases, mergers and the sites table."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from forecaster.core.hierarchy import Hierarchy, sort_key
from forecaster.errors import InputError
from forecaster.ingest import limits, mergers, names
from forecaster.ingest.plans import SiteRow
from forecaster.settings import Settings


@dataclass(frozen=True)
class Series:
    """`numbering` has each spelling of the keys that occurs, and the `series` that it means."""

    tree: Hierarchy
    numbering: pl.DataFrame
    first: date
    last: date


def find_series(
    tables: list[pl.DataFrame], sites: dict[str, SiteRow], settings: Settings
) -> Series:
    keys, site = list(settings.keys), settings.levels[-1]
    grouped = (
        table.lazy()
        .group_by(keys)
        .agg(pl.len(), pl.min("time").alias("first"), pl.max("time").alias("last"))
        for table in tables
    )
    spellings = pl.concat(
        part.with_columns(pl.col(keys).cast(pl.String), pl.col("first", "last").dt.date())
        for part in grouped
    ).collect(engine="streaming")
    spellings = spellings.group_by(keys).agg(pl.sum("len"), pl.min("first"), pl.max("last"))
    fix = "Check that the levels and the category are the right columns."
    limits.check(len(spellings), limits.SERIES, "series", "The data", fix)

    named = spellings.with_columns(names.standard(key, settings) for key in keys)
    named = named.with_columns(mergers.merged_names(named[site], settings))
    for level in settings.levels[:-1]:
        given = {name: row.parents[level] for name, row in sites.items() if level in row.parents}
        own = pl.col(level)
        lower = pl.col(site).str.to_lowercase()
        named = named.with_columns(
            lower.replace_strict(given, default=own, return_dtype=pl.String).alias(level)
        )
        # A source without this level takes it from the others.
        named = named.with_columns(
            own.fill_null(pl.when(own.drop_nulls().n_unique() == 1).then(own.max()).over(lower))
        )
        if len(orphans := named.filter(own.is_null())):
            raise InputError(
                f"{orphans[site].min()!r} has no {level}. Give it one in the sites table"
                " (`sites` in the settings), or under the source's `columns` or `fixed`."
            )
    for key in keys:
        uses = named.group_by(key).agg(pl.sum("len")).sort("len", key, descending=[True, False])
        commonest = uses.select(pl.first(key).over(pl.col(key).str.to_lowercase())).to_series()
        named = named.with_columns(pl.col(key).replace_strict(uses[key], commonest))
    _check_no_site_moved(named, settings)

    paths = named.select(keys).rows()
    tree = Hierarchy.of(settings.levels, settings.category, paths)
    number = {sort_key(path): row for row, path in enumerate(tree.series)}
    numbering = spellings.select(
        *keys, series=pl.Series([number[sort_key(path)] for path in paths])
    )
    first, last = spellings.select(pl.min("first"), pl.max("last")).row(0)
    days = (last - first).days + 1
    limits.check(days / 365.25, limits.SPAN_YEARS, "years", "The data", "Export fewer years.")
    times = days * (24 if any(table["time"].dtype != pl.Date for table in tables) else 1)
    limits.check(
        len(tree.series) * times, limits.SERIES_TIMES, "counts (series by times)", "The data", fix
    )
    return Series(tree, numbering, first, last)


def _check_no_site_moved(named: pl.DataFrame, settings: Settings) -> None:
    """Two regions may each have a General. If one stops as the other starts, it may have moved."""
    site = settings.levels[-1]
    lives = (
        named.group_by(settings.levels)
        .agg(pl.min("first"), pl.max("last"))
        .sort("first", *settings.levels)
    )
    moved = lives.filter(pl.col("first") > pl.col("last").shift().over(site))
    if len(moved):
        raise InputError(
            f"{moved[site][0]!r} is under one {settings.levels[-2]} before {moved['first'][0]} and"
            " under another from then. If it moved, give its place in the sites table (`sites` in"
            " the settings). If these are two sites, give them different names."
        )
