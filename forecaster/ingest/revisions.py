"""What a newer export replaces, and how much that changes. docs/data.md has the rules."""

import polars as pl

from forecaster.ingest import names, repeats
from forecaster.ingest.set_aside import FEW_ROWS, FileReport
from forecaster.settings import Settings
from forecaster.settings.sources import Source

# A site's day is covered when the export has this share of the rows stored for it, and repeats
# this share of their times. Other rows are additions, such as late entries.
COVERED_SHARE = 1 / 3
REPEATED_SHARE = 1 / 2
# The days between covered ones are covered too, if this share of the span is.
DENSE_SHARE = 0.8
# A category with this share of a site's arrivals, which the export never names, is not its subject.
OTHER_CATEGORY_SHARE = 0.1
# A file counts whole hours if it has this many times, all equally far past the hour.
WHOLE_HOURS = 8
# Working columns. No column of a stored table starts with a tab.
SITE, SERIES, DAY, KEY, COPY = "\tsite", "\tseries", "\tday", "\tkey", "\tcopy"


def merge(
    stored: pl.DataFrame | None,
    new: pl.DataFrame,
    source: Source,
    settings: Settings,
    report: FileReport,
) -> pl.DataFrame:
    """Rows of `new` replace those with their id, or their time and series.

    The other stored rows stay, unless the export covers them and so shows that they were removed.
    """
    if stored is None:
        report.changes["added"] = len(new)
        return new
    stored, new = (
        pl.concat([a, b.clear()], how="diagonal") for a, b in ((stored, new), (new, stored))
    )
    time = pl.col("time")
    first, last = (pl.lit(new.select(end).to_series()) for end in (time.min(), time.max()))
    has_ids = bool(source.id) and "id" in new.columns
    # Rows from the same content were read under other settings, and may have landed anywhere.
    reread = pl.col("digest") == new["digest"][0]
    same_file = pl.col("file") == report.file
    near = time.is_between(first - pl.duration(days=1), last + pl.duration(days=1))
    near = near & _at_sites_of(new, stored, same_file, settings) | reread
    if has_ids:
        near |= pl.col("id").is_in(new["id"].drop_nulls().implode())
    is_near = stored.select(near.fill_null(False)).to_series()
    old, fresh = (_with_keys(rows, has_ids, settings) for rows in (stored.filter(is_near), new))

    pairs = old.join(fresh, [KEY, COPY], suffix="\tnew")
    if has_ids:
        repeats.check_ids(pairs["time"] - pairs["time\tnew"], len(new), report.file)
    within = time.is_between(first, last)
    covered = within & _covered(old, fresh, within, same_file)
    if source.kind == "hourly":
        covered |= _in_same_hours(fresh)
    unmatched = old.with_columns(gone=covered | reread).join(fresh, [KEY, COPY], "anti")
    kept = unmatched.filter(~pl.col("gone"))
    values = [column for column in new.columns if column not in ("file", "digest")]
    differs = pl.any_horizontal(pl.col(c).ne_missing(pl.col(f"{c}\tnew")) for c in values)
    report.changes |= {
        "added": len(new) - len(pairs),
        "changed": len(pairs.filter(differs)),
        "removed": len(unmatched) - len(kept),
    }
    return pl.concat(
        [stored.filter(~is_near), kept.select(stored.columns), new.select(stored.columns)]
    )


def _at_sites_of(
    new: pl.DataFrame, stored: pl.DataFrame, same_file: pl.Expr, settings: Settings
) -> pl.Expr:
    """Over `stored`: at a site that the file has or had. Others' rows need not be matched."""
    (name,) = names.identity(settings.levels[-1:], settings)
    site = pl.col(settings.levels[-1])
    own = pl.concat([new.select(site.unique()), stored.select(site.filter(same_file).unique())])
    theirs = own.select(name).to_series().implode()
    spellings = stored.select(site.unique()).filter(name.is_in(theirs)).to_series()
    return site.is_in(spellings.implode(), nulls_equal=True)


