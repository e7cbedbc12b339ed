"""Dates and times as people and systems write them."""

import polars as pl

from forecaster.errors import InputError
from forecaster.settings import DateOrder

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = (
    r"(?:[t ,]+(?<hour>\d{1,2})(?:[:h.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?<half>[ap])?(?:\.?m\.?)?"
    r" ?(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = r"(?<{}>\d{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?"
_STAMP = f"^{_WEEKDAY}" + "[-/., ]+".join(_PART.format(part) for part in "abc") + f"{_CLOCK}$"
# Layouts that are read directly, by the length of the text.
_PLAIN = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
# Each order needs this share of the rows that prove one, or the other's rows are merely misprints.
_RIVAL_SHARE = 0.02


def parse(text: pl.Series, order: DateOrder | None, where: str) -> pl.DataFrame:
    """Columns `wall` (the time as written, null if unreadable) and `offset` (minutes, or null)."""
    sample = text.drop_nulls().head(1).to_list()
    if sample and (layout := _PLAIN.get(len(sample[0]))) and sample[0][:4].isdigit():
        wall = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        wall = pl.select(pl.when(wall.dt.year() >= 1000).then(wall)).to_series()
        if wall.null_count() == text.null_count():
            return pl.DataFrame({"wall": wall}).with_columns(offset=pl.lit(None, pl.Int64))
    distinct = text.drop_nulls().unique().rename("text")
    parsed = _parse_distinct(distinct, order, where).with_columns(distinct)
    return text.to_frame("text").join(parsed, "text", "left", maintain_order="left").drop("text")


def instants(parsed: pl.DataFrame, zone: str) -> pl.Series:
    """Times in `zone`. A repeated local time is its first pass; a skipped one moves an hour on."""

    def local(wall: pl.Expr) -> pl.Expr:
        return wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    wall = pl.col("wall")
    utc = (wall - pl.duration(minutes="offset")).dt.replace_time_zone("UTC")
    later = local(wall + pl.duration(hours=1))
    return parsed.select(
        pl.coalesce(utc.dt.convert_time_zone(zone), local(wall), later)
    ).to_series()


def _parse_distinct(text: pl.Series, order: DateOrder | None, where: str) -> pl.DataFrame:
    spaced = (
        text.str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)([t ]|$)", "${1}-${2}-${3}${4}")
    )
    parts = spaced.str.extract_groups(_STAMP).struct.unnest()
    a, b, c = (_number_or_month(part) for part in "abc")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    named = {part: pl.col(part).str.contains("^[a-z]") for part in "ab"}
    numeric = parts.filter(~year_first & ~named["a"] & ~named["b"]).select(a=a, b=b)
    in_order = _order(numeric, order, where) == "month-first"
    month_first = named["a"] | (~named["b"] & in_order)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    year = pl.when(year_first).then(a).when(c < 100).then(c + 1900 + 100 * (c < 70)).otherwise(c)
    month = pl.when(~year_first & month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "p"))
    )
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    valid = (seconds <= 86_400) & (number("minute") < 60) & (number("second") < 61) & (year >= 1000)
    midnight = pl.format("{}-{}-{}", year, month, day).str.to_datetime(
        "%Y-%m-%d", time_unit="us", strict=False
    )
    signed = pl.col("zone").str.replace(":", "").str.replace("z|utc|gmt", "+00").str.pad_end(5, "0")
    offset = signed.cast(pl.Int64, strict=False)
    return parts.select(
        wall=pl.when(valid).then(midnight + pl.duration(seconds=seconds)),
        offset=offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100),
    )


def _number_or_month(part: str) -> pl.Expr:
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    by_name = pl.col(part).str.head(3).replace_strict(months, default=None, return_dtype=pl.Int64)
    return pl.coalesce(pl.col(part).cast(pl.Int64, strict=False), by_name)


def _order(dates: pl.DataFrame, setting: DateOrder | None, where: str) -> DateOrder | None:
    """The order that the column proves, else the setting. `dates` has their first two numbers."""
    a, b = pl.col("a"), pl.col("b")
    day_first, month_first = dates.select(
        day=(a.is_between(13, 31) & (b <= 12)).sum(), month=(b.is_between(13, 31) & (a <= 12)).sum()
    ).row(0)
    if min(day_first, month_first) > _RIVAL_SHARE * (day_first + month_first):
        raise InputError(f"{where} has dates with the day first and with the month first. Use one.")
    if day_first or month_first:
        return "day-first" if day_first > month_first else "month-first"
    if setting is None and not dates.filter(a != b).is_empty():
        raise InputError(
            f"{where}: a date like 03/04/2024 may be in March or April, and none here settles it."
            ' Set date_order = "day-first" or "month-first" for the source (--date-order for init).'
        )
    return setting
