"""What a newer export replaces, and how much that changes."""

import polars as pl

from forecaster.ingest import names, repeats
from forecaster.ingest.set_aside import FileReport
from forecaster.settings import Settings, Source

# A day with less than this share of the file's usual rows holds strays, such as late entries.
COVERED_SHARE = 1 / 3
# Days without rows between covered days are covered too, up to this many together.
LONGEST_GAP_DAYS = 7


def merge(
    stored: pl.DataFrame | None,
    new: pl.DataFrame,
    source: Source,
    settings: Settings,
    report: FileReport,
) -> pl.DataFrame:
    """`new` replaces the period that it covers, for its sites and for rows from the same file.

    Outside that period, a row replaces only one with its id, or its time and series.
    """
    if stored is None:
        report.changes["added"] = len(new)
        return new
    stored, new = (
        pl.concat([a, b.clear()], how="diagonal") for a, b in ((stored, new), (new, stored))
    )
    time = pl.col("time")
    first, last = (pl.lit(new.select(end).to_series()) for end in (time.min(), time.max()))
    within = time.is_between(first, last)
    has_ids = bool(source.id) and "id" in new.columns
    # Rows from the same content were read under other settings, and may have landed anywhere.
    reread = pl.col("digest") == new["digest"][0]
    near = (
        within
        | reread
        | (pl.col("id").is_in(new["id"].drop_nulls().implode()) if has_ids else False)
    )
    is_near = stored.select(near.fill_null(False)).to_series()
    old, fresh = (_with_keys(rows, has_ids, settings) for rows in (stored.filter(is_near), new))

    pairs = old.join(fresh, ["\tkey", "\tcopy"], suffix="\tnew")
    if has_ids:
        repeats.check_ids(pairs["time"] - pairs["time\tnew"], len(new), report.file)
    covered = within & time.dt.date().is_in(_covered_days(new).implode())
    same_origin = pl.col("\tsite").is_in(fresh["\tsite"].unique().implode()) | (
        pl.col("file") == report.file
    )
    unmatched = old.join(fresh, ["\tkey", "\tcopy"], "anti")
    kept = unmatched.filter(~(covered & same_origin | reread))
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


def _with_keys(rows: pl.DataFrame, has_ids: bool, settings: Settings) -> pl.DataFrame:
    """Rows match by key. Identical visits without ids pair off by their copy number."""
    site = pl.struct(names.identity(settings.levels, settings)).hash()
    key = pl.struct("time", *names.identity(settings.keys, settings)).hash()
    if has_ids:
        by_id = pl.struct("id", *names.identity(settings.levels[-1:], settings)).hash()
        key = pl.when(pl.col("id").is_not_null()).then(by_id).otherwise(key)
    keyed = rows.with_columns(site.alias("\tsite"), key.alias("\tkey"))
    return keyed.with_columns(pl.int_range(pl.len()).over("\tkey").alias("\tcopy"))


def _covered_days(rows: pl.DataFrame) -> pl.Series:
    per_day = rows.group_by(day=pl.col("time").dt.date()).len().sort("day")
    size = pl.col("len").cast(pl.Int64)
    per_day = per_day.filter(size >= COVERED_SHARE * (size**2).sum() / size.sum())
    day, following = pl.col("day"), pl.col("day").shift(-1)
    near = following - day <= pl.duration(days=LONGEST_GAP_DAYS + 1)
    through = pl.when(near).then(following).otherwise(day)
    return per_day.select(pl.date_ranges(day, through).explode()).to_series()
