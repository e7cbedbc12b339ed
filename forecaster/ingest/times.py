"""Dates and times as people and systems write them."""

import re
from datetime import datetime

import polars as pl

from forecaster.errors import InputError
from forecaster.settings.sources import DateOrder

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = (
    r"(?:[t ,]+(?<hour>\d{1,2})(?:[:h.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?<half>[ap])?(?:\.?m\.?)?"
    r" ?(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = r"(?<{}>\d{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?"
_STAMP = f"^{_WEEKDAY}" + "[-/., ]+".join(_PART.format(part) for part in "abc") + f"{_CLOCK}$"
# Layouts that are read directly, for speed.
_PLAIN = {
    "0000-00-00": "%Y-%m-%d",
    "0000-00-00 00:00": "%Y-%m-%d %H:%M",
    "0000-00-00 00:00:00": "%Y-%m-%d %H:%M:%S",
    "0000-00-00T00:00:00": "%Y-%m-%dT%H:%M:%S",
}
_YEAR_1000 = datetime(1000, 1, 1)
# Spreadsheets count days from here. Only the numbers of 1990 to 2099 are taken for dates.
_SERIAL_ZERO, _SERIALS = datetime(1899, 12, 30), (32_874, 73_050)
# Each order needs this share of the rows that prove one, or the other's rows are merely misprints.
_RIVAL_SHARE = 0.02


def parse(text: pl.Series, order: DateOrder | None, where: str) -> pl.DataFrame:
    """Columns `wall` (the time as written, null if unreadable) and `offset` (minutes, or null)."""
    if isinstance(text.dtype, pl.Datetime):
        time = pl.first().dt.cast_time_unit("us")
        wall, shift = time.dt.replace_time_zone(None), pl.lit(None, pl.Duration)
        if text.dtype.time_zone:
            shift = wall - time.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        typed = text.to_frame().lazy().select(wall=wall, offset=shift.dt.total_minutes())
        return typed.collect(engine="streaming")
    sample = next((cell for cell in text.head(100) if cell), "")
    rest = text
    plain = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    if layout := _PLAIN.get(re.sub(r"\d", "0", sample)):
        read = pl.first().str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        found = (
            text.to_frame()
            .lazy()
            .select(read)
            .select(pl.when(pl.first() >= _YEAR_1000).then(pl.first()))
        )
        plain = found.collect(engine="streaming").to_series()
        if plain.null_count() == text.null_count():
            return plain.to_frame("wall").with_columns(offset=pl.lit(None, pl.Int64))
        rest = text.set(plain.is_not_null(), None)
    rest = rest.str.strip_chars()
    distinct = rest.drop_nulls().unique().rename("text")
    parsed = _parse_distinct(distinct, order, where).with_columns(distinct)
    joined = rest.to_frame("text").join(parsed, "text", "left", maintain_order="left")
    return joined.select(pl.coalesce("wall", plain), "offset")


def join_columns(columns: list[pl.Series]) -> pl.Series:
    """As one: a date, a time of day and any AM/PM; or year, month, day, any hour and minute."""
    if len(columns) == 1:
        return columns[0]
    parts = [column.cast(pl.String).str.strip_chars() for column in columns]
    if len(parts) == 3 and is_half_of_day(parts[2]):
        parts = [parts[0], _clock(parts[1]) + " " + parts[2]]
    if len(parts) > 2:
        parts = [parts[0] + "-" + parts[1] + "-" + parts[2], *parts[3:]]
    if len(parts) > 2:
        parts = [parts[0], parts[1] + ":" + parts[2].str.zfill(2)]
    day = parts[0].str.replace(
        r"[T ]0?0:00(:00(\.0+)?)?$", ""
    )  # A date cell may come with midnight.
    return day + " " + _clock(parts[1]) if len(parts) == 2 else day


def is_half_of_day(text: pl.Series) -> bool:
    return bool(text.count() and text.str.contains(r"(?i)^[ap]\.?m\.?$").all())


def proven_order(text: pl.Series, where: str) -> DateOrder | None:
    """Whether the day or the month comes first, if the column settles it."""
    numbers = text.cast(pl.String).str.extract_groups(r"^\D*(?<a>\d\d?)[-/.](?<b>\d\d?)[-/.]")
    dates = numbers.struct.unnest().cast(pl.Int64)
    return _order(
        dates.filter(
            pl.max_horizontal("a", "b").is_between(13, 31), pl.min_horizontal("a", "b") <= 12
        ),
        None,
        where,
    )


def _clock(text: pl.Series) -> pl.Series:
    """Times of day as hours and minutes, from fractions of a day, 1405, or a span's start."""
    text = text.str.replace(r"^\d{4}-\d\d-\d\d[T ]", "")
    text = text.str.replace(r"^(\d\d?(?::\d\d)?) ?(?:-|\u2013|to) ?\d\d?(?::[05][09])?$", "${1}")
    if text.str.contains(r"^0[.,]\d{3}").any():
        days = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        return (
            ((days * 86_400).round() * 1e6)
            .cast(pl.Int64, strict=False)
            .cast(pl.Datetime("us"))
            .dt.to_string("%T")
        )
    if text.str.contains(r"^\d{3,4}$").any():
        return text.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", "${1}:${2}")
    return text


def instants(parsed: pl.DataFrame, zone: str) -> pl.Series:
    """Times in `zone`. A repeated local time is its first pass; a skipped one moves an hour on."""

    def local(wall: pl.Expr) -> pl.Expr:
        return wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    wall = pl.col("wall")
    utc = (wall - pl.duration(minutes="offset")).dt.replace_time_zone("UTC")
    if not parsed["offset"].null_count():
        return parsed.select(utc.dt.convert_time_zone(zone)).to_series()
    found = parsed.lazy().select(local(wall)).collect(engine="streaming").to_series()
    if len(skipped := (found.is_null() & parsed["wall"].is_not_null()).arg_true()):
        later = parsed[skipped].select(local(wall + pl.duration(hours=1))).to_series()
        found = found.scatter(skipped, later)
    if not parsed["offset"].count():
        return found
    return parsed.select(pl.coalesce(utc.dt.convert_time_zone(zone), found)).to_series()


def _parse_distinct(text: pl.Series, order: DateOrder | None, where: str) -> pl.DataFrame:
    serial = text.str.extract_groups(r"^(?<days>\d{5}(?:[.,]\d+)?)(?<clock> .*)?$").struct.unnest()
    days = pl.col("days").str.replace(",", ".").cast(pl.Float64)
    moment = _SERIAL_ZERO + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    written = moment.dt.to_string("%F") + pl.coalesce("clock", moment.dt.to_string(" %T"))
    text = serial.select(
        pl.when(days.is_between(*_SERIALS)).then(written).otherwise(text)
    ).to_series()
    spaced = (
        text.str.to_lowercase()
        .str.strip_prefix("'")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d{4}|\d\d)(:|$| )", "${1}-${2}-${3} ")
        .str.strip_chars_end()
        .str.replace(r"^(\d{8})t?(\d\d)(\d\d)(\d\d)?(z|[+-]\d{4})?$", "${1} ${2}:${3}${5}")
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
            ' Set date_order = "day-first" or "month-first" in the settings'
            " (--date-order for init)."
        )
    return setting