def _in_same_hours(new: pl.DataFrame) -> pl.Expr:
    """Over the stored rows: in an hour that `new` has, where either counts whole hours."""
    time = pl.col("time")
    past_the_hour = pl.duration(minutes=time.dt.minute(), seconds=time.dt.second())
    is_whole = (past_the_hour.n_unique() == 1) & (time.n_unique() >= WHOLE_HOURS)
    hour = pl.struct(SERIES, time - past_the_hour)
    in_new = hour.is_in(new.select(hour).to_series().implode())
    return in_new & (is_whole.over("file") | bool(new.select(is_whole).item()))


def _with_keys(rows: pl.DataFrame, has_ids: bool, settings: Settings) -> pl.DataFrame:
    """Rows match by key. Identical visits without ids pair off by their copy number."""
    series = names.identity(settings.keys, settings)
    key = pl.struct("time", *series).hash()
    if has_ids:
        key = (
            pl.when(pl.col("id").is_not_null()).then(repeats.visit(settings).hash()).otherwise(key)
        )
    keyed = rows.with_columns(
        pl.struct(names.identity(settings.levels, settings)).hash().alias(SITE),
        pl.struct(series).hash().alias(SERIES),
        pl.col("time").dt.date().alias(DAY),
        key.alias(KEY),
    )
    is_unique = keyed[KEY].n_unique() == len(keyed)
    copy = pl.lit(0, pl.Int64) if is_unique else pl.int_range(pl.len()).over(KEY)
    return keyed.with_columns(copy.alias(COPY))


def _covered(old: pl.DataFrame, new: pl.DataFrame, within: pl.Expr, same_file: pl.Expr) -> pl.Expr:
    """Over `old`: whether the export would have had the row, were it still true."""
    minute = pl.struct(SITE, pl.col("time").dt.epoch("s") // 60)
    repeated = minute.is_in(new.select(minute).to_series().implode())
    was = (
        old.with_columns(repeated=repeated)
        .group_by(SITE, DAY)
        .agg(
            was=pl.len(),
            repeated=pl.col("repeated").filter(within).mean(),
            same_file=same_file.any(),
        )
    )
    sizes = new.group_by(SITE, DAY).len().join(was, [SITE, DAY], "left")
    share = pl.col("len") / pl.col("was")
    days = sizes.filter(
        share.is_null()
        | (share >= COVERED_SHARE) & (pl.col("repeated") >= REPEATED_SHARE)
        | (share >= DENSE_SHARE) & pl.col("same_file")
    )
    spans = (
        days.filter(share.is_not_null())
        .group_by(SITE)
        .agg(pl.date_ranges(pl.min(DAY), pl.max(DAY)).explode().alias(DAY), covered=pl.len())
    )
    dense = spans.filter(pl.col("covered") >= DENSE_SHARE * pl.col(DAY).list.len()).explode(DAY)
    site_day = pl.struct(SITE, DAY)
    covered_days = pl.concat(part.select(site_day) for part in (days, dense)).to_series()

    def in_new(column: str) -> pl.Expr:
        return pl.col(column).is_in(new[column].unique().implode())

    size = pl.col("count").fill_null(0) if "count" in old else pl.col(KEY).is_not_null()
    is_major = size.sum().over(SERIES) >= OTHER_CATEGORY_SHARE * size.sum().over(SITE)
    several = new.filter(pl.col(SERIES).n_unique().over(SITE) > 1)[SITE].unique()
    recoded = pl.col(SITE).is_in(several.implode()) & ~in_new(SERIES).any().over(SITE)
    other_category = ~in_new(SERIES) & is_major & ~same_file & ~recoded
    # A site that a file no longer has keeps its rows, as its feed may have failed; but not if it
    # was a slip, or another name has come in its place.
    renamed = not new[SITE].unique().is_in(old[SITE].unique().implode()).all()
    dropped = (
        same_file
        & ~in_new(SITE)
        & ((pl.len().over(SITE) <= FEW_ROWS) & (len(sizes) > 20 * FEW_ROWS) | renamed)
    )
    return site_day.is_in(covered_days.implode()) & ~other_category | dropped
