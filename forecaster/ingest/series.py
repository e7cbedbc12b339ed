"""Which series each row belongs to, after aliases, mergers and the sites table."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from forecaster.core.hierarchy import Hierarchy, fold, sort_key
from forecaster.errors import InputError
from forecaster.ingest import limits, mergers, names
from forecaster.ingest.plans import SiteRow
from forecaster.settings import Settings

# One name under two parents for this long, side by side, is two sites.
NAMESAKE_DAYS = 28


@dataclass(frozen=True)
class Series:
    """`numbering` has each spelling of the keys that occurs, and the `series` that it means.

    Its `part` is the site's position; the sites that a merger joins have numbers after those.
    """

    tree: Hierarchy
    numbering: pl.DataFrame
    first: date
    last: date
    parts: int

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1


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
    by_source = pl.collect_all(
        (
            part.with_columns(pl.col(keys).cast(pl.String), pl.col("first", "last").dt.date())
            for part in grouped
        ),
        engine="streaming",
    )
    for spellings in by_source:
        _check_no_namesake_moves(spellings, sites, settings)
    spellings = (
        pl.concat(by_source).group_by(keys).agg(pl.sum("len"), pl.min("first"), pl.max("last"))
    )
    fix = "Check that the levels and the category are the right columns."
    limits.check(len(spellings), limits.SERIES, "series", "The data", fix)

    named = spellings.with_columns(names.standard(key, settings) for key in keys)
    unmerged = named[site].str.to_lowercase()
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
    series = np.array([number[sort_key(path)] for path in paths])
    joined = dict.fromkeys(fold(name) for merger in settings.mergers for name in merger.sites)
    parts = {name: len(tree.sites) + position for position, name in enumerate(joined)}
    part = [parts.get(*pair) for pair in zip(unmerged, tree.site_of[series].tolist(), strict=True)]
    numbering = spellings.select(
        *keys, series=pl.Series(series), part=pl.Series(part, dtype=pl.Int32)
    )
    first, last = spellings.select(pl.min("first"), pl.max("last")).row(0)
    days = (last - first).days + 1
    limits.check(days / 365.25, limits.SPAN_YEARS, "years", "The data", "Export fewer years.")
    times = days * (24 if any(table["time"].dtype != pl.Date for table in tables) else 1)
    limits.check(
        len(tree.series) * times, limits.SERIES_TIMES, "counts (series by times)", "The data", fix
    )
    return Series(tree, numbering, first, last, len(tree.sites) + len(parts))


def _check_no_namesake_moves(
    spellings: pl.DataFrame, sites: dict[str, SiteRow], settings: Settings
) -> None:
    """The sites table goes by name, so it would put two Generals in one place, and sum them."""
    site, levels = settings.levels[-1], settings.levels
    placed = [name for name, row in sites.items() if row.parents]
    lives = (
        spellings.group_by(names.identity(levels, settings))
        .agg(pl.sum("len"), pl.min("first"), pl.max("last"))
        .filter(pl.col(site).is_in(placed), pl.col("len") >= NAMESAKE_DAYS)
        .filter(True, *(pl.col(level) != "" for level in levels))
        .sort("first")
    )
    together = pl.min_horizontal("last", pl.col("last").cum_max().shift().over(site)) - pl.col(
        "first"
    )
    is_second = ~pl.col(site).is_first_distinct()
    if len(twins := lives.filter(is_second, together.dt.total_days() >= NAMESAKE_DAYS)):
        raise InputError(
            f"{sites[twins[site][0]].where}: the data has this name under more than one"
            f" {levels[-2]} at once, and this row would sum them. If they are two sites, leave its"
            f" {levels[-2]} blank. If they are one, join the {levels[-2]}'s names in `aliases`."
        )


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
