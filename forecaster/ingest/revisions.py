"""What a newer export replaces."""

import polars as pl

from forecaster.ingest.rows import folded
from forecaster.settings import Kind, Settings

# A day with less than this share of the file's usual rows holds strays, such as late entries.
COVERED_SHARE = 1 / 3
# Days without rows between covered days are covered too, up to this many together.
LONGEST_GAP_DAYS = 7


def merge(
    stored: pl.DataFrame | None, new: pl.DataFrame, kind: Kind, settings: Settings
) -> pl.DataFrame:
    """`new` replaces the period that it covers, for its sites and for rows from the same file.

    Outside that period a stray row replaces only a row with the same time and series.
    """
    if stored is None:
        return new
    sites = [folded(level) for level in settings.levels]
    time = pl.col("time")
    in_period = time.dt.date().is_in(_covered_days(new, kind).implode()) & time.is_between(
        pl.lit(new["time"].min(), new["time"].dtype), pl.lit(new["time"].max(), new["time"].dtype)
    )
    same_site = pl.struct(sites).is_in(new.select(pl.struct(sites).unique()).to_series().implode())
    kept = stored.filter(~(in_period & (same_site | (pl.col("file") == new["file"][0]))))
    identity = [time, *(folded(key) for key in settings.keys)]
    kept = kept.join(
        new.select(identity), left_on=identity, right_on=["time", *settings.keys], how="anti"
    )
    return pl.concat([kept, new], how="diagonal")


def _covered_days(rows: pl.DataFrame, kind: Kind) -> pl.Series:
    per_day = rows.group_by(day=pl.col("time").dt.date()).len().sort("day")
    if kind != "daily":
        size = pl.col("len").cast(pl.Int64)
        per_day = per_day.filter(size >= COVERED_SHARE * (size**2).sum() / size.sum())
    day, following = pl.col("day"), pl.col("day").shift(-1)
    near = following - day <= pl.duration(days=LONGEST_GAP_DAYS + 1)
    through = pl.when(near).then(following).otherwise(day)
    return per_day.select(pl.date_ranges(day, through).explode()).to_series()
